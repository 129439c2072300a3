//! Adds the ticks up into the rows of functions and loops.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::metrics::{Tally, ThreadTally, Totals, percent};
use super::places::{FunctionPlace, Hierarchy, Node, Places};
use super::summary::shares;
use super::ticks::Tick;
use super::{Category, Function, Loop, Metrics, Thread};
use crate::store::Recording;
use crate::store::Run;

/// Where a node ended up: the index of its function, and of its loop in that.
pub type Rows = FxHashMap<Node, (usize, Option<usize>)>;

/// How one function's CPU time divides.
#[derive(Default)]
struct Breakdown {
    categories: BTreeMap<Category, f64>,
    instructions: BTreeMap<usize, f64>,
    waiting_s: f64,
}

/// The functions that have any time, hottest first. `active_s` is by node.
pub fn build<'run>(
    run: &Run,
    places: Places<'run>,
    ticks: &[Tick],
    spending: &Spending,
    threads: &[Thread],
    active_s: &[f64],
    totals: &Totals,
) -> (Vec<Function<'run>>, Rows) {
    let tallies = tally(&places, spending, active_s);
    let breakdowns = break_down(&places, ticks);
    let mut found: Vec<(FunctionPlace, Breakdown)> = places.functions.into_iter().zip(breakdowns).collect();
    found.retain(|(place, _)| !tallies[place.node as usize].threads.is_empty());
    // Times are not negative, so their bits sort as they do.
    found.sort_by_cached_key(|(place, _)| {
        let tally = &tallies[place.node as usize];
        Reverse((tally.wall_s.to_bits(), tally.samples))
    });

    let figures = |node: Node| {
        let tally = &tallies[node as usize];
        (Metrics::of(tally, threads, totals), tally.threads.iter().map(|time| (time.thread, time.time_s)).collect())
    };
    let mut rows = Rows::default();
    let mut functions = Vec::with_capacity(found.len());
    let mut last_id = 0;
    for (mut place, mut breakdown) in found {
        rows.insert(place.node, (functions.len(), None));
        let ids = super::loop_ids::of(run, &place, &mut last_id);
        let loops = std::mem::take(&mut place.loops).into_iter().enumerate().map(|(index, shape)| {
            rows.insert(place.node_of(Some(index)), (functions.len(), Some(index)));
            let (metrics, thread_times) = figures(place.node_of(Some(index)));
            Loop { id: ids[index], shape, metrics, thread_times }
        });
        let loops = loops.collect();
        let (metrics, thread_times) = figures(place.node);
        if breakdown.categories.is_empty() {
            breakdown.categories.insert(place.kind.category, metrics.cpu_s);
        }
        functions.push(Function {
            name: place.name.full,
            short_name: place.name.short,
            base_name: place.name.base,
            module: place.module,
            module_id: place.module_id,
            structure: place.structure,
            categories: shares(breakdown.categories),
            waiting: breakdown.waiting_s > metrics.cpu_s / 2.0,
            user_code: place.kind.user_code,
            caveat: None,
            metrics,
            thread_times,
            loops,
            instruction_times: breakdown.instructions,
            traced: None,
            subnormals: Vec::new(),
        });
    }
    (functions, rows)
}

/// What one thread spent in one node, less the loops inside it.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub cpu_s: f64,
    wall_s: f64,
    samples: u64,
}

/// Sorted by thread and node.
pub type Spending = Vec<((u32, Node), Spent)>;

pub fn spending(recording: &Recording, places: &Places, ticks: &[Tick], threads: &[Thread]) -> Spending {
    let mut spending: FxHashMap<(u32, Node), Spent> = FxHashMap::default();
    for tick in ticks {
        let spent = spending.entry((tick.thread, tick.node)).or_default();
        spent.wall_s += f64::from(tick.wall_s);
        if !recording.is_thinned {
            spent.cpu_s += f64::from(tick.cpu_s);
            spent.samples += u64::from(!tick.stolen);
        }
    }
    for (thread, history) in threads.iter().zip(&recording.histories) {
        // Among thousands of threads, the few ticks that are left to each would make the longest one far too long.
        if recording.is_thinned {
            let stored_s: f64 = history.by_site.values().map(|time| time.cpu_s).sum();
            for (&site, time) in &history.by_site {
                let spent = spending.entry((thread.record.id, places.sites[site as usize].node)).or_default();
                spent.cpu_s += percent(time.cpu_s, stored_s) / 100.0 * (thread.time_s - thread.unsampled_s);
                spent.samples += u64::from(time.ticks);
            }
        }
        if thread.unsampled_s > 0.0 {
            let spent = Spent { cpu_s: thread.unsampled_s, wall_s: thread.unsampled_wall_s, samples: 0 };
            spending.insert((thread.record.id, places.unsampled), spent);
        }
    }
    let mut spending = Vec::from_iter(spending);
    spending.sort_unstable_by_key(|(key, _)| *key);
    spending
}

/// For each row.
pub fn tally(places: &impl Hierarchy, spending: &Spending, active_s: &[f64]) -> Vec<Tally> {
    let mut tallies: Vec<Tally> = active_s.iter().map(|&active_s| Tally { active_s, ..Tally::default() }).collect();
    for &((thread, innermost), Spent { cpu_s, wall_s, samples }) in spending {
        for (depth, node) in places.enclosing(innermost).enumerate() {
            let tally = &mut tallies[node as usize];
            tally.wall_s += wall_s;
            tally.samples += samples;
            tally.exclusive_wall_s += if depth == 0 { wall_s } else { 0.0 };
            let exclusive_s = if depth == 0 { cpu_s } else { 0.0 };
            match tally.threads.last_mut().filter(|last| last.thread == thread) {
                Some(last) => (last.time_s, last.exclusive_s) = (last.time_s + cpu_s, last.exclusive_s + exclusive_s),
                None => tally.threads.push(ThreadTally { thread, time_s: cpu_s, exclusive_s }),
            }
        }
    }
    tallies
}

/// For each function.
fn break_down(places: &Places, ticks: &[Tick]) -> Vec<Breakdown> {
    let mut times: FxHashMap<(u32, u32, bool), f64> = FxHashMap::default();
    for tick in ticks {
        *times.entry((tick.site, tick.counts_as, tick.waiting)).or_default() += f64::from(tick.cpu_s);
    }
    let mut breakdowns: Vec<Breakdown> = places.functions.iter().map(|_| Breakdown::default()).collect();
    for ((site, counts_as, waiting), cpu_s) in times {
        let site = &places.sites[site as usize];
        let breakdown = &mut breakdowns[site.function];
        *breakdown.categories.entry(places.sites[counts_as as usize].kind.category.clone()).or_default() += cpu_s;
        breakdown.waiting_s += if waiting { cpu_s } else { 0.0 };
        if let Some((structure, sampled)) = places.functions[site.function].structure.as_ref().zip(site.instruction) {
            *breakdown.instructions.entry(structure.delayed_by(sampled)).or_default() += cpu_s;
        }
    }
    breakdowns
}
