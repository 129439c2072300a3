//! The JSON of a comparison. Scripts rely on it: a field may be added, and never changed or removed.

use std::borrow::Cow;
use std::cmp::Reverse;

use ordered_float::OrderedFloat;
use rayon::prelude::*;
use serde::Serialize;

use super::metrics::{CAUSES, Metric};
use super::{Report, View, setup, words};
use crate::compare::{Cell, Change, Comparison, Row, Side, category_times};
use crate::profile::{Profile, RowId};
use crate::report::columns::{Unit, rounded};
use crate::report::findings_json::FindingJson;
use crate::report::json::{Fields, SCHEMA};
use crate::report::wall_clock::{self, ComparedTime};

#[derive(Serialize)]
struct SideJson<'a> {
    name: &'a str,
    threads: usize,
    asked_threads: Option<usize>,
    wall_s: f64,
    wall_min_s: f64,
    wall_max_s: f64,
    repeats: usize,
    cpu_s: f64,
    idle_s: f64,
    flops: Option<u64>,
    gflops: Option<f64>,
    estimated: Option<bool>,
    partial: Option<bool>,
    change: Option<ChangeJson<'a>>,
    speedup: Option<f64>,
    baseline: Option<usize>,
    efficiency: Option<f64>,
    lost_s: Option<f64>,
    loss: Option<Fields<&'static str>>,
    categories: Fields<String>,
    folder: Cow<'a, str>,
    findings: Vec<FindingJson<'a>>,
}

#[derive(Serialize)]
struct RowJson<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    module: Option<&'a str>,
    runs: Vec<Option<CellJson<'a>>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Head<'a> {
    Function { name: &'a str, file: Option<&'a str>, line: Option<u32> },
    Loop { function: &'a str, file: Option<&'a str>, first_line: Option<u32>, last_line: Option<u32>, group: bool },
}

#[derive(Serialize)]
struct CellJson<'a> {
    #[serde(flatten)]
    metrics: Fields<&'static str>,
    wall_min_s: f64,
    wall_max_s: f64,
    change: Option<ChangeJson<'a>>,
    exclusive_change: Option<ChangeJson<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    code_changes: &'a [String],
    #[serde(flatten)]
    cause: Option<CauseJson>,
    parts: Vec<PartJson<'a>>,
}

/// Only a loop has these.
#[derive(Serialize)]
struct CauseJson {
    cause: Option<&'static str>,
    former_cause: Option<&'static str>,
}

#[derive(Serialize)]
struct ChangeJson<'a> {
    seconds: f64,
    pct: Option<f64>,
    noise_s: f64,
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_with: Option<&'a str>,
}

#[derive(Serialize)]
struct PartJson<'a> {
    function: &'a str,
    loop_id: Option<usize>,
    address: Option<u64>,
    first_line: Option<u32>,
    last_line: Option<u32>,
    wall_s: f64,
}

fn short(value: f64) -> f64 {
    rounded(value, 7)
}

pub fn json(report: &Report, view: &View) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Document<'a> {
        schema: u32,
        kind: &'static str,
        name: String,
        scaling: Option<&'static str>,
        warnings: Vec<&'a str>,
        runs: Vec<SideJson<'a>>,
        differences: Vec<setup::Setting>,
        regions: Vec<ComparedTime>,
        waits: Vec<ComparedTime>,
    }
    let comparison = report.comparison;
    let mut bytes = serde_json::to_vec_pretty(&Document {
        schema: SCHEMA,
        kind: "comparison",
        name: report.title(),
        scaling: words::scaling(comparison),
        warnings: report.warnings(),
        runs: runs(report),
        differences: setup::settings(report).into_iter().filter(setup::Setting::differs).collect(),
        regions: wall_clock::compared_regions(&comparison.sides),
        waits: wall_clock::compared(&comparison.sides),
    })?;
    let symbols = view.by_symbol.then(|| comparison.symbols());
    let (loops, functions) = symbols.as_ref().unwrap_or(&comparison.rows).iter().partition(|row| row.is_loop());

    // One row a line, since indenting every figure of thousands of rows doubles the size.
    bytes.truncate(bytes.len() - "\n}".len());
    for (key, rows) in [("functions", functions), ("loops", loops)] {
        bytes.extend(format!(",\n  \"{key}\": [").bytes());
        for (index, line) in lines(comparison, rows)?.iter().enumerate() {
            bytes.extend(if index == 0 { "\n    " } else { ",\n    " }.bytes());
            bytes.extend_from_slice(line);
        }
        bytes.extend(b"\n  ]");
    }
    bytes.extend(b"\n}\n");
    Ok(bytes)
}

fn runs<'a>(report: &Report<'a>) -> Vec<SideJson<'a>> {
    let (comparison, advice) = (report.comparison, (report.advice)());
    let (reference, categories) = (&comparison.sides[0], category_times(&comparison.sides));
    let run = |(index, side): (usize, &'a Side)| {
        let causes =
            |loss| Fields(CAUSES.iter().map(|cause| (cause.key, Some((cause.seconds)(loss)), Unit::Seconds)).collect());
        let work = side.work();
        SideJson {
            name: &side.name,
            threads: side.workers,
            asked_threads: side.asked_workers,
            wall_s: short(side.wall_s.median),
            wall_min_s: short(side.wall_s.min),
            wall_max_s: short(side.wall_s.max),
            repeats: side.repeats.len(),
            cpu_s: short(side.median(|profile| profile.cpu_s)),
            idle_s: short(side.median(|profile| profile.idle_s)),
            flops: work.as_ref().map(|work| work.flops.round() as u64),
            gflops: work.as_ref().map(|work| short(work.gflops)),
            estimated: work.as_ref().map(|work| work.estimated),
            partial: work.as_ref().map(|work| work.partial),
            change: side.change.as_ref().map(change),
            speedup: side.speedup(reference).map(short),
            baseline: side.scaling.map(|scaling| scaling.baseline),
            efficiency: side.efficiency().map(short),
            lost_s: side.lost_s().map(short),
            loss: side.loss.as_ref().map(causes),
            categories: Fields(
                categories
                    .iter()
                    .map(|times| (times.category.to_string(), Some(times.pct[index]), Unit::Percent))
                    .collect(),
            ),
            folder: report.folder(index).to_string_lossy(),
            findings: advice[index].findings.iter().map(|finding| FindingJson::of(finding, side.typical())).collect(),
        }
    };
    comparison.sides.iter().enumerate().map(run).collect()
}

/// Hottest first.
fn lines(comparison: &Comparison, rows: Vec<&Row>) -> serde_json::Result<Vec<Vec<u8>>> {
    let mut rows: Vec<(f64, &Row)> = rows.into_iter().map(|row| (row.most_time_s(), row)).collect();
    rows.sort_by_cached_key(|row| Reverse(OrderedFloat(row.0)));
    let metrics: Vec<Metric> = Metric::all().collect();
    let line = |&(_, row): &(f64, &Row)| {
        let (file, first_line) = row.place.as_ref().map(|at| (&*at.file, at.first_line)).unzip();
        let last_line = row.place.as_ref().map(|at| at.last_line);
        let head = match row.function.map(|function| &comparison.rows[function]) {
            Some(function) => {
                Head::Loop { function: &function.full_name, file, first_line, last_line, group: row.is_group }
            }
            None => Head::Function { name: &row.full_name, file, line: first_line },
        };
        let sides = comparison.sides.iter().zip(&row.cells).zip(&row.changes);
        let runs = sides.map(|((side, cell), changes)| {
            Some(cell_json(side, cell.as_ref()?, changes.as_ref(), &metrics, row.is_loop()))
        });
        serde_json::to_vec(&RowJson { head, module: row.module.as_deref(), runs: runs.collect() })
    };
    rows.par_iter().map(line).collect()
}

fn cell_json<'a>(
    side: &Side<'a>,
    cell: &'a Cell,
    changes: Option<&'a [Change; 2]>,
    metrics: &[Metric],
    is_loop: bool,
) -> CellJson<'a> {
    let metrics = metrics.iter().filter(|metric| is_loop || !metric.loops_only());
    let wall_s = cell.wall_s();
    CellJson {
        metrics: Fields(metrics.map(|metric| (metric.key, metric.of(cell), metric.unit)).collect()),
        wall_min_s: short(wall_s.min),
        wall_max_s: short(wall_s.max),
        change: changes.map(|[inclusive, _]| change(inclusive)),
        exclusive_change: changes.map(|[_, exclusive]| change(exclusive)),
        code_changes: &cell.code_changes,
        cause: is_loop.then(|| CauseJson {
            cause: cell.cause.map(|cause| cause.name()),
            former_cause: cell.former_cause.map(|cause| cause.name()),
        }),
        parts: cell.parts.iter().map(|&part| part_json(side.typical(), part)).collect(),
    }
}

fn change(change: &Change) -> ChangeJson<'_> {
    ChangeJson {
        seconds: short(change.seconds),
        pct: change.pct.map(short),
        noise_s: short(change.noise_s),
        verdict: words::verdict(&change.verdict),
        moved_with: words::moved_with(&change.verdict),
    }
}

fn part_json<'a>(profile: &'a Profile, (function, index): RowId) -> PartJson<'a> {
    let function = &profile.functions[function];
    let found = index.map(|index| &function.loops[index]);
    let source = found.and_then(|found| found.shape.source.as_ref());
    let entry = || Some(function.structure.as_ref()?.code.code.entry);
    PartJson {
        function: &function.name,
        loop_id: found.map(|found| found.id),
        address: found.map(|found| found.shape.header).or_else(entry).map(|address| address.0),
        first_line: source.map(|source| source.first_line),
        last_line: source.map(|source| source.last_line),
        wall_s: short(found.map_or(&function.metrics, |found| &found.metrics).wall_s),
    }
}
