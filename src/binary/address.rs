//! The two address spaces of an ELF file. They differ under lld and mold, and for any `-no-pie` executable.

use serde::{Deserialize, Serialize};

/// An address as the file's own symbols and DWARF give it, before the loader moves the file.
///
/// Packed, which nearly halves the size of an instruction: a large report holds millions of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[repr(Rust, packed)]
#[serde(transparent)]
pub struct ElfAddress(pub u64);

/// A position in the file: what a memory map turns a process's address into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FileOffset(pub u64);

impl Serialize for ElfAddress {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.0)
    }
}

impl std::fmt::Display for ElfAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#x}", { self.0 })
    }
}
