//! A loop in which each iteration waits for a floating-point result of the last.

use super::case::{Case, Diagnosis, so_many};
use crate::advise::cost;
use crate::advise::model::{ChainKind, Limit};
use crate::advise::toolchain::Language;
use crate::binary::Kind;

/// How many times longer the chain must take than the rest of the work.
const DOMINATES: f64 = 1.9;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body, toolchain) = (case.found, case.body(), case.toolchain());
    let cycle = found.cycles.first().filter(|cycle| cycle.chain.kind != ChainKind::PointerChase)?;
    let links = || cycle.steps.iter().map(|&step| &body.steps[step]).filter(|step| step.kind().is_float_arithmetic());
    let (first, rest) = (links().next()?, cost::throughput(body, |_| 1.0).max(1.0));
    let is_hidden = case.limit() == Some(Limit::Memory) || case.calls() || super::short_trip_count::applies(case);
    if cycle.chain.cycles < DOMINATES * rest || is_hidden || links().any(|step| step.weight < 0.5) {
        return None;
    }
    let evidence = format!(
        "A chain of {}{} takes about {:.0} cycles an iteration, and all the work would fit in {rest:.1}.",
        so_many(links().count() as f64, "floating-point instruction"),
        if cycle.chain.through_memory { " and a trip through memory" } else { "" },
        cycle.chain.cycles
    );
    if cycle.chain.kind == ChainKind::Recurrence {
        return Some(Diagnosis {
            message: "Each iteration needs the result of the one before it, so the core mostly waits.".to_owned(),
            evidence,
            change: "Work on several independent sequences in the same loop, such as neighbouring rows, or take out of the chain what does not depend on the last result.".to_owned(),
            saves: None,
            steps: cycle.steps.clone(),
        });
    }
    let (noun, operator) = match first.kind() {
        Kind::FloatMultiply => ("product", "*"),
        Kind::FloatExtreme => ("minimum or maximum", "max"),
        _ => ("sum", "+"),
    };
    let local = if cycle.chain.through_memory {
        format!("Keep the {noun} in a local variable, and store it after the loop. ")
    } else {
        String::new()
    };
    let by_hand = "Keep four to eight partial results and combine them after the loop";
    let change = match toolchain.language {
        Language::Rust => format!("{local}{by_hand}, as with `chunks_exact`."),
        _ if first.is_packed() && !first.operation.ordered => format!("{local}{by_hand}, each a whole vector."),
        _ => format!("{local}{by_hand}, or {}.", toolchain.simd_directive(&format!(" reduction({operator}:…)"))),
    };
    // Partial results can share a vector too, unless the loop's accesses are scattered.
    let lanes = found.widening(&case.target);
    let speed_up = case.speed_up(|step| if step.scattered { 1.0 } else { 1.0 / lanes }, 0.0);
    Some(Diagnosis {
        message: format!("Each step of the {noun} waits for the one before it, so the core mostly waits."),
        evidence,
        change: format!("{change} The rounding may change."),
        saves: case
            .saving(speed_up)
            .map(|saves| saves * if case.usual(|step| step.scattered).is_empty() { 1.0 } else { 0.5 }),
        steps: cycle.steps.clone(),
    })
}
