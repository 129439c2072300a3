//! Reasons to trust a comparison less.

use rustc_hash::FxHashSet;

use super::matching::Matching;
use super::{Side, gate};

/// Nothing is said of code with less of the CPU time.
const NOTABLE_PCT: f64 = 5.0;

pub fn of(sides: &[Side], matching: &Matching) -> Vec<String> {
    let mut warnings = Vec::new();
    for side in sides {
        let (name, workers) = (&side.name, side.workers);
        if let Some(asked) = side.asked_workers.filter(|_| !side.ran_as_asked()) {
            warnings.push(format!(
                "{name} was to have {asked} worker threads and had {workers}, so efficiency is withheld. If the \
                 program ignores OMP_NUM_THREADS, put {{threads}} in its arguments."
            ));
        }
        if sides.len() > 1 && !std::ptr::eq(side, &sides[0]) && !gate::ends_alike(&sides[0], side) {
            warnings.push(format!(
                "{name} and {} did not all run to their end with one exit status, so they may have done different work.",
                sides[0].name
            ));
        }
    }
    warnings.extend(lack_of_lines(sides, matching));
    // The runs' own warnings, each once.
    let mut own: Vec<(String, Vec<&str>)> = Vec::new();
    for side in sides {
        for text in side.typical().warnings.iter().map(ToString::to_string) {
            match own.iter_mut().find(|(known, _)| *known == text) {
                Some((_, names)) => names.push(&side.name),
                None => own.push((text, vec![&side.name])),
            }
        }
    }
    warnings.extend(own.into_iter().map(|(text, names)| format!("{}: {text}", names.join(", "))));
    warnings
}

/// Names the runs without debug information, since those are the ones to build again.
fn lack_of_lines(sides: &[Side], matching: &Matching) -> Option<String> {
    let mut by_symbol: FxHashSet<u32> = FxHashSet::default();
    for run in sides.iter().map(|side| &matching.runs[side.typical_run()]) {
        let functions = run.profile.functions.iter().enumerate();
        let own = functions.filter(|(index, function)| run.by_symbol[*index] && function.user_code);
        if own.clone().map(|(_, function)| function.metrics.coverage_pct).sum::<f64>() >= NOTABLE_PCT {
            by_symbol.extend(own.map(|(index, _)| run.functions[index]));
        }
    }
    let lacks_lines = |side: &&Side| {
        let runs = matching.runs.iter().filter(|run| side.repeats.iter().any(|own| std::ptr::eq(own, run.profile)));
        let mut claims = runs.flat_map(|run| run.functions.iter().zip(&run.by_symbol));
        claims.any(|(function, has_lines)| !has_lines && by_symbol.contains(function))
    };
    let names: Vec<&str> = sides.iter().filter(lacks_lines).map(|side| side.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Code lacks debug information in {}, so in every run it is matched by symbol, with all that was inlined \
             into it. Build with -g to match its loops.",
            names.join(", ")
        )
    })
}
