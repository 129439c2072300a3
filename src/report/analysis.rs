//! A loop's analysis in words.

use std::collections::BTreeMap;

use super::facts::Fact;
use super::findings::SCENARIOS;
use super::labels::counted;
use crate::anatomy::{Anatomy, Bound, ChainKind, Limit, LoopAnalysis, Pace, Role, Stride};

const MOST_CHAINS: usize = 3;

pub fn facts(analysis: &LoopAnalysis) -> Vec<Fact> {
    let (anatomy, bound) = (&analysis.anatomy, analysis.bound.as_ref());
    let spills = amounts(&[(anatomy.mix.spill_loads, "load"), (anatomy.mix.spill_stores, "store")]);
    let facts = [
        ("Version", Some(version(anatomy))),
        ("Vectors", Some(vectors(anatomy))),
        ("FMA", anatomy.fma_pct.map(|pct| format!("{pct:.0} % of the additions and multiplications are fused"))),
        ("An iteration", Some(mix(anatomy))),
        ("Streams", streams(anatomy)),
        ("Spills", Some(spills.map_or("none".to_owned(), |spills| format!("{spills} on the stack")))),
        ("Paths", Some(anatomy.paths.to_string())),
        ("Chains", chains(anatomy)),
        ("Core's bound", bound.map(core)),
        ("What if", bound.and_then(what_if)),
        ("Measured", analysis.pace.map(|own| pace(own, analysis.account.is_some()))),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

fn version(anatomy: &Anatomy) -> String {
    let role = match anatomy.role {
        Role::Main => "main loop",
        Role::Peel => "peel, before the main loop",
        Role::Remainder => "remainder, after the main loop",
        Role::Fallback => "fallback, in place of the main loop",
    };
    match anatomy.unroll {
        None => role.to_owned(),
        Some(1) => format!("{role}, not unrolled"),
        Some(copies) => format!("{role}, unrolled {copies} times"),
    }
}

fn vectors(anatomy: &Anatomy) -> String {
    let lanes = match (anatomy.lanes, anatomy.vector_bits) {
        (Some(1), None) => "scalar".to_owned(),
        (Some(1), Some(bits)) => format!("scalar, with some operations on {bits} bits"),
        (Some(lanes), Some(bits)) => format!("{lanes} lanes, {bits} bits"),
        _ => "vectorised".to_owned(),
    };
    lanes + &anatomy.vector_length_pct.map(|pct| format!("; uses {pct:.0} % of the vector length")).unwrap_or_default()
}

/// As "2 loads, 0.5 stores", without those that round to none.
fn amounts(all: &[(f64, &str)]) -> Option<String> {
    let rounded =
        all.iter().map(|&(count, noun)| ((10.0 * count).round() / 10.0, noun)).filter(|&(count, _)| count > 0.0);
    let plural = |noun: &str| if noun.ends_with("ch") { "es" } else { "s" };
    let words = rounded.map(|(count, noun)| format!("{count} {noun}{}", if count == 1.0 { "" } else { plural(noun) }));
    joined(words, ", ")
}

fn joined(words: impl Iterator<Item = String>, between: &str) -> Option<String> {
    Some(words.collect::<Vec<_>>().join(between)).filter(|text| !text.is_empty())
}

fn mix(Anatomy { mix, .. }: &Anatomy) -> String {
    let kinds = amounts(&[
        (mix.loads, "load"),
        (mix.stores, "store"),
        (mix.float_adds, "addition"),
        (mix.float_multiplies, "multiplication"),
        (mix.fmas, "FMA"),
        (mix.divisions, "division"),
        (mix.conversions, "conversion"),
        (mix.shuffles, "shuffle"),
        (mix.other_vector, "other vector operation"),
        (mix.scalar_integer, "integer operation"),
        (mix.branches, "branch"),
        (mix.calls, "call"),
    ]);
    let all = amounts(&[(mix.instructions, "instruction")]);
    joined(all.into_iter().chain(kinds), ": ").unwrap_or_default()
}

fn streams(anatomy: &Anatomy) -> Option<String> {
    let mut kinds: BTreeMap<(u8, String), usize> = BTreeMap::new();
    for stream in &anatomy.streams {
        let kind = match (stream.stride, stream.step_bytes) {
            (Stride::Unit, _) => (0, "of unit stride".to_owned()),
            (Stride::Constant, Some(step)) => {
                (1, format!("using {} of every {} bytes", stream.used_bytes, step.unsigned_abs()))
            }
            (Stride::Constant | Stride::Unknown, _) => (2, "of unknown stride".to_owned()),
            (Stride::Indirect, _) => (3, "indirect".to_owned()),
            (Stride::Zero, _) => (4, "at a fixed address".to_owned()),
        };
        *kinds.entry(kind).or_default() += 1;
    }
    let efficiency = anatomy.array_efficiency_pct.map(|pct| format!("; access efficiency {pct:.0} %"));
    Some(
        joined(kinds.iter().map(|((_, kind), count)| format!("{count} {kind}")), ", ")?
            + &efficiency.unwrap_or_default(),
    )
}

fn chains(anatomy: &Anatomy) -> Option<String> {
    let longest = anatomy.chains.iter().take(MOST_CHAINS).map(|chain| {
        let kind = match chain.kind {
            ChainKind::Reduction => "reduction",
            ChainKind::Recurrence => "recurrence",
            ChainKind::PointerChase => "pointer chase",
        };
        let memory = if chain.through_memory { " through memory" } else { "" };
        format!("{kind}{memory} of ~{}", counted(chain.cycles.round() as usize, "cycle"))
    });
    let more =
        anatomy.chains.len().checked_sub(MOST_CHAINS).filter(|&more| more > 0).map(|more| format!("{more} more"));
    joined(longest.chain(more), ", ")
}

fn core(bound: &Bound) -> String {
    let stand_in = if bound.stand_in { ", which stands in for this CPU" } else { "" };
    format!("~{:.2} cycles an iteration, limited by {} (llvm-mca's {}{stand_in})", bound.cycles, bound.limit, bound.cpu)
}

fn what_if(bound: &Bound) -> Option<String> {
    let speedups = SCENARIOS.iter().filter_map(|scenario| {
        Some(format!("~{:.2}x {}", (scenario.of_loop)(&bound.what_if)?, scenario.label.strip_prefix("Speed-up ")?))
    });
    joined(speedups, ", ")
}

/// An account says better what limits it.
fn pace(pace: Pace, has_account: bool) -> String {
    let cycles = pace.cycles.map(|cycles| format!(" (~{cycles:.2} cycles)")).unwrap_or_default();
    let limit = match pace.limit {
        _ if has_account => "",
        Some(Limit::Core) => ": the core limits it",
        Some(Limit::Memory) => ": memory or a cache limits it",
        None => ": what limits it is not known",
    };
    format!("{:.2} ns an iteration{cycles}, streams at {:.1} GB/s{limit}", pace.iteration_ns, pace.stream_gb_s)
}
