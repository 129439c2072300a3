//! The ELF objects that a JIT compiler shows to debuggers. It has written the addresses of their sections into them.

use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SymbolKind};

use super::DebugSections;

/// Each sampled function of an object is stored with all of that object's DWARF.
const MOST_DEBUG_BYTES: u64 = 4 << 20;

/// Each with its name, address and size.
pub fn functions_of_jit_object(bytes: &[u8]) -> Vec<(String, u64, u64)> {
    let Ok(file) = ElfFile64::<Endianness>::parse(bytes) else { return Vec::new() };
    let functions = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    functions
        .filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), address_of(&file, &symbol)?, symbol.size())))
        .collect()
}

/// `None` unless all of it can be used.
pub fn debug_sections_of_jit_object(bytes: &[u8]) -> Option<DebugSections> {
    let file = ElfFile64::<Endianness>::parse(bytes).ok()?;
    let is_wanted = |name: &str| name.starts_with(".debug_") && name != ".debug_frame";
    let sections = || file.sections().filter(|section| section.name().is_ok_and(is_wanted));
    let size = sections().fold(0, |sum, section| section.size().saturating_add(sum));
    let named = sections().map(|section| Some((section.name().ok()?.to_owned(), relocated(&file, &section)?)));
    (size <= MOST_DEBUG_BYTES).then(|| named.collect())?
}

/// A symbol in a section of DWARF stands for its offset there, even if that section was loaded.
fn address_of(file: &ElfFile64<Endianness>, symbol: &ElfSymbol64<Endianness>) -> Option<u64> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let is_relative = file.kind() == object::ObjectKind::Relocatable && !section.name().ok()?.starts_with(".debug_");
    symbol.address().checked_add(if is_relative { section.address() } else { 0 })
}

fn relocated(file: &ElfFile64<Endianness>, section: &ElfSection64<Endianness>) -> Option<Vec<u8>> {
    let mut bytes = section.data().ok()?.to_vec();
    // The others locate thread-local variables.
    for (offset, relocation) in section.relocations().filter(|(_, one)| one.kind() == RelocationKind::Absolute) {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        let address = address_of(file, &file.symbol_by_index(index).ok()?).unwrap_or(0);
        let (value, width) = (address.wrapping_add_signed(relocation.addend()), usize::from(relocation.size() / 8));
        bytes.get_mut(offset as usize..)?.get_mut(..width)?.copy_from_slice(value.to_le_bytes().get(..width)?);
    }
    Some(bytes)
}
