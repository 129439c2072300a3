//! What the loader reads: exported symbols and relocations. Found without section headers where there are none.

use std::sync::OnceLock;

use object::read::elf::{GnuHashTable, HashTable};
use object::{LittleEndian as LE, elf};
use rustc_hash::FxHashMap;

use super::file::{ElfFile, records};
use super::symbols::Table;

type Relocation = elf::Rela64<LE>;

/// What the loader puts in a slot of the global offset table.
#[derive(Clone, Copy)]
pub enum Slot {
    /// The symbol with this index in the dynamic table.
    Import(u32),
    /// Whatever the ifunc resolver at this address returns.
    Resolved(u64),
}

pub struct Dynamic<'a> {
    file: &'a ElfFile,
    pub symbols: Table<'a>,
    pub slots: FxHashMap<u64, Slot>,
    relocations: &'a [Relocation],
    /// Slot and value, sorted. Large libraries have hundreds of thousands, and most functions need none.
    relative: OnceLock<Vec<(u64, u64)>>,
}

impl<'a> Dynamic<'a> {
    pub fn read(file: &'a ElfFile) -> Self {
        let tags = Tags::read(file);
        let relocations: &[Relocation] = records(tags.sized(elf::DT_RELA, elf::DT_RELASZ));
        let for_stubs = match tags.sized(elf::DT_JMPREL, elf::DT_PLTRELSZ) {
            // A static program has no dynamic table, and applies its ifuncs' relocations itself.
            [] => file.section(".rela.plt").or(file.section(".rela.dyn")).map_or(&[][..], |section| file.raw(section)),
            bytes => bytes,
        };
        let leading_relative = tags.value(elf::DT_RELACOUNT).unwrap_or(0) as usize;
        let types = &file.arch.properties().relocations;
        let slots = (relocations.iter().skip(leading_relative).chain(records(for_stubs)))
            .filter_map(|relocation| {
                let slot = match relocation.r_type(LE, false) {
                    kind if types.import.contains(&kind) => Slot::Import(relocation.r_sym(LE, false)),
                    kind if kind == types.indirect => Slot::Resolved(relocation.r_addend.get(LE) as u64),
                    _ => return None,
                };
                Some((relocation.r_offset.get(LE), slot))
            })
            .collect();
        let mut symbols = Table::in_section(file, elf::SHT_DYNSYM).or_else(|| tags.symbols()).unwrap_or_default();
        symbols.versions = records(tags.pointed(elf::DT_VERSYM).unwrap_or_default());
        Self { file, symbols, slots, relocations, relative: OnceLock::new() }
    }

    /// The pointer that the loader leaves at an address. Packed (RELR) relocations keep their value in the file,
    /// while lld leaves zero there for the others.
    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        let relative = self.relative.get_or_init(|| {
            let mut relative: Vec<_> = (self.relocations.iter())
                .filter(|entry| entry.r_type(LE, false) == self.file.arch.properties().relocations.relative)
                .map(|entry| (entry.r_offset.get(LE), entry.r_addend.get(LE) as u64))
                .collect();
            relative.sort_unstable();
            relative
        });
        match relative.binary_search_by_key(&address, |&(slot, _)| slot) {
            Ok(found) => Some(relative[found].1),
            Err(_) => self.file.bytes_at(address)?.first_chunk().map(|bytes| u64::from_le_bytes(*bytes)),
        }
    }
}

pub fn has_text_relocations(file: &ElfFile) -> bool {
    let tags = Tags::read(file);
    tags.value(elf::DT_TEXTREL).is_some()
        || tags.value(elf::DT_FLAGS).is_some_and(|flags| flags & elf::DF_TEXTREL.0 != 0)
}

struct Tags<'a> {
    file: &'a ElfFile,
    entries: &'a [elf::Dyn64<LE>],
}

impl<'a> Tags<'a> {
    fn read(file: &'a ElfFile) -> Self {
        let bytes = file.program(elf::PT_DYNAMIC).and_then(|span| file.bytes_in(&span));
        Self { file, entries: records(bytes.unwrap_or_default()) }
    }

    fn value(&self, tag: elf::DynamicTag) -> Option<u64> {
        let mut entries = self.entries.iter().take_while(|entry| entry.d_tag.get(LE) != elf::DT_NULL);
        entries.find(|entry| entry.d_tag.get(LE) == tag).map(|entry| entry.d_val.get(LE))
    }

    fn pointed(&self, tag: elf::DynamicTag) -> Option<&'a [u8]> {
        self.file.bytes_at(self.value(tag)?)
    }

    fn sized(&self, start: elf::DynamicTag, size: elf::DynamicTag) -> &'a [u8] {
        self.pointed(start).and_then(|bytes| bytes.get(..self.value(size)? as usize)).unwrap_or_default()
    }

    /// No tag gives the number of symbols: only the hash tables do, and GNU's omits it when nothing is exported.
    fn symbols(&self) -> Option<Table<'a>> {
        type Header = elf::FileHeader64<LE>;
        let by_gnu_hash = || {
            let table = GnuHashTable::<Header>::parse(LE, self.pointed(elf::DT_GNU_HASH)?).ok()?;
            table.symbol_table_length(LE)
        };
        let by_hash = || Some(HashTable::<Header>::parse(LE, self.pointed(elf::DT_HASH)?).ok()?.symbol_table_length());
        let entries = records(self.pointed(elf::DT_SYMTAB)?);
        let count = by_hash().or_else(by_gnu_hash).unwrap_or(0) as usize;
        Some(Table { entries, count, strings: self.sized(elf::DT_STRTAB, elf::DT_STRSZ), versions: &[] })
    }
}
