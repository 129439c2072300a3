//! The work that one execution of an instruction does: its arithmetic, and the bytes that it moves.
//!
//! `docs/flops.md` says what counts. Masked and predicated lanes count as if they were active.

#[cfg(test)]
mod tests;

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
