//! `loopscope report`.

use std::path::Path;

use anyhow::ensure;
use clap::ValueEnum;

use super::arguments::{Analysis, Columns, Format, ReportArguments};
use super::compare::{self, Study};
use super::{output, sets};
use crate::capture;
use crate::profile::{Profile, Rules};
use crate::record::OpenFiles;
use crate::report::columns::{self, COLUMNS, Column};
use crate::report::comparison::{Report, View};
use crate::report::text::Selection;
use crate::report::{csv, json, page, text};
use crate::store::{Code, KeptModule, Run, RunDirectory, SetDirectory};

pub fn report(arguments: &ReportArguments) -> anyhow::Result<()> {
    let file = arguments.output.as_deref();
    let by_extension = file.and_then(|file| Format::from_str(file.extension()?.to_str()?, true).ok());
    let format = arguments.format.or(by_extension).unwrap_or(Format::Text);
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
        load(&path, &arguments.analysis)?
    };

    let progress = output::progress("Writing the report");
    let profile = Profile::of(&run, &Rules::new(&arguments.analysis.settings(&run.manifest.settings))?);
    let bytes = match format {
        Format::Text => text::full(&profile, &selection(arguments, &profile), output::terminal_for(file)).into(),
        Format::Json => json::run(&profile)?.into(),
        Format::Csv => csv::run(&profile)?,
        Format::Html => page::run(&profile)?.into(),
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

/// The stored run, with what `analysis` adds or takes away for this report alone.
pub fn load(path: &Path, analysis: &Analysis) -> anyhow::Result<(RunDirectory, Run)> {
    let (directory, manifest) = RunDirectory::open(path)?;
    // Asked before the events are read: code that was kept for only some of them must not be saved.
    let is_live = directory.is_being_recorded();
    let stored_code = directory.code()?;
    let is_unfinished = stored_code.is_none();
    let (recording, counts) = (directory.recording()?, directory.counts()?);
    let mut run = Run { manifest, recording, code: stored_code.unwrap_or_default(), counts, peaks: directory.peaks()? };

    if is_unfinished || !analysis.debug_files.debug_dir.is_empty() {
        let found = capture::sampled_code(&run.recording, &OpenFiles::default(), &analysis.debug_files.search());
        run.code
            .modules
            .extend(found.into_iter().filter(|(_, kept)| is_unfinished || matches!(kept, KeptModule::Code(_))));
    }
    if !run.manifest.settings.no_source && (is_unfinished || !analysis.debug_files.debug_dir.is_empty()) {
        capture::add_sources(&mut run.code, &run.recording, &analysis.source_map, true);
    } else if !analysis.source_map.is_empty() {
        capture::add_sources(&mut run.code, &run.recording, &analysis.source_map, false);
    }
    if is_unfinished && !is_live && has_every_module(&run.code) {
        // A run in somebody else's folder still opens: it is only finished again each time.
        let _ = finish_abandoned(&directory, &run);
    }
    if analysis.no_source {
        run.code.sources.clear();
    }
    Ok((directory, run))
}

/// A module that is gone here may still be there on the machine that ran it.
fn has_every_module(code: &Code) -> bool {
    !code.modules.values().any(|kept| matches!(kept, KeptModule::Gone))
}

fn finish_abandoned(directory: &RunDirectory, run: &Run) -> anyhow::Result<()> {
    directory.write_code(&run.code)?;
    Ok(directory.write_page(&page::run(&Profile::of(run, &Rules::new(&run.manifest.settings)?))?)?)
}

fn selection(arguments: &ReportArguments, profile: &Profile) -> Selection {
    let oneview = matches!(arguments.columns, Some(Columns::OneView));
    let measured = columns::measured(&profile.functions).filter(|column| !oneview || column.oneview.is_some());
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
