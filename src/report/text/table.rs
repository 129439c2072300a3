//! Columns of figures, then a name that takes the rest of the line.

use console::measure_text_width;

use super::screen::{Ink, Screen};

const GAP: &str = "  ";
const BAR_CELLS: usize = 8;

/// The room that names get before a column that nobody asked for does.
const NAME_ROOM: usize = 36;

pub struct Table {
    pub headings: Vec<String>,
    pub name_heading: &'static str,
    /// Columns from this one on give way to the names in a narrow terminal, last first.
    pub optional_from: usize,
    pub lines: Vec<Line>,
}

#[derive(Default)]
pub struct Line {
    pub cells: Vec<String>,
    /// From 0 to 1, drawn after the first column.
    pub bar: Option<f64>,
    pub name: Vec<(Ink, String)>,
}

impl Table {
    pub fn draw(&self, screen: &mut Screen) {
        let mut widths: Vec<usize> = (0..self.headings.len()).map(|column| self.width_of(column)).collect();
        let mut has_bars = self.lines.iter().any(|line| line.bar.is_some());
        let needed = |widths: &[usize], has_bars: bool| {
            widths.iter().map(|width| width + GAP.len()).sum::<usize>() + usize::from(has_bars) * (BAR_CELLS + 1)
        };
        has_bars &= needed(&widths, true) + NAME_ROOM <= screen.width();
        while widths.len() > self.optional_from && needed(&widths, has_bars) + NAME_ROOM > screen.width() {
            widths.pop();
        }
        // Columns that were asked for all show: if they do not fit, in several tables.
        let mut first = 0;
        while first < widths.len() {
            let fits = |end: &usize| needed(&widths[first..*end], has_bars) + NAME_ROOM <= screen.width();
            let end = (first + 2..=widths.len()).take_while(fits).last().unwrap_or(first + 1);
            if first > 0 {
                screen.end_line();
            }
            self.draw_columns(screen, first, &widths[first..end], has_bars);
            first = end;
        }
    }

    /// A heading wraps onto two lines, and a long one onto three.
    fn width_of(&self, column: usize) -> usize {
        let heading = &self.headings[column];
        let cells = self.lines.iter().filter_map(|line| line.cells.get(column)).map(String::as_str);
        let least = cells.chain(heading.split(' ')).map(measure_text_width).max().unwrap_or(1).max(1);
        (least..).find(|&width| textwrap::wrap(heading, width).len() <= if width < 12 { 2 } else { 3 }).unwrap_or(least)
    }

    fn draw_columns(&self, screen: &mut Screen, first: usize, widths: &[usize], has_bars: bool) {
        let headings: Vec<_> =
            self.headings[first..].iter().zip(widths).map(|(text, &w)| textwrap::wrap(text, w)).collect();
        let mut draw = |ink: Ink, cells: Vec<&str>, bar: Option<f64>, name: &[(Ink, String)]| {
            let mut spans: Vec<(Ink, String)> = Vec::new();
            for (column, &width) in widths.iter().enumerate() {
                spans.push((ink, format!("{:>width$}", cells.get(column).unwrap_or(&""))));
                if column == 0 && has_bars {
                    spans.push((Ink::Accent, format!(" {:BAR_CELLS$}", bar.map(draw_bar).unwrap_or_default())));
                }
                spans.push((Ink::Plain, GAP.to_owned()));
            }
            screen.line(spans.iter().chain(name).map(|(ink, text)| (*ink, text.as_str())));
        };
        let height = headings.iter().map(Vec::len).max().unwrap_or(1);
        for above in (0..height).rev() {
            let cells = headings.iter().map(|lines| lines.iter().rev().nth(above).map_or("", |line| line));
            let name = if above == 0 { self.name_heading } else { "" };
            draw(Ink::Faint, cells.collect(), None, &[(Ink::Faint, name.to_owned())]);
        }
        for line in &self.lines {
            draw(Ink::Plain, line.cells.iter().skip(first).map(String::as_str).collect(), line.bar, &line.name);
        }
    }
}

fn draw_bar(share: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (BAR_CELLS * 8) as f64).round() as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}
