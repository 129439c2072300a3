//! `loopscope report`.

use std::cell::LazyCell;

use anyhow::ensure;

use super::arguments::{Columns, ReportArguments};
use super::compare::{self, Study};
use super::format::Format;
use super::{loading, output, sets};
use crate::advise::Advice;
use crate::profile::{Profile, Rules};
use crate::report::columns::{self, COLUMNS, Column};
use crate::report::comparison::{Report, View};
use crate::report::text::Selection;
use crate::report::{csv, export, json, page, text};
use crate::store::SetDirectory;

pub fn report(arguments: &ReportArguments) -> anyhow::Result<()> {
    let file = arguments.output.as_deref();
    let format = Format::choose(arguments.format, file)?;
    let mut path = arguments.directory.clone();
    ensure!(!file.is_some_and(|file| sets::needs(&path, file)), "that file is a part of the run: give another to -o");
    if SetDirectory::is_at(&path) {
        let (directory, manifest) = SetDirectory::open(&path)?;
        match sets::only_run(&directory, &manifest) {
            Some(run) => path = run,
            None => return comparison(&sets::study(&directory, &manifest)?, arguments, format),
        }
    }
    let (_, run) = {
        let _progress = output::progress("Reading the run");
        loading::load(&path, &arguments.analysis)?
    };

    let progress = output::progress("Writing the report");
    let profile = Profile::of(&run, &Rules::new(&arguments.analysis.settings(&run.manifest.settings))?);
    let advice = LazyCell::new(|| Advice::of(&profile));
    let bytes = match format {
        Format::Text => {
            text::full(&profile, &advice, &selection(arguments, &profile, &advice), output::terminal_for(file)).into()
        }
        Format::Json => json::run(&profile, &advice)?.into(),
        Format::Csv => csv::run(&profile, &advice)?,
        Format::Html => page::run(&profile, &advice)?.into(),
        Format::Xlsx => export::xlsx::run(&profile, &advice)?,
        Format::Folded => export::folded(&profile).into(),
        Format::Pprof => export::pprof(&profile)?,
        Format::Firefox => export::firefox(&profile)?,
    };
    drop(progress);
    output::deliver(&bytes, file)
}

fn comparison(study: &Study, arguments: &ReportArguments, format: Format) -> anyhow::Result<()> {
    ensure!(
        arguments.columns.is_none() && arguments.sort.is_none(),
        "--columns and --sort are for one run. For a set, `loopscope compare --column` shows a column of each run"
    );
    let file = arguments.output.as_deref();
    let view = View { top: if arguments.all { usize::MAX } else { arguments.top }, ..View::default() };
    let show = |report: &Report| compare::format(report, format, &view, output::terminal_for(file));
    output::deliver(&compare::with_report(study, &arguments.analysis, show)?, file)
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
