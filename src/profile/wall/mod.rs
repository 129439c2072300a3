//! `wall_s`: each instant is shared among the threads that work in it, and goes to waiting only if none does.
//!
//! Context switches say exactly how many threads ran, so ticks arrive with each instant shared among all of those.
//! What remains is to hand the share of the threads that spun to those that worked, and samples taken at different
//! instants do not show who worked when. Three steps hand it on, the surest first; the sum never changes.
//!
//! 1. In a [`steady`] stretch, where no thread changes between working and waiting, the workers get it.
//! 2. Other stretches are pooled, and [`levels`] gives each thread the least that its amount of work implies.
//! 3. What is left goes to code that witnesses show to run with less company than that, as when threads take turns.
//!    Waiting keeps no more than the time in which all threads seem to have waited together.

mod levels;
mod steady;

use rustc_hash::FxHashMap;

use super::company::{Company, own_part, witnesses};
use super::places::Node;
use super::ticks::Tick;

/// The ticks of one node with about the same company, by the witnesses after the first.
type Class = (Node, u8);

/// A tick that works, in a pool.
struct Worker {
    index: usize,
    /// The chance that another running thread works at the same instant.
    company: f64,
}

/// `ticks` is sorted by time.
pub fn share_out(ticks: &mut [Tick]) {
    let pools = steady::share_out(ticks);
    let mut evidence: FxHashMap<Class, Company> = FxHashMap::default();
    let mut previous: FxHashMap<u32, Node> = FxHashMap::default();
    for &index in pools.iter().flatten() {
        let tick = &ticks[index];
        let before = previous.insert(tick.thread, tick.node);
        if let Some(witness) = witnesses(ticks, index).next().filter(|_| !tick.waiting) {
            let seen = evidence.entry(class(ticks, index)).or_default();
            seen.visit(before == Some(tick.node));
            seen.observe(tick, witness, !witness.waiting);
        }
    }
    let chances: FxHashMap<Class, f64> =
        evidence.iter().filter_map(|(class, seen)| Some((*class, company(seen)?))).collect();
    pools.iter().for_each(|pool| share_pool(ticks, pool, &chances));
}

/// Among 64 threads, two wrong witnesses in a hundred would halve the share of one that works alone. So code that
/// seldom has company gets the benefit of the doubt, which can only cost time in which all seemed to wait.
fn company(seen: &Company) -> Option<f64> {
    let chance = seen.chance()?;
    Some(if chance < 0.1 { chance.min(seen.least_chance()?) } else { chance })
}

/// One loop can run with all threads at its start and with one at its end, and a mean of the two would be wrong for both.
fn class(ticks: &[Tick], index: usize) -> Class {
    let further = if ticks[index].running >= 16 { 8 } else { 0 };
    (ticks[index].node, witnesses(ticks, index).skip(1).take(further).filter(|witness| witness.waiting).count() as u8)
}

fn share_pool(ticks: &mut [Tick], pool: &[usize], chances: &FxHashMap<Class, f64>) {
    let working = pool.iter().filter(|&&index| !ticks[index].waiting);
    let worker = |&index: &usize| Worker { index, company: chances.get(&class(ticks, index)).copied().unwrap_or(1.0) };
    let workers: Vec<Worker> = working.map(worker).collect();
    let spare_s = waiting_s(ticks, pool);
    let mut given_s = levels::give(ticks, pool, &workers, spare_s);
    let claims = claims(ticks, &workers);
    let claimed_s: f64 = claims.iter().map(|claim| claim.1).sum();
    given_s += give(ticks, &claims, claimed_s.min(spare_s - given_s));

    let alone = |worker: &Worker| (worker.index, f64::from(ticks[worker.index].cpu_s) * (1.0 - worker.company));
    let stragglers: Vec<(usize, f64)> = workers.iter().map(alone).collect();
    given_s += give(ticks, &stragglers, spare_s * (1.0 - waited_together(ticks, pool)) - given_s);
    take_from_waiting(ticks, pool, given_s / spare_s);
}

/// At most what share of a pool's waiting was done by all threads at once. When they arrive at a barrier one by one, at
/// even intervals, none is; a waiting thread then sees two thirds of the others wait, less the last to arrive.
fn waited_together(ticks: &[Tick], pool: &[usize]) -> f64 {
    let mut company = Company::default();
    let mut running = 0;
    for &index in pool.iter().filter(|&&index| ticks[index].waiting) {
        if let Some(witness) = witnesses(ticks, index).next() {
            company.observe(&ticks[index], witness, witness.waiting);
            running = running.max(ticks[index].running);
        }
    }
    // Among two or three threads the claims are exact already, and a pool has too few close pairs to add to them.
    let Some(chance) = company.chance().filter(|_| running > 3) else { return 1.0 };
    let one_by_one = 2.0 / 3.0 * f64::from(running - 2) / f64::from(running - 1);
    ((chance - one_by_one) / (1.0 - one_by_one)).max(0.0)
}

/// What each tick lacks of the wall time that its company implies. Within a node, one tick's surplus offsets another's lack.
fn claims(ticks: &[Tick], workers: &[Worker]) -> Vec<(usize, f64)> {
    let lack = |worker: &Worker| {
        let tick = &ticks[worker.index];
        (tick.node, f64::from(tick.cpu_s) * own_part(worker.company, tick.running) - f64::from(tick.wall_s))
    };
    let mut net_and_gross: FxHashMap<Node, (f64, f64)> = FxHashMap::default();
    for (node, lack_s) in workers.iter().map(lack) {
        let (net_s, gross_s) = net_and_gross.entry(node).or_default();
        (*net_s, *gross_s) = (*net_s + lack_s, *gross_s + lack_s.max(0.0));
    }
    let claim = |worker: &Worker| {
        let (node, lack_s) = lack(worker);
        let (net_s, gross_s) = net_and_gross[&node];
        (lack_s > 0.0 && net_s > 0.0).then(|| (worker.index, lack_s * net_s / gross_s))
    };
    workers.iter().filter_map(claim).collect()
}

/// Shares `amount_s` among ticks by their appetites, and returns what they took: none takes more than its CPU time.
fn give(ticks: &mut [Tick], appetites: &[(usize, f64)], amount_s: f64) -> f64 {
    let total: f64 = appetites.iter().map(|(_, appetite)| appetite).sum();
    if total <= 0.0 || amount_s <= 0.0 {
        return 0.0;
    }
    let give_one = |&(index, appetite): &(usize, f64)| {
        let tick = &mut ticks[index];
        let taken_s = ((amount_s * appetite / total) as f32).min(tick.cpu_s - tick.wall_s).max(0.0);
        tick.wall_s += taken_s;
        f64::from(taken_s)
    };
    appetites.iter().map(give_one).sum()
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
