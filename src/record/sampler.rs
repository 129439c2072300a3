//! What a recording needs of a sampler.

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::anyhow;

use super::event::{Event, Periods};
use super::perf::{self, PerfError, PerfSampler};
use super::ptrace::{PtraceSampler, Target};
use crate::machine;
use crate::process::{Exit, Program, Running, Signals, Suspended};
use crate::store::{CounterTotals, Host};

/// Of a thread's time. What sampling costs shows as the program's time.
pub(super) const MOST_COST: f64 = 0.1;

/// A lower rate than this is never imposed.
const USUAL_RATE_HZ: u32 = 1000;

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
    /// The same for the counters of cache misses and mispredictions.
    pub misses: bool,
}

pub struct Attached {
    pub sampler: Box<dyn Sampler>,
    /// What a running job did before the sampler's own events begin.
    pub past: Vec<Event>,
    /// Why it is ptrace, if that was not asked for.
    pub refusal: Option<PerfError>,
}

impl Request {
    /// With its rates halved until this machine can afford them. The ptrace sampler paces itself.
    pub fn affordable(self) -> Self {
        // Once, so that the runs of an experiment have one rate.
        static COST: LazyLock<Option<Duration>> = LazyLock::new(perf::cost::of_a_sample);
        let may_cost = self.rate_hz > USUAL_RATE_HZ && self.method != Some(Method::Ptrace);
        may_cost.then(|| *COST).flatten().map_or(self, |cost| self.within(cost))
    }

    fn within(mut self, cost: Duration) -> Self {
        // Copying a stack costs about as much again as the interrupt.
        let share = |request: Self| f64::from(request.rate_hz + 2 * request.stack_rate_hz) * cost.as_secs_f64();
        while self.rate_hz > USUAL_RATE_HZ && share(self) > MOST_COST {
            (self.rate_hz, self.stack_rate_hz) =
                ((self.rate_hz / 2).max(USUAL_RATE_HZ), self.stack_rate_hz.div_ceil(2));
        }
        self
    }

    /// The error says why there are no stacks.
    pub(super) fn stack_period_ns(self) -> Result<u64, &'static str> {
        1_000_000_000_u64.checked_div(self.stack_rate_hz.into()).ok_or("--stack-rate was 0")
    }

    /// What a run would get, by attaching to a process that never runs a program.
    pub fn probe(self, signals: &Signals) -> anyhow::Result<Host> {
        let child = Suspended::start(&Program::of(&["true"]), signals.original_mask())?;
        let mut host = Host::default();
        self.attach(Target::Child(child.pid()))?.sampler.describe(&mut host);
        Ok(host)
    }

    pub(super) fn attach(self, target: Target) -> anyhow::Result<Attached> {
        let open = |pid, cpus: Vec<u32>| PerfSampler::attach(pid, &cpus, Periods::new(self.rate_hz, 0), self);
        let by_perf = || match target {
            Target::Child(pid) => Ok((open(pid, machine::usable_cpus())?, Vec::new())),
            Target::Job(pid) => perf::attach_to_job(pid, |thread| open(thread, machine::online_cpus())),
        };
        let refusal = match (self.method != Some(Method::Ptrace)).then(by_perf) {
            Some(Ok((sampler, past))) => return Ok(Attached { sampler: Box::new(sampler), past, refusal: None }),
            Some(Err(refusal)) if self.method.is_some() => return Err(refusal.into()),
            Some(Err(refusal)) => Some(refusal),
            None => None,
        };
        match (PtraceSampler::attach(target, self), refusal) {
            (Ok(sampler), refusal) => Ok(Attached { sampler: Box::new(sampler), past: Vec::new(), refusal }),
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

    /// What the kernel has counted of each event other than CPU time.
    fn totals(&self) -> Vec<(&'static str, CounterTotals)> {
        Vec::new()
    }

    /// Pauses the events of context switches, or lets them go on.
    fn record_switches(&mut self, _is_on: bool) {}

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
        host.events = self.event_periods();
        host.no_stacks = self.why_no_stacks().map(str::to_owned);
    }

    fn drain(&mut self, events: &mut Vec<Event>) {
        self.drain(events);
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.descriptors().collect()
    }

    fn record_switches(&mut self, is_on: bool) {
        Self::record_switches(self, is_on);
    }

    fn lost(&self, at_the_end: bool) -> u64 {
        self.lost(at_the_end)
    }

    fn totals(&self) -> Vec<(&'static str, CounterTotals)> {
        self.totals()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_lowered_until_its_samples_cost_a_tenth_of_the_time() {
        let rates = |rate_hz, cost_us| {
            let asked =
                Request { method: None, rate_hz, stack_rate_hz: rate_hz / 10, instructions: false, misses: false };
            let got = asked.within(Duration::from_micros(cost_us));
            (got.rate_hz, got.stack_rate_hz)
        };
        assert_eq!([2, 11, 25].map(|cost_us| rates(20_000, cost_us)), [(20_000, 2000), (5000, 500), (2500, 250)]);
        assert_eq!([20_000, 1000, 100].map(|rate_hz| rates(rate_hz, 500).0), [1000, 1000, 100]);
    }
}
