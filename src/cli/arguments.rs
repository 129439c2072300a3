//! The arguments that several commands share, and their conversion to a session's options.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regex_lite::Regex;

use crate::capture::SourceMap;
use crate::session::{Analysis, DebugFiles, Destination, Sampler, Sampling, parse_seconds};
use crate::store::{MOST_RATE_HZ, MOST_REPEATS};

const MOST_STACK_RATE_HZ: u32 = 2000;

#[derive(Args)]
pub struct DestinationArguments {
    /// The folder for the run [default: loopscope-NAME, numbered if that exists]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace the run that the folder holds. Other files in it are left alone
    #[arg(long)]
    replace: bool,
}

#[derive(Args)]
pub struct SamplingArguments {
    /// Samples for each second of a thread's CPU time [default: 1000, less for over 48 MPI ranks on over 48 CPUs]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=MOST_RATE_HZ as i64))]
    rate: Option<u32>,
    /// Call stacks for each second of a thread's CPU time, or 0 for none [default: a tenth of --rate, less on over 32 CPUs]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(..=MOST_STACK_RATE_HZ as i64))]
    stack_rate: Option<u32>,
    /// Run the program a second time, instrumented, for exact FLOPs and trip counts. That run's changes to files are undone
    #[arg(long)]
    count: bool,
    /// As --count, and also trace the hot loops, to find the cause of each: cache misses, branches, dependences
    #[arg(long)]
    explain: bool,
    /// Leave the hardware counter of instructions alone, and so estimate no FLOPs
    #[arg(long)]
    no_estimate: bool,
    /// How to sample [default: perf where the machine allows it, else ptrace]
    #[arg(long, value_name = "S", value_parser = sampler())]
    sampler: Option<Sampler>,
    #[command(flatten)]
    analysis: AnalysisArguments,
}

#[derive(Args, Clone)]
pub struct DebugArguments {
    /// Another folder to look in for debug files
    #[arg(long, value_name = "DIR", value_parser = folder)]
    debug_dir: Vec<PathBuf>,
}

#[derive(Args, Clone)]
pub struct AnalysisArguments {
    /// Look for sources that were compiled under OLD under NEW
    #[arg(long, value_name = "OLD=NEW")]
    source_map: Vec<SourceMap>,
    /// Leave the text of the sources out
    #[arg(long, conflicts_with = "source_map")]
    no_source: bool,
    #[command(flatten)]
    debug_files: DebugArguments,
    /// Count the functions that match this regular expression as waiting
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new)]
    waiting: Vec<Regex>,
    /// Put the modules that match a regular expression in a category, as in Solver=libpetsc
    #[arg(long, value_name = "NAME=PATTERN", value_parser = category)]
    category: Vec<(String, String)>,
    /// Leave out the run's start, also as --delay: in seconds or as in 500ms or 2m. It is recorded all the same
    #[arg(long, visible_alias = "delay", value_name = "TIME", value_parser = parse_seconds)]
    from: Option<f64>,
    /// Leave out what came after this time from the run's start
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    to: Option<f64>,
    /// Show only the time that the program marks as this region: see `loopscope markers`
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
}

impl From<DestinationArguments> for Destination {
    fn from(DestinationArguments { output, replace }: DestinationArguments) -> Self {
        Self { output, replace }
    }
}

impl From<SamplingArguments> for Sampling {
    fn from(arguments: SamplingArguments) -> Self {
        let SamplingArguments { rate, stack_rate, count, explain, no_estimate, sampler, analysis } = arguments;
        let count = count || explain;
        Self { rate, stack_rate, count, explain, no_estimate, sampler, ids_by_file: false, analysis: analysis.into() }
    }
}

impl From<DebugArguments> for DebugFiles {
    fn from(DebugArguments { debug_dir }: DebugArguments) -> Self {
        Self { debug_dir }
    }
}

impl From<AnalysisArguments> for Analysis {
    fn from(arguments: AnalysisArguments) -> Self {
        let AnalysisArguments { source_map, no_source, debug_files, waiting, category, from, to, region } = arguments;
        Self { source_map, no_source, debug_files: debug_files.into(), waiting, category, from, to, region }
    }
}

fn sampler() -> impl TypedValueParser<Value = Sampler> {
    PossibleValuesParser::new(["perf", "ptrace"])
        .map(|name| if name == "perf" { Sampler::Perf } else { Sampler::Ptrace })
}

pub fn count_up_to(most: usize, text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("expected a whole number from 1 to {most}"))
}

pub fn repeats(text: &str) -> Result<usize, String> {
    count_up_to(MOST_REPEATS, text)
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
