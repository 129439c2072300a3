//! `loopscope tune`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::output;
use super::progress::PROGRESS;
use crate::process::Program;
use crate::report::text;
use crate::session::parse_seconds;
use crate::tune::{self, Options};

#[derive(Args)]
pub struct TuneArguments {
    /// The shell command that compiles everything, such as "make -B" [default: try only environment variables]
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// A shell command that must succeed after each run, while the run's files are there
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// How far a number that the program prints or writes may differ, relative to its size
    #[arg(long, value_name = "X", default_value = "1e-9", value_parser = tolerance)]
    tolerance: f64,
    /// Try no more candidates than fit into this time, in seconds or as in 10m
    #[arg(long, value_name = "TIME", value_parser = budget)]
    budget: Option<Duration>,
    /// The folder for the result [default: loopscope-tune-NAME, numbered if that exists]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The program and its arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|value| (0.0..1.0).contains(value))
        .ok_or("expected a number from 0 to under 1, such as 1e-6")
}

fn budget(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(parse_seconds(text).map_err(anyhow::Error::msg)?)?)
}

pub fn tune(arguments: TuneArguments) -> anyhow::Result<u8> {
    let TuneArguments { build, check, tolerance, budget, output, command } = arguments;
    let (folder, tuning) =
        tune::tune(Program::of(&command), &Options { build, check, tolerance, budget, output }, PROGRESS)?;
    output::deliver(text::tuning(&tuning, &folder, output::terminal_for(None)).as_bytes(), None)?;
    Ok(0)
}
