//! A loopscope around a launcher. It samples nothing itself: it prepares the run, puts a wrapper before each of the
//! launcher's programs, and writes the report.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use serde::Serialize;

use super::options::RankOptions;
use super::rendezvous;
use crate::machine;
use crate::process::{Exit, Launch, LaunchedProgram, Program, Signals, Suspended};
use crate::record::{self, ClockServer};
use crate::session::load::StoredRun;
use crate::session::profiler::{Outcome, Profiler};
use crate::session::progress::{Progress, stage};
use crate::session::publish::Published;
use crate::session::thread_pool;
use crate::store::{Claim, JobSpec, Manifest, RankRegistry};

/// After a failure the launcher does not wait for the nodes' recorders.
const LONGEST_WAIT_FOR_RECORDERS: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("no rank was recorded, so there is no run")]
pub struct NoRanks;

pub struct WrappedLaunch<'a> {
    program: &'a Program,
    launch: Launch<'a>,
    parts: Vec<LaunchedProgram>,
}

impl<'a> WrappedLaunch<'a> {
    /// `None` for a command that is no launch, or whose ranks can be followed only as the launcher's children.
    pub fn of(program: &'a Program, progress: Progress) -> anyhow::Result<Option<Self>> {
        let Some(launch) = Launch::of(program) else { return Ok(None) };
        let (launcher, remedy) = (launch.launcher(), "Put `loopscope run -o DIR --` before the program instead");
        match launch.parts() {
            Ok(parts) => Ok(Some(Self { program, launch, parts })),
            Err(reason) if launch.is_detached() => bail!("cannot reach the ranks of {launcher}: {reason}. {remedy}"),
            Err(reason) => {
                progress.warn(&format!("ranks of {launcher} on other nodes are not reached: {reason}. {remedy}"));
                Ok(None)
            }
        }
    }

    pub fn is_possible(program: &Program) -> bool {
        Launch::of(program).is_some_and(|launch| launch.parts().is_ok())
    }

    pub fn record(
        &self,
        profiler: Profiler,
        manifest: &Manifest,
        claim: &Claim,
        signals: &mut Signals,
        inspect: impl FnOnce(&Published),
    ) -> anyhow::Result<Outcome> {
        self.check()?;
        claim.prepare(manifest)?;
        let (registry, directory) = (RankRegistry::timed(claim.path()), claim.directory());
        let options = RankOptions { sampling: profiler.sampling.clone(), environment: self.environment_for_ranks() };
        let clock = ClockServer::start(&machine::host_name()).ok();
        let exit = stage("run the job", || self.launch(&registry, options, clock.as_ref(), &[], signals))?;

        let (busy, ended) = (profiler.progress.busy("Writing the report"), Instant::now());
        while directory.is_being_recorded() && ended.elapsed() < LONGEST_WAIT_FOR_RECORDERS {
            std::thread::sleep(Duration::from_millis(10));
        }
        if directory.recorders().is_err() {
            let fault = NoRanks.into();
            return Ok(Outcome { exit, faults: vec![fault] });
        }
        thread_pool::start();
        let reported = StoredRun::open_with(claim.path(), &profiler.sampling.analysis).and_then(|stored| {
            let published = Published::write(&stored, profiler.progress)?;
            drop(busy);
            Ok(published.show(inspect).and_then(|()| claim.commit())?)
        });
        Ok(Outcome { exit, faults: Vec::from_iter(reported.err()) })
    }

    /// A mistyped program costs no earlier run.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        self.program.check()?;
        Ok(self.launch.local_programs(&self.parts).iter().try_for_each(Program::check)?)
    }

    /// The variables that were set for this run, but for those with a secret: they reach the ranks through a stored file.
    pub(super) fn environment_for_ranks(&self) -> std::collections::BTreeMap<String, String> {
        let mut kept = record::kept_environment(self.program);
        kept.retain(|name, shown| self.program.environment.get(name).is_some_and(|set| set.as_ref() == Some(shown)));
        kept
    }

    /// Creates the rank registry, and returns when the launcher has ended. `flags` are for the wrappers.
    pub(super) fn launch(
        &self,
        registry: &RankRegistry,
        options: impl Serialize,
        clock: Option<&ClockServer>,
        flags: &[&str],
        signals: &mut Signals,
    ) -> anyhow::Result<Exit> {
        let program = self.prepare(registry, options, clock, flags)?;
        Ok(Suspended::start(&program, signals.original_mask())?.release()?.wait(signals)?)
    }

    /// The same, but it only returns the launcher with the wrappers.
    pub(super) fn prepare(
        &self,
        registry: &RankRegistry,
        options: impl Serialize,
        clock: Option<&ClockServer>,
        flags: &[&str],
    ) -> anyhow::Result<Program> {
        let token = rendezvous::digest(&format!("{} {}", std::process::id(), record::calendar_ns()));
        registry.create(&JobSpec {
            token,
            has_outer_loopscope: true,
            clock: clock.map(|server| server.source.clone()),
            options,
        })?;
        let mut wrapper: Vec<OsString> = vec![std::env::current_exe().context("cannot find loopscope itself")?.into()];
        wrapper.extend(["wrap-rank"].iter().chain(flags).map(OsString::from));
        wrapper.extend([std::path::absolute(registry.run())?.into(), "--".into()]);
        Ok(self.launch.with_wrapper(&self.parts, &wrapper))
    }
}
