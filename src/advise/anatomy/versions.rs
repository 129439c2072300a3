//! Which of the machine loops that a compiler made of one source loop is the main one.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::Dissection;
use crate::advise::model::Role;
use crate::binary::{Graph, Kind};
use crate::profile::LoopShape;

/// Blocks to look at between two versions, which follow each other closely.
const FARTHEST: usize = 64;

/// Gives each loop its role and its main loop. `loops` has one for each shape, or `None` for those left out.
pub fn assign(graph: &Graph, shapes: &[&LoopShape], loops: &mut [Option<Dissection>]) {
    let advance = |index: usize| loops[index].as_ref().and_then(|found| found.advance);
    let arithmetic = |index: usize| {
        let steps = loops[index].iter().flat_map(|found| &found.body.steps);
        steps
            .map(|step| step.kind())
            .filter(|kind| (Kind::FloatMultiply..=Kind::SquareRoot).contains(kind))
            .collect::<BTreeSet<_>>()
    };
    let streams = |index: usize| loops[index].as_ref().map(|found| found.moving().count());
    let following: Vec<Vec<usize>> =
        (0..loops.len()).map(|index| advance(index).map_or(Vec::new(), |_| next_loops(graph, index))).collect();
    let follows = |first: usize, second: usize| following[first].contains(&second);
    let is_version = |a: usize, b: usize| match (&shapes[a].source, &shapes[b].source) {
        (Some(a), Some(b)) => (a.exit_line, &a.file, &a.owner) == (b.exit_line, &b.file, &b.owner),
        _ => (follows(a, b) || follows(b, a)) && streams(a) == streams(b) && arithmetic(a) == arithmetic(b),
    };
    let role = |index: usize| {
        let own = advance(index)?;
        let siblings = (0..loops.len()).filter(|&other| shapes[other].parent == shapes[index].parent);
        let faster = siblings.filter(|&other| advance(other) > Some(own) && is_version(index, other));
        let roles = faster.filter_map(|main| match () {
            () if follows(main, index) => Some((Role::Remainder, main)),
            () if follows(index, main) => Some((Role::Peel, main)),
            // A scalar loop that is unrolled further is just another copy.
            () => Some((Role::Fallback, main)).filter(|_| loops[main].as_ref().is_some_and(|main| main.is_vectorized)),
        });
        roles.max_by_key(|&(role, main)| (role != Role::Fallback, advance(main)))
    };
    let roles: Vec<Option<(Role, usize)>> = (0..loops.len()).map(role).collect();
    for (found, (role, main)) in loops.iter_mut().zip(roles).filter_map(|(found, role)| found.as_mut().zip(role)) {
        (found.anatomy.role, found.main) = (role, Some(main));
    }
}

/// The sibling loops that can run soon after this one, in the same iteration of their parent.
fn next_loops(graph: &Graph, index: usize) -> Vec<usize> {
    let parent = graph.loops[index].parent;
    let mut seen: FxHashSet<usize> = graph.loops[index].blocks.iter().copied().collect();
    seen.extend(parent.map(|parent| graph.loops[parent].header));
    let (mut queue, mut found) = (graph.loops[index].blocks.clone(), Vec::new());
    let own = queue.len();
    for at in 0..own + FARTHEST {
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
