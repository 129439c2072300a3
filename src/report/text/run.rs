//! A run: the summary that `run` prints, and the longer text of `report`.

use std::cmp::Reverse;
use std::path::Path;

use ordered_float::OrderedFloat;

use super::screen::{Ink, Screen, Terminal};
use super::table::{Line, Table};
use super::{calls, causes, findings, wall_clock, work};
use crate::advise::{Advice, Finding};
use crate::machine::format_cpu_list;
use crate::profile::{Function, Profile, Thread};
use crate::report::causes::verdict;
use crate::report::columns::{COLUMNS, Column, Row, Unit};
use crate::report::facts;
use crate::report::findings::{other_warnings, top as top_findings};
use crate::report::labels::{command_line, counted, figure, loop_title};
use crate::store::Source;

/// Rows with less of the wall time and of the CPU time are left out of the summary, and out of the tree.
const SUMMARY_SHARE: f64 = 0.01;
const TREE_SHARE: f64 = 0.001;

/// What the tree of functions and loops shows.
pub struct Selection {
    /// `None` for the default columns, as far as they fit.
    pub columns: Option<Vec<&'static Column>>,
    pub oneview_headings: bool,
    pub sort: &'static Column,
    /// `None` for every function, loop and thread.
    pub top: Option<usize>,
}

pub fn summary(profile: &Profile, advice: &Advice, page: Option<&Path>, terminal: Terminal) -> String {
    let mut screen = Screen::new(terminal);
    screen.end_line();
    headline(&mut screen, profile);
    wall_clock::lines(&mut screen, profile, advice);
    findings::top(&mut screen, profile, advice);
    wall_clock::tables(&mut screen, profile, true);
    hot_loops(&mut screen, profile, advice, 5);
    hot_functions(&mut screen, profile);
    calls::mpi(&mut screen, profile, 3);
    screen.end_line();
    categories(&mut screen, profile);
    super::job::balance(&mut screen, profile);
    work::notes(&mut screen, profile, advice);
    warnings(&mut screen, profile, &top_findings(profile, advice));
    causes::hint(&mut screen, profile, advice, false);
    if let Some(page) = page {
        screen.unbroken("Report: ", &page.to_string_lossy());
    }
    screen.into_text()
}

pub fn full(profile: &Profile, advice: &Advice, selection: &Selection, terminal: Terminal) -> String {
    let mut screen = Screen::new(terminal);
    headline(&mut screen, profile);
    wall_clock::lines(&mut screen, profile, advice);
    let machine = &profile.run.recording.host.machine;
    screen.paragraph(Ink::Faint, "Command: ", &command_line(&profile.run.manifest.command));
    let processor = machine.cpu_model.as_deref().unwrap_or("unknown processor");
    let cpus = counted(machine.cpus.len(), "CPU");
    screen.paragraph(
        Ink::Faint,
        "Machine: ",
        &format!("{}, {processor}, {}, {cpus}", machine.host, machine.architecture),
    );
    if let Some(compiler) = profile.compiler_shares().first() {
        screen.paragraph(Ink::Faint, "Compiler: ", compiler.options);
    }
    categories(&mut screen, profile);
    super::job::balance(&mut screen, profile);
    work::notes(&mut screen, profile, advice);
    warnings(&mut screen, profile, &Vec::from_iter(&advice.findings));
    screen.end_line();
    for global in facts::shown_figures(profile, advice) {
        let value = format!("{}{}", global.mark, figure(global.value, global.unit));
        screen.line([(Ink::Plain, format!("{value:>10}  {}", global.label).as_str())]);
    }
    findings::all(&mut screen, profile, advice);
    wall_clock::tables(&mut screen, profile, false);
    hot_loops(&mut screen, profile, advice, 10);
    work::hot_loops(&mut screen, profile, 10);
    findings::analyses(&mut screen, profile, advice, selection.top.is_none());
    tree(&mut screen, profile, advice, selection);
    calls::all(&mut screen, profile, selection.top.unwrap_or(usize::MAX));
    super::job::tables(&mut screen, profile, selection.top);
    threads(&mut screen, profile, selection.top);
    causes::hint(&mut screen, profile, advice, true);
    screen.into_text()
}

pub(super) fn headline(screen: &mut Screen, profile: &Profile) {
    let recording = &profile.run.recording;
    let seconds = |value| figure(Some(value), Unit::Seconds);
    let mut parts = vec![format!("{} wall", seconds(profile.wall_s)), format!("{} CPU", seconds(profile.cpu_s))];
    if profile.idle_s > 0.02 * profile.wall_s {
        parts.push(format!("{} idle", seconds(profile.idle_s)));
    }
    parts.extend([counted(profile.threads.len(), "thread"), counted(recording.samples as usize, "sample")]);
    parts.extend((recording.host.sampler == "ptrace").then(|| format!("by ptrace at {:.0} Hz", profile.rate_hz())));
    parts.extend(facts::excerpt(profile.run).map(|excerpt| format!("from {excerpt}")));
    if recording.ending.is_some_and(|ending| ending.exit_code != Some(0)) {
        parts.push(facts::ending(recording.ending));
    }
    screen.paragraph(Ink::Plain, "", &format!("{}: {}", profile.run.manifest.name, parts.join(", ")));
}

pub(super) fn categories(screen: &mut Screen, profile: &Profile) {
    let shown = profile.categories.iter().filter(|(_, pct)| *pct >= 0.5);
    let shown: Vec<String> = shown.map(|(category, pct)| format!("{category} {pct:.1}%")).collect();
    if !shown.is_empty() {
        screen.paragraph(Ink::Faint, "CPU time: ", &shown.join(", "));
    }
}

pub(super) fn warnings(screen: &mut Screen, profile: &Profile, shown: &[&Finding]) {
    for warning in other_warnings(profile, shown) {
        screen.paragraph(Ink::Warning, "warning: ", &warning);
    }
}

/// Those of the columns that say something of this run.
fn useful(profile: &Profile, keys: &[&str]) -> Vec<&'static Column> {
    let is_parallel = profile.workers() > 1;
    let has_flops = profile.work().is_some_and(|work| work.flops() > Some(0.0));
    let is_useful = |column: &&Column| (is_parallel || !column.needs_threads) && (has_flops || !column.of_work);
    keys.iter().filter_map(|key| Column::find(key)).filter(is_useful).collect()
}

pub(super) fn table(columns: &[&Column], name_heading: &'static str, lines: Vec<Line>) -> Table {
    Table {
        headings: columns.iter().map(|column| column.label.to_owned()).collect(),
        name_heading,
        optional_from: 1,
        lines,
    }
}

pub(super) fn line(columns: &[&Column], row: Row, bar: Option<f64>, name: Vec<(Ink, String)>) -> Line {
    let cell = |column: &&Column| match (column.value)(row) {
        None if column.loops_only && row.shape.is_none() => String::new(),
        _ => column.text(row),
    };
    Line { cells: columns.iter().map(cell).collect(), bar, name }
}

fn hot_loops(screen: &mut Screen, profile: &Profile, advice: &Advice, most: usize) {
    let columns = useful(profile, &["exclusive_wall_s", "gflops", "vectorized_pct", "imbalance"]);
    let (mut lines, mut heading) = (Vec::new(), "Loop, and its hottest line");
    for (function, index) in profile.hot_loops().into_iter().take(most) {
        let function = &profile.functions[function];
        let found = &function.loops[index];
        let share = found.metrics.exclusive_wall_s / profile.wall_s;
        if share < SUMMARY_SHARE && !lines.is_empty() {
            break;
        }
        let owner = found.shape.source.as_ref().map_or(&function.short_name, |source| &source.owner);
        let title = vec![(Ink::Strong, loop_title(found.id, &found.shape)), (Ink::Plain, format!(" - {owner}"))];
        let mut figures = line(&columns, found.into(), Some(share), title);
        // The row's time is the loop's own, and work is counted with the loops inside.
        if function.loops.iter().any(|inner| inner.shape.parent == Some(index) && inner.metrics.samples > 0) {
            let of_work = figures.cells.iter_mut().zip(&columns).filter(|(_, column)| column.of_work);
            of_work.for_each(|(cell, column)| *cell = figure(None, column.unit));
        }
        lines.push(figures);
        if let Some(account) = advice.analysis(found).and_then(|analysis| analysis.account.as_ref()) {
            lines.push(Line { name: vec![(Ink::Accent, format!("  {}", verdict(account)))], ..Line::default() });
            heading = "Loop, its cause and its hottest line";
        }
        if let Some((number, text)) = hottest_line(profile, function, index) {
            lines.push(Line { name: vec![(Ink::Faint, format!("  {number}: {text}"))], ..Line::default() });
        }
    }
    if !lines.is_empty() {
        screen.heading("Hottest loops");
        table(&columns, heading, lines).draw(screen);
    }
}

fn hottest_line(profile: &Profile, function: &Function, index: usize) -> Option<(u32, String)> {
    let (number, file) = (function.hottest_line(index)?, &function.loops[index].shape.source.as_ref()?.file);
    let Source::Text(source) = profile.run.code.sources.get(&**file)? else { return None };
    let words: Vec<String> =
        source.text().lines().nth(number.checked_sub(1)? as usize)?.split_whitespace().map(str::to_owned).collect();
    Some((number, words.join(" ")))
}

fn function_name(function: &Function, name: &str) -> Vec<(Ink, String)> {
    let module =
        function.module_name().filter(|module| !name.starts_with(&format!("[{}", module.trim_matches(['[', ']']))));
    let waiting = function.waiting.then(|| "(waiting)".to_owned());
    let notes = [module, waiting].into_iter().flatten().map(|note| (Ink::Faint, format!("  {note}")));
    [(Ink::Strong, name.to_owned())].into_iter().chain(notes).collect()
}

fn matters(profile: &Profile, row: Row, share: f64) -> bool {
    row.metrics.wall_s >= share * profile.wall_s || row.metrics.coverage_pct >= 100.0 * share
}

fn hot_functions(screen: &mut Screen, profile: &Profile) {
    let columns = useful(profile, &["wall_s", "coverage_pct", "gflops", "threads"]);
    let hot = profile.functions.iter().enumerate();
    let hot = hot.filter(|(rank, function)| *rank < 3 || matters(profile, (*function).into(), SUMMARY_SHARE));
    let lines = hot.take(5).map(|(_, function)| {
        let share = function.metrics.wall_s / profile.wall_s;
        let namesakes = profile.functions.iter().filter(|other| other.short_name == function.short_name).count();
        let name = if namesakes > 1 { &function.name } else { &function.short_name };
        line(&columns, function.into(), Some(share), function_name(function, name))
    });
    if !profile.functions.is_empty() {
        screen.heading("Hottest functions");
        table(&columns, "Function", lines.collect()).draw(screen);
    }
}

fn tree(screen: &mut Screen, profile: &Profile, advice: &Advice, selection: &Selection) {
    let mut defaults: Vec<&Column> = COLUMNS.iter().filter(|column| column.by_default).collect();
    // A narrow terminal drops the last columns, and the rate is worth more than the threads.
    defaults.sort_by_cached_key(|column| column.needs_threads || column.loops_only);
    let keys = Vec::from_iter(defaults.iter().map(|column| column.key));
    let columns = selection.columns.clone().unwrap_or_else(|| useful(profile, &keys));
    let order = |a: Row, b: Row| {
        let key = |row| (selection.sort.value)(row).unwrap_or(f64::NEG_INFINITY);
        key(b).total_cmp(&key(a))
    };
    let bar = |row: Row| selection.columns.is_none().then(|| row.metrics.wall_s / profile.wall_s);
    let mut functions: Vec<&Function> = profile.functions.iter().collect();
    functions.sort_by(|&a, &b| order(a.into(), b.into()));
    let rest = functions.split_off(selection.top.unwrap_or(usize::MAX).min(functions.len()));

    let mut lines = Vec::new();
    for function in functions {
        lines.push(line(&columns, function.into(), bar(function.into()), function_name(function, &function.name)));
        let mut nesting = function.nesting();
        nesting
            .sort_by(|a, b| order(Row::of_loop(&function.loops[a], advice), Row::of_loop(&function.loops[b], advice)));
        for (index, depth) in nesting.walk() {
            let found = &function.loops[index];
            if selection.top.is_none() || matters(profile, found.into(), TREE_SHARE) {
                let name = format!("{}{}", "  ".repeat(depth + 1), loop_title(found.id, &found.shape));
                lines.push(line(&columns, Row::of_loop(found, advice), bar(found.into()), vec![(Ink::Plain, name)]));
            }
        }
    }
    let mut table = table(&columns, "Function or loop", lines);
    if selection.columns.is_some() {
        table.optional_from = columns.len();
    }
    if selection.oneview_headings {
        table.headings = columns.iter().map(|column| column.oneview.unwrap_or(column.label).to_owned()).collect();
    }
    screen.heading("Functions and loops");
    table.draw(screen);
    omitted(screen, rest.iter().map(|function| function.metrics.wall_s), "function", "wall");
}

fn threads(screen: &mut Screen, profile: &Profile, top: Option<usize>) {
    let mut threads: Vec<&Thread> = profile.threads.iter().collect();
    threads.sort_by_cached_key(|thread| Reverse(OrderedFloat(thread.time_s)));
    let rest = threads.split_off(top.unwrap_or(usize::MAX).min(threads.len()));
    let lines = threads.iter().map(|thread| {
        let times = [thread.time_s, thread.waiting_s, thread.kernel_s, thread.preempted_s, thread.blocked_s];
        let record = thread.record;
        let rank = record.rank.map(|rank| format!("rank {rank} on {}, ", profile.host_of(thread).machine.host));
        let cpus = format!("  {}CPU {}", rank.unwrap_or_default(), format_cpu_list(&thread.cpus));
        Line {
            cells: times.map(|time_s| figure(Some(time_s), Unit::Seconds)).into(),
            bar: None,
            name: vec![(Ink::Plain, format!("{}/{} {}", record.pid, record.tid, record.name)), (Ink::Faint, cpus)],
        }
    });
    let headings =
        ["CPU time", "Of that, waiting", "Of that, kernel", "Preempted", "Blocked"].map(str::to_owned).into();
    screen.heading("Threads");
    Table { headings, name_heading: "Process/thread", optional_from: 1, lines: lines.collect() }.draw(screen);
    omitted(screen, rest.iter().map(|thread| thread.time_s), "thread", "CPU");
}

pub(super) fn omitted(screen: &mut Screen, times: impl ExactSizeIterator<Item = f64>, noun: &str, kind: &str) {
    if times.len() > 0 {
        let (count, time) = (counted(times.len(), &format!("more {noun}")), figure(Some(times.sum()), Unit::Seconds));
        screen.paragraph(Ink::Faint, "", &format!("{count} with {time} of {kind} time: --all shows them."));
    }
}
