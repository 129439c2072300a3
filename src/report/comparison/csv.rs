//! One line for each run, and for each function and loop in each run, for a pivot table.

use super::metrics::{CAUSES, Metric};
use super::{Report, View, words};
use crate::compare::{Change, Comparison, Row, Side};
use crate::report::columns::flag;
use crate::report::sheet::{Cell, Cells, Sheet};

const PLACE: [&str; 8] = ["kind", "row", "function", "module", "file", "first_line", "last_line", "run"];
const CHANGE: [&str; 4] = ["change_s", "change_pct", "noise_s", "verdict"];
const WORDS: [&str; 3] = ["code_changes", "cause", "former_cause"];

pub fn csv(report: &Report, view: &View) -> anyhow::Result<Vec<u8>> {
    sheet(report, view).to_csv()
}

pub(in crate::report) fn sheet<'a>(report: &Report<'a>, view: &View) -> Sheet<'a> {
    let comparison = report.comparison;
    let metrics: Vec<Metric> = Metric::all().collect();
    let mut headings: Vec<String> = PLACE.into_iter().chain(CHANGE).map(str::to_owned).collect();
    headings.extend(CHANGE.map(|key| format!("exclusive_{key}")));
    headings.extend(["wall_min_s", "wall_max_s"].map(str::to_owned));
    headings.extend(CAUSES.iter().map(|cause| format!("lost_{}", cause.key)));
    headings.extend(metrics.iter().map(|metric| metric.key.to_owned()));
    headings.extend(WORDS.map(str::to_owned));

    let symbols = view.by_symbol.then(|| comparison.symbols());
    let rows = symbols.as_ref().unwrap_or(&comparison.rows);
    let mut order = comparison.ranking(rows);
    order.sort_by_cached_key(|&index| rows[index].is_loop());
    // The whole runs come before the first rank.
    Sheet::new(headings, 1 + order.len(), move |rank| {
        if rank == 0 {
            return comparison.sides.iter().map(|side| run(side, &metrics)).collect();
        }
        let row = &symbols.as_ref().unwrap_or(&comparison.rows)[order[rank - 1]];
        (0..comparison.sides.len()).map(|side| line(comparison, row, rank, side, &metrics)).collect()
    })
}

fn change(change: Option<&Change>) -> [Cell; 4] {
    [
        Cell::number(change.map(|change| change.seconds)),
        Cell::number(change.and_then(|change| change.pct)),
        Cell::number(change.map(|change| change.noise_s)),
        Cell::optional_text(change.map(|change| words::verdict(&change.verdict))),
    ]
}

fn run(side: &Side, metrics: &[Metric]) -> Cells {
    let mut cells = vec![Cell::text("run")];
    cells.resize(PLACE.len() - 1, Cell::Empty);
    cells.push(Cell::text(&side.name));
    cells.extend([side.change.as_ref(), None].into_iter().flat_map(change));
    let causes = CAUSES.iter().map(|cause| side.loss.as_ref().map(cause.seconds));
    let work = side.work();
    let whole = metrics.iter().map(|metric| match metric.key {
        "wall_s" => Some(side.wall_s.median),
        "cpu_s" => Some(side.median(|profile| profile.cpu_s)),
        "threads" => Some(side.workers as f64),
        "efficiency" => side.efficiency(),
        "lost_s" => side.lost_s(),
        "flops" => Some(work.as_ref()?.flops),
        "gflops" => Some(work.as_ref()?.gflops),
        "estimated" => flag(work.as_ref()?.estimated),
        "partial" => flag(work.as_ref()?.partial),
        _ => None,
    });
    let spread = [Some(side.wall_s.min), Some(side.wall_s.max)];
    cells.extend(spread.into_iter().chain(causes).chain(whole).map(Cell::number));
    cells.extend(WORDS.map(|_| Cell::Empty));
    cells
}

fn line(comparison: &Comparison, row: &Row, rank: usize, side: usize, metrics: &[Metric]) -> Cells {
    let (place, cell) = (row.place.as_ref(), row.cells[side].as_ref());
    let function = row.function.map_or(row, |function| &comparison.rows[function]);
    let kind = match row.is_loop() {
        true if row.is_group => "loop group",
        true => "loop",
        false => "function",
    };
    let mut cells = vec![Cell::text(kind), Cell::id(Some(rank)), Cell::text(&function.full_name)];
    let lines = [place.map(|at| at.first_line), place.filter(|_| row.is_loop()).map(|at| at.last_line)];
    cells.extend([row.module.as_deref(), place.map(|at| &*at.file)].map(Cell::optional_text));
    cells.extend(lines.map(Cell::line));
    cells.push(Cell::text(&comparison.sides[side].name));
    cells.extend((0..2).flat_map(|kind| change(row.changes[side].as_ref().map(|changes| &changes[kind]))));
    let wall_s = cell.map(|cell| cell.wall_s());
    let spread = [wall_s.map(|wall_s| wall_s.min), wall_s.map(|wall_s| wall_s.max)];
    let values = metrics.iter().map(|metric| metric.of(cell?));
    cells.extend(spread.into_iter().chain(CAUSES.iter().map(|_| None)).chain(values).map(Cell::number));
    cells.push(Cell::optional_text(cell.map(|cell| cell.code_changes.join(", "))));
    let causes = cell.map_or([None; 2], |cell| [cell.cause, cell.former_cause]);
    cells.extend(causes.map(|cause| Cell::optional_text(cause.map(|cause| cause.name()))));
    cells
}
