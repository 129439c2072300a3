//! How much the repeats of one program differ, to follow the report of their median.

use super::figures::{plain, seconds};
use super::grid::{Grid, Line};
use super::listing::name;
use crate::compare::{Row, Spread};
use crate::report::columns::Unit;
use crate::report::comparison::Report;
use crate::report::labels::figure;
use crate::report::text::screen::{Ink, Screen, Terminal};

/// Of the wall time, for a row to have a line of its own.
const LEAST_SHARE: f64 = 0.01;

/// With up to `most` loops and functions.
pub fn repeats(report: &Report, most: usize, terminal: Terminal) -> String {
    let (comparison, side, mut screen) = (report.comparison, &report.comparison.sides[0], Screen::new(terminal));
    report.notes.iter().for_each(|note| screen.paragraph(Ink::Warning, "warning: ", note));
    if side.repeats.len() < 2 {
        return screen.into_text();
    }
    let line = |time_s: Spread, name| {
        let range = figure(time_s.range_pct(), Unit::Percent);
        let cells = [time_s.median, time_s.min, time_s.max].map(seconds).into_iter().chain([range]);
        Line { cells: cells.map(plain).collect(), name, ..Line::default() }
    };
    let mut lines = vec![line(side.wall_s, vec![(Ink::Strong, "The whole run".to_owned())])];
    let rows = report.with_idle(&comparison.rows);
    let ranked = Vec::from_iter(comparison.ranking(&rows).into_iter().map(|index| rows[index]));
    for (noun, are_loops) in [("loops, each without the loops inside it", true), ("functions", false)] {
        let all = Vec::from_iter(ranked.iter().filter(|row| row.is_loop() == are_loops && !(are_loops && row.waiting)));
        let matters = |row: &&&&Row| most == usize::MAX || row.most_time_s() >= LEAST_SHARE * side.wall_s.median;
        let (shown, rest) = all.split_at(all.iter().take_while(matters).take(most).count());
        if shown.is_empty() {
            continue;
        }
        let label = |text: String| Line {
            cells: vec![plain(String::new()); 4],
            name: vec![(Ink::Faint, text)],
            ..Line::default()
        };
        lines.push(label(format!("Hottest {noun}:")));
        lines.extend(shown.iter().filter_map(|row| Some(line(row.time_s(0)?, name(comparison, row)))));
        if !rest.is_empty() {
            let mut more = label(format!("{} more", rest.len()));
            more.cells[0] = (Ink::Faint, seconds(rest.iter().map(|row| row.most_time_s()).sum()));
            lines.push(more);
        }
    }
    screen.heading(&format!("Spread of {} repeats, in wall seconds", side.repeats.len()));
    Grid::new(["Median", "Lowest", "Highest", "Range"].map(str::to_owned).into(), lines).draw(&mut screen);
    screen.end_line();
    let folder = report.folder(0).to_string_lossy();
    screen.unbroken("The report above is of the median repeat: ", &folder);
    screen.into_text()
}
