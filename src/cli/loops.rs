//! `loopscope loops`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use regex_lite::Regex;

use super::arguments::DebugArguments;
use super::output;
use super::progress::PROGRESS;
use crate::report::{csv, json, text};
use crate::session::{DebugFiles, inventory};

#[derive(Args)]
pub struct LoopsArguments {
    /// An executable or a shared library
    binary: PathBuf,
    /// Only the functions that match this regular expression
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new)]
    function: Option<Regex>,
    #[arg(long, value_name = "F", default_value = "text")]
    format: LoopsFormat,
    /// Write to a file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    debug_files: DebugArguments,
}

#[derive(Clone, Copy, ValueEnum)]
enum LoopsFormat {
    Text,
    Json,
    Csv,
}

pub fn loops(arguments: LoopsArguments) -> anyhow::Result<()> {
    let (path, file) = (arguments.binary.as_path(), arguments.output.as_deref());
    let module = inventory::open(path, file, &DebugFiles::from(arguments.debug_files).search())?;
    let busy = PROGRESS.busy("Reading the binary");
    let inventory = inventory::list(&module, path, arguments.function.as_ref(), PROGRESS)?;
    let pieces = match arguments.format {
        LoopsFormat::Text => vec![text::inventory(&inventory, output::terminal_for(file)).into()],
        LoopsFormat::Json => json::inventory(&inventory)?,
        LoopsFormat::Csv => vec![csv::inventory(&inventory)?],
    };
    drop(busy);
    // The process ends now, which frees its millions of pieces at once.
    std::mem::forget(inventory);
    output::deliver_pieces(&pieces, file)
}
