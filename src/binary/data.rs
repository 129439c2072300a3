//! What names a module's data: the variable at an address, and the source of the calls that allocate.

use std::collections::BTreeMap;

use object::read::elf::Sym;
use object::{LittleEndian as LE, elf};

use super::dwarf::Reader;
use super::elf::{Extent, Span, Table};
use super::extraction::without_aliases;
use super::module::by_unit;
use super::source_path::{is_package, is_system};
use super::{DebugInfo, Detail, ElfAddress, Frame, FunctionCode, MachineCode, Module, Name, SourceLine, is_listed};

/// The functions of C++ and Rust that lead to the C library's allocator, for code without lines.
const STANDARD_FUNCTIONS: &str = "operator*new* std::* __gnu_cxx::* alloc::* <alloc::* <*alloc::* core::* <core::* \
                                  <std::* hashbrown::* __rust* __rdl_*";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The bare identifier.
    pub name: String,
    pub declared: Option<SourceLine>,
}

impl Module {
    /// For each address, the variable that holds it. A compiler's own constants have none.
    pub fn variables_at(&self, addresses: &[ElfAddress], detail: Detail) -> Vec<Option<Variable>> {
        let mut objects: Vec<(Span, &[u8])> = self.symbol_tables(detail).into_iter().flat_map(objects_of).collect();
        // Of aliases the plainest comes last, where the search ends.
        objects.sort_by_key(|(span, name)| (span.start, span.end, std::cmp::Reverse(name.len())));
        let holder = |address: &ElfAddress| {
            let before = &objects[..objects.partition_point(|(span, _)| span.start <= address.0)];
            before.last().filter(|(span, _)| span.contains(&{ address.0 }))
        };
        let wanted: BTreeMap<u64, u64> =
            addresses.iter().filter_map(holder).map(|(span, _)| (span.start, span.end)).collect();
        let is_wanted = |address| wanted.range(..=address).next_back().is_some_and(|(_, &end)| address < end);
        let mut described = Vec::new();
        if detail == Detail::Lines && !wanted.is_empty() {
            let found = self.with_dwarf(&self.layout(detail), |reader| reader.variables(&is_wanted));
            described = found.map(|(variables, _)| variables).unwrap_or_default();
            described.sort_by_cached_key(|&(address, _)| address);
            described.dedup_by(|next, kept| next.0 == kept.0 && next.1.name == kept.1.name);
        }
        let at = |address: &ElfAddress| {
            let (span, symbol) = holder(address)?;
            let from = |start| described.partition_point(|(address, _)| address.0 < start);
            // A COMMON block holds several, and each procedure may divide it in another way.
            let members = &described[from(span.start)..from(span.end)];
            let agree = members.windows(2).all(|pair| pair[0].0 != pair[1].0);
            match members.iter().rfind(|(start, _)| agree && start <= address) {
                Some((_, variable)) if is_identifier(&variable.name) => Some(variable.clone()),
                _ => Some(Variable { name: identifier(str::from_utf8(symbol).ok()?)?, declared: None }),
            }
        };
        addresses.iter().map(at).collect()
    }

    /// For each address in a call, the frames there, innermost first. A frame of a toolchain's or a package's code
    /// is `None`.
    pub fn own_frames_at(&self, addresses: &[ElfAddress]) -> Vec<Vec<Option<Frame>>> {
        let layout = self.layout(Detail::Lines);
        let (libraries, extents) = (layout.system_libraries(), addresses.iter().map(|at| layout.extent_at(at.0)));
        let extents: Vec<Option<Extent>> = extents
            .map(|extent| extent.filter(|extent| !libraries.iter().any(|span| span.contains(&extent.body.start))))
            .collect();
        let mut distinct: Vec<Extent> = extents.iter().flatten().cloned().collect();
        distinct.sort_by_cached_key(|extent| extent.body.start);
        distinct.dedup_by_key(|extent| extent.body.start);
        let function = |extent: &Extent, debug: Option<DebugInfo>, reader: Option<&Reader>| {
            let entry = extent.body.start;
            let code = MachineCode { entry: ElfAddress(entry), ..MachineCode::default() };
            let mut function = FunctionCode { symbol: layout.symbol(entry), code, debug, ..FunctionCode::default() };
            let reader = reader.filter(|_| function.debug.is_some());
            function.fold_with(without_aliases(&function.symbol, layout.folded_into(entry), reader));
            (entry, function)
        };
        let read = self.with_dwarf(&layout, |reader| {
            by_unit(reader, &distinct, |extent, debug, reader| Some(function(extent, debug, reader))).0
        });
        let functions: BTreeMap<u64, FunctionCode> = match read {
            Ok((functions, _)) => functions.into_iter().collect(),
            Err(_) => distinct.iter().map(|extent| function(extent, None, None)).collect(),
        };
        let frames = |(&address, extent): (&ElfAddress, Option<Extent>)| {
            let Some(function) = extent.and_then(|extent| functions.get(&extent.body.start)) else { return vec![None] };
            let mut frames = function.frames_at(address);
            // A clone is its source function to the user.
            frames
                .last_mut()
                .into_iter()
                .for_each(|outermost| outermost.function = function.name().map(|name| name.base));
            frames.into_iter().map(|frame| Some(frame).filter(is_own)).collect()
        };
        addresses.iter().zip(extents).map(frames).collect()
    }
}

fn is_own(frame: &Frame) -> bool {
    match (&frame.at, &frame.function) {
        (Some(at), _) => !is_system(&at.file) && !is_package(&at.file),
        (None, name) => name.as_ref().is_some_and(|name| !is_listed(STANDARD_FUNCTIONS, name)),
    }
}

fn objects_of(table: Table<'_>) -> impl Iterator<Item = (Span, &[u8])> {
    table.entries.iter().take(table.count).zip(0..).filter_map(move |(entry, index)| {
        let span = entry.st_value(LE)..entry.st_value(LE).checked_add(entry.st_size(LE))?;
        let is_object = entry.st_type() == elf::STT_OBJECT && !entry.is_undefined(LE) && !span.is_empty();
        Some((span, is_object.then(|| table.name(index))??))
    })
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|letter: char| !letter.is_ascii_digit())
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// What the source calls an object. A function's static variable is `wave.0` to gcc and `main.wave` to clang.
fn identifier(symbol: &str) -> Option<String> {
    let mut parts: Vec<&str> = symbol.split('@').next()?.split('.').collect();
    let is_number = |part: &str| part.bytes().all(|digit| digit.is_ascii_digit());
    // gfortran numbers its own constants twice: `A.3.1`.
    if matches!(parts[..], [_, first, second] if is_number(first) && is_number(second)) {
        return None;
    }
    while parts.pop_if(|last| is_number(last) || ["lto_priv", "llvm"].contains(last)).is_some() {}
    let stem = match parts[..] {
        ["CSWTCH" | "C"] if symbol.contains('.') => return None,
        [stem] => stem,
        [function, stem] if is_identifier(function) => stem,
        _ => return None,
    };
    let name = Name::of_source(stem).full;
    // The demangler writes a virtual table as `vtable for a::b`, or within braces.
    let is_special = stem.starts_with("_ZT") || stem.starts_with("_ZG");
    name.rsplit("::").next().filter(|last| is_identifier(last) && !is_special).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_gives_the_name_that_the_user_wrote() {
        for symbol in [
            "wave",
            "wave.0",
            "main.wave",
            "main.wave.12",
            "wave.lto_priv.0",
            "wave@GLIBC_2.2.5",
            "__sea_MOD_wave",
            "_ZL4wave",
            "_ZZ4mainE4wave",
            "_ZN3sea4waveE",
        ] {
            assert_eq!(identifier(symbol).as_deref(), Some("wave"), "{symbol}");
        }
        for symbol in [".LC0", "CSWTCH.3", "A.3.1", "__const.main.wave", ".L.str.1", "_ZTVN3sea4WaveE"] {
            assert_eq!(identifier(symbol), None, "{symbol}");
        }
    }
}
