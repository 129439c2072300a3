//! The change that brings a loop's strided accesses side by side.

use super::hot_loop::HotLoop;
use crate::advise::toolchain::Language;
use crate::anatomy::{Induction, Stride, TracedStream};

#[derive(Clone, Copy, PartialEq)]
pub enum Cure {
    /// With this loop around it, which moves along the rows.
    Swap(usize),
    Tile,
    /// No loop around it can take its place.
    Layout,
    /// The instructions do not show how the loop around it moves.
    SwapOrLayout,
}

pub fn cure(hot: &HotLoop, sparse: &[&TracedStream]) -> Cure {
    let Some(depth) = sparse.iter().filter_map(|stream| stream.column_loop()).min() else {
        let may_be_a_column = sparse.iter().any(|stream| stream.across.first() > Some(&Induction::Invariant));
        return if may_be_a_column
            && hot.observed.is_none()
            && !sparse.iter().any(|stream| stream.reads_beside_its_stores)
        {
            Cure::SwapOrLayout
        } else {
            Cure::Layout
        };
    };
    // Swapping would only pass the gaps to the other stream.
    let is_row = |stream: &TracedStream| {
        stream.summary.stride == Stride::Unit
            && stream.across.get(depth) > Some(&Induction::Invariant)
            && stream.column_loop() != Some(depth)
    };
    let is_kept = |stream: &TracedStream| {
        stream.summary.loads && stream.summary.stores && stream.across.get(depth) == Some(&Induction::Invariant)
    };
    match hot.around().nth(depth) {
        // Where it stores depends on what came before, as when it packs the elements that pass a test.
        _ if hot.code.moving().any(|stream| stream.summary.stores && stream.induction == Induction::Irregular) => {
            Cure::Layout
        }
        _ if hot.code.handed_on_around.iter().take(depth + 1).any(|&hands_on| hands_on) => Cure::Layout,
        _ if hot.around().take(depth + 1).any(|outer| hot.cannot_swap_with(outer)) => Cure::Layout,
        // An element that this loop adds to would become a sum, whose steps wait for each other.
        _ if hot.code.moving().any(is_kept) => Cure::Layout,
        Some(outer) if !hot.code.moving().any(is_row) => Cure::Swap(outer),
        _ => Cure::Tile,
    }
}

impl Cure {
    pub fn in_words(self, hot: &HotLoop, may_be_structures: bool) -> String {
        let order = match hot.toolchain().language {
            Language::Fortran => "first",
            Language::Other => "contiguous",
            _ => "last",
        };
        let of_matrix = match self {
            Self::Swap(outer) => format!(
                "Swap it with {}, so that the innermost loop runs over the {order} index. Statements between the two get loops of their own.{}",
                hot.name_of_loop(outer),
                match hot.dependences_of(outer) {
                    Some(_) => "",
                    None =>
                        " Check first that no iteration uses an element that another column writes: that was not looked for.",
                }
            ),
            Self::Tile => {
                "Work in tiles of about 16 by 16 elements, or store both arrays in the same order.".to_owned()
            }
            Self::Layout => format!(
                "Store the array transposed, so that the loop runs over its {order} index. If the nest reads it many times, a transposed copy will do. A diagonal needs an array of its own."
            ),
            Self::SwapOrLayout => format!(
                "Swap the loops, so that the innermost one runs over the {order} index, if their order is free. Or store the array transposed."
            ),
        };
        match may_be_structures && matches!(self, Self::Layout | Self::SwapOrLayout) {
            true => format!(
                "For structures: keep each field that it uses in an array of its own. For a matrix: {}",
                of_matrix.to_lowercase()
            ),
            false => of_matrix,
        }
    }
}
