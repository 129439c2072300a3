//! `active_s`: the wall time during which any thread was in a function or loop.
//!
//! A tick adds its time divided by the threads that were in the same code at that instant.

use rustc_hash::FxHashMap;

use super::concurrency::{Concurrency, nearest_samples, share_of_instant};
use super::places::{Hierarchy, Node};
use super::ticks::Tick;

/// For each row. `ticks` is sorted by time.
pub fn estimate(ticks: &[Tick], places: &impl Hierarchy) -> Vec<f64> {
    let mut evidence = vec![Concurrency::default(); places.rows()];
    let mut previous: FxHashMap<u32, Node> = FxHashMap::default();
    let holds = |node: Node, inner: Node| places.enclosing(inner).any(|around| around == node);
    for (index, tick) in ticks.iter().enumerate() {
        let (nearest, before) = (nearest_samples(ticks, index).next(), previous.insert(tick.thread, tick.node));
        for node in places.enclosing(tick.node) {
            let evidence = &mut evidence[node as usize];
            evidence.visit(before.is_some_and(|before| holds(node, before)));
            if let Some(nearest) = nearest {
                evidence.observe(tick, nearest, holds(node, nearest.node));
            }
        }
    }
    let chances: Vec<f64> = evidence.iter().map(|seen| seen.chance().unwrap_or(1.0)).collect();
    let mut active_s = vec![0.0; chances.len()];
    for tick in ticks {
        for node in places.enclosing(tick.node) {
            active_s[node as usize] += f64::from(tick.cpu_s) * share_of_instant(chances[node as usize], tick.running);
        }
    }
    active_s
}
