//! An Excel workbook. Its main sheet has the rows of the CSV; no cell is ever a formula.

use anyhow::{Context, ensure};
use rust_xlsxwriter::{Format, Workbook};

use crate::advise::{Advice, Finding};
use crate::profile::Profile;
use crate::report::calls::{self, CallerRecord, UNKNOWN_CALLERS};
use crate::report::columns::COLUMNS;
use crate::report::comparison::{self, Metric, Report, View};
use crate::report::sheet::{Cell, Cells};
use crate::report::{causes, command_line, csv, facts, printable};

/// Excel's limits.
const MOST_ROWS: usize = 1 << 20;
const MOST_CHARACTERS: usize = 32_767;

const CALLER: [&str; 6] = ["caller", "module", "file", "line", "cpu_s", "stacks"];

const FINDING: [&str; 10] =
    ["rule", "gain_s", "function", "loop_id", "file", "first_line", "last_line", "message", "evidence", "change"];

const ARRAY: [&str; 11] = [
    "function",
    "loop_id",
    "array",
    "file",
    "line",
    "access",
    "stride_bytes",
    "footprint_bytes",
    "line_use_pct",
    "l1_misses_per_iteration",
    "l2_misses_per_iteration",
];

const CAUSE: [&str; 3] = ["cause", "Cause", "What has the largest part of a hot loop's cycles, or unknown."];

pub fn run(profile: &Profile, advice: &Advice) -> anyhow::Result<Vec<u8>> {
    let mut book = Workbook::new();
    let table = csv::sheet(profile, advice);
    sheet(&mut book, "Functions and loops", &table.headings, table.rows())?;
    sheet(&mut book, "Findings", &FINDING, advice.findings.iter().map(|finding| finding_cells(profile, finding)))?;

    let manifest = &profile.run.manifest;
    let facts = [("Name", manifest.name.clone()), ("Command", command_line(&manifest.command))].into_iter();
    let facts = facts.chain(facts::of_run(profile)).chain(profile.warnings.iter().map(|w| ("Warning", w.to_string())));
    let figures = facts::figures(profile, advice).into_iter();
    let figures = figures.map(|figure| {
        vec![Cell::text(figure.key), in_full(figure.value), Cell::text(figure.mark), Cell::text(figure.definition)]
    });
    let facts = facts.map(|(label, value)| vec![Cell::text(label), Cell::Text(value)]);
    sheet(&mut book, "Run", &["name", "value", "mark", "definition"], facts.chain(figures))?;

    if profile.calls.stacks > 0 {
        let rows = profile.with_callers().into_iter().flat_map(|(index, function)| {
            let callers = CallerRecord::of_function(profile, index).unwrap_or_default();
            callers.into_iter().map(|from| caller(&function.name, from))
        });
        sheet(&mut book, "Callers", &[&["function"][..], &CALLER].concat(), rows)?;
    }
    let mpi = calls::mpi_calls(profile);
    if !mpi.is_empty() {
        let rows = mpi.into_iter().map(|call| caller(&call.call, call.from));
        sheet(&mut book, "MPI calls", &[&["call"][..], &CALLER].concat(), rows)?;
    }
    let arrays = arrays(profile, advice);
    if !arrays.is_empty() {
        sheet(&mut book, "Arrays", &ARRAY, arrays.into_iter())?;
    }
    finish(book, COLUMNS.iter().map(|column| [column.key, column.label, column.definition]).chain([CAUSE]))
}

pub fn comparison(report: &Report, view: &View) -> anyhow::Result<Vec<u8>> {
    let mut book = Workbook::new();
    let table = comparison::sheet(report, view);
    sheet(&mut book, "Comparison", &table.headings, table.rows())?;
    let warnings = report.notes.iter().chain(&report.comparison.warnings);
    sheet(&mut book, "Warnings", &["warning"], warnings.map(|warning| vec![Cell::text(warning)]))?;
    finish(book, Metric::all().map(|metric| [metric.key, metric.label, metric.definition]))
}

fn finding_cells(profile: &Profile, finding: &Finding) -> Cells {
    let (function, lines) = (finding.function.map(|index| profile.function(index)), finding.lines.as_ref());
    vec![
        Cell::text(finding.rule),
        in_full(finding.gain_s),
        Cell::optional_text(function.map(|function| &function.name)),
        Cell::id(function.zip(finding.in_loop).map(|(function, index)| function.loops[index].id)),
        Cell::optional_text(lines.map(|lines| &lines.file)),
        Cell::line(lines.map(|lines| lines.first)),
        Cell::line(lines.map(|lines| lines.last)),
        Cell::text(&finding.message),
        Cell::text(&finding.evidence),
        Cell::text(&finding.change),
    ]
}

/// Hottest loop first.
fn arrays(profile: &Profile, advice: &Advice) -> Vec<Cells> {
    let mut rows = Vec::new();
    for key in profile.hot_loops() {
        let function = &profile.functions[key.0];
        let observed = advice.loops.get(&key).and_then(|analysis| analysis.observed.as_ref());
        rows.extend(observed.iter().flat_map(|observed| &observed.arrays).map(|array| {
            vec![
                Cell::text(&function.name),
                Cell::id(Some(function.loops[key.1].id)),
                Cell::text(&array.name.name),
                Cell::optional_text(array.name.file.as_ref()),
                Cell::line(array.name.line),
                Cell::text(causes::access(array)),
                in_full(array.stride_bytes.map(|stride| stride as f64)),
                in_full(array.footprint_bytes.map(|size| size as f64)),
                Cell::number(array.line_use_pct),
                Cell::number(Some(array.misses.l1())),
                Cell::number(Some(array.misses.l2())),
            ]
        }));
    }
    rows
}

fn caller(callee: &str, from: CallerRecord) -> Cells {
    let names = [Some(callee), from.function.or(Some(UNKNOWN_CALLERS)), from.module.as_deref(), from.file.as_deref()];
    let numbers = [from.line.map(f64::from), from.cpu_s, Some(from.stacks as f64)];
    names.into_iter().map(Cell::optional_text).chain(numbers.map(in_full)).collect()
}

/// Unlike the rows that the CSV has too, these are not rounded.
fn in_full(value: Option<f64>) -> Cell {
    value.map_or(Cell::Empty, Cell::Number)
}

fn finish<'a>(mut book: Workbook, columns: impl Iterator<Item = [&'a str; 3]>) -> anyhow::Result<Vec<u8>> {
    sheet(&mut book, "Columns", &["column", "label", "definition"], columns.map(|words| words.map(Cell::text).into()))?;
    book.save_to_buffer().context("cannot make the workbook")
}

fn sheet(
    book: &mut Workbook,
    name: &str,
    headings: &[impl AsRef<str>],
    rows: impl Iterator<Item = Cells>,
) -> anyhow::Result<()> {
    let sheet = book.add_worksheet().set_name(name)?;
    sheet
        .write_row_with_format(0, 0, headings.iter().map(|heading| heading.as_ref()), &Format::new().set_bold())?
        .set_freeze_panes(1, 0)?;
    for (row, cells) in (1..).zip(rows) {
        ensure!((row as usize) < MOST_ROWS, "a sheet holds {MOST_ROWS} rows, and this needs more: use --format csv");
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Text(value) => sheet.write_string(
                    row,
                    column,
                    String::from_iter(printable(&value).chars().take(MOST_CHARACTERS)),
                )?,
                Cell::Number(value) => sheet.write_number(row, column, value)?,
                Cell::Empty => continue,
            };
        }
    }
    sheet.set_autofit_max_width(400).autofit();
    Ok(())
}
