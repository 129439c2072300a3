//! What a recording needs of a sampler.

use std::io;
use std::os::fd::BorrowedFd;

use anyhow::anyhow;

use super::event::Event;
use super::perf::{PerfError, PerfSampler};
use super::ptrace::{PtraceSampler, Target};
use crate::process::{Exit, Running};
use crate::store::{Host, Retired};

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Perf,
    Ptrace,
}

#[derive(Clone, Copy)]
pub struct Request {
    /// `None` for perf events where they are allowed, and ptrace elsewhere.
    pub method: Option<Method>,
    pub rate_hz: u32,
    /// 0 for no call stacks.
    pub stack_rate_hz: u32,
    /// Retired instructions are sampled too, where the machine counts them.
    pub instructions: bool,
}

pub struct Attached {
    pub sampler: Box<dyn Sampler>,
    /// Why it is ptrace, if that was not asked for.
    pub refusal: Option<PerfError>,
}

impl Request {
    pub(super) fn attach(self, target: Target) -> anyhow::Result<Attached> {
        let period_ns = 1_000_000_000 / u64::from(self.rate_hz);
        let by_perf = || PerfSampler::attach(target.pid(), period_ns, self);
        let refusal = match (self.method != Some(Method::Ptrace)).then(by_perf) {
            Some(Ok(sampler)) => return Ok(Attached { sampler: Box::new(sampler), refusal: None }),
            Some(Err(refusal)) if self.method.is_some() => return Err(refusal.into()),
            Some(Err(refusal)) => Some(refusal),
            None => None,
        };
        match (PtraceSampler::attach(target, self.rate_hz), refusal) {
            (Ok(sampler), refusal) => Ok(Attached { sampler: Box::new(sampler), refusal }),
            (Err(second), Some(first)) => Err(anyhow!("neither sampler can run. First, {first}. Second, {second}")),
            (Err(cause), None) => Err(cause.into()),
        }
    }
}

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

    /// Whether SIGCHLD comes at every sample, so that nobody else should sleep on signals.
    fn is_signalled_often(&self) -> bool {
        false
    }

    /// Before the last [`Self::drain`].
    fn stop(&mut self) {}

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
        host.no_stacks = self.why_no_stacks().map(str::to_owned);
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
