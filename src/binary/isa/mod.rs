//! The instruction sets, behind one neutral instruction type. Either is decoded on either host.

mod aarch64;
mod effect;
mod operation;
mod x86;

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

pub(super) use effect::{Effect, Place, Register, Role, STACK_POINTER, Sum, Value, Width, Work};
pub use operation::{Kind, Lanes, Linear, Operation, Operations, Slot};

use super::ElfAddress;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Arch {
    #[default]
    X86_64,
    Aarch64,
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "AArch64",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub address: ElfAddress,
    pub length: u8,
    pub control: Control,
}

impl Instruction {
    pub fn end(&self) -> ElfAddress {
        ElfAddress(self.address.0.saturating_add(self.length.into()))
    }
}

/// Where execution goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Next,
    Jump(ElfAddress),
    /// To the target or to the next instruction.
    Branch(ElfAddress),
    IndirectJump,
    Call(Option<ElfAddress>),
    Return,
    Trap,
    /// Bytes that the decoder does not know. Taken to fall through: new instructions compute, and rarely branch.
    Unknown,
}

impl Control {
    /// The target of a direct jump or branch.
    pub fn target(self) -> Option<ElfAddress> {
        match self {
            Self::Jump(target) | Self::Branch(target) => Some(target),
            _ => None,
        }
    }

    pub(super) fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Branch(_) | Self::Call(_) | Self::Unknown)
    }
}

/// Decodes one instruction after another. Together they cover every byte.
pub(super) enum Sweep<'a> {
    X86(Box<x86::Sweep<'a>>),
    Aarch64(aarch64::Sweep<'a>),
}

impl<'a> Sweep<'a> {
    pub fn new(arch: Arch, address: ElfAddress, bytes: &'a [u8]) -> Self {
        // Addresses must rise, so bytes past the end of the address space are not code.
        let room = usize::try_from(u64::MAX - address.0).unwrap_or(usize::MAX);
        let bytes = &bytes[..bytes.len().min(room)];
        match arch {
            Arch::X86_64 => Self::X86(Box::new(x86::Sweep::new(address, bytes))),
            Arch::Aarch64 => Self::Aarch64(aarch64::Sweep::new(address, bytes)),
        }
    }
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
}

/// Gives instructions' effects. It holds the decoder's scratch space.
pub(super) enum Effects {
    X86(iced_x86::InstructionInfoFactory),
    Aarch64,
}

impl Effects {
    pub fn new(arch: Arch) -> Self {
        match arch {
            Arch::X86_64 => Self::X86(iced_x86::InstructionInfoFactory::new()),
            Arch::Aarch64 => Self::Aarch64,
        }
    }

    pub fn of(&mut self, address: ElfAddress, bytes: &[u8]) -> Rc<Effect> {
        match self {
            Self::X86(factory) => x86::effect(factory, address, bytes),
            Self::Aarch64 => Rc::new(aarch64::effect(address, bytes)),
        }
    }

    pub fn frame_pointer(&self) -> Register {
        match self {
            Self::X86(_) => x86::FRAME_POINTER,
            Self::Aarch64 => aarch64::FRAME_POINTER,
        }
    }
}

/// Whether these bytes, one instruction, are of the kind that assemblers and linkers fill gaps with.
pub(super) fn is_padding(arch: Arch, bytes: &[u8]) -> bool {
    match arch {
        Arch::X86_64 => x86::is_padding(bytes),
        Arch::Aarch64 => aarch64::is_padding(bytes),
    }
}

/// The fixed address from which an indirect call or jump reads its target. AArch64 has no such instruction.
pub(super) fn slot(arch: Arch, address: ElfAddress, bytes: &[u8]) -> Option<ElfAddress> {
    match arch {
        Arch::X86_64 => x86::slot(address, bytes),
        Arch::Aarch64 => None,
    }
}

/// One instruction as text, or nothing if the decoder does not know it.
pub(super) fn text(arch: Arch, address: ElfAddress, bytes: &[u8]) -> Option<String> {
    match arch {
        Arch::X86_64 => x86::text(address, bytes),
        Arch::Aarch64 => aarch64::text(address, bytes),
    }
}

/// The stubs of a PLT section, each with the GOT slot that it jumps through.
pub fn plt_stubs(arch: Arch, address: ElfAddress, bytes: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)> {
    match arch {
        Arch::X86_64 => x86::plt_stubs(address, bytes),
        Arch::Aarch64 => aarch64::plt_stubs(address, bytes),
    }
}

/// The addresses that this code computes relative to itself: what an ifunc resolver may return.
pub fn addresses_formed(arch: Arch, address: ElfAddress, bytes: &[u8]) -> Vec<ElfAddress> {
    sorted(match arch {
        Arch::X86_64 => x86::addresses_formed(address, bytes),
        Arch::Aarch64 => aarch64::addresses_formed(address, bytes),
    })
}

/// The targets of direct jumps and branches that leave these bytes: tail calls and `.cold` parts.
pub fn jump_targets(arch: Arch, address: ElfAddress, bytes: &[u8]) -> Vec<ElfAddress> {
    let targets = Sweep::new(arch, address, bytes).filter_map(|instruction| instruction.control.target());
    sorted(targets.filter(|target| target.0.wrapping_sub(address.0) >= bytes.len() as u64).collect())
}

fn sorted(mut addresses: Vec<ElfAddress>) -> Vec<ElfAddress> {
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}
