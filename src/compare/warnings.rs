//! Reasons to trust a comparison less.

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
        let functions = side.typical().functions.iter().zip(&matching.runs[side.typical_run()].by_symbol);
        let by_symbol = functions.filter(|(function, by_symbol)| **by_symbol && function.user_code);
        if by_symbol.map(|(function, _)| function.metrics.coverage_pct).sum::<f64>() >= NOTABLE_PCT {
            warnings.push(format!(
                "Code that has debug information in {name} lacks it in another run. It is matched by symbol, with all \
                 that was inlined into it. Build every variant with -g to match its loops."
            ));
        }
    }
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
