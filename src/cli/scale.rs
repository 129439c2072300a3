//! `loopscope scale`.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::{Context, bail, ensure};
use clap::Args;

use super::arguments::{Destination, Sampling, count_up_to, repeats};
use super::plan::{Counts, Launcher, Plan, Variant};
use crate::process::Program;

const DEFAULT_LAUNCHER: &str = "mpirun -n {ranks}";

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
    destination: Destination,
    #[command(flatten)]
    sampling: Sampling,
    /// The program and its arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn count(text: &str) -> Result<usize, String> {
    count_up_to(Counts::MOST, text)
}

pub fn scale(arguments: &ScaleArguments) -> anyhow::Result<u8> {
    let command = launched(arguments)?;
    for (flag, list, tag) in
        [("--threads", &arguments.threads, Counts::THREADS), ("--ranks", &arguments.ranks, Counts::RANKS)]
    {
        ensure!(!list.is_empty() || !mentions(&command, tag), "the command has {tag}, but there is no {flag}");
        let distinct = BTreeSet::from_iter(list).len() == list.len();
        ensure!(distinct, "{flag} lists a count twice; to run each several times, give --repeat");
    }
    let variant = |counts: Counts| {
        let program = Program::of(&Vec::from_iter(command.iter().map(|word| counts.fill(word))));
        Variant { binds: !arguments.no_bind, ..Variant::scaled(counts.label(), program, counts) }
    };
    let plan = Plan {
        name: arguments.name.clone().unwrap_or_else(|| super::mpi::name_of(&Program::of(&arguments.command))),
        variants: Counts::grid(&arguments.ranks, &arguments.threads).into_iter().map(variant).collect(),
        repeats: arguments.repeat,
        weak: arguments.weak,
        resumes: false,
        destination: &arguments.destination,
        sampling: &arguments.sampling,
    };
    plan.carry_out(arguments.dry_run)
}

/// The command, behind a launcher if it needs one.
fn launched(arguments: &ScaleArguments) -> anyhow::Result<Vec<OsString>> {
    let program = Program::of(&arguments.command);
    let plain = Variant::scaled(String::new(), program, Counts::default());
    // `{ranks}` as an argument of the program itself may be its problem size, or go to a script that starts the ranks.
    let starts_ranks = Launcher::find(&plain.words()).is_some() || mentions(&arguments.command, Counts::RANKS);
    let default = (!arguments.ranks.is_empty() && !starts_ranks).then_some(DEFAULT_LAUNCHER);
    let launcher = arguments.launcher.as_deref().or(default).unwrap_or_default();
    let launcher = shlex::split(launcher).context("--launcher has a quote that is not closed")?;
    let command: Vec<OsString> = launcher.into_iter().map(OsString::from).chain(arguments.command.clone()).collect();
    if !arguments.ranks.is_empty() && !mentions(&command, Counts::RANKS) {
        bail!("the launcher is not told how many ranks to start: write {{ranks}} there, as in `{DEFAULT_LAUNCHER}`");
    }
    Ok(command)
}

fn mentions(command: &[OsString], tag: &str) -> bool {
    command.iter().any(|word| word.to_string_lossy().contains(tag))
}
