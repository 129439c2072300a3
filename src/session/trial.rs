//! Runs commands whose changes to files are undone afterwards, as a counting run's are.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::load::StoredRun;
use super::mpi::{self, WrappedLaunch};
use super::options::Sampling;
use super::profiler::Profiler;
use super::progress::Progress;
use super::timed_run::TimedRun;
use super::undo;
use crate::count::undo::Member;
use crate::count::{self, Wanted};
use crate::process::{Exit, Onlooker, Program, Signals};
use crate::record::OnlookingSession;
use crate::store::{Claim, Counts};

/// The commands of one trial see each other's files.
pub struct Trial<'a> {
    folder: &'a Path,
    member: &'a Member,
    signals: &'a mut Signals,
    progress: Progress<'a>,
}

pub struct Finished {
    pub exit: Exit,
    pub wall: Duration,
    /// Of all its threads, processes and ranks.
    pub cpu: Duration,
    /// What it made, changed or renamed something to. Some may be gone again.
    pub changed: BTreeSet<PathBuf>,
}

impl Trial<'_> {
    /// The undo log is kept in `folder`.
    pub fn with<T>(
        folder: &Path,
        signals: &mut Signals,
        progress: Progress,
        work: impl FnOnce(&mut Trial) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        undo::around(folder, 1, Member::end_launch, progress, |member| {
            work(&mut Trial { folder, member, signals, progress })
        })
    }

    /// Whatever it has started ends with it, after `limit` at the latest. A launcher's ranks are followed on every node.
    pub fn run(&mut self, program: &Program, limit: Option<Duration>) -> anyhow::Result<Finished> {
        if !WrappedLaunch::is_possible(program) {
            return Ok(self.follow(&with_limit(program, limit), Vec::new(), None)?.0);
        }
        let (before, started) = (self.member.changed_paths(), Instant::now());
        let limited = |launcher: &Program| with_limit(launcher, limit);
        let (exit, cpu) = mpi::follow_job(program, self.folder, self.member, limited, self.signals, self.progress)?;
        Ok(Finished { exit, wall: started.elapsed(), cpu, changed: self.changed_since(&before) })
    }

    /// The same, with a run in the new folder `path`. A launcher gives none.
    pub fn sample(
        &mut self,
        program: &Program,
        limit: Option<Duration>,
        path: &Path,
    ) -> anyhow::Result<(Finished, Option<StoredRun>)> {
        if WrappedLaunch::is_possible(program) {
            return Ok((self.run(program, limit)?, None));
        }
        let profiler = Profiler { sampling: &Sampling::default(), progress: self.progress };
        let (claim, manifest) = (Claim::new(path, false)?, profiler.manifest(program, &program.name()));
        claim.prepare(&manifest)?;
        let mut session = OnlookingSession::begin(program, &claim)?;
        let (finished, _) = self.follow(&with_limit(program, limit), Vec::new(), Some(&mut session))?;
        let recorded = session.finish(finished.exit)?;
        recorded.failure.map_or(Ok(()), Err)?;
        let stored = profiler.read(claim.directory(), manifest, &recorded.files)?;
        stored.directory.recorder(0).write_code(&stored.run.code)?;
        claim.commit()?;
        Ok((finished, Some(stored)))
    }

    /// The run that [`Self::sample`] stored at `path`, with counts and a trace.
    pub fn trace(&mut self, program: &Program, limit: Option<Duration>, path: &Path) -> anyhow::Result<StoredRun> {
        let mut timed = TimedRun::load(path)?;
        let (finished, counts) = self.follow(&with_limit(program, limit), timed.wanted(true)?, None)?;
        let ending = timed.0.run.recording.ending;
        let is_whole = ending.is_some_and(|ending| ending.exit_code == finished.exit.status.code());
        timed.0.run.counts = is_whole.then_some(counts);
        Ok(timed.0)
    }

    fn follow(
        &mut self,
        program: &Program,
        wanted: Vec<Wanted>,
        onlooker: Option<&mut dyn Onlooker>,
    ) -> anyhow::Result<(Finished, Counts)> {
        let before = self.member.changed_paths();
        let (counts, exit) = count::count_beside(onlooker, program, wanted, &[], self.member, self.signals)?;
        let [wall, cpu] = [counts.wall_ns, counts.cpu_ns].map(Duration::from_nanos);
        Ok((Finished { exit, wall, cpu, changed: self.changed_since(&before) }, counts))
    }

    fn changed_since(&self, before: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        &self.member.changed_paths() - before
    }
}

/// A launcher ends its ranks only if it gets SIGTERM first.
fn with_limit(program: &Program, limit: Option<Duration>) -> Program {
    let Some(limit) = limit else { return program.clone() };
    let options = ["--foreground", "--kill-after=3", &limit.as_secs_f64().to_string()].map(OsString::from);
    let arguments = options.into_iter().chain([program.path.clone()]).chain(program.arguments.clone()).collect();
    Program { path: "timeout".into(), arguments, ..program.clone() }
}
