//! `loopscope count`, and the counting run of `--count`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use console::Term;

use super::arguments::{Analysis, CountArguments};
use super::mpi::{self, Wrapping};
use super::published::Published;
use super::{loading, output};
use crate::advise::Advice;
use crate::binary::{FunctionCode, Symbol};
use crate::count::{self, Wanted};
use crate::process::{Exit, Program, Signals};
use crate::profile::{Profile, Rules};
use crate::report::{command_line, text};
use crate::store::{Counts, Doubt, FunctionCounts, KeptModule, ModuleKind, ModuleRecord, Recording, Run, RunDirectory};

pub fn count(arguments: &CountArguments) -> anyhow::Result<u8> {
    let program = Program::of(&arguments.command);
    if let Some(member) = mpi::membership(&program) {
        return mpi::count_under(&arguments.directory, &member, program);
    }
    let mut signals = Signals::hold().context("cannot take over signals")?;
    announce_again();
    let exit = add_counts(&arguments.directory, &program, &mut signals, |profile, advice, page| {
        output::tell(&text::summary(profile, advice, page, output::terminal(Some(Term::stderr()))));
    })?;
    Ok(exit.shell_status())
}

pub fn announce_again() {
    output::note("loopscope: the program runs again, instrumented, and rewrites its output files");
}

/// A rank cannot start MPI twice.
pub fn refuse_under_launcher(program: &Program, directory: Option<&Path>) -> anyhow::Result<()> {
    if mpi::membership(program).is_none() {
        return Ok(());
    }
    let directory = directory.map_or("DIR".to_owned(), |path| command_line(&[path.to_string_lossy().into()]));
    let command = command_line(&program.words());
    bail!(
        "--count cannot run under an MPI launcher, since a rank cannot start MPI twice. With your own launcher and \
         its options for `mpirun -n N`, use `mpirun -n N loopscope run -o {directory} -- {command}`, then \
         `mpirun -n N loopscope count {directory} -- {command}`"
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
/// `inspect` gets the new profile, its advice and the path of its page.
pub fn add_counts(
    path: &Path,
    program: &Program,
    signals: &mut Signals,
    inspect: impl FnOnce(&Profile, &Advice, Option<&Path>),
) -> anyhow::Result<Exit> {
    let timed = Timed::load(path)?;
    let (counts, exit) = if let Some(wrapping) = Wrapping::of(program)? {
        mpi::count_around(&wrapping, &timed, signals)?
    } else {
        let (mut counts, exit) = count::count(program, timed.wanted()?, signals)?;
        ensure_not_stopped(signals)?;
        counts.doubts.extend(differences(&timed.run, program, exit));
        (counts, exit)
    };
    timed.add(counts, inspect)?;
    Ok(exit)
}

pub fn ensure_not_stopped(signals: &mut Signals) -> anyhow::Result<()> {
    match signals.stop_request() {
        Some(signal) => bail!("the counting run was interrupted by {signal}, so its counts are not kept"),
        None => Ok(()),
    }
}

/// A finished run that is to get counts.
pub struct Timed {
    pub directory: RunDirectory,
    pub run: Run,
    rules: Rules,
}

impl Timed {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        super::workers::start();
        let (directory, run) = loading::load(path, &Analysis::default())?;
        ensure!(!directory.is_being_recorded(), "the run is still being recorded: count it once it has ended");
        tempfile::tempfile_in(path).with_context(|| format!("cannot write in {}", path.display()))?;
        Ok(Self { directory, rules: Rules::new(&run.manifest.settings)?, run })
    }

    pub fn wanted(&self) -> anyhow::Result<Vec<Wanted<'_>>> {
        let (wanted, _) = choose(&self.run, &self.rules);
        ensure!(!wanted.is_empty(), "the timed run has no samples in code that can be counted");
        Ok(wanted)
    }

    /// Stores the counts of the wanted functions, and writes the page again.
    pub fn add(
        mut self,
        mut counts: Counts,
        inspect: impl FnOnce(&Profile, &Advice, Option<&Path>),
    ) -> anyhow::Result<()> {
        ensure_ran(&counts, &self.run.recording)?;
        for (module, functions) in choose(&self.run, &self.rules).1.modules {
            counts.modules.entry(module).or_default().extend(functions);
        }
        self.directory.write_counts(&counts)?;
        self.run.counts = Some(counts);
        Ok(Published::of(&self.directory, &self.run)?.show(inspect)?)
    }
}

/// The sampled functions that are worth counting, and the reasons for the others.
fn choose<'run>(run: &'run Run, rules: &Rules) -> (Vec<Wanted<'run>>, Counts) {
    let (mut wanted, mut passed_over) = (Vec::new(), Counts::default());
    for (&number, kept) in &run.code.modules {
        let (KeptModule::Code(code), Some(record)) = (kept, run.recording.modules.get(number as usize)) else {
            continue;
        };
        let (mut functions, mut reasons) = (Vec::new(), BTreeMap::new());
        let sampled = run.recording.sampled_offsets(number).filter_map(|offset| code.address_of(offset)).collect();
        for function in code.functions.iter().filter(|function| function.holds_any(&sampled)) {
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
    let kind = rules.of_module(module).kind(&function.name().unwrap_or_default(), Some(function));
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
fn ensure_ran(counts: &Counts, recording: &Recording) -> anyhow::Result<()> {
    // Any program runs some of the C library, which therefore speaks only for one that lives there.
    let ticks = recording.ticks_by_module();
    let hottest = counts.modules.keys().max_by_key(|&&module| ticks.get(module as usize));
    let is_libc = |module: u32| recording.modules.get(module as usize).is_some_and(|own| own.name() == "libc.so.6");
    let telling = counts.modules.iter().filter(|(module, _)| Some(*module) == hottest || !is_libc(**module));
    let mut functions = telling.flat_map(|(_, functions)| functions.values());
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
    let is_same = same_command(&run.manifest.command, &program.words());
    let (size, seen) = (run.recording.job_size().unwrap_or(0), run.recording.sampled_ranks().len() as u32);
    let ranks = match run.recording.ranks.is_empty() {
        true => (seen < size).then_some(Doubt::OtherRanks { timed: seen, counted: seen, size }),
        false => (size.max(seen) > 1).then_some(Doubt::NoRanks),
    };
    [ranks, status, (!is_same).then_some(Doubt::OtherArguments)].into_iter().flatten()
}

/// The program may have moved, and a command that was around loopscope, as `taskset`, may now be before the program.
pub fn same_command(timed: &[String], counted: &[String]) -> bool {
    let base_name = |word: &String| Path::new(word).file_name().map(ToOwned::to_owned);
    counted.len().checked_sub(timed.len()).is_some_and(|start| {
        counted.get(start + 1..) == timed.get(1..)
            && (start == 0 || counted.get(start).map(base_name) == timed.first().map(base_name))
    })
}
