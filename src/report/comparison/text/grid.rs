//! Figures of many runs in a narrow terminal. Where a name has no room beside its figures, it stands above them.

use console::measure_text_width;

use crate::report::text::screen::{Ink, Screen};

pub type Span = (Ink, String);

/// A name with less room goes above its figures.
const NAME_ROOM: usize = 40;

/// Sentences with less room under a name take the whole width.
const WORDS_ROOM: usize = 60;

pub struct Grid {
    pub headings: Vec<String>,
    pub lines: Vec<Line>,
    name_room: usize,
}

#[derive(Default)]
pub struct Line {
    pub cells: Vec<Span>,
    pub name: Vec<Span>,
    /// Under the name.
    pub notes: Vec<String>,
    /// Sentences under the figures, which are wrapped and never cut.
    pub words: Option<String>,
}

impl Line {
    pub fn plain(cells: impl IntoIterator<Item = String>, name: &str) -> Self {
        let cells = cells.into_iter().map(|cell| (Ink::Plain, cell)).collect();
        Self { cells, name: vec![(Ink::Plain, name.to_owned())], ..Self::default() }
    }
}

impl Grid {
    pub fn new(headings: Vec<String>, lines: Vec<Line>) -> Self {
        Self { headings, lines, name_room: NAME_ROOM }
    }

    /// For names that may differ only at their end.
    pub fn with_whole_names(self) -> Self {
        Self { name_room: usize::MAX, ..self }
    }

    pub fn draw(&self, screen: &mut Screen) {
        let width_of = |(column, heading): (usize, &String)| {
            let cells = self.lines.iter().filter_map(|line| line.cells.get(column)).map(|(_, text)| text);
            cells.chain([heading]).map(|text| measure_text_width(text)).max().unwrap_or(0)
        };
        let mut widths: Vec<usize> = self.headings.iter().enumerate().map(width_of).collect();
        let name_width = |line: &Line| line.name.iter().map(|(_, text)| measure_text_width(text)).sum::<usize>();
        let name_room = self.lines.iter().map(name_width).max().unwrap_or(0).min(self.name_room);
        let needed = |gap: usize| widths.iter().map(|width| width + gap).sum::<usize>();
        let is_beside = needed(1) + 2 + name_room <= screen.width();
        let gap = if needed(2) + if is_beside { 2 + name_room } else { 0 } <= screen.width() { 2 } else { 1 };
        if needed(gap) > screen.width() {
            // The figures take several lines, and must stand under their own headings in each.
            let widest = widths.iter().copied().max().unwrap_or(0);
            widths.fill(widest);
        }
        let per_line = if widths.iter().map(|width| width + gap).sum::<usize>() > screen.width() {
            (screen.width() / (widths[0] + gap)).max(1)
        } else {
            widths.len().max(1)
        };
        let indent = " ".repeat(if is_beside { widths.iter().map(|width| width + gap).sum::<usize>() + 4 } else { 2 });

        let draw = |screen: &mut Screen, cells: &[Span], name: &[Span]| {
            let padded =
                cells.iter().zip(&widths).map(|((ink, text), width)| (*ink, format!("{text:>0$}", width + gap)));
            let mut spans: Vec<Span> = padded.collect();
            let mut put = |spans: &[Span]| screen.line(spans.iter().map(|(ink, text)| (*ink, text.as_str())));
            if is_beside {
                spans.push((Ink::Plain, "  ".to_owned()));
                put(&[&spans, name].concat());
            } else {
                [name].into_iter().filter(|name| !name.is_empty()).chain(spans.chunks(per_line)).for_each(put);
            }
        };
        draw(screen, &Vec::from_iter(self.headings.iter().map(|heading| (Ink::Faint, heading.clone()))), &[]);
        for line in &self.lines {
            draw(screen, &line.cells, &line.name);
            line.notes.iter().for_each(|note| screen.line([(Ink::Faint, indent.as_str()), (Ink::Faint, note)]));
            let has_room = indent.len() + WORDS_ROOM <= screen.width();
            line.words
                .iter()
                .for_each(|words| screen.paragraph(Ink::Plain, if has_room { &indent } else { "  " }, words));
        }
    }
}
