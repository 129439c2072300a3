//! Exact counts from a second, instrumented run. Knows nothing of reports. `docs/counting.md` has the method.

mod float;
mod library;
mod loader;
mod rewrite;
mod slabs;
mod space;
mod sum;
#[cfg(test)]
mod tests;
mod thread;
mod tracer;
mod transfer;

use std::time::Instant;

use anyhow::{Context, ensure};

use crate::process::{Exit, HOST, Program, Signals, Suspended, TerminalWatch, Tracee};
use crate::store::{Counts, Doubt};
use library::Libraries;
pub use library::Wanted;
pub use sum::sum;
use tracer::Tracer;

/// Runs the program with the wanted functions instrumented. The counts have each of them, and no others.
pub fn count(program: &Program, wanted: Vec<Wanted>, signals: &mut Signals) -> anyhow::Result<(Counts, Exit)> {
    let mut functions = wanted.iter().flat_map(|module| &module.functions);
    ensure!(functions.all(|function| function.arch == HOST), "the run was not made on {HOST}, as this machine is");
    let child = Suspended::start(program, signals.original_mask())?;
    let root = Tracee::seize(child.pid()).context(
        "cannot trace the program, which counting needs. A debugger, a container's policy or \
         kernel.yama.ptrace_scope above 1 can forbid it",
    )?;
    let terminal = program.input.is_none().then(TerminalWatch::of_standard_input).flatten();
    let started = Instant::now();
    child.release()?;
    let (mut counts, exit) = Tracer::new(root, Libraries::new(wanted)).run(signals)?;
    counts.doubts.extend(terminal.is_some_and(TerminalWatch::was_read).then_some(Doubt::Typed));
    Ok((Counts { wall_ns: started.elapsed().as_nanos() as u64, ..counts }, exit))
}
