//! Samples of one event of the table, where the machine has a counter for it.
//!
//! Each event has rings of its own, so that losing or throttling its samples takes nothing from the others.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use nix::unistd::Pid;
use perf_event_open_sys::bindings::PERF_TYPE_HARDWARE;
use rustc_hash::FxHashMap;

use super::events::{SampledEvent, Source};
use super::records::{self, Record};
use super::system::{self, Ring};
use crate::machine;
use crate::record::event::{Event, EventKind, Location, MOST_STACK_BYTES, period_on};
use crate::store::CounterTotals;

/// The kernel takes a hardware event to mean Intel's large cores. The small ones have a PMU of another type.
const SMALL_CORE_PMUS: [&str; 2] = ["cpu_atom", "cpu_lowpower"];

/// A throttled event goes on at its CPU's next tick, or when its thread next runs there.
const LONGEST_THROTTLE_NS: u64 = 10_000_000;

pub struct CounterSampler {
    pub event: &'static SampledEvent,
    pub period: u64,
    buffers: Vec<(u32, Ring, File)>,
    /// The events of other processes that write into those rings.
    guests: Vec<File>,
    throttles: Throttles,
}

/// The time for which the kernel stopped the counter. On a CPU without a regular tick it does so at any rate.
#[derive(Default)]
struct Throttles {
    /// By CPU and thread.
    since_ns: FxHashMap<(u32, u32), u64>,
    total_ns: u64,
}

impl Throttles {
    fn begin(&mut self, cpu: u32, tid: u32, time_ns: u64) {
        self.since_ns.insert((cpu, tid), time_ns);
        self.total_ns += LONGEST_THROTTLE_NS;
    }

    fn end(&mut self, cpu: u32, tid: u32, time_ns: u64) {
        if let Some(since_ns) = self.since_ns.remove(&(cpu, tid)) {
            self.total_ns -= LONGEST_THROTTLE_NS.saturating_sub(time_ns.saturating_sub(since_ns).max(1));
        }
    }
}

impl CounterSampler {
    /// `None` unless every CPU has the event, since a thread on another would seem to have none of it.
    pub fn attach(event: &'static SampledEvent, pid: Pid, cpus: &[u32], period_ns: u64) -> Option<Self> {
        // Odd and far from round, so that it does not keep step with a loop.
        let period = period_on(0, (event.per_ns * period_ns as f64) as u64) | 1;
        let buffer = |&cpu: &u32| {
            let file = open(event, pid, cpu, period)?;
            Some((cpu, Ring::map(&file, machine::page_size(), ring_bytes(event)).ok()?, file))
        };
        let buffers = cpus.iter().map(buffer).collect::<Option<_>>()?;
        Some(Self { event, period, buffers, guests: Vec::new(), throttles: Throttles::default() })
    }

    pub fn follow(&mut self, pid: Pid, is_wanted: impl Fn(u32) -> bool) -> io::Result<()> {
        let guest = |(cpu, _, owner): &(u32, Ring, File)| {
            system::redirect(open(self.event, pid, *cpu, self.period).ok_or(io::ErrorKind::Other)?, owner)
        };
        let wanted = self.buffers.iter().filter(|(cpu, ..)| is_wanted(*cpu));
        self.guests.extend(wanted.map(guest).collect::<io::Result<Vec<File>>>()?);
        Ok(())
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.buffers.iter().map(|(_, _, file)| file.as_fd())
    }

    /// Samples that were lost show in [`Self::totals`], as a count above the samples' weights.
    pub fn drain(&mut self, scratch: &mut Vec<u8>, events: &mut Vec<Event>) {
        let weighted = |at| EventKind::Weighted { event: self.event.name, at, weight: self.period };
        for (cpu, ring, _) in &mut self.buffers {
            ring.take(scratch);
            // A sample with a stack begins as one without does, and is taken below.
            for record in records::parse(scratch, *cpu, false) {
                match record {
                    Record::Event(event @ Event { kind: EventKind::Sample(address), .. }) if !self.event.with_stack => {
                        events.push(Event { kind: weighted(Location::Address(address)), ..event });
                    }
                    Record::Event(Event { kind: EventKind::Blind, tid, time_ns, .. }) => {
                        self.throttles.begin(*cpu, tid, time_ns);
                    }
                    Record::Unthrottled { tid, time_ns } => self.throttles.end(*cpu, tid, time_ns),
                    _ => {}
                }
            }
            if self.event.with_stack {
                for Event { time_ns, cpu, pid, tid, kind } in records::parse_stacks(scratch, *cpu) {
                    if let EventKind::Stack(copy) = kind {
                        events.push(Event { time_ns, cpu, pid, tid, kind: weighted(Location::Stack(copy)) });
                    }
                }
            }
        }
    }

    pub fn totals(&self) -> io::Result<CounterTotals> {
        let throttled_ns = self.throttles.total_ns;
        let mut totals = CounterTotals { count: 0, counting_ns: 0, throttled: throttled_ns > 0, throttled_ns };
        for file in self.buffers.iter().map(|(_, _, file)| file).chain(&self.guests) {
            let mut values = [[0; 8]; 2];
            (&*file).read_exact(values.as_flattened_mut())?;
            totals.count += u64::from_ne_bytes(values[0]);
            totals.counting_ns += u64::from_ne_bytes(values[1]);
        }
        Ok(totals)
    }
}

/// Room for 2,000 addresses, or for 15 stacks.
pub fn ring_bytes(event: &SampledEvent) -> usize {
    machine::page_size().max(if event.with_stack { 16 * MOST_STACK_BYTES } else { 64 << 10 })
}

fn open(event: &SampledEvent, pid: Pid, cpu: u32, period: u64) -> Option<File> {
    let Source { kind, config } = event.source;
    // The upper half of a hardware event's config is a PMU's type, or 0 for the kernel's choice.
    let on_pmu = |pmu: u32| {
        let (config, stack_bytes) =
            (u64::from(pmu) << 32 | u64::from(config), event.with_stack.then_some(MOST_STACK_BYTES));
        system::open_counter(pid, cpu, (kind, config), period, ring_bytes(event), stack_bytes).ok()
    };
    let others = SMALL_CORE_PMUS.into_iter().filter(|_| kind == PERF_TYPE_HARDWARE).filter_map(machine::pmu_type);
    [0].into_iter().chain(others).find_map(on_pmu)
}

#[cfg(test)]
mod tests {
    use perf_event_open_sys::bindings::{PERF_COUNT_SW_PAGE_FAULTS, PERF_TYPE_SOFTWARE};

    use super::*;
    use crate::record::event::Periods;
    use crate::record::perf::PerfSampler;
    use crate::record::recorder::monotonic_ns;
    use crate::record::sampler::{Request, Sampler};
    use crate::record::tracker::Tracker;
    use crate::store::{Ending, Host, Recording, SampleSum, Selection};

    const fn page_faults(name: &'static str, per_ns: f64, with_stack: bool) -> SampledEvent {
        let source = Source { kind: PERF_TYPE_SOFTWARE, config: PERF_COUNT_SW_PAGE_FAULTS };
        SampledEvent { name, source, per_ns, with_stack, is_wanted: |_| true }
    }

    /// Page faults stand in for the hardware events, which few test machines have.
    #[test]
    #[ignore = "needs perf events"]
    fn an_entry_of_the_table_is_all_that_an_event_needs_to_reach_the_recording() {
        static TABLE: [SampledEvent; 2] = [page_faults("addresses", 0.0, false), page_faults("stacks", 5.5e-6, true)];
        // The child inherits this thread's events, and its `exec` starts them.
        let (this_thread, periods) = (Pid::from_raw(0), Periods::new(1000, 0));
        let request = Request { method: None, rate_hz: 1000, stack_rate_hz: 0, instructions: false, misses: false };
        let mut sampler = PerfSampler::attach(this_thread, &machine::online_cpus(), periods, request).unwrap();
        let attach = |event| CounterSampler::attach(event, this_thread, &machine::online_cpus(), periods.nominal_ns);
        sampler.counters = TABLE.iter().filter_map(attach).collect();
        let mut host = Host { rate_hz: 1000, ..Host::default() };
        sampler.describe(&mut host);
        let mut tracker = Tracker::new(&host, monotonic_ns().unwrap());
        assert!(std::process::Command::new("true").status().unwrap().success());

        let mut events = Vec::new();
        sampler.drain(&mut events);
        tracker.observe_until(&mut events, monotonic_ns().unwrap());
        tracker.set_totals(sampler.totals());
        let mut recording = Recording::new(host, Selection::default());
        tracker.finish(0, Ending::default()).0.into_iter().for_each(|chunk| recording.append(chunk).unwrap());

        let (addresses, stacks) = (recording.event("addresses").unwrap(), recording.event("stacks").unwrap());
        let faults = addresses.totals.unwrap().count;
        assert!(faults > 10 && addresses.sum() == SampleSum::of(faults, 1), "{addresses:?}");
        assert!(addresses.stacks.is_empty() && !stacks.stacks.is_empty(), "{stacks:?}");
        assert_eq!(stacks.sum(), SampleSum::of(stacks.sum().samples, 5));
    }

    #[test]
    fn a_throttle_lasts_until_its_end_or_for_the_longest_tick() {
        let mut throttles = Throttles::default();
        (7..10).for_each(|tid| throttles.begin(0, tid, 1000));
        throttles.end(0, 7, 1500);
        throttles.end(0, 8, 5_000_000_000);
        throttles.end(1, 9, 1500);
        assert_eq!(throttles.total_ns, 500 + 2 * LONGEST_THROTTLE_NS);
    }
}
