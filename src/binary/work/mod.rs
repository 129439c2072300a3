//! The work that one execution of an instruction does: its arithmetic, and the bytes that it moves.
//!
//! `docs/flops.md` says what counts. Masked and predicated lanes count as if they were active.

mod aarch64;
#[cfg(test)]
mod tests;
mod x86;

use super::{Arch, ElfAddress, isa};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InstructionWork {
    /// `None` if the instruction alone does not say, as for a tile whose shape is set at run time.
    pub arithmetic: Option<Arithmetic>,
    /// `None` if the instruction alone does not say, as for `rep movsb`.
    pub traffic: Option<Traffic>,
    /// A mask or a predicate may switch some of its lanes off.
    pub masked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    None,
    Float { flops: u32, precision: Precision, vector: bool },
    IntegerVector(u32),
}

/// Of the factors, where a sum is kept in a wider type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// IEEE half precision and bfloat16.
    Half,
    Single,
    Double,
    /// The x87 unit's.
    Extended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub loaded: u32,
    pub stored: u32,
}

/// Weighs the instructions of one instruction set. It holds the decoder's scratch space.
pub struct Scales(Decoder);

enum Decoder {
    X86(iced_x86::InstructionInfoFactory),
    Aarch64 { sve_bytes: Option<u32> },
}

impl Scales {
    /// Without a vector length, the work of SVE instructions is not known.
    pub fn new(arch: Arch, sve_bytes: Option<u32>) -> Self {
        Self(match arch {
            Arch::X86_64 => Decoder::X86(iced_x86::InstructionInfoFactory::new()),
            // A damaged run may hold any number.
            Arch::Aarch64 => Decoder::Aarch64 { sve_bytes: sve_bytes.filter(|bytes| (16..=256).contains(bytes)) },
        })
    }

    /// `bytes` are one instruction.
    pub fn weigh(&mut self, bytes: &[u8]) -> InstructionWork {
        match &mut self.0 {
            Decoder::X86(factory) => x86::work(factory, bytes),
            Decoder::Aarch64 { sve_bytes } => isa::text(Arch::Aarch64, ElfAddress(0), bytes)
                .and_then(|text| aarch64::work(&text, *sve_bytes))
                .unwrap_or_default(),
        }
    }
}
