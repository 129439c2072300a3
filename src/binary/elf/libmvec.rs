//! Which functions of the maths library have vector versions. That depends on glibc's version and the architecture.

use std::collections::BTreeSet;
use std::path::Path;

use object::elf;

use super::{ElfFile, Table};
use crate::binary::Library;

/// For glibc's `libm`, the functions that the `libmvec` beside it has. `None` for any other module, and if `path`
/// leads elsewhere than it did for the program, as outside its container.
pub fn vector_maths(module: &ElfFile, path: &Path) -> Option<BTreeSet<String>> {
    let name = path.file_name()?.to_str()?;
    let is_libm = Library::of(name) == Some(Library::Libm);
    if !is_libm || ElfFile::open(path).ok()?.build_id() != module.build_id() {
        return None;
    }
    let Ok(library) = ElfFile::open(&path.with_file_name("libmvec.so.1")) else { return Some(BTreeSet::new()) };
    let table = Table::in_section(&library, elf::SHT_DYNSYM)?;
    let names = (0..table.count as u32).filter_map(|index| str::from_utf8(table.name(index)?).ok());
    // As `_ZGVdN4v_exp`.
    Some(names.filter_map(|name| Some(name.strip_prefix("_ZGV")?.split_once('_')?.1.to_owned())).collect())
}
