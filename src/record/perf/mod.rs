//! Sampling by perf events: one inherited `task-clock` event and one ring buffer for each CPU.

pub mod cost;
mod counter;
mod events;
#[cfg(test)]
mod fuzz;
mod job;
mod records;
mod stacks;
mod system;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use nix::unistd::Pid;

use super::event::{Event, EventKind, Periods};
use super::sampler::Request;
use crate::machine;
use crate::store::CounterTotals;
use counter::CounterSampler;
use events::EVENTS;
pub use job::attach_to_job;
use records::Record;
use stacks::StackSampler;
use system::{Features, Ring};

/// With its header page, this is what `perf_event_mlock_kb` gives a user for each CPU by default.
const RING_BYTES: usize = 512 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum PerfError {
    #[error(
        "this machine refuses perf events: kernel.perf_event_paranoid is {0}. \
         An administrator can allow them with: sysctl kernel.perf_event_paranoid=2"
    )]
    Paranoid(i32),
    #[error(
        "this machine refuses perf events: {0}. In a container, allow the perf_event_open system call \
         (for Docker: --cap-add PERFMON)"
    )]
    Refused(io::Error),
    #[error("too few file descriptors: sampling needs two for each of the {0} CPUs. Raise the limit with `ulimit -n`")]
    Descriptors(usize),
    #[error("too little locked memory for a sample buffer on each CPU. Raise the limit with `ulimit -l`")]
    LockedMemory,
    #[error("cannot open perf events: {0}")]
    Other(io::Error),
}

pub struct PerfSampler {
    buffers: Vec<Buffer>,
    periods: Periods,
    features: Features,
    /// One for each of [`EVENTS`] that was wanted and that this machine has.
    counters: Vec<CounterSampler>,
    /// Or why there is none.
    stacks: Result<StackSampler, String>,
    scratch: Vec<u8>,
}

struct Buffer {
    cpu: u32,
    ring: Ring,
    event: File,
    /// The events of other processes that write into this ring.
    guests: Vec<File>,
    /// Those of context switches, for all processes.
    switches: Vec<File>,
    lost: u64,
}

impl PerfSampler {
    /// Sampling begins at the process's next `exec`, and follows every thread and process that it starts. Each of those
    /// starts more slowly for each of the `cpus`.
    pub fn attach(pid: Pid, cpus: &[u32], periods: Periods, request: Request) -> Result<Self, PerfError> {
        let mut features = Features::ALL;
        let leaves_room = request.stack_rate_hz > 0 && StackSampler::needs_room(cpus.len());
        let mut ring_bytes = (RING_BYTES >> u8::from(leaves_room)).max(machine::page_size());
        loop {
            let open = |&cpu: &u32| system::open(pid, cpu, periods.on(cpu), ring_bytes, features);
            let events = match cpus.iter().map(open).collect::<io::Result<Vec<File>>>() {
                Ok(events) => events,
                Err(cause) => {
                    features = features.after(&cause).ok_or_else(|| explain(cause, cpus.len()))?;
                    continue;
                }
            };
            let buffer = |(event, &cpu): (File, &u32)| {
                Ring::map(&event, machine::page_size(), ring_bytes).map(|ring| Buffer {
                    cpu,
                    ring,
                    event,
                    guests: Vec::new(),
                    switches: Vec::new(),
                    lost: 0,
                })
            };
            match events.into_iter().zip(cpus).map(buffer).collect::<io::Result<Vec<Buffer>>>() {
                Ok(mut buffers) => {
                    for buffer in &mut buffers {
                        let event = system::open_switches(pid, buffer.cpu, &buffer.event, features);
                        buffer.switches.push(event.map_err(|cause| explain(cause, cpus.len()))?);
                    }
                    // Last, so that they get only the descriptors and the locked memory that are left.
                    let stacks = StackSampler::attach(pid, cpus, request, features.kernel);
                    let wanted = EVENTS.iter().filter(|event| (event.is_wanted)(&request));
                    let counters = wanted
                        .filter_map(|event| CounterSampler::attach(event, pid, cpus, periods.nominal_ns))
                        .collect();
                    return Ok(Self { buffers, periods, features, counters, stacks, scratch: Vec::new() });
                }
                Err(cause) if cause.raw_os_error() != Some(libc::EPERM) => return Err(PerfError::Other(cause)),
                Err(_) if ring_bytes / 2 < machine::page_size().max(16 * 1024) => return Err(PerfError::LockedMemory),
                Err(_) => ring_bytes /= 2,
            }
        }
    }

    /// Samples another process too, from its next `exec`, into the same rings: it costs no locked memory. `cpus` ascend.
    pub fn follow(&mut self, pid: Pid, cpus: &[u32]) -> io::Result<()> {
        let is_wanted = |cpu: u32| cpus.binary_search(&cpu).is_ok();
        let open = |buffer: &Buffer| {
            let event = system::open(pid, buffer.cpu, self.periods.on(buffer.cpu), RING_BYTES, self.features);
            let switches = system::open_switches(pid, buffer.cpu, &buffer.event, self.features);
            Ok((system::redirect(event?, &buffer.event)?, switches?))
        };
        let wanted = self.buffers.iter().filter(|buffer| is_wanted(buffer.cpu));
        let events = wanted.map(open).collect::<io::Result<Vec<(File, File)>>>()?;
        self.counters.iter_mut().try_for_each(|counter| counter.follow(pid, is_wanted))?;
        self.stacks.iter_mut().try_for_each(|stacks| stacks.follow(pid, is_wanted))?;
        for (buffer, (event, switches)) in self.buffers.iter_mut().filter(|buffer| is_wanted(buffer.cpu)).zip(events) {
            buffer.guests.push(event);
            buffer.switches.push(switches);
        }
        Ok(())
    }

    /// For each process that it follows. Each takes a descriptor.
    pub fn events_on_a_cpu(&self) -> usize {
        2 + self.counters.len() + usize::from(self.stacks.is_ok())
    }

    pub fn record_switches(&self, is_on: bool) {
        self.buffers.iter().flat_map(|buffer| &buffer.switches).for_each(|event| system::set_enabled(event, is_on));
    }

    pub fn samples_kernel(&self) -> bool {
        self.features.kernel
    }

    pub fn event_periods(&self) -> BTreeMap<String, u64> {
        self.counters.iter().map(|counter| (counter.event.name.to_owned(), counter.period)).collect()
    }

    pub fn why_no_stacks(&self) -> Option<&str> {
        self.stacks.as_ref().err().map(String::as_str)
    }

    pub fn totals(&self) -> Vec<(&'static str, CounterTotals)> {
        self.counters.iter().filter_map(|counter| Some((counter.event.name, counter.totals().ok()?))).collect()
    }

    /// Each is readable when its ring is a quarter full.
    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let of_time = self.buffers.iter().map(|buffer| buffer.event.as_fd());
        let of_time = of_time.chain(self.stacks.iter().flat_map(StackSampler::descriptors));
        of_time.chain(self.counters.iter().flat_map(CounterSampler::descriptors))
    }

    /// Adds each CPU's new events, which are in order for that CPU only.
    pub fn drain(&mut self, events: &mut Vec<Event>) {
        for counter in &mut self.counters {
            counter.drain(&mut self.scratch, events);
        }
        if let Ok(stacks) = &mut self.stacks {
            stacks.drain(&mut self.scratch, events);
        }
        for buffer in &mut self.buffers {
            let was_full = buffer.ring.take(&mut self.scratch);
            let before = events.len();
            for record in records::parse(&self.scratch, buffer.cpu, self.features.kernel) {
                match record {
                    Record::Event(event) => events.push(event),
                    Record::Lost(count) => buffer.lost += count,
                    Record::Unthrottled { .. } => {}
                }
            }
            if let Some(last) = events[before..].last().filter(|_| was_full) {
                events.push(Event { kind: EventKind::Blind, ..*last });
            }
        }
    }

    /// The records that did not fit, so far. A ring tells of them only with the next record that does fit, which
    /// may never come, so `ask_kernel` reads the kernel's own count too, at the price of interrupting every thread.
    pub fn lost(&self, ask_kernel: bool) -> u64 {
        let counted = |mut event: &File| {
            let mut values = [0; 16];
            event.read_exact(&mut values).ok()?;
            Some(u64::from_ne_bytes(*values.last_chunk()?))
        };
        let ask = ask_kernel && self.features.lost_count;
        let of_ring = |buffer: &Buffer| {
            buffer.guests.iter().chain(&buffer.switches).chain([&buffer.event]).filter_map(counted).sum()
        };
        self.buffers.iter().map(|buffer| buffer.lost.max(if ask { of_ring(buffer) } else { 0 })).sum()
    }
}

fn explain(cause: io::Error, cpus: usize) -> PerfError {
    match (cause.raw_os_error(), machine::perf_event_paranoid()) {
        (Some(libc::EMFILE | libc::ENFILE), _) => PerfError::Descriptors(cpus),
        (Some(libc::EACCES), Some(level)) if level > 2 => PerfError::Paranoid(level),
        (Some(libc::EACCES | libc::EPERM | libc::ENOSYS), _) => PerfError::Refused(cause),
        _ => PerfError::Other(cause),
    }
}
