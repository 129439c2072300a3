//! How a comparison's rows and findings are put for people.

use crate::compare::{Cell, Comparison, Row, Ruling, Side, Verdict};
use crate::profile::{Profile, RowId};
use crate::report::causes;
use crate::report::columns::Unit;
use crate::report::labels::{base_name, figure, loop_title};

/// As "memory latency → computation".
pub fn cause_change(cell: &Cell) -> Option<String> {
    Some(format!("{} → {}", causes::words(cell.former_cause?).0, causes::words(cell.cause?).0))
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
