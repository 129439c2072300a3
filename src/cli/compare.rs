//! `loopscope compare`, and the reports of every study of several runs.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::Args;
use rayon::prelude::*;
use regex_lite::Regex;

use super::arguments::Analysis;
use super::format::Format;
use super::{loading, output, sets};
use crate::compare::{self, Comparison, Ruling, Variant};
use crate::profile::{Profile, Rules};
use crate::report::comparison::{self, Metric, Report, View};
use crate::report::text::Terminal;
use crate::report::{export, printable};
use crate::store::Run;

pub const MOST_COLUMNS: usize = 20;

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
    analysis: Analysis,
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

/// One column of a comparison.
pub struct Entry {
    /// `None` to go by the run's own name, or by its folder.
    pub name: Option<String>,
    /// Run directories.
    pub repeats: Vec<PathBuf>,
    /// The threads times the ranks that the plan asked for.
    pub asked_workers: Option<usize>,
}

pub struct Study {
    pub name: String,
    /// The first is the reference.
    pub entries: Vec<Entry>,
    pub weak: bool,
    /// Shown as warnings.
    pub notes: Vec<String>,
    /// The runs that were planned and are not among the entries. The gate judges no study that has any.
    pub gaps: Vec<String>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|pct: &f64| pct.is_finite() && *pct >= 0.0).ok_or("expected a percentage of 0 or more, as in 5")
}

pub fn compare(arguments: &CompareArguments) -> anyhow::Result<u8> {
    let file = arguments.output.as_deref();
    let mut study = sets::gather(&arguments.directories)?;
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
    let (bytes, rulings) = with_report(&study, &arguments.analysis, |report| {
        let bytes = format(report, wanted, &view, output::terminal_for(file))?;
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

/// One report for each of `formats`. The runs are read once.
pub fn render(study: &Study, formats: &[Format], terminal: Terminal) -> anyhow::Result<Vec<Vec<u8>>> {
    with_report(study, &Analysis::default(), |report| {
        formats.iter().map(|&wanted| format(report, wanted, &View::default(), terminal)).collect()
    })
}

pub fn format(report: &Report, format: Format, view: &View, terminal: Terminal) -> anyhow::Result<Vec<u8>> {
    Ok(match format {
        Format::Text => comparison::text(report, view, terminal)?.into(),
        Format::Json => comparison::json(report, view)?,
        Format::Csv => comparison::csv(report, view)?,
        Format::Html => comparison::page(report, view)?.into(),
        Format::Xlsx => export::xlsx::comparison(report, view)?,
        Format::Folded | Format::Pprof | Format::Firefox => {
            bail!("this format holds one run: give `loopscope report` the folder of one, in a set runs/VARIANT/N")
        }
    })
}

pub fn with_report<T>(
    study: &Study,
    analysis: &Analysis,
    read: impl FnOnce(&Report) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let entries = &study.entries;
    ensure!(
        entries.len() <= MOST_COLUMNS,
        "{} runs are too many to compare: the most is {MOST_COLUMNS}",
        entries.len()
    );
    ensure!(!entries.is_empty() && entries.iter().all(|entry| !entry.repeats.is_empty()), "there is no run to show");
    let progress = output::progress("Reading the runs");
    let paths: Vec<&PathBuf> = entries.iter().flat_map(|entry| &entry.repeats).collect();
    // Gathered first, so that the error is that of the first bad folder and not of the quickest.
    let runs: Vec<anyhow::Result<Run>> = paths.par_iter().map(|path| Ok(loading::load(path, analysis)?.1)).collect();
    let runs: Vec<Run> = runs.into_iter().collect::<Result<_, _>>()?;
    let profiles = runs.par_iter().zip(&paths).map(|(run, path)| {
        let rules = Rules::new(&analysis.settings(&run.manifest.settings));
        Ok(Profile::of(run, &rules.with_context(|| format!("{} is damaged", path.display()))?))
    });
    let profiles: Vec<Profile> = profiles.collect::<anyhow::Result<_>>()?;

    progress.set_message("Comparing the runs");
    let mut rest = profiles.as_slice();
    let repeats: Vec<&[Profile]> = entries.iter().filter_map(|entry| rest.split_off(..entry.repeats.len())).collect();
    let names = names(entries, repeats.iter().map(|repeats| repeats[0].run.manifest.name.as_str()));
    let variant =
        |((entry, name), repeats): ((&Entry, String), _)| Variant { name, repeats, asked_workers: entry.asked_workers };
    let comparison = Comparison::of(entries.iter().zip(names).zip(repeats).map(variant).collect(), study.weak);
    let result = read(&Report { name: &study.name, notes: &study.notes, comparison: &comparison });
    // The process is about to end, and freeing millions of small pieces takes a fifth of its time.
    std::mem::forget(comparison);
    std::mem::forget(profiles);
    std::mem::forget(runs);
    result
}

/// The first of these that tells all apart: the runs' own names, their folders' names, their paths, or numbers.
fn names<'a>(entries: &[Entry], own_names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let own_names: Vec<&str> = own_names.collect();
    let ways: [fn(usize, &str, &Path) -> String; 4] = [
        |_, own, _| own.to_owned(),
        |_, _, path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into(),
        |_, _, path| path.to_string_lossy().into(),
        |number, own, _| format!("{own} ({number})"),
    ];
    let mut names = Vec::new();
    for (rank, way) in ways.iter().enumerate() {
        let name = |(number, (entry, own)): (usize, (&Entry, &&str))| match &entry.name {
            Some(given) if rank + 1 < ways.len() => given.clone(),
            given => way(number, given.as_deref().unwrap_or(own), &entry.repeats[0]),
        };
        names = (1..).zip(entries.iter().zip(&own_names)).map(name).collect();
        if names.iter().enumerate().all(|(index, name)| !names[..index].contains(name)) {
            break;
        }
    }
    names
}
