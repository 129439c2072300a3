//! Sorts the wanted functions by unit, and reads each unit once for all of them.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use gimli::UnitOffset;
use rayon::prelude::*;

use super::entry::Entry;
use super::outline::Outline;
use super::routines::Routines;
use super::scopes::Builder;
use super::units::Units;
use super::{Sections, lines, split, variables};
use crate::binary::elf::{DebugFiles, Extent, Layout, Span};
use crate::binary::{DebugInfo, ElfAddress, Gap, Variable};

pub struct Reader<'a> {
    units: Units<'a>,
    layout: &'a Layout<'a>,
    packages: &'a [Sections<'a>],
    places: &'a DebugFiles,
    /// The options that the module records outside DWARF.
    command_line: Option<String>,
    /// The unmangled names of all functions that the units define. `None` if some unit does not tell.
    defined: OnceLock<Option<BTreeSet<&'a [u8]>>>,
}

impl<'a> Reader<'a> {
    pub fn new(
        sections: &'a Sections,
        supplement: Option<&'a Sections>,
        packages: &'a [Sections<'a>],
        places: &'a DebugFiles,
        layout: &'a Layout<'a>,
        command_line: Option<String>,
    ) -> Self {
        let mut dwarf = sections.dwarf();
        dwarf.sup = supplement.map(|sections| Arc::new(sections.dwarf()));
        let units = Units::new(dwarf, supplement.map(|sections| Units::new(sections.dwarf(), None)));
        Self { units, layout, packages, places, command_line, defined: OnceLock::new() }
    }

    pub fn damage(&self) -> Option<Gap> {
        self.units.damage.map(corrupt)
    }

    /// The unit of each function, for functions in address order. Several units may claim an inline function of
    /// which the linker kept one copy, and that copy is the first unit's.
    pub fn units_of(&self, functions: &[Extent]) -> Vec<Option<usize>> {
        let mut ranges = self.listed_ranges();
        // clang lists no ranges, and may be linked with objects that do.
        ranges.par_iter_mut().enumerate().filter(|(_, spans)| spans.is_empty()).for_each(|(unit, spans)| {
            *spans = self.own_ranges(unit).unwrap_or_default();
        });
        let mut owners = vec![None; functions.len()];
        for (unit, spans) in ranges.iter().enumerate() {
            for span in spans.iter().filter(|span| self.layout.is_code(span.start)) {
                for owner in &mut owners[starting_in(functions, span, |extent| extent)] {
                    owner.get_or_insert(unit);
                }
            }
        }
        owners
    }

    /// Whether the source defines a function of this unmangled name, as it does not for an alias. The first call passes
    /// over all units, since a linker leaves no sign of where a function that it folded came from.
    pub fn defines(&self, name: &str) -> Option<bool> {
        Some(self.defined.get_or_init(|| self.definitions()).as_ref()?.contains(name.as_bytes()))
    }

    fn definitions(&self) -> Option<BTreeSet<&'a [u8]>> {
        let mut names = BTreeSet::new();
        for index in 0..self.units.count() {
            let root = self.units.root(index).ok().filter(|root| root.unit.raw.dwo_id.is_none())?;
            let Outline { landmarks, damage: None } = root.unit.outline() else { return None };
            for function in
                landmarks.iter().filter(|entry| entry.tag == gimli::DW_TAG_subprogram && !entry.is_declaration)
            {
                let description = root.at(function.offset).describe();
                let name = description.linkage_name.or(description.name).map(|name| name.slice());
                names.extend(name.filter(|name| !name.starts_with(b"_")));
            }
        }
        Some(names)
    }

    /// It passes over all units, since nothing says which of them has the data at an address.
    pub fn variables(&self, is_wanted: &(dyn Fn(u64) -> bool + Sync)) -> Vec<(ElfAddress, Variable)> {
        let of_unit = |index| {
            let (root, read) = (self.units.root(index).ok()?, |root: Entry| variables::read(root, is_wanted));
            match root.unit.raw.dwo_id {
                Some(id) => split::with_unit(root, id, self.packages, self.places, read).ok(),
                None => Some(read(root)),
            }
        };
        (0..self.units.count()).into_par_iter().filter_map(of_unit).flatten_iter().collect()
    }

    fn listed_ranges(&self) -> Vec<Vec<Span>> {
        let mut ranges = vec![Vec::new(); self.units.count()];
        let mut headers = self.units.dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let Some(unit) = self.units.index_of(header.debug_info_offset()) else { continue };
            let mut entries = header.entries();
            while let Ok(Some(entry)) = entries.next() {
                ranges[unit].push(entry.range().begin..entry.range().end);
            }
        }
        ranges
    }

    fn own_ranges(&self, unit: usize) -> gimli::Result<Vec<Span>> {
        let mut ranges = self.units.dwarf.unit_ranges(&self.units.peek(unit)?)?;
        let mut spans = Vec::new();
        while let Some(range) = ranges.next()? {
            spans.push(range.begin..range.end);
        }
        Ok(spans)
    }

    /// What a unit says of its functions, given in address order, and what could not be read.
    pub fn read(&self, unit: usize, functions: &[&Extent]) -> (Vec<Option<DebugInfo>>, Option<Gap>) {
        let with_rows =
            self.units.root(unit).and_then(|root| Ok((root, lines::read(root.unit, self.layout, functions)?)));
        let (root, rows) = match with_rows {
            Ok(found) => found,
            Err(error) => return (vec![None; functions.len()], Some(corrupt(error))),
        };
        let files = root.unit.files(&self.units.dwarf);
        let mut builders: Vec<Builder> = functions.iter().map(|_| Builder::default()).collect();
        builders.iter_mut().zip(rows).for_each(|(builder, rows)| builder.add_rows(rows, files));

        let mut describe = |root: Entry| self.describe(root, functions, &mut builders).map_err(corrupt);
        let outcome = match root.unit.raw.dwo_id {
            Some(id) => split::with_unit(root, id, self.packages, self.places, describe).flatten(),
            None => describe(root),
        };
        let infos = builders.into_iter().map(|builder| Some(builder.finish()).filter(|info| !info.rows.is_empty()));
        (infos.collect(), outcome.err())
    }

    fn describe(&self, root: Entry, functions: &[&Extent], builders: &mut [Builder]) -> gimli::Result<()> {
        let outline = root.unit.outline();
        let mut entries: Vec<Option<UnitOffset>> = vec![None; functions.len()];
        for landmark in outline.landmarks.iter().filter(|landmark| landmark.has_code) {
            let spans = root.at(landmark.offset).spans().unwrap_or_default();
            for span in spans.iter().filter(|span| self.layout.is_code(span.start)) {
                for entry in &mut entries[starting_in(functions, span, |extent| extent)] {
                    entry.get_or_insert(landmark.offset);
                }
            }
        }
        let mut routines = Routines::new(root);
        let own_options = self.options(root);
        for (builder, offset) in builders.iter_mut().zip(entries) {
            let function = offset.map(|offset| root.at(offset));
            // Under gcc's LTO the code is in a unit of the link step, and refers to the one that was compiled.
            let compiled = function.and_then(|function| function.chain().nth(1)).map(Entry::root);
            let compiled = compiled.filter(|other| other.identity() != root.identity());
            match compiled.and_then(|other| Some((other, self.options(other)?))) {
                Some((other, options)) => builder.set_compilation(other, Some(options)),
                None => builder.set_compilation(root, own_options.clone()),
            }
            if let Some(function) = function {
                builder.add_scopes(function, &mut routines)?;
            }
        }
        outline.damage.map_or(Ok(()), Err)
    }

    fn options(&self, root: Entry) -> Option<Arc<str>> {
        let text = |name| Some(root.text(root.attribute(name)?)?.to_string_lossy());
        let producer = text(gimli::DW_AT_producer)?;
        let recorded = self.command_line.as_deref().filter(|_| !producer.contains(" -"));
        let options = match text(gimli::DW_AT_APPLE_flags).as_deref().or(recorded) {
            Some(flags) => format!("{producer} {flags}").into(),
            None => producer,
        };
        Some(crate::secrets::mask_text(&options).into())
    }
}

/// The indices of the functions whose entry lies in a range.
fn starting_in<T>(functions: &[T], span: &Span, extent: impl Fn(&T) -> &Extent) -> std::ops::Range<usize> {
    let before = |address| functions.partition_point(|function| extent(function).body.start < address);
    before(span.start)..before(span.end.max(span.start))
}

fn corrupt(error: gimli::Error) -> Gap {
    Gap::Corrupt(format!("DWARF: {error}"))
}
