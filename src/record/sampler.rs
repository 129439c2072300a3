//! What a recording needs of a sampler.

use std::io;
use std::os::fd::BorrowedFd;

use super::event::Event;
use super::perf::PerfSampler;
use crate::process::{Exit, Running};
use crate::store::{Host, Retired};

pub trait Sampler {
    /// Fills in its name, and what it samples.
    fn describe(&self, host: &mut Host);

    /// Adds the new events, in any order.
    fn drain(&mut self, events: &mut Vec<Event>);

    /// One of them is readable when [`Self::drain`] should not be put off.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;

    /// The events that were dropped so far. The exact number may cost more, and is asked for only `at_the_end`.
    fn lost(&self, _at_the_end: bool) -> u64 {
        0
    }

    fn retired(&self) -> Option<Retired> {
        None
    }

    /// How the program ended, if it has. Nobody else may wait for it: that would take a tracer's events.
    fn try_wait(&mut self, program: &Running) -> io::Result<Option<Exit>> {
        program.try_wait()
    }
}

impl Sampler for PerfSampler {
    fn describe(&self, host: &mut Host) {
        host.sampler = "perf".to_owned();
        host.kernel_sampled = self.samples_kernel();
        host.instruction_period = self.instruction_period();
    }

    fn drain(&mut self, events: &mut Vec<Event>) {
        self.drain(events);
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.descriptors().collect()
    }

    fn lost(&self, at_the_end: bool) -> u64 {
        self.lost(at_the_end)
    }

    fn retired(&self) -> Option<Retired> {
        self.retired()
    }
}
