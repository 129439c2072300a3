//! What following a counting run does differently on each architecture. `rewrite/` has the instructions.

use crate::binary::Arch;
use crate::process::HOST;

/// How a thread's instrumented code finds its counters.
#[derive(Clone, Copy, PartialEq)]
pub enum CounterBase {
    /// By the base of the `gs` segment, which programs leave alone.
    Segment,
    /// By the second word of the thread control block, which the C library reserves.
    ThreadControlBlock,
}

/// The floating-point register set, and the bits of its status word.
pub struct FloatLayout {
    pub words: usize,
    pub status: usize,
    pub underflow: u64,
    pub flush_to_zero: u64,
    pub operands_as_zero: u64,
    /// The flag that an operand was subnormal, and the bit that masks its exception.
    pub subnormal_operand: Option<(u64, u64)>,
}

pub struct Conventions {
    pub counter_base: CounterBase,
    /// How far the program counter is past a trap instruction at its signal.
    pub past_trap: u64,
    pub float: FloatLayout,
}

pub const CONVENTIONS: Conventions = match HOST {
    Arch::X86_64 => Conventions {
        counter_base: CounterBase::Segment,
        past_trap: 1,
        // MXCSR is the low half of the word.
        float: FloatLayout {
            words: 64,
            status: 3,
            underflow: 1 << 4,
            flush_to_zero: 1 << 15,
            operands_as_zero: 1 << 6,
            subnormal_operand: Some((1 << 1, 1 << 8)),
        },
    },
    Arch::Aarch64 => Conventions {
        counter_base: CounterBase::ThreadControlBlock,
        past_trap: 0,
        // FPSR and FPCR share the word.
        float: FloatLayout {
            words: 66,
            status: 64,
            underflow: 1 << 3,
            flush_to_zero: 1 << (32 + 24),
            operands_as_zero: 1 << (32 + 24),
            subnormal_operand: None,
        },
    },
};
