//! What a register holds on entering a loop, if that is a constant: AArch64 keeps large steps and the length of an
//! SVE vector in registers.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::induction::written_by;
use crate::binary::{Operations, Slot};
use crate::profile::Structure;

/// Instructions to look at for one register.
const BUDGET: usize = 2000;

pub struct Constants<'a> {
    structure: &'a Structure<'a>,
    predecessors: OnceCell<Vec<Vec<usize>>>,
    /// By instruction, the slots that it writes. Each register's search passes the same ones, and decoding is slow.
    written: OnceCell<Vec<OnceCell<u128>>>,
}

impl<'a> Constants<'a> {
    pub fn new(structure: &'a Structure<'a>) -> Self {
        Self { structure, predecessors: OnceCell::new(), written: OnceCell::new() }
    }

    /// The loop itself must not write the register.
    pub fn entering(&self, index: usize, slot: Slot, operations: &Operations) -> Option<i64> {
        let graph = &self.structure.graph;
        let header = graph.loops[index].header;
        self.before(header, graph.blocks[header].instructions.start, slot, operations, &mut { BUDGET })
    }

    /// The value that every way to this instruction of this block gives.
    fn before(&self, block: usize, at: usize, slot: Slot, operations: &Operations, budget: &mut usize) -> Option<i64> {
        let graph = &self.structure.graph;
        let (mut pending, mut seen, mut value) = (vec![(block, at)], FxHashSet::default(), None);
        let written = self.written.get_or_init(|| vec![OnceCell::new(); graph.instructions.len()]);
        'ways: while let Some((block, end)) = pending.pop() {
            for at in (graph.blocks[block].instructions.start..end).rev() {
                *budget = budget.checked_sub(1)?;
                let instruction = &graph.instructions[at];
                let decode = || operations.of(instruction, self.structure.code.code.bytes_of(instruction));
                if written[at].get_or_init(|| written_by(&decode())) & 1 << slot == 0 {
                    continue;
                }
                let operation = decode();
                // This bounds the depth too.
                *budget = budget.checked_sub(BUDGET / 16)?;
                let (_, sum) = operation.result.filter(|(to, _)| *to == slot && operation.access.is_none())?;
                let found = sum.used().try_fold(sum.constant, |total, (from, factor)| {
                    Some(total.wrapping_add(self.before(block, at, from, operations, budget)?.wrapping_mul(factor)))
                })?;
                if *value.get_or_insert(found) != found {
                    return None;
                }
                continue 'ways;
            }
            let before = Some(&self.predecessors()[block]).filter(|before| !before.is_empty())?;
            let new = before.iter().filter(|&&block| seen.insert(block));
            pending.extend(new.map(|&block| (block, graph.blocks[block].instructions.end)));
        }
        value
    }

    /// Without the padding between blocks, which nothing reaches.
    fn predecessors(&self) -> &[Vec<usize>] {
        self.predecessors.get_or_init(|| {
            let graph = &self.structure.graph;
            let mut all = vec![Vec::new(); graph.blocks.len()];
            let mut pending =
                Vec::from_iter(graph.instruction_at(self.structure.code.code.entry).map(|at| graph.block_of(at)));
            let mut seen: FxHashSet<usize> = pending.iter().copied().collect();
            while let Some(block) = pending.pop() {
                for &next in &graph.blocks[block].successors {
                    all[next].push(block);
                    pending.extend(seen.insert(next).then_some(next));
                }
            }
            all
        })
    }
}
