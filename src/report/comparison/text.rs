//! A comparison in a terminal. Runs go by letters, so that nine of them fit in 80 columns.

use anyhow::ensure;

use super::grid::{Grid, Line, Span};
use super::metrics::CAUSES;
use super::words::{self, letter};
use super::{Report, View, setup};
use crate::compare::{Change, Comparison, Row, Side, Verdict, category_times};
use crate::report::columns::Unit;
use crate::report::labels::figure;
use crate::report::mark::Mark;
use crate::report::text::screen::{Ink, Screen, Terminal};
use crate::report::wall_clock;

/// Up to this many runs show both their time and its change.
const FEW_SIDES: usize = 3;

/// A category with less of every run's CPU time is left out.
const CATEGORY_PCT: f64 = 0.5;

/// Idle time is shown if it is more than this share of some run.
const IDLE_SHARE: f64 = 0.02;

/// A longer value of a setting is cut. The page has it whole.
const LONGEST_SETTING: usize = 200;

const CHANGES_IN_LINE: usize = 2;

pub fn text(report: &Report, view: &View, terminal: Terminal) -> anyhow::Result<String> {
    let (comparison, mut screen) = (report.comparison, Screen::new(terminal));
    screen.line([(Ink::Strong, report.title().as_str())]);
    runs(&mut screen, comparison);
    for warning in report.warnings() {
        screen.paragraph(Ink::Warning, "warning: ", warning);
    }
    losses(&mut screen, comparison);

    let symbols = view.by_symbol.then(|| comparison.symbols());
    let rows = symbols.as_ref().unwrap_or(&comparison.rows);
    let is_wanted = |row: &&Row| {
        let function = row.function.map_or(*row, |function| &rows[function]);
        view.function
            .as_ref()
            .is_none_or(|pattern| pattern.is_match(&function.name) || pattern.is_match(&function.full_name))
    };
    let ranked = comparison.ranking(rows).into_iter().map(|index| &rows[index]).filter(is_wanted);
    let (mut loops, functions): (Vec<&Row>, Vec<&Row>) = ranked.partition(|row| row.is_loop());
    loops.retain(|row| !row.waiting || view.function.is_some());
    if let Some(pattern) = &view.function {
        ensure!(!functions.is_empty(), "no function with a sample matches {pattern}");
    }
    let listing = Listing { comparison, view };
    listing.draw(&mut screen, "Loops", &loops);
    listing.draw(&mut screen, if view.by_symbol { "Symbols" } else { "Functions" }, &functions);
    if comparison.sides.len() > 1 {
        screen.end_line();
        screen.paragraph(Ink::Faint, "", "~ within the noise   * work moved elsewhere   ? unmatched   - no such code");
    }
    let sides = &comparison.sides;
    times(&mut screen, "Wall seconds in regions", wall_clock::compared_regions(sides), sides.len());
    times(&mut screen, "Wall seconds in waits, with no thread on a CPU", wall_clock::compared(sides), sides.len());
    categories(&mut screen, comparison);
    differences(&mut screen, comparison);
    Ok(screen.into_text())
}

/// Seconds without their unit, in 6 characters up to a day.
fn seconds(value: f64) -> String {
    let places = [9.9995, 99.995, 999.95].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.places$}")
}

fn signed(value: f64) -> String {
    let digits = seconds(value.abs());
    let is_zero = digits.chars().all(|c| matches!(c, '0' | '.'));
    format!(
        "{}{digits}",
        if is_zero {
            ""
        } else if value < 0.0 {
            "-"
        } else {
            "+"
        }
    )
}

/// The mark comes last and always takes its place, so that the digits line up.
fn marked(change: &Change, figure: String) -> Span {
    let (ink, mark) = match change.verdict {
        Verdict::Faster => (Ink::Good, ' '),
        Verdict::Slower => (Ink::Bad, ' '),
        Verdict::Noise => (Ink::Faint, '~'),
        Verdict::Unmatched => (Ink::Plain, '?'),
        Verdict::Moved(_) => (Ink::Plain, '*'),
    };
    (ink, format!("{figure}{mark}"))
}

fn plain(text: String) -> Span {
    (Ink::Plain, text)
}

fn runs(screen: &mut Screen, comparison: &Comparison) {
    let (sides, reference) = (&comparison.sides, &comparison.sides[0]);
    let mut grid = Grid { headings: Vec::new(), lines: sides.iter().map(|_| Line::default()).collect() };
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
        side.change.as_ref().map_or(plain(String::new()), |change| marked(change, figure(change)))
    };
    column(sides.len() > 1 && !is_scaling, "Change ", &|side| {
        change(side, &|change| change.pct.map_or("-".to_owned(), |pct| format!("{pct:+.1} %")))
    });
    column(is_scaling, "Speed-up ", &|side| change(side, &|_| figure(side.speedup(reference), Unit::Ratio)));
    column(is_scaling, "Efficiency", &|side| plain(figure(side.efficiency(reference), Unit::Number)));
    column(sides.iter().any(|side| side.work().is_some()), "GFLOP/s", &|side| {
        let (mark, gflops) = side.work().map(|work| (Mark::from(&work), work.gflops)).unzip();
        plain(format!("{}{}", mark.unwrap_or_default(), figure(gflops, Unit::Number)))
    });
    let idles = sides.iter().any(|side| side.idle_s() > IDLE_SHARE * side.wall_s.median);
    column(idles, "Idle s", &|side| plain(seconds(side.idle_s())));
    for (index, (line, side)) in grid.lines.iter_mut().zip(sides).enumerate() {
        line.name = vec![(Ink::Strong, format!("{} ", letter(index))), plain(side.name.clone())];
    }
    grid.draw(screen);
    if sides.iter().filter_map(Side::work).any(|work| !Mark::from(&work).is_exact()) {
        screen.paragraph(Ink::Faint, "", "Before GFLOP/s, ~ marks an estimate, and ? a count that may be partial.");
    }
}

fn letters(sides: std::ops::Range<usize>) -> Vec<String> {
    sides.map(|side| letter(side).to_string()).collect()
}

fn losses(screen: &mut Screen, comparison: &Comparison) {
    let (reference, others) = (&comparison.sides[0], &comparison.sides[1..]);
    if others.iter().all(|side| side.loss.is_none()) {
        return;
    }
    let line = |name: &str, figure: &dyn Fn(&Side) -> Option<f64>| {
        Line::plain(others.iter().map(|side| figure(side).map_or("-".to_owned(), signed)), name)
    };
    let mut lines =
        Vec::from_iter(CAUSES.iter().map(|cause| line(cause.label, &|side| side.loss.as_ref().map(cause.seconds))));
    lines.push(line("In all", &|side| side.lost_s(reference)));
    screen.heading(&format!("Seconds lost against ideal {} scaling", if comparison.weak { "weak" } else { "strong" }));
    Grid { headings: letters(1..comparison.sides.len()), lines }.draw(screen);
}

struct Listing<'a> {
    comparison: &'a Comparison<'a>,
    view: &'a View,
}

impl Listing<'_> {
    fn draw(&self, screen: &mut Screen, noun: &str, rows: &[&Row]) {
        let Some(first) = rows.first() else { return };
        let (sides, by_loss) = (self.comparison.sides.len(), self.comparison.ranks_by_loss());
        let time = if first.is_loop() { "own wall seconds" } else { "wall seconds" };
        screen.heading(&match self.view.metric {
            Some(metric) => format!("{noun}: {}", metric.label),
            None if sides == 1 => format!("{noun}: {time}"),
            None if by_loss => format!("{noun}: {time}, and those lost to scaling"),
            None => format!("{noun}: {time}, and their change against A"),
        });
        let mut grid = Grid::default();
        for row in rows.iter().take(self.view.top) {
            let cells;
            (grid.headings, cells) = (0..sides).flat_map(|side| self.cells(row, side)).unzip();
            grid.lines.push(Line { cells, name: self.name(row), notes: self.notes(row) });
        }
        grid.draw(screen);
        if rows.len() > self.view.top {
            screen
                .line([(Ink::Faint, format!("and {} more: see --top and --all", rows.len() - self.view.top).as_str())]);
        }
    }

    /// With their headings.
    fn cells(&self, row: &Row, side: usize) -> Vec<(String, Span)> {
        let (heading, absent) = (letter(side).to_string(), || (Ink::Faint, "- ".to_owned()));
        let cell = row.cells[side].as_ref();
        if let Some(metric) = self.view.metric {
            let value = metric.text(cell);
            return vec![(heading, plain(value.replace(' ', "")))];
        }
        let time = (heading.clone(), plain(row.time_s(side).map_or("-".to_owned(), |time_s| seconds(time_s.median))));
        if side == 0 {
            return vec![time];
        }
        let (label, change) = match self.comparison.ranks_by_loss() {
            true => ("lost ", row.loss(side)),
            false => ("change ", row.change(side)),
        };
        let change = change.filter(|_| cell.is_some());
        let shown = change.map_or_else(absent, |change| marked(change, signed(change.seconds)));
        if self.comparison.sides.len() > FEW_SIDES {
            return vec![(heading + " ", shown)];
        }
        vec![time, (label.to_owned(), shown)]
    }

    fn name(&self, row: &Row) -> Vec<Span> {
        let group = if row.is_group { " (group)" } else { "" };
        match row.function {
            Some(function) => {
                vec![
                    (Ink::Strong, words::place(row)),
                    plain(format!("{group} {}", self.comparison.rows[function].name)),
                ]
            }
            None => {
                let waiting = if row.waiting { " (waiting)" } else { "" };
                vec![(Ink::Strong, row.name.to_string()), (Ink::Faint, format!("{waiting} {}", words::place(row)))]
            }
        }
    }

    fn notes(&self, row: &Row) -> Vec<String> {
        let mut notes: Vec<String> = Vec::new();
        let partners =
            (0..row.cells.len()).filter_map(|side| Some((side, words::moved_with(&row.change(side)?.verdict)?)));
        for (partner, sides) in by_value(partners.filter(|_| self.view.metric.is_none())) {
            notes.push(format!("* {sides}: trades work with {partner}"));
        }
        let causes =
            row.cells.iter().enumerate().filter_map(|(side, cell)| Some((side, words::cause_change(cell.as_ref()?)?)));
        notes.extend(by_value(causes).into_iter().map(|(change, sides)| format!("{sides}: {change}")));
        let changes =
            row.cells.iter().enumerate().filter_map(|(side, cell)| Some((side, &cell.as_ref()?.code_changes)));
        for (changes, sides) in by_value(changes.filter(|(_, changes)| !changes.is_empty())) {
            notes.extend(changes.chunks(CHANGES_IN_LINE).map(|some| format!("{sides}: {}", some.join(", "))));
        }
        let opened = self.comparison.sides.iter().zip(&row.cells).enumerate().filter(|_| self.view.function.is_some());
        for (index, (side, cell)) in opened {
            for &part in cell.iter().flat_map(|cell| &cell.parts) {
                let wall_s = side.typical().metrics(part).wall_s;
                notes.push(format!("{} {} s  {}", letter(index), seconds(wall_s), words::part(side.typical(), part)));
            }
        }
        notes
    }
}

/// Each distinct value, with the letters of the sides that have it.
fn by_value<T: PartialEq>(values: impl Iterator<Item = (usize, T)>) -> Vec<(T, String)> {
    let mut distinct: Vec<(T, String)> = Vec::new();
    for (side, value) in values {
        match distinct.iter_mut().find(|(known, _)| *known == value) {
            Some((_, sides)) => sides.extend([',', letter(side)]),
            None => distinct.push((value, letter(side).to_string())),
        }
    }
    distinct
}

fn times(screen: &mut Screen, heading: &str, rows: Vec<wall_clock::ComparedWait>, sides: usize) {
    let cell = |wall_s: Option<f64>| wall_s.map_or("-".to_owned(), seconds);
    let lines = Vec::from_iter(rows.into_iter().map(|row| Line::plain(row.wall_s.into_iter().map(cell), &row.name)));
    if !lines.is_empty() {
        screen.heading(heading);
        Grid { headings: letters(0..sides), lines }.draw(screen);
    }
}

fn categories(screen: &mut Screen, comparison: &Comparison) {
    let shares = category_times(&comparison.sides);
    let shown = shares.iter().filter(|share| share.pct.iter().any(|&pct| pct >= CATEGORY_PCT));
    let lines =
        shown.map(|share| Line::plain(share.cpu_s.iter().copied().map(seconds), &share.category.to_string())).collect();
    screen.heading("CPU seconds by category");
    Grid { headings: letters(0..comparison.sides.len()), lines }.draw(screen);
}

fn differences(screen: &mut Screen, comparison: &Comparison) {
    let settings = setup::settings(&comparison.sides);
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
