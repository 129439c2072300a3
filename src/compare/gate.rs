//! Whether a run is slower than the reference by more than was allowed.

use super::{Comparison, Side, Verdict};
use crate::profile::Profile;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Passes,
    /// Over the limit, but by less than the repeats scatter.
    WithinNoise,
    TooSlow,
    /// A program that crashes halfway is quick, so its time says nothing.
    EndedDifferently,
}

/// For each side but the reference.
pub fn gate<'c>(comparison: &'c Comparison, limit_pct: f64) -> impl Iterator<Item = (&'c Side<'c>, Ruling)> {
    let reference = &comparison.sides[0];
    comparison.sides[1..].iter().map(move |side| {
        let is_over = side.wall_s.median > reference.wall_s.median * (1.0 + limit_pct / 100.0);
        // The whole run is timed by the clock. Only repeats can excuse it, and a small count of samples cannot.
        let has_repeats = side.repeats.len() > 1 || reference.repeats.len() > 1;
        let overlaps = side.wall_s.min <= reference.wall_s.max;
        let is_noise = side.change.as_ref().is_some_and(|change| change.verdict == Verdict::Noise);
        let ruling = match is_over {
            _ if !ends_alike(reference, side) => Ruling::EndedDifferently,
            true if has_repeats && is_noise && overlaps => Ruling::WithinNoise,
            true => Ruling::TooSlow,
            false => Ruling::Passes,
        };
        (side, ruling)
    })
}

/// Whether every run of both was recorded to its end, and all exited with one status.
pub(super) fn ends_alike(reference: &Side, side: &Side) -> bool {
    let status = |profile: &Profile| profile.run.recording.ending.and_then(|ending| ending.exit_code);
    let expected = status(reference.typical());
    expected.is_some() && reference.repeats.iter().chain(side.repeats).all(|profile| status(profile) == expected)
}
