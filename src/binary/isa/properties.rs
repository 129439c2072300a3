//! The constant facts of an instruction set, and of the code that compilers and linkers make for it.

use object::elf;

use super::Register;

pub struct Properties {
    pub name: &'static str,
    pub llvm_triple: &'static str,
    pub elf_machine: elf::Machine,
    pub relocations: Relocations,
    /// In bytes, if all instructions have the same. Decoding then cannot fall out of step.
    pub instruction_length: Option<usize>,
    /// Every byte that occurs in the instructions with which gaps between functions are filled.
    pub padding_bytes: &'static [u8],
    /// Linkers may move an instruction out of its function, and leave a jump in its place.
    pub has_erratum_veneers: bool,

    /// The general registers that every CPU has, and as many for vectors.
    pub registers: u32,
    /// Few constants fit in an instruction, so a loop's steps and strides are often set in registers before it.
    pub has_short_immediates: bool,
    pub frame_pointer: Register,
    /// A prologue may set the frame pointer at a distance from the stack pointer.
    pub offsets_frame_pointer: bool,
    pub dwarf_stack_pointer: gimli::Register,
    pub dwarf_frame_pointer: gimli::Register,
    /// A call leaves its return address in a register, and not on the stack.
    pub has_link_register: bool,

    /// Its CPUs may have vectors whose length only the run tells.
    pub has_scalable_vectors: bool,
    /// The CPU features that bring vectors of a fixed length above 16 bytes, each with that length. Widest first.
    pub vector_extensions: &'static [(&'static str, u32)],
}

/// The types of the dynamic relocations that put a pointer in a slot.
pub struct Relocations {
    /// To a symbol: `JUMP_SLOT` and `GLOB_DAT`.
    pub import: [elf::RelocationType; 2],
    /// To what an ifunc resolver returns.
    pub indirect: elf::RelocationType,
    /// To an address of the same file.
    pub relative: elf::RelocationType,
}
