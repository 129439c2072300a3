//! A stored set of runs, which is shown as its one run or as a comparison.

use std::path::{Path, PathBuf};

use super::load::{Results, StoredRun};
use super::options::Analysis;
use super::progress::Progress;
use super::study::Study;
use crate::report::comparison::{self, Report, View};
use crate::report::export;
use crate::store::{RunDirectory, SetDirectory, SetManifest, SetWriter};

pub enum Contents<'a, 'run> {
    Run(&'a Results<'run>),
    Comparison(&'a Report<'run>),
}

/// Whether writing to `file` would destroy a part of the run or set in `folder`.
pub fn needs(folder: &Path, file: &Path) -> bool {
    RunDirectory::open(folder).is_ok_and(|(run, _)| run.needs(file))
        || SetDirectory::open(folder).is_ok_and(|(set, _)| set.needs(file))
}

/// The run that a set is shown as, if it is not a comparison.
pub fn only_run(directory: &SetDirectory, manifest: &SetManifest) -> Option<PathBuf> {
    directory.finished_runs(manifest.variants.first().filter(|_| manifest.single_run)?).pop()
}

/// Writes the set's page. `inspect` gets what it shows, and its path.
pub fn publish<T>(
    set: &SetWriter,
    progress: Progress,
    inspect: impl FnOnce(Contents, &Path) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let _busy = progress.busy("Writing the report");
    with_contents(set, progress, |contents| {
        let page = match contents {
            Contents::Run(results) => results.page()?,
            Contents::Comparison(report) => comparison::page(report, &View::default())?,
        };
        set.write_page(page.as_bytes())?;
        inspect(contents, &set.directory.page())
    })
}

pub fn workbook(set: &SetWriter, progress: Progress) -> anyhow::Result<Vec<u8>> {
    with_contents(set, progress, |contents| match contents {
        Contents::Run(results) => export::xlsx::run(&results.profile, results.advice()),
        Contents::Comparison(report) => export::xlsx::comparison(report, &View::default()),
    })
}

fn with_contents<T>(
    set: &SetWriter,
    progress: Progress,
    read: impl FnOnce(Contents) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    if let Some(path) = only_run(&set.directory, &set.manifest) {
        let stored = StoredRun::open(&path)?;
        return read(Contents::Run(&stored.results()));
    }
    let study = Study::of_set(&set.directory, &set.manifest)?;
    study.compare(&Analysis::default(), progress, |report| read(Contents::Comparison(report)))
}
