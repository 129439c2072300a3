//! Misses that the CPU's own counters saw in the timed run, where it has them.

use super::NodeWork;
use crate::profile::places::Places;
use crate::store::{BRANCH_MISSES, L1_LOAD_MISSES, Recording};

/// Of the CPU time, what a counter must have been counting for.
const LEAST_SEEN: f64 = 0.95;

/// Estimated from samples. Each is `None` without its counter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampled {
    pub l1_load_misses: Option<f64>,
    pub branch_misses: Option<f64>,
}

impl Sampled {
    pub fn add(&mut self, other: Self, times: f64) {
        let sum = |own: Option<f64>, more: Option<f64>| more.map(|more| own.unwrap_or(0.0) + times * more).or(own);
        self.l1_load_misses = sum(self.l1_load_misses, other.l1_load_misses);
        self.branch_misses = sum(self.branch_misses, other.branch_misses);
    }
}

/// Adds them to each node that has work.
pub(super) fn enter(nodes: &mut [NodeWork], recording: &Recording, places: &Places, cpu_s: f64) {
    let by_node = |name: &str| {
        let event = recording.event(name)?;
        // A counter that had to take turns with others, or was throttled, saw only a part.
        event.totals.filter(|totals| !totals.throttled && totals.counting_ns as f64 * 1e-9 >= LEAST_SEEN * cpu_s)?;
        let mut sums = vec![0.0; nodes.len()];
        for (&site, sum) in &event.by_site {
            sums[places.sites[site as usize].node as usize] += sum.weight as f64;
        }
        Some(sums)
    };
    let [loads, branches] = [L1_LOAD_MISSES, BRANCH_MISSES].map(by_node);
    for (node, work) in nodes.iter_mut().enumerate().filter_map(|(node, own)| Some((node, own.work.as_mut()?))) {
        let of = |sums: &Option<Vec<f64>>| sums.as_ref().map(|sums| sums[node]);
        work.sampled = Sampled { l1_load_misses: of(&loads), branch_misses: of(&branches) };
    }
}
