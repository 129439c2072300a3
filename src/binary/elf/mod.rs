//! The ELF container: headers, symbols, relocations, unwind tables and separate debug files.

mod cold;
mod debug_file;
mod debuginfod;
mod dynamic;
mod file;
mod folding;
mod go;
mod landing_pads;
mod layout;
mod libmvec;
mod mapping;
mod symbols;
mod unwind;

pub use debug_file::{DebugFiles, DebugSearch};
pub use debuginfod::Debuginfod;
pub use dynamic::has_text_relocations;
pub use file::{ElfFile, Segment};
pub use go::{GoFrame, GoTable};
pub use layout::{Extent, Layout};
pub use libmvec::vector_maths;
pub use symbols::Table;

/// A range of ELF addresses.
pub type Span = std::ops::Range<u64>;
