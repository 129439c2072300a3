//! An Excel workbook. Its main sheet is the CSV with typed cells; no cell is ever a formula.

use anyhow::{Context, ensure};
use rust_xlsxwriter::{Format, Workbook};

use crate::advise::{Advice, Finding};
use crate::profile::Profile;
use crate::report::calls::{self, CallerRecord, UNKNOWN_CALLERS};
use crate::report::columns::COLUMNS;
use crate::report::comparison::{self, Metric, Report, View};
use crate::report::{command_line, csv, facts, printable};

/// Excel's limits.
const MOST_ROWS: usize = 1 << 20;
const MOST_CHARACTERS: usize = 32_767;

/// The CSV's columns of users' text, which stays text even where it looks like a number.
const TEXT_COLUMNS: [&str; 5] = ["function", "module", "file", "compilation_options", "run"];

const CALLER: [&str; 6] = ["caller", "module", "file", "line", "cpu_s", "stacks"];

const FINDING: [&str; 10] =
    ["rule", "gain_s", "function", "loop_id", "file", "first_line", "last_line", "message", "evidence", "change"];

enum Cell {
    Text(String),
    Number(Option<f64>),
}

fn text(value: &str) -> Cell {
    Cell::Text(value.to_owned())
}

pub fn run(profile: &Profile, advice: &Advice) -> anyhow::Result<Vec<u8>> {
    let mut book = Workbook::new();
    from_csv(&mut book, "Functions and loops", &csv::run(profile, advice)?)?;
    sheet(&mut book, "Findings", &FINDING, advice.findings.iter().map(|own| finding(profile, own)))?;

    let manifest = &profile.run.manifest;
    let facts = [("Name", manifest.name.clone()), ("Command", command_line(&manifest.command))].into_iter();
    let facts = facts.chain(facts::of_run(profile)).chain(profile.warnings.iter().map(|w| ("Warning", w.to_string())));
    let figures = facts::figures(profile, advice).into_iter();
    let figures = figures.map(|of| vec![text(of.key), Cell::Number(of.value), text(of.mark), text(of.definition)]);
    let facts = facts.map(|(label, value)| vec![text(label), Cell::Text(value)]);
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
    finish(book, COLUMNS.iter().map(|column| [column.key, column.label, column.definition]))
}

pub fn comparison(report: &Report, view: &View) -> anyhow::Result<Vec<u8>> {
    let mut book = Workbook::new();
    from_csv(&mut book, "Comparison", &comparison::csv(report, view)?)?;
    let warnings = report.notes.iter().chain(&report.comparison.warnings);
    sheet(&mut book, "Warnings", &["warning"], warnings.map(|warning| vec![text(warning)]))?;
    finish(book, Metric::all().map(|metric| [metric.key, metric.label, metric.definition]))
}

fn finding(profile: &Profile, finding: &Finding) -> Vec<Cell> {
    let (function, lines) = (finding.function.map(|index| &profile.functions[index]), finding.lines.as_ref());
    vec![
        text(finding.rule),
        Cell::Number(finding.gain_s),
        text(function.map_or("", |function| &function.name)),
        Cell::Number(function.zip(finding.in_loop).map(|(function, index)| function.loops[index].id as f64)),
        text(lines.map_or("", |lines| &lines.file)),
        Cell::Number(lines.map(|lines| lines.first.into())),
        Cell::Number(lines.map(|lines| lines.last.into())),
        text(&finding.message),
        text(&finding.evidence),
        text(&finding.change),
    ]
}

fn caller(callee: &str, from: CallerRecord) -> Vec<Cell> {
    let names = [Some(callee), from.function.or(Some(UNKNOWN_CALLERS)), from.module.as_deref(), from.file.as_deref()];
    let numbers = [from.line.map(f64::from), from.cpu_s, Some(from.stacks as f64)];
    names.into_iter().map(|name| text(name.unwrap_or_default())).chain(numbers.map(Cell::Number)).collect()
}

fn finish<'a>(mut book: Workbook, columns: impl Iterator<Item = [&'a str; 3]>) -> anyhow::Result<Vec<u8>> {
    sheet(&mut book, "Columns", &["column", "label", "definition"], columns.map(|words| words.map(text).into()))?;
    book.save_to_buffer().context("cannot make the workbook")
}

fn from_csv(book: &mut Workbook, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
    let mut reader = ::csv::Reader::from_reader(bytes);
    let headings = reader.headers()?.clone();
    let cell = |(heading, value): (&str, &str)| match value.parse() {
        Ok(number) if !TEXT_COLUMNS.contains(&heading) => Cell::Number(Some(number)),
        // Without the apostrophe that keeps a cell of a CSV file from being a formula.
        _ => text(value.strip_prefix('\'').filter(|bare| csv::text(bare) == value).unwrap_or(value)),
    };
    let records = reader.records().collect::<Result<Vec<_>, _>>()?;
    let rows = records.iter().map(|record| headings.iter().zip(record).map(cell).collect());
    sheet(book, name, &Vec::from_iter(&headings), rows)
}

fn sheet(
    book: &mut Workbook,
    name: &str,
    headings: &[&str],
    rows: impl Iterator<Item = Vec<Cell>>,
) -> anyhow::Result<()> {
    let sheet = book.add_worksheet().set_name(name)?;
    sheet.write_row_with_format(0, 0, headings.iter().copied(), &Format::new().set_bold())?.set_freeze_panes(1, 0)?;
    for (row, cells) in (1..).zip(rows) {
        ensure!((row as usize) < MOST_ROWS, "a sheet holds {MOST_ROWS} rows, and this needs more: use --format csv");
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Text(value) => sheet.write_string(
                    row,
                    column,
                    String::from_iter(printable(&value).chars().take(MOST_CHARACTERS)),
                )?,
                Cell::Number(Some(value)) => sheet.write_number(row, column, value)?,
                Cell::Number(None) => continue,
            };
        }
    }
    sheet.set_autofit_max_width(400).autofit();
    Ok(())
}
