//! A timed run that is to get counts: which of its functions to count, and storing the counts with it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::load::StoredRun;
use super::other_work::less_work;
use super::progress::Progress;
use super::publish::Published;
use super::thread_pool;
use crate::binary::{FunctionCode, Library, Symbol};
use crate::count::Wanted;
use crate::process::Signals;
use crate::profile::Rules;
use crate::store::{Counts, Doubt, FunctionCounts, KeptModule, ModuleKind, ModuleRecord, Recording, Run};

/// Of the traced functions together. The ids of their probes then last.
const MOST_TRACED_BYTES: usize = 256 << 10;

pub fn announce_again(progress: Progress) {
    progress.note("the program runs again, instrumented, and what it changes in files is then undone");
}

pub fn ensure_not_stopped(signals: &mut Signals) -> anyhow::Result<()> {
    match signals.stop_request() {
        Some(signal) => bail!("the counting run was interrupted by {signal}, so its counts are not kept"),
        None => Ok(()),
    }
}

/// A stored run that has ended, in a folder that we can write in.
pub struct TimedRun(pub StoredRun);

impl TimedRun {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        thread_pool::start();
        let stored = StoredRun::open(path)?;
        ensure!(!stored.directory.is_being_recorded(), "the run is still being recorded: count it once it has ended");
        tempfile::tempfile_in(path).with_context(|| format!("cannot write in {}", path.display()))?;
        Ok(Self(stored))
    }

    pub fn wanted(&self, explain: bool) -> anyhow::Result<Vec<Wanted<'_>>> {
        let (mut wanted, _) = choose(&self.0.run, &self.0.rules);
        ensure!(!wanted.is_empty(), "the timed run has no samples in code that can be counted");
        if explain {
            choose_traced(&self.0.run, &mut wanted);
        }
        Ok(wanted)
    }

    /// Stores the counts of the wanted functions, and writes the page again.
    pub fn add(
        mut self,
        mut counts: Counts,
        progress: Progress,
        inspect: impl FnOnce(&Published),
    ) -> anyhow::Result<()> {
        ensure_ran(&counts, &self.0.run.recording)?;
        if counts.doubts.is_empty() {
            counts.doubts.extend(less_work(&self.0.run, &counts));
        }
        for (module, functions) in choose(&self.0.run, &self.0.rules).1.modules {
            counts.modules.entry(module).or_default().extend(functions);
        }
        self.0.directory.write_counts(&counts)?;
        self.0.run.counts = Some(counts);
        Ok(Published::write(&self.0, progress)?.show(inspect)?)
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
        wanted.extend((!functions.is_empty()).then_some(Wanted { number, record, functions, traced: BTreeSet::new() }));
    }
    (wanted, passed_over)
}

/// The hottest functions. A cold one is worth tracing too, since it may be a hot one's caller or callee.
fn choose_traced(run: &Run, wanted: &mut [Wanted]) {
    let mut by_heat = Vec::new();
    for (index, module) in wanted.iter().enumerate() {
        let Some(KeptModule::Code(code)) = run.code.modules.get(&module.number) else { continue };
        let mut ticks = BTreeMap::<_, u64>::new();
        for (site, of_site) in run.recording.sites.iter().zip(&run.recording.site_ticks) {
            if let Some(address) = (site.module == module.number).then(|| code.address_of(site.offset)).flatten() {
                *ticks.entry(address).or_default() += of_site.shown + of_site.hidden;
            }
        }
        for FunctionCode { code, .. } in &module.functions {
            let heat: u64 =
                code.parts.iter().flat_map(|part| ticks.range(part.address..part.end())).map(|at| at.1).sum();
            let bytes: usize = code.parts.iter().map(|part| part.bytes.len()).sum();
            by_heat.push((Reverse(heat), index, code.entry, bytes));
        }
    }
    by_heat.sort_unstable();
    let mut room = MOST_TRACED_BYTES;
    for (_, index, entry, bytes) in by_heat {
        if let Some(left) = room.checked_sub(bytes) {
            room = left;
            wanted[index].traced.insert(entry);
        }
    }
}

fn reason_to_pass_over(module: &ModuleRecord, function: &FunctionCode, rules: &Rules) -> Option<&'static str> {
    let kind = rules.of_module(module).kind(&function.name().unwrap_or_default(), Some(function));
    if module.kind == ModuleKind::Vdso {
        Some("it is the kernel's code")
    } else if module.kind == ModuleKind::Jit {
        Some("a JIT compiler makes it")
    } else if Library::of(&module.name()) == Some(Library::Loader) {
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
    let is_libc = |module: u32| {
        recording.modules.get(module as usize).and_then(|record| Library::of(&record.name())) == Some(Library::C)
    };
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

/// The program may have moved, and a command that was around loopscope, as `taskset`, may now be before the program.
pub fn same_command(timed: &[String], counted: &[String]) -> bool {
    let base_name = |word: &String| Path::new(word).file_name().map(ToOwned::to_owned);
    counted.len().checked_sub(timed.len()).is_some_and(|start| {
        counted.get(start + 1..) == timed.get(1..)
            && (start == 0 || counted.get(start).map(base_name) == timed.first().map(base_name))
    })
}
