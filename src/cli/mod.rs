//! Arguments, progress and exit status, in one file a command. `session`, `experiment` and `tune` do the work.

mod arguments;
mod compare;
mod count;
mod cqa;
mod demo;
mod doctor;
mod experiment;
mod format;
mod internal;
mod loops;
mod lprof;
mod manual;
mod markers;
mod oneview;
mod output;
mod plan;
mod progress;
mod report;
mod run;
mod scale;
mod status;
mod summary;
mod tune;
mod whole_file;
mod words;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::process::LaunchError;
use crate::session::thread_pool;
use status::RUN_FAILED;
use words::Words;

/// Finds the loops that cost a native program its time.
#[derive(Parser)]
#[command(version, after_help = "Start with `loopscope demo`, then `loopscope run -- ./your-program`.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Profile a program, print a summary and write report.html
    Run(run::RunArguments),
    /// Run a program again, instrumented, and add exact counts to its stored run. Your files stay as they are
    Count(count::CountArguments),
    /// Show a stored run, or a stored set of runs
    Report(report::ReportArguments),
    /// Show stored runs side by side, by source function and source loop
    Compare(compare::CompareArguments),
    /// Profile a program on several counts of threads or MPI ranks, and show what keeps it from scaling
    Scale(scale::ScaleArguments),
    /// Build, profile and compare the variants that a TOML file lists
    Experiment(experiment::ExperimentArguments),
    /// Search for compiler flags and settings that make a program faster and keep its results
    Tune(tune::TuneArguments),
    /// Take MAQAO ONE View's flags and config files, and write its CSV files
    #[command(visible_alias = "OV", after_help = oneview::HELP)]
    #[command(override_usage = "loopscope oneview -R1 [FLAG]... [-- PROGRAM [ARG]...]")]
    Oneview(Words),
    /// Take MAQAO LProf's flags, to profile a program or to list a run's functions and loops
    #[command(after_help = lprof::HELP, override_usage = "loopscope lprof [FLAG]... [-- PROGRAM [ARG]...]")]
    Lprof(Words),
    /// Take MAQAO CQA's flags, to analyse chosen loops of a binary without running it
    #[command(after_help = cqa::HELP, override_usage = "loopscope cqa BINARY FLAG...")]
    Cqa(Words),
    /// List the loops of an x86-64 or AArch64 binary, without running it
    Loops(loops::LoopsArguments),
    /// Print the header or module with which a program marks its phases as regions
    Markers(markers::MarkersArguments),
    /// Build a bundled example with cc, and profile it
    Demo(arguments::DestinationArguments),
    /// Show what this machine allows, and what would allow more
    Doctor,
    /// Print the script that completes loopscope's arguments in a shell
    Completions(manual::CompletionsArguments),
    /// Print the man page
    Man(manual::ManArguments),
    #[command(hide = true)]
    WrapRank(internal::RankArguments),
    #[command(hide = true)]
    RecordNode(internal::NodeArguments),
    #[command(hide = true)]
    GuardFiles(internal::GuardianArguments),
}

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    progress::start_log();
    let failed =
        if matches!(command, Command::Run(_) | Command::Count(_) | Command::WrapRank(_)) { RUN_FAILED } else { 1 };
    // Commands that run a program start theirs later: a thread must inherit the mask that holds signals.
    if matches!(command, Command::Report(_) | Command::Compare(_) | Command::Loops(_) | Command::Cqa(_)) {
        thread_pool::start();
    }
    let outcome = match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Count(arguments) => count::count(&arguments),
        Command::Report(arguments) => report::report(&arguments).map(|()| 0),
        Command::Compare(arguments) => compare::compare(&arguments),
        Command::Scale(arguments) => scale::scale(arguments),
        Command::Experiment(arguments) => experiment::experiment(arguments),
        Command::Tune(arguments) => tune::tune(arguments),
        Command::Oneview(arguments) => oneview::oneview(&arguments, Arguments::command()),
        Command::Lprof(arguments) => lprof::lprof(&arguments, Arguments::command()),
        Command::Cqa(arguments) => cqa::cqa(&arguments, Arguments::command()),
        Command::Loops(arguments) => loops::loops(arguments).map(|()| 0),
        Command::WrapRank(arguments) => internal::wrap_rank(&arguments),
        Command::RecordNode(arguments) => internal::record_node(&arguments).map(|()| 0),
        Command::GuardFiles(arguments) => internal::guard_files(arguments).map(|()| 0),
        Command::Markers(arguments) => markers::markers(&arguments).map(|()| 0),
        Command::Doctor => doctor::doctor(),
        Command::Demo(destination) => demo::demo(destination.into()),
        Command::Completions(arguments) => manual::completions(&arguments, Arguments::command()).map(|()| 0),
        Command::Man(arguments) => manual::man(&arguments, Arguments::command()).map(|()| 0),
    };
    let status = outcome.unwrap_or_else(|error| {
        output::complain(&error);
        error.downcast_ref().and_then(LaunchError::shell_status).unwrap_or(failed)
    });
    crate::process::pass_on_interrupt(status);
    ExitCode::from(status)
}
