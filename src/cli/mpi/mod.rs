//! MPI jobs. A wrapper stands before each rank's program, whether the user wrote it under the launcher or a loopscope
//! around the launcher inserted it. `docs/mpi.md` has the method.

mod around;
mod command_line;
mod counting;
mod meeting;
mod node;
mod rank;

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;

pub use around::{NoRanks, Wrapping};
pub use counting::{count_around, count_under};
pub use node::record_node;
pub use rank::run_under;

use crate::process::{Membership, Program};
use crate::store::Roll;
use command_line::Launch;

#[derive(Args)]
pub struct RankArguments {
    #[arg(long)]
    count: bool,
    directory: PathBuf,
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
}

#[derive(Args)]
pub struct NodeArguments {
    directory: PathBuf,
    first_rank: u32,
}

/// The wrapper that a loopscope around the launcher inserts.
pub fn wrap_rank(arguments: &RankArguments) -> anyhow::Result<u8> {
    let member = Membership::of(std::process::id()).context(
        "the launcher did not tell this process its rank. Put a shell around the launcher, as in `loopscope run -- \
         sh -c 'mpirun ...'`, to sample the ranks on this node",
    )?;
    let mut program = Program::of(&arguments.command);
    // Launchers look in the working folder too.
    let here = Program { path: PathBuf::from(".").join(&program.path).into(), ..program.clone() };
    if program.check().is_err() && here.check().is_ok() {
        program = here;
    }
    match arguments.count {
        true => counting::count_led(&Roll::counting(&arguments.directory), &member, program),
        false => rank::run_led(&Roll::timed(&arguments.directory), &member, program),
    }
}

/// What to call a run: a job goes by its first program, not by its launcher.
pub fn name_of(program: &Program) -> String {
    let first = Launch::of(program).and_then(|launch| Some(launch.program_of(launch.parts().ok()?.first()?)));
    first.as_ref().unwrap_or(program).name()
}

/// This process's place in a job, if a launcher started it to run `program` as a rank.
pub fn membership(program: &Program) -> Option<Membership> {
    let member = Membership::of(std::process::id())?;
    // `srun --pty bash` is one user at a terminal, whatever the number of tasks; and a lone task needs no meeting.
    let is_of_the_shell = |variable: &str| std::env::var(variable).is_ok_and(|job| member.job.contains(&job));
    let is_interactive = std::env::var_os("SLURM_PTY_PORT").is_some()
        && is_of_the_shell("SLURM_JOB_ID")
        && File::open("/dev/tty").is_ok();
    let is_alone = member.is_only_a_task && member.size == Some(1);
    (!is_interactive && !is_alone && Launch::of(program).is_none()).then_some(member)
}

/// A rank cannot start MPI twice.
pub fn refuse_repeats(program: &Program) -> anyhow::Result<()> {
    ensure!(
        membership(program).is_none_or(|member| member.size == Some(1)),
        "several runs cannot be made under an MPI launcher, since a rank cannot start MPI twice. Put the launcher in \
         the command, after --"
    );
    Ok(())
}
