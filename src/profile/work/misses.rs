//! Cache misses and mispredictions over the whole run: what a trace saw of each instruction, times its exact count.

use std::collections::BTreeMap;

use crate::binary::{Control, Graph};
use crate::profile::Function;
use crate::store::{self, AccessTrace, Executions, FunctionCounts, FunctionTrace, Run, Trace};

/// Of the accesses and branches that ran, the share that must have been traced for their sum to be known.
const LEAST_TRACED: f64 = 0.8;

/// Code that passes over its data so often each time that it is entered finds that data where it left it.
const FEWEST_SWEEPS: f64 = 1.5;

/// Of an access's misses in the first cache.
const CHANCE_CONFLICTS: f64 = 0.25;

/// Estimates, which add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Misses {
    /// The lines that the first cache lacked, by where they came from: the second cache, the last one, and memory.
    pub served: [Served; 3],
    pub mispredictions: f64,
    /// Accesses to a line of which another thread writes other bytes.
    pub falsely_shared: f64,
    /// Executions of accesses and branches, and how many of them are of instructions that the trace saw.
    executions: f64,
    traced: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Served {
    pub lines: f64,
    /// Those that no prefetcher would have asked for in time.
    pub unprefetched: f64,
    /// Those that the level before lacked only because their set was full.
    pub conflicts: f64,
    /// Of the lines, with what is written back.
    pub bytes: f64,
}

/// What a trace saw of a function.
pub struct Traced<'run> {
    pub all: &'run Trace,
    pub trace: &'run FunctionTrace,
    /// By index into the function's instructions.
    pub misses: BTreeMap<usize, Misses>,
}

impl Misses {
    pub fn add(&mut self, other: &Self, times: f64) {
        for (sum, served) in self.served.iter_mut().zip(&other.served) {
            sum.lines += times * served.lines;
            sum.unprefetched += times * served.unprefetched;
            sum.conflicts += times * served.conflicts;
            sum.bytes += times * served.bytes;
        }
        self.mispredictions += times * other.mispredictions;
        self.falsely_shared += times * other.falsely_shared;
        self.executions += times * other.executions;
        self.traced += times * other.traced;
    }

    pub fn is_known(&self) -> bool {
        self.traced > 0.0 && self.traced >= LEAST_TRACED * self.executions
    }

    pub fn l1(&self) -> f64 {
        self.beyond(0, |served| served.lines)
    }

    pub fn l2(&self) -> f64 {
        self.beyond(1, |served| served.lines)
    }

    pub fn memory_bytes(&self) -> f64 {
        self.served[2].bytes
    }

    /// A sum over the levels from this index of [`Self::served`] on.
    pub fn beyond(&self, level: usize, amount: fn(&Served) -> f64) -> f64 {
        self.served[level..].iter().map(amount).sum()
    }
}

/// Gives each traced function its misses, and adds them to the work that each of its rows has so far, which is its own.
pub(super) fn enter<'run>(function: &mut Function<'run>, run: &'run Run) -> Option<()> {
    // The bursts of a time range are not kept apart.
    let counts = run.counts.as_ref().filter(|_| !run.recording.is_excerpt())?;
    let (all, structure, module) = (counts.trace.as_ref()?, function.structure.as_ref()?, function.module_id?);
    let (graph, entry) = (&structure.graph, structure.code.code.entry);
    let FunctionCounts::Counted(executions) = counts.function(module, entry)? else { return None };
    let trace = all.function(module, entry)?;
    let scaling = Scaling::new(function, graph, executions, trace, all, run);

    let mut by_instruction = BTreeMap::new();
    let mut by_node = vec![Misses::default(); graph.loops.len() + 1];
    for (at, instruction) in graph.instructions.iter().enumerate() {
        let (times, address) = (executions.at(instruction.address) as f64, instruction.address);
        let (access, branch) = (trace.accesses.get(&address), trace.branches.get(&address));
        let mut misses = access.map_or_else(Misses::default, |access| scaling.served(at, access));
        misses.mispredictions = branch.map_or(0.0, |branch| times * ratio(branch.mispredictions, branch.executions));
        let is_traced = access.is_some() || branch.is_some();
        // A branch that no burst saw stands for the accesses around it.
        let is_missing = matches!(instruction.control, Control::Branch(_)) || trace.untraceable.contains(&address);
        misses.executions = if is_traced || is_missing { times } else { 0.0 };
        misses.traced = if is_traced { times } else { 0.0 };
        by_node[structure.loop_of(at).map_or(0, |index| index + 1)].add(&misses, 1.0);
        by_instruction.extend(is_traced.then_some((at, misses)));
    }
    let rows = [&mut function.metrics].into_iter().chain(function.loops.iter_mut().map(|found| &mut found.metrics));
    for (metrics, misses) in rows.zip(by_node) {
        for work in [&mut metrics.work, &mut metrics.exclusive_work].into_iter().flatten() {
            work.misses = Some(Box::new(misses));
        }
    }
    function.traced = Some(Traced { all, trace, misses: by_instruction });
    Some(())
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

struct Scaling<'a> {
    graph: &'a Graph,
    executions: &'a Executions,
    line_bytes: f64,
    /// In lines: what each level holds for one process.
    capacities: [f64; 3],
    working_set: f64,
    /// For the function and then for each loop: how often it was entered, and the lines that were new to a burst.
    scopes: Vec<(f64, f64)>,
}

impl<'a> Scaling<'a> {
    fn new(
        function: &Function,
        graph: &'a Graph,
        executions: &'a Executions,
        trace: &FunctionTrace,
        all: &Trace,
        run: &Run,
    ) -> Self {
        let (metrics, caches) = (&function.metrics, &run.recording.host.machine.caches);
        let threads = (metrics.cpu_s / metrics.active_s).round().max(1.0);
        let (on_a_node, ranks) = (threads / metrics.nodes.max(1) as f64, run.recording.sampled_ranks().len().max(1));
        let line_bytes = f64::from(all.line_bytes.max(1));
        let capacity = |bytes: u64, shared_by: usize| {
            bytes as f64 / line_bytes / on_a_node.clamp(1.0, shared_by.max(1) as f64)
                * (threads / ranks as f64).max(1.0)
        };
        let last = caches.iter().max_by_key(|cache| cache.level).filter(|cache| cache.level > 2);
        let [first, second] = all.cache_bytes.map(|bytes| capacity(bytes, 1));
        let capacities = [first, second, last.map_or(second, |cache| capacity(cache.bytes, cache.shared_by))];

        let calls = function.structure.as_ref().map_or(0, |structure| executions.at(structure.code.code.entry));
        let entries = (0..graph.loops.len()).map(|index| executions.entries(graph, index).unwrap_or(u64::MAX));
        let mut scopes = Vec::from_iter([calls].into_iter().chain(entries).map(|entries| (entries as f64, 0.0)));
        let working_set = trace.working_set_bytes as f64 / line_bytes;
        let mut scaling = Self { graph, executions, line_bytes, capacities, working_set, scopes: Vec::new() };
        for (at, access) in trace.accesses.iter().filter_map(|(&at, access)| Some((graph.instruction_at(at)?, access)))
        {
            let new = scaling.factor(at, access) * access.first_touches.all as f64;
            scaling.scopes_around(at).for_each(|scope| scopes[scope].1 += new);
        }
        scaling.scopes = scopes;
        scaling
    }

    /// From the trace's numbers to the run's.
    fn factor(&self, at: usize, access: &AccessTrace) -> f64 {
        ratio(self.executions.at(self.graph.instructions[at].address), access.accesses) * f64::from(access.lanes)
    }

    /// From the inside out.
    fn scopes_around(&self, at: usize) -> impl Iterator<Item = usize> + use<'a> {
        let graph = self.graph;
        let loops =
            std::iter::successors(graph.blocks[graph.block_of(at)].innermost, |&index| graph.loops[index].parent);
        loops.map(|index| index + 1).chain([0])
    }

    fn served(&self, at: usize, access: &AccessTrace) -> Misses {
        let factor = self.factor(at, access);
        let bytes = self.line_bytes * (1.0 + ratio(access.dirty, access.evicted));
        let mut misses = Misses::default();
        let mut add = |level: usize, seen: store::Misses, share: f64| {
            let (served, times) = (&mut misses.served[level], factor * share);
            served.lines += times * seen.all as f64;
            served.unprefetched += times * seen.unprefetched as f64;
            served.conflicts += times * seen.conflicts as f64;
            served.bytes += times * seen.all as f64 * bytes;
        };
        add(0, access.l2_hits, 1.0);
        // A few lines collide in the second cache by where their pages happen to lie, which no padding changes.
        let is_by_chance = ratio(access.l2_misses.conflicts, access.l1_misses()) < CHANCE_CONFLICTS;
        let far =
            store::Misses { conflicts: if is_by_chance { 0 } else { access.l2_misses.conflicts }, ..access.l2_misses };
        add(if self.capacities[2] > self.capacities[1] { 1 } else { 2 }, far, 1.0);
        let (distance, is_random) = (self.reuse_distance(at, access), 2 * access.at_stride < access.steps);
        // Of what is used at random a cache keeps a part. Of a longer sweep than it holds, it soon keeps nothing.
        let [first, second, last] = self.capacities.map(|lines| match is_random {
            true => (lines / distance).min(1.0),
            false => (2.0 - distance / lines).clamp(0.0, 1.0),
        });
        for (level, share) in [second - first, last - second, 1.0 - last].into_iter().enumerate() {
            add(level, access.first_touches, share.max(0.0));
        }
        misses.falsely_shared = factor * access.accesses as f64 * ratio(access.falsely_shared, access.compared);
        misses
    }

    /// The lines that are used between two uses of one that was new to a burst: all that the code around the
    /// instruction touches while the instruction passes over its own data once.
    fn reuse_distance(&self, at: usize, access: &AccessTrace) -> f64 {
        let footprint = (access.footprint_bytes as f64 / self.line_bytes).max(1.0);
        let sweeps = self.factor(at, access) * access.l1_misses() as f64 / footprint;
        let mut around = self.scopes_around(at).map(|scope| self.scopes[scope]);
        let new = around.find(|&(entries, _)| sweeps >= FEWEST_SWEEPS * entries).map(|(_, new)| new);
        new.map_or(self.working_set, |new| (new / sweeps).min(self.working_set)).max(footprint)
    }
}
