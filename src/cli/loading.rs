//! Opens a stored run, and finishes what its recorders left unfinished.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::ensure;

use super::arguments::Analysis;
use crate::advise::Advice;
use crate::capture;
use crate::profile::{Profile, Rules};
use crate::record::OpenFiles;
use crate::report::page;
use crate::store::{Code, KeptModule, RecorderFolder, Recording, Run, RunDirectory, Settings, StoreError, View};

/// The stored run, with what `analysis` adds or takes away for this report alone.
pub fn load(path: &Path, analysis: &Analysis) -> anyhow::Result<(RunDirectory, Run)> {
    let (directory, mut manifest) = RunDirectory::open(path)?;
    let Settings { from_s, to_s, .. } = analysis.settings(&manifest.settings);
    (manifest.settings.from_s, manifest.settings.to_s) = (from_s, to_s);
    let (no_source, finished_here) = (manifest.settings.no_source, AtomicBool::new(false));
    let mut run = directory.read(manifest, |folder, view| {
        let (recording, code, was_saved) = read_recorder(folder, view, analysis, no_source)?;
        finished_here.fetch_or(was_saved, Ordering::Relaxed);
        Ok((recording, code))
    })?;
    (run.counts, run.peaks) = (directory.counts()?, directory.peaks()?);
    let is_asked = analysis.from.is_some() || analysis.to.is_some();
    ensure!(
        !(is_asked && run.misses_its_range()),
        "the time range holds nothing of the run, which lasted {:.3} s and is shown from {} s",
        run.recording.whole_ns as f64 * 1e-9,
        from_s.unwrap_or(0.0)
    );
    if finished_here.into_inner() && !is_asked {
        // A run in somebody else's folder still opens: it is only finished again each time.
        let _ = write_page(&directory, &run);
    }
    if analysis.no_source {
        run.code.sources.clear();
    }
    Ok((directory, run))
}

/// Also says whether its code was saved just now.
fn read_recorder(
    folder: &RecorderFolder,
    view: View,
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

fn write_page(directory: &RunDirectory, run: &Run) -> anyhow::Result<()> {
    let profile = Profile::of(run, &Rules::new(&run.manifest.settings)?);
    Ok(directory.write_page(&page::run(&profile, &Advice::of(&profile))?)?)
}
