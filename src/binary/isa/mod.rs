//! The instruction sets. Each is a folder that implements [`InstructionSet`], and any is decoded on any host.
//!
//! All other code holds an [`Arch`] and asks it. Its methods choose the instruction set by a `match`, so that the
//! decoding of an instruction costs no indirect call.

mod aarch64;
mod effect;
mod instruction;
mod operation;
mod properties;
mod work;
mod x86;

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub(super) use effect::{Effect, Location, Register, Role, STACK_POINTER, Sum, Usage, Value, Width, Work};
pub use instruction::{Control, Instruction};
pub use operation::{Kind, Lanes, Linear, Operation, Operations, Slot};
use properties::{Properties, Relocations};
pub use work::{Arithmetic, InstructionWork, Precision};

use super::ElfAddress;

/// What loopscope needs of an instruction set. `bytes` are one instruction, and `code` is any number of them.
pub(super) trait InstructionSet {
    const PROPERTIES: &'static Properties;

    /// Decodes one instruction after another. Together they cover every byte.
    type Sweep<'a>: Iterator<Item = Instruction>;

    fn sweep(address: ElfAddress, code: &[u8]) -> Self::Sweep<'_>;
    /// `None` if the bytes are best shown one by one, as data.
    fn text(address: ElfAddress, bytes: &[u8]) -> Option<String>;
    fn ends_with_data_address(text: &str) -> bool;
    fn effect(address: ElfAddress, bytes: &[u8]) -> Effect;
    fn usage(bytes: &[u8]) -> Usage {
        Self::effect(ElfAddress(0), bytes).into()
    }
    /// As if execution went on to the next instruction.
    fn operation(address: ElfAddress, bytes: &[u8], sve_bytes: u32) -> Rc<Operation>;
    fn work(bytes: &[u8], sve_bytes: Option<u32>) -> InstructionWork;
    fn is_padding(bytes: &[u8]) -> bool;
    fn got_slot(address: ElfAddress, bytes: &[u8]) -> Option<ElfAddress>;
    fn plt_stubs(address: ElfAddress, code: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)>;
    fn addresses_formed(address: ElfAddress, code: &[u8]) -> Vec<ElfAddress>;
    /// From the start of `code` to the target, if its first bytes could be a direct call or jump.
    fn call_distance(code: &[u8]) -> Option<i64>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arch {
    #[default]
    X86_64,
    Aarch64,
}

/// Evaluates an expression in which `$set` is the [`InstructionSet`] of `$arch`.
macro_rules! dispatch {
    ($arch:expr, $set:ident => $value:expr) => {
        match $arch {
            Arch::X86_64 => {
                type $set = x86::X86;
                $value
            }
            Arch::Aarch64 => {
                type $set = aarch64::Aarch64;
                $value
            }
        }
    };
}

pub(super) enum Sweep<'a> {
    X86(<x86::X86 as InstructionSet>::Sweep<'a>),
    Aarch64(<aarch64::Aarch64 as InstructionSet>::Sweep<'a>),
}

impl Iterator for Sweep<'_> {
    type Item = Instruction;

    #[inline]
    fn next(&mut self) -> Option<Instruction> {
        match self {
            Self::X86(sweep) => sweep.next(),
            Self::Aarch64(sweep) => sweep.next(),
        }
    }

    /// It chooses the instruction set once for all instructions.
    fn fold<T, F: FnMut(T, Instruction) -> T>(self, first: T, step: F) -> T {
        match self {
            Self::X86(mut sweep) => (&mut *sweep).fold(first, step),
            Self::Aarch64(sweep) => sweep.fold(first, step),
        }
    }
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    #[inline]
    pub const fn properties(self) -> &'static Properties {
        dispatch!(self, Set => Set::PROPERTIES)
    }

    /// Decodes one instruction after another. Together they cover every byte.
    pub(super) fn sweep(self, address: ElfAddress, code: &[u8]) -> Sweep<'_> {
        // Addresses must rise, so bytes past the end of the address space are not code.
        let room = usize::try_from(u64::MAX - address.0).unwrap_or(usize::MAX);
        let code = &code[..code.len().min(room)];
        match self {
            Self::X86_64 => Sweep::X86(x86::X86::sweep(address, code)),
            Self::Aarch64 => Sweep::Aarch64(aarch64::Aarch64::sweep(address, code)),
        }
    }

    /// One instruction for an assembler. What the decoder does not know is shown as data.
    pub(super) fn text(self, address: ElfAddress, bytes: &[u8]) -> String {
        dispatch!(self, Set => Set::text(address, bytes)).unwrap_or_else(|| {
            format!(".byte {}", bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", "))
        })
    }

    /// Whether the last word of an instruction's text is the address of data, which it reaches relative to itself.
    pub fn ends_with_data_address(self, text: &str) -> bool {
        dispatch!(self, Set => Set::ends_with_data_address(text))
    }

    #[inline]
    pub(super) fn effect(self, address: ElfAddress, bytes: &[u8]) -> Effect {
        dispatch!(self, Set => Set::effect(address, bytes))
    }

    #[inline]
    pub(super) fn usage(self, bytes: &[u8]) -> Usage {
        dispatch!(self, Set => Set::usage(bytes))
    }

    /// `sve_bytes` is the length of a scalable vector.
    pub fn operation(self, instruction: &Instruction, bytes: &[u8], sve_bytes: u32) -> Rc<Operation> {
        let operation = dispatch!(self, Set => Set::operation(instruction.address, bytes, sve_bytes));
        operation.with_control(instruction.control)
    }

    /// Of one execution of one instruction. Without a vector length, that of SVE instructions is not known.
    pub fn instruction_work(self, bytes: &[u8], sve_bytes: Option<u32>) -> InstructionWork {
        dispatch!(self, Set => Set::work(bytes, sve_bytes))
    }

    /// Whether these bytes, one instruction, are of the kind that assemblers and linkers fill gaps with.
    pub(super) fn is_padding(self, bytes: &[u8]) -> bool {
        dispatch!(self, Set => Set::is_padding(bytes))
    }

    /// The fixed address from which an indirect call or jump reads its target.
    pub(super) fn got_slot(self, address: ElfAddress, bytes: &[u8]) -> Option<ElfAddress> {
        dispatch!(self, Set => Set::got_slot(address, bytes))
    }

    /// The stubs of a PLT section, each with the GOT slot that it jumps through.
    pub(super) fn plt_stubs(self, address: ElfAddress, code: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)> {
        dispatch!(self, Set => Set::plt_stubs(address, code))
    }

    /// The addresses that this code computes relative to itself: what an ifunc resolver may return.
    pub(super) fn addresses_formed(self, address: ElfAddress, code: &[u8]) -> Vec<ElfAddress> {
        sorted(dispatch!(self, Set => Set::addresses_formed(address, code)))
    }

    /// The targets of direct jumps and branches that leave this code: tail calls and `.cold` parts.
    pub fn jump_targets(self, address: ElfAddress, code: &[u8]) -> Vec<ElfAddress> {
        let targets = self.sweep(address, code).filter_map(|instruction| instruction.control.target());
        sorted(targets.filter(|target| target.0.wrapping_sub(address.0) >= code.len() as u64).collect())
    }

    /// What would be a direct call or jump if an instruction began there, as its address and its target. Nothing is
    /// decoded, so this is fast enough for a whole file and finds more than there are.
    pub(super) fn possible_calls(self, address: ElfAddress, code: &[u8]) -> impl Iterator<Item = (u64, u64)> {
        (0..code.len()).step_by(self.properties().instruction_length.unwrap_or(1)).filter_map(move |at| {
            let distance = dispatch!(self, Set => Set::call_distance(&code[at..]))?;
            let site = address.0.wrapping_add(at as u64);
            Some((site, site.wrapping_add_signed(distance)))
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.properties().name)
    }
}

fn sorted(mut addresses: Vec<ElfAddress>) -> Vec<ElfAddress> {
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
