//! DWARF for a function of which a JIT compiler gives only the lines.

use std::ops::Range;

use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Sections};

use super::{DebugSections, JIT_COMPILER};

/// It holds from its address to the next one's.
#[derive(Clone, Debug, PartialEq)]
pub struct JitLine {
    pub address: u64,
    /// Without a NUL.
    pub file: String,
    pub line: u32,
}

/// `None` if no line lies in the function.
pub fn debug_sections_of_lines(name: &str, code: Range<u64>, lines: &[JitLine]) -> Option<DebugSections> {
    let mut lines = Vec::from_iter(lines.iter().filter(|at| code.contains(&at.address) && !at.file.is_empty()));
    lines.sort_by_cached_key(|at| at.address);
    let (first, size) = (*lines.first()?, code.end - code.start);
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 8 };
    let text = |text: &str| LineString::String(text.into());
    let mut program =
        LineProgram::new(encoding, gimli::LineEncoding::default(), text(""), None, text(&first.file), None);
    let first_file = program.add_file(text(&first.file), program.default_directory(), None);
    program.begin_sequence(Some(Address::Constant(code.start)));
    for JitLine { address, file, line } in lines {
        let file = program.add_file(text(file), program.default_directory(), None);
        let row = program.row();
        (row.address_offset, row.file, row.line) = (address - code.start, file, u64::from(*line));
        program.generate_row();
    }
    program.end_sequence(size);

    let mut dwarf = DwarfUnit::new(encoding);
    dwarf.unit.line_program = program;
    let unit = dwarf.unit.root();
    let function = dwarf.unit.add(unit, gimli::DW_TAG_subprogram);
    let attributes = [
        (unit, gimli::DW_AT_producer, AttributeValue::String(JIT_COMPILER.into())),
        (unit, gimli::DW_AT_name, AttributeValue::String(first.file.clone().into())),
        (unit, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(code.start))),
        (unit, gimli::DW_AT_high_pc, AttributeValue::Udata(size)),
        (function, gimli::DW_AT_name, AttributeValue::String(name.into())),
        (function, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(code.start))),
        (function, gimli::DW_AT_high_pc, AttributeValue::Udata(size)),
        (function, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(first_file))),
        (function, gimli::DW_AT_decl_line, AttributeValue::Udata(first.line.into())),
    ];
    attributes.into_iter().for_each(|(entry, name, value)| dwarf.unit.get_mut(entry).set(name, value));
    let (mut sections, mut written) = (Sections::new(EndianVec::new(gimli::LittleEndian)), DebugSections::new());
    dwarf.write(&mut sections).ok()?;
    let keep = |id: gimli::SectionId, bytes: &EndianVec<_>| {
        written.extend((!bytes.slice().is_empty()).then(|| (id.name().to_owned(), bytes.slice().to_vec())));
        Ok::<(), ()>(())
    };
    sections.for_each(keep).ok().map(|()| written)
}
