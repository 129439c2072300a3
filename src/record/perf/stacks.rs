//! Samples of registers and of the top of the stack.
//!
//! They have an event and rings of their own: one is as large as a thousand samples of time, and must not crowd those.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::{Pid, Uid};

use super::events::EVENTS;
use super::system::{self, Ring};
use super::{counter, records};
use crate::machine;
use crate::record::Request;
use crate::record::event::{Event, MOST_STACK_BYTES, period_on};

/// The first that fits is taken. A stack gets an eighth of it, up to [`MOST_STACK_BYTES`].
const RING_BYTES: [usize; 3] = [512 << 10, 256 << 10, 128 << 10];

/// For all rings together, unless the smallest ones need more. What waits to be unwound is at most as much again.
const MOST_BYTES: usize = 8 << 20;

pub struct StackSampler {
    buffers: Vec<(u32, Ring, File)>,
    /// The events of other processes that write into these rings.
    guests: Vec<File>,
    period_ns: u64,
    ring_bytes: usize,
    kernel: bool,
}

impl StackSampler {
    /// Whether the rings of time must leave some of `perf_event_mlock_kb`, since `ulimit -l` has no room for the others.
    pub fn needs_room(cpus: usize) -> bool {
        let limit = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft);
        let others = EVENTS.iter().map(counter::ring_bytes).sum::<usize>() + RING_BYTES[2];
        let header_pages = EVENTS.len() + 2;
        !Uid::effective().is_root() && limit < (cpus * (others + header_pages * machine::page_size())) as u64
    }

    /// The error is for the user to read.
    pub fn attach(pid: Pid, cpus: &[u32], request: Request, kernel: bool) -> Result<Self, String> {
        let period_ns = request.stack_period_ns()?;
        let sizes = RING_BYTES.into_iter().filter(|&bytes| bytes * cpus.len() <= MOST_BYTES || bytes == RING_BYTES[2]);
        for ring_bytes in sizes {
            let sampler = Self { buffers: Vec::new(), guests: Vec::new(), period_ns, ring_bytes, kernel };
            let events = cpus.iter().map(|&cpu| sampler.open(pid, cpu)).collect::<io::Result<Vec<File>>>();
            let events = events.map_err(|cause| format!("their perf event was refused: {cause}"))?;
            let buffer = |(event, &cpu): (File, &u32)| {
                Ring::map(&event, machine::page_size(), ring_bytes).ok().map(|ring| (cpu, ring, event))
            };
            if let Some(buffers) = events.into_iter().zip(cpus).map(buffer).collect() {
                return Ok(Self { buffers, ..sampler });
            }
        }
        Err("there was too little locked memory; raise the limit with `ulimit -l`".to_owned())
    }

    fn open(&self, pid: Pid, cpu: u32) -> io::Result<File> {
        let stack_bytes = (self.ring_bytes / 8).min(MOST_STACK_BYTES);
        // The next CPU's factor, so that the stacks do not keep step with this CPU's samples of time.
        system::open_stacks(pid, cpu, period_on(cpu + 1, self.period_ns), self.ring_bytes, stack_bytes, self.kernel)
    }

    /// Samples another process too, into the same rings.
    pub fn follow(&mut self, pid: Pid, is_wanted: impl Fn(u32) -> bool) -> io::Result<()> {
        let open = |(cpu, _, owner): &(u32, Ring, File)| system::redirect(self.open(pid, *cpu)?, owner);
        let events =
            self.buffers.iter().filter(|(cpu, ..)| is_wanted(*cpu)).map(open).collect::<io::Result<Vec<File>>>()?;
        self.guests.extend(events);
        Ok(())
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.buffers.iter().map(|(_, _, event)| event.as_fd())
    }

    /// A stack that was lost is not missed: the others stand for its time.
    pub fn drain(&mut self, scratch: &mut Vec<u8>, events: &mut Vec<Event>) {
        for (cpu, ring, _) in &mut self.buffers {
            ring.take(scratch);
            events.extend(records::parse_stacks(scratch, *cpu));
        }
    }
}
