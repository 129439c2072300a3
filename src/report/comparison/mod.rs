//! A comparison of runs, in every format.

mod csv;
mod findings;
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
pub use text::{repeats, summary, text};
pub use words::{place, ruling};

use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::advise::Advice;
use crate::compare::{Comparison, Row};
use crate::profile::Profile;

pub struct Report<'a> {
    /// Empty for runs that were not made together.
    pub name: &'a str,
    pub notes: &'a [String],
    pub comparison: &'a Comparison<'a>,
    /// For each side.
    pub origins: &'a [Origin<'a>],
    /// Of each side's typical run. It may call `llvm-mca`, so it is worked out only for the formats that show it.
    pub advice: &'a (dyn Fn() -> &'a [Advice] + Sync),
}

/// What is known of a side beyond its runs.
pub struct Origin<'a> {
    /// Of each repeat.
    pub folders: &'a [PathBuf],
    pub build: Option<&'a str>,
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

impl<'a> Report<'a> {
    /// Of a set with one variant, which is shown as its typical run and the spread of its repeats.
    pub fn only_run(&self) -> Option<(&'a Profile<'a>, &'a Advice)> {
        let [side] = self.comparison.sides.as_slice() else { return None };
        Some((side.typical(), &(self.advice)()[0]))
    }

    /// Of a side's typical run.
    pub fn folder(&self, side: usize) -> &'a Path {
        &self.origins[side].folders[self.comparison.sides[side].typical_repeat()]
    }

    /// The rows with the idle time after them, so that each keeps its index.
    fn with_idle<'r>(&'r self, rows: &'r [Row]) -> Vec<&'r Row> {
        rows.iter().chain(&self.comparison.idle).collect()
    }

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
