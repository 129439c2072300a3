//! `loopscope report`.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use clap::{Args, ValueHint};

use super::arguments::AnalysisArguments;
use super::format::Format;
use super::output;
use super::progress::PROGRESS;
use crate::advise::Advice;
use crate::profile::Profile;
use crate::report::columns::{self, COLUMNS, Column};
use crate::report::comparison::{self, Report, View};
use crate::report::text::Selection;
use crate::report::{csv, export, json, page, text};
use crate::session::{self, StoredRun, Study, sets};
use crate::store::{SetDirectory, Tuning};

#[derive(Args)]
pub struct ReportArguments {
    /// The folder that `loopscope run`, `scale`, `experiment` or `tune` wrote
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// [default: by the extension of FILE, else text]
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// Write to a file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    analysis: AnalysisArguments,
    /// oneview, all, or the JSON names of columns with commas between them
    #[arg(long, value_name = "LIST", value_parser = columns, value_hint = ValueHint::Other, help_heading = "Text format")]
    columns: Option<Columns>,
    /// The column to rank by [default: wall_s, or coverage_pct for ONE View's columns]
    #[arg(long, value_name = "COLUMN", value_parser = column, value_hint = ValueHint::Other, help_heading = "Text format")]
    sort: Option<&'static Column>,
    /// How many functions and threads to show
    #[arg(long, value_name = "N", default_value_t = 20, help_heading = "Text format")]
    top: usize,
    /// Show every function and thread, and loops without samples too
    #[arg(long, conflicts_with = "top", help_heading = "Text format")]
    all: bool,
}

#[derive(Clone)]
enum Columns {
    OneView,
    All,
    Chosen(Vec<&'static Column>),
}

fn column(key: &str) -> Result<&'static Column, String> {
    let known = || COLUMNS.iter().map(|column| column.key).collect::<Vec<_>>().join(", ");
    Column::find(key.trim()).ok_or_else(|| format!("no column {key:?}; there are {}", known()))
}

fn columns(text: &str) -> Result<Columns, String> {
    match text {
        "oneview" => Ok(Columns::OneView),
        "all" => Ok(Columns::All),
        _ => text.split(',').map(column).collect::<Result<_, _>>().map(Columns::Chosen),
    }
}

pub fn report(arguments: &ReportArguments) -> anyhow::Result<()> {
    let file = arguments.output.as_deref();
    let format = Format::choose(arguments.format, file)?;
    let mut path = session::locate(&arguments.directory, PROGRESS);
    ensure!(!file.is_some_and(|file| sets::needs(&path, file)), "that file is a part of the run: give another to -o");
    if Tuning::is_at(&path) {
        return tuning(&path, format, file);
    }
    if SetDirectory::is_at(&path) {
        let (directory, manifest) = SetDirectory::open(&path)?;
        match sets::only_run(&directory, &manifest) {
            Some(run) => path = run,
            None => return comparison(&Study::of_set(&directory, &manifest)?, arguments, format),
        }
    }
    let stored = {
        let _busy = PROGRESS.busy("Reading the run");
        StoredRun::open_with(&path, &arguments.analysis.clone().into())?
    };

    let busy = PROGRESS.busy("Writing the report");
    let results = stored.results();
    let bytes = render(&results.profile, || results.advice(), arguments, format)?;
    drop(busy);
    output::deliver(&bytes, file)
}

fn render<'a>(
    profile: &Profile,
    advice: impl Fn() -> &'a Advice,
    arguments: &ReportArguments,
    format: Format,
) -> anyhow::Result<Vec<u8>> {
    let terminal = output::terminal_for(arguments.output.as_deref());
    Ok(match format {
        Format::Text => text::full(profile, advice(), &selection(arguments, profile, advice()), terminal).into(),
        Format::Json => json::run(profile, advice())?.into(),
        Format::Csv => csv::run(profile, advice())?,
        Format::Html => page::run(profile, advice())?.into(),
        Format::Xlsx => export::xlsx::run(profile, advice())?,
        Format::Folded => export::folded(profile).into(),
        Format::Pprof => export::pprof(profile)?,
        Format::Firefox => export::firefox(profile)?,
    })
}

fn tuning(folder: &Path, format: Format, file: Option<&Path>) -> anyhow::Result<()> {
    let found = Tuning::read(folder)?;
    let text = match format {
        Format::Text => text::tuning(&found, folder, output::terminal_for(file)),
        Format::Json => crate::report::tuning::json(&found)?,
        Format::Html => crate::report::tuning::page(&found),
        _ => bail!("the result of `tune` has the formats text, json and html"),
    };
    output::deliver(text.as_bytes(), file)
}

fn comparison(study: &Study, arguments: &ReportArguments, format: Format) -> anyhow::Result<()> {
    ensure!(
        study.entries.len() == 1 || arguments.columns.is_none() && arguments.sort.is_none(),
        "--columns and --sort are for one run. For a set, `loopscope compare --column` shows a column of each run"
    );
    let file = arguments.output.as_deref();
    let view = View { top: if arguments.all { usize::MAX } else { arguments.top }, ..View::default() };
    let terminal = output::terminal_for(file);
    // The repeats of one program give all that one run gives.
    let show = |report: &Report| {
        let shows_one_run = matches!(format, Format::Text | Format::Folded | Format::Pprof | Format::Firefox);
        let Some((profile, advice)) = shows_one_run.then(|| report.only_run()).flatten() else {
            return format.render_comparison(report, &view, terminal);
        };
        let mut bytes = render(profile, || advice, arguments, format)?;
        if format == Format::Text {
            bytes.extend(comparison::repeats(report, view.top, terminal).bytes());
        }
        Ok(bytes)
    };
    output::deliver(&study.compare(&arguments.analysis.clone().into(), PROGRESS, show)?, file)
}

fn selection(arguments: &ReportArguments, profile: &Profile, advice: &Advice) -> Selection {
    let oneview = matches!(arguments.columns, Some(Columns::OneView));
    let measured = columns::measured(&profile.functions, advice).filter(|column| !oneview || column.oneview.is_some());
    let columns: Option<Vec<&Column>> = match &arguments.columns {
        None => None,
        Some(Columns::Chosen(chosen)) => Some(chosen.clone()),
        Some(Columns::OneView | Columns::All) => Some(measured.collect()),
    };
    let first_of_oneview = COLUMNS.iter().find(|column| oneview && column.oneview.is_some());
    Selection {
        columns,
        oneview_headings: oneview,
        sort: arguments.sort.or(first_of_oneview).unwrap_or(&COLUMNS[0]),
        top: (!arguments.all).then_some(arguments.top),
    }
}
