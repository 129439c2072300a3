//! A loop in which each iteration waits for a floating-point result of the last.

use super::hot_loop::{Diagnosis, HotLoop};
use super::remedies;
use crate::advise::rules::so_many;
use crate::advise::toolchain::Language;
use crate::anatomy::{Cause, ChainKind, Induction, Target, WINDOW, cost};

/// How many times longer the chain must take than the rest of the work.
const DOMINATES: f64 = 1.8;

/// The same for a chain of whole vectors, whose data must come from the first cache for the chain to matter at all.
const DOMINATES_VECTORS: f64 = 2.4;

/// The share of the iterations in which each instruction of the chain must run.
const MOST_ITERATIONS: f64 = 0.5;

/// Of the estimated gain, where scattered accesses may wait for memory instead.
const SAVED_IF_SCATTERED: f64 = 0.5;

/// Of the loop's measured time, where that is known.
const LEAST_SHARE: f64 = 0.4;

/// So many sequences at once keep most cores busy.
const SEQUENCES: f64 = 4.0;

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
    if hot.account.is_some_and(|account| account.share(&[Cause::DependencyChain]) < LEAST_SHARE) {
        return None;
    }
    let evidence = format!(
        "A chain of {}{}{} takes about {:.0} cycles an iteration, while the core could do all the work in {rest:.1} cycles.",
        so_many(arithmetic().count() as f64, "floating-point instruction"),
        if arithmetic().any(|instruction| instruction.kind().divides()) { ", with a division or root," } else { "" },
        if chain.summary.through_memory { " and a trip through memory" } else { "" },
        hot.account.map_or(f64::INFINITY, |account| account.cycles).min(chain.summary.cycles)
    );
    if chain.summary.kind == ChainKind::Recurrence {
        let (change, saves) = interleave(hot);
        let message = "Each iteration needs the result of the one before it, so the core mostly waits.".to_owned();
        return Some(Diagnosis { message, evidence, change, saves, instructions: chain.instructions.clone() });
    }
    // The core overlaps short sums by itself, and partial results would have to be combined after each.
    let trips = hot.row().metrics.trips.and_then(|trips| trips.mean());
    if trips.is_some_and(|trips| trips * body.count(|_| true) < WINDOW) {
        return None;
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
    let (saves, caveat) = if is_packed { hot.saving_by_vectors(speed_up)? } else { (Some(hot.saving(speed_up)?), "") };
    Some(Diagnosis {
        message: format!("Each step of the {noun} waits for the one before it, so the core mostly waits."),
        evidence: evidence + caveat,
        change: format!("{change} The rounding may change."),
        saves: saves.map(|saves| {
            if hot.observed.is_some() || hot.usual(|instruction| instruction.scattered).is_empty() {
                saves
            } else {
                SAVED_IF_SCATTERED * saves
            }
        }),
        instructions: chain.instructions.clone(),
    })
}

/// The cure of a recurrence, which has a gain only where a trace saw that the loop around allows it.
fn interleave(hot: &HotLoop) -> (String, Option<f64>) {
    let shorten = "take out of the chain what does not depend on the last result";
    let outer = hot.around().next();
    // A loop that only repeats this one has no other sequences to offer.
    let has_rows = hot.code.moving().any(|stream| stream.across.first() > Some(&Induction::Invariant));
    match outer.filter(|_| has_rows).and_then(|outer| Some((hot.name_of_loop(outer), hot.dependences_of(outer)?))) {
        Some((outer, [])) if hot.code.handed_on_around.first() == Some(&false) => (
            format!(
                "The trace saw no dependence between the iterations of {outer}: do {SEQUENCES} of them side by side in this loop."
            ),
            hot.saving(hot.speed_up(|_| 1.0, hot.code.longest_chain() / SEQUENCES)),
        ),
        Some((outer, _)) => (
            format!(
                "The iterations of {outer} depend on each other too. Work on several of them at once, each a few elements behind the one before, or {shorten}."
            ),
            None,
        ),
        None => (
            format!(
                "If there are several independent sequences, such as rows, work on them in the same loop. Or {shorten}."
            ),
            None,
        ),
    }
}
