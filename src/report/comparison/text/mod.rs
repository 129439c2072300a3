//! A comparison in a terminal. Runs go by letters, so that nine of them fit in 80 columns.

mod figures;
mod grid;
mod listing;
mod repeats;

use anyhow::ensure;

pub use repeats::repeats;

use super::metrics::CAUSES;
use super::words::{self, by_value, letter};
use super::{Report, View, findings, setup};
use crate::compare::{CategoryTimes, Change, Comparison, Row, Side, category_times};
use crate::report::columns::Unit;
use crate::report::labels::{counted, figure};
use crate::report::mark::Mark;
use crate::report::text::screen::{Ink, Screen, Terminal};
use crate::report::wall_clock;
use figures::{MARKS, marked, plain, seconds, signed};
use grid::{Grid, Line, Span};
use listing::Listing;

/// A category with less of every run's CPU time has no line of its own.
const CATEGORY_PCT: f64 = 0.5;

/// Unless all rows are asked for.
const MOST_FINDINGS: usize = 5;

/// The rows of the spread, in the summary of repeats.
const MOST_SPREADS: usize = 5;

/// A longer value of a setting is cut. The page has it whole.
const LONGEST_SETTING: usize = 200;

/// What ends an experiment. The repeats of one program get the summary of a single run, and their spread.
pub fn summary(report: &Report, terminal: Terminal) -> anyhow::Result<String> {
    Ok(match report.only_run() {
        Some((profile, advice)) => {
            crate::report::text::summary(profile, advice, None, terminal) + &repeats(report, MOST_SPREADS, terminal)
        }
        None => format!("\n{}", text(report, &View::default(), terminal)?),
    })
}

pub fn text(report: &Report, view: &View, terminal: Terminal) -> anyhow::Result<String> {
    let (comparison, mut screen) = (report.comparison, Screen::new(terminal));
    screen.line([(Ink::Strong, report.title().as_str())]);
    runs(&mut screen, comparison);
    for warning in report.warnings() {
        screen.paragraph(Ink::Warning, "warning: ", warning);
    }
    losses(&mut screen, comparison);

    let symbols = view.by_symbol.then(|| comparison.symbols());
    let rows = report.with_idle(symbols.as_ref().unwrap_or(&comparison.rows));
    let is_wanted = |row: &&Row| {
        let function = row.function.map_or(*row, |function| rows[function]);
        let matches =
            |pattern: &regex_lite::Regex| pattern.is_match(&function.name) || pattern.is_match(&function.full_name);
        view.function.as_ref().is_none_or(|pattern| !row.is_idle && matches(pattern))
    };
    let ranked = || comparison.ranking(&rows).into_iter().map(|index| rows[index]).filter(is_wanted);
    let functions = Vec::from_iter(ranked().filter(|row| !row.is_loop()));
    let loops = Vec::from_iter(
        ranked().filter(|row| row.is_idle || row.is_loop() && (!row.waiting || view.function.is_some())),
    );
    if let Some(pattern) = &view.function {
        ensure!(!functions.is_empty(), "no function with a sample matches {pattern}");
    }
    let listing = Listing { comparison, view };
    listing.draw(&mut screen, "Loops", &loops);
    listing.draw(&mut screen, if view.by_symbol { "Symbols" } else { "Functions" }, &functions);
    screen.end_line();
    screen.paragraph(
        Ink::Faint,
        "",
        if view.metric.is_none() { MARKS } else { "~ an estimate   ? a count that may be partial   - none" },
    );
    let sides = &comparison.sides;
    times(&mut screen, "Wall seconds in regions", wall_clock::compared_regions(sides), sides.len());
    times(&mut screen, "Wall seconds in waits, with no thread on a CPU", wall_clock::compared(sides), sides.len());
    categories(&mut screen, comparison);
    differences(&mut screen, report);
    shared_findings(&mut screen, report, if view.top == usize::MAX { view.top } else { view.top.min(MOST_FINDINGS) });
    screen.heading("Each run in full, by `loopscope report FOLDER`");
    for side in 0..comparison.sides.len() {
        screen.unbroken(&format!("  {} ", letter(side)), &report.folder(side).to_string_lossy());
    }
    Ok(screen.into_text())
}

fn runs(screen: &mut Screen, comparison: &Comparison) {
    let (sides, reference) = (&comparison.sides, &comparison.sides[0]);
    let mut grid = Grid::new(Vec::new(), sides.iter().map(|_| Line::default()).collect()).with_whole_names();
    let mut column = |shown: bool, heading: &str, cell: &dyn Fn(&Side) -> Span| {
        if shown {
            grid.headings.push(heading.to_owned());
            grid.lines.iter_mut().zip(sides).for_each(|(line, side)| line.cells.push(cell(side)));
        }
    };
    let (has_repeats, is_scaling) = (sides.iter().any(|side| side.repeats.len() > 1), comparison.is_scaling());
    column(true, "Workers", &|side| plain(side.workers.to_string()));
    column(true, "Wall s", &|side| plain(seconds(side.wall_s.median)));
    column(has_repeats, "Spread", &|side| plain(format!("{}-{}", seconds(side.wall_s.min), seconds(side.wall_s.max))));
    column(has_repeats, "Runs", &|side| plain(side.repeats.len().to_string()));
    let change = |side: &Side, figure: &dyn Fn(&Change) -> String| {
        side.change.as_ref().map_or(plain(String::new()), |change| marked(change, &figure(change)))
    };
    column(!is_scaling, "Change ", &|side| {
        change(side, &|change| change.pct.map_or("-".to_owned(), |pct| format!("{pct:+.1} %")))
    });
    column(is_scaling, "Speed-up ", &|side| change(side, &|_| figure(side.speedup(reference), Unit::Ratio)));
    let baselines = || sides.iter().filter_map(|side| Some(side.scaling?.baseline));
    column(baselines().next().is_some(), "Efficiency", &|side| plain(figure(side.efficiency(), Unit::Number)));
    column(baselines().any(|baseline| baseline > 0), "against", &|side| {
        plain(side.scaling.map_or('-', |scaling| letter(scaling.baseline)).to_string())
    });
    column(sides.iter().any(|side| side.work().is_some()), "GFLOP/s", &|side| {
        let (mark, gflops) = side.work().map(|work| (Mark::from(&work), work.gflops)).unzip();
        plain(format!("{}{}", mark.unwrap_or_default(), figure(gflops, Unit::Number)))
    });
    column(comparison.idle.is_some(), "Idle s", &|side| plain(seconds(side.idle_s())));
    for (index, (line, side)) in grid.lines.iter_mut().zip(sides).enumerate() {
        line.name = vec![(Ink::Strong, format!("{} ", letter(index))), plain(side.name.clone())];
    }
    grid.draw(screen);
    words::work_notes(sides).iter().for_each(|note| screen.paragraph(Ink::Faint, "", note));
}

fn letters(sides: impl IntoIterator<Item = usize>) -> Vec<String> {
    sides.into_iter().map(|side| letter(side).to_string()).collect()
}

fn losses(screen: &mut Screen, comparison: &Comparison) {
    let scaled = |(index, side): &(usize, &Side)| side.scaling.is_some_and(|scaling| scaling.baseline != *index);
    let (indices, sides): (Vec<usize>, Vec<&Side>) = comparison.sides.iter().enumerate().filter(scaled).unzip();
    if sides.is_empty() {
        return;
    }
    let line = |name: &str, figure: &dyn Fn(&Side) -> Option<f64>| {
        Line::plain(sides.iter().map(|side| figure(side).map_or("-".to_owned(), signed)), name)
    };
    let mut lines =
        Vec::from_iter(CAUSES.iter().map(|cause| line(cause.label, &|side| side.loss.as_ref().map(cause.seconds))));
    lines.push(line("In all", &|side| side.lost_s()));
    screen.heading(&format!("Seconds lost against ideal {} scaling", if comparison.weak { "weak" } else { "strong" }));
    Grid::new(letters(indices), lines).draw(screen);
}

fn shared_findings(screen: &mut Screen, report: &Report, most: usize) {
    let all = findings::of(report);
    if all.is_empty() {
        return;
    }
    screen.heading("Findings: the seconds that each run would gain");
    let (shown, rest) = all.split_at(most.min(all.len()));
    let line = |shared: &findings::SharedFinding| {
        let cell = |found: &Option<findings::Found>| match found.map(|found| found.gain_s) {
            Some(Some(gain_s)) => (Ink::Good, format!("~{}", seconds(gain_s))),
            Some(None) => plain("found".to_owned()),
            None => (Ink::Faint, "-".to_owned()),
        };
        let words = shared
            .speaker()
            .map(|(side, found)| format!("{}: {} {}", letter(side), found.finding.message, found.finding.change));
        Line {
            cells: shared.found.iter().map(cell).collect(),
            name: vec![(Ink::Strong, shared.rule.to_owned()), plain(format!(" at {}", shared.place))],
            words,
            ..Line::default()
        }
    };
    Grid::new(letters(0..report.comparison.sides.len()), shown.iter().map(line).collect()).draw(screen);
    let more = (!rest.is_empty()).then(|| format!(" --all shows {}.", counted(rest.len(), "more finding")));
    screen.paragraph(
        Ink::Faint,
        "",
        &format!("~ marks an estimate, and \"found\" a finding without one.{}", more.unwrap_or_default()),
    );
}

fn times(screen: &mut Screen, heading: &str, rows: Vec<wall_clock::ComparedTime>, sides: usize) {
    let cell = |wall_s: Option<f64>| wall_s.map_or("-".to_owned(), seconds);
    let lines = Vec::from_iter(rows.into_iter().map(|row| Line::plain(row.wall_s.into_iter().map(cell), &row.name)));
    if !lines.is_empty() {
        screen.heading(heading);
        Grid::new(letters(0..sides), lines).draw(screen);
    }
}

fn categories(screen: &mut Screen, comparison: &Comparison) {
    let shares = category_times(&comparison.sides);
    let sampled = shares.iter().filter(|share| share.pct.iter().any(|&pct| pct > 0.0));
    let (shown, rest): (Vec<_>, Vec<_>) = sampled.partition(|share| share.pct.iter().any(|&pct| pct >= CATEGORY_PCT));
    let line =
        |share: &&CategoryTimes| Line::plain(share.cpu_s.iter().copied().map(seconds), &share.category.to_string());
    let mut lines = Vec::from_iter(shown.iter().map(line));
    if !rest.is_empty() {
        let sums = (0..comparison.sides.len()).map(|side| seconds(rest.iter().map(|share| share.cpu_s[side]).sum()));
        lines.push(Line::plain(sums, &format!("{} more", rest.len())));
    }
    screen.heading("CPU seconds by category");
    Grid::new(letters(0..comparison.sides.len()), lines).draw(screen);
}

fn differences(screen: &mut Screen, report: &Report) {
    let settings = setup::settings(report);
    for (index, setting) in settings.iter().filter(|setting| setting.differs()).enumerate() {
        if index == 0 {
            screen.heading("What differs");
        }
        screen.line([(Ink::Plain, setting.name.as_str())]);
        for (value, sides) in by_value(setting.values.iter().enumerate()) {
            let value = console::truncate_str(value.as_deref().unwrap_or("(none)"), LONGEST_SETTING, "…");
            screen.paragraph(Ink::Faint, &format!("  {sides}: "), &value);
        }
    }
}
