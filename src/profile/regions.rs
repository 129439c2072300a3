//! The time of each region that the program marks.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use crate::store::{Recording, Stretches};

#[derive(Clone, Debug)]
pub struct Region {
    pub name: String,
    /// While any thread or rank was in it.
    pub wall_s: f64,
    /// Its begins, by all threads and ranks.
    pub entries: usize,
}

/// As far as they are shown, the longest first.
pub(super) fn of(recording: &Recording) -> Vec<Region> {
    let shown_ns = |stretch| recording.selection.shown_of(stretch);
    let regions = recording.regions.iter().map(|(name, stretches)| {
        let together = Stretches::of(stretches.clone());
        Region {
            name: name.clone(),
            wall_s: together.iter().map(|stretch| recording.selection.shown_of(stretch)).sum::<u64>() as f64 * 1e-9,
            entries: stretches.iter().filter(|&stretch| shown_ns(stretch) > 0).count(),
        }
    });
    let mut regions = Vec::from_iter(regions.filter(|region| region.entries > 0));
    regions.sort_by_cached_key(|region| Reverse(OrderedFloat(region.wall_s)));
    regions
}
