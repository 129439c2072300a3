//! What a loop's instructions alone say about it.

use super::{Graph, Loop, MachineCode};
use crate::binary::Arch;
use crate::binary::isa::{Usage, Work};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoopTraits {
    /// The share of its data instructions, nested loops' too, that work on several lanes; none if it has none.
    pub vectorized_pct: Option<f64>,
    /// It waits: it has a `pause`, `yield`, `wfe` or `isb` of its own, and stores nothing even in nested loops.
    pub spins: bool,
}

/// One for each of the graph's loops.
pub fn loop_traits(arch: Arch, code: &MachineCode, graph: &Graph) -> Vec<LoopTraits> {
    let mut counts = vec![Counts::default(); graph.loops.len()];
    for nest in graph.loops.iter().filter(|nest| nest.parent.is_none()) {
        for step in steps(arch, code, graph, nest) {
            counts[step.innermost].add(&step);
        }
    }
    counts.iter_mut().for_each(Counts::settle_widths);
    for (index, inner) in graph.loops.iter().enumerate().rev() {
        if let Some(parent) = inner.parent {
            let Counts { vector, scalar, stores, .. } = counts[index];
            counts[parent].vector += vector;
            counts[parent].scalar += scalar;
            counts[parent].stores |= stores;
        }
    }
    counts.iter().map(Counts::traits).collect()
}

/// An instruction in a loop nest.
struct Step {
    innermost: usize,
    reads: u32,
    writes: u32,
    addresses: u32,
    work: Work,
    /// It loads or stores something other than a spilled register.
    moves_data: bool,
    stores: bool,
    pauses: bool,
    uses_data: bool,
    feeds_address: bool,
}

/// Follows the general registers through the nest in address order, twice so that values go round the back edges.
fn steps(arch: Arch, code: &MachineCode, graph: &Graph, nest: &Loop) -> Vec<Step> {
    let mut steps = Vec::with_capacity(nest.blocks.iter().map(|&block| graph.blocks[block].instructions.len()).sum());
    for block in nest.blocks.iter().map(|&block| &graph.blocks[block]) {
        let Some(innermost) = block.innermost else { continue };
        steps.extend(graph.instructions[block.instructions.clone()].iter().map(|instruction| {
            let Usage { reads, writes, addresses, work, loads, stores, on_stack, pauses, .. } =
                arch.usage(code.bytes_of(instruction));
            let (moves_data, uses_data, feeds_address) = ((loads || stores) && !on_stack, false, false);
            Step { innermost, reads, writes, addresses, work, moves_data, stores, pauses, uses_data, feeds_address }
        }));
    }
    let (mut data, mut addresses) = (0, 0);
    for _ in 0..2 {
        for step in &mut steps {
            let from_lanes = matches!(step.work, Work::Scalar | Work::Vector);
            step.uses_data = step.moves_data || from_lanes || step.reads & data != 0;
            data = if step.uses_data { data | step.writes } else { data & !step.writes };
        }
        for step in steps.iter_mut().rev() {
            step.feeds_address = step.writes & addresses != 0;
            addresses = addresses & !step.writes | step.addresses | if step.feeds_address { step.reads } else { 0 };
        }
    }
    steps
}

#[derive(Clone, Copy, Default)]
struct Counts {
    vector: u32,
    scalar: u32,
    any_width: u32,
    pauses: bool,
    stores: bool,
}

impl Counts {
    fn add(&mut self, step: &Step) {
        self.pauses |= step.pauses;
        self.stores |= step.stores;
        match step.work {
            Work::Vector => self.vector += 1,
            Work::AnyWidth => self.any_width += 1,
            Work::Scalar => self.scalar += 1,
            Work::Integer if !step.feeds_address => self.scalar += 1,
            Work::Step if step.uses_data && !step.feeds_address => self.scalar += 1,
            _ => {}
        }
    }

    /// Instructions that serve either kind of code go with the majority.
    fn settle_widths(&mut self) {
        *(if self.vector > self.scalar { &mut self.vector } else { &mut self.scalar }) += self.any_width;
    }

    fn traits(&self) -> LoopTraits {
        let total = self.vector + self.scalar;
        LoopTraits {
            vectorized_pct: (total > 0).then(|| 100.0 * f64::from(self.vector) / f64::from(total)),
            spins: self.pauses && !self.stores,
        }
    }
}
