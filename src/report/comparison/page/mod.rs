//! The data of a comparison's page, as `web/comparison.d.ts` describes it, cut down to a size that opens at once.

mod code;
mod rows;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::metrics::{CAUSES, Metric, RunWork};
use super::{Report, View, setup};
use crate::compare::Side;
use crate::report::html;
use code::Code;
use rows::{PageChange, Rows};

pub fn page(report: &Report, view: &View) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Page<'a> {
        #[serde(flatten)]
        head: serde_json::Value,
        source: Rows<'a>,
        symbols: Rows<'a>,
        code: Vec<Code<'a>>,
    }
    let (comparison, reference) = (report.comparison, &report.comparison.sides[0]);
    let cells = || comparison.rows.iter().flat_map(|row| row.cells.iter().flatten());
    let is_wanted = |metric: &Metric| comparison.is_scaling() || !metric.is_of_scaling();
    let metrics = Metric::all().filter(is_wanted).filter(|metric| cells().any(|cell| metric.of(cell).is_some()));
    let mut metrics: Vec<Metric> = metrics.collect();
    metrics.sort_by_key(Metric::is_of_scaling);
    let side = |side: &Side| {
        json!({
            "name": side.name,
            "workers": side.workers,
            "repeats": side.repeats.len(),
            "wall_s": side.wall_s.median,
            "spread": [side.wall_s.min, side.wall_s.max],
            "gflops": RunWork::of(side).map(|work| (work.gflops, work.mark)),
            "change": side.change.as_ref().map(PageChange::of),
            "speedup": side.speedup(reference),
            "ideal_speedup": side.ideal_speedup,
            "efficiency": side.efficiency(reference),
            "lost_s": side.lost_s(reference),
            "loss": side.loss.as_ref().map(|loss| CAUSES.map(|cause| (cause.seconds)(loss))),
        })
    };
    let head = json!({
        "kind": "comparison",
        "name": report.title(),
        "scaling": comparison.is_scaling().then_some(if comparison.weak { "weak" } else { "strong" }),
        "by_loss": comparison.ranks_by_loss(),
        "by_symbol": view.by_symbol,
        "warnings": report.warnings(),
        "sides": comparison.sides.iter().map(side).collect::<Vec<_>>(),
        "metrics": metrics,
        "causes": CAUSES,
        "categories": setup::categories(&comparison.sides),
        "settings": setup::settings(&comparison.sides),
    });
    let symbols = comparison.symbols();
    let sides = 0..comparison.sides.len();
    let page = Page {
        head,
        source: Rows::of(comparison, &comparison.rows, &metrics),
        symbols: Rows::of(comparison, &symbols, &metrics),
        code: sides.into_par_iter().map(|side| Code::of(comparison, side)).collect(),
    };
    html::render(&report.title(), &page)
}
