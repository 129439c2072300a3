//! Puts the user's files back after a counting run, and says what could not be.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, anyhow};

use super::progress::{Progress, stage};
use crate::count::undo::{self, Member, Outcome};

/// Calls `run`, which ends every process that it starts, and then `end`.
pub(super) fn around<T>(
    path: &Path,
    ranks: u32,
    end: fn(Member) -> Outcome,
    progress: Progress,
    run: impl FnOnce(&Member) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut member = Member::join(path, ranks)?;
    let mut guardian = Command::new("/proc/self/exe");
    guardian.arg("guard-files");
    let started = member.start_guardian(guardian).context("cannot start the process that guards your files");
    let result = started.and_then(|()| stage("count", || run(&member)));
    match (result, report(stage("put the files back", || end(member)), path, progress)) {
        (Err(fault), Err(failure)) => {
            progress.error(&fault);
            Err(failure)
        }
        (result, told) => told.and(result),
    }
}

/// The work of the process that outlives a loopscope that is killed.
pub fn guard(folder: PathBuf, member: String, ranks: u32, progress: Progress) -> anyhow::Result<()> {
    let run = folder.parent().unwrap_or(&folder).to_owned();
    let outcome = undo::guard(folder, member, ranks)?;
    outcome.map_or(Ok(()), |outcome| report(outcome, &run, progress))
}

/// For every command on a stored run or set.
pub fn recover(path: &Path, progress: Progress) {
    for run in undo::runs_with_a_log(path) {
        if let Some(outcome) = undo::recover(&run) {
            progress.note(&format!("putting back the files that a counting run of {} left", run.display()));
            report(outcome, &run, progress).unwrap_or_else(|failure| progress.error(&failure));
        }
    }
}

/// Before a counting run, which would take an earlier one's records for its own.
pub fn ensure_none_left(run: &Path, progress: Progress) -> anyhow::Result<()> {
    recover(run, progress);
    undo::ensure_none_left(run)
}

fn report(outcome: Outcome, run: &Path, progress: Progress) -> anyhow::Result<()> {
    outcome.notes.iter().for_each(|note| progress.warn(note));
    if outcome.failures.is_empty() {
        return Ok(());
    }
    Err(anyhow!(
        "some files that the counting run changed are not back yet ({}). They are saved, and `loopscope report {}` \
         tries again",
        outcome.failures.join("; "),
        run.display()
    ))
}
