//! `loopscope count`, and the counting run of `--count`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use console::Term;

use super::arguments::{Analysis, CountArguments};
use super::{loading, output, roofline};
use crate::binary::{FunctionCode, Symbol};
use crate::count::{self, Wanted};
use crate::process::{Exit, Program, Signals};
use crate::profile::{Profile, Rules};
use crate::report::{page, text};
use crate::store::{Counts, Doubt, FunctionCounts, KeptModule, ModuleKind, ModuleRecord, Run};

/// Launchers set one of these in every rank. Slurm sets its own in a batch script too, which is no rank.
const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"];

pub fn count(arguments: &CountArguments) -> anyhow::Result<u8> {
    let program = Program::of(&arguments.command);
    refuse_under_launcher(&program, Some(&arguments.directory))?;
    let mut signals = Signals::hold().context("cannot take over signals")?;
    output::note("loopscope: the program runs again, instrumented, and rewrites its output files");
    let exit = add_counts(&arguments.directory, &program, &mut signals, |profile, page| {
        output::tell(&text::summary(profile, page, output::terminal(Some(Term::stderr()))));
    })?;
    Ok(exit.shell_status())
}

/// A rank cannot start MPI twice.
pub fn refuse_under_launcher(program: &Program, directory: Option<&Path>) -> anyhow::Result<()> {
    if RANK_VARIABLES.iter().all(|name| std::env::var_os(name).is_none()) {
        return Ok(());
    }
    let quoted = |word: &str| shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into);
    let directory = directory.map_or("DIR".to_owned(), |path| quoted(&path.to_string_lossy()));
    let command = Vec::from_iter(program.words().iter().map(|word| quoted(word))).join(" ");
    bail!(
        "counting cannot run under an MPI launcher, since a rank cannot start MPI twice. With your own launcher and \
         its options for `mpirun -n N`, use `loopscope run -o {directory} -- mpirun -n N {command}`, then \
         `loopscope count {directory} -- mpirun -n N {command}`"
    )
}

/// What `--count` does, to be said before the first run.
pub fn announce() {
    output::note("loopscope: the program runs twice, timed and then counted, and rewrites its output files");
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        output::note("loopscope: if it reads from the terminal, type the same for both runs");
    }
}

/// Runs the program again, stores the counts with the finished run at `path`, and writes its page again.
/// `inspect` gets the new profile and the path of its page.
pub fn add_counts(
    path: &Path,
    program: &Program,
    signals: &mut Signals,
    inspect: impl FnOnce(&Profile, Option<&Path>),
) -> anyhow::Result<Exit> {
    super::workers::start();
    let (directory, mut run) = loading::load(path, &Analysis::default())?;
    ensure!(!directory.is_being_recorded(), "the run is still being recorded: count it once it has ended");
    tempfile::tempfile_in(path).with_context(|| format!("cannot write in {}", path.display()))?;
    let rules = Rules::new(&run.manifest.settings)?;

    let (wanted, passed_over) = choose(&run, &rules);
    ensure!(!wanted.is_empty(), "the timed run has no samples in code that can be counted");
    let (mut counts, exit) = count::count(program, wanted, signals)?;
    if let Some(signal) = signals.stop_request() {
        bail!("the counting run was interrupted by {signal}, so its counts are not kept");
    }
    ensure_ran(&counts)?;
    for (module, functions) in passed_over.modules {
        counts.modules.entry(module).or_default().extend(functions);
    }
    counts.doubts.extend(differences(&run, program, exit));
    directory.write_counts(&counts)?;

    run.counts = Some(counts);
    let mut profile = Profile::of(&run, &rules);
    roofline::add_peaks(&directory, &mut profile).unwrap_or_else(|fault| output::complain(&fault));
    let page_saved = directory.write_page(&page::run(&profile)?);
    inspect(&profile, page_saved.is_ok().then(|| directory.page()).as_deref());
    page_saved?;
    Ok(exit)
}

/// The sampled functions that are worth counting, and the reasons for the others.
fn choose<'run>(run: &'run Run, rules: &Rules) -> (Vec<Wanted<'run>>, Counts) {
    let (mut wanted, mut passed_over) = (Vec::new(), Counts::default());
    for (&number, kept) in &run.code.modules {
        let (KeptModule::Code(code), Some(record)) = (kept, run.recording.modules.get(number as usize)) else {
            continue;
        };
        let (mut functions, mut reasons) = (Vec::new(), BTreeMap::new());
        for function in &code.functions {
            match reason_to_pass_over(record, function, rules) {
                Some(reason) => {
                    drop(reasons.insert(function.code.entry, FunctionCounts::NotCounted(reason.to_owned())))
                }
                None => functions.push(function),
            }
        }
        passed_over.modules.insert(number, reasons);
        wanted.extend((!functions.is_empty()).then_some(Wanted { number, record, functions }));
    }
    (wanted, passed_over)
}

fn reason_to_pass_over(module: &ModuleRecord, function: &FunctionCode, rules: &Rules) -> Option<&'static str> {
    let has_own_source = function.source_files().any(|file| !file.is_system());
    let kind = rules.of_module(module).kind(&function.name().unwrap_or_default(), has_own_source);
    if module.kind == ModuleKind::Vdso {
        Some("it is the kernel's code")
    } else if module.name().starts_with("ld-linux") {
        Some("it is the dynamic loader's code")
    } else if matches!(function.symbol, Symbol::PltStub(_)) {
        Some("it only passes a call on")
    } else if kind.category.is_runtime() {
        Some("it belongs to a parallel runtime, whose counts depend on timing")
    } else {
        None
    }
}

/// Counts of another program must not replace those that a run has.
fn ensure_ran(counts: &Counts) -> anyhow::Result<()> {
    let mut functions = counts.modules.values().flat_map(BTreeMap::values);
    let has_run = |function: &FunctionCounts| matches!(function, FunctionCounts::Counted(found) if found.doubt != Some(Doubt::NeverRan));
    if !functions.clone().any(has_run) {
        let reason = functions.find_map(|function| match function {
            FunctionCounts::NotCounted(reason) => Some(format!(" (of one, {reason})")),
            FunctionCounts::Counted(_) => None,
        });
        bail!("no sampled function was counted{}. Is this the program that was timed?", reason.unwrap_or_default());
    }
    Ok(())
}

/// The ways in which the counting run was not the timed one again.
fn differences(run: &Run, program: &Program, exit: Exit) -> impl Iterator<Item = Doubt> {
    let timed = run.recording.ending.and_then(|end| end.exit_code.or(end.signal.map(|signal| 128 + signal)));
    let status = match timed.map(|status| status as u8) {
        Some(timed) => {
            (timed != exit.shell_status()).then(|| Doubt::OtherStatus { timed, counted: exit.shell_status() })
        }
        None => Some(Doubt::TimedRunCutShort),
    };
    // The program may have moved, and a launcher that was around loopscope is now before the program.
    let (words, stored) = (program.words(), &run.manifest.command);
    let base_name = |word: &String| Path::new(word).file_name().map(ToOwned::to_owned);
    let is_same = words.len().checked_sub(stored.len()).is_some_and(|start| {
        words.get(start + 1..) == stored.get(1..)
            && (start == 0 || words.get(start).map(base_name) == stored.first().map(base_name))
    });
    status.into_iter().chain((!is_same).then_some(Doubt::OtherArguments))
}
