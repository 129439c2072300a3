//! What the bursts of a tracing run showed, summed by instruction. It holds no address of data, and no data.
//!
//! Bursts are a sample of the run. So these numbers mean something only as ratios, which exact counts then scale.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::binary::ElfAddress;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    pub bursts: u32,
    pub line_bytes: u32,
    /// The sizes of the first two caches, as they were simulated.
    pub cache_bytes: [u64; 2],
    /// By the module's number in the recording, then by the function's entry.
    pub modules: BTreeMap<u32, BTreeMap<ElfAddress, FunctionTrace>>,
    pub arrays: Vec<ArrayName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FunctionTrace {
    /// Accesses to fixed places on the stack are not traced.
    pub accesses: BTreeMap<ElfAddress, AccessTrace>,
    pub branches: BTreeMap<ElfAddress, BranchTrace>,
    /// By the address of the header.
    pub loops: BTreeMap<ElfAddress, LoopTrace>,
    /// Instructions whose addresses cannot be recorded.
    pub untraceable: Vec<ElfAddress>,
    /// The data that one process touched in all its traced code, during the part of the run that this function was in.
    pub working_set_bytes: u64,
}

/// One instruction that loads or stores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AccessTrace {
    /// The accesses of one execution: more than one for a gather or a scatter.
    pub lanes: u32,
    /// Once the caches were warm. The misses and the sharing are of these.
    pub accesses: u64,
    /// Misses in the first cache that the second served.
    pub l2_hits: Misses,
    /// Misses in both, of lines that the burst had used before.
    pub l2_misses: Misses,
    /// Of lines that were new to the burst. Which level had them follows from the footprints.
    pub first_touches: Misses,
    /// Over `l2_hits` and `l2_misses`, the sum of the lines that were used since the missed line last was.
    pub reuse_lines: u64,
    /// The lines that it brought into the first cache and that left it again.
    pub evicted: u64,
    /// The bytes of those that any instruction had used by then.
    pub used_bytes: u64,
    /// Those of them that had been written.
    pub dirty: u64,
    /// From one execution to the next within a loop: how often that was seen, and the commonest distance in bytes.
    pub steps: u64,
    pub stride: i64,
    pub at_stride: u64,
    /// How far its first address usually moves from one entry of its loop to the next.
    pub outer_stride: Option<i64>,
    /// An estimate of the data that it touched in one process over the whole run.
    pub footprint_bytes: u64,
    /// The accesses in bursts that could be held against another thread's.
    pub compared: u64,
    /// Those of them to a line of which that thread wrote other bytes.
    pub falsely_shared: u64,
    /// Indices into [`Trace::arrays`], each with how many sampled addresses lay in it.
    pub arrays: BTreeMap<u32, u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Misses {
    pub all: u64,
    /// Those that no prefetcher would have seen coming.
    pub unprefetched: u64,
    /// Those that a cache of the same size without sets would not have had.
    pub conflicts: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BranchTrace {
    pub executions: u64,
    pub taken: u64,
    pub mispredictions: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoopTrace {
    pub iterations: u64,
    /// The most that one process had with its data in them. The footprints rest on these.
    pub bursts: u32,
    /// With its nested loops and the traced functions that it calls. An estimate, for one process.
    pub footprint_bytes: u64,
    /// Those that it carries from one of its iterations to a later one.
    pub dependences: Vec<Dependence>,
}

/// Two accesses to the same bytes, of which at least one writes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependence {
    /// The earlier instruction and the later one. `None` for one in another function.
    pub from: Option<ElfAddress>,
    pub to: Option<ElfAddress>,
    pub kind: DependenceKind,
    /// The least, in iterations of the machine loop.
    pub distance: u32,
    /// At that distance, how many bytes after the later access the earlier one starts. Vectors can overlap in part.
    pub offset: i32,
    /// How often it was seen at that distance.
    pub times: u64,
    /// It runs backward in the loop inside, so swapping the two loops would reverse it.
    pub forbids_interchange: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum DependenceKind {
    /// A read after a write.
    Flow,
    /// A write after a read.
    Anti,
    /// A write after a write.
    Output,
}

/// A variable, an allocation or a stack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ArrayName {
    /// Reads as a noun in a sentence: `grid`, or "the array allocated at mesh.c:40".
    pub name: String,
    /// Where it is declared or allocated.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Trace {
    pub fn function(&self, module: u32, entry: ElfAddress) -> Option<&FunctionTrace> {
        self.modules.get(&module)?.get(&entry)
    }

    /// Adds another rank's.
    pub fn add(&mut self, other: Self) {
        self.bursts += other.bursts;
        let renumber = |name: ArrayName| {
            let known = self.arrays.iter().position(|known| *known == name);
            known.unwrap_or_else(|| {
                self.arrays.push(name);
                self.arrays.len() - 1
            }) as u32
        };
        let numbers: Vec<u32> = other.arrays.into_iter().map(renumber).collect();
        for (module, functions) in other.modules {
            for (entry, function) in functions {
                self.modules.entry(module).or_default().entry(entry).or_default().add(function, &numbers);
            }
        }
    }
}

impl FunctionTrace {
    fn add(&mut self, other: Self, array_numbers: &[u32]) {
        for (address, mut access) in other.accesses {
            let arrays = std::mem::take(&mut access.arrays).into_iter();
            let sum = self.accesses.entry(address).or_default();
            for (array, samples) in arrays.filter_map(|(array, n)| Some((*array_numbers.get(array as usize)?, n))) {
                *sum.arrays.entry(array).or_default() += samples;
            }
            sum.add(&access);
        }
        for (address, branch) in other.branches {
            let sum = self.branches.entry(address).or_default();
            sum.executions += branch.executions;
            sum.taken += branch.taken;
            sum.mispredictions += branch.mispredictions;
        }
        for (header, found) in other.loops {
            let sum = self.loops.entry(header).or_default();
            sum.iterations += found.iterations;
            sum.bursts = sum.bursts.max(found.bursts);
            sum.footprint_bytes = sum.footprint_bytes.max(found.footprint_bytes);
            found.dependences.into_iter().for_each(|dependence| sum.add_dependence(dependence));
        }
        self.untraceable = other.untraceable;
        self.working_set_bytes = self.working_set_bytes.max(other.working_set_bytes);
    }
}

impl AccessTrace {
    pub fn l1_misses(&self) -> u64 {
        self.l2_hits.all.saturating_add(self.l2_misses.all).saturating_add(self.first_touches.all)
    }

    /// All but the arrays, whose numbers belong to a trace.
    pub fn add(&mut self, other: &Self) {
        self.lanes = self.lanes.max(other.lanes);
        self.accesses += other.accesses;
        self.l2_hits += other.l2_hits;
        self.l2_misses += other.l2_misses;
        self.first_touches += other.first_touches;
        self.reuse_lines += other.reuse_lines;
        self.evicted += other.evicted;
        self.used_bytes += other.used_bytes;
        self.dirty += other.dirty;
        self.steps += other.steps;
        self.outer_stride = self.outer_stride.or(other.outer_stride);
        if self.stride == other.stride {
            self.at_stride += other.at_stride;
        } else if other.at_stride > self.at_stride {
            (self.stride, self.at_stride) = (other.stride, other.at_stride);
        }
        self.footprint_bytes = self.footprint_bytes.max(other.footprint_bytes);
        self.compared += other.compared;
        self.falsely_shared += other.falsely_shared;
    }
}

impl LoopTrace {
    pub fn add_dependence(&mut self, new: Dependence) {
        let is_same = |known: &&mut Dependence| (known.from, known.to, known.kind) == (new.from, new.to, new.kind);
        match self.dependences.iter_mut().find(is_same) {
            Some(known) => known.add(new),
            None => self.dependences.push(new),
        }
    }
}

impl Dependence {
    /// More of the same, between the same instructions.
    pub fn add(&mut self, other: Self) {
        if other.distance < self.distance {
            (self.distance, self.offset, self.times) = (other.distance, other.offset, 0);
        }
        self.times += if other.distance == self.distance { other.times } else { 0 };
        self.forbids_interchange |= other.forbids_interchange;
    }
}

impl AddAssign for Misses {
    fn add_assign(&mut self, other: Self) {
        self.all += other.all;
        self.unprefetched += other.unprefetched;
        self.conflicts += other.conflicts;
    }
}
