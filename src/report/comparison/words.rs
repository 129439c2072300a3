//! How a comparison's rows and findings are put for people.

use crate::compare::{Cell, Comparison, Row, Ruling, Side, Verdict};
use crate::profile::{Caveat, Function, Profile, RowId};
use crate::report::causes;
use crate::report::columns::Unit;
use crate::report::labels::{base_name, figure, loop_title};
use crate::report::mark::Mark;

/// As "memory latency → computation".
pub fn cause_change(cell: &Cell) -> Option<String> {
    Some(format!("{} → {}", causes::words(cell.former_cause?).0, causes::words(cell.cause?).0))
}

/// What the marks before the sides' GFLOP/s mean, with the reason for each count that may be partial.
pub fn work_notes(sides: &[Side]) -> Vec<String> {
    let marks = || sides.iter().enumerate().filter_map(|(index, side)| Some((index, Mark::from(&side.work()?))));
    let estimates = marks().any(|(_, mark)| mark == Mark::Estimate);
    let estimates = estimates.then(|| "~ marks an estimate from samples of instructions; --count is exact.".to_owned());
    let partial = marks().filter(|(_, mark)| *mark == Mark::Partial);
    let doubts = by_value(partial.filter_map(|(index, _)| Some((index, sides[index].repeats.iter().find_map(doubt)?))));
    let doubts = Vec::from_iter(doubts.into_iter().map(|(doubt, sides)| format!("In {sides}, {doubt}.")));
    let partial = (!doubts.is_empty()).then(|| format!("? marks a count that may be partial. {}", doubts.join(" ")));
    estimates.into_iter().chain(partial).collect()
}

/// Why a run's count of FLOPs may be partial, as a clause.
fn doubt(profile: &Profile) -> Option<String> {
    let total = profile.total.as_ref().ok().filter(|total| total.work.partial)?;
    let of_function = profile.functions.iter().find_map(|function| match &function.caveat {
        Some(Caveat::Partial(doubt)) => Some(format!("that holds for {}: {doubt}", function.short_name)),
        _ => None,
    });
    let lacks_counts = |function: &&Function| {
        function.may_compute() && function.metrics.work.as_ref().is_none_or(|work| work.flops().is_none())
    };
    let uncounted = total.missing_pct.and(profile.functions.iter().find(lacks_counts));
    uncounted
        .map(|function| format!("code without counts takes time, above all {}", function.short_name))
        .or(of_function)
}

/// Each distinct value, with the letters of the sides that have it.
pub fn by_value<T: PartialEq>(values: impl Iterator<Item = (usize, T)>) -> Vec<(T, String)> {
    let mut distinct: Vec<(T, String)> = Vec::new();
    for (side, value) in values {
        match distinct.iter_mut().find(|(known, _)| *known == value) {
            Some((_, sides)) => sides.extend([',', letter(side)]),
            None => distinct.push((value, letter(side).to_string())),
        }
    }
    distinct
}

/// `A` for the reference.
pub fn letter(side: usize) -> char {
    ('A'..='Z').nth(side).unwrap_or('?')
}

/// Its name in JSON and CSV.
pub fn verdict(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Faster => "faster",
        Verdict::Slower => "slower",
        Verdict::Noise => "noise",
        Verdict::Unmatched => "unmatched",
        Verdict::Moved(_) => "moved",
    }
}

/// `None` unless the workers differ, or were meant to.
pub fn scaling(comparison: &Comparison) -> Option<&'static str> {
    comparison.is_scaling().then_some(if comparison.weak { "weak" } else { "strong" })
}

pub fn moved_with(verdict: &Verdict) -> Option<&str> {
    if let Verdict::Moved(partner) = verdict { Some(partner) } else { None }
}

/// `stream.c:346-348`, or without lines the loop's address and its module, or the function's module.
pub fn place(row: &Row) -> String {
    let module = row.module.as_deref().unwrap_or_default();
    match (&row.place, row.header) {
        (Some(at), _) if at.last_line > at.first_line => {
            format!("{}:{}-{}", base_name(&at.file), at.first_line, at.last_line)
        }
        (Some(at), _) => format!("{}:{}", base_name(&at.file), at.first_line),
        (None, Some(header)) => format!("{module}+{header:#x}"),
        (None, None) if row.is_idle => "no thread on a CPU".to_owned(),
        // As `[libgomp.so.1+0x1f5e0]`, which says where it is.
        (None, None) if row.name.starts_with('[') => String::new(),
        (None, None) => module.to_owned(),
    }
}

/// A machine function, or a machine loop and the machine function that it is in.
pub fn part(profile: &Profile, (function, index): RowId) -> String {
    let function = &profile.functions[function];
    match index.map(|index| &function.loops[index]) {
        Some(found) => format!("{} in {}", loop_title(found.id, &found.shape), function.short_name),
        None => function.name.clone(),
    }
}

/// The gate's line for one side.
pub fn ruling(comparison: &Comparison, side: &Side, ruling: Ruling, limit_pct: f64) -> String {
    let reference = &comparison.sides[0];
    let seconds = |value: f64| figure(Some(value), Unit::Seconds);
    let pct = side.change.as_ref().and_then(|change| change.pct).unwrap_or(0.0);
    let (name, now, before) = (&side.name, seconds(side.wall_s.median), seconds(reference.wall_s.median));
    let times = format!("{name} takes {now} and {} {before}: {pct:+.1} %", reference.name);
    match ruling {
        Ruling::Passes => format!("PASS: {times}, within the limit of {limit_pct} %."),
        Ruling::WithinNoise => {
            format!("PASS: {times}, over the limit of {limit_pct} % but within the noise of the repeats.")
        }
        Ruling::TooSlow => format!("FAIL: {times}, over the limit of {limit_pct} %."),
        Ruling::EndedDifferently => {
            format!(
                "ERROR: {name} cannot be judged: it and {} did not run to their end with one exit status.",
                reference.name
            )
        }
    }
}
