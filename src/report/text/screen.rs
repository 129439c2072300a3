//! Lines that fit a width. All text passes through here, where it is made harmless before it gets any colour.

use console::{Style, measure_text_width, truncate_str};

use crate::report::labels::printable;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub width: usize,
    pub colour: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ink {
    Plain,
    Strong,
    Faint,
    Accent,
    Warning,
    Good,
    Bad,
}

pub struct Screen {
    terminal: Terminal,
    text: String,
}

impl Screen {
    pub fn new(terminal: Terminal) -> Self {
        Self { terminal, text: String::new() }
    }

    pub fn width(&self) -> usize {
        self.terminal.width
    }

    /// One line, cut at the right edge.
    pub fn line<'a>(&mut self, spans: impl IntoIterator<Item = (Ink, &'a str)>) {
        let mut room = self.terminal.width;
        for (ink, text) in spans {
            let text = printable(text);
            let fitted = if measure_text_width(&text) > room { truncate_str(&text, room, "…") } else { text };
            if room > 0 {
                self.paint(ink, &fitted);
            }
            room = room.saturating_sub(measure_text_width(&fitted));
        }
        self.end_line();
    }

    /// Text that is wrapped rather than cut, hanging from its label.
    pub fn paragraph(&mut self, ink: Ink, label: &str, text: &str) {
        let indent = " ".repeat(measure_text_width(label));
        let room = self.terminal.width.saturating_sub(indent.len()).max(10);
        let options = textwrap::Options::new(room).word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&printable(text), options).iter().enumerate() {
            self.paint(ink, if index == 0 { label } else { &indent });
            self.text.push_str(line);
            self.end_line();
        }
    }

    /// Text to be copied, as a path is: it stays on one line, whatever the width.
    pub fn unbroken(&mut self, label: &str, text: &str) {
        self.paint(Ink::Strong, label);
        self.text.push_str(&printable(text));
        self.end_line();
    }

    pub fn heading(&mut self, text: &str) {
        self.end_line();
        self.line([(Ink::Strong, text)]);
    }

    pub fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    fn paint(&mut self, ink: Ink, text: &str) {
        let style = match ink {
            Ink::Plain => Style::new(),
            Ink::Strong => Style::new().bold(),
            Ink::Faint => Style::new().dim(),
            Ink::Accent => Style::new().cyan(),
            Ink::Warning => Style::new().yellow().bold(),
            Ink::Good => Style::new().green(),
            Ink::Bad => Style::new().red(),
        };
        self.text.push_str(&style.force_styling(self.terminal.colour).apply_to(text).to_string());
    }

    pub fn into_text(self) -> String {
        self.text
    }
}
