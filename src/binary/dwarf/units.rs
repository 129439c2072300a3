//! The units of one file, each parsed when it is first needed and shared by all threads from then on: under LTO and
//! dwz, one unit's functions are described in others.

use std::path::PathBuf;
use std::sync::OnceLock;

use gimli::{DebugInfoOffset, Dwarf, UnitHeader, UnitOffset};

use super::entry::Entry;
use super::outline::Outline;
use super::{Slice, as_path};
use crate::binary::SourcePath;

pub struct Units<'a> {
    pub dwarf: Dwarf<Slice<'a>>,
    headers: Vec<UnitHeader<Slice<'a>>>,
    parsed: Vec<OnceLock<gimli::Result<Box<Unit<'a>>>>>,
    pub supplement: Option<Box<Units<'a>>>,
    /// What ended the list of units early.
    pub damage: Option<gimli::Error>,
}

pub struct Unit<'a> {
    pub raw: gimli::Unit<Slice<'a>>,
    outline: OnceLock<Outline>,
    files: OnceLock<Vec<Option<SourcePath>>>,
}

impl<'a> Units<'a> {
    pub fn new(dwarf: Dwarf<Slice<'a>>, supplement: Option<Units<'a>>) -> Self {
        let (mut headers, mut remaining) = (Vec::new(), dwarf.units());
        let damage = loop {
            match remaining.next() {
                Ok(Some(header)) => headers.push(header),
                end => break end.err(),
            }
        };
        let parsed = headers.iter().map(|_| OnceLock::new()).collect();
        Self { dwarf, headers, parsed, supplement: supplement.map(Box::new), damage }
    }

    pub fn count(&self) -> usize {
        self.headers.len()
    }

    /// Parses a unit's first entry without keeping it.
    pub fn peek(&self, index: usize) -> gimli::Result<gimli::Unit<Slice<'a>>> {
        self.dwarf.unit(self.headers[index])
    }

    pub fn get(&self, index: usize) -> gimli::Result<&Unit<'a>> {
        let parse = || Ok(Box::new(Unit { raw: self.peek(index)?, outline: OnceLock::new(), files: OnceLock::new() }));
        self.parsed[index].get_or_init(parse).as_deref().map_err(|error| *error)
    }

    /// Sets a split unit, whose addresses and file table are those of its skeleton.
    pub fn adopt(&mut self, index: usize, raw: gimli::Unit<Slice<'a>>, files: Vec<Option<SourcePath>>) {
        self.parsed[index] = Ok(Box::new(Unit { raw, outline: OnceLock::new(), files: files.into() })).into();
    }

    pub fn index_of(&self, offset: DebugInfoOffset) -> Option<usize> {
        self.headers.partition_point(|header| header.offset().0 <= offset.0).checked_sub(1)
    }

    pub fn entry_at(&self, offset: DebugInfoOffset) -> Option<Entry<'_, 'a>> {
        let unit = self.get(self.index_of(offset)?).ok()?;
        Some(Entry { units: self, unit, offset: offset.to_unit_offset(&unit.raw.header)? })
    }

    pub fn root(&self, index: usize) -> gimli::Result<Entry<'_, 'a>> {
        let unit = self.get(index)?;
        Ok(Entry { units: self, unit, offset: unit.root_offset() })
    }
}

impl<'a> Unit<'a> {
    pub fn root_offset(&self) -> UnitOffset {
        self.raw.header.root_offset()
    }

    pub fn outline(&self) -> &Outline {
        self.outline.get_or_init(|| Outline::scan(&self.raw))
    }

    /// Indexed by DWARF's file numbers, which start at 1 before version 5.
    pub fn files(&self, dwarf: &Dwarf<Slice<'a>>) -> &[Option<SourcePath>] {
        self.files.get_or_init(|| {
            let Some(header) = self.raw.line_program.as_ref().map(|program| program.header()) else {
                return Vec::new();
            };
            let text = |value| dwarf.attr_string(&self.raw, value).ok().map(as_path);
            let file = |number| {
                let file = header.file(number).filter(|_| number > 0 || header.version() >= 5)?;
                let mut path = PathBuf::from(self.raw.comp_dir.map_or("".as_ref(), as_path));
                // Directory 0 is the compilation's own, which if relative must not be joined to itself.
                if file.directory_index() != 0 || self.raw.comp_dir.is_none() {
                    path.extend(file.directory(header).and_then(text));
                }
                path.push(text(file.path_name())?);
                let md5 = Some(*file.md5()).filter(|md5| header.file_has_md5() && *md5 != [0; 16]);
                Some(SourcePath::new(&path, md5))
            };
            (0..=header.file_names().len() as u64).map(file).collect()
        })
    }
}
