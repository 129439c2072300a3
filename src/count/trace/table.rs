//! What each probe id stands for, over all traced functions.

use crate::binary::ElfAddress;
use crate::count::rewrite::{ADDRESS_BITS, Touch, TraceMap};

pub struct TracedFunction {
    pub module: u32,
    pub entry: ElfAddress,
    pub map: TraceMap,
}

#[derive(Clone, Copy)]
pub struct Record(pub u64);

impl Record {
    pub fn probe(self) -> usize {
        (self.0 >> ADDRESS_BITS) as usize
    }

    pub fn address(self) -> u64 {
        self.0 & ((1 << ADDRESS_BITS) - 1)
    }
}

#[derive(Clone, Copy)]
pub struct Meaning {
    pub function: usize,
    pub instruction: ElfAddress,
    /// The node whose first record it writes.
    pub begins: Option<usize>,
    pub touch: Option<Touch>,
}

#[derive(Default)]
pub struct Table {
    pub functions: Vec<TracedFunction>,
    /// By id.
    pub probes: Vec<Meaning>,
    /// By function: the number of its first loop, among the loops of all.
    pub first_loops: Vec<usize>,
    /// By that number, the loop's function.
    pub loop_functions: Vec<usize>,
}

impl Table {
    /// Functions come in the order of their ids, which have no gaps.
    pub fn add(&mut self, traced: TracedFunction) {
        let function = self.functions.len();
        let meanings = traced.map.probes.iter().map(|probe| Meaning {
            function,
            instruction: probe.instruction,
            begins: probe.begins,
            touch: probe.touch,
        });
        self.probes.extend(meanings);
        self.first_loops.push(self.loop_functions.len());
        self.loop_functions.extend(traced.map.loops.iter().map(|_| function));
        self.functions.push(traced);
    }
}
