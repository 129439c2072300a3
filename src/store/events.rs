//! Samples of events other than CPU time, each an event, a site and a weight.
//!
//! An event goes by its name, so a new one changes nothing here. A sample's weight is how much of the event it stands
//! for: a number of occurrences, or nanoseconds for an event that lasts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Chunk, Stacks};

/// Retired instructions of user code.
pub const INSTRUCTIONS: &str = "instructions";

/// Loads that missed the first data cache, and mispredicted branches.
pub const L1_LOAD_MISSES: &str = "L1-dcache-load-misses";
pub const BRANCH_MISSES: &str = "branch-misses";

/// Minor and major ones.
pub const PAGE_FAULTS: &str = "page-faults";

/// One event during one chunk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EventSamples {
    /// The samples that have only an address, added up by site.
    pub sites: BTreeMap<u32, SampleSum>,
    /// The samples that have a call stack.
    pub stacks: Stacks,
    /// Only in the last chunk.
    pub totals: Option<CounterTotals>,
}

/// A number of samples, and the sum of their weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleSum {
    pub samples: u64,
    pub weight: u64,
}

/// What the kernel counted of an event, to check its samples against.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterTotals {
    #[serde(alias = "instructions")]
    pub count: u64,
    /// The threads' CPU time during which the event had a counter.
    pub counting_ns: u64,
    pub throttled: bool,
    /// The part of `counting_ns` for which the kernel stopped it, at most. Older runs do not say.
    #[serde(default)]
    pub throttled_ns: u64,
}

/// One event over a whole recording.
#[derive(Debug, Default, PartialEq)]
pub struct RecordedEvent {
    /// Every sample, whatever the time range. One with a call stack is at its innermost site.
    pub by_site: BTreeMap<u32, SampleSum>,
    /// The samples with a call stack in the time range, by thread and innermost site.
    pub stacks: BTreeMap<(u32, u32), SampleSum>,
    /// `None` unless every recorder stored them.
    pub totals: Option<CounterTotals>,
}

impl SampleSum {
    /// So many samples of the same weight.
    pub fn of(samples: u64, weight: u64) -> Self {
        Self { samples, weight: samples.saturating_mul(weight) }
    }

    pub fn add(&mut self, more: Self) {
        self.samples = self.samples.saturating_add(more.samples);
        self.weight = self.weight.saturating_add(more.weight);
    }
}

impl CounterTotals {
    pub(super) fn plus(self, more: Self) -> Self {
        Self {
            count: self.count.saturating_add(more.count),
            counting_ns: self.counting_ns.saturating_add(more.counting_ns),
            throttled: self.throttled || more.throttled,
            throttled_ns: self.throttled_ns.saturating_add(more.throttled_ns),
        }
    }
}

impl RecordedEvent {
    pub fn sum(&self) -> SampleSum {
        let mut sum = SampleSum::default();
        self.by_site.values().for_each(|&more| sum.add(more));
        sum
    }
}

impl Chunk {
    /// Older runs have fields for this one event, and its period in their host. This moves them into `events`.
    pub(super) fn convert_instruction_samples(&mut self, period: u64) {
        let event = self.events.entry(INSTRUCTIONS.to_owned()).or_default();
        for (site, samples) in self.old_instruction_samples.drain(..) {
            event.sites.entry(site).or_default().add(SampleSum::of(samples.into(), period));
        }
        event.totals = self.ending.as_mut().and_then(|ending| ending.old_instruction_totals.take());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::merge::Merger;
    use super::super::{Code, Host, Recording, Selection, frames};
    use super::*;

    /// A recorder's files, with two sites and one thread. `chunks` have the fields to add to each second's chunk.
    fn read(host: Value, chunks: &[Value]) -> Recording {
        let mut stored = serde_json::to_value(Host::default()).unwrap();
        stored.as_object_mut().unwrap().extend(host.as_object().unwrap().clone());
        let mut recording = Recording::new(serde_json::from_value(stored).unwrap(), Selection::default());
        for (second, more) in (0_u64..).zip(chunks) {
            let mut chunk = json!({
                "start_ns": second * 1_000_000_000, "end_ns": (second + 1) * 1_000_000_000,
                "modules": [], "sites": [], "threads": [], "tracks": [], "samples": 0, "lost": 0,
            });
            if second == 0 {
                chunk["modules"] = json!([{ "kind": "Executable", "path": "a.out" }]);
                chunk["sites"] = json!([{ "module": 0, "offset": 16 }, { "module": 0, "offset": 32, "caller": 0 }]);
                chunk["threads"] =
                    json!([{ "id": 0, "pid": 1, "tid": 1, "name": "a", "process": "a", "started_ns": 0 }]);
            }
            chunk.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            recording.append(frames::decode(&frames::encode(&chunk).unwrap()[4..]).unwrap()).unwrap();
        }
        recording
    }

    fn older_run(period: u64) -> Recording {
        let retired = json!({ "instructions": 9500, "counting_ns": 70, "throttled": true, "throttled_ns": 5 });
        let last = json!({ "retired": [[1, 4]], "ending": { "exit_code": 0, "cpu_ns": 80, "retired": retired } });
        read(json!({ "instruction_period": period }), &[json!({ "retired": [[0, 2], [1, 3]] }), last])
    }

    fn merged(recordings: [Recording; 2]) -> Recording {
        let mut merger = Merger::default();
        recordings.into_iter().for_each(|recording| merger.add(recording, Code::default()));
        merger.recording
    }

    #[test]
    fn format_1_opens_with_its_retired_instructions_and_their_totals() {
        let recording = older_run(1001);
        let expected = RecordedEvent {
            by_site: [(0, SampleSum { samples: 2, weight: 2002 }), (1, SampleSum { samples: 7, weight: 7007 })].into(),
            stacks: BTreeMap::new(),
            totals: Some(CounterTotals { count: 9500, counting_ns: 70, throttled: true, throttled_ns: 5 }),
        };
        assert_eq!(recording.event(INSTRUCTIONS), Some(&expected));
        assert_eq!((recording.sampled_offsets(0).count(), recording.ending.unwrap().cpu_ns), (2, 80));
    }

    #[test]
    fn recorders_add_up_by_weight_and_an_event_that_one_of_them_lacks_is_absent() {
        let both = merged([older_run(1000), older_run(3000)]);
        let event = both.event(INSTRUCTIONS).unwrap();
        assert_eq!((event.sum(), event.totals.unwrap().count), (SampleSum { samples: 18, weight: 36_000 }, 19_000));
        let without = || read(json!({}), &[json!({})]);
        assert_eq!(merged([older_run(1000), without()]).event(INSTRUCTIONS), None);
        assert_eq!(merged([without(), older_run(1000)]).event(INSTRUCTIONS), None);
    }

    #[test]
    fn stacks_of_any_event_keep_their_weights_and_are_no_stacks_of_cpu_time() {
        let stacks =
            json!({ "threads": [0, 0], "gaps_us": [5, 5], "sites": [1, 1], "weights": [300, 40], "halvings": 1 });
        let chunk = json!({ "events": { "off-cpu": { "sites": {}, "stacks": stacks } } });
        let one = || read(json!({ "events": { "off-cpu": 1 } }), std::slice::from_ref(&chunk));
        let (both, sum) = (merged([one(), one()]), SampleSum { samples: 4, weight: 680 });
        assert_eq!(both.event("off-cpu").unwrap().stacks, [((0, 1), sum), ((1, 1), sum)].into());
        assert_eq!((both.event("off-cpu").unwrap().sum().weight, both.stacks.len()), (1360, 0));
    }
}
