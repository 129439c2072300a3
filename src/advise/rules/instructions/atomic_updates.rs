//! A loop whose time goes to atomic updates of memory.

use super::case::{Case, Diagnosis};
use crate::advise::anatomy::Step;
use crate::advise::toolchain::Language;
use crate::binary::Kind;

/// The share of its samples from which they are the loop's trouble.
const LEAST_SHARE: f64 = 0.35;

/// A plain update takes a few of an atomic one's 20 or more cycles.
const SAVED: f64 = 0.85;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    // On AArch64, compilers leave the choice of instruction to a function of their library.
    let is_outlined = |step: &Step| {
        step.kind() == Kind::Call && case.callee_name(step).is_some_and(|name| name.starts_with("__aarch64_"))
    };
    let steps = case.usual(|step| step.operation.atomic || is_outlined(step));
    let (own, share) = (&case.row().metrics, case.share_near(&steps));
    let called = match steps.iter().any(|&step| is_outlined(&case.body().steps[step])) {
        true => own.with_callees.map_or(0.0, |with| (with.cpu_s / own.cpu_s - 1.0).max(0.0)),
        false => 0.0,
    };
    let weight = (share + called) / (1.0 + called);
    let by_directive = match case.toolchain().language {
        Language::Rust => "",
        _ => " With OpenMP, use a `reduction` clause in place of `omp atomic`.",
    };
    (weight >= LEAST_SHARE).then(|| Diagnosis {
        message:
            "The loop updates memory atomically, which is slow alone and slower when threads share the cache line."
                .to_owned(),
        evidence: format!(
            "The atomic operations and the instructions just after take {:.0} % of its time.",
            100.0 * weight
        ),
        change: format!(
            "Let each thread update a copy of its own, and combine the copies after the loop.{by_directive}"
        ),
        saves: Some(SAVED * (share + called)),
        steps,
    })
}
