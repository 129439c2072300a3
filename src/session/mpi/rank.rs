//! The wrapper of one rank of a timed run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::Context;

use super::node::{self, RecordedBy};
use super::options::{RankOptions, add_environment};
use super::rendezvous::{self, RankOutcome};
use crate::machine;
use crate::process::{Exit, Membership, Program, Signals, Suspended};
use crate::record::{self, ClockServer};
use crate::session::destination::default_folder;
use crate::session::options::{RunOptions, Sampler};
use crate::session::profiler::Profiler;
use crate::session::progress::{Event, Progress, stage};
use crate::session::publish::Published;
use crate::store::{JobSpec, Rank, RankRegistry};

/// A timed run, in a loopscope that a launcher started. `inspect` is called if this process writes the report.
pub fn run_as_rank(
    member: &Membership,
    program: Program,
    options: &RunOptions,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<RankOutcome> {
    let name = options.name_for(&program);
    program.check()?;
    let mut signals = Signals::hold().context("cannot take over signals")?;
    let given = options.destination.output.as_deref();
    let folder = given.and_then(Path::parent).unwrap_or("".as_ref());
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let candidates = || given.map_or_else(default_registries, |path| vec![RankRegistry::timed(path)]);
    // Both last as long as the first rank.
    let (mut clock, mut held) = (None, None);
    let create = || {
        let claim = held.insert(options.destination.claim(&name, progress)?);
        claim.prepare(&Profiler { sampling: &options.sampling, progress }.manifest(&program, &name))?;
        clock = ClockServer::start(&machine::host_name()).ok();
        let for_ranks = RankOptions { sampling: options.sampling.clone(), environment: BTreeMap::new() };
        let (registry, source) =
            (RankRegistry::timed(claim.path()), clock.as_ref().map(|server| server.source.clone()));
        registry.create(&JobSpec {
            token: rendezvous::token(member),
            has_outer_loopscope: false,
            clock: source,
            options: for_ranks,
        })?;
        claim.hand_over();
        if given.is_none() {
            progress.note(&format!("recording into {}", claim.path().display()));
        }
        Ok(registry)
    };
    match rendezvous::find_or_create(member, folder, candidates, create, &mut signals, progress)? {
        Ok(registry) => record(&registry, member, program, signals, progress, inspect).map(RankOutcome::Ran),
        Err(outcome) => Ok(outcome),
    }
}

/// Of any name: the ranks of one job may run different programs.
fn default_registries() -> Vec<RankRegistry> {
    let stem = default_folder("");
    let names = std::fs::read_dir(".").into_iter().flatten().flatten().map(|entry| entry.file_name());
    names
        .filter(|name| name.to_string_lossy().starts_with(&stem))
        .map(|name| RankRegistry::timed(name.as_ref()))
        .collect()
}

pub fn record(
    registry: &RankRegistry,
    member: &Membership,
    mut program: Program,
    mut signals: Signals,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<Exit> {
    let mut entry = rendezvous::entry(member, &program);
    let mut job = match registry.job::<RankOptions>().and_then(|job| registry.write_rank(&entry).map(|()| job)) {
        Ok(job) => job,
        Err(cause) => return run_unrecorded(&entry, &program, cause.into(), signals, progress),
    };
    add_environment(&mut program, &job.options.environment);
    let child = Suspended::start(&program, signals.original_mask())?;
    let link = match node::join(registry, &job, member.rank, child.pid(), progress) {
        RecordedBy::Node(link) => link,
        other => {
            drop(child);
            job.options.sampling = job.options.sampling_here(member.size);
            if matches!(other, RecordedBy::Ptrace) {
                job.options.sampling.sampler = Some(Sampler::Ptrace);
            }
            return record_alone(registry, &job, &mut entry, &program, &mut signals, progress, inspect);
        }
    };
    let running = child.release()?;
    let exit = stage("run the rank", || running.wait(&mut signals))?;
    note_end(registry, &mut entry, exit, &mut signals, progress);
    match link.leave(exit) {
        Ok(text) => progress.send(Event::FromNodeRecorder(&text)),
        Err(cause) => progress.warn(&format!("the recorder on {} ended early: {cause}", entry.host)),
    }
    Ok(exit)
}

fn record_alone(
    registry: &RankRegistry,
    job: &JobSpec<RankOptions>,
    entry: &mut Rank,
    program: &Program,
    signals: &mut Signals,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<Exit> {
    let profiler = Profiler { sampling: &job.options.sampling, progress };
    let began = Instant::now();
    let clock = job.clock.as_ref().and_then(|source| record::clock_offset(source, &entry.host));
    let mut session = profiler.start(program, signals)?;
    if entry.rank == 0 {
        profiler.explain_sampler(&session);
    }
    session.set_rank(entry.rank, clock);
    let (folder, writer) = node::begin(registry, entry.rank, session.host());
    let recorded = stage("record", || session.record(writer, signals))?;
    note_end(registry, entry, recorded.exit, signals, progress);
    let ended = node::RecordedRanks {
        folder,
        files: recorded.files,
        failure: recorded.failure,
        writer: recorded.writer,
        ranks: vec![entry.rank],
    };
    node::finish(registry, job, ended, entry.size, began, progress, inspect)
        .iter()
        .for_each(|fault| progress.error(fault));
    Ok(recorded.exit)
}

fn note_end(registry: &RankRegistry, entry: &mut Rank, exit: Exit, signals: &mut Signals, progress: Progress) {
    entry.end = Some(rendezvous::end_of(exit, signals));
    registry.write_rank(entry).unwrap_or_else(|fault| progress.error(&fault.into()));
}

/// A rank that cannot reach the run's folder must not cost the job. The report names it.
fn run_unrecorded(
    entry: &Rank,
    program: &Program,
    cause: anyhow::Error,
    mut signals: Signals,
    progress: Progress,
) -> anyhow::Result<Exit> {
    progress.warn(&format!(
        "rank {} on {} is left out: {cause:#}. The run's folder must be one that every node can write in",
        entry.rank, entry.host
    ));
    Ok(Suspended::start(program, signals.original_mask())?.release()?.wait(&mut signals)?)
}
