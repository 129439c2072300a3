//! The command line. Everything that can be checked without touching a file is checked here.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::binary::DebugSearch;
use crate::capture::SourceMap;
use crate::record::{Method, Request};
use crate::report::columns::{COLUMNS, Column};
use crate::store::{MOST_RATE_HZ, MOST_REPEATS, Settings};

pub const DEFAULT_RATE_HZ: u32 = 1000;

const MOST_STACK_RATE_HZ: u32 = 2000;

/// By default, on all CPUs together: one thread unwinds them all.
const STACKS_PER_SECOND: u32 = 3200;

/// Finds the loops that cost a native program its time.
#[derive(Parser)]
#[command(version, after_help = "Start with `loopscope demo`, then `loopscope run -- ./your-program`.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Profile a program, print a summary and write report.html
    Run(RunArguments),
    /// Run a program again, instrumented, and add exact counts to its stored run
    Count(CountArguments),
    /// Show a stored run, or a stored set of runs
    Report(ReportArguments),
    /// Show stored runs side by side, by source function and source loop
    Compare(super::compare::CompareArguments),
    /// Profile a program on several counts of threads or MPI ranks, and show what keeps it from scaling
    Scale(super::scale::ScaleArguments),
    /// Build, profile and compare the variants that a TOML file lists
    Experiment(super::experiment::ExperimentArguments),
    /// Take MAQAO ONE View's flags and config files, and write its CSV files
    #[command(visible_alias = "OV")]
    Oneview(super::oneview::OneViewArguments),
    /// List the loops of an x86-64 or AArch64 binary, without running it
    Loops(LoopsArguments),
    /// Build a bundled example with cc, and profile it
    Demo(Destination),
    /// Show what this machine allows, and what would allow more
    Doctor,
    /// Print the script that completes loopscope's arguments in a shell
    Completions(super::manual::CompletionsArguments),
    /// Print the man page
    Man(super::manual::ManArguments),
    #[command(hide = true)]
    WrapRank(super::mpi::RankArguments),
    #[command(hide = true)]
    RecordNode(super::mpi::NodeArguments),
}

#[derive(Args)]
pub struct Destination {
    /// The folder for the run [default: loopscope-NAME, numbered if that exists]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Replace the run that the folder holds. Other files in it are left alone
    #[arg(long)]
    pub replace: bool,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub destination: Destination,
    /// The run's name in reports [default: the program's]
    #[arg(long)]
    pub name: Option<String>,
    /// Run it N times, and store the runs as a set that `compare` takes for one run with its spread
    #[arg(long, value_name = "N", value_parser = repeats)]
    pub repeat: Option<usize>,
    /// Sample a process that is running, with its threads and children, and leave it running
    #[arg(long, value_parser = clap::value_parser!(i32).range(1..), conflicts_with_all = ["command", "repeat", "count"])]
    pub pid: Option<i32>,
    /// With --pid: stop sampling after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = super::attach::duration, conflicts_with = "command")]
    pub duration: Option<std::time::Duration>,
    #[command(flatten)]
    pub sampling: Sampling,
    /// The program and its arguments, after --
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

// The ranks of an MPI job get these through a file.
#[derive(Args, Serialize, Deserialize)]
pub struct Sampling {
    /// Samples for each second of a thread's CPU time
    #[arg(long, value_name = "HZ", default_value_t = DEFAULT_RATE_HZ, value_parser = clap::value_parser!(u32).range(1..=MOST_RATE_HZ as i64))]
    pub rate: u32,
    /// Call stacks for each second of a thread's CPU time, or 0 for none [default: a tenth of --rate, less on over 32 CPUs]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(..=MOST_STACK_RATE_HZ as i64))]
    pub stack_rate: Option<u32>,
    /// Run the program a second time, instrumented, for exact FLOPs and trip counts
    #[arg(long)]
    pub count: bool,
    /// Leave the hardware counter of instructions alone, and so estimate no FLOPs
    #[arg(long)]
    pub no_estimate: bool,
    /// How to sample [default: perf where the machine allows it, else ptrace]
    #[arg(long, value_name = "S")]
    pub sampler: Option<Sampler>,
    #[command(flatten)]
    pub analysis: Analysis,
}

#[derive(Args)]
pub struct CountArguments {
    /// The folder that `loopscope run` wrote
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,
    /// The same program and arguments, after --
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    pub command: Vec<OsString>,
}

#[derive(Args, Default, Serialize, Deserialize)]
pub struct DebugFiles {
    /// Another folder to look in for debug files
    #[arg(long, value_name = "DIR", value_parser = folder)]
    pub debug_dir: Vec<PathBuf>,
}

#[derive(Args, Default, Serialize, Deserialize)]
pub struct Analysis {
    /// Look for sources that were compiled under OLD under NEW
    #[arg(long, value_name = "OLD=NEW")]
    pub source_map: Vec<SourceMap>,
    /// Leave the text of the sources out
    #[arg(long, conflicts_with = "source_map")]
    pub no_source: bool,
    #[command(flatten)]
    pub debug_files: DebugFiles,
    /// Count the functions that match this regular expression as waiting
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new)]
    #[serde(skip)]
    pub waiting: Vec<Regex>,
    /// Put the modules that match a regular expression in a category, as in Solver=libpetsc
    #[arg(long, value_name = "NAME=PATTERN", value_parser = category)]
    pub category: Vec<(String, String)>,
    /// Leave out the run's start, also as --delay: in seconds or as in 500ms or 2m. It is recorded all the same
    #[arg(long, visible_alias = "delay", value_name = "TIME", value_parser = seconds)]
    pub from: Option<f64>,
    /// Leave out what came after this time from the run's start
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    pub to: Option<f64>,
}

#[derive(Args)]
pub struct ReportArguments {
    /// The folder that `loopscope run`, `scale` or `experiment` wrote
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,
    /// [default: by the extension of FILE, else text]
    #[arg(long, value_name = "F")]
    pub format: Option<Format>,
    /// Write to a file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub analysis: Analysis,
    /// oneview, all, or the JSON names of columns with commas between them
    #[arg(long, value_name = "LIST", value_parser = columns, value_hint = ValueHint::Other, help_heading = "Text format")]
    pub columns: Option<Columns>,
    /// The column to rank by [default: wall_s, or coverage_pct for ONE View's columns]
    #[arg(long, value_name = "COLUMN", value_parser = column, value_hint = ValueHint::Other, help_heading = "Text format")]
    pub sort: Option<&'static Column>,
    /// How many functions and threads to show
    #[arg(long, value_name = "N", default_value_t = 20, help_heading = "Text format")]
    pub top: usize,
    /// Show every function and thread, and loops without samples too
    #[arg(long, conflicts_with = "top", help_heading = "Text format")]
    pub all: bool,
}

#[derive(Args)]
pub struct LoopsArguments {
    /// An executable or a shared library
    pub binary: PathBuf,
    /// Only the functions that match this regular expression
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new)]
    pub function: Option<Regex>,
    #[arg(long, value_name = "F", default_value = "text")]
    pub format: LoopsFormat,
    /// Write to a file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub debug_files: DebugFiles,
}

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize)]
pub enum Sampler {
    Perf,
    Ptrace,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LoopsFormat {
    Text,
    Json,
    Csv,
}

#[derive(Clone)]
pub enum Columns {
    OneView,
    All,
    Chosen(Vec<&'static Column>),
}

impl Sampling {
    pub fn request(&self) -> Request {
        let method = self.sampler.map(|sampler| match sampler {
            Sampler::Perf => Method::Perf,
            Sampler::Ptrace => Method::Ptrace,
        });
        let affordable_hz = STACKS_PER_SECOND.div_ceil(crate::machine::online_cpus().len().max(1) as u32);
        let default_hz = self.rate.div_ceil(10).min(affordable_hz);
        let stack_rate_hz = self.stack_rate.unwrap_or(default_hz);
        Request { method, rate_hz: self.rate, stack_rate_hz, instructions: !self.no_estimate }
    }
}

impl DebugFiles {
    pub fn search(&self) -> DebugSearch {
        DebugSearch { directories: self.debug_dir.clone() }
    }
}

impl Analysis {
    /// Before a program runs for nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        let is_empty = self.to.is_some_and(|to| to <= self.from.unwrap_or(0.0));
        anyhow::ensure!(!is_empty, "the time range holds nothing: --to must be later than --from");
        Ok(())
    }

    /// These options, on top of those that a run was stored with.
    pub fn settings(&self, stored: &Settings) -> Settings {
        Settings {
            no_source: self.no_source || stored.no_source,
            waiting: self.waiting.iter().map(Regex::to_string).chain(stored.waiting.clone()).collect(),
            categories: [self.category.as_slice(), &stored.categories].concat(),
            from_s: self.from.or(stored.from_s),
            to_s: self.to.or(stored.to_s),
        }
    }
}

pub fn count_up_to(most: usize, text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("expected a whole number from 1 to {most}"))
}

pub fn repeats(text: &str) -> Result<usize, String> {
    count_up_to(MOST_REPEATS, text)
}

pub fn seconds(text: &str) -> Result<f64, &'static str> {
    let plain = text.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    let with_unit = || humantime::parse_duration(text).ok().map(|time| time.as_secs_f64());
    plain.or_else(with_unit).ok_or("expected seconds, as in 2.5, or a time with its unit, as in 500ms or 2m")
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("no such folder")
}

fn category(text: &str) -> anyhow::Result<(String, String)> {
    match text.split_once('=') {
        Some((name, pattern)) if !name.is_empty() => Ok((name.to_owned(), Regex::new(pattern)?.to_string())),
        _ => anyhow::bail!("expected NAME=PATTERN, as in Solver=libpetsc"),
    }
}

fn column(key: &str) -> Result<&'static Column, String> {
    let known = || COLUMNS.iter().map(|column| column.key).collect::<Vec<_>>().join(", ");
    Column::find(key.trim()).ok_or_else(|| format!("no column {key:?}; there are {}", known()))
}

fn columns(text: &str) -> Result<Columns, String> {
    match text {
        "oneview" => Ok(Columns::OneView),
        "all" => Ok(Columns::All),
        _ => text.split(',').map(column).collect::<Result<_, _>>().map(Columns::Chosen),
    }
}
