//! A text of the baseline's, and which of its numbers are results and which are times.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{
    columns, digits, fields, is_a_number, is_a_percentage, is_not_finite, is_whole, label, numbers, paired_numbers,
    relative_difference,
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

/// Of a field. For each of its numbers, the relative spread that rounding gives it, which is 0 if it is the same in each
/// run, or `None` if it varies freely. A field whose other text varies has only one `None`.
type Variation = Vec<Option<f64>>;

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
            for (at, _) in variations.iter().flatten().enumerate().filter(|(_, found)| found.contains(&None)) {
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
            (0..fields.len()).filter(|&at| is_a_number(fields[at])).any(|at| {
                let allowances = self.allowances(number, &fields, at).into_iter().flatten();
                let mut compared = numbers(fields[at]).zip(allowances).filter(|(_, allowance)| allowance.is_some());
                compared
                    .any(|(found, _)| test(found) && (digits(found) > FEW_DIGITS || !is_said_to_be_a_time(&fields, at)))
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
            let allowances = self.allowances(number, old, at)?;
            let Some(numbers) = paired_numbers(old[at], new[at]) else { return Some(other_text()) };
            let is_about_threads = |numbers: &[&str; 2]| {
                run.threads.is_some_and(|counts| *numbers == counts.map(|count| count.to_string()))
                    && old.iter().any(|field| field.to_lowercase().contains("thread"))
            };
            let unexplained = numbers.zip(allowances).filter(|(numbers, _)| {
                numbers[0] != numbers[1] && !is_about_threads(numbers) && !run.pace.explains(old, at, *numbers)
            });
            largest(unexplained.filter_map(|([old, new], allowance)| {
                let (needed_tolerance, allowance) = (relative_difference([old, new]), allowance?);
                let is_beyond = needed_tolerance.is_none_or(|needed| needed > allowance);
                is_beyond.then(|| Difference { description: format!("has {new} for {old}"), needed_tolerance })
            }))
        };
        largest((0..old.len()).filter(|&at| old[at] != new[at]).filter_map(of_field))
    }

    /// How far each number of a field may differ whatever the tolerance. `None` for a number or a field that is left out.
    fn allowances(&self, number: usize, fields: &[&str], at: usize) -> Option<Vec<Option<f64>>> {
        let variations = self.varying.get(&number).map_or(Some(&[][..]), Option::as_deref)?;
        let spreads = variations.get(at).cloned().unwrap_or_else(|| numbers(fields[at]).map(|_| Some(0.0)).collect());
        let is_like_one_that_varies = || {
            let table = self.tables.get(number).copied().flatten();
            self.labels.contains(&label(fields, at))
                || table.is_some_and(|table| self.columns.contains(&(table, fields.len() - at)))
                || is_a_percentage(fields, at) && variations.iter().any(|other| other.contains(&None))
        };
        let is_doubtful = spreads.contains(&None)
            || is_a_time_of_day(fields[at])
            || is_a_number(fields[at]) && is_like_one_that_varies();
        let of_number = |(found, spread): (&str, Option<f64>)| {
            spread.filter(|_| !is_doubtful || digits(found) > FEW_DIGITS).map(|spread| ROUNDING_MARGIN * spread)
        };
        let all = Vec::from_iter(numbers(fields[at]).zip(spreads).map(of_number));
        (!is_doubtful || all.iter().any(Option::is_some)).then_some(all)
    }
}

/// Unlike a parameter that a program repeats.
pub fn looks_computed(number: &str) -> bool {
    let mantissa = number.split(char::is_alphabetic).next().unwrap_or(number);
    !is_whole(number) && digits(mantissa.trim_end_matches(['0', '.'])) > FEW_DIGITS
}

fn variations(runs: &[Vec<&str>]) -> Option<Vec<Variation>> {
    let first = runs.first().filter(|first| runs.iter().all(|run| run.len() == first.len()))?;
    let of_field = |at: usize| {
        let mut spreads = Vec::from_iter(numbers(first[at]).map(|_| Some(0.0_f64)));
        for run in runs.iter().filter(|run| run[at] != first[at]) {
            let Some(pairs) = paired_numbers(first[at], run[at]) else { return vec![None] };
            for (spread, pair) in spreads.iter_mut().zip(pairs).filter(|(_, [old, new])| old != new) {
                let found = relative_difference(pair).filter(|&found| found < MOST_ROUNDING);
                *spread = spread.zip(found).map(|(most, found)| most.max(found));
            }
        }
        // Seconds since 1970 vary as little as rounding does.
        let has_a_clock = !spreads.contains(&None) && is_said_to_be_a_time(first, at);
        spreads.into_iter().map(|spread| spread.filter(|&spread| spread == 0.0 || !has_a_clock)).collect()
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
