//! Runs commands whose changes to files are undone afterwards, as a counting run's are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::progress::Progress;
use super::undo;
use crate::count::undo::Member;
use crate::process::{Exit, Program, Signals};

/// The commands of one trial see each other's files.
pub struct Trial<'a> {
    member: &'a Member,
    signals: &'a mut Signals,
}

pub struct Finished {
    pub exit: Exit,
    pub wall: Duration,
    /// Of all its threads and processes.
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
        undo::around(folder, 1, Member::end, progress, |member| work(&mut Trial { member, signals }))
    }

    /// Whatever it has started ends with it.
    pub fn run(&mut self, program: &Program) -> anyhow::Result<Finished> {
        let before = self.member.changed_paths();
        let (counts, exit) = crate::count::count(program, Vec::new(), &[], self.member, self.signals)?;
        let changed = self.member.changed_paths().into_iter().filter(|path| !before.contains(path)).collect();
        Ok(Finished {
            exit,
            wall: Duration::from_nanos(counts.wall_ns),
            cpu: Duration::from_nanos(counts.cpu_ns),
            changed,
        })
    }
}
