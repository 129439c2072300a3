//! The formulas of the columns.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::{KernelWork, Thread, Trips, WithCallees, Work};

/// "Exclusive" leaves out nested loops. Only `with_callees` includes callees.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    pub wall_s: f64,
    pub exclusive_wall_s: f64,
    pub active_s: f64,
    pub cpu_s: f64,
    pub coverage_pct: f64,
    pub exclusive_coverage_pct: f64,
    pub max_thread_pct: f64,
    /// Over the threads that were in it.
    pub min_time_s: f64,
    pub max_time_s: f64,
    pub max_exclusive_time_s: f64,
    pub weighted_time_s: f64,
    pub weighted_exclusive_time_s: f64,
    pub threads: usize,
    /// The hosts that they ran on.
    pub nodes: usize,
    pub deviation_coverage: f64,
    pub deviation_time_s: f64,
    /// `None` if no worker was in it.
    pub imbalance: Option<f64>,
    /// The same over ranks. `None` without two of them.
    pub rank_imbalance: Option<f64>,
    pub samples: u64,
    /// `None` with too few call stacks.
    pub with_callees: Option<WithCallees>,
    /// `None` for code that was neither counted nor estimated.
    pub work: Option<Box<Work>>,
    pub exclusive_work: Option<Box<Work>>,
    /// `None` for a union of rows.
    pub kernel: Option<KernelWork>,
    pub exclusive_kernel: Option<KernelWork>,
    /// For a counted loop.
    pub trips: Option<Trips>,
    /// Of the lowest roof that a loop does not exceed.
    pub roof_pct: Option<f64>,
}

pub struct Totals {
    pub wall_s: f64,
    pub cpu_s: f64,
    pub profiled_s: f64,
    pub workers: usize,
    pub ranks: usize,
}

impl Totals {
    pub fn of(threads: &[Thread], wall_s: f64) -> Self {
        Self {
            wall_s,
            cpu_s: threads.iter().fold(0.0, |sum, thread| sum + thread.time_s),
            profiled_s: max(threads.iter().map(|thread| thread.chain_s)),
            workers: threads.iter().filter(|thread| thread.worker && thread.chain == thread.record.id).count(),
            ranks: BTreeSet::from_iter(threads.iter().filter_map(|thread| thread.record.rank)).len(),
        }
    }
}

/// What was measured of one function or loop.
#[derive(Clone, Default)]
pub struct Tally {
    pub wall_s: f64,
    pub exclusive_wall_s: f64,
    pub active_s: f64,
    pub samples: u64,
    /// Sorted by thread, and only those that were in it.
    pub threads: Vec<ThreadTally>,
}

#[derive(Clone, Copy)]
pub struct ThreadTally {
    pub thread: u32,
    pub time_s: f64,
    pub exclusive_s: f64,
}

impl Metrics {
    pub fn of(tally: &Tally, threads: &[Thread], totals: &Totals) -> Self {
        if tally.threads.is_empty() {
            return Self::default();
        }
        let chains = by_chain(&tally.threads, threads);
        let times = || chains.iter().map(|time| time.time_s);
        let exclusive = || chains.iter().map(|time| time.exclusive_s);
        let of_workers = || chains.iter().filter(|time| threads[time.thread as usize].worker).map(|time| time.time_s);
        let coverages = chains.iter().map(|time| percent(time.time_s, threads[time.thread as usize].chain_s));
        let (cpu_s, max_time_s) = (times().sum::<f64>(), max(times()));
        let coverage_pct = percent(cpu_s, totals.cpu_s);
        let exclusive_coverage_pct = percent(exclusive().sum(), totals.cpu_s);
        let workers_s: f64 = of_workers().sum();
        Self {
            wall_s: tally.wall_s,
            exclusive_wall_s: tally.exclusive_wall_s,
            // The estimate, within what is certain.
            active_s: tally.active_s.max(max_time_s).min(totals.wall_s).max(tally.wall_s),
            cpu_s,
            coverage_pct,
            exclusive_coverage_pct,
            max_thread_pct: percent(max_time_s, totals.wall_s),
            min_time_s: times().fold(max_time_s, f64::min),
            max_time_s,
            max_exclusive_time_s: max(exclusive()),
            weighted_time_s: coverage_pct / 100.0 * totals.profiled_s,
            weighted_exclusive_time_s: exclusive_coverage_pct / 100.0 * totals.profiled_s,
            threads: chains.len(),
            nodes: BTreeSet::from_iter(tally.threads.iter().map(|time| threads[time.thread as usize].node)).len(),
            deviation_coverage: deviation(coverages),
            deviation_time_s: deviation(times()),
            imbalance: (workers_s > 0.0).then(|| max(of_workers()) / (workers_s / totals.workers as f64)),
            rank_imbalance: rank_imbalance(tally, threads, totals.ranks),
            samples: tally.samples,
            ..Self::default()
        }
    }

    /// Over the threads that were in it.
    pub fn mean_time_s(&self) -> Option<f64> {
        (self.threads > 0).then(|| self.cpu_s / self.threads as f64)
    }
}

/// Threads that ran one after another count as one.
fn by_chain<'a>(tallies: &'a [ThreadTally], threads: &[Thread]) -> Cow<'a, [ThreadTally]> {
    let chain = |time: &ThreadTally| threads[time.thread as usize].chain;
    if tallies.iter().all(|time| chain(time) == time.thread) {
        return tallies.into();
    }
    let mut chains: BTreeMap<u32, ThreadTally> = BTreeMap::new();
    for time in tallies {
        let sum =
            chains.entry(chain(time)).or_insert(ThreadTally { thread: chain(time), time_s: 0.0, exclusive_s: 0.0 });
        (sum.time_s, sum.exclusive_s) = (sum.time_s + time.time_s, sum.exclusive_s + time.exclusive_s);
    }
    chains.into_values().collect()
}

fn rank_imbalance(tally: &Tally, threads: &[Thread], ranks: usize) -> Option<f64> {
    let mut times: BTreeMap<u32, f64> = BTreeMap::new();
    for time in tally.threads.iter().filter(|_| ranks > 1) {
        if let Some(rank) = threads[time.thread as usize].record.rank {
            *times.entry(rank).or_default() += time.time_s;
        }
    }
    let total_s: f64 = times.values().sum();
    (total_s > 0.0).then(|| max(times.into_values()) * ranks as f64 / total_s)
}

pub fn percent(part: f64, whole: f64) -> f64 {
    // The sum of no floats is -0.0, which would be printed so.
    if whole > 0.0 && part > 0.0 { 100.0 * part / whole } else { 0.0 }
}

pub fn max(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

/// The sample standard deviation, and 0 for one value.
fn deviation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    if count < 2.0 { 0.0 } else { (values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt() }
}
