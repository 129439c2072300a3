//! The wrapper that a loopscope around the launcher puts before each rank's program.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::rendezvous::RankOutcome;
use super::{counting, rank};
use crate::process::{Membership, Program, Signals};
use crate::session::progress::Progress;
use crate::store::RankRegistry;

/// Records the rank into the run at `path`, or with `counts` counts it. The loopscope around the launcher reports.
pub fn wrap_rank(path: &Path, mut program: Program, counts: bool, progress: Progress) -> anyhow::Result<RankOutcome> {
    let member = Membership::of(std::process::id()).context(
        "the launcher did not tell this process its rank. Put a shell around the launcher, as in `loopscope run -- \
         sh -c 'mpirun ...'`, to sample the ranks on this node",
    )?;
    // Launchers look in the working folder too.
    let here = Program { path: PathBuf::from(".").join(&program.path).into(), ..program.clone() };
    if program.check().is_err() && here.check().is_ok() {
        program = here;
    }
    if !counts {
        program.check()?;
    }
    let signals = Signals::hold().context("cannot take over signals")?;
    let exit = match counts {
        true => counting::count_rank(&RankRegistry::counting(path), &member, program, signals, progress, |_| {}),
        false => rank::record(&RankRegistry::timed(path), &member, program, signals, progress, |_| {}),
    };
    exit.map(RankOutcome::Ran)
}
