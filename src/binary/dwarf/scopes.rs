//! Gathers one function's tree of inlined calls and its rows into tables of its own.

use std::sync::Arc;

use gimli::DebuggingInformationEntry;
use rustc_hash::FxHashMap;

use super::entry::{Entry, line_number};
use super::routines::Routines;
use crate::binary::debug_info::{DebugInfo, FileLine, Routine, Row, Scope};
use crate::binary::elf::Span;
use crate::binary::{ElfAddress, SourcePath};

#[derive(Default)]
pub struct Builder {
    info: DebugInfo,
    /// Keyed by where a unit's table holds the path, which saves comparing text for every row.
    files: FxHashMap<usize, u32>,
    routines: FxHashMap<(usize, usize), u32>,
}

impl Builder {
    pub fn finish(self) -> DebugInfo {
        self.info
    }

    /// `unit` is the root entry of the unit that was compiled.
    pub fn set_compilation(&mut self, unit: Entry, options: Option<Arc<str>>) {
        (self.info.language, self.info.options) = (unit.language().map(|language| language.0), options);
        let name = unit.attribute(gimli::DW_AT_name).and_then(|name| unit.text(name));
        self.info.unit = name.and_then(|name| Some(name.to_string_lossy().rsplit('/').next()?.into()));
    }

    /// Takes rows whose file numbers index `files`.
    pub fn add_rows(&mut self, mut rows: Vec<Row>, files: &[Option<SourcePath>]) {
        for row in &mut rows {
            row.place =
                row.place.and_then(|FileLine(file, line)| Some(self.place(files.get(file as usize)?.as_ref()?, line)));
        }
        self.info.rows = rows;
    }

    fn place(&mut self, path: &SourcePath, line: u32) -> FileLine {
        let known = &mut self.info.files;
        let file = self.files.entry(std::ptr::from_ref(path).addr()).or_insert_with(|| {
            let shown = path.display();
            let is_same = |other: &SourcePath| other.has_name_of(path) && other.display() == shown;
            let index = known.iter().position(is_same).unwrap_or_else(|| {
                known.push(path.clone());
                known.len() - 1
            });
            known[index].md5 = known[index].md5.or(path.md5);
            index as u32
        });
        FileLine(*file, line)
    }

    fn routine<'u, 'a>(&mut self, entry: Entry<'u, 'a>, routines: &mut Routines<'u, 'a>) -> u32 {
        if let Some(&index) = self.routines.get(&entry.identity()) {
            return index;
        }
        let (identity, index) = (routines.identify(entry), self.info.routines.len());
        self.routines.insert(entry.identity(), index as u32);
        let declared = identity.declared.map(|(path, line)| self.place(path, line));
        self.info.routines.push(Routine { name: identity.name, declared, outlined_from: None });
        self.info.routines[index].outlined_from = identity.outlined_from.map(|source| self.routine(source, routines));
        index as u32
    }

    pub fn add_scopes<'u, 'a>(
        &mut self,
        function: Entry<'u, 'a>,
        routines: &mut Routines<'u, 'a>,
    ) -> gimli::Result<()> {
        self.info.crate_folder = routines.crate_folder.clone();
        let routine = self.routine(function, routines);
        let mut scopes = vec![Scope { parent: None, routine, called_at: None }];
        let mut covered: Vec<(Span, u32)> = function.spans()?.into_iter().map(|span| (span, 0)).collect();

        let mut entries = function.unit.raw.entries_raw(Some(function.offset))?;
        let mut call = DebuggingInformationEntry::null();
        entries.read_entry(&mut call)?;
        // The scopes around the current entry, with their depths; none for a nested function, which has its own code.
        let mut open: Vec<(isize, Option<u32>)> = vec![(0, Some(0))];
        while entries.next_depth() > 0 && !entries.is_empty() {
            let depth = entries.next_depth();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            while open.pop_if(|(level, _)| *level >= depth).is_some() {}
            let parent = open.last().and_then(|&(_, scope)| scope);
            if abbreviation.tag() != gimli::DW_TAG_inlined_subroutine || parent.is_none() {
                entries.skip_attributes(abbreviation.attributes())?;
                if abbreviation.tag() == gimli::DW_TAG_subprogram {
                    open.push((depth, None));
                }
                continue;
            }
            entries.read_attributes(abbreviation.attributes(), &mut call.attrs)?;
            let index = scopes.len() as u32;
            open.push((depth, Some(index)));
            let mut ranges = function.units.dwarf.die_ranges(&function.unit.raw, &call)?;
            while let Some(range) = ranges.next()? {
                covered.push((range.begin..range.end, index));
            }
            let routine = match call.attr_value(gimli::DW_AT_abstract_origin).and_then(|origin| function.follow(origin))
            {
                Some(origin) => self.routine(origin, routines),
                None => {
                    self.info.routines.push(Routine::default());
                    self.info.routines.len() as u32 - 1
                }
            };
            let file = call.attr_value(gimli::DW_AT_call_file).and_then(|file| function.file(file));
            let line = call.attr_value(gimli::DW_AT_call_line).and_then(line_number);
            scopes.push(Scope {
                parent,
                routine,
                called_at: file.zip(line).map(|(file, line)| self.place(file, line)),
            });
        }
        (self.info.scopes, self.info.spans) = (scopes, innermost(&covered));
        Ok(())
    }
}

/// Flattens ranges that are listed with outer scopes first. What none covers is the function's own.
fn innermost(covered: &[(Span, u32)]) -> Vec<(ElfAddress, u32)> {
    let mut spans: Vec<_> =
        covered.iter().flat_map(|(span, _)| [span.start, span.end]).map(|edge| (ElfAddress(edge), 0)).collect();
    spans.sort_unstable();
    spans.dedup();
    for (span, scope) in covered {
        let from = spans.partition_point(|(edge, _)| edge.0 < span.start);
        spans[from..].iter_mut().take_while(|(edge, _)| edge.0 < span.end).for_each(|(_, inner)| *inner = *scope);
    }
    spans.dedup_by_key(|&mut (_, scope)| scope);
    spans
}
