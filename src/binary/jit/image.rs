//! The ELF image that we make of each sampled function, so that it is analysed as any other code is.

use object::elf;

use super::{DebugSections, JIT_COMPILER};
use crate::binary::FileOffset;

const HEADER: u64 = 64;
const SEGMENT: u64 = 56;
const SECTION: u64 = 64;
const SYMBOL: u64 = 24;

/// Where a function's code begins in its image.
pub const JIT_CODE_AT: FileOffset = FileOffset(HEADER + SEGMENT);

/// Little-endian numbers, each with its width in bytes.
fn fields(all: &[(u64, usize)]) -> Vec<u8> {
    all.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}

/// A shared library with this one function at this address.
pub fn image_of_jit_function(
    machine: elf::Machine,
    name: &str,
    address: u64,
    code: &[u8],
    debug: &DebugSections,
) -> Vec<u8> {
    let size = code.len() as u64;
    let mut names = format!("\0.text\0.symtab\0.strtab\0.comment\0{name}\0");
    let debug = Vec::from_iter(debug.iter().map(|(name, bytes)| {
        let name_at = names.len() as u64;
        names.extend([name, "\0"]);
        (bytes.as_slice(), [name_at, 1, 0, 0, 0, 0])
    }));
    let symbols = [vec![0; SYMBOL as usize], fields(&[(32, 4), (0x12, 2), (1, 2), (address, 8), (size, 8)])].concat();
    // Each with its name, type, flags, address, link and size of an entry.
    let mut sections: Vec<(&[u8], [u64; 6])> = vec![
        (code, [1, 1, 6, address, 0, 0]),
        (&symbols, [7, 2, 0, 0, 3, SYMBOL]),
        (names.as_bytes(), [15, 3, 0, 0, 0, 0]),
        (JIT_COMPILER.as_bytes(), [23, 1, 0, 0, 0, 0]),
    ];
    sections.extend(debug);
    let (mut body, mut table, count) = (Vec::new(), vec![0; SECTION as usize], 1 + sections.len() as u64);
    for (bytes, [name, kind, flags, address, link, entry]) in sections {
        let (offset, size) = (JIT_CODE_AT.0 + body.len() as u64, bytes.len() as u64);
        table.extend(fields(&[(name, 4), (kind, 4), (flags, 8), (address, 8), (offset, 8), (size, 8)]));
        table.extend(fields(&[(link, 4), ((entry > 0).into(), 4), (1, 8), (entry, 8)]));
        body.extend(bytes);
        body.resize(body.len().next_multiple_of(8), 0);
    }
    let table_at = JIT_CODE_AT.0 + body.len() as u64;
    let parts = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        fields(&[(3, 2), (machine.0.into(), 2), (1, 4), (0, 8), (HEADER, 8), (table_at, 8), (0, 4)]),
        fields(&[HEADER, SEGMENT, 1, SECTION, count, 3].map(|value| (value, 2))),
        fields(&[(1, 4), (5, 4), (JIT_CODE_AT.0, 8), (address, 8), (address, 8), (size, 8), (size, 8), (1, 8)]),
        body,
        table,
    ];
    parts.concat()
}
