//! A loop whose data would fit a cache, but crowds into a few of its sets.

use super::data::{culprits, instructions_of, nouns};
use super::hot_loop::{Diagnosis, HotLoop};
use crate::advise::toolchain::Language;
use crate::anatomy::Cause;
use crate::profile::Misses;

/// Of the loop's time.
const LEAST_SHARE: f64 = 0.25;

/// A stride that is a multiple of so many lines reaches only that part of the sets.
const CROWDING_LINES: i64 = 4;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (observed, account) =
        (hot.observed?, hot.account.filter(|found| found.share(&[Cause::CacheConflicts]) >= LEAST_SHARE)?);
    let conflicts = |misses: &Misses| misses.beyond(0, |served| served.conflicts);
    let arrays = culprits(observed, conflicts);
    let (first, names) = (*arrays.first()?, nouns(&arrays));
    let line = i64::from(hot.function.traced.as_ref()?.all.line_bytes.max(1));
    let row = if hot.toolchain().language == Language::Fortran { "the first dimension" } else { "each row" };
    let (message, change) = match first
        .stride_bytes
        .map(i64::abs)
        .filter(|&stride| stride > 0 && stride % (CROWDING_LINES * line) == 0)
    {
        Some(stride) => (
            format!(
                "The loop steps through {names} by {stride} bytes, so its lines fall into the same few sets of the cache and evict each other."
            ),
            format!("Pad {row} by one cache line, from {stride} to {} bytes.", stride + line),
        ),
        None => (
            format!(
                "The lines of {names} that the loop uses together fall into the same sets of the cache, and evict each other."
            ),
            format!(
                "Shift these arrays, or their rows and planes, against each other by different multiples of {line} bytes: avoid sizes that are multiples of 4096."
            ),
        ),
    };
    Some(Diagnosis {
        message,
        evidence: format!(
            "An iteration has {:.2} misses that a cache of the same size without sets would not have. {}",
            conflicts(&observed.sum),
            hot.cost_of(&[Cause::CacheConflicts])
        ),
        change,
        saves: Some(account.saving_without(&[Cause::CacheConflicts], 1.0)),
        instructions: instructions_of(&arrays),
    })
}
