//! A loop in which each iteration waits for a floating-point result of the last.

use super::hot_loop::{Diagnosis, HotLoop};
use super::remedies;
use crate::advise::rules::so_many;
use crate::advise::toolchain::Language;
use crate::anatomy::{ChainKind, Target, cost};

/// How many times longer the chain must take than the rest of the work.
const DOMINATES: f64 = 1.8;

/// The same for a chain of whole vectors, whose data must come from the first cache for the chain to matter at all.
const DOMINATES_VECTORS: f64 = 2.4;

/// The share of the iterations in which each instruction of the chain must run.
const MOST_ITERATIONS: f64 = 0.5;

/// Of the estimated gain, where scattered accesses may wait for memory instead.
const SAVED_IF_SCATTERED: f64 = 0.5;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (code, body, toolchain) = (hot.code, hot.body(), hot.toolchain());
    let chain = code.chains.first().filter(|chain| chain.summary.kind != ChainKind::PointerChase)?;
    let arithmetic = || {
        chain
            .instructions
            .iter()
            .map(|&index| &body.instructions[index])
            .filter(|instruction| instruction.kind().is_float_arithmetic())
    };
    let (first, rest) = (arithmetic().next()?, cost::throughput(body, |_| 1.0).max(1.0));
    let is_packed = first.is_packed() && !first.operation.ordered;
    let factor = if is_packed { DOMINATES_VECTORS } else { DOMINATES };
    if chain.summary.cycles < factor * rest || arithmetic().any(|instruction| instruction.weight < MOST_ITERATIONS) {
        return None;
    }
    let evidence = format!(
        "A chain of {}{}{} takes about {:.0} cycles an iteration, while the core could do all the work in {rest:.1} cycles.",
        so_many(arithmetic().count() as f64, "floating-point instruction"),
        if arithmetic().any(|instruction| instruction.kind().divides()) { ", with a division or root," } else { "" },
        if chain.summary.through_memory { " and a trip through memory" } else { "" },
        chain.summary.cycles
    );
    if chain.summary.kind == ChainKind::Recurrence {
        return Some(Diagnosis {
            message: "Each iteration needs the result of the one before it, so the core mostly waits.".to_owned(),
            evidence,
            change: "Work on several independent sequences in the same loop, such as neighbouring rows, or take out of the chain what does not depend on the last result.".to_owned(),
            saves: None,
            instructions: chain.instructions.clone(),
        });
    }
    let (noun, clause) = remedies::reduction(first.kind());
    let local = if chain.summary.through_memory {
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
        _ => match hot.simd_directive(clause) {
            Some(directive) => format!("{local}{apart}, or {directive}."),
            None => format!("{local}{apart}."),
        },
    };
    // Partial results can share a vector of this build too, unless the loop's accesses are scattered.
    let lanes = if is_packed { 1.0 } else { code.widening(&Target::unknown(hot.target.arch)) };
    let speed_up = hot.speed_up(|instruction| if instruction.scattered { 1.0 } else { 1.0 / lanes }, 0.0);
    let (saves, caveat) = if is_packed { hot.saving_by_vectors(speed_up) } else { (hot.saving(speed_up), "") };
    Some(Diagnosis {
        message: format!("Each step of the {noun} waits for the one before it, so the core mostly waits."),
        evidence: evidence + caveat,
        change: format!("{change} The rounding may change."),
        saves: saves.map(|saves| {
            if hot.usual(|instruction| instruction.scattered).is_empty() { saves } else { SAVED_IF_SCATTERED * saves }
        }),
        instructions: chain.instructions.clone(),
    })
}
