//! A whole session: claim a folder, record the program, count it if asked, and write the page.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use anyhow::{Context, bail};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::count::add_counts;

use super::input::StandardInput;
use super::mpi::WrappedLaunch;
use super::options::RunOptions;
use super::other_work::InputFiles;
use super::profiler::{Outcome, Profiler};
use super::progress::{Event, Progress};
use super::publish::Published;
use crate::process::{Job, Program, Signals};
use crate::record::Session;
use crate::store::Claim;

/// Call it before any other thread exists. `inspect` sees the timed run's results, and again those with counts.
pub fn run(
    mut program: Program,
    options: &RunOptions,
    progress: Progress,
    mut inspect: impl FnMut(&Published),
) -> anyhow::Result<Outcome> {
    let (name, counts) = (options.name_for(&program), options.sampling.count);
    let mut signals = Signals::hold().context("cannot take over signals")?;
    let mut input = StandardInput::for_runs(1 + usize::from(counts), [&program])?;
    let claim = options.destination.claim(&name, progress)?;
    if counts {
        progress.send(Event::RunsTwice);
    }
    program.input = input.rewound()?;
    let inputs = if counts { InputFiles::of(&program) } else { InputFiles::default() };
    let profiler = Profiler { sampling: &options.sampling, progress };
    let mut outcome = record(profiler, &program, &name, &claim, &mut signals, &mut inspect)?;
    if counts {
        let counted = check_repeatable(&outcome, &input, &mut signals).and_then(|()| {
            progress.note("counting");
            program.input = input.rewound()?;
            add_counts(claim.path(), &program, &inputs, options.sampling.explain, &mut signals, progress, &mut inspect)
        });
        outcome.faults.extend(counted.context("the run has no counts").err());
    }
    Ok(outcome)
}

/// One timed run into a claimed folder, of a program or of the job that it launches. `inspect` sees the results even
/// if the disk has no room for them.
pub fn record(
    profiler: Profiler,
    program: &Program,
    name: &str,
    claim: &Claim,
    signals: &mut Signals,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<Outcome> {
    let manifest = profiler.manifest(program, name);
    if let Some(launch) = WrappedLaunch::of(program, profiler.progress)? {
        return launch.record(profiler, &manifest, claim, signals, inspect);
    }
    program.check()?;
    claim.prepare(&manifest)?;
    let session = profiler.start(program, signals)?;
    profiler.explain_sampler(&session);
    profiler.record_and_publish(session, manifest, claim, signals, inspect)
}

/// Samples a process that is running, and leaves it running. Fails unless its profile was stored whole.
pub fn attach(
    pid: i32,
    duration: Option<Duration>,
    options: &RunOptions,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<()> {
    let job = Job::find(Pid::from_raw(pid))?;
    let name = options.name.clone().unwrap_or_else(|| job.program.name());
    let mut signals = Signals::hold().context("cannot take over signals")?;
    // A suspended tracer would hold up the job at its next signal or thread.
    SigSet::from(Signal::SIGTSTP).thread_block().context("cannot take over signals")?;
    let claim = options.destination.claim(&name, progress)?;
    let profiler = Profiler { sampling: &options.sampling, progress };
    let manifest = profiler.manifest(&job.program, &name);
    claim.prepare(&manifest)?;
    let session = Session::attach(job, options.sampling.request(progress), duration)?;
    profiler.explain_sampler(&session);
    progress.note(&format!("sampling {name} (process {pid}). Ctrl-C ends the profile, and not the job"));
    let outcome = profiler.record_and_publish(session, manifest, &claim, &mut signals, inspect)?;
    outcome.faults.into_iter().next().map_or(Ok(()), Err)
}

fn check_repeatable(timed: &Outcome, input: &StandardInput, signals: &mut Signals) -> anyhow::Result<()> {
    if signals.stop_request().is_some() || timed.exit.status.signal().is_some() {
        bail!("the timed run was interrupted");
    } else if !timed.faults.is_empty() {
        bail!("the timed run was not stored whole");
    }
    input.check()
}
