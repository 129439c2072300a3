//! The row of the time in which no thread was on a CPU. Without it, the rows would not add up to a run that sleeps.

use super::{Cell, Row, Side};
use crate::profile::{Merged, Metrics};

/// Of some side's wall time.
const LEAST_SHARE: f64 = 0.02;

pub fn row(sides: &[Side]) -> Option<Row> {
    if sides.iter().all(|side| side.idle_s() <= LEAST_SHARE * side.wall_s.median) {
        return None;
    }
    let mut row = Row { is_idle: true, ..Row::new("Idle", "Idle", None) };
    for side in sides {
        // It is as certain as code that ran for as long, so that a millisecond more is no finding here either.
        let repeats = side.repeats.iter().map(|profile| {
            let (wall_s, samples) = (profile.idle_s, (profile.idle_s / side.period_s()) as u64);
            Merged { metrics: Metrics { wall_s, samples, ..Metrics::default() }, ..Merged::default() }
        });
        row.push(sides, Some(Cell::of(repeats.collect())));
    }
    Some(row)
}
