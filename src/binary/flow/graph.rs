//! A function's instructions, blocks and loops.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::{MachineCode, forest, listing};
use crate::binary::{Arch, Control, ElfAddress, Instruction};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    /// In address order, covering every byte of every part.
    pub instructions: Vec<Instruction>,
    /// In address order, covering every instruction.
    pub blocks: Vec<Block>,
    /// Each loop is followed by the loops inside it; siblings are in the order of their headers.
    pub loops: Vec<Loop>,
    unknown_instructions: usize,
}

/// Never empty. A call ends a block only if it has a landing pad or never returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub instructions: Range<usize>,
    /// Sorted. None after a return, a tail call, a trap or a call that never returns.
    pub successors: SmallVec<[usize; 2]>,
    pub innermost: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// A block, which heads no other loop.
    pub header: usize,
    pub parent: Option<usize>,
    /// Sorted, with those of nested loops.
    pub blocks: Vec<usize>,
    /// A cycle with several entries, so that the header need not run in every iteration. It has no children: natural
    /// loops along the cycle are its siblings, and it holds the rest of the cycle's blocks.
    pub irreducible: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Single,
    Outermost,
    InBetween,
    Innermost,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Single => "single",
            Self::Outermost => "outermost",
            Self::InBetween => "in-between",
            Self::Innermost => "innermost",
        })
    }
}

impl Graph {
    pub fn build(arch: Arch, code: &MachineCode) -> Self {
        Self::from_instructions(arch, code, listing::decode(arch, code))
    }

    pub(super) fn from_instructions(arch: Arch, code: &MachineCode, instructions: Vec<Instruction>) -> Self {
        let Blocks { list: mut blocks, entry, reached } = Blocks::new(arch, code, &code.jump_tables, &instructions);
        let reachable = blocks.iter().zip(reached).filter(|(_, reached)| *reached);
        let unknown_instructions = reachable
            .flat_map(|(block, _)| &instructions[block.instructions.clone()])
            .filter(|instruction| instruction.control == Control::Unknown)
            .count();
        let loops = forest::find(&mut blocks, entry);
        Self { instructions, blocks, loops, unknown_instructions }
    }

    /// The instruction that holds an address.
    pub fn instruction_at(&self, address: ElfAddress) -> Option<usize> {
        let index = self.instructions.partition_point(|instruction| instruction.address <= address).checked_sub(1)?;
        (address < self.instructions[index].end()).then_some(index)
    }

    pub fn block_of(&self, instruction: usize) -> usize {
        self.blocks.partition_point(|block| block.instructions.end <= instruction)
    }

    pub fn header_address(&self, index: usize) -> ElfAddress {
        self.instructions[self.blocks[self.loops[index].header].instructions.start].address
    }

    pub fn level(&self, index: usize) -> Level {
        let has_child = self.loops.get(index + 1).is_some_and(|next| next.parent == Some(index));
        match (self.loops[index].parent, has_child) {
            (None, false) => Level::Single,
            (None, true) => Level::Outermost,
            (Some(_), true) => Level::InBetween,
            (Some(_), false) => Level::Innermost,
        }
    }

    /// How many reachable instructions the decoder does not know.
    pub fn unknown_instructions(&self) -> usize {
        self.unknown_instructions
    }
}
