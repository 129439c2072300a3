//! What the call stacks say: the time with callees, the callers of the hottest functions, and the MPI calls.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::screen::{Ink, Screen};
use super::table::{Line, Table};
use crate::profile::{Caller, FEWEST_STACKS, Function, Metrics, Profile};
use crate::report::calls::{self, origin};
use crate::report::columns::Unit;
use crate::report::labels::{figure, loop_title};

/// Rows with less of the CPU time are left out.
const LEAST_SHARE: f64 = 0.01;

fn line(profile: &Profile, cpu_s: f64, name: Vec<(Ink, String)>) -> Line {
    let pct = profile.coverage_pct(cpu_s);
    let cells = vec![figure(Some(cpu_s), Unit::Seconds), figure(Some(pct), Unit::Percent)];
    Line { cells, bar: Some(pct / 100.0), name }
}

fn draw(screen: &mut Screen, heading: &str, name_heading: &'static str, lines: Vec<Line>) {
    if !lines.is_empty() {
        screen.heading(heading);
        let headings = ["CPU with callees", "Of all CPU"].map(str::to_owned).into();
        Table { headings, name_heading, optional_from: 1, lines }.draw(screen);
    }
}

fn called_from(profile: &Profile, lead: (Ink, String), caller: &Caller) -> Option<Line> {
    let cpu_s = caller.cpu_s.filter(|&cpu_s| cpu_s >= LEAST_SHARE * profile.cpu_s)?;
    let (name, place) = origin(profile, caller);
    Some(line(profile, cpu_s, vec![lead, (Ink::Plain, format!(" from {name}")), (Ink::Faint, format!("  {place}"))]))
}

pub fn mpi(screen: &mut Screen, profile: &Profile, most: usize) {
    let calls = profile.mpi_calls().into_iter();
    let lines = calls.filter_map(|call| called_from(profile, (Ink::Strong, call.name), &call.from));
    draw(screen, "MPI calls", "Call, and the line that makes it", lines.take(most).collect());
}

pub fn all(screen: &mut Screen, profile: &Profile, most: usize) {
    if profile.calls.stacks >= FEWEST_STACKS {
        draw(screen, "Time with callees", "Function or loop that calls others", with_callees(profile, most));
        draw(screen, "Callers of the hottest functions", "Function, and its callers", callers(profile, most));
        mpi(screen, profile, most);
    }
    if profile.calls.stacks > 0 || profile.run.recording.host.no_stacks.is_some() {
        screen.paragraph(Ink::Faint, "Call stacks: ", &calls::note(profile));
    }
}

/// The user's functions and loops whose callees matter.
fn with_callees(profile: &Profile, most: usize) -> Vec<Line> {
    let total_s = |metrics: &Metrics| {
        Some(metrics.with_callees?.cpu_s).filter(|total_s| total_s - metrics.cpu_s >= LEAST_SHARE * profile.cpu_s)
    };
    // The entry point, which nothing calls, is in the executable but is not the user's.
    let is_users =
        |(index, function): &(usize, &Function)| function.user_code && !profile.calls.callers[*index].is_empty();
    let functions = profile.with_callers().into_iter().filter(is_users).map(|(_, function)| function);
    let mut functions: Vec<_> =
        functions.filter_map(|function| Some((total_s(&function.metrics)?, function))).collect();
    functions.sort_by_cached_key(|function| Reverse(OrderedFloat(function.0)));
    let mut lines = Vec::new();
    for (cpu_s, function) in functions.into_iter().take(most) {
        lines.push(line(profile, cpu_s, vec![(Ink::Strong, function.short_name.clone())]));
        for (index, depth) in function.nesting().walk() {
            let found = &function.loops[index];
            let name = format!("{}{}", "  ".repeat(depth + 1), loop_title(found.id, &found.shape));
            lines.extend(total_s(&found.metrics).map(|cpu_s| line(profile, cpu_s, vec![(Ink::Plain, name)])));
        }
    }
    lines
}

fn callers(profile: &Profile, most: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for (function, callers) in profile.functions.iter().zip(&profile.calls.callers).take(most) {
        let from: Vec<Line> =
            callers.iter().filter_map(|caller| called_from(profile, (Ink::Plain, " ".to_owned()), caller)).collect();
        if let Some(total) = function.metrics.with_callees.filter(|_| !from.is_empty()) {
            lines.push(line(profile, total.cpu_s, vec![(Ink::Strong, function.short_name.clone())]));
            lines.extend(from);
        }
    }
    lines
}
