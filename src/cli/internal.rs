//! The hidden commands by which loopscope starts itself.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::progress::PROGRESS;
use super::{output, status, summary};
use crate::process::Program;
use crate::session::{mpi, undo};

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

#[derive(Args)]
pub struct GuardianArguments {
    folder: PathBuf,
    member: String,
    ranks: u32,
}

pub fn wrap_rank(arguments: &RankArguments) -> anyhow::Result<u8> {
    mpi::wrap_rank(&arguments.directory, Program::of(&arguments.command), arguments.count, PROGRESS)
        .map(status::of_rank)
}

pub fn record_node(arguments: &NodeArguments) -> anyhow::Result<()> {
    mpi::record_node(&arguments.directory, arguments.first_rank, PROGRESS, summary::plain, output::complaint)
}

pub fn guard_files(arguments: GuardianArguments) -> anyhow::Result<()> {
    undo::guard(arguments.folder, arguments.member, arguments.ranks, PROGRESS)
}
