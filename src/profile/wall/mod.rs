//! `wall_s`: each instant is shared among the threads that work in it, and goes to waiting only if none does.
//!
//! Context switches say exactly how many threads ran, so ticks arrive with each instant shared among all of those.
//! What remains is to hand the share of the threads that spun to those that worked, and samples taken at different
//! instants do not show who worked when. Three steps hand it on, the surest first; the sum never changes.
//!
//! 1. In a [`steady`] stretch, where no thread changes between working and waiting, the workers get it.
//! 2. Other stretches are pooled, and [`levels`] gives each thread the least that its amount of work implies.
//! 3. What is left goes to code whose nearest samples show less concurrency than that, as when threads take turns.
//!    Waiting keeps no more than the time in which all threads seem to have waited together.

mod levels;
mod steady;

use rustc_hash::FxHashMap;

use super::concurrency::{Concurrency, nearest_samples, share_of_instant};
use super::places::Node;
use super::ticks::Tick;

/// The ticks of one node with about the same concurrency, by the samples after the nearest.
type Class = (Node, u8);

/// A tick that works, in a pool.
struct WorkingTick {
    index: usize,
    /// The chance that another running thread works at the same instant.
    concurrency: f64,
    /// The least that the closest samples leave room for. Where they are few, `concurrency` comes from distant ones.
    least_concurrency: f64,
}

/// `ticks` is sorted by time.
pub fn share_out(ticks: &mut [Tick]) {
    let pools = steady::share_out(ticks);
    let mut evidence: FxHashMap<Class, Concurrency> = FxHashMap::default();
    let mut previous: FxHashMap<u32, Node> = FxHashMap::default();
    for &index in pools.iter().flatten() {
        let tick = &ticks[index];
        let before = previous.insert(tick.thread, tick.node);
        if let Some(nearest) = nearest_samples(ticks, index).next().filter(|_| !tick.waiting) {
            let seen = evidence.entry(class(ticks, index)).or_default();
            seen.visit(before == Some(tick.node));
            seen.observe(tick, nearest, !nearest.waiting);
        }
    }
    let chances: FxHashMap<Class, [f64; 2]> =
        evidence.iter().filter_map(|(class, seen)| Some((*class, chances_of_work(seen)?))).collect();
    pools.iter().for_each(|pool| share_pool(ticks, pool, &chances));
}

/// The likely chance, and the least.
///
/// Among 64 threads, two misleading samples in a hundred would halve the share of one that works alone. So code that
/// seldom runs in parallel gets the benefit of the doubt, which can only cost time in which all seemed to wait.
fn chances_of_work(seen: &Concurrency) -> Option<[f64; 2]> {
    let chance = seen.chance()?;
    let least = chance.min(seen.least_chance()?);
    Some([if chance < 0.1 { least } else { chance }, least])
}

/// One loop can run with all threads at its start and with one at its end, and a mean of the two would be wrong for both.
fn class(ticks: &[Tick], index: usize) -> Class {
    let further = if ticks[index].running >= 16 { 8 } else { 0 };
    (
        ticks[index].node,
        nearest_samples(ticks, index).skip(1).take(further).filter(|nearest| nearest.waiting).count() as u8,
    )
}

fn share_pool(ticks: &mut [Tick], pool: &[usize], chances: &FxHashMap<Class, [f64; 2]>) {
    let indices = pool.iter().filter(|&&index| !ticks[index].waiting);
    let describe = |&index: &usize| {
        let [concurrency, least_concurrency] = chances.get(&class(ticks, index)).copied().unwrap_or([1.0; 2]);
        WorkingTick { index, concurrency, least_concurrency }
    };
    let working: Vec<WorkingTick> = indices.map(describe).collect();
    let spare_s = waiting_s(ticks, pool);
    let mut given_s = levels::give(ticks, pool, &working, spare_s);
    let claims = claims(ticks, &working);
    let claimed_s: f64 = claims.iter().map(|claim| claim.1).sum();
    given_s += give(ticks, &claims, claimed_s.min(spare_s - given_s));

    let alone = |work: &WorkingTick| (work.index, f64::from(ticks[work.index].cpu_s) * (1.0 - work.concurrency));
    let stragglers: Vec<(usize, f64)> = working.iter().map(alone).collect();
    given_s += give(ticks, &stragglers, spare_s * (1.0 - waited_together(ticks, pool)) - given_s);
    take_from_waiting(ticks, pool, given_s / spare_s);
}

/// At most what share of a pool's waiting was done by all threads at once. When they arrive at a barrier one by one, at
/// even intervals, none is; a waiting thread then sees two thirds of the others wait, less the last to arrive.
fn waited_together(ticks: &[Tick], pool: &[usize]) -> f64 {
    let mut concurrency = Concurrency::default();
    let mut running = 0;
    for &index in pool.iter().filter(|&&index| ticks[index].waiting) {
        if let Some(nearest) = nearest_samples(ticks, index).next() {
            concurrency.observe(&ticks[index], nearest, nearest.waiting);
            running = running.max(ticks[index].running);
        }
    }
    // Among two or three threads the claims are exact already, and a pool has too few close pairs to add to them.
    let Some(chance) = concurrency.chance().filter(|_| running > 3) else { return 1.0 };
    let one_by_one = 2.0 / 3.0 * f64::from(running - 2) / f64::from(running - 1);
    ((chance - one_by_one) / (1.0 - one_by_one)).max(0.0)
}

/// What each tick lacks of the wall time that its concurrency implies. Within a node, one tick's surplus offsets
/// another's lack.
fn claims(ticks: &[Tick], working: &[WorkingTick]) -> Vec<(usize, f64)> {
    let lack = |work: &WorkingTick| {
        let tick = &ticks[work.index];
        (tick.node, f64::from(tick.cpu_s) * share_of_instant(work.concurrency, tick.running) - f64::from(tick.wall_s))
    };
    let mut net_and_gross: FxHashMap<Node, (f64, f64)> = FxHashMap::default();
    for (node, lack_s) in working.iter().map(lack) {
        let (net_s, gross_s) = net_and_gross.entry(node).or_default();
        (*net_s, *gross_s) = (*net_s + lack_s, *gross_s + lack_s.max(0.0));
    }
    let claim = |work: &WorkingTick| {
        let (node, lack_s) = lack(work);
        let (net_s, gross_s) = net_and_gross[&node];
        (lack_s > 0.0 && net_s > 0.0).then(|| (work.index, lack_s * net_s / gross_s))
    };
    working.iter().filter_map(claim).collect()
}

/// Shares `amount_s` among ticks by their weights, and returns what they took: none takes more than its CPU time.
fn give(ticks: &mut [Tick], weights: &[(usize, f64)], amount_s: f64) -> f64 {
    let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
    if total <= 0.0 || amount_s <= 0.0 {
        return 0.0;
    }
    let give_one = |&(index, weight): &(usize, f64)| {
        let tick = &mut ticks[index];
        let taken_s = ((amount_s * weight / total) as f32).min(tick.cpu_s - tick.wall_s).max(0.0);
        tick.wall_s += taken_s;
        f64::from(taken_s)
    };
    weights.iter().map(give_one).sum()
}

fn waiting_s(ticks: &[Tick], among: &[usize]) -> f64 {
    among.iter().map(|&index| &ticks[index]).filter(|tick| tick.waiting).map(|tick| f64::from(tick.wall_s)).sum()
}

fn take_from_waiting(ticks: &mut [Tick], among: &[usize], fraction: f64) {
    let kept = if fraction > 0.0 { (1.0 - fraction).max(0.0) as f32 } else { 1.0 };
    for &index in among {
        if ticks[index].waiting {
            ticks[index].wall_s *= kept;
        }
    }
}

#[test]
fn serial_code_keeps_its_time_when_too_few_samples_come_close_to_outvote_the_distant_ones() {
    let [parallel, serial, spinning] = [0, 1, 2];
    let tick = |time_us, thread, node| Tick {
        time_us,
        thread,
        site: node,
        counts_as: node,
        node,
        cpu_s: 1e-3,
        wall_s: 0.5e-3,
        running: 2,
        waiting: node == spinning,
        stolen: false,
    };
    let of_period = |number: u64| {
        // A quarter of each short cycle is parallel. Only the first samples of the two threads see the same phase.
        let (lag_us, phase) = if number < 44 { (1, number % 4) } else { (400, number / 4 % 4) };
        [
            tick(1000 * number, 0, if number.is_multiple_of(4) { parallel } else { serial }),
            tick(1000 * number + lag_us, 1, if phase == 0 { parallel } else { spinning }),
        ]
    };
    let mut ticks = Vec::from_iter((0..400).flat_map(of_period));
    share_out(&mut ticks);
    let serial_s: f32 = ticks.iter().filter(|tick| tick.node == serial).map(|tick| tick.wall_s).sum();
    assert!((serial_s - 0.3).abs() < 0.01, "{serial_s}");
}
