//! The waits of several runs, side by side.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::Side;
use crate::profile::{Profile, Wait, WaitPlace};
use crate::store::WaitKind;

/// Of some side's wall time.
const LEAST_SHARE: f64 = 0.01;

pub struct WaitTimes {
    /// Without a line or a file, which may differ among the runs.
    pub place: WaitPlace,
    /// By side, the median. `None` for one that did not look for waits.
    pub wall_s: Vec<Option<f64>>,
}

fn key(Wait { place, .. }: &Wait) -> (Option<&str>, &str, WaitKind) {
    (place.function.as_deref(), &place.call, place.kind)
}

/// By function, call and kind. The costliest first.
pub fn wait_times(sides: &[Side]) -> Vec<WaitTimes> {
    let all = sides.iter().flat_map(|side| side.repeats).flat_map(|profile| profile.waits.iter().flatten());
    let rows = BTreeMap::from_iter(all.map(|wait| (key(wait), &wait.place))).into_iter().map(|(wanted, place)| {
        let of_run = |profile: &Profile| {
            profile.waits.iter().flatten().filter(|wait| key(wait) == wanted).fold(0.0, |sum, wait| sum + wait.wall_s)
        };
        let of_side = |side: &Side| side.repeats.iter().all(|run| run.waits.is_some()).then(|| side.median(of_run));
        WaitTimes {
            place: WaitPlace { line: None, target: None, ..place.clone() },
            wall_s: sides.iter().map(of_side).collect(),
        }
    });
    let matters = |row: &WaitTimes| {
        row.wall_s.iter().zip(sides).any(|(wall_s, side)| *wall_s > Some(LEAST_SHARE * side.wall_s.median))
    };
    let most_s = |row: &WaitTimes| row.wall_s.iter().flatten().copied().fold(0.0, f64::max);
    let mut rows = Vec::from_iter(rows.filter(matters));
    rows.sort_by_cached_key(|row| Reverse(OrderedFloat(most_s(row))));
    rows
}
