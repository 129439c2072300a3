//! `loopscope run`.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;

use super::arguments::{DestinationArguments, SamplingArguments, repeats};
use super::progress::PROGRESS;
use super::{output, plan, status, summary};
use crate::experiment::Plan;
use crate::process::Program;
use crate::session::{self, RunOptions, mpi, parse_seconds};

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    destination: DestinationArguments,
    /// The run's name in reports [default: the program's]
    #[arg(long)]
    name: Option<String>,
    /// Run it N times, and store the runs as a set that `compare` takes for one run with its spread
    #[arg(long, value_name = "N", value_parser = repeats)]
    repeat: Option<usize>,
    /// Sample a process that is running, with its threads and children, and leave it running
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..), conflicts_with_all = ["command", "repeat", "count", "explain"])]
    pid: Option<i32>,
    /// With --pid: stop sampling after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = duration, conflicts_with = "command")]
    duration: Option<Duration>,
    #[command(flatten)]
    sampling: SamplingArguments,
    /// The program and its arguments, after --
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = Duration::try_from_secs_f64(parse_seconds(text)?).ok();
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a time above 0")
}

pub fn run(arguments: RunArguments) -> anyhow::Result<u8> {
    let RunArguments { destination, name, repeat, pid, duration, sampling, command } = arguments;
    let options = RunOptions { name, destination: destination.into(), sampling: sampling.into() };
    options.sampling.analysis.check()?;
    match (pid, repeat) {
        // The process's exit status is its parent's to know, so ours says only whether the profile was kept.
        (Some(pid), _) => session::attach(pid, duration, &options, PROGRESS, summary::show).map(|()| 0),
        (None, Some(repeats)) => plan::run(&Plan::repeated(Program::of(&command), repeats, options), false),
        (None, None) => profile(Program::of(&command), &options, false),
    }
}

/// Returns the timed run's exit status, even if its profile could not be kept. With `quiet` there is no summary.
pub fn profile(program: Program, options: &RunOptions, quiet: bool) -> anyhow::Result<u8> {
    if options.sampling.count {
        session::refuse_count_under_launcher(&program, options.destination.output.as_deref())?;
    }
    if let Some(member) = mpi::membership(&program) {
        return mpi::run_as_rank(&member, program, options, PROGRESS, summary::show_plain).map(status::of_rank);
    }
    let mut text = String::new();
    let outcome = session::run(program, options, PROGRESS, |published| text = summary::for_stderr(published))?;
    if !quiet {
        output::tell(&text);
    }
    outcome.faults.iter().for_each(output::complain);
    Ok(outcome.exit.shell_status())
}
