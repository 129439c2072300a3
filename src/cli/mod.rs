//! Arguments, progress and exit status. It wires the other layers together.

mod arguments;
mod attach;
mod compare;
mod config;
mod count;
mod demo;
mod doctor;
mod experiment;
mod format;
mod input;
mod loading;
mod loops;
mod manual;
mod mpi;
mod oneview;
mod output;
mod plan;
mod published;
mod recorder;
mod report;
mod roofline;
mod run;
mod scale;
mod sets;
mod workers;

use std::process::ExitCode;

use clap::Parser;

use crate::process::LaunchError;
use arguments::{Arguments, Command};

/// Under `run` the usual statuses are the program's, so ours is the one that `env` and `timeout` use.
const RUN_FAILED: u8 = 125;

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let failed =
        if matches!(command, Command::Run(_) | Command::Count(_) | Command::WrapRank(_)) { RUN_FAILED } else { 1 };
    // Commands that run a program start theirs later: a thread must inherit the mask that holds signals.
    if matches!(command, Command::Report(_) | Command::Compare(_) | Command::Loops(_)) {
        workers::start();
    }
    let outcome = match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Count(arguments) => count::count(&arguments),
        Command::Report(arguments) => report::report(&arguments).map(|()| 0),
        Command::Compare(arguments) => compare::compare(&arguments),
        Command::Scale(arguments) => scale::scale(&arguments),
        Command::Experiment(arguments) => experiment::experiment(&arguments),
        Command::Oneview(arguments) => oneview::oneview(&arguments),
        Command::Loops(arguments) => loops::loops(&arguments).map(|()| 0),
        Command::WrapRank(arguments) => mpi::wrap_rank(&arguments),
        Command::RecordNode(arguments) => mpi::record_node(&arguments),
        Command::Doctor => doctor::doctor(),
        Command::Demo(destination) => demo::demo(destination),
        Command::Completions(arguments) => manual::completions(&arguments).map(|()| 0),
        Command::Man(arguments) => manual::man(&arguments).map(|()| 0),
    };
    let status = outcome.unwrap_or_else(|error| {
        output::complain(&error);
        error.downcast_ref().and_then(LaunchError::shell_status).unwrap_or(failed)
    });
    crate::process::pass_on_interrupt(status);
    ExitCode::from(status)
}
