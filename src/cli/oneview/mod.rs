//! `loopscope oneview`: MAQAO ONE View's flags and config files, translated into a plan.

mod flags;
mod keys;
mod launch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::{Args, CommandFactory};
use console::Term;

use super::arguments::{Analysis, Arguments, DEFAULT_RATE_HZ, Destination, Sampling};
use super::compare::Entry;
use super::config::Node;
use super::plan::{self, Finished, Plan, Variant};
use super::{loading, output, recorder, sets};
use crate::advise::Advice;
use crate::profile::{Profile, Rules};
use crate::report::oneview::files;
use crate::store::{MOST_REPEATS, RunDirectory, SetDirectory, SetManifest, SetWriter, StoredVariant};
use flags::Flags;
use keys::Reference;
use launch::Launch;

const STABILITY_REPEATS: usize = 31;

const HELP: &str = "\
Flags, as ONE View spells them:
  -R1, --create-report=one        Profile the program
  -c=FILE, --config=FILE          A JSON or Lua config file
  -xp=DIR                         The folder for the runs. Without a program, report on that folder again
  --replace                       Replace the runs that the folder holds
  -WS, --with-scalability[=weak]  Add the runs of multiruns_params; also --with-compare
  -S1 [--repetitions=N]           Repeat each run, 31 times by default
  --compare-reports --inputs=A,B  Compare stored runs
  -of=html|text|xlsx|all          With text, print the report too; with xlsx, write report.xlsx too
  --KEY=VALUE                     Any config key, as in --mpi-command=\"mpirun -n 4\" or --envv_OMP_NUM_THREADS=4
  --dry-run                       Print what would run, and run nothing";

#[derive(Args)]
#[command(after_help = HELP, override_usage = "loopscope oneview -R1 [FLAG]... [-- PROGRAM [ARG]...]")]
pub struct OneViewArguments {
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true, hide = true, value_name = "FLAG")]
    words: Vec<OsString>,
}

pub fn oneview(arguments: &OneViewArguments) -> anyhow::Result<u8> {
    let flags = Flags::parse(&arguments.words)?;
    if flags.help {
        let help = Arguments::command().find_subcommand_mut("oneview").map(clap::Command::render_help);
        return output::deliver(help.unwrap_or_default().to_string().as_bytes(), None).map(|()| 0);
    }
    let base = keys::read(&flags)?;
    let listed = base.get("multiruns_params").map(Node::list).transpose()?.unwrap_or_default();
    keys::warn_of_the_meaningless(&base, listed)?;
    let reference = keys::reference(&base, listed.len())?;
    let destination = Destination { output: flags.folder.clone(), replace: flags.replace };
    let name = keys::text(&base, "experiment_name")?;

    ensure!(flags.compare_reports || flags.inputs.is_empty(), "--inputs goes with --compare-reports");
    let launch = Launch { base: &base, own: &base, command: &flags.command };
    let is_stored = |path: &&Path| !launch.has_a_program() && !flags.replace && SetDirectory::is_at(path);
    if flags.compare_reports {
        return gather(&flags, &destination, name.unwrap_or("comparison")).map(|()| 0);
    } else if let Some(path) = flags.folder.as_deref().filter(is_stored) {
        return present(&mut SetWriter::resume(path)?, None, &flags).map(|()| 0);
    }

    let mut scripts = Vec::new();
    let mut variants =
        vec![launch.variant(keys::text(&base, "base_run_name")?.unwrap_or("run_0").into(), &mut scripts)?];
    for own in runs_to_add(&flags, listed) {
        let name = keys::text(own, "name")?.map_or_else(|| format!("run_{}", variants.len()), str::to_owned);
        let is_taken = variants.iter().any(|earlier: &Variant| earlier.name == name);
        let name = if is_taken { format!("{name} (run_{})", variants.len()) } else { name };
        variants.push(Launch { own, ..launch }.variant(name, &mut scripts)?);
    }
    let repetitions =
        base.get("repetitions").map(|node| node.count(MOST_REPEATS).map(|count| (node, count))).transpose()?;
    if let Some((node, _)) = repetitions.filter(|_| !flags.stability) {
        output::warn(&format!("{}counts only with -S1, and is ignored.", node.place));
    }
    let plan = Plan {
        name: name.map_or_else(|| launch.program_name(), str::to_owned),
        variants,
        repeats: if flags.stability { repetitions.map_or(STABILITY_REPEATS, |(_, count)| count) } else { 1 },
        weak: flags.weak,
        resumes: false,
        destination: &destination,
        sampling: &Sampling {
            sampler: None,
            rate: DEFAULT_RATE_HZ,
            stack_rate: None,
            count: flags.flops,
            no_estimate: false,
            analysis: keys::analysis(&base)?,
        },
    };
    let comments = keys::text(&base, "comments")?.map(str::to_owned);
    if flags.dry_run {
        return plan.list().map(|()| 0);
    }
    let Finished { set, status } = plan::execute(&plan)?;
    if let Some(mut set) = set {
        (set.manifest.comments, set.manifest.single_run) = (comments, plan.variants.len() * plan.repeats == 1);
        present(&mut set, Some(reference), &flags)?;
    }
    Ok(status)
}

fn runs_to_add<'a>(flags: &Flags, listed: &'a [Node]) -> &'a [Node] {
    match (flags.multiruns, listed.is_empty()) {
        (false, false) => {
            output::warn("multiruns_params counts only with -WS or --with-compare: only the base run is made.")
        }
        (true, true) => {
            output::warn("multiruns_params lists no run, so there is nothing to compare the base run with.")
        }
        _ => {}
    }
    if flags.multiruns { listed } else { &[] }
}

/// Copies the inputs' runs into a new set, which then stands alone.
fn gather(flags: &Flags, destination: &Destination, name: &str) -> anyhow::Result<()> {
    let folder = destination.output.clone().unwrap_or_else(|| recorder::default_folder(name).into()).canonicalize();
    let is_inside =
        |input: &&PathBuf| input.canonicalize().is_ok_and(|i| folder.as_ref().is_ok_and(|f| i.starts_with(f)));
    if let Some(input) = flags.inputs.iter().find(is_inside).filter(|_| destination.replace) {
        bail!("--replace would remove {}, which is an input: give -xp another folder", input.display());
    }
    let study = sets::gather(&flags.inputs)?;
    let mut manifest = SetManifest { weak: study.weak, ..SetManifest::new(name, 1) };
    let (mut notes, mut sources) = (study.notes, Vec::new());
    for Entry { name, repeats, asked_workers } in study.entries {
        repeats.iter().try_for_each(|run| RunDirectory::open(run).map(drop))?;
        let name = name.unwrap_or_else(|| repeats[0].to_string_lossy().into());
        let (folder, notes) = (manifest.free_folder(&name), notes.drain(..).collect());
        manifest.variants.push(StoredVariant { name, folder, asked_workers, notes, ..StoredVariant::default() });
        sources.push(repeats);
    }
    ensure!(sources.len() > 1, "--compare-reports needs two runs at least, as in --inputs=A,B");
    if flags.dry_run {
        let names = manifest.variants.iter().map(|variant| format!("{}\n", crate::report::printable(&variant.name)));
        return output::deliver(names.collect::<String>().as_bytes(), None);
    }
    let mut set = SetWriter::new(recorder::claim(destination, name)?, manifest)?;
    for (variant, repeats) in sources.iter().enumerate() {
        repeats.iter().try_for_each(|run| set.adopt(variant, run))?;
    }
    present(&mut set, None, flags)
}

/// Writes the CSV files and the page. Of several repeats, the files have the one with the median wall time.
fn present(set: &mut SetWriter, reference: Option<Reference>, flags: &Flags) -> anyhow::Result<()> {
    let mut measured = Vec::new();
    for (number, variant) in set.manifest.variants.clone().iter().enumerate().filter(|(_, v)| v.finished > 0) {
        let timed = |path: PathBuf| anyhow::Ok((loading::load(&path, &Analysis::default())?.1.recording.end_ns, path));
        let mut repeats: Vec<_> =
            set.directory.finished_runs(variant).into_iter().map(timed).collect::<Result<_, _>>()?;
        repeats.sort();
        let (_, median) = repeats.get((repeats.len() - 1) / 2).context("a variant has no run")?;
        let (_, run) = loading::load(median, &Analysis::default())?;
        let profile = Profile::of(&run, &Rules::new(&run.manifest.settings)?);
        files(&profile, &Advice::of(&profile), number)?.iter().try_for_each(|(name, bytes)| set.export(name, bytes))?;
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
        set.export("report.xlsx", &sets::workbook(set)?)?;
    }
    let text = sets::conclude(set, output::terminal(Some(if flags.text { Term::stdout() } else { Term::stderr() })))?;
    if flags.text {
        return output::deliver(text.as_bytes(), None);
    }
    output::tell(&text);
    Ok(())
}
