//! Counts and samples of instructions cover a whole run. A report of a stretch of it gets a share of them.

use super::{Caveat, NodeWork, Work};
use crate::profile::places::Places;
use crate::store::Recording;

const DOUBT: &str = "they are those of the whole run, scaled to the part that is shown by each loop's samples";

/// Each node keeps the share of its work that it has of its samples; a loop without any, that of its function.
pub(super) fn scale(nodes: &mut [NodeWork], recording: &Recording, places: &Places) {
    let mut ticks = vec![(0, 0); nodes.len()];
    for (site, ticks_here) in places.sites.iter().zip(&recording.site_ticks) {
        let (shown, all) = &mut ticks[site.node as usize];
        (*shown, *all) = (*shown + ticks_here.shown, *all + ticks_here.shown + ticks_here.hidden);
    }
    let share = |(shown, all): (u64, u64)| (all > 0).then(|| shown as f64 / all as f64);
    for place in &places.functions {
        let span = place.node as usize..=place.node as usize + place.loops.len();
        let (nodes, ticks) = (&mut nodes[span.clone()], &ticks[span]);
        let usual = share(ticks.iter().fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1))).unwrap_or(0.0);
        for (node, &ticks) in nodes.iter_mut().zip(ticks) {
            node.scale(share(ticks).unwrap_or(usual));
        }
        if nodes[0].work.as_ref().is_some_and(|work| work.partial) {
            nodes[0].caveat.get_or_insert_with(|| Caveat::Partial(DOUBT.to_owned()));
        }
    }
}

impl NodeWork {
    fn scale(&mut self, share: f64) {
        if let Some(whole) = self.work.as_deref_mut() {
            let mut part = Work { partial: whole.estimate.is_none(), ..Work::default() };
            part.add(whole, share);
            part.round();
            if let Some(estimate) = &mut part.estimate {
                (estimate.low, estimate.high) = ((estimate.low * share).round(), (estimate.high * share).round());
            }
            *whole = part;
        }
        if let Some(trips) = &mut self.trips {
            trips.iterations = (trips.iterations * share).round();
            trips.entries = trips.entries.map(|entries| (entries * share).ceil());
        }
    }
}
