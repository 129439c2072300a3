//! A loop that spends its time going between single and double precision.

use super::case::{Case, Diagnosis, WORTHWHILE, so_many};
use crate::advise::anatomy::Step;
use crate::advise::cost;
use crate::advise::model::Limit;
use crate::advise::toolchain::Language;
use crate::binary::Kind;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let converts = |step: &Step| step.kind() == Kind::ChangePrecision;
    let (steps, count) = (case.usual(converts), body.count(converts));
    let arithmetic = body.count(|step| step.kind().is_float_arithmetic());
    // Without arithmetic, converting is the loop's purpose. So it is where a sum is kept in double precision.
    let is_meant = arithmetic == 0.0
        || found.cycles.iter().any(|cycle| {
            let steps = || cycle.steps.iter().map(|&step| &body.steps[step]);
            steps().any(|step| step.kind().is_float_arithmetic() && step.operation.element == 8)
                && !steps().any(converts)
        });
    if steps.is_empty() || is_meant || count < 0.25 * arithmetic || case.limit() == Some(Limit::Memory) || case.calls()
    {
        return None;
    }
    // In single precision a vector holds twice the lanes, and its halves need not be taken apart.
    let times = |step: &Step| match step.kind() {
        Kind::ChangePrecision => 0.0,
        Kind::Shuffle if found.is_vectorized => 0.0,
        _ if step.is_packed() && step.operation.element == 8 => 0.5,
        _ => 1.0,
    };
    let latency =
        |&step: &usize| if converts(&body.steps[step]) { cost::latency(&body.steps[step].operation) } else { 0.0 };
    let chains = found.cycles.iter().map(|cycle| cycle.chain.cycles - cycle.steps.iter().map(latency).sum::<f64>());
    let speed_up = case.speed_up(times, chains.fold(0.5, f64::max));
    let change = match case.toolchain().language {
        Language::Fortran => {
            "Give its constants and variables the kind of its arrays: 0.3 in place of 0.3d0. -Wconversion-extra shows where kinds mix."
        }
        Language::Rust => "Compute in `f32` or in `f64` throughout, without `as`.",
        _ => {
            "Write constants as 0.3f and call sqrtf and its like, so that floats stay floats. -Wdouble-promotion shows where they do not."
        }
    };
    (speed_up >= WORTHWHILE).then(|| Diagnosis {
        message: "The loop converts between single and double precision.".to_owned(),
        evidence: format!(
            "An iteration has {} for {}.",
            so_many(count, "conversion"),
            so_many(arithmetic, "arithmetic instruction")
        ),
        change: format!("{change} If its arrays differ in precision, give them the same."),
        saves: case.saving(speed_up),
        steps,
    })
}
