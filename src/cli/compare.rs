//! `loopscope compare`.

use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use regex_lite::Regex;

use super::arguments::AnalysisArguments;
use super::format::Format;
use super::output;
use super::progress::PROGRESS;
use crate::compare::{self, Ruling};
use crate::report::comparison::{self, Metric, View};
use crate::report::printable;
use crate::session::{Study, sets};

/// Apart from an error's 1 and a wrong argument's 2.
const TOO_SLOW: u8 = 3;

#[derive(Args)]
pub struct CompareArguments {
    /// The folders of 2 to 20 runs, or of sets of runs. The first is the reference
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// [default: by the extension of FILE, else text]
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// Write to a file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The problem grows with the workers, so that the ideal time stays the same
    #[arg(long)]
    weak: bool,
    /// Exit with status 3 if a run takes over PCT % longer than the reference
    #[arg(long, value_name = "PCT", value_parser = percentage)]
    fail_if_slower: Option<f64>,
    /// Match by symbol and module, not by source
    #[arg(long)]
    by_symbol: bool,
    #[command(flatten)]
    analysis: AnalysisArguments,
    /// Show this column of each run, by its JSON name, not the change in time
    #[arg(long, value_name = "COLUMN", value_parser = Metric::find, help_heading = "Text format")]
    column: Option<Metric>,
    /// Only the functions that match this regular expression, opened to each run's machine code
    #[arg(long, value_name = "PATTERN", value_parser = Regex::new, help_heading = "Text format")]
    function: Option<Regex>,
    /// How many functions and loops to show
    #[arg(long, value_name = "N", default_value_t = View::TOP, help_heading = "Text format")]
    top: usize,
    /// Show every function and loop
    #[arg(long, conflicts_with = "top", help_heading = "Text format")]
    all: bool,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|pct: &f64| pct.is_finite() && *pct >= 0.0).ok_or("expected a percentage of 0 or more, as in 5")
}

pub fn compare(arguments: &CompareArguments) -> anyhow::Result<u8> {
    let file = arguments.output.as_deref();
    let mut study = Study::of_folders(&arguments.directories, PROGRESS)?;
    study.weak |= arguments.weak;
    let gaps = if arguments.fail_if_slower.is_some() { study.gaps.as_slice() } else { &[] };
    let tell_gaps = || gaps.iter().for_each(|gap| output::tell(&format!("ERROR: {}\n", printable(gap))));
    if study.entries.len() < 2 {
        tell_gaps();
    }
    ensure!(study.entries.len() > 1, "a comparison needs two runs at least; `loopscope report` shows one");
    let is_part = |path: &PathBuf| file.is_some_and(|file| sets::needs(path, file));
    ensure!(!arguments.directories.iter().any(is_part), "that file is a part of a run: give another to -o");

    let wanted = Format::choose(arguments.format, file)?;
    let view = View {
        by_symbol: arguments.by_symbol,
        metric: arguments.column,
        function: arguments.function.clone(),
        top: if arguments.all { usize::MAX } else { arguments.top },
    };
    let (bytes, rulings) = study.compare(&arguments.analysis.clone().into(), PROGRESS, |report| {
        let bytes = wanted.render_comparison(report, &view, output::terminal_for(file))?;
        let judge = |limit_pct| {
            let rulings = compare::gate(report.comparison, limit_pct);
            rulings
                .map(|(side, ruling)| (ruling, comparison::ruling(report.comparison, side, ruling, limit_pct)))
                .collect()
        };
        Ok((bytes, arguments.fail_if_slower.map_or_else(Vec::new, judge)))
    })?;
    output::deliver(&bytes, file)?;
    if !gaps.is_empty() {
        tell_gaps();
        return Ok(1);
    }
    rulings.iter().for_each(|(_, line)| output::tell(&format!("{}\n", printable(line))));
    let has = |wanted: Ruling| rulings.iter().any(|(ruling, _)| *ruling == wanted);
    Ok(if has(Ruling::TooSlow) { TOO_SLOW } else { u8::from(has(Ruling::EndedDifferently)) })
}
