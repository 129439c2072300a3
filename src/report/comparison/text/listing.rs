//! The loops or the functions of a comparison, with a line for those that are left out.

use super::figures::{marked, plain, seconds, signed};
use super::grid::{Grid, Line, Span};
use crate::compare::{Change, Comparison, Row};
use crate::report::comparison::View;
use crate::report::comparison::words::{self, by_value, letter};
use crate::report::text::screen::{Ink, Screen};

/// Up to this many runs show both their time and its change.
const FEW_SIDES: usize = 3;

const CHANGES_IN_LINE: usize = 2;

pub struct Listing<'a> {
    pub comparison: &'a Comparison<'a>,
    pub view: &'a View,
}

impl Listing<'_> {
    pub fn draw(&self, screen: &mut Screen, noun: &str, rows: &[&Row]) {
        let Some(code) = rows.iter().find(|row| !row.is_idle) else { return };
        let (sides, by_loss) = (self.comparison.sides.len(), self.comparison.ranks_by_loss());
        let time = if code.is_loop() { "own wall seconds" } else { "wall seconds" };
        screen.heading(&match self.view.metric {
            Some(metric) => format!("{noun}: {}", metric.label),
            None if by_loss => format!("{noun}: {time}, and those lost to scaling"),
            None => format!("{noun}: {time}, and their change against A"),
        });
        if let Some(metric) = self.view.metric {
            screen.paragraph(Ink::Faint, "", metric.definition);
        }
        let wants_all =
            self.view.top == usize::MAX || self.view.function.is_some() || rows.iter().all(|row| row.is_faint());
        let (mut shown, mut rest): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| wants_all || !row.is_faint());
        rest.extend(shown.split_off(self.view.top.min(shown.len())));
        let mut grid = Grid::new((0..sides).flat_map(|side| self.headings(side)).collect(), Vec::new());
        for row in &shown {
            let cells = (0..sides).flat_map(|side| self.cells(row, side)).collect();
            grid.lines.push(Line { cells, name: name(self.comparison, row), notes: self.notes(row), words: None });
        }
        if !rest.is_empty() {
            let sums = (0..sides).filter(|_| self.view.metric.is_none()).flat_map(|side| self.sums(&rest, side));
            let name = vec![(Ink::Faint, format!("{} more: see --top and --all", rest.len()))];
            grid.lines.push(Line { cells: sums.collect(), name, ..Line::default() });
        }
        grid.draw(screen);
    }

    /// Those of a side's time and its change that have room.
    fn fitted<T>(&self, side: usize, time: T, change: T) -> Vec<T> {
        match side {
            0 => vec![time],
            _ if self.comparison.sides.len() > FEW_SIDES => vec![change],
            _ => vec![time, change],
        }
    }

    fn headings(&self, side: usize) -> Vec<String> {
        let change = match self.comparison.ranks_by_loss() {
            _ if self.view.metric.is_some() => return vec![letter(side).to_string()],
            _ if self.comparison.sides.len() > FEW_SIDES => format!("{} ", letter(side)),
            true => "lost ".to_owned(),
            false => "change ".to_owned(),
        };
        self.fitted(side, letter(side).to_string(), change)
    }

    fn change<'r>(&self, row: &'r Row, side: usize) -> Option<&'r Change> {
        if self.comparison.ranks_by_loss() { row.loss(side) } else { row.change(side) }
    }

    fn cells(&self, row: &Row, side: usize) -> Vec<Span> {
        if let Some(metric) = self.view.metric {
            return vec![plain(metric.text(row, side).replace(' ', ""))];
        }
        let time = row.time_s(side).map_or("-".to_owned(), |time_s| seconds(time_s.median));
        let change = self.change(row, side).map(|change| marked(change, &signed(change.seconds)));
        self.fitted(side, plain(time), change.unwrap_or((Ink::Faint, "- ".to_owned())))
    }

    fn sums(&self, rows: &[&Row], side: usize) -> Vec<Span> {
        let time_s = rows.iter().filter_map(|row| row.time_s(side)).fold(0.0, |sum, time_s| sum + time_s.median);
        let change_s = rows.iter().filter_map(|row| self.change(row, side)).map(|change| change.seconds).sum();
        self.fitted(side, (Ink::Faint, seconds(time_s)), (Ink::Faint, signed(change_s) + " "))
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

pub fn name(comparison: &Comparison, row: &Row) -> Vec<Span> {
    let group = if row.is_group { " (group)" } else { "" };
    match row.function {
        Some(function) => {
            vec![(Ink::Strong, words::place(row)), plain(format!("{group} {}", comparison.rows[function].name))]
        }
        None => {
            let waiting = if row.waiting { " (waiting)" } else { "" };
            vec![(Ink::Strong, row.name.to_string()), (Ink::Faint, format!("{waiting} {}", words::place(row)))]
        }
    }
}
