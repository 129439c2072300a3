//! What an instruction computes, from which registers and on how many lanes, in terms that both instruction sets share.

use std::rc::Rc;

use super::{Arch, Control, Instruction};

/// General registers have the numbers of their encoding, and the others follow.
pub type Slot = u8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    /// A load, a store or a move between registers.
    Copy,
    Integer,
    IntegerMultiply,
    IntegerDivide,
    FloatAdd,
    FloatMultiply,
    Fma,
    FloatDivide,
    SquareRoot,
    /// A minimum or a maximum.
    FloatExtreme,
    /// Comparisons, rounding, signs and estimates.
    FloatOther,
    /// Between single and double precision.
    ChangePrecision,
    Convert,
    Shuffle,
    /// Integer sums, logic and comparisons in vector registers.
    VectorLogic,
    VectorMultiply,
    Branch,
    Call,
    /// Padding, prefetches and predicates.
    Idle,
    /// Atomics, barriers, system instructions, and what the decoder does not know.
    #[default]
    Special,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lanes {
    /// It uses no floating-point or vector register.
    #[default]
    None,
    One,
    Many,
    /// Found in scalar and vector code alike.
    Either,
}

/// Registers times factors, plus a constant. A factor of 0 marks an unused term.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub terms: [(Slot, i64); 2],
    pub constant: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// The base comes first. The index of a gather or scatter is a vector register.
    pub address: Linear,
    pub bytes: u32,
    pub loads: bool,
    pub stores: bool,
    pub gathers: bool,
    /// The register that takes or gives the second half of a pair.
    pub second: Option<Slot>,
    /// The base register's new value.
    pub write_back: Option<Linear>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Operation {
    pub kind: Kind,
    pub lanes: Lanes,
    /// The bytes of a lane, or 0 where the instruction does not say.
    pub element: u32,
    /// The bytes of all its lanes.
    pub bytes: u32,
    /// Sets of slots, one bit each. A register that only forms an address is not read.
    pub reads: u128,
    pub writes: u128,
    pub access: Option<Access>,
    /// The slot that it writes and its value, for copies and for what forms addresses.
    pub result: Option<(Slot, Linear)>,
    /// The divisor, what is subtracted, or what a fused multiply-add adds to.
    pub key_operand: Option<Slot>,
    pub negates_key: bool,
    pub atomic: bool,
    /// It is SSE, or NEON, and so cannot be wider than 128 bits.
    pub fixed_width: bool,
    pub scalable: bool,
    /// It adds its lanes one after another.
    pub ordered: bool,
}

impl Operation {
    pub const STACK_POINTER: Slot = super::STACK_POINTER;
    pub const VECTORS: Slot = 32;
    pub const PREDICATES: Slot = 64;
    pub const FLAGS: Slot = 80;
    /// Stands for the value that an instruction loads or stores.
    pub const MEMORY: Slot = 81;
    pub const SLOTS: usize = 82;

    pub fn lane_count(&self) -> Option<u32> {
        if self.lanes == Lanes::Many { self.bytes.checked_div(self.element) } else { Some(1) }
    }

    /// That of the same instruction, now that it is known where execution goes after it.
    #[inline]
    pub(super) fn with_control(self: Rc<Self>, control: Control) -> Rc<Self> {
        Rc::new(match control {
            Control::Next => return self,
            Control::Unknown | Control::Trap => Self::default(),
            // A compiler that sees the callee keeps values in any register that it spares, so only results are written.
            Control::Call(_) => {
                let writes = 1 | 1 << Self::VECTORS | 1 << Self::FLAGS;
                Self { kind: Kind::Call, writes, ..Self::default() }
            }
            _ => Self { kind: Kind::Branch, writes: 0, result: None, ..*self },
        })
    }
}

impl Kind {
    pub fn is_float_arithmetic(self) -> bool {
        (Self::FloatAdd..=Self::FloatOther).contains(&self)
    }

    pub fn divides(self) -> bool {
        matches!(self, Self::IntegerDivide | Self::FloatDivide | Self::SquareRoot)
    }
}

impl Linear {
    pub(super) fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub(super) fn of(slot: Slot, factor: i64) -> Self {
        Self { terms: [(slot, factor), (0, 0)], constant: 0 }
    }

    /// Between them they must have two terms at most.
    pub(super) fn plus(self, other: Self, factor: i64) -> Self {
        let scaled = other.used().map(|(slot, times)| (slot, times.wrapping_mul(factor)));
        let mut terms = self.used().chain(scaled);
        let terms = [(); 2].map(|()| terms.next().unwrap_or_default());
        Self { terms, constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor)) }
    }

    pub fn used(&self) -> impl Iterator<Item = (Slot, i64)> + use<> {
        self.terms.into_iter().filter(|term| term.1 != 0)
    }

    pub fn slots(&self) -> u128 {
        self.used().fold(0, |slots, (slot, _)| slots | 1 << slot)
    }
}

/// Gives the operations of one instruction set, with one length of scalable vectors.
pub struct Operations {
    arch: Arch,
    sve_bytes: u32,
}

impl Operations {
    pub fn new(arch: Arch, sve_bytes: u32) -> Self {
        Self { arch, sve_bytes }
    }

    pub fn of(&self, instruction: &Instruction, bytes: &[u8]) -> Rc<Operation> {
        self.arch.operation(instruction, bytes, self.sve_bytes)
    }
}
