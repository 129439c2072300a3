//! What rewriting needs of an instruction set.

use super::assembler::{Assembler, Label, Target};
use super::hooks::HookIsa;
use super::probes::ProbeIsa;
use super::{Loan, Refusal, aarch64, x86};
use crate::binary::{Arch, ElfAddress, Instruction};

/// The index of a 64-bit word in a thread's own block of counters.
pub type Slot = u32;

/// Slots 0 and 1 can stand in for a thread control block. These hold saved registers.
pub const SCRATCH: Slot = 2;
pub const SECOND_SCRATCH: Slot = 3;
pub const SAVED: std::ops::Range<Slot> = 4..7;
/// Where the next record of a trace goes. Only the thread itself changes it while it runs.
pub const CURSOR: Slot = 7;
/// During a burst, the negated address at which the buffer is full; else 0.
pub const MINUS_END: Slot = 8;
/// Room for the widest vector of a gather's indices.
pub const INDICES: Slot = 9;
pub const FIRST_COUNTER: Slot = INDICES + 8;

pub const MAKES_SYSTEM_CALLS: Refusal = "it makes system calls itself";
pub const HOLDS_DATA: Refusal = "it holds data among its instructions";
pub const JUMPS_INTO_INSTRUCTION: Refusal = "it jumps into the middle of an instruction";
pub const IMMOVABLE: Refusal = "it has an instruction that cannot be moved";

#[derive(Clone, Copy, Debug, Default)]
pub struct Facts {
    /// A bit for each general register that it may use.
    pub registers: u32,
    /// The flags that it reads, and those that it always overwrites.
    pub reads_flags: u32,
    pub kills_flags: u32,
    /// An address that it forms relative to itself, and whether it uses the memory there.
    pub refers: Option<(ElfAddress, bool)>,
    pub exclusive: Option<Exclusive>,
    /// Indirect branches may land only on such an instruction.
    pub guards: bool,
    pub padding: bool,
}

/// A store between the two can make the second fail for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exclusive {
    Load,
    Store,
}

pub trait Isa: Sync {
    fn facts(&self, address: ElfAddress, bytes: &[u8]) -> Result<Facts, Refusal>;
    /// The flags that the cheapest counter changes.
    fn counting_flags(&self) -> u32;
    /// Those that a comparison changes, where the tracing copy would rather use one.
    fn comparing_flags(&self) -> u32;
    /// The registers that may hold a counter in a loop that does not use them.
    fn lendable(&self) -> &'static [u8];
    /// How far a jump reaches.
    fn reach(&self) -> u64;
    /// What may be the direct jumps and calls that start in `bytes[starts]`, as source and target. Short jumps that
    /// only decoding can tell from other bytes are left out.
    fn long_jumps(&self, address: u64, bytes: &[u8], starts: std::ops::Range<usize>) -> Vec<(u64, u64)>;

    /// An instruction that names no target.
    fn moved(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8]);
    /// A conditional branch, sent to `label`, in a copy that is at most `span` bytes long.
    fn branch(&self, out: &mut Assembler, bytes: &[u8], label: Label, span: usize);
    fn jump(&self, out: &mut Assembler, target: Target);
    /// Does what a call does, with the original's return address.
    fn call(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8]) -> Result<(), Refusal>;
    fn count(&self, out: &mut Assembler, slot: Slot, keep_flags: bool);
    /// Adds one to a register, and leaves the flags alone.
    fn bump(&self, out: &mut Assembler, register: u8);
    /// Stores a register in one slot and loads it from another.
    fn exchange(&self, out: &mut Assembler, register: u8, to: Slot, from: Slot);

    fn trap(&self) -> &'static [u8];
    /// What a trampoline starts with in place of an instruction that [`Facts::guards`].
    fn guard(&self) -> &'static [u8];
    fn jump_length(&self) -> usize;
    /// `None` if it is out of reach.
    fn jump_between(&self, from: u64, to: u64) -> Option<Vec<u8>>;
    /// The opcodes of a two-byte jump and of the long one, where there are both.
    fn short_jump(&self) -> Option<[u8; 2]>;
    fn system_call(&self) -> &'static [u8];
    /// A function that sends its own thread SIGSTOP, and keeps every register.
    fn stop_and_return(&self) -> Vec<u8>;

    fn lend(&self, out: &mut Assembler, loan: &Loan) {
        self.exchange(out, loan.register, loan.saved, loan.counter);
    }

    fn repay(&self, out: &mut Assembler, loan: &Loan) {
        self.exchange(out, loan.register, loan.counter, loan.saved);
    }
}

pub fn isa(arch: Arch) -> &'static dyn Isa {
    match arch {
        Arch::X86_64 => &x86::X86,
        Arch::Aarch64 => &aarch64::Aarch64,
    }
}

pub fn probe_isa(arch: Arch) -> &'static dyn ProbeIsa {
    match arch {
        Arch::X86_64 => &x86::X86,
        Arch::Aarch64 => &aarch64::Aarch64,
    }
}

pub fn hook_isa(arch: Arch) -> &'static dyn HookIsa {
    match arch {
        Arch::X86_64 => &x86::X86,
        Arch::Aarch64 => &aarch64::Aarch64,
    }
}
