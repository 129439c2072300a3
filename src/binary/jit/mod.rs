//! Code from a JIT compiler: what the compiler says of it, and the image that we make of each sampled function.

mod announced;
mod image;
mod lines;

pub use announced::{debug_sections_of_jit_object, functions_of_jit_object};
pub use image::{JIT_CODE_AT, image_of_jit_function};
pub use lines::{JitLine, debug_sections_of_lines};

/// In an image's `.comment`, in place of a compiler's name.
pub const JIT_COMPILER: &str = "a JIT compiler";

/// DWARF with the addresses at which the code runs, by the names of its sections.
pub type DebugSections = Vec<(String, Vec<u8>)>;
