//! `active_s`: the wall time during which any thread was in a function or loop.
//!
//! A tick adds its time divided by the threads that were in the same code at that instant.

use rustc_hash::FxHashMap;

use super::company::{Company, own_part, witnesses};
use super::places::{Hierarchy, Node};
use super::ticks::Tick;

/// Short phases whose cycle is near the period look like stays too, but seldom like longer ones than this.
const LONG_STAY_TICKS: u32 = 40;

#[derive(Clone, Default)]
struct Evidence {
    company: Company,
    ticks: u32,
    /// Ticks whose thread was elsewhere a tick before.
    arrivals: u32,
}

impl Evidence {
    fn chance(&self) -> f64 {
        // Where threads seldom come and go, distant witnesses are as good as close ones, and there are many more.
        let stays = self.ticks >= LONG_STAY_TICKS * self.arrivals;
        if stays { self.company.loosely() } else { self.company.chance() }.unwrap_or(1.0)
    }
}

/// For each row. `ticks` is sorted by time.
pub fn estimate(ticks: &[Tick], places: &impl Hierarchy) -> Vec<f64> {
    let mut evidence = vec![Evidence::default(); places.rows()];
    let mut previous: FxHashMap<u32, Node> = FxHashMap::default();
    let holds = |node: Node, inner: Node| places.enclosing(inner).any(|around| around == node);
    for (index, tick) in ticks.iter().enumerate() {
        let (witness, before) = (witnesses(ticks, index).next(), previous.insert(tick.thread, tick.node));
        for node in places.enclosing(tick.node) {
            let evidence = &mut evidence[node as usize];
            evidence.ticks += 1;
            evidence.arrivals += u32::from(!before.is_some_and(|before| holds(node, before)));
            if let Some(witness) = witness {
                evidence.company.observe(tick, witness, holds(node, witness.node));
            }
        }
    }
    let chances: Vec<f64> = evidence.iter().map(Evidence::chance).collect();
    let mut active_s = vec![0.0; chances.len()];
    for tick in ticks {
        for node in places.enclosing(tick.node) {
            active_s[node as usize] += f64::from(tick.cpu_s) * own_part(chances[node as usize], tick.running);
        }
    }
    active_s
}
