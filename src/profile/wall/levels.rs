//! Wall time from how much each thread worked in a pool, whatever the length of the phases.
//!
//! If threads work together whenever they can, as between a fork and a join, then the least busy one always works in
//! the company of all, and the busiest one alone for as long as it leads the next. A thread's lead goes to the code
//! that it spent more time in than the threads that waited.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Worker;
use crate::profile::places::Node;
use crate::profile::ticks::Tick;

/// Room for the witnesses' error.
const COMPANY_SLACK: f64 = 1.05;

#[derive(Default)]
struct Lane<'a> {
    working_s: f64,
    /// `working_s`, as far as it can be believed.
    level_s: f64,
    /// The CPU time of the other threads that worked while it did, by the witnesses.
    company_s: f64,
    waiting_s: f64,
    /// What its working ticks have already.
    wall_s: f64,
    /// Of `working_s`. Each change between working and waiting adds at most half a period squared.
    variance: f64,
    was_waiting: Option<bool>,
    by_node: FxHashMap<Node, f64>,
    workers: Vec<&'a Worker>,
}

/// Gives the working ticks of `pool` up to `spare_s`, and returns how much.
pub fn give(ticks: &mut [Tick], pool: &[usize], workers: &[Worker], spare_s: f64) -> f64 {
    let mut lanes = lanes(ticks, pool, workers);
    lanes.sort_by(|a, b| a.level_s.total_cmp(&b.level_s));
    let (mut below_s, mut due_s) = (0.0, 0.0);
    let mut owed: Vec<f64> = Vec::new();
    for (rank, (lane, level_s)) in lanes.iter().zip(without_noise(&lanes)).enumerate() {
        due_s += (level_s - below_s) / (lanes.len() - rank) as f64;
        below_s = level_s;
        owed.push((due_s - lane.wall_s * level_s / lane.working_s).max(0.0));
    }
    let affordable = (spare_s / owed.iter().sum::<f64>()).min(1.0);

    let usual = usual_times(&lanes);
    let mut given_s = 0.0;
    for (lane, owed_s) in lanes.iter().zip(owed) {
        // A witness can be wrong, so no tick is ruled out by its company alone.
        let alone =
            |worker: &Worker, tick: &Tick| f64::from(tick.cpu_s - tick.wall_s).max(0.0) * (1.02 - worker.company);
        let lead = |tick: &Tick| {
            let (own_s, usual_s) = (lane.by_node[&tick.node], usual.get(&tick.node).copied().unwrap_or(0.0));
            let noise_s = (usual_s * f64::from(tick.cpu_s)).sqrt();
            ((own_s - usual_s - noise_s) / own_s).max(0.0)
        };
        let mut left_s = owed_s * affordable;
        for by_lead in [true, false] {
            let appetite = |worker: &&Worker| {
                let tick = &ticks[worker.index];
                (worker.index, alone(worker, tick) * if by_lead { lead(tick) } else { 1.0 })
            };
            let appetites: Vec<(usize, f64)> = lane.workers.iter().map(appetite).collect();
            let taken_s = super::give(ticks, &appetites, left_s);
            (left_s, given_s) = (left_s - taken_s, given_s + taken_s);
        }
    }
    given_s
}

fn lanes<'a>(ticks: &[Tick], pool: &[usize], workers: &'a [Worker]) -> Vec<Lane<'a>> {
    let mut lanes: BTreeMap<u32, Lane> = BTreeMap::new();
    for tick in pool.iter().map(|&index| &ticks[index]) {
        let (lane, cpu_s) = (lanes.entry(tick.thread).or_default(), f64::from(tick.cpu_s));
        if lane.was_waiting.replace(tick.waiting) == Some(!tick.waiting) {
            lane.variance += cpu_s * cpu_s / 2.0;
        }
        if tick.waiting {
            lane.waiting_s += cpu_s;
        } else {
            lane.working_s += cpu_s;
            lane.wall_s += f64::from(tick.wall_s);
            *lane.by_node.entry(tick.node).or_default() += cpu_s;
        }
    }
    for worker in workers {
        let (tick, lane) = (&ticks[worker.index], lanes.entry(ticks[worker.index].thread).or_default());
        lane.company_s += f64::from(tick.cpu_s) * f64::from(tick.running - 1) * worker.company;
        lane.workers.push(worker);
    }
    // A thread whose period is in step with the program's cycle can seem to work all the time. It cannot have worked
    // in the company that witnesses show for longer than the others worked at all.
    let all_working_s: f64 = lanes.values().map(|lane| lane.working_s).sum();
    for lane in lanes.values_mut() {
        lane.level_s = lane.working_s * (COMPANY_SLACK * (all_working_s - lane.working_s) / lane.company_s).min(1.0);
    }
    lanes.into_values().collect()
}

/// The working times of sorted lanes, with no more spread than they have beyond their noise. Of 63 equal threads one
/// always seems well ahead, and would be blamed for time that belongs to the serial code of the 64th.
fn without_noise(lanes: &[Lane]) -> Vec<f64> {
    let alike = |a: &Lane, b: &Lane| b.level_s - a.level_s <= 2.0 * a.variance.min(b.variance).sqrt();
    let mut levels = Vec::with_capacity(lanes.len());
    for group in lanes.chunk_by(alike) {
        let count = group.len() as f64;
        let mean_s = group.iter().map(|lane| lane.level_s).sum::<f64>() / count;
        let spread = group.iter().map(|lane| (lane.level_s - mean_s).powi(2)).sum::<f64>() / (count - 1.0);
        let noise = group.iter().map(|lane| lane.variance).sum::<f64>() / count;
        let real = if spread > noise { (1.0 - noise / spread).sqrt() } else { 0.0 };
        levels.extend(group.iter().map(|lane| mean_s + (lane.level_s - mean_s) * real));
    }
    levels
}

/// Each node's mean time over the threads, weighted by how long they waited.
fn usual_times(lanes: &[Lane]) -> FxHashMap<Node, f64> {
    let all_waiting_s: f64 = lanes.iter().map(|lane| lane.waiting_s).sum();
    let mut usual: FxHashMap<Node, f64> = FxHashMap::default();
    for lane in lanes.iter().filter(|lane| lane.waiting_s > 0.0) {
        for (&node, &time_s) in &lane.by_node {
            *usual.entry(node).or_default() += time_s * lane.waiting_s / all_waiting_s;
        }
    }
    usual
}
