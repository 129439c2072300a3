//! Whether a launcher started this process as a rank.

use std::fs::File;

use anyhow::ensure;

use crate::process::{Launch, Membership, Program};

/// This process's place in a job, if a launcher started it to run `program` as a rank.
pub fn membership(program: &Program) -> Option<Membership> {
    let member = Membership::of(std::process::id())?;
    // `srun --pty bash` is one user at a terminal, whatever the number of tasks; and a lone task has no other rank to find.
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
