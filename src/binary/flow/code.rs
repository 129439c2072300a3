//! A function's bytes, and the facts about them that only the file around it can give. This is stored with a run.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::binary::{Arch, ElfAddress, Instruction};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodePart {
    pub address: ElfAddress,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl CodePart {
    pub fn end(&self) -> ElfAddress {
        ElfAddress(self.address.0.saturating_add(self.bytes.len() as u64))
    }
}

/// Where in the function a jump leads whose own bytes do not say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JumpTable {
    pub jump: ElfAddress,
    pub targets: Vec<ElfAddress>,
}

/// Where an exception goes when it leaves one of the calls in a range.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LandingPad {
    pub calls: Range<ElfAddress>,
    pub pad: ElfAddress,
}

/// All that is needed to rebuild a function's graph without the ELF file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineCode {
    pub entry: ElfAddress,
    /// The body and any `.cold` parts, sorted by address.
    pub parts: Vec<CodePart>,
    pub jump_tables: Vec<JumpTable>,
    /// Call instructions that never return.
    pub dead_ends: Vec<ElfAddress>,
    pub landing_pads: Vec<LandingPad>,
}

impl MachineCode {
    pub fn contains(&self, address: ElfAddress) -> bool {
        !self.bytes_from(address).is_empty()
    }

    /// The bytes from an address to the end of its part; none for an address outside the function.
    pub(super) fn bytes_from(&self, address: ElfAddress) -> &[u8] {
        let part = self.parts.iter().find(|part| (part.address..part.end()).contains(&address));
        part.map_or(&[], |part| &part.bytes[(address.0 - part.address.0) as usize..])
    }

    pub fn bytes_of(&self, instruction: &Instruction) -> &[u8] {
        self.bytes_from(instruction.address).get(..instruction.length.into()).unwrap_or_default()
    }

    /// None unless one part holds them all.
    pub fn bytes_in(&self, range: Range<ElfAddress>) -> Option<&[u8]> {
        self.bytes_from(range.start).get(..range.end.0.checked_sub(range.start.0)? as usize)
    }
}

/// AT&T syntax on x86-64 and Arm's own on AArch64. What the decoder does not know is shown as data.
pub fn disassemble(arch: Arch, code: &MachineCode, instruction: &Instruction) -> String {
    arch.text(instruction.address, code.bytes_of(instruction))
}

/// The slot that `call *slot(%rip)` or `jmp *slot(%rip)` reads its target from.
pub fn got_slot(arch: Arch, code: &MachineCode, instruction: &Instruction) -> Option<ElfAddress> {
    arch.got_slot(instruction.address, code.bytes_of(instruction))
}
