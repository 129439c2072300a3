//! The one way from a stored run to its profile and advice. It finishes what the run's recorders left unfinished.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, bail};

use super::options::Analysis;
use super::progress::{Progress, stage};
use super::undo;
use crate::advise::Advice;
use crate::capture;
use crate::profile::{Profile, Rules};
use crate::record::OpenFiles;
use crate::report::page;
use crate::store::{
    Code, KeptModule, RecorderFolder, Recording, Replacement, Run, RunDirectory, Selection, Settings, StoreError,
};

/// A run in memory, with the user's patterns that its profile follows.
pub struct StoredRun {
    pub directory: RunDirectory,
    pub run: Run,
    pub(super) rules: Rules,
}

/// A run's profile, and its advice.
pub struct Results<'run> {
    pub profile: Profile<'run>,
    advice: OnceCell<Advice>,
}

impl StoredRun {
    /// With the settings that it was stored with.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Self::open_with(path, &Analysis::default())
    }

    /// With what `analysis` adds or takes away, which is not stored.
    pub fn open_with(path: &Path, analysis: &Analysis) -> anyhow::Result<Self> {
        let (directory, run, finished_here) = stage("load the run", || read(path, analysis))?;
        let mut stored = Self::new(directory, run)?;
        if finished_here && !analysis.selects_a_part() {
            // A run in somebody else's folder still opens: it is only finished again each time.
            let _ = stored.results().page().map(|page| stored.directory.write_page(&page));
        }
        if analysis.no_source {
            stored.run.code.sources.clear();
        }
        stored.rules = Rules::new(&analysis.settings(&stored.run.manifest.settings))?;
        Ok(stored)
    }

    /// Of a run that has just been recorded.
    pub(super) fn new(directory: RunDirectory, run: Run) -> anyhow::Result<Self> {
        let rules = Rules::new(&run.manifest.settings);
        let rules = rules.with_context(|| format!("{} is damaged", directory.path().display()))?;
        Ok(Self { directory, run, rules })
    }

    pub fn profile(&self) -> Profile<'_> {
        stage("compute the profile", || Profile::of(&self.run, &self.rules))
    }

    pub fn results(&self) -> Results<'_> {
        Results { profile: self.profile(), advice: OnceCell::new() }
    }
}

impl Results<'_> {
    /// Worked out when first asked for, since that may call `llvm-mca`.
    pub fn advice(&self) -> &Advice {
        self.advice.get_or_init(|| advice(&self.profile))
    }

    /// The HTML report.
    pub fn page(&self) -> anyhow::Result<String> {
        let advice = self.advice();
        stage("render the page", || Ok(page::run(&self.profile, advice)?))
    }
}

/// It may call `llvm-mca`, so a command asks once for a profile.
pub(super) fn advice(profile: &Profile) -> Advice {
    stage("find the advice", || Advice::of(profile))
}

/// Where the run or set is that a folder stands for, which is elsewhere if a `--replace` of it got nowhere.
pub fn locate(folder: &Path, progress: Progress) -> PathBuf {
    undo::recover(folder, progress);
    let Some(replacement) = Replacement::unfinished(folder) else { return folder.to_owned() };
    let (shown, earlier) = (folder.display(), replacement.earlier());
    if replacement.has_results() {
        progress.note(&format!("{shown} is unfinished. What it replaces is still in {}", earlier.display()));
        return folder.to_owned();
    }
    progress.warn(&format!("the --replace of {shown} has stored no results, so these are the earlier ones"));
    earlier
}

/// Also says whether a recorder's code was saved just now.
fn read(path: &Path, analysis: &Analysis) -> anyhow::Result<(RunDirectory, Run, bool)> {
    let (directory, mut manifest) = RunDirectory::open(path)?;
    let Settings { from_s, to_s, region, .. } = analysis.settings(&manifest.settings);
    (manifest.settings.from_s, manifest.settings.to_s, manifest.settings.region) = (from_s, to_s, region);
    let (no_source, finished_here) = (manifest.settings.no_source, AtomicBool::new(false));
    let mut run = directory.read(manifest, |folder, view| {
        let (recording, code, was_saved) = read_recorder(folder, view, analysis, no_source)?;
        finished_here.fetch_or(was_saved, Ordering::Relaxed);
        Ok((recording, code))
    })?;
    (run.counts, run.peaks) = (directory.counts()?, directory.peaks()?);
    if let Some(miss) = run.miss().filter(|_| analysis.selects_a_part()) {
        bail!("{}: {miss}", path.display());
    }
    Ok((directory, run, finished_here.into_inner()))
}

/// Also says whether its code was saved just now.
fn read_recorder(
    folder: &RecorderFolder,
    view: Selection,
    analysis: &Analysis,
    no_source: bool,
) -> Result<(Recording, Code, bool), StoreError> {
    // Asked before the events are read: code that was kept for only some of them must not be saved.
    let is_live = folder.is_being_recorded();
    let stored = folder.code()?;
    let is_unfinished = stored.is_none();
    let (recording, mut code) = (folder.recording(view)?, stored.unwrap_or_default());

    let reads_files = is_unfinished || !analysis.debug_files.debug_dir.is_empty();
    if reads_files {
        let found = capture::sampled_code(&recording, &OpenFiles::default(), &analysis.debug_files.search());
        code.modules.extend(found.into_iter().filter(|(_, kept)| is_unfinished || matches!(kept, KeptModule::Code(_))));
    }
    if reads_files && !no_source {
        capture::add_sources(&mut code, &recording, &analysis.source_map, true);
    } else if !analysis.source_map.is_empty() {
        capture::add_sources(&mut code, &recording, &analysis.source_map, false);
    }
    // A module that is gone here may still be there on the machine that ran it.
    let has_every_module = !code.modules.values().any(|kept| matches!(kept, KeptModule::Gone));
    let was_saved = is_unfinished && !is_live && has_every_module && folder.write_code(&code).is_ok();
    Ok((recording, code, was_saved))
}
