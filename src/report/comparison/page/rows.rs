//! The rows of a comparison's page: the hottest, in the order of what is at stake.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::compare::{Change, Comparison, Row};
use crate::report::comparison::{Metric, metrics, words};
use crate::report::mark::Mark;
use crate::report::page::Rounded;

/// Rows times sides.
const MOST_CELLS: usize = 10_000;

/// A helper with a loop can be inlined a thousand times.
const MOST_PARTS: usize = 20;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Rows<'a> {
    /// Those with the most seconds at stake first.
    rows: Vec<PageRow<'a>>,
    omitted: usize,
    /// Where each of the comparison's rows is in `rows`.
    #[serde(skip)]
    pub positions: FxHashMap<usize, usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct PageRow<'a> {
    /// For a loop, those of its function.
    name: &'a str,
    full_name: &'a str,
    module: Option<&'a str>,
    place: String,
    #[serde(rename = "loop")]
    is_loop: bool,
    /// For a loop, the index of the loop around it or of its function.
    parent: Option<usize>,
    /// Whether it holds several source loops that some build made into one.
    group: bool,
    waiting: bool,
    /// Whether it is no code, but the time in which no thread was on a CPU.
    idle: bool,
    /// Whether it has next to no samples in any run.
    faint: bool,
    /// By side. Null where no sampled code matches.
    cells: Vec<Option<PageCell<'a>>>,
    /// By side, against the reference: with the loops inside it, and without.
    changes: Vec<Option<[PageChange<'a>; 2]>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct PageCell<'a> {
    /// One for each of `metrics`.
    values: Vec<Option<Rounded>>,
    #[serde(skip_serializing_if = "Mark::is_exact")]
    #[cfg_attr(test, ts(as = "Option<Mark>", optional))]
    mark: Mark,
    /// The shortest and the longest wall time of the repeats: with the loops inside it, and without.
    spreads: [[Rounded; 2]; 2],
    /// Against ideal scaling: with the loops inside it, and without.
    losses: Option<[PageChange<'a>; 2]>,
    /// Hottest first: a key of the side's `code.functions` if the page holds its listing, a machine loop's id, a label
    /// and the wall time.
    parts: Vec<(usize, Option<usize>, String, Rounded)>,
    omitted_parts: usize,
    /// For a loop that is faster or slower than the reference's: how its machine code differs, as "FMA lost".
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    code_changes: Option<&'a [String]>,
    /// For a loop whose cause is not the reference's, as "memory latency → computation".
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    cause_change: Option<String>,
}

/// Seconds, per cent, the noise in seconds, the verdict, and the code that work moved to or from.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Change"))]
pub struct PageChange<'a>(
    Rounded,
    Option<Rounded>,
    Rounded,
    #[cfg_attr(test, ts(type = r#""faster" | "slower" | "noise" | "unmatched" | "moved""#))] &'static str,
    Option<&'a str>,
);

impl<'a> PageChange<'a> {
    pub fn of(change: &'a Change) -> Self {
        let Change { seconds, pct, noise_s, verdict } = change;
        Self(
            Rounded(*seconds),
            pct.map(Rounded),
            Rounded(*noise_s),
            words::verdict(verdict),
            words::moved_with(verdict),
        )
    }
}

impl<'a> Rows<'a> {
    pub fn of(comparison: &Comparison, rows: &[&'a Row], metrics: &[Metric]) -> Self {
        let around = |index: usize| rows[index].parent.or(rows[index].function);
        let mut hottest: Vec<(f64, usize)> = rows.iter().map(|row| row.most_time_s()).zip(0..).collect();
        hottest.sort_by_cached_key(|row| Reverse(OrderedFloat(row.0)));
        let mut is_shown = vec![false; rows.len()];
        for &(_, index) in hottest.iter().take(MOST_CELLS / comparison.sides.len()) {
            std::iter::successors(Some(index), |&index| around(index)).for_each(|index| is_shown[index] = true);
        }
        let mut order = comparison.ranking(rows);
        order.retain(|&index| is_shown[index]);
        let positions: FxHashMap<usize, usize> = order.iter().copied().zip(0..).collect();

        let describe = |&index: &usize| {
            let row = rows[index];
            let function = row.function.map_or(row, |function| rows[function]);
            PageRow {
                name: &function.name,
                full_name: &function.full_name,
                module: row.module.as_deref(),
                place: words::place(row),
                is_loop: row.is_loop(),
                parent: around(index).map(|outer| positions[&outer]),
                group: row.is_group,
                waiting: row.waiting,
                idle: row.is_idle,
                faint: row.is_faint(),
                cells: (0..row.cells.len()).map(|side| page_cell(comparison, row, side, metrics)).collect(),
                changes: row
                    .changes
                    .iter()
                    .map(|changes| Some(changes.as_ref()?.each_ref().map(PageChange::of)))
                    .collect(),
            }
        };
        Self { rows: order.par_iter().map(describe).collect(), omitted: rows.len() - order.len(), positions }
    }
}

fn page_cell<'a>(comparison: &Comparison, row: &'a Row, side: usize, metrics: &[Metric]) -> Option<PageCell<'a>> {
    let (profile, cell) = (comparison.sides[side].typical(), row.cells[side].as_ref()?);
    let spreads = [cell.wall_s(), cell.spread(|metrics| Some(metrics.exclusive_wall_s))?];
    let parts = cell.parts.iter().take(MOST_PARTS).map(|&part @ (function, index)| {
        let id = index.map(|index| profile.functions[function].loops[index].id);
        (function, id, words::part(profile, part), Rounded(profile.metrics(part).wall_s))
    });
    Some(PageCell {
        values: metrics.iter().map(|metric| metric.in_row(row, side).map(Rounded)).collect(),
        mark: metrics::mark(cell),
        spreads: spreads.map(|spread| [spread.min, spread.max].map(Rounded)),
        losses: cell.efficiency.as_ref().map(|efficiency| efficiency.losses.each_ref().map(PageChange::of)),
        code_changes: Some(&cell.code_changes[..]).filter(|changes| !changes.is_empty()),
        cause_change: words::cause_change(cell),
        parts: parts.collect(),
        omitted_parts: cell.parts.len().saturating_sub(MOST_PARTS),
    })
}
