//! The anatomy of a binary's innermost loops, without a run.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::loop_code::Analyser;
use super::versions::{self, Version};
use crate::anatomy::model::Anatomy;
use crate::anatomy::target::Target;
use crate::profile::{LoopShape, Structure};

/// A tuned library holds its kernels once for each kind of CPU, so most of its loops have been seen before.
#[derive(Default)]
pub struct Survey(Mutex<FxHashMap<Vec<u8>, (Anatomy, Version)>>);

impl Survey {
    /// For each of a function's loops, if it is innermost.
    pub fn of(&self, structure: &Structure, shapes: &[LoopShape]) -> Vec<Option<Anatomy>> {
        if shapes.is_empty() {
            return Vec::new();
        }
        let shapes = Vec::from_iter(shapes);
        let mut analyser = Analyser::new(structure, &shapes, Target::unknown(structure.arch), None);
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut one = |index: usize| {
            let key = all_that_matters(&analyser, index);
            key.as_ref().and_then(|key| known().get(key).cloned()).unwrap_or_else(|| {
                let found = analyser.analyse(index);
                let (version, anatomy) = (Version::of(&found), found.anatomy);
                known().extend(key.map(|key| (key, (anatomy.clone(), version))));
                (anatomy, version)
            })
        };
        let is_innermost = |index: usize| shapes.get(index + 1).is_none_or(|next| next.parent != Some(index));
        let (mut loops, versions): (Vec<_>, Vec<_>) =
            (0..shapes.len()).map(|index| is_innermost(index).then(|| one(index)).unzip()).unzip();
        for (index, role, _) in versions::roles(&structure.graph, &shapes, &versions) {
            loops[index].iter_mut().for_each(|anatomy| anatomy.role = role);
        }
        loops
    }
}

/// A loop's blocks with their places and edges. `None` where its anatomy also draws on its source lines, or on the
/// constants that are set in registers before it.
fn all_that_matters(analyser: &Analyser, index: usize) -> Option<Vec<u8>> {
    let Structure { arch, code, graph, .. } = analyser.structure;
    if code.debug.is_some() || arch.properties().has_short_immediates {
        return None;
    }
    let (found, header) = (&graph.loops[index], graph.header_address(index));
    let mut key = Vec::with_capacity(8 * analyser.shapes[index].instructions + 16 * found.blocks.len());
    key.extend([analyser.frame.unwrap_or(u8::MAX), found.irreducible.into()]);
    for block in found.blocks.iter().map(|&block| &graph.blocks[block]) {
        let instructions = &graph.instructions[block.instructions.clone()];
        let inside = block.successors.iter().map(|next| found.blocks.binary_search(next).unwrap_or(usize::MAX));
        let start = instructions.first()?.address;
        let (place, bytes) =
            (start.0.wrapping_sub(header.0) as usize, code.code.bytes_in(start..instructions.last()?.end())?);
        let numbers = [place, instructions.len(), bytes.len(), block.successors.len()].into_iter().chain(inside);
        numbers.for_each(|number| key.extend((number as u32).to_le_bytes()));
        key.extend_from_slice(bytes);
    }
    Some(key)
}
