//! `loopscope count`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::progress::PROGRESS;
use super::{status, summary};
use crate::process::Program;
use crate::session::{self, mpi};

#[derive(Args)]
pub struct CountArguments {
    /// The folder that `loopscope run` wrote
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Also trace the hot loops, to find the cause of each
    #[arg(long)]
    explain: bool,
    /// The same program and arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn count(arguments: &CountArguments) -> anyhow::Result<u8> {
    let (path, program) = (&arguments.directory, Program::of(&arguments.command));
    match mpi::membership(&program) {
        Some(member) => mpi::count_as_rank(path, &member, program, arguments.explain, PROGRESS, summary::show_plain)
            .map(status::of_rank),
        None => Ok(session::count(path, &program, arguments.explain, PROGRESS, summary::show)?.shell_status()),
    }
}
