//! The DWARF sections of one file, uncompressed.

use std::borrow::Cow;
use std::convert::Infallible;

use gimli::{Dwarf, LittleEndian, SectionId};
use rayon::prelude::*;

use super::Slice;
use crate::binary::elf::ElfFile;

/// Variables' locations and macros are often half of the bytes, and are never read.
const NEEDED: [SectionId; 11] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugCuIndex,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStrOffsets,
    SectionId::DebugStr,
];

/// A package's index must find these too, though nothing reads them.
const INDEXED: [SectionId; 4] =
    [SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugMacinfo, SectionId::DebugMacro];

pub struct Sections<'a> {
    loaded: Vec<(SectionId, Cow<'a, [u8]>)>,
}

impl<'a> Sections<'a> {
    pub fn load(file: &'a ElfFile) -> Result<Self, String> {
        NEEDED
            .par_iter()
            .filter_map(|&id| read(file, id, id.name()))
            .collect::<Result<_, _>>()
            .map(|loaded| Self { loaded })
    }

    /// Those of a `.dwo` or `.dwp` file. Each is read by one of many threads, so not in parallel.
    pub fn load_split(file: &'a ElfFile) -> Result<Self, String> {
        NEEDED
            .iter()
            .chain(&INDEXED)
            .filter_map(|&id| read(file, id, id.dwo_name()?))
            .collect::<Result<_, _>>()
            .map(|loaded| Self { loaded })
    }

    pub(super) fn get(&self, id: SectionId) -> Slice<'_> {
        let found = self.loaded.iter().find(|(loaded, _)| *loaded == id);
        Slice::new(found.map_or(&[], |(_, bytes)| bytes), LittleEndian)
    }

    pub(super) fn dwarf(&self) -> Dwarf<Slice<'_>> {
        let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(self.get(id)));
        dwarf
    }
}

type Loaded<'a> = (SectionId, Cow<'a, [u8]>);

fn read<'a>(file: &'a ElfFile, id: SectionId, name: &str) -> Option<Result<Loaded<'a>, String>> {
    // gcc's -fdebug-types-section gives each type unit of a `.dwo` file a section of the same name, ahead of the code's.
    let section = file.sections.iter().rfind(|section| section.name == name).or_else(|| file.debug_section(name))?;
    Some(file.uncompressed(section).map(|bytes| (id, bytes)))
}
