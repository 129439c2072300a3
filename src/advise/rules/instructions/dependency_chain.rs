//! A loop in which each iteration waits for a floating-point result of the last.

use super::case::{Case, Diagnosis, so_many};
use super::remedies;
use crate::advise::cost;
use crate::advise::model::{ChainKind, Limit};
use crate::advise::target::Target;
use crate::advise::toolchain::Language;

/// How many times longer the chain must take than the rest of the work.
const DOMINATES: f64 = 1.8;

/// The same for a chain of whole vectors, whose data must come from the first cache for the chain to matter at all.
const DOMINATES_VECTORS: f64 = 2.4;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body, toolchain) = (case.found, case.body(), case.toolchain());
    let cycle = found.cycles.first().filter(|cycle| cycle.chain.kind != ChainKind::PointerChase)?;
    let links = || cycle.steps.iter().map(|&step| &body.steps[step]).filter(|step| step.kind().is_float_arithmetic());
    let (first, rest) = (links().next()?, cost::throughput(body, |_| 1.0).max(1.0));
    let is_hidden = case.limit() == Some(Limit::Memory) || case.calls() || super::short_trip_count::applies(case);
    let is_packed = first.is_packed() && !first.operation.ordered;
    let factor = if is_packed { DOMINATES_VECTORS } else { DOMINATES };
    if cycle.chain.cycles < factor * rest || is_hidden || links().any(|step| step.weight < 0.5) {
        return None;
    }
    let evidence = format!(
        "A chain of {}{}{} takes about {:.0} cycles an iteration, and all the work would fit in {rest:.1}.",
        so_many(links().count() as f64, "floating-point instruction"),
        if links().any(|step| step.kind().divides()) { ", with a division or root," } else { "" },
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
    let (noun, clause) = remedies::reduction(first.kind());
    let local = if cycle.chain.through_memory {
        format!("Keep the {noun} in a local variable, and store it after the loop. ")
    } else {
        String::new()
    };
    // A compiler packs a few partial results into one vector, which is one chain again.
    let apart = "Keep 32 partial results in a small array and combine them after the loop";
    let change = match toolchain.language {
        Language::Rust => format!("{local}{apart}, as with `chunks_exact`."),
        _ if is_packed => {
            format!("{local}Keep partial results in four to eight whole vectors, and combine them after the loop.")
        }
        _ => format!("{local}{apart}, or {}.", case.simd_directive(clause)),
    };
    // Partial results can share a vector of this build too, unless the loop's accesses are scattered.
    let lanes = if is_packed { 1.0 } else { found.widening(&Target::unknown(case.target.arch)) };
    let speed_up = case.speed_up(|step| if step.scattered { 1.0 } else { 1.0 / lanes }, 0.0);
    let (saves, caveat) = if is_packed { case.saving_by_vectors(speed_up) } else { (case.saving(speed_up), "") };
    Some(Diagnosis {
        message: format!("Each step of the {noun} waits for the one before it, so the core mostly waits."),
        evidence: evidence + caveat,
        change: format!("{change} The rounding may change."),
        saves: saves.map(|saves| if case.usual(|step| step.scattered).is_empty() { saves } else { saves / 2.0 }),
        steps: cycle.steps.clone(),
    })
}
