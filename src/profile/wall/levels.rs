//! Wall time from how much each thread worked in a pool, whatever the length of the phases.
//!
//! If threads work together whenever they can, as between a fork and a join, then the least busy one always works at
//! the same time as all others, and the busiest one alone for as long as it leads the next. A thread's lead goes to
//! the code that it spent more time in than the threads that waited.

use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;

use super::WorkingTick;
use crate::profile::places::Node;
use crate::profile::ticks::Tick;

/// Room for the error of the nearest samples.
const CONCURRENCY_SLACK: f64 = 1.05;

#[derive(Default)]
struct ThreadLoad<'a> {
    working_s: f64,
    /// `working_s`, as far as it can be believed.
    level_s: f64,
    /// The least CPU time that other threads worked while it did, by the nearest samples.
    concurrent_s: f64,
    waiting_s: f64,
    /// What its working ticks have already.
    wall_s: f64,
    /// Of `working_s`. Each change between working and waiting adds at most half a period squared.
    variance: f64,
    was_waiting: Option<bool>,
    by_node: FxHashMap<Node, f64>,
    working: Vec<&'a WorkingTick>,
}

/// Gives the working ticks of `pool` up to `spare_s`, and returns how much.
pub fn give(ticks: &mut [Tick], pool: &[usize], working: &[WorkingTick], spare_s: f64) -> f64 {
    let mut loads = loads(ticks, pool, working);
    loads.sort_by_cached_key(|load| OrderedFloat(load.level_s));
    let (mut below_s, mut due_s) = (0.0, 0.0);
    let mut owed: Vec<f64> = Vec::new();
    for (rank, (load, level_s)) in loads.iter().zip(without_noise(&loads)).enumerate() {
        due_s += (level_s - below_s) / (loads.len() - rank) as f64;
        below_s = level_s;
        owed.push((due_s - load.wall_s * level_s / load.working_s).max(0.0));
    }
    let affordable = (spare_s / owed.iter().sum::<f64>()).min(1.0);

    let usual = usual_times(&loads);
    let mut given_s = 0.0;
    for (load, owed_s) in loads.iter().zip(owed) {
        // A nearest sample can mislead, so no tick is ruled out by its concurrency alone.
        let alone =
            |work: &WorkingTick, tick: &Tick| f64::from(tick.cpu_s - tick.wall_s).max(0.0) * (1.02 - work.concurrency);
        let lead = |tick: &Tick| {
            let (own_s, usual_s) = (load.by_node[&tick.node], usual.get(&tick.node).copied().unwrap_or(0.0));
            let noise_s = (usual_s * f64::from(tick.cpu_s)).sqrt();
            ((own_s - usual_s - noise_s) / own_s).max(0.0)
        };
        let mut left_s = owed_s * affordable;
        for by_lead in [true, false] {
            let weight = |work: &&WorkingTick| {
                let tick = &ticks[work.index];
                (work.index, alone(work, tick) * if by_lead { lead(tick) } else { 1.0 })
            };
            let weights: Vec<(usize, f64)> = load.working.iter().map(weight).collect();
            let taken_s = super::give(ticks, &weights, left_s);
            (left_s, given_s) = (left_s - taken_s, given_s + taken_s);
        }
    }
    given_s
}

fn loads<'a>(ticks: &[Tick], pool: &[usize], working: &'a [WorkingTick]) -> Vec<ThreadLoad<'a>> {
    let mut loads: BTreeMap<u32, ThreadLoad> = BTreeMap::new();
    for tick in pool.iter().map(|&index| &ticks[index]) {
        let (load, cpu_s) = (loads.entry(tick.thread).or_default(), f64::from(tick.cpu_s));
        if load.was_waiting.replace(tick.waiting) == Some(!tick.waiting) {
            load.variance += cpu_s * cpu_s / 2.0;
        }
        if tick.waiting {
            load.waiting_s += cpu_s;
        } else {
            load.working_s += cpu_s;
            load.wall_s += f64::from(tick.wall_s);
            *load.by_node.entry(tick.node).or_default() += cpu_s;
        }
    }
    for work in working {
        let (tick, load) = (&ticks[work.index], loads.entry(ticks[work.index].thread).or_default());
        load.concurrent_s += f64::from(tick.cpu_s) * f64::from(tick.running - 1) * work.least_concurrency;
        load.working.push(work);
    }
    // A thread whose period is in step with the program's cycle can seem to work all the time. It cannot have worked
    // beside the others, as the nearest samples say, for longer than they worked at all.
    let all_working_s: f64 = loads.values().map(|load| load.working_s).sum();
    for load in loads.values_mut() {
        load.level_s =
            load.working_s * (CONCURRENCY_SLACK * (all_working_s - load.working_s) / load.concurrent_s).min(1.0);
    }
    loads.into_values().collect()
}

/// The working times of sorted loads, with no more spread than they have beyond their noise. Of 63 equal threads one
/// always seems well ahead, and would be blamed for time that belongs to the serial code of the 64th.
fn without_noise(loads: &[ThreadLoad]) -> Vec<f64> {
    let alike = |a: &ThreadLoad, b: &ThreadLoad| b.level_s - a.level_s <= 2.0 * a.variance.min(b.variance).sqrt();
    let mut levels = Vec::with_capacity(loads.len());
    for group in loads.chunk_by(alike) {
        let count = group.len() as f64;
        let mean_s = group.iter().map(|load| load.level_s).sum::<f64>() / count;
        let spread = group.iter().map(|load| (load.level_s - mean_s).powi(2)).sum::<f64>() / (count - 1.0);
        let noise = group.iter().map(|load| load.variance).sum::<f64>() / count;
        let real = if spread > noise { (1.0 - noise / spread).sqrt() } else { 0.0 };
        levels.extend(group.iter().map(|load| mean_s + (load.level_s - mean_s) * real));
    }
    levels
}

/// Each node's mean time over the threads, weighted by how long they waited.
fn usual_times(loads: &[ThreadLoad]) -> FxHashMap<Node, f64> {
    let all_waiting_s: f64 = loads.iter().map(|load| load.waiting_s).sum();
    let mut usual: FxHashMap<Node, f64> = FxHashMap::default();
    for load in loads.iter().filter(|load| load.waiting_s > 0.0) {
        for (&node, &time_s) in &load.by_node {
            *usual.entry(node).or_default() += time_s * load.waiting_s / all_waiting_s;
        }
    }
    usual
}
