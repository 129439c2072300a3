//! Reads from DWARF the lines, inlined calls and compiler options of chosen functions, touching only their units.

mod entry;
mod lines;
mod outline;
mod reader;
mod routines;
mod scopes;
mod sections;
mod split;
mod units;
mod variables;

pub use reader::Reader;
pub use sections::Sections;

type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;
type Value<'a> = gimli::AttributeValue<Slice<'a>>;

fn as_path(text: Slice<'_>) -> &std::path::Path {
    use std::os::unix::ffi::OsStrExt;
    std::ffi::OsStr::from_bytes(text.slice()).as_ref()
}
