//! What ONE View's flags ask for: to run a plan, to compare stored runs, or to report on a stored set again.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::flags::Flags;
use super::keys::{self, Reference};
use super::run_keys::RunKeys;
use super::sampling::{self, Start};
use crate::experiment::config::Node;
use crate::experiment::listing;
use crate::experiment::plan::Plan;
use crate::experiment::runner::{Finished, execute};
use crate::experiment::variant::Variant;
use crate::report::oneview::files;
use crate::session::sets::{self, Contents};
use crate::session::{Destination, Entry, Progress, Published, StoredRun, Study};
use crate::store::{MOST_REPEATS, RunDirectory, SetDirectory, SetManifest, SetWriter, StoredVariant};

const STABILITY_REPEATS: usize = 31;

pub enum Outcome {
    /// What a dry run would do.
    Listed(String),
    /// There is no summary if no run finished.
    Ran { summary: Option<String>, status: u8 },
}

/// Makes the text for the user, of a set and the path of its page.
pub type Summarise<'a> = &'a dyn Fn(Contents, &Path) -> anyhow::Result<String>;

pub fn run(flags: &Flags, progress: Progress, summarise: Summarise) -> anyhow::Result<Outcome> {
    let base = keys::read(flags)?;
    let listed = keys::list(&base, "multiruns_params")?;
    keys::warn_of_ignored_keys(&base, listed, progress)?;
    let reference = keys::reference(&base, listed.len())?;
    let mut destination = flags.destination();
    let name = keys::text(&base, "experiment_name")?;

    ensure!(flags.compare_reports || flags.inputs.is_empty(), "--inputs goes with --compare-reports");
    let base_run = RunKeys { base: &base, overrides: &base, is_base: true, command: &flags.command };
    let is_stored = |path: &&Path| !base_run.has_a_program() && !flags.replace && SetDirectory::is_at(path);
    if flags.compare_reports {
        return compare_reports(flags, &destination, name.unwrap_or("comparison"), progress, summarise);
    } else if let Some(path) = flags.folder.as_deref().filter(is_stored) {
        let summary = publish(&mut SetWriter::resume(path)?, None, None, flags, progress, summarise)?;
        return Ok(Outcome::Ran { summary: Some(summary), status: 0 });
    }

    let name = name.map_or_else(|| base_run.program_name(), str::to_owned);
    let added = runs_to_add(flags, listed, progress);
    let runs = Vec::from_iter([base_run].into_iter().chain(added.iter().map(|overrides| RunKeys {
        overrides,
        is_base: false,
        ..base_run
    })));
    if destination.output.is_none() && runs.iter().any(|run| run.copies_dataset().unwrap_or(false)) {
        // The copy's path goes into commands, so the folder must be chosen first.
        destination.output = Some(destination.claim(&name, progress)?.path().to_owned());
    }
    let folder = std::path::absolute(destination.output.as_deref().unwrap_or(".".as_ref()))?;
    let start = Start::of(&base, progress)?;
    let sampling = sampling::sampling(&base, start, flags.flops, progress)?;
    let lprof_flags = sampling::lprof_flags(&base, &sampling)?;
    let (mut variants, mut starts) = (Vec::<Variant>::new(), vec![start]);
    for (number, run) in runs.iter().enumerate() {
        let given = keys::text(run.overrides, if number == 0 { "base_run_name" } else { "name" })?;
        let name = given.map_or_else(|| format!("run_{number}"), str::to_owned);
        let is_taken = variants.iter().any(|earlier| earlier.name == name);
        let name = if is_taken { format!("{name} (run_{number})") } else { name };
        variants.push(run.variant(name, &folder.join(format!("dataset_run_{number}")), &lprof_flags, progress)?);
    }
    for overrides in added {
        starts.push(Start::of(overrides, progress)?.or(start));
    }
    let plan = Plan {
        name,
        variants,
        repeats: repeats(&base, flags, progress)?,
        weak: flags.weak,
        resumes: false,
        destination,
        sampling,
    };
    let comments = keys::text(&base, "comments")?.map(crate::secrets::mask_text);
    if flags.dry_run {
        return listing::list(&plan).map(Outcome::Listed);
    }
    let Finished { set, status } = execute(&plan, progress)?;
    let mut summary = None;
    if let Some(mut set) = set {
        (set.manifest.comments, set.manifest.single_run) = (comments, plan.variants.len() * plan.repeats == 1);
        let recorded_from = Start::Seconds(plan.sampling.analysis.from.unwrap_or(0.0));
        for (variant, start) in set.manifest.variants.iter().zip(starts) {
            let Some(start) = start.filter(|&start| start != recorded_from) else { continue };
            set.directory.finished_runs(variant).iter().try_for_each(|run| show_from(run, start, progress))?;
        }
        let report = format!("{}_one_html", base_run.program_name());
        summary = Some(publish(&mut set, Some(reference), Some(report), flags, progress, summarise)?);
    }
    Ok(Outcome::Ran { summary, status })
}

fn repeats(base: &Node, flags: &Flags, progress: Progress) -> anyhow::Result<usize> {
    let node = keys::get(base, "repetitions");
    let repeats = node.map_or(Ok(STABILITY_REPEATS), |node| node.count(MOST_REPEATS))?;
    if let Some(node) = node.filter(|_| !flags.stability && repeats != STABILITY_REPEATS) {
        progress.warn(&format!("{}counts only with -S1, and is ignored.", node.location));
    }
    Ok(if flags.stability { repeats } else { 1 })
}

/// Makes the reports of a stored run leave out its start. All of it stays stored.
fn show_from(path: &Path, start: Start, progress: Progress) -> anyhow::Result<()> {
    let StoredRun { directory, run, .. } = StoredRun::open(path)?;
    let mut manifest = run.manifest;
    let from_s = match start {
        Start::Seconds(from_s) => from_s,
        Start::Percent(percent) => run.recording.whole_ns as f64 * 1e-9 * percent / 100.0,
    };
    manifest.settings.from_s = Some(from_s).filter(|&from_s| from_s > 0.0);
    directory.write_manifest(&manifest)?;
    Ok(Published::write(&StoredRun::open(path)?, progress)?.show(|_| {})?)
}

fn runs_to_add<'a>(flags: &Flags, listed: &'a [Node], progress: Progress) -> &'a [Node] {
    match (flags.multiruns, listed.is_empty()) {
        (false, false) => {
            progress.warn("multiruns_params counts only with -WS or --with-compare: only the base run is made.")
        }
        (true, true) => {
            progress.warn("multiruns_params lists no run, so there is nothing to compare the base run with.")
        }
        _ => {}
    }
    if flags.multiruns { listed } else { &[] }
}

/// Copies the inputs' runs into a new set, which then stands alone.
fn compare_reports(
    flags: &Flags,
    destination: &Destination,
    name: &str,
    progress: Progress,
    summarise: Summarise,
) -> anyhow::Result<Outcome> {
    let folder = destination.path(name).canonicalize();
    let is_inside =
        |input: &&PathBuf| input.canonicalize().is_ok_and(|i| folder.as_ref().is_ok_and(|f| i.starts_with(f)));
    if let Some(input) = flags.inputs.iter().find(is_inside).filter(|_| destination.replace) {
        bail!("--replace would remove {}, which is an input: give -xp another folder", input.display());
    }
    let study = Study::of_folders(&flags.inputs, progress)?;
    let mut manifest = SetManifest { weak: study.weak, ..SetManifest::new(name, 1) };
    let (mut notes, mut sources) = (study.notes, Vec::new());
    for Entry { name, repeats, asked_workers, build } in study.entries {
        repeats.iter().try_for_each(|run| RunDirectory::open(run).map(drop))?;
        let name = name.unwrap_or_else(|| repeats[0].to_string_lossy().into());
        let (folder, notes) = (manifest.free_folder(&name), notes.drain(..).collect());
        manifest.variants.push(StoredVariant { name, folder, asked_workers, build, notes, ..StoredVariant::default() });
        sources.push(repeats);
    }
    ensure!(sources.len() > 1, "--compare-reports needs two runs at least, as in --inputs=A,B");
    if flags.dry_run {
        let names = manifest.variants.iter().map(|variant| format!("{}\n", crate::report::printable(&variant.name)));
        return Ok(Outcome::Listed(names.collect()));
    }
    let mut set = SetWriter::new(destination.claim(name, progress)?, manifest)?;
    for (variant, repeats) in sources.iter().enumerate() {
        repeats.iter().try_for_each(|run| set.adopt(variant, run))?;
    }
    set.finish(false)?;
    let report = crate::store::folder_name(&set.directory.path().file_name().unwrap_or_default().to_string_lossy());
    Ok(Outcome::Ran { summary: Some(publish(&mut set, None, Some(report), flags, progress, summarise)?), status: 0 })
}

/// Of a variant's repeats, the one with the median wall time.
pub fn median_run(set: &SetDirectory, variant: &StoredVariant) -> anyhow::Result<PathBuf> {
    let timed = |path: PathBuf| anyhow::Ok((StoredRun::open(&path)?.run.recording.end_ns, path));
    let mut repeats: Vec<_> = set.finished_runs(variant).into_iter().map(timed).collect::<Result<_, _>>()?;
    repeats.sort();
    Ok(repeats.get(repeats.len().saturating_sub(1) / 2).context("a variant has no run")?.1.clone())
}

/// Writes the CSV files and the page, and returns the summary.
/// The page's copy goes to the folder `report` of `RESULTS`, or to where it was.
fn publish(
    set: &mut SetWriter,
    reference: Option<Reference>,
    report: Option<String>,
    flags: &Flags,
    progress: Progress,
    summarise: Summarise,
) -> anyhow::Result<String> {
    let mut measured = Vec::new();
    for (number, variant) in set.manifest.variants.clone().iter().enumerate().filter(|(_, v)| v.finished > 0) {
        let stored = StoredRun::open(&median_run(&set.directory, variant)?)?;
        let results = stored.results();
        let profile = &results.profile;
        files(profile, results.advice(), number)?.iter().try_for_each(|(name, bytes)| set.export(name, bytes))?;
        measured.push((number, profile.wall_s, profile.workers() as f64));
    }
    set.manifest.reference = match reference {
        Some(Reference::Run(number)) if number < set.manifest.variants.len() => number,
        Some(Reference::Least(figure)) => {
            let least = measured.iter().min_by(|a, b| figure(a.1, a.2).total_cmp(&figure(b.1, b.2)));
            least.map_or(0, |(number, ..)| *number)
        }
        _ => set.manifest.reference,
    };
    set.save()?;
    if flags.xlsx {
        set.export("report.xlsx", &sets::workbook(set, progress)?)?;
    }
    let summary = sets::publish(set, progress, summarise)?;
    let earlier = || set.manifest.exports.iter().find(|name| name.starts_with("RESULTS/")).cloned();
    if let Some(copy) = report.map(|report| format!("RESULTS/{report}/index.html")).or_else(earlier) {
        set.export(&copy, &std::fs::read(set.directory.page())?)?;
    }
    Ok(summary)
}
