//! The rows of source functions and source loops, with a cell for each side.

use std::cmp::Reverse;
use std::sync::Arc;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use super::matching::{Matched, Matching};
use super::{Cell, Change, Efficiency, Place, Row, Side, Verdict, trips};
use crate::profile::{LoopShape, Merged, RowId};

/// Only what has time in some run gets a row.
pub struct Table {
    pub rows: Vec<Row>,
    /// For each row of the matching.
    indices: Vec<Option<u32>>,
}

impl Table {
    pub fn index(&self, matched: u32) -> Option<usize> {
        self.indices[matched as usize].map(|index| index as usize)
    }

    /// The row itself, the loops around it and its function.
    pub fn holders(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| self.rows[index].parent.or(self.rows[index].function))
    }
}

/// What one run has of each row.
pub struct Column {
    pub figures: Vec<Merged>,
    /// Hottest first.
    pub parts: Vec<Vec<RowId>>,
}

pub fn build(matching: &Matching, sides: &[Side]) -> Table {
    let mut indices: Vec<Option<u32>> = vec![None; matching.rows];
    let mut count = 0;
    for run in &matching.runs {
        for row in run
            .parts()
            .filter(|&part| run.profile.metrics(part).cpu_s > 0.0)
            .flat_map(|part| [run.function_of(part), run.row_of(part)])
        {
            if indices[row as usize].is_none() {
                indices[row as usize] = Some(count);
                count += 1;
            }
        }
    }
    let mut table = Table { rows: Vec::new(), indices };
    let columns: Vec<Column> = matching.runs.par_iter().map(|run| column(run, &table, count as usize)).collect();
    // A side's typical run speaks for it, so it is asked first.
    let order: Vec<usize> = sides.iter().map(Side::typical_run).chain(0..columns.len()).collect();
    let row = |index: usize| {
        let having = order.iter().map(|&run| (&matching.runs[run], columns[run].parts[index].as_slice()));
        let mut row = describe(having.filter(|(_, parts)| !parts.is_empty()), &table, index)?;
        let shape = |run: usize| shape(&matching.runs[run], &columns[run].parts[index]);
        let is_loop = row.is_loop();
        fill(&mut row, index, &columns, sides, |run| is_loop.then(|| shape(run)).flatten());
        Some(row)
    };
    table.rows = (0..count as usize).into_par_iter().filter_map(row).collect();
    break_cycles(&mut table.rows);
    table
}

fn column(run: &Matched, table: &Table, count: usize) -> Column {
    let mut parts: Vec<Vec<RowId>> = vec![Vec::new(); count];
    for part in run.parts() {
        let function = run.function_of(part);
        // A function's parts are its machine functions, and its outermost loops in other machine functions.
        let is_outermost = run.around(part).all(|outer| run.function_of(outer) != function);
        let rows = [part.1.map(|_| run.row_of(part)), is_outermost.then_some(function)];
        rows.into_iter().flatten().filter_map(|row| table.index(row)).for_each(|index| parts[index].push(part));
    }
    for parts in &mut parts {
        let heat = |part: RowId| [run.profile.metrics(part).wall_s, run.profile.metrics(part).cpu_s];
        parts.sort_by_cached_key(|&part| Reverse(heat(part).map(OrderedFloat)));
    }
    // A remainder loop does its work even if no sample lands in it.
    let rows_of = |part| match run.profile.metrics(part).cpu_s > 0.0 || run.profile.metrics(part).work.is_some() {
        true => run.rows_of(part).into_iter().filter_map(|row| table.indices[row as usize]).collect(),
        false => Vec::new(),
    };
    let mut figures = run.profile.merge(count, rows_of);
    for (index, (Merged { metrics, .. }, parts)) in figures.iter_mut().zip(&parts).enumerate() {
        // The parts of an inlined function are loops too.
        let is_loop = parts.first().is_some_and(|&part| table.index(run.function_of(part)) != Some(index));
        metrics.trips = (is_loop && metrics.work.is_some()).then(|| trips::of_loop(run, parts)).flatten();
    }
    Column { figures, parts }
}

/// A row without cells, from the runs that have it.
fn describe<'m>(
    having: impl Iterator<Item = (&'m Matched<'m>, &'m [RowId])> + Clone,
    table: &Table,
    index: usize,
) -> Option<Row> {
    let claim = |run: &'m Matched, (function, found): RowId| {
        let owner = found.filter(|_| !run.by_symbol[function]).map(|found| run.loops[function][found].owner as usize);
        &run.claims[owner.unwrap_or(function)]
    };
    // A run with lines or names describes it better than an earlier one without.
    let (run, parts) = having.clone().min_by_key(|&(run, parts)| {
        let claim = claim(run, parts[0]);
        (claim.declaration.is_none(), claim.name.is_empty())
    })?;
    let (part, own) = (parts[0], claim(run, parts[0]));
    let machine_function = &run.profile.functions[part.0];
    let name = match own.signature {
        _ if own.name.is_empty() => &machine_function.short_name,
        Some(signature) if signature.ends_with("@plt") => &machine_function.short_name,
        _ => own.name,
    };
    // Template instances have no signature in common.
    let mut signatures =
        having.clone().flat_map(|(run, parts)| parts.iter().filter_map(move |&part| claim(run, part).signature));
    let full_name = signatures.next().filter(|first| signatures.all(|other| other == *first)).unwrap_or(name);
    let function = table.index(run.function_of(part)).filter(|&function| function != index);
    let mut row = Row::new(name, full_name, machine_function.module_name());
    row.waiting = machine_function.waiting && !machine_function.user_code;
    if function.is_none() {
        row.place = own.declaration.clone().map(|at| Place { file: at.file, first_line: at.line, last_line: at.line });
        return Some(row);
    }

    let source_loop =
        |run: &Matched, (function, found): RowId| found.map(|found| run.loops[function][found].source_loop);
    let ran = |run: &'m Matched, parts: &'m [RowId]| {
        parts.iter().copied().filter(move |&part| run.profile.metrics(part).cpu_s > 0.0)
    };
    let shape = |(function, found): RowId| Some(&run.profile.functions[function].loops[found?].shape);
    let members = ran(run, parts).filter(|&other| source_loop(run, other) != source_loop(run, part));
    let sources = std::iter::once(part).chain(members).filter_map(|part| shape(part)?.source.as_ref());
    for source in sources {
        let (file, first_line, last_line) = (source.file.clone(), source.first_line, source.last_line);
        let place = row.place.get_or_insert(Place { file, first_line, last_line });
        if place.file == source.file {
            (place.first_line, place.last_line) = (place.first_line.min(first_line), place.last_line.max(last_line));
        }
    }
    row.function = function;
    row.parent =
        run.rows_of(part).get(1).and_then(|&outer| table.index(outer)).filter(|&outer| Some(outer) != function);
    row.header = shape(part).filter(|_| row.place.is_none()).map(|shape| shape.header.0);
    row.is_group = having
        .into_iter()
        .any(|(run, parts)| ran(run, parts).any(|other| source_loop(run, other) != source_loop(run, parts[0])));
    Some(row)
}

/// One copy of two loops can be interchanged and another not, and then each is inside the other.
fn break_cycles(rows: &mut [Row]) {
    for index in 0..rows.len() {
        let around = std::iter::successors(rows[index].parent, |&outer| rows[outer].parent);
        if around.take(rows.len()).any(|outer| outer == index) {
            rows[index].parent = None;
        }
    }
}

fn shape(run: &Matched, parts: &[RowId]) -> Option<Box<LoopShape>> {
    let loops = parts.iter().filter_map(|&(function, found)| Some(&run.profile.functions[function].loops[found?]));
    let mut shape = Box::new(loops.clone().next()?.shape.clone());
    let weighted = loops.filter_map(|found| Some((found.shape.vectorized_pct?, found.metrics.cpu_s)));
    let (sum, cpu_s) = weighted.fold((0.0, 0.0), |sum, (pct, cpu_s)| (sum.0 + pct * cpu_s, sum.1 + cpu_s));
    // Of several copies that have no samples, it is not known which one runs.
    shape.vectorized_pct = (cpu_s > 0.0).then(|| sum / cpu_s);
    Some(shape)
}

/// Gives a row its cells and its changes. `columns` has every run.
pub fn fill(
    row: &mut Row,
    index: usize,
    columns: &[Column],
    sides: &[Side],
    shape: impl Fn(usize) -> Option<Box<LoopShape>>,
) {
    row.cells.reserve_exact(sides.len());
    row.changes.reserve_exact(sides.len());
    for side in sides {
        let own = &columns[side.first_run..][..side.repeats.len()];
        let cell = own.iter().any(|column| !column.parts[index].is_empty()).then(|| Cell {
            parts: columns[side.typical_run()].parts[index].clone(),
            shape: shape(side.typical_run()),
            ..Cell::of(own.iter().map(|column| column.figures[index].clone()).collect())
        });
        row.push(sides, cell);
    }
}

impl Row {
    /// Adds the next side's cell, with its efficiency and its changes.
    pub(super) fn push(&mut self, sides: &[Side], cell: Option<Cell>) {
        let side = &sides[self.cells.len()];
        let efficiency = cell.as_ref().zip(side.scaling).map(|(cell, scaling)| {
            let baseline = self.cells.get(scaling.baseline).map_or(Some(cell), Option::as_ref);
            Efficiency::of(cell, baseline, scaling.ideal_speedup, side.period_s())
        });
        let changes = self.cells.first().filter(|reference| reference.is_some() || cell.is_some()).map(|reference| {
            let before = reference.as_ref().map(|cell| cell.measures(sides[0].period_s())).unwrap_or_default();
            let now = cell.as_ref().map(|cell| cell.measures(side.period_s())).unwrap_or_default();
            [0, 1].map(|kind| {
                let change = Change::between(&before[kind], &now[kind]);
                // A run that is never idle does not lack any code.
                match change.verdict {
                    Verdict::Unmatched if self.is_idle => {
                        Change { verdict: Verdict::by_sign(change.seconds), ..change }
                    }
                    _ if reference.is_some() && cell.is_some() => change,
                    _ => Change { verdict: Verdict::Unmatched, ..change },
                }
            })
        });
        self.cells.push(cell.map(|cell| Cell { efficiency, ..cell }));
        self.changes.push(changes);
    }

    pub(super) fn new(name: &str, full_name: &str, module: Option<String>) -> Self {
        Self {
            name: name.into(),
            full_name: full_name.into(),
            module: module.map(Arc::from),
            place: None,
            function: None,
            parent: None,
            header: None,
            is_group: false,
            waiting: false,
            is_idle: false,
            cells: Vec::new(),
            changes: Vec::new(),
        }
    }
}
