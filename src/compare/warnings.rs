//! Reasons to trust a comparison less.

use rustc_hash::FxHashSet;

use super::matching::Matching;
use super::{Side, gate};

/// Nothing is said of code with less of the CPU time.
const NOTABLE_PCT: f64 = 5.0;

pub fn of(sides: &[Side], matching: &Matching) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        let (name, workers) = (&side.name, side.workers);
        if let Some(asked) = side.asked_workers.filter(|_| !side.ran_as_asked()) {
            warnings.push(format!(
                "{name} was to have {asked} worker threads and had {workers}, so efficiency is withheld. If the \
                 program ignores OMP_NUM_THREADS, put {{threads}} in its arguments."
            ));
        }
        if index > 0 && !gate::ends_alike(&sides[0], side) {
            warnings.push(format!(
                "{name} and {} did not all run to their end with one exit status, so they may have done different work.",
                sides[0].name
            ));
        }
    }
    warnings.extend(builds_in_scaling(sides));
    warnings.extend(lack_of_lines(sides, matching));
    // The runs' own warnings, each once.
    let mut of_runs: Vec<(String, Vec<&str>)> = Vec::new();
    for side in sides {
        for text in side.typical().warnings.iter().map(ToString::to_string) {
            match of_runs.iter_mut().find(|(known, _)| *known == text) {
                Some((_, names)) => names.push(&side.name),
                None => of_runs.push((text, vec![&side.name])),
            }
        }
    }
    warnings.extend(of_runs.into_iter().map(|(text, names)| format!("{}: {text}", names.join(", "))));
    warnings
}

/// A faster build would otherwise pass for good scaling.
fn builds_in_scaling(sides: &[Side]) -> Option<String> {
    let (reference, others) = sides.split_first()?;
    let rebuilt = others.iter().filter(|side| side.ideal_speedup.is_some() && side.is_other_build(reference));
    let names: Vec<&str> = rebuilt.map(|side| side.name.as_str()).collect();
    (!names.is_empty() && others.iter().any(|side| side.workers != reference.workers)).then(|| {
        format!(
            "The build differs between {} and {}, so efficiency and the seconds lost include what that changed. To \
             measure scaling alone, compare runs of one build.",
            reference.name,
            names.join(", ")
        )
    })
}

/// Names the runs without debug information, since those are the ones to build again.
fn lack_of_lines(sides: &[Side], matching: &Matching) -> Option<String> {
    let mut by_symbol: FxHashSet<u32> = FxHashSet::default();
    for run in sides.iter().map(|side| &matching.runs[side.typical_run()]) {
        let functions = run.profile.functions.iter().enumerate();
        let users = functions.filter(|(index, function)| run.by_symbol[*index] && function.user_code);
        if users.clone().map(|(_, function)| function.metrics.coverage_pct).sum::<f64>() >= NOTABLE_PCT {
            by_symbol.extend(users.map(|(index, _)| run.functions[index]));
        }
    }
    let lacks_lines = |side: &&Side| {
        let runs = matching.runs[side.first_run..][..side.repeats.len()].iter();
        let mut claims = runs.flat_map(|run| run.functions.iter().zip(&run.by_symbol));
        claims.any(|(function, has_lines)| !has_lines && by_symbol.contains(function))
    };
    let names: Vec<&str> = sides.iter().filter(lacks_lines).map(|side| side.name.as_str()).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Code lacks debug information in {}, so in every run it is matched by symbol, with all that was inlined \
             into it. Build with debug information to match its loops.",
            names.join(", ")
        )
    })
}
