//! The marked regions of several runs, side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::Side;
use super::statistics::Spread;

/// By name, each side's median wall time. `None` for a side without the region. The longest first.
pub fn region_times<'a>(sides: &'a [Side]) -> Vec<(&'a str, Vec<Option<f64>>)> {
    let mut times: BTreeMap<&str, Vec<Vec<f64>>> = BTreeMap::new();
    for (index, side) in sides.iter().enumerate() {
        for region in side.repeats.iter().flat_map(|profile| &profile.regions) {
            times.entry(&region.name).or_insert_with(|| vec![Vec::new(); sides.len()])[index].push(region.wall_s);
        }
    }
    let of_side = |times_s: Vec<f64>| (!times_s.is_empty()).then(|| Spread::of(times_s.into_iter()).median);
    let mut rows: Vec<(&str, Vec<Option<f64>>)> =
        times.into_iter().map(|(name, by_side)| (name, by_side.into_iter().map(of_side).collect())).collect();
    let most_s = |times_s: &[Option<f64>]| times_s.iter().flatten().copied().fold(0.0, f64::max);
    rows.sort_by_cached_key(|row| Reverse(OrderedFloat(most_s(&row.1))));
    rows
}
