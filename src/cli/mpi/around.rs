//! A loopscope around a launcher. It samples nothing itself: it prepares the run, puts a wrapper before each of the
//! launcher's programs, and writes the report.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use serde::Serialize;

use super::command_line::{Launch, Part};
use super::meeting;
use super::rank::Orders;
use crate::advise::Advice;
use crate::cli::published::Published;
use crate::cli::recorder::{Outcome, Recorder};
use crate::cli::{loading, output, workers};
use crate::machine;
use crate::process::{Exit, Program, Signals, Suspended};
use crate::profile::Profile;
use crate::record::{self, ClockServer};
use crate::store::{Claim, Job, Manifest, Roll};

/// After a failure the launcher does not wait for the nodes' recorders.
const LAST_WORDS: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("no rank was recorded, so there is no run")]
pub struct NoRanks;

pub struct Wrapping<'a> {
    program: &'a Program,
    launch: Launch<'a>,
    parts: Vec<Part>,
}

impl<'a> Wrapping<'a> {
    /// `None` for a command that is no launch, or whose ranks can be followed only as the launcher's children.
    pub fn of(program: &'a Program) -> anyhow::Result<Option<Self>> {
        let Some(launch) = Launch::of(program) else { return Ok(None) };
        let (launcher, remedy) = (launch.launcher(), "Put `loopscope run -o DIR --` before the program instead");
        match launch.parts() {
            Ok(parts) => Ok(Some(Self { program, launch, parts })),
            Err(reason) if launch.is_detached() => bail!("cannot reach the ranks of {launcher}: {reason}. {remedy}"),
            Err(reason) => {
                output::warn(&format!("ranks of {launcher} on other nodes are not reached: {reason}. {remedy}"));
                Ok(None)
            }
        }
    }

    pub fn is_possible(program: &Program) -> bool {
        Launch::of(program).is_some_and(|launch| launch.parts().is_ok())
    }

    pub fn record(
        &self,
        recorder: &Recorder,
        manifest: &Manifest,
        claim: Claim,
        signals: &mut Signals,
        inspect: impl FnOnce(&Profile, &Advice, Option<&Path>),
    ) -> anyhow::Result<Outcome> {
        self.check()?;
        claim.prepare(manifest)?;
        let (roll, directory) = (Roll::timed(claim.path()), claim.directory());
        let orders = Orders { sampling: recorder.0, environment: self.own_environment() };
        let clock = ClockServer::start(&machine::host_name()).ok();
        let exit = self.launch(&roll, orders, clock.as_ref(), &[], signals)?;

        let (progress, ended) = (output::progress("Writing the report"), Instant::now());
        while directory.is_being_recorded() && ended.elapsed() < LAST_WORDS {
            std::thread::sleep(Duration::from_millis(10));
        }
        if directory.recorders().is_err() {
            directory.clear()?;
            let fault = NoRanks.into();
            return Ok(Outcome { exit, faults: vec![fault] });
        }
        workers::start();
        let reported = loading::load(claim.path(), &recorder.0.analysis).and_then(|(directory, run)| {
            let published = Published::of(&directory, &run)?;
            drop(progress);
            Ok(published.show(inspect)?)
        });
        Ok(Outcome { exit, faults: Vec::from_iter(reported.err()) })
    }

    /// A mistyped program costs no earlier run.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        self.program.check()?;
        Ok(self.launch.local_programs(&self.parts).iter().try_for_each(Program::check)?)
    }

    /// The variables that were set for this run, as far as a run may keep them.
    pub(super) fn own_environment(&self) -> std::collections::BTreeMap<String, String> {
        let mut kept = record::kept_environment(self.program);
        kept.retain(|name, _| self.program.environment.contains_key(name));
        kept
    }

    /// Opens the roll, and returns when the launcher has ended. `flags` are for the wrappers.
    pub(super) fn launch(
        &self,
        roll: &Roll,
        orders: impl Serialize,
        clock: Option<&ClockServer>,
        flags: &[&str],
        signals: &mut Signals,
    ) -> anyhow::Result<Exit> {
        let token = meeting::digest(&format!("{} {}", std::process::id(), record::calendar_ns()));
        roll.open(&Job { token, is_led: true, clock: clock.map(|server| server.source.clone()), orders })?;
        let mut wrapper: Vec<OsString> = vec![std::env::current_exe().context("cannot find loopscope itself")?.into()];
        wrapper.extend(["wrap-rank"].iter().chain(flags).map(OsString::from));
        wrapper.extend([std::path::absolute(roll.run())?.into(), "--".into()]);
        let program = self.launch.with_wrapper(&self.parts, &wrapper);
        Ok(Suspended::start(&program, signals.original_mask())?.release()?.wait(signals)?)
    }
}
