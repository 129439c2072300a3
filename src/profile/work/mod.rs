//! What code did, beside how long it took: its operations, bytes and iterations. `docs/flops.md` defines them.

mod amounts;
mod counted;
mod counters;
mod estimate;
mod excerpt;
mod misses;
mod subnormals;
#[cfg(test)]
mod tests;

pub use amounts::{Trips, Work};
pub use estimate::NoEstimate;
pub use misses::{Misses, Served, Traced};

use super::metrics::percent;
use super::places::Places;
use super::rows::Rows;
use super::{Category, Function, Thread};
use crate::binary::{InstructionWork, Symbol};
use crate::profile::Structure;
use crate::store::Run;

/// A run's total is marked as partial if code that may compute has more of the CPU time, and no figures.
const NEGLIGIBLE_PCT: f64 = 1.0;

/// Of the CPU time. More than this without a sample may hide whole functions.
pub(super) const USUAL_UNSAMPLED_PCT: f64 = 2.0;

/// What is known of one function or loop, less the loops inside it.
#[derive(Clone, Default)]
struct NodeWork {
    work: Option<Box<Work>>,
    trips: Option<Trips>,
    /// For a function.
    caveat: Option<Caveat>,
}

/// Why a function's figures are absent or not exact, as a clause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caveat {
    NotCounted(String),
    Partial(String),
}

/// The work of every node, before the nodes become rows.
pub struct Ledger(Result<Vec<NodeWork>, NoEstimate>);

/// The work of the whole run.
pub struct Total {
    /// Of the functions whose FLOPs are known.
    pub work: Work,
    /// Their share of the CPU time.
    pub covered_pct: f64,
    /// The share of other code that may compute, unless that is negligible.
    pub missing_pct: Option<f64>,
}

impl Ledger {
    /// Counts where there are any, since mixing them with estimates would make every sum an estimate.
    pub fn of(run: &Run, places: &Places, threads: &[Thread]) -> Self {
        let cpu_s = threads.iter().map(|thread| thread.time_s).sum();
        let mut nodes = match &run.counts {
            Some(counts) => Ok(counted::nodes(counts, places)),
            None => estimate::nodes(&run.recording, places, cpu_s),
        };
        if let Ok(nodes) = &mut nodes {
            counters::enter(nodes, &run.recording, places, cpu_s);
        }
        if let (Ok(nodes), true) = (&mut nodes, run.recording.is_excerpt()) {
            excerpt::scale(nodes, &run.recording, places);
        }
        Self(nodes)
    }

    pub fn enter<'run>(
        self,
        run: &'run Run,
        functions: &mut [Function<'run>],
        rows: &Rows,
    ) -> Result<Total, NoEstimate> {
        let mut nodes = self.0?;
        for (&node, &(function, index)) in rows {
            let (exclusive, function) = (std::mem::take(&mut nodes[node as usize]), &mut functions[function]);
            if index.is_none() {
                function.caveat = exclusive.caveat;
            }
            let metrics = index.map_or(&mut function.metrics, |index| &mut function.loops[index].metrics);
            (metrics.work, metrics.exclusive_work, metrics.trips) =
                (exclusive.work.clone(), exclusive.work, exclusive.trips);
        }
        for function in functions.iter_mut() {
            misses::enter(function, run);
            function.subnormals = subnormals::frequent(function, run).unwrap_or_default();
            include_nested_loops(function);
        }
        Ok(Total::of(functions))
    }
}

fn include_nested_loops(function: &mut Function) {
    for index in (0..function.loops.len()).rev() {
        let (inner, parent) = (function.loops[index].metrics.work.clone(), function.loops[index].shape.parent);
        let outer = parent.map_or(&mut function.metrics, |parent| &mut function.loops[parent].metrics);
        if let Some((outer, inner)) = outer.work.as_mut().zip(inner) {
            outer.add(&inner, 1.0);
        }
    }
}

impl Total {
    fn of(functions: &[Function]) -> Self {
        let (mut work, mut cpu_s, mut covered_s, mut missing_s) = (Work::default(), 0.0, 0.0, 0.0);
        for function in functions {
            cpu_s += function.metrics.cpu_s;
            match function.metrics.work.as_deref().filter(|known| !known.unknown_arithmetic) {
                Some(known) => {
                    work.add(known, 1.0);
                    covered_s += function.metrics.cpu_s;
                }
                None if function.may_compute() => missing_s += function.metrics.cpu_s,
                None => {}
            }
        }
        let missing_pct = Some(percent(missing_s, cpu_s)).filter(|&pct| pct > NEGLIGIBLE_PCT);
        work.partial |= missing_pct.is_some();
        work.unknown_arithmetic = covered_s == 0.0;
        Self { work, covered_pct: percent(covered_s, cpu_s), missing_pct }
    }
}

impl Function<'_> {
    /// Whether FLOPs may be missing for want of its figures: not so for the kernel, a parallel runtime or a stub,
    /// nor for the little time that any thread runs on after its last sample.
    pub fn may_compute(&self) -> bool {
        if *self.category() == Category::Unsampled {
            return self.metrics.coverage_pct > USUAL_UNSAMPLED_PCT;
        }
        let is_stub =
            self.structure.as_ref().is_some_and(|structure| matches!(structure.code.symbol, Symbol::PltStub(_)));
        !is_stub && !self.waiting && !self.category().is_runtime() && *self.category() != Category::System
    }
}

fn instruction_work(structure: &Structure, instruction: usize, sve_bytes: Option<u32>) -> InstructionWork {
    structure.arch.instruction_work(structure.code.code.bytes_of(&structure.graph.instructions[instruction]), sve_bytes)
}
