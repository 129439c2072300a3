//! A file as the loader sees it, for those who change its code in memory.

use std::fs::File;

use object::elf;

use super::elf::{ElfFile, Segment, Table, has_text_relocations};
use super::{BinaryError, ElfAddress};

pub struct Loadable(ElfFile);

impl Loadable {
    pub fn open(file: &File) -> Result<Self, BinaryError> {
        let file = ElfFile::map(file)?;
        file.require_runnable()?;
        Ok(Self(file))
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.0.build_id()
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0.segments
    }

    /// The bytes from an address to the end of its segment.
    pub fn bytes_at(&self, address: ElfAddress) -> &[u8] {
        self.0.bytes_at(address.0).unwrap_or_default()
    }

    /// Everywhere that instructions may be.
    pub fn code(&self) -> Vec<(ElfAddress, &[u8])> {
        self.0.code().iter().filter_map(|span| Some((ElfAddress(span.start), self.0.bytes_in(span)?))).collect()
    }

    pub fn function(&self, name: &str) -> Option<ElfAddress> {
        let mut tables =
            [elf::SHT_DYNSYM, elf::SHT_SYMTAB].into_iter().flat_map(|kind| Table::in_section(&self.0, kind));
        tables.find_map(|table| {
            let named = (0..table.count as u32).filter(|&index| table.name(index) == Some(name.as_bytes()));
            named.filter_map(|index| table.function(index)).map(ElfAddress).next()
        })
    }

    /// Whether the loader writes into its code.
    pub fn has_text_relocations(&self) -> bool {
        has_text_relocations(&self.0)
    }

    pub fn is_go(&self) -> bool {
        self.0.section(".go.buildinfo").is_some()
    }
}
