//! A file as the loader sees it, for those who change its code in memory.

use std::fs::File;
use std::ops::Range;

use object::{LittleEndian, elf};

use super::elf::{ElfFile, Segment, Table, has_text_relocations};
use super::{BinaryError, CodePart, ElfAddress};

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

    /// With its data.
    pub fn span(&self) -> Range<u64> {
        self.0.loaded_span()
    }

    pub fn function(&self, name: &str) -> Option<ElfAddress> {
        self.function_span(name).map(|span| ElfAddress(span.start))
    }

    pub fn variable(&self, name: &str) -> Option<ElfAddress> {
        let mut tables =
            [elf::SHT_DYNSYM, elf::SHT_SYMTAB].into_iter().flat_map(|kind| Table::in_section(&self.0, kind));
        tables.find_map(|table| {
            let mut variables = (0..table.count as u32).filter_map(|index| Some((index, table.variable(index)?)));
            variables
                .find(|&(index, _)| table.name(index) == Some(name.as_bytes()))
                .map(|(_, address)| ElfAddress(address))
        })
    }

    pub fn function_code(&self, name: &str) -> Option<CodePart> {
        let span = self.function_span(name)?;
        Some(CodePart { address: ElfAddress(span.start), bytes: self.0.bytes_in(&span)?.to_vec() })
    }

    fn function_span(&self, name: &str) -> Option<Range<u64>> {
        let mut tables =
            [elf::SHT_DYNSYM, elf::SHT_SYMTAB].into_iter().flat_map(|kind| Table::in_section(&self.0, kind));
        tables.find_map(|table| {
            let mut named = (0..table.count as u32).filter(|&index| table.name(index) == Some(name.as_bytes()));
            named.find_map(|index| {
                let start = table.function(index)?;
                Some(start..start.saturating_add(table.entries[index as usize].st_size.get(LittleEndian)))
            })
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
