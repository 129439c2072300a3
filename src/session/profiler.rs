//! One recording on this machine, from a claimed folder to a finished run directory.

use super::load::StoredRun;
use super::options::Sampling;
use super::progress::{Progress, stage};
use super::publish::Published;
use super::thread_pool;
use crate::capture;
use crate::process::{Exit, Program, Signals};
use crate::record::{OpenFiles, Session};
use crate::secrets;
use crate::store::{Claim, Code, FORMAT, Manifest, Recording, RunDirectory, Settings};

#[derive(Clone, Copy)]
pub struct Profiler<'a> {
    pub sampling: &'a Sampling,
    pub progress: Progress<'a>,
}

pub struct Outcome {
    pub exit: Exit,
    /// Why the run is not stored whole. The program ran to its end all the same.
    pub faults: Vec<anyhow::Error>,
}

impl Profiler<'_> {
    /// Once, however many runs there are.
    pub(super) fn explain_sampler(&self, session: &Session) {
        static EXPLAINED: std::sync::Once = std::sync::Once::new();
        if let Some(refusal) = session.refusal() {
            EXPLAINED
                .call_once(|| self.progress.note(&format!("sampling by ptrace, at a lower rate, because {refusal}")));
        }
    }

    /// Records a session that has begun into a prepared folder, and finishes its run.
    pub(super) fn record_and_publish(
        &self,
        session: Session,
        manifest: Manifest,
        claim: &Claim,
        signals: &mut Signals,
        inspect: impl FnOnce(&Published),
    ) -> anyhow::Result<Outcome> {
        let writer = claim.begin(session.host());
        let recorded = stage("record", || session.record(writer, signals))?;

        let stopped = recorded.failure.map(|cause| anyhow::Error::from(cause).context("the recording stopped early"));
        let mut faults = Vec::from_iter(stopped);
        if recorded.writer.is_some() {
            faults.extend(self.finish(claim.directory(), manifest, &recorded.files, inspect).err());
        }
        if faults.is_empty() {
            faults.extend(claim.commit().err().map(Into::into));
        }
        Ok(Outcome { exit: recorded.exit, faults })
    }

    pub(super) fn manifest(&self, program: &Program, name: &str) -> Manifest {
        Manifest {
            format: FORMAT,
            loopscope: env!("CARGO_PKG_VERSION").to_owned(),
            name: name.to_owned(),
            command: secrets::mask_command(&program.words()),
            directory: program.working_directory().to_string_lossy().into(),
            settings: self.sampling.analysis.settings(&Settings::default()),
        }
    }

    pub(super) fn start(&self, program: &Program, signals: &Signals) -> anyhow::Result<Session> {
        stage("start the sampler", || Session::start(program, self.sampling.request(self.progress), signals))
    }

    /// With its sources, unless they are to be left out.
    pub(super) fn sampled_code(&self, recording: &Recording, files: &OpenFiles) -> Code {
        let modules = stage("read the sampled code", || {
            capture::sampled_code(recording, files, &self.sampling.analysis.debug_files.search())
        });
        let mut code = Code { modules, ..Code::default() };
        if self.sampling.ids_by_file {
            code.loops_before =
                capture::loops_before(&code, recording, files, &self.sampling.analysis.debug_files.search());
        }
        if !self.sampling.analysis.no_source {
            stage("read the sources", || {
                capture::add_sources(&mut code, recording, &self.sampling.analysis.source_map, true)
            });
        }
        code
    }

    /// What has just been recorded, with the code that ran.
    pub(super) fn read(
        &self,
        directory: RunDirectory,
        manifest: Manifest,
        files: &OpenFiles,
    ) -> anyhow::Result<StoredRun> {
        thread_pool::start();
        let run = directory.read(manifest, |folder, view| {
            let recording = stage("read the samples", || folder.recording(view))?;
            let code = self.sampled_code(&recording, files);
            Ok((recording, code))
        })?;
        StoredRun::new(directory, run)
    }

    /// Keeps the code that ran, and writes the page.
    fn finish(
        &self,
        directory: RunDirectory,
        manifest: Manifest,
        files: &OpenFiles,
        inspect: impl FnOnce(&Published),
    ) -> anyhow::Result<()> {
        let busy = self.progress.busy("Reading the sampled code");
        let stored = self.read(directory, manifest, files)?;
        drop(busy);

        let busy = self.progress.busy("Writing the report");
        let save_code = || stage("store the code", || stored.directory.recorder(0).write_code(&stored.run.code));
        let results = stored.results_to_publish(self.progress);
        // Only the page leaves a CPU free.
        let (code_saved, published) = rayon::join(save_code, || Published::of(&stored.directory, results));
        drop(busy);
        let page_saved = published?.show(inspect);
        Ok(code_saved.and(page_saved)?)
    }
}
