//! The wrapper of one rank of a timed run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::Context;
use nix::sys::signal::{SigSet, Signal, raise};
use serde::{Deserialize, Serialize};

use super::{meeting, node};
use crate::cli::arguments::{RunArguments, Sampling};
use crate::cli::output;
use crate::cli::recorder::{self, Recorder};
use crate::machine;
use crate::process::{Exit, Membership, Program, Signals, Suspended};
use crate::record::{self, ClockServer};
use crate::store::{Job, Rank, Roll};

/// How every rank of a job is to be recorded.
#[derive(Serialize, Deserialize)]
pub struct Orders<Options = Sampling> {
    pub sampling: Options,
    /// What an experiment set for this run. Open MPI passes nothing of it to other nodes.
    pub environment: BTreeMap<String, String>,
}

/// `loopscope run`, started by a launcher.
pub fn run_under(arguments: &RunArguments, member: &Membership, program: Program, name: &str) -> anyhow::Result<u8> {
    program.check()?;
    let mut signals = Signals::hold().context("cannot take over signals")?;
    let given = arguments.destination.output.as_deref();
    let folder = given.and_then(Path::parent).unwrap_or("".as_ref());
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let candidates = || given.map_or_else(default_rolls, |path| vec![Roll::timed(path)]);
    let mut clock = None;
    let found = || {
        let claim = recorder::claim(&arguments.destination, name)?;
        claim.prepare(&Recorder(&arguments.sampling).manifest(&program, name))?;
        clock = ClockServer::start(&machine::host_name()).ok();
        let orders = Orders { sampling: &arguments.sampling, environment: BTreeMap::new() };
        let (roll, source) = (Roll::timed(claim.path()), clock.as_ref().map(|server| server.source.clone()));
        roll.open(&Job { token: meeting::token(member), is_led: false, clock: source, orders })?;
        if given.is_none() {
            output::note(&format!("loopscope: recording into {}", claim.path().display()));
        }
        Ok(roll)
    };
    match meeting::meet(member, folder, candidates, found, &mut signals)? {
        Ok(roll) => record(&roll, member, program, signals),
        Err(status) => Ok(status),
    }
}

/// Of any name: the ranks of one job may run different programs.
fn default_rolls() -> Vec<Roll> {
    let stem = recorder::default_folder("");
    let names = std::fs::read_dir(".").into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.filter(|name| name.to_string_lossy().starts_with(&stem)).map(|name| Roll::timed(name.as_ref())).collect()
}

pub fn run_led(roll: &Roll, member: &Membership, program: Program) -> anyhow::Result<u8> {
    program.check()?;
    record(roll, member, program, Signals::hold().context("cannot take over signals")?)
}

fn record(roll: &Roll, member: &Membership, mut program: Program, mut signals: Signals) -> anyhow::Result<u8> {
    let mut entry = meeting::entry(member, &program);
    let job = match roll.job::<Orders>().and_then(|job| roll.write_rank(&entry).map(|()| job)) {
        Ok(job) => job,
        Err(cause) => return run_unseen(&entry, &program, cause.into(), signals),
    };
    add_environment(&mut program, &job.orders.environment);
    let child = Suspended::start(&program, signals.original_mask())?;
    let exit = if let Some(link) = node::join(roll, &job, member.rank, child.pid()) {
        let exit = child.release()?.wait(&mut signals)?;
        note_end(roll, &mut entry, exit, &mut signals);
        match link.leave(exit) {
            Ok(text) => output::tell(&text),
            Err(cause) => output::warn(&format!("the recorder on {} ended early: {cause}", entry.host)),
        }
        exit
    } else {
        drop(child);
        record_alone(roll, &job, &mut entry, &program, &mut signals)?
    };
    Ok(end_like(exit, signals))
}

/// What a rank has of its own, as from the launcher's options, stays.
pub fn add_environment(program: &mut Program, environment: &BTreeMap<String, String>) {
    for (name, value) in environment {
        let own = std::env::var_os(name).map_or(Ok(value.clone()), |own| own.into_string());
        program.environment.extend(own.ok().map(|value| (name.clone(), Some(value))));
    }
}

fn record_alone(
    roll: &Roll,
    job: &Job<Orders>,
    entry: &mut Rank,
    program: &Program,
    signals: &mut Signals,
) -> anyhow::Result<Exit> {
    let began = Instant::now();
    let clock = job.clock.as_ref().and_then(|source| record::clock_offset(source, &entry.host));
    let mut session = Recorder(&job.orders.sampling).start(program, signals)?;
    if entry.rank == 0 {
        recorder::explain_sampler(&session);
    }
    session.set_rank(entry.rank, clock);
    let (folder, writer) = node::begin(roll, entry.rank, session.host());
    let recorded = session.record(writer, signals)?;
    note_end(roll, entry, recorded.exit, signals);
    let kept = node::Kept { folder, files: recorded.files, failure: recorded.failure, writer: recorded.writer };
    output::tell(&node::conclude(roll, job, kept, &[entry.rank], entry.size, began));
    Ok(recorded.exit)
}

fn note_end(roll: &Roll, entry: &mut Rank, exit: Exit, signals: &mut Signals) {
    entry.end = Some(meeting::end_of(exit, signals));
    roll.write_rank(entry).unwrap_or_else(|fault| output::complain(&fault.into()));
}

/// A rank that cannot reach the run's folder must not cost the job. The report names it.
pub fn run_unseen(entry: &Rank, program: &Program, cause: anyhow::Error, mut signals: Signals) -> anyhow::Result<u8> {
    output::warn(&format!(
        "rank {} on {} is left out: {cause:#}. The run's folder must be one that every node can write in",
        entry.rank, entry.host
    ));
    let exit = Suspended::start(program, signals.original_mask())?.release()?.wait(&mut signals)?;
    Ok(end_like(exit, signals))
}

/// Dies of the rank's signal, so that the launcher says what it would say without a wrapper.
pub fn end_like(exit: Exit, signals: Signals) -> u8 {
    drop(signals);
    let signal = std::os::unix::process::ExitStatusExt::signal(&exit.status).map(Signal::try_from);
    if let Some(Ok(signal)) = signal {
        // The core dump worth having is the rank's.
        let _ = nix::sys::prctl::set_dumpable(false);
        // Rust's own handler of SIGSEGV and SIGBUS steps aside at the first.
        let _ = SigSet::from(signal).thread_unblock().and(raise(signal)).and(raise(signal));
    }
    exit.shell_status()
}
