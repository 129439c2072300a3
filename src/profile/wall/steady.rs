//! Stretches in which no thread changes between working and waiting. There the samples show who worked when.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{give, take_from_waiting, waiting_s};
use crate::profile::ticks::Tick;

/// Short phases whose cycle is near the period look steady for a few ticks, but seldom for this many of all threads.
const STEADY_TICKS: usize = 40;

/// A stretch may hold one tick too few or too many of a thread, which evens out over so many periods.
const BATCH_PERIODS: f64 = 20.0;

/// Longer pools have less noise, and blur more of how a program changes over time.
const POOL_PERIODS: f64 = 500.0;

/// Steady stretches that are yet to be shared out.
#[derive(Default)]
struct Batch {
    weights: Vec<(usize, f64)>,
    waiting: Vec<usize>,
    periods: f64,
}

/// Gives the waiting of steady stretches to their workers, and returns the other ticks in pools.
pub fn share_out(ticks: &mut [Tick]) -> Vec<Vec<usize>> {
    let (mut pools, mut pool, mut pooled_periods) = (Vec::new(), Vec::new(), 0.0);
    let mut batch = Batch::default();
    for (stretch, periods) in stretches(ticks) {
        if periods >= BATCH_PERIODS || periods >= 1.0 && stretch.len() >= STEADY_TICKS {
            batch.add(ticks, stretch, periods);
        } else {
            pool.extend(stretch);
            pooled_periods += periods;
        }
        if batch.periods >= BATCH_PERIODS {
            std::mem::take(&mut batch).share_out(ticks);
        }
        if pooled_periods >= POOL_PERIODS {
            pools.push(std::mem::take(&mut pool));
            pooled_periods = 0.0;
        }
    }
    batch.share_out(ticks);
    pools.push(pool);
    pools
}

/// From one change to the next, or as long as a batch, each with its length in periods.
fn stretches(ticks: &[Tick]) -> Vec<(Range<usize>, f64)> {
    let periods = |first: &Tick, last: &Tick| (last.time_us - first.time_us) as f64 / first.period_us().max(1) as f64;
    let mut waits: FxHashMap<u32, bool> = FxHashMap::default();
    let (mut all, mut start) = (Vec::new(), 0);
    for (end, tick) in ticks.iter().enumerate() {
        let length = periods(&ticks[start], tick);
        if waits.insert(tick.thread, tick.waiting) == Some(!tick.waiting) || length >= BATCH_PERIODS {
            all.push((std::mem::replace(&mut start, end)..end, length));
        }
    }
    all.extend(ticks.last().map(|last| (start..ticks.len(), periods(&ticks[start], last))));
    all
}

impl Batch {
    fn add(&mut self, ticks: &[Tick], stretch: Range<usize>, periods: f64) {
        let (waiting, working): (Vec<usize>, Vec<usize>) = stretch.partition(|&index| ticks[index].waiting);
        let threads =
            |indices: &[usize]| FxHashSet::from_iter(indices.iter().map(|&index| ticks[index].thread)).len() as f64;
        if !waiting.is_empty() && !working.is_empty() {
            let idlers = threads(&waiting) / threads(&working);
            self.weights.extend(working.iter().map(|&index| (index, f64::from(ticks[index].wall_s) * idlers)));
            self.waiting.extend(waiting);
            self.periods += periods;
        }
    }

    fn share_out(self, ticks: &mut [Tick]) {
        let spare_s = waiting_s(ticks, &self.waiting);
        let given_s = give(ticks, &self.weights, spare_s);
        take_from_waiting(ticks, &self.waiting, given_s / spare_s);
    }
}
