//! Runs each burst through the analyses, and sums what they find by instruction.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::branches::Predictor;
use super::caches::{Access, Caches, Geometry};
use super::dependences::{Found, Shadow};
use super::footprints::Footprint;
use super::lines::{self, Lines, Piece};
use super::path::{Path, Time};
use super::sharing::{LineUse, Peers};
use super::strides::Strides;
use super::table::{Record, Table, TracedFunction};
use crate::binary::ElfAddress;
use crate::count::rewrite::Exit;
use crate::store::{AccessTrace, BranchTrace, FunctionTrace, LoopTrace, Trace};

/// The first of so many parts of a burst only warms the caches and the predictor.
const WARMING_PARTS: usize = 8;
/// The lines that are kept for the footprint of an instruction or a loop, and of a process.
const SAMPLED_LINES: usize = 1024;
const SAMPLED_LINES_OF_PROCESS: usize = 8192;

pub struct Recorded {
    pub process: i32,
    pub thread: i32,
    pub at: Duration,
    pub records: Vec<u64>,
}

/// What depends on addresses, which mean something only within a process.
struct Process {
    /// By probe, and by loop.
    of_probes: Vec<Footprint>,
    of_loops: Vec<Footprint>,
    /// Pairs of a loop and a probe that ran within it, and by probe the innermost loop of its last pair.
    within: BTreeSet<(usize, usize)>,
    last_loops: Vec<Option<usize>>,
    all: Footprint,
    peers: Peers,
}

pub struct Replay {
    geometry: Geometry,
    table: Table,
    bursts: u32,
    /// By probe.
    accesses: Vec<AccessTrace>,
    strides: Vec<Strides>,
    /// By function and address.
    branches: FxHashMap<(usize, ElfAddress), BranchTrace>,
    /// By loop.
    iterations: Vec<u64>,
    dependences: Found,
    predictor: Predictor,
    processes: FxHashMap<i32, Process>,
    lines: Lines,
}

impl Replay {
    pub fn new(geometry: Geometry) -> Self {
        let (table, bursts, accesses, strides, branches, iterations, dependences, predictor, processes, lines) =
            Default::default();
        Self {
            geometry,
            table,
            bursts,
            accesses,
            strides,
            branches,
            iterations,
            dependences,
            predictor,
            processes,
            lines,
        }
    }

    pub fn add_function(&mut self, function: TracedFunction) {
        self.table.add(function);
        self.accesses.resize_with(self.table.probes.len(), AccessTrace::default);
        self.strides.resize_with(self.table.probes.len(), Strides::default);
        self.iterations.resize(self.table.loop_functions.len(), 0);
    }

    pub fn run(&mut self, burst: &Recorded) {
        // A wild store of the program can reach the buffer.
        if burst.records.iter().any(|&word| Record(word).probe() >= self.table.probes.len()) {
            return;
        }
        self.bursts += 1;
        let (numbers, uses) = self.number_lines(&burst.records);
        let process = self.processes.entry(burst.process).or_insert_with(Process::new);
        process.of_probes.resize_with(self.table.probes.len(), || Footprint::new(SAMPLED_LINES));
        process.last_loops = vec![None; self.table.probes.len()];
        process.of_loops.resize_with(self.iterations.len(), || Footprint::new(SAMPLED_LINES));
        self.lines.addresses.iter().for_each(|&line| process.all.add(line, lines::scramble(line), self.bursts));
        let is_shared = process.peers.compare(burst.thread, burst.at, &self.lines.addresses, &uses);

        let (table, records) = (&self.table, &burst.records[..]);
        let mut shadow = Shadow::new(table, records, uses.iter().map(|line| line.written != 0 && line.touches > 1));
        let (mut caches, mut path) = (Caches::new(self.geometry, records.len()), Path::default());
        let (mut numbers, mut last_lines) = (numbers.into_iter(), vec![u64::MAX; table.probes.len()]);
        self.strides.iter_mut().for_each(Strides::begin_burst);
        for (now, record) in (0..).zip(records.iter().map(|&word| Record(word))) {
            let (probe, is_warm) = (record.probe(), now >= (records.len() / WARMING_PARTS) as Time);
            let meaning = table.probes[probe];
            if let Some(node) = meaning.begins {
                let arrival = path.enter(table, meaning.function, node, now);
                arrival.iterates.into_iter().for_each(|number| self.iterations[number] += 1);
                if let Some((address, outcome)) = arrival.from.and_then(|exit| outcome(exit, node)) {
                    let is_foreseen = self.predictor.foresees(address.0 ^ (meaning.function as u64) << 40, outcome);
                    if is_warm {
                        let sum = self.branches.entry((meaning.function, address)).or_default();
                        sum.executions += 1;
                        sum.taken += u64::from(outcome != 0);
                        sum.mispredictions += u64::from(!is_foreseen);
                    }
                }
            }
            let Some(touch) = meaning.touch else { continue };
            let entered = path.loops.last().map_or(0, |running| running.entered);
            let keeps_stride = self.strides[probe].add(record.address(), now, entered);
            let (access, mut shares) = (Access { probe, now, stores: touch.stores, is_warm, keeps_stride }, false);
            for ((address, mask), line) in
                lines::split(record.address(), touch.bytes, self.geometry.shift).zip(&mut numbers)
            {
                let piece = Piece { line: line as usize, address, mask };
                caches.touch(access, piece, &self.lines, &mut self.accesses);
                shadow.touch(touch, piece, now, &path, &mut self.dependences);
                shares |= is_shared.as_ref().is_some_and(|is_shared| is_shared[piece.line]);
                if std::mem::replace(&mut last_lines[probe], address) != address {
                    process.add_line(probe, &path, address, self.bursts);
                }
            }
            if is_warm {
                let sum = &mut self.accesses[probe];
                sum.accesses += 1;
                sum.compared += u64::from(is_shared.is_some());
                sum.falsely_shared += u64::from(shares);
            }
        }
    }

    /// The number of each line of each access in turn, and by number what the whole burst does to the line.
    fn number_lines(&mut self, records: &[u64]) -> (Vec<u32>, Vec<LineUse>) {
        let (mut numbers, mut uses) = (Vec::with_capacity(records.len()), Vec::<LineUse>::new());
        let mut last_lines = vec![(u64::MAX, 0); self.table.probes.len()];
        self.lines.clear();
        for record in records.iter().map(|&word| Record(word)) {
            let Some(touch) = self.table.probes[record.probe()].touch else { continue };
            for (address, mask) in lines::split(record.address(), touch.bytes, self.geometry.shift) {
                let last = &mut last_lines[record.probe()];
                if last.0 != address {
                    *last = (address, self.lines.number(address));
                    uses.resize(self.lines.addresses.len(), LineUse::default());
                }
                let line = &mut uses[last.1];
                line.used |= mask;
                line.written |= if touch.stores { mask } else { 0 };
                line.touches += 1;
                numbers.push(last.1 as u32);
            }
        }
        (numbers, uses)
    }

    /// `arrays` has, by probe and array, how many of the probe's addresses lay in the array.
    pub fn finish(self, arrays: &BTreeMap<(usize, u32), u32>) -> Trace {
        let mut functions = Vec::from_iter((0..self.table.functions.len()).map(|function| self.sum(function, arrays)));
        for (&(function, address), &branch) in &self.branches {
            functions[function].branches.insert(address, branch);
        }
        let mut dependences = Vec::from_iter(&self.dependences);
        dependences.sort_unstable_by_key(|(key, _)| **key);
        for (&(number, ..), &dependence) in dependences {
            let function = self.table.loop_functions[number];
            let header = self.table.functions[function].map.loops[number - self.table.first_loops[function]].header;
            functions[function].loops.entry(header).or_default().add_dependence(dependence);
        }
        let (line_bytes, cache_bytes) = (1 << self.geometry.shift, self.geometry.levels.map(|(bytes, _)| bytes));
        let mut trace = Trace { bursts: self.bursts, line_bytes, cache_bytes, ..Trace::default() };
        for (traced, found) in self.table.functions.iter().zip(functions) {
            trace.modules.entry(traced.module).or_default().insert(traced.entry, found);
        }
        trace
    }

    /// All of a function but its branches and dependences.
    fn sum(&self, function: usize, arrays: &BTreeMap<(usize, u32), u32>) -> FunctionTrace {
        let map = &self.table.functions[function].map;
        let bytes = |lines: &dyn Fn(&Process) -> Option<u64>| {
            self.processes.values().filter_map(lines).max().unwrap_or(0) << self.geometry.shift
        };
        let mut found = FunctionTrace { untraceable: map.untraceable.clone(), ..FunctionTrace::default() };
        for probe in (map.first_id..map.end_id()).filter(|&probe| self.accesses[probe].accesses > 0) {
            let (strides, footprint_bytes) =
                (&self.strides[probe], bytes(&|process| process.of_probes.get(probe).map(Footprint::lines)));
            let (stride, at_stride) = strides.within.commonest();
            let lane = AccessTrace {
                steps: strides.within.count,
                outer_stride: strides.across.usual(),
                stride,
                at_stride,
                footprint_bytes,
                ..self.accesses[probe].clone()
            };
            let sum = found.accesses.entry(self.table.probes[probe].instruction).or_default();
            sum.add(&lane);
            sum.lanes += 1;
            for (&(_, array), samples) in arrays.range((probe, 0)..(probe + 1, 0)) {
                *sum.arrays.entry(array).or_default() += samples;
            }
        }
        for (number, traced) in (self.table.first_loops[function]..).zip(&map.loops) {
            let footprint_bytes = bytes(&|process| process.lines_of_loop(number));
            let of_processes = self.processes.values().filter_map(|process| process.of_loops.get(number));
            let (iterations, bursts) =
                (self.iterations[number], of_processes.map(Footprint::samples).max().unwrap_or(0));
            if iterations > 0 || footprint_bytes > 0 {
                found
                    .loops
                    .insert(traced.header, LoopTrace { iterations, bursts, footprint_bytes, dependences: Vec::new() });
            }
        }
        found.working_set_bytes = bytes(&|process| {
            let own = process.of_probes.get(map.first_id..map.end_id())?.iter().filter_map(Footprint::bursts);
            let during = own.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))?;
            Some(process.all.lines_during(&during))
        });
        found
    }
}

impl Process {
    fn new() -> Self {
        let all = Footprint::new(SAMPLED_LINES_OF_PROCESS);
        let (of_probes, of_loops, within, last_loops, peers) = Default::default();
        Self { of_probes, of_loops, within, last_loops, all, peers }
    }

    fn add_line(&mut self, probe: usize, path: &Path, line: u64, burst: u32) {
        let hash = lines::scramble(line);
        self.of_probes[probe].add(line, hash, burst);
        path.loops.iter().for_each(|running| self.of_loops[running.number].add(line, hash, burst));
        let innermost = path.loops.last().map(|running| running.number);
        if std::mem::replace(&mut self.last_loops[probe], innermost) != innermost {
            self.within.extend(path.loops.iter().map(|running| (running.number, probe)));
        }
    }

    fn lines_of_loop(&self, number: usize) -> Option<u64> {
        let accesses = self.within.range((number, 0)..(number + 1, 0)).map(|&(_, probe)| &self.of_probes[probe]);
        Some(self.of_loops.get(number)?.lines().min(Footprint::most_of(accesses)))
    }
}

/// The branch that led to a node, and the number of its outcome, which is 0 for falling through.
fn outcome(from: Exit, node: usize) -> Option<(ElfAddress, u16)> {
    match from {
        Exit::Branch(address, next) => Some((address, u16::from(node != next))),
        Exit::Computed(address) => Some((address, node as u16)),
        _ => None,
    }
}
