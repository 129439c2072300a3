//! Leaves the user's files as they were before the counting run: what a call is about to change is saved in an undo
//! log, and put back at the end. `docs/undo.md` has the method.

mod appends;
mod attributes;
mod calls;
mod copying;
mod file_system;
mod guardian;
mod inherited;
mod locks;
mod log;
mod lookup;
mod member;
mod others;
mod rereads;
mod restore;
mod save;
mod watch;

use anyhow::Context;

use crate::process::{Filter, Launch, Program};
pub use guardian::guard;
pub use member::{Member, ensure_none_left, recover, runs_with_a_log};
pub use restore::Outcome;
pub(super) use watch::Watch;

/// In the run's folder. The folders for hard links on other file systems begin with it too.
const FOLDER: &str = ".loopscope-undo";

impl Member {
    /// The launcher, which is not traced, with none of its output going to the user's files.
    pub fn launcher(&self, program: &Program) -> anyhow::Result<Program> {
        let quiet = Launch::of(program).map(|launch| launch.without_output_files());
        Ok(self.without_files(quiet.as_ref().unwrap_or(program))?.0)
    }

    /// The program, which stops before each call that can change a file.
    pub(super) fn watched(&self, program: &Program) -> anyhow::Result<Program> {
        Filter::check_support().context("cannot use seccomp, which counting needs to leave your files as they are")?;
        let (program, must_watch) = self.without_files(program)?;
        Ok(Program {
            filter: Some(calls::filter(if must_watch { u16::MAX } else { 0 })),
            dumps_no_core: true,
            ..program
        })
    }

    fn without_files(&self, program: &Program) -> anyhow::Result<(Program, bool)> {
        let mut program = program.clone();
        let must_watch = inherited::replace_descriptors(&mut program, self.home())
            .context("cannot keep the counting run from the files that it inherits")?;
        Ok((program, must_watch))
    }
}
