//! The findings of all runs, with one row for a rule at a place in the source.

use rustc_hash::FxHashMap;

use super::Report;
use crate::advise::Finding;
use crate::profile::RowId;
use crate::report::findings::place;

pub struct SharedFinding<'a> {
    pub rule: &'static str,
    /// As the first run that has it names it.
    pub place: String,
    /// An index into the comparison's rows.
    pub row: Option<usize>,
    /// For each side.
    pub found: Vec<Option<Found<'a>>>,
}

#[derive(Clone, Copy)]
pub struct Found<'a> {
    /// The first of the run's. The other machine loops of the source loop add only their gain.
    pub finding: &'a Finding,
    pub gain_s: Option<f64>,
    /// In the run's own list.
    rank: usize,
}

impl SharedFinding<'_> {
    /// The side that ranks it highest, whose words stand for all.
    pub fn speaker(&self) -> Option<(usize, Found<'_>)> {
        let all = self.found.iter().enumerate().filter_map(|(side, found)| Some((side, (*found)?)));
        all.min_by_key(|(_, found)| found.rank)
    }
}

/// Each run's first finding comes before any run's second, and then the larger gain.
pub fn of<'a>(report: &Report<'a>) -> Vec<SharedFinding<'a>> {
    let (sides, rows) = (&report.comparison.sides, &report.comparison.rows);
    let mut all: Vec<SharedFinding> = Vec::new();
    for (side, advice) in (report.advice)().iter().enumerate() {
        let row_of = rows_of_parts(report, side);
        for (rank, finding) in advice.findings.iter().enumerate() {
            let row = finding.function.and_then(|function| row_of.get(&(function, finding.in_loop))).copied();
            let (rule, place) = (finding.rule, place(sides[side].typical(), finding));
            // A function can have a wait or a line of Python at each of its lines.
            let is_loop = row.is_some_and(|row| rows[row].is_loop());
            let is_same =
                |known: &SharedFinding| (known.rule, known.row) == (rule, row) && (is_loop || known.place == place);
            let index = all.iter().position(is_same).unwrap_or_else(|| {
                all.push(SharedFinding { rule, place, row, found: vec![None; sides.len()] });
                all.len() - 1
            });
            let found = all[index].found[side].get_or_insert(Found { finding, gain_s: None, rank });
            found.gain_s = found.gain_s.into_iter().chain(finding.gain_s).reduce(|sum, gain_s| sum + gain_s);
        }
    }
    let rank = |shared: &SharedFinding| shared.speaker().map(|(_, found)| found.rank);
    let gain_s = |shared: &SharedFinding| shared.found.iter().filter_map(|found| (*found)?.gain_s).fold(0.0, f64::max);
    all.sort_by(|a, b| rank(a).cmp(&rank(b)).then(gain_s(b).total_cmp(&gain_s(a))));
    all
}

/// An inlined function's outermost loop is a part of the function's row too. The loop's own row counts.
fn rows_of_parts(report: &Report, side: usize) -> FxHashMap<RowId, usize> {
    let mut row_of = FxHashMap::default();
    for (index, row) in report.comparison.rows.iter().enumerate() {
        let parts = row.cells[side].iter().flat_map(|cell| &cell.parts);
        row_of.extend(parts.filter(|(_, found)| found.is_some() == row.is_loop()).map(|&part| (part, index)));
    }
    row_of
}
