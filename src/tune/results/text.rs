//! A text of the baseline's, and which of its numbers are results and which are times.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{
    columns, differing_numbers, digits, fields, is_a_number, is_a_percentage, is_not_finite, label, relative_difference,
};
use super::times::{is_a_time_of_day, is_said_to_be_a_time};
use super::{Difference, Run, largest};

/// Beside others that vary, a number with no more digits can be equal in several runs by chance.
const FEW_DIGITS: usize = 4;

/// A number that varies by less among the baseline's runs is a result, as a sum is that threads take in any order.
const MOST_ROUNDING: f64 = 1e-5;

/// A few runs show only a part of such a number's range.
const ROUNDING_MARGIN: f64 = 30.0;

pub struct ExpectedText {
    /// Of the first run.
    lines: Vec<String>,
    /// By line, for those that vary. `None` if the number of fields does.
    varying: BTreeMap<usize, Option<Vec<Variation>>>,
    /// Of the fields that vary freely: their labels, and their tables with the column from the right.
    labels: BTreeSet<String>,
    columns: BTreeSet<(usize, usize)>,
    /// By line, the first line of its table. It is empty if nothing varies.
    tables: Vec<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Variation {
    /// Relative, and 0 for a field that is the same in each run.
    Rounding(f64),
    Free,
}

impl ExpectedText {
    /// `None` if the number of lines varies.
    pub fn of(runs: &[&str]) -> Option<Self> {
        let runs = Vec::from_iter(runs.iter().map(|text| Vec::from_iter(text.lines())));
        let first = runs.first().filter(|first| runs.iter().all(|run| run.len() == first.len()))?;
        let differs = |&number: &usize| runs.iter().any(|run| run[number] != first[number]);
        let of_line = |number: usize| (number, variations(&Vec::from_iter(runs.iter().map(|run| fields(run[number])))));
        let varying = BTreeMap::from_iter((0..first.len()).filter(differs).map(of_line));
        let tables = if varying.is_empty() { Vec::new() } else { tables(first) };
        let (mut labels, mut in_tables) = (BTreeSet::new(), BTreeSet::new());
        for (&number, variations) in &varying {
            let fields = fields(first[number]);
            for (at, _) in variations.iter().flatten().enumerate().filter(|(_, found)| **found == Variation::Free) {
                labels.extend(Some(label(&fields, at)).filter(|label| label.contains(char::is_alphabetic)));
                in_tables.extend(tables[number].map(|table| (table, fields.len() - at)));
            }
        }
        let lines = first.iter().map(|&line| line.to_owned()).collect();
        Some(Self { lines, varying, labels, columns: in_tables, tables })
    }

    pub fn lines(&self) -> usize {
        self.lines.len()
    }

    /// Whether a number that passes the test is compared, and is surely no time.
    pub fn has_a_result(&self, test: impl Fn(&str) -> bool) -> bool {
        self.lines.iter().enumerate().any(|(number, line)| {
            let fields = fields(line);
            (0..fields.len()).filter(|&at| is_a_number(fields[at]) && test(fields[at])).any(|at| {
                self.allowance(number, &fields, at).is_some()
                    && (digits(fields[at]) > FEW_DIGITS || !is_said_to_be_a_time(&fields, at))
            })
        })
    }

    /// The largest. The text has as many lines.
    pub fn difference(&self, name: &str, text: &str, run: Run) -> Option<Difference> {
        let pairs = self.lines.iter().zip(text.lines()).enumerate().filter(|(_, (old, new))| old != new);
        largest(pairs.filter_map(|(number, (old, new))| {
            let found = self.difference_in_line(number, [&fields(old), &fields(new)], run)?;
            Some(Difference { description: format!("line {} of {name} {}", number + 1, found.description), ..found })
        }))
    }

    fn difference_in_line(&self, number: usize, [old, new]: [&[&str]; 2], run: Run) -> Option<Difference> {
        let other_text = || Difference { description: "has other text".to_owned(), needed_tolerance: None };
        if old.len() != new.len() {
            return (self.varying.get(&number) != Some(&None)).then(other_text);
        }
        let of_field = |at: usize| {
            if is_not_finite(new[at]) && !is_not_finite(old[at]) {
                return Some(Difference { description: "has NaN or infinity".to_owned(), needed_tolerance: None });
            }
            let allowance = self.allowance(number, old, at)?;
            let Some(numbers) = differing_numbers(old[at], new[at]) else { return Some(other_text()) };
            let is_about_threads = |numbers: &[&str; 2]| {
                run.threads.is_some_and(|counts| *numbers == counts.map(|count| count.to_string()))
                    && old.iter().any(|field| field.to_lowercase().contains("thread"))
            };
            let unexplained =
                numbers.filter(|numbers| !is_about_threads(numbers) && !run.pace.explains(old, at, *numbers));
            largest(unexplained.filter_map(|[old, new]| {
                let needed_tolerance = relative_difference([old, new]);
                let is_beyond = needed_tolerance.is_none_or(|needed| needed > allowance);
                is_beyond.then(|| Difference { description: format!("has {new} for {old}"), needed_tolerance })
            }))
        };
        largest((0..old.len()).filter(|&at| old[at] != new[at]).filter_map(of_field))
    }

    /// How far a field may differ whatever the tolerance. `None` if it is left out.
    fn allowance(&self, number: usize, fields: &[&str], at: usize) -> Option<f64> {
        let variations = self.varying.get(&number).map_or(Some(&[][..]), Option::as_deref)?;
        let Variation::Rounding(spread) = variations.get(at).copied().unwrap_or(Variation::Rounding(0.0)) else {
            return None;
        };
        let is_like_one_that_varies = || {
            let table = self.tables.get(number).copied().flatten();
            self.labels.contains(&label(fields, at))
                || table.is_some_and(|table| self.columns.contains(&(table, fields.len() - at)))
                || is_a_percentage(fields, at) && variations.contains(&Variation::Free)
        };
        let is_left_out = is_a_time_of_day(fields[at])
            || is_a_number(fields[at]) && digits(fields[at]) <= FEW_DIGITS && is_like_one_that_varies();
        (!is_left_out).then_some(ROUNDING_MARGIN * spread)
    }
}

fn variations(runs: &[Vec<&str>]) -> Option<Vec<Variation>> {
    let first = runs.first().filter(|first| runs.iter().all(|run| run.len() == first.len()))?;
    let spread = |at: usize| {
        let mut others = runs.iter().filter(|run| run[at] != first[at]);
        others.try_fold(0.0, |most: f64, run| {
            let mut numbers = differing_numbers(first[at], run[at])?;
            numbers.try_fold(most, |most, numbers| Some(most.max(relative_difference(numbers)?)))
        })
    };
    let of_field = |at: usize| match spread(at) {
        Some(spread) if spread == 0.0 || spread < MOST_ROUNDING && !is_said_to_be_a_time(first, at) => {
            Variation::Rounding(spread)
        }
        _ => Variation::Free,
    };
    Some((0..first.len()).map(of_field).collect())
}

/// A table is a run of lines that end in equally many numbers, and at least two.
fn tables(lines: &[&str]) -> Vec<Option<usize>> {
    let widths = Vec::from_iter(lines.iter().map(|line| columns(&fields(line))));
    let mut all = Vec::new();
    for rows in widths.chunk_by(|a, b| a == b) {
        all.extend(std::iter::repeat_n((rows[0] >= 2).then_some(all.len()), rows.len()));
    }
    all
}
