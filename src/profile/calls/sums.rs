//! The frames, added up by function and loop, by caller, and by chain of functions.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;

use super::{FEWEST_STACKS, Frame};
use crate::binary::SourceLine;
use crate::profile::{Function, Profile, RowId};

/// The calls of a function from one line. Those from within its own recursion are part of the outermost call.
pub struct Caller {
    /// `None` where the stack is cut or missing.
    pub function: Option<usize>,
    pub line: Option<SourceLine>,
    /// With callees; `None` for too few stacks.
    pub cpu_s: Option<f64>,
    pub stacks: u64,
}

/// Seconds and stacks.
pub type Total = (f64, u64);

/// A line, by its function, file and number.
pub(super) type Origin = (Option<usize>, Option<(std::sync::Arc<str>, u32)>);

pub(super) fn add(total: &mut Total, frame: &Frame) {
    *total = (total.0 + frame.total_s, total.1 + frame.stacks);
}

/// Largest first.
pub(super) fn callers(totals: BTreeMap<Origin, Total>) -> Vec<Caller> {
    let mut totals = Vec::from_iter(totals);
    totals.sort_by_cached_key(|(_, total)| Reverse(OrderedFloat(total.0)));
    let caller = |((function, line), (cpu_s, stacks)): (Origin, Total)| Caller {
        function,
        line: line.map(|(file, line)| SourceLine { file, line }),
        // Time without a stack is known from the samples.
        cpu_s: (stacks >= FEWEST_STACKS || function.is_none()).then_some(cpu_s),
        stacks,
    };
    totals.into_iter().map(caller).collect()
}

pub(super) fn origin<'a, 'run: 'a>(frame: &Frame, function: impl Fn(usize) -> &'a Function<'run>) -> Origin {
    let index = frame.code.map(|(index, _)| index);
    (index, index.and_then(|index| function(index).line_of(frame.call)).map(|at| (at.file, at.line)))
}

/// The function of a part, and the loops around it and itself, outermost first.
fn nest(function: &Function, (index, innermost): RowId) -> Vec<RowId> {
    let loops = std::iter::successors(innermost, |&found| function.loops[found].shape.parent);
    let mut nest: Vec<RowId> = loops.map(Some).chain([None]).map(|found| (index, found)).collect();
    nest.reverse();
    nest
}

/// Each part's total, in which recursion counts once, and each function's callers.
pub(super) fn of(frames: &[Frame], functions: &[&mut Function]) -> (FxHashMap<RowId, Total>, Vec<Vec<Caller>>) {
    let mut children = vec![Vec::new(); frames.len()];
    let mut pending = Vec::new();
    for (index, frame) in frames.iter().enumerate() {
        frame.parent.map_or(&mut pending, |parent| &mut children[parent]).push((index, true));
    }
    let mut totals: FxHashMap<RowId, Total> = FxHashMap::default();
    let mut origins = vec![BTreeMap::new(); functions.len()];
    let mut depths: FxHashMap<RowId, u32> = FxHashMap::default();
    while let Some((index, enters)) = pending.pop() {
        let frame = &frames[index];
        for part in frame.code.into_iter().flat_map(|part| nest(functions[part.0], part)) {
            let depth = depths.entry(part).or_default();
            *depth = if enters { *depth + 1 } else { *depth - 1 };
            if enters && *depth == 1 {
                add(totals.entry(part).or_default(), frame);
                if let ((function, None), Some(parent)) = (part, frame.parent) {
                    let from = origin(&frames[parent], |index| &*functions[index]);
                    add(origins[function].entry(from).or_default(), frame);
                }
            }
        }
        if enters {
            pending.push((index, false));
            pending.append(&mut children[index]);
        }
    }
    (totals, origins.into_iter().map(callers).collect())
}

/// A box of a flame graph.
pub struct Branch {
    pub parent: Option<usize>,
    /// As [`Frame::code`].
    pub code: Option<RowId>,
    pub own_s: f64,
    pub total_s: f64,
    pub stacks: u64,
}

impl Profile<'_> {
    /// The frames by chain of functions, and `with_loops` of the loops in them too. Parents come first.
    pub fn branches(&self, with_loops: bool) -> Vec<Branch> {
        let mut branches: Vec<Branch> = Vec::new();
        let mut numbers: FxHashMap<(Option<usize>, Option<RowId>), usize> = FxHashMap::default();
        let mut ends: Vec<Option<usize>> = Vec::with_capacity(self.calls.frames.len());
        for frame in &self.calls.frames {
            let chain = match frame.code {
                Some(part) if with_loops => nest(self.function(part.0), part).into_iter().map(Some).collect(),
                code => vec![code.map(|(function, _)| (function, None))],
            };
            let mut parent = frame.parent.and_then(|parent| ends[parent]);
            for (depth, &code) in chain.iter().enumerate() {
                let index = *numbers.entry((parent, code)).or_insert_with(|| {
                    branches.push(Branch { parent, code, own_s: 0.0, total_s: 0.0, stacks: 0 });
                    branches.len() - 1
                });
                branches[index].own_s += if depth + 1 == chain.len() { frame.own_s } else { 0.0 };
                branches[index].total_s += frame.total_s;
                branches[index].stacks += frame.stacks;
                parent = Some(index);
            }
            ends.push(parent);
        }
        branches
    }
}
