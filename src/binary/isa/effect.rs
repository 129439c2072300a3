//! What an instruction does to the general registers and to memory, in terms that both instruction sets share.
//!
//! Only the operations that form addresses are spelled out. Any other is known just by what it reads and writes.

/// A general register by its number in the encoding, whatever part of it is used.
pub type Register = u8;

/// The number given to the stack pointer on both instruction sets.
pub const STACK_POINTER: Register = 31;

/// A set of registers, one bit each.
pub fn mask(registers: impl IntoIterator<Item = Register>) -> u32 {
    registers.into_iter().fold(0, |mask, register| mask | 1 << register)
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Effect {
    /// Registers read as values.
    pub reads: u32,
    /// Registers read to address memory.
    pub addresses: u32,
    /// For a call, just the result: a compiler that sees the callee keeps values in any register that it spares.
    pub writes: u32,
    /// On AArch64, it also steps its base register, which `writes` leaves out.
    pub writes_back: bool,
    pub sets_flags: bool,
    pub loads: bool,
    pub stores: bool,
    /// Whether the memory that it uses is addressed by the stack pointer alone.
    pub on_stack: bool,
    pub assigns: [Option<(Location, Value)>; 2],
    pub role: Role,
    pub work: Work,
}

/// The little of an [`Effect`] that is asked of every instruction in a loop, without the values.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub reads: u32,
    pub addresses: u32,
    pub writes: u32,
    pub writes_back: bool,
    pub sets_flags: bool,
    pub loads: bool,
    pub stores: bool,
    pub on_stack: bool,
    pub pauses: bool,
    pub is_nop: bool,
    pub work: Work,
}

impl From<Effect> for Usage {
    fn from(effect: Effect) -> Self {
        let Effect { reads, addresses, writes, writes_back, sets_flags, loads, stores, on_stack, role, work, .. } =
            effect;
        let (pauses, is_nop) = (role == Role::Pause, role == Role::Nop);
        Self { reads, addresses, writes, writes_back, sets_flags, loads, stores, on_stack, pauses, is_nop, work }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Other,
    /// Sets the flags by subtracting a constant.
    Compare(Location, u64),
    /// Branches on an unsigned comparison: `above` says which way, and `or_equal` whether equality branches too.
    BranchIf { above: bool, or_equal: bool },
    /// On x86-64, a call too.
    JumpTo(Value),
    /// Gives up some of the stack frame, as happens before a tail call.
    Epilogue,
    /// Tells the core that the thread is waiting.
    Pause,
    /// The shortest instruction that does nothing.
    Nop,
}

/// The kind of work, for telling vector loops from scalar ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Work {
    /// Branches, prefetches, predicates, and copies between registers.
    #[default]
    None,
    /// Integer moves, sums and shifts, which count and address as often as they compute.
    Step,
    Integer,
    /// One lane of a floating-point or vector register.
    Scalar,
    /// Found in scalar and vector code alike: `andpd` for `fabs`, a spill, or a load of one double or two floats.
    AnyWidth,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Register(Register),
    Memory(Sum),
}

/// `base + (index << shift) + offset`. An address relative to the instruction is already a plain offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub base: Option<Register>,
    pub index: Option<Register>,
    pub shift: u8,
    /// The part of the index that is used, if not all of it.
    pub index_width: Option<Width>,
    pub offset: u64,
}

impl Sum {
    pub fn constant(offset: u64) -> Self {
        Self { offset, ..Self::default() }
    }

    pub fn offset_from(base: Register, offset: u64) -> Self {
        Self { base: Some(base), offset, ..Self::default() }
    }

    pub fn shifted(index: Register, shift: u8) -> Self {
        Self { index: Some(index), shift, ..Self::default() }
    }

    pub fn registers(&self) -> u32 {
        mask(self.base.into_iter().chain(self.index))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width {
    pub bytes: u8,
    pub signed: bool,
}

impl Width {
    pub const FULL: Self = Self { bytes: 8, signed: false };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// A move or a load, extended from the given width.
    Copy(Location, Width),
    Sum(Sum),
    /// The result of masking, of which only the largest value is known.
    AtMost(u64),
}
