//! One recording, from a claimed folder to a finished run directory.

use std::path::Path;

use super::arguments::{Destination, Sampling};
use super::{output, roofline};
use crate::capture;
use crate::process::{Exit, Program, Signals};
use crate::profile::{Profile, Rules};
use crate::record::{OpenFiles, Session};
use crate::report::page;
use crate::store::{Claim, Code, FORMAT, Manifest, RunDirectory, Settings, StoreError};

pub struct Recorder<'a>(pub &'a Sampling);

pub struct Outcome {
    pub exit: Exit,
    /// Why the run is not stored whole. The program ran to its end all the same.
    pub faults: Vec<anyhow::Error>,
}

pub fn default_folder(name: &str) -> String {
    crate::store::folder_name(&format!("loopscope-{name}"))
}

pub fn claim(destination: &Destination, name: &str) -> Result<Claim, StoreError> {
    let stem = default_folder(name);
    match &destination.output {
        Some(path) => Claim::new(path, destination.replace),
        None if destination.replace => Claim::new(Path::new(&stem), true),
        None => Claim::numbered(&stem),
    }
}

/// Once, however many runs there are.
pub fn explain_sampler(session: &Session) {
    static EXPLAINED: std::sync::Once = std::sync::Once::new();
    if let Some(refusal) = session.refusal() {
        EXPLAINED
            .call_once(|| output::note(&format!("loopscope: sampling by ptrace, at a lower rate, because {refusal}")));
    }
}

impl Recorder<'_> {
    /// `inspect` gets the profile and the path of its page, and does not depend on a disk with room.
    pub fn record(
        &self,
        program: &Program,
        name: &str,
        claim: Claim,
        signals: &mut Signals,
        inspect: impl FnOnce(&Profile, Option<&Path>),
    ) -> anyhow::Result<Outcome> {
        let manifest = Manifest {
            format: FORMAT,
            loopscope: env!("CARGO_PKG_VERSION").to_owned(),
            name: name.to_owned(),
            command: program.words(),
            directory: program.working_directory().to_string_lossy().into(),
            settings: self.0.analysis.settings(&Settings::default()),
        };
        let directory = claim.directory();
        let session = Session::start(program, self.0.request(), signals)?;
        explain_sampler(&session);
        let writer = claim.begin(&manifest, session.host());
        let recorded = session.record(writer, signals)?;

        let stopped = recorded.failure.map(|cause| anyhow::Error::from(cause).context("the recording stopped early"));
        let mut faults = Vec::from_iter(stopped);
        if recorded.writer.is_some() {
            faults.extend(self.finish(&directory, manifest, &recorded.files, inspect).err());
        }
        Ok(Outcome { exit: recorded.exit, faults })
    }

    /// Keeps the code that ran, and writes the page.
    fn finish(
        &self,
        directory: &RunDirectory,
        manifest: Manifest,
        files: &OpenFiles,
        inspect: impl FnOnce(&Profile, Option<&Path>),
    ) -> anyhow::Result<()> {
        super::workers::start();
        let progress = output::progress("Reading the sampled code");
        let no_source = manifest.settings.no_source;
        let run = directory.read(manifest, |folder, view| {
            let recording = folder.recording(view)?;
            let modules = capture::sampled_code(&recording, files, &self.0.analysis.debug_files.search());
            let mut code = Code { modules, ..Code::default() };
            if !no_source {
                capture::add_sources(&mut code, &recording, &self.0.analysis.source_map, true);
            }
            Ok((recording, code))
        })?;

        progress.set_message("Writing the report");
        let rules = Rules::new(&run.manifest.settings)?;
        let analyse = || {
            let mut profile = Profile::of(&run, &rules);
            roofline::add_peaks(directory, &mut profile).unwrap_or_else(|fault| output::complain(&fault));
            (page::run(&profile), profile)
        };
        let (code_saved, (page, profile)) = rayon::join(|| directory.recorder(0).write_code(&run.code), analyse);
        let page_saved = directory.write_page(&page?);
        drop(progress);

        inspect(&profile, page_saved.is_ok().then(|| directory.page()).as_deref());
        Ok(code_saved.and(page_saved)?)
    }
}
