//! Who called whom. The samples say how long each function ran; the stacks, which are fewer, only divide that time
//! among its callers. So a function's own time is the same here as in the flat profile.

mod moments;
mod mpi;
mod runtimes;
mod sums;
mod tree;

pub(super) use runtimes::give_to_runtimes;
pub use sums::Caller;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ordered_float::OrderedFloat;

use super::metrics::percent;
use super::places::{FunctionPlace, Hierarchy, Node, Places};
use super::rows::{Rows, Spending};
use super::ticks::Tick;
use super::{Function, Loop, Metrics, Profile, RowId};
use crate::binary::SourceLine;
use crate::store::{ModuleKind, Recording, Run};

/// A figure with fewer stacks behind it is not given.
pub const FEWEST_STACKS: u64 = 10;

pub struct Calls<'run> {
    /// How many were sampled. Without any, the frames are the flat profile.
    pub stacks: u64,
    /// The functions without time of their own. Their indices follow those of [`Profile::functions`].
    pub bare: Vec<Function<'run>>,
    /// Callers before callees.
    pub frames: Vec<Frame>,
    /// For each function, largest first.
    pub callers: Vec<Vec<Caller>>,
    /// For each site, its function; `None` where a stack was cut.
    site_functions: Vec<Option<u32>>,
}

/// One place in a function, as reached by one chain of calls.
pub struct Frame<Code = RowId> {
    pub parent: Option<usize>,
    /// The function and its innermost loop. `None` stands for callers that are not known.
    pub code: Option<Code>,
    /// The instruction that calls its children.
    pub call: Option<usize>,
    pub own_s: f64,
    /// This and the stacks take in its children.
    pub total_s: f64,
    pub stacks: u64,
}

/// CPU time with callees.
#[derive(Clone, Copy, Debug)]
pub struct WithCallees {
    pub cpu_s: f64,
    pub coverage_pct: f64,
}

/// What must be known of the places before they become rows.
pub(super) struct Draft<'run> {
    frames: Vec<Frame<Node>>,
    bare: Vec<FunctionPlace<'run>>,
    site_nodes: Vec<Option<Node>>,
    stacks: u64,
}

impl<'run> Draft<'run> {
    /// Takes the code of the functions that get no row.
    pub fn of(recording: &Recording, places: &mut Places<'run>, ticks: &[Tick], spending: &Spending) -> Self {
        let frames = tree::build(recording, places, ticks, spending);
        let node_of = |site: usize| Some(places.sites[site].node).filter(|_| !is_cut(recording, site as u32));
        let site_nodes = (0..places.sites.len()).map(node_of).collect();
        let mut has_time = vec![false; places.rows()];
        for &((_, node), _) in spending {
            places.enclosing(node).for_each(|node| has_time[node as usize] = true);
        }
        let reached: BTreeSet<usize> = places.sites.iter().map(|site| site.function).collect();
        let take = |index: usize| {
            let place = Some(&mut places.functions[index]).filter(|place| !has_time[place.node as usize])?;
            let (structure, loops) = (place.structure.take(), std::mem::take(&mut place.loops));
            Some(FunctionPlace { name: place.name.clone(), kind: place.kind.clone(), structure, loops, ..*place })
        };
        let bare = reached.into_iter().filter_map(take).collect();
        Self { frames, bare, site_nodes, stacks: recording.stacks.values().sum() }
    }

    pub fn finish(self, run: &Run, functions: &mut [Function<'run>], rows: &Rows, cpu_s: f64) -> Calls<'run> {
        let mut rows = rows.clone();
        let mut last_id = functions.iter().map(|function| function.loops.len()).sum();
        let mut bare = Vec::new();
        for place in self.bare {
            let parts = [None].into_iter().chain((0..place.loops.len()).map(Some));
            rows.extend(parts.map(|index| (place.node_of(index), (functions.len() + bare.len(), index))));
            bare.push(without_time(run, place, &mut last_id));
        }
        let part = |node: Node| rows.get(&node).copied();
        let placed = |Frame { parent, code, call, own_s, total_s, stacks }: Frame<Node>| Frame {
            parent,
            code: code.and_then(part),
            call,
            own_s,
            total_s,
            stacks,
        };
        let frames: Vec<Frame> = self.frames.into_iter().map(placed).collect();
        let mut all: Vec<&mut Function> = functions.iter_mut().chain(&mut bare).collect();
        let (totals, callers) = sums::of(&frames, &all);
        for ((function, index), (total_s, _)) in totals.into_iter().filter(|(_, (_, stacks))| *stacks >= FEWEST_STACKS)
        {
            let Function { metrics, loops, .. } = &mut *all[function];
            let metrics = index.map_or(metrics, |index| &mut loops[index].metrics);
            let total_s = total_s.max(metrics.cpu_s);
            metrics.with_callees = Some(WithCallees { cpu_s: total_s, coverage_pct: percent(total_s, cpu_s) });
        }
        let site_functions = self.site_nodes.into_iter().map(|node| Some(part(node?)?.0 as u32)).collect();
        Calls { stacks: self.stacks, bare, frames, callers, site_functions }
    }
}

/// Whether a site that is a caller marks the place where a stack was cut.
fn is_cut(recording: &Recording, site: u32) -> bool {
    recording.modules[recording.sites[site as usize].module as usize].kind == ModuleKind::Unknown
}

/// The user's code that a site was in, and whether that had entered the kernel.
fn in_user_code(recording: &Recording, site: u32) -> (u32, bool) {
    let found = &recording.sites[site as usize];
    let entry = found.caller.filter(|_| recording.modules[found.module as usize].kind == ModuleKind::Kernel);
    (entry.unwrap_or(site), entry.is_some())
}

fn without_time<'run>(run: &Run, place: FunctionPlace<'run>, last_id: &mut usize) -> Function<'run> {
    let ids = super::loop_ids::of(run, &place, last_id);
    let bare_loop = |(shape, id)| Loop { id, shape, metrics: Metrics::default(), thread_times: Vec::new() };
    Function {
        name: place.name.full,
        short_name: place.name.short,
        base_name: place.name.base,
        module: place.module,
        module_id: place.module_id,
        structure: place.structure,
        categories: vec![(place.kind.category, 100.0)],
        waiting: false,
        user_code: place.kind.user_code,
        caveat: None,
        metrics: Metrics::default(),
        thread_times: Vec::new(),
        loops: place.loops.into_iter().zip(ids).map(bare_loop).collect(),
        instruction_times: Default::default(),
        traced: None,
        subnormals: Vec::new(),
    }
}

impl<'run> Profile<'run> {
    /// By an index of [`Calls`].
    pub fn function(&self, index: usize) -> &Function<'run> {
        self.functions.get(index).unwrap_or_else(|| &self.calls.bare[index - self.functions.len()])
    }

    /// The functions with time of their own, and then those that have a time with callees, largest first.
    pub fn with_callers(&self) -> Vec<(usize, &Function<'run>)> {
        let total_s = |function: &Function| function.metrics.with_callees.map(|total| total.cpu_s);
        let bare = (self.functions.len()..).zip(&self.calls.bare);
        let mut bare: Vec<_> =
            bare.filter_map(|(index, function)| Some((total_s(function)?, index, function))).collect();
        bare.sort_by_cached_key(|entry| Reverse(OrderedFloat(entry.0)));
        self.functions
            .iter()
            .enumerate()
            .chain(bare.into_iter().map(|(_, index, function)| (index, function)))
            .collect()
    }

    /// An estimate of the wall time in the calls of a loop. `None` with too few stacks.
    pub fn called_wall_s(&self, metrics: &Metrics) -> Option<f64> {
        let (wall_s, cpu_s) = match metrics.cpu_s > 0.0 {
            true => (metrics.exclusive_wall_s, metrics.cpu_s),
            false => (self.wall_s - self.idle_s, self.cpu_s),
        };
        Some((metrics.with_callees?.cpu_s - metrics.cpu_s) * wall_s / cpu_s)
    }

    /// The user's loops that only call stacks show, longest first. All samples of a loop that calls a small function
    /// can fall in that function.
    pub fn unsampled_callers(&self) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (number, function) in self.with_callers().into_iter().filter(|(_, function)| function.user_code) {
            let unsampled = function.loops.iter().enumerate().filter(|(_, row)| row.metrics.cpu_s == 0.0);
            found.extend(unsampled.filter_map(|(index, row)| Some((row.metrics.with_callees?.cpu_s, (number, index)))));
        }
        found.sort_by_cached_key(|entry| Reverse(OrderedFloat(entry.0)));
        found.into_iter().map(|(_, key)| key).collect()
    }

    /// The share of CPU time whose stack is cut or missing.
    pub fn unknown_callers_pct(&self) -> f64 {
        let cut = self.calls.frames.iter().filter(|frame| frame.parent.is_none() && frame.code.is_none());
        percent(cut.map(|frame| frame.total_s).sum(), self.cpu_s)
    }
}

impl Function<'_> {
    pub fn line_of(&self, instruction: Option<usize>) -> Option<SourceLine> {
        self.structure.as_ref()?.line(instruction?).cloned()
    }
}
