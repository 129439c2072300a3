//! From an ELF file to its functions, their loops and their source lines. Knows nothing of processes or samples.

mod address;

pub use address::{ElfAddress, FileOffset};
