//! What a loop's instructions alone say about it.

use super::{Graph, MachineCode};
use crate::binary::Arch;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoopTraits {
    pub vectorized_pct: Option<f64>,
    pub spins: bool,
}

pub fn loop_traits(_arch: Arch, _code: &MachineCode, graph: &Graph) -> Vec<LoopTraits> {
    vec![LoopTraits::default(); graph.loops.len()]
}
