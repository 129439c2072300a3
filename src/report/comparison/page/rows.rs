//! The rows of a comparison's page: the hottest, in the order of what is at stake.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::compare::{Cell, Change, Comparison, Row, Side, Spread};
use crate::report::comparison::{Metric, metrics, words};
use crate::report::page::Short;

/// Rows times sides.
const MOST_CELLS: usize = 10_000;

/// A helper with a loop can be inlined a thousand times.
const MOST_PARTS: usize = 20;

#[derive(Serialize)]
pub struct Rows<'a> {
    rows: Vec<PageRow<'a>>,
    omitted: usize,
}

#[derive(Serialize)]
struct PageRow<'a> {
    name: &'a str,
    full_name: &'a str,
    module: Option<&'a str>,
    place: String,
    #[serde(rename = "loop")]
    is_loop: bool,
    parent: Option<usize>,
    group: bool,
    waiting: bool,
    cells: Vec<Option<PageCell<'a>>>,
    changes: Vec<Option<[PageChange<'a>; 2]>>,
}

#[derive(Serialize)]
struct PageCell<'a> {
    values: Vec<Option<Short>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    mark: &'static str,
    spread: [Short; 2],
    losses: Option<[PageChange<'a>; 2]>,
    /// A machine function's index, a machine loop's id, a label and the wall time.
    parts: Vec<(usize, Option<usize>, String, Short)>,
    omitted_parts: usize,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    code_changes: &'a [String],
}

/// Seconds, per cent, the noise, the verdict, and the code that work moved to or from.
#[derive(Serialize)]
pub struct PageChange<'a>(Short, Option<Short>, Short, &'static str, Option<&'a str>);

impl<'a> PageChange<'a> {
    pub fn of(change: &'a Change) -> Self {
        let Change { seconds, pct, noise_s, verdict } = change;
        Self(Short(*seconds), pct.map(Short), Short(*noise_s), words::verdict(verdict), words::moved_with(verdict))
    }
}

impl<'a> Rows<'a> {
    pub fn of(comparison: &Comparison, rows: &'a [Row], metrics: &[Metric]) -> Self {
        let around = |index: usize| rows[index].parent.or(rows[index].function);
        let mut hottest: Vec<(f64, usize)> = rows.iter().map(Row::most_time_s).zip(0..).collect();
        hottest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut is_shown = vec![false; rows.len()];
        for &(_, index) in hottest.iter().take(MOST_CELLS / comparison.sides.len()) {
            std::iter::successors(Some(index), |&index| around(index)).for_each(|index| is_shown[index] = true);
        }
        let mut order = comparison.ranking(rows);
        order.retain(|&index| is_shown[index]);
        let positions: FxHashMap<usize, usize> = order.iter().copied().zip(0..).collect();

        let describe = |&index: &usize| {
            let row = &rows[index];
            let function = row.function.map_or(row, |function| &rows[function]);
            let cells = row.cells.iter().zip(&comparison.sides);
            PageRow {
                name: &function.name,
                full_name: &function.full_name,
                module: row.module.as_deref(),
                place: words::place(row),
                is_loop: row.is_loop(),
                parent: around(index).map(|outer| positions[&outer]),
                group: row.is_group,
                waiting: row.waiting,
                cells: cells.map(|(own, side)| Some(cell(comparison, own.as_ref()?, side, metrics))).collect(),
                changes: row
                    .changes
                    .iter()
                    .map(|changes| Some(changes.as_ref()?.each_ref().map(PageChange::of)))
                    .collect(),
            }
        };
        Self { rows: order.par_iter().map(describe).collect(), omitted: rows.len() - order.len() }
    }
}

fn cell<'a>(comparison: &Comparison, cell: &'a Cell, side: &Side, metrics: &[Metric]) -> PageCell<'a> {
    let (profile, wall_s) = (side.typical(), Spread::of(cell.repeats.iter().map(|own| own.metrics.wall_s)));
    let parts = cell.parts.iter().take(MOST_PARTS).map(|&part @ (function, index)| {
        let id = index.map(|index| profile.functions[function].loops[index].id);
        (function, id, words::part(profile, part), Short(profile.metrics(part).wall_s))
    });
    let efficiency = cell.efficiency.as_ref().filter(|_| comparison.is_scaling());
    PageCell {
        values: metrics.iter().map(|metric| metric.of(cell).map(Short)).collect(),
        mark: metrics::mark(cell),
        spread: [wall_s.min, wall_s.max].map(Short),
        losses: efficiency.map(|own| own.losses.each_ref().map(PageChange::of)),
        code_changes: &cell.code_changes,
        parts: parts.collect(),
        omitted_parts: cell.parts.len().saturating_sub(MOST_PARTS),
    }
}
