//! A comparison of runs, in every format.

mod csv;
mod grid;
mod json;
mod metrics;
mod page;
mod setup;
mod text;
mod words;

pub use csv::csv;
pub(super) use csv::sheet;
pub use json::json;
pub use metrics::Metric;
#[cfg(test)]
pub(super) use page::ComparisonPage;
pub use page::page;
pub use text::text;
pub use words::{place, ruling};

use regex_lite::Regex;

use crate::compare::Comparison;

pub struct Report<'a> {
    /// Empty for runs that were not made together.
    pub name: &'a str,
    pub notes: &'a [String],
    pub comparison: &'a Comparison<'a>,
}

/// What the user asked to see. All but `by_symbol` is for the text alone.
pub struct View {
    pub by_symbol: bool,
    pub metric: Option<Metric>,
    pub function: Option<Regex>,
    pub top: usize,
}

impl View {
    pub const TOP: usize = 10;
}

impl Default for View {
    fn default() -> Self {
        Self { by_symbol: false, metric: None, function: None, top: Self::TOP }
    }
}

impl Report<'_> {
    fn title(&self) -> String {
        match self.comparison.sides.as_slice() {
            _ if !self.name.is_empty() => self.name.to_owned(),
            [reference, other] => format!("{} against {}", other.name, reference.name),
            sides => format!("{} runs against {}", sides.len() - 1, sides[0].name),
        }
    }

    fn warnings(&self) -> Vec<&str> {
        self.notes.iter().chain(&self.comparison.warnings).map(String::as_str).collect()
    }
}
