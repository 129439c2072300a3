//! A loop that uses little of each cache line that it fetches.

use super::case::{Case, Diagnosis};
use crate::advise::anatomy::{Flow, Motion};
use crate::advise::model::{Limit, Stride};
use crate::advise::toolchain::Language;

const LINE_BYTES: f64 = 64.0;

/// The most of a line that a stream may use.
const SPARSE: f64 = 0.25;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let piece = |flow: &Flow| f64::from(flow.stream.used_bytes) / f64::from(flow.copies.unwrap_or(1));
    let gap =
        |flow: &Flow| flow.stream.step_bytes.map(|step| (step as f64).abs() / f64::from(flow.copies.unwrap_or(1)));
    let is_sparse = |flow: &&Flow| match flow.motion {
        Motion::By(step) => {
            // An unrolled loop may hold a pointer for each copy, and these then fill each other's gaps.
            let alike = found.moving().filter(|other| other.motion == flow.motion);
            let used: u32 = alike.map(|other| other.stream.used_bytes).sum();
            flow.stream.stride == Stride::Constant
                && f64::from(used) <= SPARSE * (step as f64).abs()
                && piece(flow) <= SPARSE * LINE_BYTES
        }
        // Whole vectors at a step that is not known are blocks of a matrix, and a stride of 1 costs the core nothing.
        Motion::ByUnknown => {
            let gathers =
                flow.steps.iter().all(|&step| body.steps[step].operation.access.is_some_and(|own| own.gathers));
            (gathers || flow.stream.used_bytes <= 8) && case.limit() != Some(Limit::Core)
        }
        _ => false,
    };
    let is_usual = |flow: &&Flow| flow.steps.iter().any(|&step| body.steps[step].weight >= 0.3);
    let sparse: Vec<&Flow> = found.moving().filter(is_usual).filter(is_sparse).collect();
    let steps: Vec<usize> = sparse.iter().flat_map(|flow| flow.steps.clone()).collect();
    let share = case.share_near(&steps);
    if sparse.is_empty() || share < 0.4 || case.calls() {
        return None;
    }
    let known = sparse.iter().filter_map(|flow| Some((gap(flow)?, piece(flow)))).max_by(|a, b| a.0.total_cmp(&b.0));
    let order = match case.toolchain().language {
        Language::Fortran => "first",
        _ => "last",
    };
    let swap =
        format!("Swap the loops, so that the innermost one runs over the {order} index, or transpose the array.");
    let samples = format!(
        "These accesses, with the instructions just after them, have {:.0} % of the loop's samples.",
        100.0 * share
    );
    let (message, change, saves) = match known {
        Some((gap, piece)) => (
            format!(
                "The loop uses {piece:.0} bytes of every {gap:.0} that it passes over, so most of each cache line is fetched for nothing."
            ),
            if gap <= 4.0 * LINE_BYTES {
                format!(
                    "Keep the field that it uses in an array of its own. If these are rows: {}",
                    swap.to_lowercase()
                )
            } else {
                swap
            },
            Some(share * (1.0 - piece / gap.min(LINE_BYTES))),
        ),
        None => (
            "The loop steps through memory by a stride that is set at run time, as down a column of a matrix."
                .to_owned(),
            format!("{swap} If the stride is always 1, make that a constant."),
            // Only a measured pace shows that the stride is more than one element.
            case.timing.map(|timing| share * (1.0 - 1.0 / timing.slowness.max(1.0))),
        ),
    };
    Some(Diagnosis { message, evidence: samples, change, saves, steps })
}
