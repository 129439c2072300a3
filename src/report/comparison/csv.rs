//! One line for each run, and for each function and loop in each run, for a pivot table.

use rayon::prelude::*;

use super::metrics::{CAUSES, Metric, RunWork};
use super::{Report, View, words};
use crate::compare::{Change, Comparison, Row, Side, Spread};
use crate::report::columns::flag;
use crate::report::csv::{number, text};

const PLACE: [&str; 8] = ["kind", "row", "function", "module", "file", "first_line", "last_line", "run"];
const CHANGE: [&str; 4] = ["change_s", "change_pct", "noise_s", "verdict"];

pub fn csv(report: &Report, view: &View) -> anyhow::Result<Vec<u8>> {
    let comparison = report.comparison;
    let metrics: Vec<Metric> = Metric::all().collect();
    let mut heading: Vec<String> = PLACE.into_iter().chain(CHANGE).map(str::to_owned).collect();
    heading.extend(CHANGE.map(|key| format!("exclusive_{key}")));
    heading.extend(["wall_min_s", "wall_max_s"].map(str::to_owned));
    heading.extend(CAUSES.iter().map(|cause| format!("lost_{}", cause.key)));
    heading.extend(metrics.iter().map(|metric| metric.key.to_owned()));
    heading.push("code_changes".to_owned());
    let runs = comparison.sides.iter().map(|side| run(comparison, side, &metrics));
    let mut bytes = encode(std::iter::once(heading).chain(runs))?;

    let symbols = view.by_symbol.then(|| comparison.symbols());
    let rows = symbols.as_ref().unwrap_or(&comparison.rows);
    let mut order = comparison.ranking(rows);
    order.sort_by_key(|&index| rows[index].is_loop());
    let lines = |(rank, &index): (usize, &usize)| {
        let sides = (0..comparison.sides.len()).map(|side| line(comparison, &rows[index], rank + 1, side, &metrics));
        encode(sides)
    };
    let blocks: Vec<Vec<u8>> = order.par_iter().enumerate().map(lines).collect::<Result<_, _>>()?;
    blocks.iter().for_each(|block| bytes.extend_from_slice(block));
    Ok(bytes)
}

fn encode(lines: impl Iterator<Item = Vec<String>>) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for line in lines {
        writer.write_record(line)?;
    }
    Ok(writer.into_inner()?)
}

fn change(change: Option<&Change>) -> [String; 4] {
    let Some(change) = change else { return Default::default() };
    [
        number(Some(change.seconds)),
        number(change.pct),
        number(Some(change.noise_s)),
        words::verdict(&change.verdict).to_owned(),
    ]
}

fn run(comparison: &Comparison, side: &Side, metrics: &[Metric]) -> Vec<String> {
    let mut cells = vec!["run".to_owned()];
    cells.resize(PLACE.len() - 1, String::new());
    cells.push(text(&side.name));
    cells.extend([side.change.as_ref(), None].into_iter().flat_map(change));
    let causes = CAUSES.iter().map(|cause| side.loss.as_ref().map(cause.seconds));
    let work = RunWork::of(side);
    let whole = metrics.iter().map(|metric| match metric.key {
        "wall_s" => Some(side.wall_s.median),
        "cpu_s" => Some(Spread::of(side.repeats.iter().map(|profile| profile.cpu_s)).median),
        "threads" => Some(side.workers as f64),
        "efficiency" => side.efficiency(&comparison.sides[0]),
        "lost_s" => side.lost_s(&comparison.sides[0]),
        "flops" => Some(work.as_ref()?.flops),
        "gflops" => Some(work.as_ref()?.gflops),
        "estimated" => flag(work.as_ref()?.estimated),
        "partial" => flag(work.as_ref()?.partial),
        _ => None,
    });
    cells.extend([Some(side.wall_s.min), Some(side.wall_s.max)].into_iter().chain(causes).chain(whole).map(number));
    cells.push(String::new());
    cells
}

fn line(comparison: &Comparison, row: &Row, rank: usize, side: usize, metrics: &[Metric]) -> Vec<String> {
    let (place, cell) = (row.place.as_ref(), row.cells[side].as_ref());
    let function = row.function.map_or(row, |function| &comparison.rows[function]);
    let kind = match row.is_loop() {
        true if row.is_group => "loop group",
        true => "loop",
        false => "function",
    };
    let mut cells = vec![kind.to_owned(), rank.to_string(), text(&function.full_name)];
    let lines = [place.map(|at| at.first_line), place.filter(|_| row.is_loop()).map(|at| at.last_line)];
    cells.extend([row.module.as_deref(), place.map(|at| &*at.file)].map(|name| text(name.unwrap_or_default())));
    cells.extend(lines.map(|line| number(line.map(f64::from))));
    cells.push(text(&comparison.sides[side].name));
    cells.extend((0..2).flat_map(|kind| change(row.changes[side].as_ref().map(|changes| &changes[kind]))));
    let wall_s = cell.map(|cell| Spread::of(cell.repeats.iter().map(|own| own.metrics.wall_s)));
    let spread = [wall_s.map(|wall_s| wall_s.min), wall_s.map(|wall_s| wall_s.max)];
    let values = metrics.iter().map(|metric| metric.of(cell?));
    cells.extend(spread.into_iter().chain(CAUSES.iter().map(|_| None)).chain(values).map(number));
    cells.push(cell.map(|cell| cell.code_changes.join(", ")).unwrap_or_default());
    cells
}
