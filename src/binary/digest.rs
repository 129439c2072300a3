//! Whether two builds gave the same program.

use std::fs::File;
use std::path::Path;

use md5::{Digest, Md5};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ReadCache, elf};

/// Of the code and data that a program or a shared library loads. The build id is left out, since it covers the debug
/// information too, and so the compiler's flags. `None` for any other file.
pub fn loaded_digest(path: &Path) -> Option<Vec<u8>> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let file =
        ElfFile64::<LittleEndian, _>::parse(&cache).ok().filter(|file| file.kind() != ObjectKind::Relocatable)?;
    let mut digest = Md5::new();
    for section in file.sections().filter(|section| section.name() != Ok(".note.gnu.build-id")) {
        if section.elf_section_header().sh_flags(LittleEndian).0 & elf::SHF_ALLOC.0 != 0 {
            digest.update([section.address(), section.size()].map(u64::to_le_bytes).as_flattened());
            digest.update(section.data().ok()?);
        }
    }
    Some(digest.finalize().to_vec())
}
