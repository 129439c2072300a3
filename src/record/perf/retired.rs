//! Samples of retired instructions, where the machine has a counter for them.
//!
//! They have rings of their own, so that losing or throttling them takes nothing from the samples of time.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use nix::unistd::Pid;

use super::records::{self, Record};
use super::system::{self, Ring};
use crate::machine;
use crate::record::event::{Event, EventKind, period_on};
use crate::store::Retired;

/// Room for 2,000 samples.
const RING_BYTES: usize = 64 * 1024;

/// About what a core retires in a nanosecond of busy code, so that the two kinds of sample come about as often.
const INSTRUCTIONS_PER_NS: u64 = 5;

/// The kernel takes the event to mean Intel's large cores. The small ones have a PMU of another type.
const SMALL_CORE_PMUS: [&str; 2] = ["cpu_atom", "cpu_lowpower"];

pub struct InstructionSampler {
    buffers: Vec<(u32, Ring, File)>,
    /// The events of other processes that write into those rings.
    guests: Vec<File>,
    period: u64,
    throttled: bool,
}

impl InstructionSampler {
    /// `None` unless every CPU has the event, since a thread on another would seem to do nothing.
    pub fn attach(pid: Pid, cpus: &[u32], period_ns: u64) -> Option<Self> {
        // Odd and far from round, so that it does not keep step with a loop.
        let period = period_on(0, INSTRUCTIONS_PER_NS * period_ns) | 1;
        let ring_bytes = RING_BYTES.max(machine::page_size());
        let buffer = |&cpu: &u32| {
            let event = open(pid, cpu, period, ring_bytes)?;
            Some((cpu, Ring::map(&event, machine::page_size(), ring_bytes).ok()?, event))
        };
        let buffers = cpus.iter().map(buffer).collect::<Option<_>>()?;
        Some(Self { buffers, guests: Vec::new(), period, throttled: false })
    }

    pub fn follow(&mut self, pid: Pid) -> io::Result<()> {
        let guest = |(cpu, _, owner): &(u32, Ring, File)| {
            system::redirect(open(pid, *cpu, self.period, RING_BYTES).ok_or(io::ErrorKind::Other)?, owner)
        };
        self.guests.extend(self.buffers.iter().map(guest).collect::<io::Result<Vec<File>>>()?);
        Ok(())
    }

    pub fn period(&self) -> u64 {
        self.period
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.buffers.iter().map(|(_, _, event)| event.as_fd())
    }

    /// Samples that were lost show in [`Self::totals`], as instructions without a sample.
    pub fn drain(&mut self, scratch: &mut Vec<u8>, events: &mut Vec<Event>) {
        for (cpu, ring, _) in &mut self.buffers {
            ring.take(scratch);
            for record in records::parse(scratch, *cpu, false) {
                let Record::Event(event) = record else { continue };
                match event.kind {
                    EventKind::Sample(address) => events.push(Event { kind: EventKind::Retired(address), ..event }),
                    EventKind::Blind => self.throttled = true,
                    _ => {}
                }
            }
        }
    }

    pub fn totals(&self) -> io::Result<Retired> {
        let mut totals = Retired { instructions: 0, counting_ns: 0, throttled: self.throttled };
        for event in self.buffers.iter().map(|(_, _, event)| event).chain(&self.guests) {
            let mut values = [[0; 8]; 2];
            (&*event).read_exact(values.as_flattened_mut())?;
            totals.instructions += u64::from_ne_bytes(values[0]);
            totals.counting_ns += u64::from_ne_bytes(values[1]);
        }
        Ok(totals)
    }
}

fn open(pid: Pid, cpu: u32, period: u64, ring_bytes: usize) -> Option<File> {
    let open = |pmu| system::open_instructions(pid, cpu, period, ring_bytes, pmu).ok();
    open(0).or_else(|| SMALL_CORE_PMUS.into_iter().filter_map(machine::pmu_type).find_map(open))
}
