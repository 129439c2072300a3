//! Loads the runs of a study, and compares them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::ensure;
use rayon::prelude::*;

use super::load::{self, StoredRun};
use super::options::Analysis;
use super::progress::{Progress, stage};
use super::study::{Entry, MOST_COLUMNS, Study};
use crate::compare::{Comparison, Variant};
use crate::profile::Profile;
use crate::report::comparison::{Origin, Report};

impl Study {
    /// The runs are never freed: a command does this at its end.
    pub fn compare<T>(
        &self,
        analysis: &Analysis,
        progress: Progress,
        read: impl FnOnce(&Report) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let entries = &self.entries;
        ensure!(
            entries.len() <= MOST_COLUMNS,
            "{} runs are too many to compare: the most is {MOST_COLUMNS}",
            entries.len()
        );
        ensure!(
            !entries.is_empty() && entries.iter().all(|entry| !entry.repeats.is_empty()),
            "there is no run to show"
        );
        let busy = progress.busy("Reading the runs");
        let paths: Vec<&PathBuf> = entries.iter().flat_map(|entry| &entry.repeats).collect();
        // Gathered first, so that the error is that of the first bad folder and not of the quickest.
        let runs: Vec<anyhow::Result<StoredRun>> =
            paths.par_iter().map(|path| StoredRun::open_with(path, analysis)).collect();
        let runs: Vec<StoredRun> = runs.into_iter().collect::<Result<_, _>>()?;
        let profiles: Vec<Profile> = runs.par_iter().map(StoredRun::profile).collect();
        drop(busy);

        let _busy = progress.busy("Comparing the runs");
        let mut rest = profiles.as_slice();
        let repeats: Vec<&[Profile]> =
            entries.iter().filter_map(|entry| rest.split_off(..entry.repeats.len())).collect();
        let names = names(entries, repeats.iter().map(|repeats| repeats[0].run.manifest.name.as_str()));
        let variant = |((entry, name), repeats): ((&Entry, String), _)| Variant {
            name,
            repeats,
            asked_workers: entry.asked_workers,
        };
        let variants = entries.iter().zip(names).zip(repeats).map(variant).collect();
        let comparison = stage("compare the runs", || Comparison::of(variants, self.weak));
        let origins = Vec::from_iter(
            entries.iter().map(|entry| Origin { folders: &entry.repeats, build: entry.build.as_deref() }),
        );
        let found = OnceLock::new();
        let find = || comparison.sides.par_iter().map(|side| load::advice(side.typical())).collect::<Vec<_>>();
        let advice = || found.get_or_init(find).as_slice();
        let result = read(&Report {
            name: &self.name,
            notes: &self.notes,
            comparison: &comparison,
            origins: &origins,
            advice: &advice,
        });
        // The process is about to end, and freeing millions of small pieces takes a fifth of its time.
        std::mem::forget(comparison);
        std::mem::forget(profiles);
        std::mem::forget(runs);
        result
    }
}

/// The first of these that tells all apart: the runs' own names, their folders' names, their paths, or numbers.
fn names<'a>(entries: &[Entry], run_names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let run_names: Vec<&str> = run_names.collect();
    let ways: [fn(usize, &str, &Path) -> String; 4] = [
        |_, run_name, _| run_name.to_owned(),
        |_, _, path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into(),
        |_, _, path| path.to_string_lossy().into(),
        |number, run_name, _| format!("{run_name} ({number})"),
    ];
    let mut names = Vec::new();
    for (rank, way) in ways.iter().enumerate() {
        let name = |(number, (entry, run_name)): (usize, (&Entry, &&str))| match &entry.name {
            Some(given) if rank + 1 < ways.len() => given.clone(),
            given => way(number, given.as_deref().unwrap_or(run_name), &entry.repeats[0]),
        };
        names = (1..).zip(entries.iter().zip(&run_names)).map(name).collect();
        if names.iter().enumerate().all(|(index, name)| !names[..index].contains(name)) {
            break;
        }
    }
    names
}
