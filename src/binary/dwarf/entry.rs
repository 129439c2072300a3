//! One debugging information entry, and the attributes that it inherits from those it refers to.

use gimli::{AttributeValue, DwAt, DwTag, UnitOffset};

use super::units::{Unit, Units};
use super::{Slice, Value};
use crate::binary::SourcePath;
use crate::binary::elf::Span;

/// Real chains have three or four links; a corrupt one may be a cycle.
const LONGEST_CHAIN: usize = 16;

#[derive(Clone, Copy)]
pub struct Entry<'u, 'a> {
    pub units: &'u Units<'a>,
    pub unit: &'u Unit<'a>,
    pub offset: UnitOffset,
}

/// What is known of a function or type from its entry, its abstract origin and its declaration.
pub struct Description<'u, 'a> {
    pub name: Option<Slice<'a>>,
    pub linkage_name: Option<Slice<'a>>,
    pub file: Option<&'u SourcePath>,
    pub line: Option<u32>,
    /// The end of the chain, which is the entry that stands within its class or namespace.
    pub first_declaration: Entry<'u, 'a>,
}

impl<'u, 'a> Entry<'u, 'a> {
    pub fn at(self, offset: UnitOffset) -> Self {
        Self { offset, ..self }
    }

    pub fn root(self) -> Self {
        self.at(self.unit.root_offset())
    }

    /// Tells entries apart across units and files.
    pub fn identity(self) -> (usize, usize) {
        (std::ptr::from_ref(self.unit).addr(), self.offset.0)
    }

    fn each_attribute(self, mut visit: impl FnMut(DwAt, Value<'a>)) -> Option<()> {
        let mut entries = self.unit.raw.entries_raw(Some(self.offset)).ok()?;
        for &specification in entries.read_abbreviation().ok()??.attributes() {
            visit(specification.name(), entries.read_attribute(specification).ok()?.value());
        }
        Some(())
    }

    pub fn attribute(self, wanted: DwAt) -> Option<Value<'a>> {
        let mut found = None;
        self.each_attribute(|name, value| {
            if name == wanted {
                found = Some(value);
            }
        });
        found
    }

    pub fn text(self, value: Value<'a>) -> Option<Slice<'a>> {
        self.units.dwarf.attr_string(&self.unit.raw, value).ok()
    }

    pub fn file(self, value: Value<'a>) -> Option<&'u SourcePath> {
        let AttributeValue::FileIndex(number) = value else { return None };
        self.unit.files(&self.units.dwarf).get(number as usize)?.as_ref()
    }

    pub fn follow(self, reference: Value<'a>) -> Option<Self> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(self.at(offset)),
            AttributeValue::DebugInfoRef(offset) => self.units.entry_at(offset),
            AttributeValue::DebugInfoRefSup(offset) => self.units.supplement.as_ref()?.entry_at(offset),
            _ => None,
        }
    }

    pub fn parent(self) -> Option<(DwTag, Self)> {
        self.unit.outline().parent_of(self.offset).map(|parent| (parent.tag, self.at(parent.offset)))
    }

    /// The language of the entry's unit.
    pub fn language(self) -> Option<gimli::DwLang> {
        match self.root().attribute(gimli::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    /// The entry, then its abstract origin, then that one's declaration.
    pub fn chain(self) -> impl Iterator<Item = Self> {
        let next = |entry: &Self| {
            let reference = entry.attribute(gimli::DW_AT_abstract_origin);
            entry.follow(reference.or_else(|| entry.attribute(gimli::DW_AT_specification))?)
        };
        std::iter::successors(Some(self), next).take(LONGEST_CHAIN)
    }

    /// The nearest value wins, so that a method is placed at its definition, not in its class. File and line are
    /// inherited apart, since gcc repeats only the one that differs.
    pub fn describe(self) -> Description<'u, 'a> {
        let mut found = Description { name: None, linkage_name: None, file: None, line: None, first_declaration: self };
        let mut next = Some(self);
        for _ in 0..LONGEST_CHAIN {
            let Some(entry) = next.take() else { break };
            found.first_declaration = entry;
            entry.each_attribute(|name, value| match name {
                gimli::DW_AT_name => found.name = found.name.or_else(|| entry.text(value)),
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    found.linkage_name = found.linkage_name.or_else(|| entry.text(value));
                }
                gimli::DW_AT_decl_file => found.file = found.file.or_else(|| entry.file(value)),
                gimli::DW_AT_decl_line => found.line = found.line.or_else(|| line_number(value)),
                gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => next = entry.follow(value),
                _ => {}
            });
        }
        found
    }

    /// The addresses of the entry's code.
    pub fn spans(self) -> gimli::Result<Vec<Span>> {
        let mut ranges = self.units.dwarf.die_ranges(&self.unit.raw, &self.unit.raw.entry(self.offset)?)?;
        let mut spans = Vec::new();
        while let Some(range) = ranges.next()? {
            spans.push(range.begin..range.end);
        }
        Ok(spans)
    }
}

pub fn line_number(value: Value) -> Option<u32> {
    u32::try_from(value.udata_value()?).ok().filter(|&line| line != 0)
}
