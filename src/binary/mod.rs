//! From an ELF file to its functions, their loops and their source lines. Knows nothing of processes or samples.

mod address;
mod flow;
mod isa;

pub use address::{ElfAddress, FileOffset};
pub use flow::{
    Block, Callee, Graph, Image, JumpTable, LandingPad, Level, Loop, LoopTraits, MachineCode, Part, Recovery,
    disassemble, got_slot, loop_traits,
};
pub use isa::{Arch, Control, Instruction, addresses_formed, jump_targets, plt_stubs};
