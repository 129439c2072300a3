//! One recording, from a claimed folder to a finished run directory.

use std::path::Path;

use super::arguments::{Destination, Sampling};
use super::mpi::Wrapping;
use super::output;
use super::published::Published;
use crate::advise::Advice;
use crate::capture;
use crate::process::{Exit, Program, Signals};
use crate::profile::Profile;
use crate::record::{OpenFiles, Session};
use crate::store::{Claim, Code, FORMAT, Manifest, Recording, RunDirectory, Settings, StoreError};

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
    /// `inspect` gets the profile, its advice and the path of its page, and does not depend on a disk with room.
    pub fn record(
        &self,
        program: &Program,
        name: &str,
        claim: Claim,
        signals: &mut Signals,
        inspect: impl FnOnce(&Profile, &Advice, Option<&Path>),
    ) -> anyhow::Result<Outcome> {
        let manifest = self.manifest(program, name);
        if let Some(wrapping) = Wrapping::of(program)? {
            return wrapping.record(self, &manifest, claim, signals, inspect);
        }
        let session = self.start(program, signals)?;
        explain_sampler(&session);
        self.keep(session, manifest, claim, signals, inspect)
    }

    /// Records a session that has begun, and finishes its run.
    pub fn keep(
        &self,
        session: Session,
        manifest: Manifest,
        claim: Claim,
        signals: &mut Signals,
        inspect: impl FnOnce(&Profile, &Advice, Option<&Path>),
    ) -> anyhow::Result<Outcome> {
        let directory = claim.directory();
        let writer = claim.begin(&manifest, session.host());
        let recorded = session.record(writer, signals)?;

        let stopped = recorded.failure.map(|cause| anyhow::Error::from(cause).context("the recording stopped early"));
        let mut faults = Vec::from_iter(stopped);
        if recorded.writer.is_some() {
            faults.extend(self.finish(&directory, manifest, &recorded.files, inspect).err());
        }
        Ok(Outcome { exit: recorded.exit, faults })
    }

    pub fn manifest(&self, program: &Program, name: &str) -> Manifest {
        Manifest {
            format: FORMAT,
            loopscope: env!("CARGO_PKG_VERSION").to_owned(),
            name: name.to_owned(),
            command: program.words(),
            directory: program.working_directory().to_string_lossy().into(),
            settings: self.0.analysis.settings(&Settings::default()),
        }
    }

    pub fn start(&self, program: &Program, signals: &Signals) -> anyhow::Result<Session> {
        Session::start(program, self.0.request(), signals)
    }

    /// With its sources, unless they are to be left out.
    pub fn sampled_code(&self, recording: &Recording, files: &OpenFiles) -> Code {
        let modules = capture::sampled_code(recording, files, &self.0.analysis.debug_files.search());
        let mut code = Code { modules, ..Code::default() };
        if !self.0.analysis.no_source {
            capture::add_sources(&mut code, recording, &self.0.analysis.source_map, true);
        }
        code
    }

    /// Keeps the code that ran, and writes the page.
    fn finish(
        &self,
        directory: &RunDirectory,
        manifest: Manifest,
        files: &OpenFiles,
        inspect: impl FnOnce(&Profile, &Advice, Option<&Path>),
    ) -> anyhow::Result<()> {
        super::workers::start();
        let progress = output::progress("Reading the sampled code");
        let run = directory.read(manifest, |folder, view| {
            let recording = folder.recording(view)?;
            let code = self.sampled_code(&recording, files);
            Ok((recording, code))
        })?;

        progress.set_message("Writing the report");
        let (code_saved, published) =
            rayon::join(|| directory.recorder(0).write_code(&run.code), || Published::of(directory, &run));
        drop(progress);
        let page_saved = published?.show(inspect);
        Ok(code_saved.and(page_saved)?)
    }
}
