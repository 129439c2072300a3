//! Each machine loop's instructions, and the branches that end it.

use super::view::View;
use crate::binary::{Control, ElfAddress};

pub struct MachineLoop {
    pub index: usize,
    /// Ascending, with those of nested loops.
    pub instructions: Vec<usize>,
    /// The branches that end the loop in the ordinary way. Those that only lead to `abort` and its like, and those
    /// of nested loops, count only where there are no others.
    pub exits: Vec<usize>,
    /// The last instruction of each block that leads back to the header.
    pub latches: Vec<usize>,
}

pub fn machine_loops<'v>(view: &'v View) -> impl Iterator<Item = MachineLoop> + 'v {
    let (graph, returns) = (view.graph, returning_blocks(view));
    graph.loops.iter().enumerate().map(move |(index, natural_loop)| {
        let (mut exits, mut latches) = (Vec::new(), Vec::new());
        for block in natural_loop.blocks.iter().map(|&block| &graph.blocks[block]) {
            let last = block.instructions.end - 1;
            if block.successors.contains(&natural_loop.header) {
                latches.push(last);
            }
            if let Control::Branch(target) = graph.instructions[last].control {
                let outside = block.successors.iter().find(|next| natural_loop.blocks.binary_search(next).is_err());
                if outside.is_some() || is_tail_call(view, target) {
                    let is_fatal = outside.is_some_and(|&next| !returns[next]);
                    exits.push(((is_fatal, block.innermost != Some(index)), last));
                }
            }
        }
        let best = exits.iter().map(|&(rank, _)| rank).min();
        let exits = exits.into_iter().filter(|&(rank, _)| Some(rank) == best).map(|(_, exit)| exit).collect();
        let instructions =
            natural_loop.blocks.iter().flat_map(|&block| graph.blocks[block].instructions.clone()).collect();
        MachineLoop { index, instructions, exits, latches }
    })
}

fn is_tail_call(view: &View, target: ElfAddress) -> bool {
    view.graph.instruction_at(target).is_none()
}

/// For each block, whether the function can still return from it.
fn returning_blocks(view: &View) -> Vec<bool> {
    let graph = view.graph;
    let leaves = |block: &usize| {
        let block = &graph.blocks[*block];
        match graph.instructions[block.instructions.end - 1].control {
            Control::Return | Control::IndirectJump => block.successors.is_empty(),
            control => control.target().is_some_and(|target| is_tail_call(view, target)),
        }
    };
    let mut pending: Vec<usize> = (0..graph.blocks.len()).filter(leaves).collect();
    let mut returns = vec![false; graph.blocks.len()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut returns[block], true) {
            pending.extend(view.predecessors(block));
        }
    }
    returns
}
