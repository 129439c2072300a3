//! Where an instruction is and where execution goes after it, in terms that all instruction sets share.

use crate::binary::ElfAddress;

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

    pub(in crate::binary) fn falls_through(self) -> bool {
        matches!(self, Self::Next | Self::Branch(_) | Self::Call(_) | Self::Unknown)
    }
}
