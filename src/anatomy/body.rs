//! A loop's own instructions in the order in which they run, each with how often it does.

use std::ops::Range;
use std::rc::Rc;

use super::induction::Induction;
use crate::binary::{Graph, Kind, Lanes, Operation, Operations, Slot};
use crate::profile::Structure;

/// What a run saw of a function, by index into its instructions.
#[derive(Clone, Copy)]
pub struct InstructionProfile<'a> {
    pub time_s: &'a dyn Fn(usize) -> f64,
    pub executions: Option<&'a dyn Fn(usize) -> f64>,
}

#[derive(Clone, Debug)]
pub struct LoopInstruction {
    /// An index into the function's instructions.
    pub at: usize,
    pub operation: Rc<Operation>,
    /// Its executions in an iteration.
    pub weight: f64,
    /// Its share of the loop's own samples.
    pub share: f64,
    /// It uses a fixed place in the stack frame.
    pub spills: bool,
    /// It may leave the loop.
    pub exits: bool,
    /// Of a divisor, or of what a branch tests.
    pub operand: Induction,
    /// Its stream has gaps, or no known stride.
    pub scattered: bool,
    /// Its address is the same in every iteration.
    pub stays: bool,
}

pub struct Block {
    /// Empty for a block of a nested loop.
    pub instructions: Range<usize>,
    /// Earlier blocks.
    pub predecessors: Vec<usize>,
    /// It leads back to the header.
    pub repeats: bool,
}

pub struct Body {
    pub instructions: Vec<LoopInstruction>,
    /// The header's comes first.
    pub blocks: Vec<Block>,
    pub paths: f64,
    /// The instructions of the usual way through, or without a run of the longest.
    pub path: Vec<usize>,
    /// It has no nested loop and one entry, so that values can be followed through it.
    pub is_simple: bool,
}

impl LoopInstruction {
    pub fn kind(&self) -> Kind {
        self.operation.kind
    }

    pub fn loads(&self) -> bool {
        self.operation.access.is_some_and(|access| access.loads)
    }

    pub fn stores(&self) -> bool {
        self.operation.access.is_some_and(|access| access.stores)
    }

    pub fn is_packed(&self) -> bool {
        self.operation.lanes == Lanes::Many
    }

    /// It computes, loads or stores in floating-point or vector registers.
    pub fn is_data(&self) -> bool {
        self.operation.lanes != Lanes::None && (self.kind() != Kind::Copy || self.operation.access.is_some())
    }
}

impl Body {
    /// SSE has no register for two floats, so a loop of such pairs computes on four lanes and uses two.
    /// Call it once it is known which accesses stay in one place.
    pub(super) fn narrow_half_vectors(&mut self) {
        const HALF: u32 = 8;
        let all = || self.instructions.iter().filter(|instruction| instruction.is_data());
        let moved = || all().filter(|instruction| !instruction.stays).filter_map(|found| found.operation.access);
        let is_on_floats =
            |found: &LoopInstruction| found.is_packed() && (found.operation.bytes, found.operation.element) == (16, 4);
        let is_half = all().any(|found| found.kind().is_float_arithmetic())
            && all().all(|found| found.operation.access.is_some() && found.kind() == Kind::Copy || is_on_floats(found))
            && all().all(|found| found.kind() != Kind::Shuffle)
            && moved().next().is_some()
            && moved().all(|access| access.bytes == HALF);
        for found in self.instructions.iter_mut().filter(|found| is_half && found.is_data() && !found.stays) {
            let operation = Rc::make_mut(&mut found.operation);
            (operation.lanes, operation.bytes, operation.element) = (Lanes::Many, HALF, 4);
        }
    }

    pub fn of(
        structure: &Structure,
        index: usize,
        operations: &Operations,
        frame: Option<Slot>,
        observed: Option<InstructionProfile>,
    ) -> Self {
        let mut body = Self::of_blocks(structure, index, operations, frame, false);
        let (paths, always) = body.count_paths(|_| true);
        body.paths = paths.max(1.0);
        if let Some(observed) = observed {
            // What is the only way past a call without samples, as that of `sqrt` for an error, runs each time.
            let is_used = |instructions: &[LoopInstruction]| {
                instructions.iter().all(|instruction| instruction.kind() != Kind::Call)
                    || instructions.iter().any(|instruction| (observed.time_s)(instruction.at) > 0.0)
            };
            let (used_paths, on_all_used) = body.count_paths(is_used);
            let always = if used_paths > 0.0 { on_all_used } else { always };
            body.set_weights(observed, &always);
        }
        body.choose_path(observed.is_some());
        body
    }

    /// Only its instructions and blocks. With `nested` they take in one iteration of each nested loop.
    pub fn of_blocks(
        structure: &Structure,
        index: usize,
        operations: &Operations,
        frame: Option<Slot>,
        nested: bool,
    ) -> Self {
        let (graph, found) = (&structure.graph, &structure.graph.loops[index]);
        let order = forward_order(graph, index);
        let mut positions = vec![0; found.blocks.len()];
        let member = |block: usize| found.blocks.binary_search(&block).ok();
        order.iter().enumerate().for_each(|(at, &block)| positions[member(block).unwrap_or_default()] = at);

        let length = order.iter().map(|&block| graph.blocks[block].instructions.len()).sum();
        let (mut instructions, mut blocks) = (Vec::with_capacity(length), Vec::with_capacity(order.len()));
        for block in order.iter().map(|&block| &graph.blocks[block]) {
            let start = instructions.len();
            let leaves = block.successors.iter().any(|&next| member(next).is_none());
            for at in block.instructions.clone().filter(|_| nested || block.innermost == Some(index)) {
                let instruction = &graph.instructions[at];
                let operation = operations.of(instruction, structure.code.code.bytes_of(instruction));
                let is_frame = |slots: u128| {
                    [Some(Operation::STACK_POINTER), frame].iter().flatten().any(|base| slots == 1 << base)
                };
                let spills = operation.access.is_some_and(|access| is_frame(access.address.slots()));
                let (exits, operand) = (leaves && at + 1 == block.instructions.end, Induction::Irregular);
                instructions.push(LoopInstruction {
                    at,
                    operation,
                    weight: 1.0,
                    share: 0.0,
                    spills,
                    exits,
                    operand,
                    scattered: false,
                    stays: spills,
                });
            }
            let repeats = block.successors.contains(&found.header);
            blocks.push(Block { instructions: start..instructions.len(), predecessors: Vec::new(), repeats });
        }
        for (at, &block) in order.iter().enumerate() {
            let next = graph.blocks[block].successors.iter().filter_map(|&next| Some(positions[member(next)?]));
            next.filter(|&next| next > at).for_each(|next| blocks[next].predecessors.push(at));
        }

        let is_simple = !found.irreducible && order.iter().all(|&block| graph.blocks[block].innermost == Some(index));
        Self { instructions, blocks, paths: 0.0, path: Vec::new(), is_simple }
    }

    /// The sum over an average iteration.
    pub fn sum(&self, value: impl Fn(&LoopInstruction) -> f64) -> f64 {
        self.instructions.iter().fold(0.0, |sum, instruction| sum + instruction.weight * value(instruction))
    }

    pub fn count(&self, is_meant: impl Fn(&LoopInstruction) -> bool) -> f64 {
        self.sum(|instruction| f64::from(is_meant(instruction)))
    }

    /// The blocks that run on only some sides of the branch with this index, up to where the sides meet.
    pub fn sides_of(&self, branch: usize) -> Vec<&Block> {
        let Some(start) = self.blocks.iter().position(|block| block.instructions.contains(&branch)) else {
            return Vec::new();
        };
        let mut reached = vec![start];
        for (at, block) in self.blocks.iter().enumerate().skip(start + 1) {
            if block.predecessors.iter().any(|before| reached.contains(before)) {
                let is_passed = |later: &Block| later.predecessors.iter().any(|before| reached.contains(before));
                if !self.blocks[at + 1..].iter().any(is_passed)
                    && reached.iter().all(|&side| !self.blocks[side].repeats)
                {
                    break;
                }
                reached.push(at);
            }
        }
        reached[1..].iter().map(|&at| &self.blocks[at]).collect()
    }

    /// The paths over the blocks that are open, and for each block whether all of them have it.
    fn count_paths(&self, is_open: impl Fn(&[LoopInstruction]) -> bool) -> (f64, Vec<bool>) {
        let open: Vec<f64> = self
            .blocks
            .iter()
            .map(|block| f64::from(is_open(&self.instructions[block.instructions.clone()])))
            .collect();
        let mut to = open.clone();
        for (at, block) in self.blocks.iter().enumerate().skip(1) {
            to[at] *= block.predecessors.iter().map(|&before| to[before]).sum::<f64>();
        }
        let mut from: Vec<f64> = self.blocks.iter().map(|block| f64::from(block.repeats)).collect();
        for (at, block) in self.blocks.iter().enumerate().rev() {
            from[at] *= open[at];
            block.predecessors.iter().for_each(|&before| from[before] += from[at]);
        }
        (from[0], to.iter().zip(&from).map(|(to, onward)| to * onward >= from[0].max(1.0)).collect())
    }

    /// Without counts, a block runs as often as its samples per instruction say, and never more than the header.
    fn set_weights(&mut self, observed: InstructionProfile, always: &[bool]) {
        let time_s = |instructions: &[LoopInstruction]| {
            instructions.iter().map(|instruction| (observed.time_s)(instruction.at)).sum::<f64>()
        };
        let certain =
            self.blocks.iter().zip(always).filter(|(_, always)| **always).map(|(block, _)| &block.instructions);
        let (certain_s, length) = certain.fold((0.0, 0), |(sum_s, length), range| {
            (sum_s + time_s(&self.instructions[range.clone()]), length + range.len())
        });
        let all_s = time_s(&self.instructions);
        let usual_s = (certain_s / length.max(1) as f64).min(all_s / self.instructions.len().max(1) as f64 * 4.0);
        let counted = observed
            .executions
            .zip(self.instructions.first())
            .map(|(executions, first)| (executions, executions(first.at)));
        for (block, &always) in self.blocks.iter().zip(always) {
            let instructions = &mut self.instructions[block.instructions.clone()];
            let own_s = time_s(instructions) / instructions.len() as f64;
            for instruction in instructions {
                instruction.share = if all_s > 0.0 { (observed.time_s)(instruction.at) / all_s } else { 0.0 };
                instruction.weight = match counted {
                    Some((executions, iterations)) if iterations > 0.0 => executions(instruction.at) / iterations,
                    _ if always || all_s == 0.0 || own_s > usual_s => 1.0,
                    _ if own_s == 0.0 => 0.0,
                    _ => own_s / usual_s,
                };
            }
        }
    }

    /// In a run it takes the blocks that run more often than not, and shuns the others.
    fn choose_path(&mut self, in_a_run: bool) {
        let worth = |instruction: &LoopInstruction| match in_a_run {
            true => instruction.weight.min(1.0) - 0.499,
            false if instruction.kind() == Kind::Call => -1000.0,
            false => 1.0,
        };
        let mut best: Vec<(f64, Option<usize>)> = Vec::new();
        let richest = |best: &[(f64, _)], among: &mut dyn Iterator<Item = usize>| {
            among.max_by(|&a, &b| best[a].0.total_cmp(&best[b].0))
        };
        for block in &self.blocks {
            let before = richest(&best, &mut block.predecessors.iter().copied());
            let of_block: f64 = self.instructions[block.instructions.clone()].iter().map(worth).sum();
            best.push((of_block + before.map_or(0.0, |before| best[before].0), before));
        }
        let last = richest(&best, &mut (0..self.blocks.len()).filter(|&at| self.blocks[at].repeats));
        let backwards = std::iter::successors(last, |&at| best[at].1);
        self.path = backwards.flat_map(|at| self.blocks[at].instructions.clone().rev()).collect();
        self.path.reverse();
    }
}

/// The loop's blocks, each before those that it leads to other than by a back edge.
fn forward_order(graph: &Graph, index: usize) -> Vec<usize> {
    let found = &graph.loops[index];
    let (mut seen, mut finished) = (vec![false; found.blocks.len()], Vec::new());
    let mut is_new = |block| found.blocks.binary_search(&block).is_ok_and(|at| !std::mem::replace(&mut seen[at], true));
    is_new(found.header);
    let mut pending = vec![(found.header, graph.blocks[found.header].successors.iter())];
    while let Some((block, successors)) = pending.last_mut() {
        match successors.find(|&&next| is_new(next)) {
            Some(&next) => pending.push((next, graph.blocks[next].successors.iter())),
            None => {
                finished.push(*block);
                pending.pop();
            }
        }
    }
    finished.reverse();
    finished
}
