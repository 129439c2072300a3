//! Whether a run's results are those of the baseline, but for what differs among the baseline's own runs.

mod fields;
#[cfg(test)]
mod tests;
mod text;
mod times;

use std::collections::BTreeMap;

use text::{ExpectedText, looks_computed};
pub use times::Pace;

/// By what the user knows it as: "the output", or a file's name.
pub type Results = BTreeMap<String, Content>;

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    /// Of a file that is no text, or too large to keep.
    Digest(Vec<u8>),
}

pub struct Baseline {
    expected: BTreeMap<String, Expected>,
    /// Whether all its runs wrote the same files.
    has_fixed_names: bool,
}

enum Expected {
    Text(ExpectedText),
    Digest(Vec<u8>),
    /// It must be there.
    Varies,
}

#[derive(Debug, PartialEq)]
pub struct Difference {
    /// A clause. It quotes only numbers, since other text may be secret.
    pub description: String,
    /// `None` if no tolerance would admit it.
    pub needed_tolerance: Option<f64>,
}

/// How a candidate's run differed from the baseline's, in what a program may print.
#[derive(Clone, Copy)]
pub struct Run {
    pub pace: Pace,
    /// The baseline's number and the candidate's.
    pub threads: Option<[usize; 2]>,
}

impl Baseline {
    /// What only some of the runs have is left out.
    pub fn of(runs: &[Results]) -> Self {
        let names = runs.first().into_iter().flat_map(BTreeMap::keys);
        let expected = |name: &String| {
            let all: Vec<&Content> = runs.iter().map(|run| run.get(name)).collect::<Option<_>>()?;
            Some((name.clone(), Expected::of(&all)))
        };
        let expected = BTreeMap::from_iter(names.filter_map(expected));
        Self { has_fixed_names: runs.iter().all(|run| run.len() == expected.len()), expected }
    }

    /// Whether any number or file of it could show that arithmetic has changed.
    pub fn has_anything_to_compare(&self) -> bool {
        // Where something is left out, the result may be in that, and a whole or short number only a size or a parameter.
        let is_whole = self.left_out().next().is_none();
        self.expected.values().any(|expected| match expected {
            Expected::Text(text) => text.has_a_result(|number| is_whole || looks_computed(number)),
            Expected::Digest(_) => true,
            Expected::Varies => false,
        })
    }

    /// Those that differ so much among its runs that they cannot be compared at all.
    pub fn left_out(&self) -> impl Iterator<Item = &str> {
        self.expected.iter().filter(|(_, expected)| matches!(expected, Expected::Varies)).map(|(name, _)| name.as_str())
    }

    /// The largest, if it is beyond the tolerance.
    pub fn difference(&self, results: &Results, tolerance: f64, run: Run) -> Option<Difference> {
        let all = self.expected.iter().filter_map(|(name, expected)| expected.difference(name, results.get(name), run));
        let others = results.keys().filter(|name| self.has_fixed_names && !self.expected.contains_key(*name));
        let others =
            others.map(|name| Difference { description: format!("it also wrote {name}"), needed_tolerance: None });
        largest(all.chain(others)).filter(|found| found.needed_tolerance.is_none_or(|needed| needed > tolerance))
    }
}

fn largest(all: impl Iterator<Item = Difference>) -> Option<Difference> {
    let size = |found: &Difference| found.needed_tolerance.unwrap_or(f64::INFINITY);
    all.reduce(|kept, next| if size(&next) > size(&kept) { next } else { kept })
}

impl Expected {
    fn of(runs: &[&Content]) -> Self {
        let texts =
            runs.iter().map(|content| if let Content::Text(text) = content { Some(text.as_str()) } else { None });
        match (texts.collect::<Option<Vec<_>>>(), runs.first()) {
            (Some(texts), _) => ExpectedText::of(&texts).map_or(Self::Varies, Self::Text),
            (None, Some(Content::Digest(digest))) if runs.iter().all(|other| *other == runs[0]) => {
                Self::Digest(digest.clone())
            }
            _ => Self::Varies,
        }
    }

    fn difference(&self, name: &str, found: Option<&Content>, run: Run) -> Option<Difference> {
        let whole = |what: &str| Some(Difference { description: format!("{name} {what}"), needed_tolerance: None });
        match (self, found) {
            (_, None) => whole("is missing"),
            (Self::Varies, _) => None,
            (Self::Digest(expected), Some(Content::Digest(digest))) if expected == digest => None,
            (Self::Text(expected), Some(Content::Text(text))) if expected.lines() == text.lines().count() => {
                expected.difference(name, text, run)
            }
            (Self::Text(_), Some(Content::Text(_))) => whole("has another number of lines"),
            _ => whole("has other bytes"),
        }
    }
}
