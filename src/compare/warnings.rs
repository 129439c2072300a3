//! Reasons to trust a comparison less.

use std::collections::BTreeSet;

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
    warnings.extend(of_runs(sides));
    warnings
}

/// The runs' own warnings. Those that differ only in their figures are said once, in the words of the first run.
fn of_runs(sides: &[Side]) -> Vec<String> {
    struct Said<'a> {
        words: BTreeSet<String>,
        text: String,
        same: Vec<&'a str>,
        alike: Vec<&'a str>,
    }
    let mut all: Vec<Said> = Vec::new();
    for side in sides {
        let name = side.name.as_str();
        for text in side.typical().warnings.iter().map(ToString::to_string) {
            let words =
                text.split_whitespace().filter(|word| !word.trim_start_matches('(').starts_with(char::is_numeric));
            let words = BTreeSet::from_iter(words.map(|word| word.trim_end_matches([',', '.']).to_owned()));
            let is_known =
                |said: &&mut Said| said.words == words && !said.same.contains(&name) && !said.alike.contains(&name);
            match all.iter_mut().find(is_known) {
                Some(said) if said.text == text => said.same.push(name),
                Some(said) => said.alike.push(name),
                None => all.push(Said { words, text, same: vec![name], alike: Vec::new() }),
            }
        }
    }
    let sentence = |Said { text, same, alike, .. }: Said| {
        let others = match alike.len() {
            0 => String::new(),
            count if count > 1 && count + same.len() == sides.len() => " Likewise in all other runs.".to_owned(),
            _ => format!(" Likewise in {}.", alike.join("; ")),
        };
        format!("{}: {text}{others}", same.join(", "))
    };
    all.into_iter().map(sentence).collect()
}

/// Says why a run on other workers has no efficiency.
fn builds_in_scaling(sides: &[Side]) -> Option<String> {
    let (reference, others) = sides.split_first().filter(|(reference, _)| reference.ran_as_asked())?;
    let alone = others.iter().filter(|side| side.scaling.is_none() && side.ran_as_asked());
    let names = Vec::from_iter(alone.filter(|side| side.workers != reference.workers).map(|side| side.name.as_str()));
    (!names.is_empty()).then(|| {
        format!(
            "The build differs between {} and {}, and so do the workers. Efficiency needs runs of one build on \
             different numbers of workers, so it is withheld there.",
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
