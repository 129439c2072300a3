//! Flat lists of a run's functions and loops, by coverage, as MAQAO's LProf shows them.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::screen::{Ink, Screen, Terminal};
use super::table::{Line, Table};
use crate::profile::{Function, Metrics, Profile};
use crate::report::columns::Unit;
use crate::report::labels::{base_name, figure, place};

const TIMES: [&str; 4] = ["Coverage", "Time", "Max time", "Threads"];

/// Rows are shown until their coverage adds up to `most_pct`.
pub fn flat_functions(profile: &Profile, most_pct: f64, terminal: Terminal) -> String {
    let row = |function: &Function| {
        let declared = function.declaration().map(|at| format!("{}:{}", base_name(&at.file), at.line));
        let name = named(function.name.clone(), [function.module_name(), declared]);
        (function.metrics.coverage_pct, Line { cells: times(&function.metrics), bar: None, name })
    };
    list(profile, &TIMES, "Function", profile.functions.iter().map(row).collect(), most_pct, terminal)
}

/// A loop's figures leave out its nested loops.
pub fn flat_loops(profile: &Profile, most_pct: f64, terminal: Terminal) -> String {
    let mut rows = Vec::new();
    for function in &profile.functions {
        for (index, found) in
            function.loops.iter().enumerate().filter(|(_, found)| found.metrics.exclusive_coverage_pct > 0.0)
        {
            let (metrics, shape) = (profile.less_nested(function, index), &found.shape);
            let cells =
                [vec![found.id.to_string()], times(&metrics), vec![shape.level.to_string(), shape.header.to_string()]];
            let name = named(place(shape), [Some(function.short_name.clone()), function.module_name()]);
            rows.push((metrics.coverage_pct, Line { cells: cells.concat(), bar: None, name }));
        }
    }
    let headings = [&["Loop"], &TIMES[..], &["Level", "Address"]].concat();
    list(profile, &headings, "Source, function and module", rows, most_pct, terminal)
}

fn times(metrics: &Metrics) -> Vec<String> {
    let seconds = [metrics.weighted_time_s, metrics.max_time_s].map(|time_s| figure(Some(time_s), Unit::Seconds));
    [&[figure(Some(metrics.coverage_pct), Unit::Percent)], &seconds[..], &[metrics.threads.to_string()]].concat()
}

fn named(name: String, notes: [Option<String>; 2]) -> Vec<(Ink, String)> {
    let notes = notes.into_iter().flatten().map(|note| (Ink::Faint, format!("  {note}")));
    [(Ink::Strong, name)].into_iter().chain(notes).collect()
}

fn list(
    profile: &Profile,
    headings: &[&str],
    name_heading: &'static str,
    mut rows: Vec<(f64, Line)>,
    most_pct: f64,
    terminal: Terminal,
) -> String {
    rows.sort_by_cached_key(|row| Reverse(OrderedFloat(row.0)));
    let mut shown_pct = 0.0;
    let is_shown = |(pct, _): &(f64, Line)| {
        shown_pct += pct;
        shown_pct - pct < most_pct
    };
    let lines = rows.into_iter().take_while(is_shown).map(|(_, line)| line).collect();
    let mut screen = Screen::new(terminal);
    super::run::headline(&mut screen, profile);
    super::run::categories(&mut screen, profile);
    super::run::warnings(&mut screen, profile, &[]);
    screen.end_line();
    let headings = Vec::from_iter(headings.iter().map(|&heading| heading.to_owned()));
    Table { optional_from: headings.len(), headings, name_heading, lines }.draw(&mut screen);
    screen.into_text()
}
