//! `active_s`: the wall time during which any thread was in a function or loop.
//!
//! A tick adds its time divided by the threads that were in the same code at that instant.

use rustc_hash::FxHashMap;

use super::company::{Company, own_part, witnesses};
use super::places::{Hierarchy, Node};
use super::ticks::Tick;

/// For each row. `ticks` is sorted by time.
pub fn estimate(ticks: &[Tick], places: &impl Hierarchy) -> Vec<f64> {
    let mut evidence = vec![Company::default(); places.rows()];
    let mut previous: FxHashMap<u32, Node> = FxHashMap::default();
    let holds = |node: Node, inner: Node| places.enclosing(inner).any(|around| around == node);
    for (index, tick) in ticks.iter().enumerate() {
        let (witness, before) = (witnesses(ticks, index).next(), previous.insert(tick.thread, tick.node));
        for node in places.enclosing(tick.node) {
            let evidence = &mut evidence[node as usize];
            evidence.visit(before.is_some_and(|before| holds(node, before)));
            if let Some(witness) = witness {
                evidence.observe(tick, witness, holds(node, witness.node));
            }
        }
    }
    let chances: Vec<f64> = evidence.iter().map(|seen| seen.chance().unwrap_or(1.0)).collect();
    let mut active_s = vec![0.0; chances.len()];
    for tick in ticks {
        for node in places.enclosing(tick.node) {
            active_s[node as usize] += f64::from(tick.cpu_s) * own_part(chances[node as usize], tick.running);
        }
    }
    active_s
}
