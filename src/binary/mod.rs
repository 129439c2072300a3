//! From an ELF file to its functions, their loops and their source lines. Knows nothing of processes or samples.

mod address;
mod data;
mod debug_info;
mod digest;
mod dwarf;
mod elf;
mod error;
mod extraction;
mod flow;
mod frame_rules;
mod function;
mod isa;
mod jit;
mod language;
mod libraries;
mod loadable;
mod locate;
mod module;
mod names;
mod source_path;
#[cfg(test)]
mod tests;

pub use address::{ElfAddress, FileOffset};
pub use data::Variable;
pub use debug_info::DebugInfo;
pub use digest::loaded_digest;
pub use elf::{DebugSearch, Debuginfod};
pub use error::{BinaryError, Gap};
pub use flow::{
    Callee, CodePart, Graph, Image, LandingPad, Level, MachineCode, Recovery, disassemble, got_slot, loop_traits,
    spinning_blocks,
};
pub use frame_rules::{Base, FrameRule, FrameRules, StackPlace};
pub use function::{CallTarget, Frame, FunctionCode, Symbol};
pub use isa::{
    Arch, Arithmetic, Control, Instruction, InstructionWork, Kind, Lanes, Linear, Operation, Operations, Precision,
    Slot,
};
pub use jit::{
    DebugSections, JIT_CODE_AT, JitLine, debug_sections_of_jit_object, debug_sections_of_lines,
    functions_of_jit_object, image_of_jit_function,
};
pub use language::Language;
pub use libraries::{Library, is_interpreter, is_listed};
pub use loadable::Loadable;
pub use locate::LoopSource;
pub use module::{Detail, Module, ModuleCode, build_id};
pub use names::Name;
pub use source_path::{SourceLine, SourcePath};
