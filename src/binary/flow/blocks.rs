//! Basic blocks and the edges between them.

use super::listing::{starting_at, within};
use super::{Block, JumpTable, MachineCode};
use crate::binary::{Arch, Control, Instruction};

/// A function's blocks, before loops are known.
pub struct Blocks {
    pub list: Vec<Block>,
    pub entry: Option<usize>,
    /// Per block, whether a path leads there from the entry.
    pub reached: Vec<bool>,
}

impl Blocks {
    /// `tables` stand in for those of `code`, which are not known while they are being looked for.
    pub fn new(arch: Arch, code: &MachineCode, tables: &[JumpTable], instructions: &[Instruction]) -> Self {
        let edges = explicit_edges(code, tables, instructions);
        let falls = fall_throughs(code, instructions);
        let entry = starting_at(instructions, code.entry);

        let mut leads = vec![false; instructions.len() + 1];
        for (index, instruction) in instructions.iter().enumerate() {
            leads[index + 1] = !falls[index] || matches!(instruction.control, Control::Branch(_));
        }
        for &(from, to) in &edges {
            (leads[from + 1], leads[to]) = (true, true);
        }
        leads[entry.unwrap_or(0)] = true;

        let mut list = Vec::with_capacity(leads[1..].iter().filter(|&&leads| leads).count());
        let mut block_at = vec![0; instructions.len()];
        let mut start = 0;
        for end in (1..=instructions.len()).filter(|&end| leads[end]) {
            block_at[start..end].fill(list.len());
            let successors = falls[end - 1].then_some(list.len() + 1).into_iter().collect();
            list.push(Block { instructions: start..end, successors, innermost: None });
            start = end;
        }
        for (from, to) in edges {
            list[block_at[from]].successors.push(block_at[to]);
        }
        for block in &mut list {
            block.successors.sort_unstable();
            block.successors.dedup();
        }

        let mut blocks = Self { reached: vec![false; list.len()], list, entry: entry.map(|entry| block_at[entry]) };
        if let Some(entry) = blocks.entry {
            blocks.reach(entry);
        }
        // Padding leads nowhere, and bytes that only look like a branch must not make a loop.
        for (block, _) in blocks.list.iter_mut().zip(&blocks.reached).filter(|(_, reached)| !**reached) {
            if first_code(arch, code, instructions, block).is_none() {
                block.successors.clear();
            }
        }
        blocks
    }

    /// Marks a block as reached, and all that it leads to.
    pub fn reach(&mut self, block: usize) {
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut self.reached[block], true) {
                pending.extend(&self.list[block].successors);
            }
        }
    }
}

/// The first instruction after any padding, in a block that no known edge reaches; none if the block is data.
pub fn first_code(arch: Arch, code: &MachineCode, instructions: &[Instruction], block: &Block) -> Option<usize> {
    let is_data = |instruction: &Instruction| match instruction.control.target() {
        Some(target) => code.contains(target) && starting_at(instructions, target).is_none(),
        None => instruction.control == Control::Unknown,
    };
    if instructions[block.instructions.clone()].iter().any(is_data) {
        return None;
    }
    block.instructions.clone().find(|&index| !arch.is_padding(code.bytes_of(&instructions[index])))
}

/// Every edge but the fall-throughs, between instructions.
fn explicit_edges(code: &MachineCode, tables: &[JumpTable], instructions: &[Instruction]) -> Vec<(usize, usize)> {
    let at = |address| starting_at(instructions, address);
    let direct = |(from, instruction): (usize, &Instruction)| Some((from, at(instruction.control.target()?)?));
    let mut edges: Vec<_> = instructions.iter().enumerate().filter_map(direct).collect();
    for table in tables {
        if let Some(from) = at(table.jump) {
            edges.extend(table.targets.iter().filter_map(|&target| Some((from, at(target)?))));
        }
    }
    for landing in &code.landing_pads {
        if let Some(to) = at(landing.pad) {
            let is_call = |&from: &usize| matches!(instructions[from].control, Control::Call(_));
            edges.extend(within(instructions, &landing.calls).filter(is_call).map(|from| (from, to)));
        }
    }
    edges
}

/// Per instruction, whether execution can go on to the next in the list.
fn fall_throughs(code: &MachineCode, instructions: &[Instruction]) -> Vec<bool> {
    let mut falls: Vec<_> = instructions
        .windows(2)
        .map(|pair| pair[0].control.falls_through() && pair[0].end() == pair[1].address)
        .collect();
    falls.push(false);
    for index in code.dead_ends.iter().filter_map(|&call| starting_at(instructions, call)) {
        falls[index] = false;
    }
    falls
}

/// Edges grouped by one of their ends, in two allocations.
pub struct Adjacency {
    starts: Vec<usize>,
    ends: Vec<usize>,
}

impl Adjacency {
    pub fn new(nodes: usize, edges: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; nodes + 2];
        edges.clone().for_each(|(from, _)| starts[from + 2] += 1);
        for node in 2..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut ends = vec![0; starts[nodes + 1]];
        for (from, to) in edges {
            ends[starts[from + 1]] = to;
            starts[from + 1] += 1;
        }
        Self { starts, ends }
    }

    pub fn of(&self, node: usize) -> &[usize] {
        &self.ends[self.starts[node]..self.starts[node + 1]]
    }
}

pub fn edges(blocks: &[Block]) -> impl Iterator<Item = (usize, usize)> + Clone {
    blocks.iter().enumerate().flat_map(|(from, block)| block.successors.iter().map(move |&to| (from, to)))
}
