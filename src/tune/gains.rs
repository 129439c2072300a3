//! What a change gave, loop by loop.

use crate::compare::{Comparison, Row, Variant, Verdict};
use crate::profile::Profile;
use crate::report::comparison::place;
use crate::store::LoopGain;

const MOST_ROWS: usize = 5;

/// Of the slower side's wall time.
const LEAST_SHARE: f64 = 0.02;

/// Among hundreds of rows, some with few samples differ by chance.
const LEAST_OF_THE_GAIN: f64 = 0.05;

/// The source loops whose time differs by more than noise between the two sides' runs, and such functions without loops.
pub fn by_loop(sides: [&[Profile]; 2]) -> Vec<LoopGain> {
    if sides.iter().any(|profiles| profiles.is_empty()) {
        return Vec::new();
    }
    let variants = sides.map(|repeats| Variant { name: String::new(), repeats, asked_workers: None });
    let comparison = Comparison::of(variants.into(), false);
    let [old_s, new_s] = [0, 1].map(|side| comparison.sides[side].wall_s.median);
    let (rows, least_s) = (&comparison.rows, (LEAST_SHARE * old_s).max(LEAST_OF_THE_GAIN * (old_s - new_s)));
    let has_loops = |index: usize| rows.iter().any(|row| row.function == Some(index));
    let has_changed = |row: &Row| {
        row.change(1).is_some_and(|change| {
            matches!(change.verdict, Verdict::Faster | Verdict::Slower) && change.seconds.abs() >= least_s
        })
    };
    let chosen = comparison.ranking(rows).into_iter().filter(|&index| has_changed(&rows[index]) && !has_loops(index));
    let gain = |row: &Row| {
        let [before_s, after_s] = [0, 1].map(|side| row.time_s(side).map_or(0.0, |time_s| time_s.median));
        LoopGain { function: row.name.to_string(), place: place(row), before_s, after_s }
    };
    chosen.take(MOST_ROWS).map(|index| gain(&rows[index])).collect()
}
