//! Which of the machine loops that a compiler made of one source loop is the main one.

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::LoopCode;
use crate::anatomy::model::Role;
use crate::binary::{Graph, Kind};
use crate::profile::LoopShape;

/// Blocks to look at between two versions, which follow each other closely.
const FARTHEST: usize = 64;

/// What tells whether two loops are made of one, and which is the faster.
#[derive(Clone, Copy)]
pub struct Version {
    /// The bytes by which its slowest stream moves in an iteration.
    advance: Option<u64>,
    streams: usize,
    /// The kinds that it has, one bit each.
    arithmetic: u32,
    is_vectorized: bool,
}

impl Version {
    pub fn of(found: &LoopCode) -> Self {
        let strides = found.streams.iter().filter_map(|stream| stream.summary.step_bytes).map(i64::unsigned_abs);
        let kinds = found.body.instructions.iter().map(|instruction| instruction.kind());
        let telling = kinds.filter(|kind| (Kind::FloatMultiply..=Kind::SquareRoot).contains(kind));
        Self {
            advance: strides.filter(|&stride| stride > 0).min(),
            streams: found.moving().count(),
            arithmetic: telling.fold(0, |all, kind| all | 1 << kind as u32),
            is_vectorized: found.is_vectorized,
        }
    }
}

/// Each loop that is not a main one, with its role and its main loop. `loops` has one for each shape, or `None` for
/// those left out.
pub fn roles(graph: &Graph, shapes: &[&LoopShape], loops: &[Option<Version>]) -> Vec<(usize, Role, usize)> {
    let advance = |index: usize| loops[index]?.advance;
    let work = |index: usize| loops[index].map(|version| (version.streams, version.arithmetic));
    let following: Vec<Vec<usize>> =
        (0..loops.len()).map(|index| advance(index).map_or(Vec::new(), |_| next_loops(graph, index))).collect();
    let follows = |first: usize, second: usize| following[first].contains(&second);
    let is_version = |a: usize, b: usize| match (&shapes[a].source, &shapes[b].source) {
        (Some(a), Some(b)) => (a.exit_line, &a.file, &a.owner) == (b.exit_line, &b.file, &b.owner),
        _ => (follows(a, b) || follows(b, a)) && work(a) == work(b),
    };
    let role = |index: usize| {
        let bytes = advance(index)?;
        let siblings = (0..loops.len()).filter(|&other| shapes[other].parent == shapes[index].parent);
        let faster = siblings.filter(|&other| advance(other) > Some(bytes) && is_version(index, other));
        let roles = faster.filter_map(|main| match () {
            () if follows(main, index) => Some((Role::Remainder, main)),
            () if follows(index, main) => Some((Role::Peel, main)),
            // A scalar loop that is unrolled further is just another copy.
            () => Some((Role::Fallback, main)).filter(|_| loops[main].is_some_and(|main| main.is_vectorized)),
        });
        roles.max_by_key(|&(role, main)| (role != Role::Fallback, advance(main)))
    };
    (0..loops.len()).filter_map(|index| role(index).map(|(role, main)| (index, role, main))).collect()
}

/// The sibling loops that can run soon after this one, in the same iteration of their parent.
fn next_loops(graph: &Graph, index: usize) -> Vec<usize> {
    let parent = graph.loops[index].parent;
    let mut seen = FxHashSet::with_capacity_and_hasher(graph.loops[index].blocks.len() + 2 * FARTHEST, FxBuildHasher);
    seen.extend(graph.loops[index].blocks.iter().copied());
    seen.extend(parent.map(|parent| graph.loops[parent].header));
    let (mut queue, mut found) = (graph.loops[index].blocks.clone(), Vec::new());
    let inside = queue.len();
    for at in 0..inside + FARTHEST {
        let Some(&block) = queue.get(at) else { break };
        for &next in graph.blocks[block].successors.iter().filter(|&&next| seen.insert(next)) {
            let innermost = graph.blocks[next].innermost;
            let sibling = innermost.filter(|&other| graph.loops[other].parent == parent && innermost != parent);
            found.extend(sibling);
            queue.extend((sibling.is_some() || innermost == parent).then_some(next));
        }
    }
    found
}
