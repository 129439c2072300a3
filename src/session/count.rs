//! The counting run: the program again, instrumented, for exact counts to add to its timed run.

use std::path::Path;

use anyhow::{Context, bail};

use super::mpi::{self, WrappedLaunch};
use super::other_work::InputFiles;
use super::progress::Progress;
use super::publish::Published;
use super::timed_run::{TimedRun, announce_again, ensure_not_stopped, same_command};
use super::undo;
use crate::count::undo::Member;
use crate::process::{Exit, Program, Signals};
use crate::report::command_line;
use crate::store::{Doubt, FolderLock, Run, RunDirectory};

/// Adds counts to the run that an earlier command stored at `path`. Call it before any other thread exists.
pub fn count(
    path: &Path,
    program: &Program,
    explain: bool,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<Exit> {
    let mut signals = Signals::hold().context("cannot take over signals")?;
    RunDirectory::open(path)?;
    let _lock = FolderLock::take(path)?;
    announce_again(progress);
    add_counts(path, program, &InputFiles::default(), explain, &mut signals, progress, inspect)
}

/// Runs the program again, stores the counts with the finished run at `path`, and writes its page again. To
/// `explain` is to trace the hot code too.
pub fn add_counts(
    path: &Path,
    program: &Program,
    inputs: &InputFiles,
    explain: bool,
    signals: &mut Signals,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<Exit> {
    let timed = TimedRun::load(path)?;
    undo::ensure_none_left(path, progress)?;
    let input_gone = inputs.gone();
    let (mut counts, exit) = if WrappedLaunch::of(program, progress)?.is_some() {
        mpi::count_job(program, &timed, explain, signals, progress)?
    } else {
        let wanted = timed.wanted(explain)?;
        let (mut counts, exit) = undo::around(path, 1, Member::end, progress, |member| {
            crate::count::count(program, wanted, &inputs.changed(), member, signals)
        })?;
        ensure_not_stopped(signals)?;
        counts.doubts.extend(differences(&timed.0.run, program, exit));
        (counts, exit)
    };
    counts.doubts.extend(input_gone);
    timed.add(counts, progress, inspect)?;
    Ok(exit)
}

/// A rank cannot start MPI twice.
pub fn refuse_count_under_launcher(program: &Program, directory: Option<&Path>) -> anyhow::Result<()> {
    if mpi::membership(program).is_none() {
        return Ok(());
    }
    let directory = directory.map_or("DIR".to_owned(), |path| command_line(&[path.to_string_lossy().into()]));
    let command = command_line(&program.words());
    bail!(
        "--count cannot run under an MPI launcher, since a rank cannot start MPI twice. With your own launcher and \
         its options for `mpirun -n N`, use `mpirun -n N loopscope run -o {directory} -- {command}`, then \
         `mpirun -n N loopscope count {directory} -- {command}`"
    )
}

/// The ways in which the counting run was not the timed one again.
fn differences(run: &Run, program: &Program, exit: Exit) -> impl Iterator<Item = Doubt> {
    let timed = run.recording.ending.and_then(|end| end.exit_code.or(end.signal.map(|signal| 128 + signal)));
    let status = match timed.map(|status| status as u8) {
        Some(timed) => {
            (timed != exit.shell_status()).then(|| Doubt::OtherStatus { timed, counted: exit.shell_status() })
        }
        None => Some(Doubt::TimedRunCutShort),
    };
    let is_same = same_command(&run.manifest.command, &crate::secrets::mask_command(&program.words()));
    let (size, seen) = (run.recording.job_size().unwrap_or(0), run.recording.sampled_ranks().len() as u32);
    let ranks = match run.recording.ranks.is_empty() {
        true => (seen < size).then_some(Doubt::OtherRanks { timed: seen, counted: seen, size }),
        false => (size.max(seen) > 1).then_some(Doubt::NoRanks),
    };
    [ranks, status, (!is_same).then_some(Doubt::OtherArguments)].into_iter().flatten()
}
