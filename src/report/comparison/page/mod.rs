//! The data of a comparison's page, cut down to a size that opens at once. `web/comparison.d.ts` is generated from it.

mod code;
mod findings;
mod reports;
mod rows;

use rayon::prelude::*;
use serde::Serialize;

use super::metrics::{CAUSES, Cause, Metric};
use super::setup::{self, Setting};
use super::{Report, View, words};
use crate::compare::{Side, category_times};
use crate::report::html;
use crate::report::mark::Mark;
use crate::report::wall_clock::{self, ComparedTime};
use code::Code;
use findings::PageFinding;
use reports::RunReport;
use rows::{PageChange, Rows};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ComparisonPage<'a> {
    #[cfg_attr(test, ts(type = r#""comparison""#))]
    kind: &'static str,
    name: String,
    /// Null unless the workers differ, or were meant to.
    #[cfg_attr(test, ts(type = r#""strong" | "weak" | null"#))]
    scaling: Option<&'static str>,
    /// Whether rows rank by the time lost to scaling, and not by their change.
    by_loss: bool,
    /// Whether the table opens on the symbols.
    by_symbol: bool,
    warnings: Vec<&'a str>,
    /// The first is the reference. Every list "by side" has this order.
    sides: Vec<PageSide<'a>>,
    /// What the marks before the sides' GFLOP/s mean.
    work_notes: Vec<String>,
    /// Each run's first comes before any run's second.
    findings: Vec<PageFinding<'a>>,
    metrics: &'a [Metric],
    causes: &'a [Cause],
    /// Largest first.
    categories: Vec<CategoryBySide>,
    regions: Vec<ComparedTime>,
    waits: Vec<ComparedTime>,
    settings: Vec<Setting>,
    /// Source functions and source loops.
    source: Rows<'a>,
    symbols: Rows<'a>,
    /// By side. Empty for a single one, whose report has its code.
    code: Vec<Code<'a>>,
    /// By side.
    reports: Vec<RunReport>,
}

/// With repeats, every figure is a median.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Side"))]
struct PageSide<'a> {
    name: &'a str,
    workers: usize,
    /// The wall time of each, in the order in which they ran.
    repeats: Vec<f64>,
    /// The repeat whose code, findings and report are shown.
    typical: usize,
    wall_s: f64,
    /// The shortest and the longest wall time.
    spread: [f64; 2],
    gflops: Option<(f64, Mark)>,
    change: Option<PageChange<'a>>,
    speedup: Option<f64>,
    /// The side of the same build that its scaling is measured from. Null where efficiency is withheld.
    baseline: Option<usize>,
    /// Over the baseline.
    ideal_speedup: Option<f64>,
    efficiency: Option<f64>,
    lost_s: Option<f64>,
    /// Seconds for each of `causes`. They add up to `lost_s`.
    loss: Option<Vec<f64>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct CategoryBySide {
    name: String,
    waiting: bool,
    pct: Vec<f64>,
    cpu_s: Vec<f64>,
}

pub fn page(report: &Report, view: &View) -> anyhow::Result<String> {
    let (comparison, sides) = (report.comparison, &report.comparison.sides);
    let cells = || comparison.rows.iter().flat_map(|row| row.cells.iter().flatten());
    let metrics = Metric::all().filter(|metric| cells().any(|cell| metric.of(cell).is_some()));
    let mut metrics: Vec<Metric> = metrics.collect();
    metrics.sort_by_cached_key(Metric::is_of_scaling);
    let categories = category_times(sides).into_iter().map(|times| CategoryBySide {
        name: times.category.to_string(),
        waiting: times.category.is_runtime(),
        pct: times.pct,
        cpu_s: times.cpu_s,
    });
    let symbols = comparison.symbols();
    let source = Rows::of(comparison, &report.with_idle(&comparison.rows), &metrics);
    let page = ComparisonPage {
        kind: "comparison",
        name: report.title(),
        scaling: words::scaling(comparison),
        by_loss: comparison.ranks_by_loss(),
        by_symbol: view.by_symbol,
        // A single side's report has that run's own warnings.
        warnings: if sides.len() > 1 { report.warnings() } else { report.notes.iter().map(String::as_str).collect() },
        sides: sides.iter().map(|side| PageSide::of(side, &sides[0])).collect(),
        work_notes: words::work_notes(sides),
        findings: PageFinding::all(report, &source),
        metrics: &metrics,
        causes: &CAUSES,
        categories: categories.collect(),
        regions: wall_clock::compared_regions(sides),
        waits: wall_clock::compared(sides),
        settings: setup::settings(report),
        source,
        symbols: Rows::of(comparison, &report.with_idle(&symbols), &metrics),
        code: (0..sides.len())
            .into_par_iter()
            .filter(|_| sides.len() > 1)
            .map(|side| Code::of(comparison, side))
            .collect(),
        reports: RunReport::all(report)?,
    };
    Ok(html::render(&page.name, &page)?)
}

impl<'a> PageSide<'a> {
    fn of(side: &'a Side, reference: &Side) -> Self {
        Self {
            name: &side.name,
            workers: side.workers,
            repeats: side.repeats.iter().map(|profile| profile.wall_s).collect(),
            typical: side.typical_repeat(),
            wall_s: side.wall_s.median,
            spread: [side.wall_s.min, side.wall_s.max],
            gflops: side.work().map(|work| (work.gflops, Mark::from(&work))),
            change: side.change.as_ref().map(PageChange::of),
            speedup: side.speedup(reference),
            baseline: side.scaling.map(|scaling| scaling.baseline),
            ideal_speedup: side.scaling.map(|scaling| scaling.ideal_speedup),
            efficiency: side.efficiency(),
            lost_s: side.lost_s(),
            loss: side.loss.as_ref().map(|loss| CAUSES.iter().map(|cause| (cause.seconds)(loss)).collect()),
        }
    }
}
