//! Exact counts, and traces of the hot code, from a second, instrumented run. Knows nothing of reports.
//! `counting.md` and `tracing.md` in `docs/internals/` have the methods.

mod arrays;
mod float;
mod host;
mod leak_check;
mod library;
mod loader;
mod rewrite;
mod slabs;
mod space;
mod sum;
#[cfg(test)]
mod tests;
mod thread;
mod trace;
mod tracer;
mod transfer;
pub mod undo;

use std::time::Instant;

use anyhow::{Context, ensure};

use crate::machine::Machine;
use crate::process::{Exit, HOST, Onlooker, Program, ReadWatch, Signals, Suspended, Tracee};
use crate::store::{Counts, Doubt};
use library::Libraries;
pub use library::Wanted;
pub use sum::sum;
use trace::Tracing;
use tracer::Tracer;
use undo::{Member, Watch};

/// Runs the program with the wanted functions instrumented. The counts have each of them, and no others.
/// What it changes in files is saved in the `member`'s undo log. `changed` are the files that the timed run changed.
pub fn count(
    program: &Program,
    wanted: Vec<Wanted>,
    changed: &[std::path::PathBuf],
    member: &Member,
    signals: &mut Signals,
) -> anyhow::Result<(Counts, Exit)> {
    count_beside(None, program, wanted, changed, member, signals)
}

/// The same, while the `onlooker` samples the program.
pub fn count_beside(
    onlooker: Option<&mut dyn Onlooker>,
    program: &Program,
    wanted: Vec<Wanted>,
    changed: &[std::path::PathBuf],
    member: &Member,
    signals: &mut Signals,
) -> anyhow::Result<(Counts, Exit)> {
    let mut functions = wanted.iter().flat_map(|module| &module.functions);
    ensure!(functions.all(|function| function.arch == HOST), "the run was not made on {HOST}, as this machine is");
    let watch = Watch::new(member, program, changed)?;
    let child = Suspended::start(&member.watched(program)?, signals.original_mask())?;
    let root = Tracee::seize(child.pid()).context(
        "cannot trace the program, which counting needs. A debugger, a container's policy or \
         kernel.yama.ptrace_scope above 1 can forbid it",
    )?;
    let terminal = program.input.is_none().then(ReadWatch::of_terminal).flatten();
    let machine = Machine::describe();
    let libraries = Libraries::new(wanted, machine.sve_bits.map_or(0, |bits| bits / 8));
    let tracing = libraries.traces().then(|| Tracing::start(&machine.caches));
    let started = Instant::now();
    child.release()?;
    let onlooker = onlooker.map(|onlooker| onlooker as &mut dyn Onlooker);
    let (mut counts, exit) = Tracer::new(root, libraries, watch, tracing, onlooker).run(signals)?;
    counts.doubts.extend(terminal.as_ref().is_some_and(ReadWatch::was_read).then_some(Doubt::Typed));
    Ok((Counts { wall_ns: started.elapsed().as_nanos() as u64, ..counts }, exit))
}
