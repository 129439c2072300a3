//! `loopscope experiment`.

use std::path::PathBuf;

use clap::Args;

use super::arguments::{SamplingArguments, repeats};
use super::plan;
use crate::experiment::file;
use crate::session::Destination;

#[derive(Args)]
pub struct ExperimentArguments {
    /// A TOML file that lists the variants
    file: PathBuf,
    /// The folder for the runs. If it holds a start of this experiment, that is carried on [default: loopscope-NAME]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Start again, removing the runs that the folder holds. Other files in it are left alone
    #[arg(long)]
    replace: bool,
    /// Runs of each variant, taken in turns [default: the file's `repeat`, else 1]
    #[arg(long, value_name = "N", value_parser = repeats)]
    repeat: Option<usize>,
    /// Print what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sampling: SamplingArguments,
}

pub fn experiment(arguments: ExperimentArguments) -> anyhow::Result<u8> {
    let destination = Destination { output: arguments.output, replace: arguments.replace };
    plan::run(
        &file::plan(&arguments.file, arguments.repeat, destination, arguments.sampling.into())?,
        arguments.dry_run,
    )
}
