//! A loop whose threads write different bytes of the same cache lines.

use super::data::{culprits, instructions_of, nouns};
use super::hot_loop::{Diagnosis, HotLoop};
use crate::anatomy::Cause;

/// Of the loop's time.
const LEAST_SHARE: f64 = 0.25;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (observed, account) =
        (hot.observed?, hot.account.filter(|found| found.share(&[Cause::FalseSharing]) >= LEAST_SHARE)?);
    let arrays = culprits(observed, |misses| misses.falsely_shared);
    let line = hot.function.traced.as_ref()?.all.line_bytes;
    let change = match arrays.first()? {
        array if !array.stores => {
            "Copy what the loop only reads to a local variable, or move it away from the data that other threads write."
                .to_owned()
        }
        array if array.stride_bytes.is_some_and(|stride| stride != 0) => {
            "Give each thread one contiguous block of the elements, in place of every few, as `schedule(static)` does."
                .to_owned()
        }
        _ => format!(
            "Let each thread work in a local variable and store it after the loop, or pad each thread's part to {} bytes.",
            2 * line
        ),
    };
    Some(Diagnosis {
        message: format!(
            "Threads use different bytes of the same cache lines of {}, so those lines keep moving between their cores.",
            nouns(&arrays)
        ),
        evidence: format!(
            "An iteration has {:.1} accesses to a line that another thread writes. {}",
            observed.sum.falsely_shared,
            hot.cost_of(&[Cause::FalseSharing])
        ),
        change,
        saves: Some(account.saving_without(&[Cause::FalseSharing], 1.0)),
        instructions: instructions_of(&arrays),
    })
}
