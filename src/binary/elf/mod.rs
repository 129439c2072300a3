//! The ELF container: headers, symbols, relocations, unwind tables and separate debug files.

mod cold;
mod debug_file;
mod dynamic;
mod file;
mod landing_pads;
mod layout;
mod mapping;
mod symbols;
mod unwind;

pub use debug_file::{DebugFiles, DebugSearch};
pub use dynamic::has_text_relocations;
pub use file::{ElfFile, Segment};
pub use layout::{Extent, Layout};
pub use symbols::Table;

/// A range of ELF addresses.
pub type Span = std::ops::Range<u64>;
