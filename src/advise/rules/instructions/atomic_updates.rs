//! A loop whose time goes to atomic updates of memory.

use super::callees::{self, Callee};
use super::hot_loop::{Diagnosis, HotLoop};
use crate::binary::Kind;

/// The share of its samples from which they are the loop's trouble.
const LEAST_SHARE: f64 = 0.35;

/// A plain update takes a few of an atomic one's 20 or more cycles.
const SAVED: f64 = 0.85;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let is_atomic =
        |&index: &usize| hot.body().instructions[index].operation.atomic || callees::calls_atomic(hot, index);
    let (instructions, other_calls): (Vec<_>, Vec<_>) = hot
        .usual(|instruction| instruction.operation.atomic || instruction.kind() == Kind::Call)
        .into_iter()
        .partition(is_atomic);
    let share = hot.share_near(&instructions);
    let calls = callees::of(hot).filter(|calls| calls.callees.iter().all(|callee| matches!(callee, Callee::Atomic(_))));
    let called = calls.map_or(0.0, |calls| calls.wall_s / hot.own_s());
    let weight = (share + called) / (1.0 + called);
    let by_directive = match hot.toolchain().has_openmp() {
        false => "",
        true => " With OpenMP, use a `reduction` clause in place of `omp atomic`.",
    };
    let (evidence, saves) = if weight >= LEAST_SHARE {
        let percent = 100.0 * weight;
        (
            format!("The atomic operations and the instructions just after take {percent:.0} % of its time."),
            Some(SAVED * (share + called)),
        )
    } else if hot.consists_of(&instructions) && other_calls.is_empty() {
        let length = hot.body().instructions.len();
        (
            format!(
                "Each iteration has only {length} instructions, and an atomic one costs as much as dozens of plain ones."
            ),
            None,
        )
    } else {
        return None;
    };
    Some(Diagnosis {
        message:
            "The loop updates memory atomically, which is slow alone and slower when threads share the cache line."
                .to_owned(),
        evidence,
        change: format!(
            "Let each thread update a copy of its own, and combine the copies after the loop.{by_directive}"
        ),
        saves,
        instructions,
    })
}
