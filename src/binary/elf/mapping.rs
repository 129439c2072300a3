//! A file's bytes, mapped so that only the pages that are read cost memory.
#![allow(unsafe_code)]

use std::fs::File;

pub fn map(file: &File) -> std::io::Result<memmap2::Mmap> {
    // SAFETY: the map is read-only, and sound while no one writes to the file. Linkers and package managers put a
    // new file in the old one's place, which leaves the mapped one as it was.
    unsafe { memmap2::Mmap::map(file) }
}
