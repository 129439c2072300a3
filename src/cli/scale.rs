//! `loopscope scale`.

use std::ffi::OsString;

use clap::Args;

use super::arguments::{DestinationArguments, SamplingArguments, count_up_to, repeats};
use super::plan;
use crate::experiment::{Parallelism, Scaling};
use crate::session::RunOptions;

#[derive(Args)]
pub struct ScaleArguments {
    /// Thread counts, as in 1,2,4. Each goes into OMP_NUM_THREADS, and in place of {threads} in the command
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = count, required_unless_present = "ranks")]
    threads: Vec<usize>,
    /// Counts of MPI ranks, each with every thread count. Each goes in place of {ranks}
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    ranks: Vec<usize>,
    /// What goes before the program to start its ranks [default: "mpirun -n {ranks}", unless the command has one]
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// The problem grows with the workers, so that the ideal is a constant time
    #[arg(long)]
    weak: bool,
    /// Leave threads and ranks where the scheduler and the launcher put them
    #[arg(long)]
    no_bind: bool,
    /// Runs of each count, taken in turns
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = repeats)]
    repeat: usize,
    /// Print what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// The study's name in reports [default: the program's]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    destination: DestinationArguments,
    #[command(flatten)]
    sampling: SamplingArguments,
    /// The program and its arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn count(text: &str) -> Result<usize, String> {
    count_up_to(Parallelism::MOST, text)
}

pub fn scale(arguments: ScaleArguments) -> anyhow::Result<u8> {
    let ScaleArguments {
        threads,
        ranks,
        launcher,
        weak,
        no_bind,
        repeat,
        dry_run,
        name,
        destination,
        sampling,
        command,
    } = arguments;
    let scaling = Scaling { command, threads, ranks, launcher, weak, binds: !no_bind, repeats: repeat };
    plan::run(&scaling.plan(RunOptions { name, destination: destination.into(), sampling: sampling.into() })?, dry_run)
}
