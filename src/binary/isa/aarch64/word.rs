//! The fields of an A64 instruction word.

use crate::binary::ElfAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u32);

impl Word {
    pub const NOP: Self = Self(0xd503_201f);

    pub fn read(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().map(|&chunk| Self(u32::from_le_bytes(chunk)))
    }

    pub fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    pub fn bit(self, position: u32) -> bool {
        self.field(position, 1) == 1
    }

    pub fn field(self, low: u32, width: u32) -> u32 {
        (self.0 >> low) & ((1 << width) - 1)
    }

    pub fn signed(self, low: u32, width: u32) -> i64 {
        i64::from((self.0 << (32 - low - width)).cast_signed() >> (32 - width))
    }

    pub fn rd(self) -> u8 {
        self.field(0, 5) as u8
    }

    pub fn rn(self) -> u8 {
        self.field(5, 5) as u8
    }

    pub fn rm(self) -> u8 {
        self.field(16, 5) as u8
    }

    /// What `adr` or `adrp` at this address gives.
    pub fn relative_address(self, address: ElfAddress) -> Option<u64> {
        let offset = self.signed(5, 19) * 4 + i64::from(self.field(29, 2));
        let (base, scale) = if self.bit(31) { (address.0 & !0xfff, 4096) } else { (address.0, 1) };
        self.is(0x1f00_0000, 0x1000_0000).then(|| base.wrapping_add_signed(offset * scale))
    }

    /// The immediate of `add`, `sub` and `cmp`.
    pub fn arithmetic_immediate(self) -> u64 {
        u64::from(self.field(10, 12)) << (12 * self.field(22, 1))
    }
}
