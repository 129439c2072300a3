//! A function's debug information laid over its instructions.

use std::sync::Arc;

use crate::binary::debug_info::Place;
use crate::binary::source_path::is_system;
use crate::binary::{Control, DebugInfo, Graph, MachineCode, SourceLine};

/// How far from the call that takes it a closure may begin, to count as written in that call.
const CLOSURE_REACH: u32 = 3;

#[derive(Clone, Copy)]
pub struct Origin {
    pub scope: u32,
    pub place: Option<Place>,
}

#[derive(Clone, Copy, Default)]
pub struct ScopeView {
    pub parent: Option<u32>,
    pub called_at: Option<Place>,
    pub declared: Option<Place>,
    pub is_user: bool,
    pub is_closure: bool,
}

pub struct View<'a> {
    pub graph: &'a Graph,
    pub debug: &'a DebugInfo,
    files: Vec<(Arc<str>, bool)>,
    /// Never empty, and parents come first.
    pub scopes: Vec<ScopeView>,
    pub origins: Vec<Origin>,
    /// For each block, whether the function can still return from it.
    returns: Vec<bool>,
}

impl<'a> View<'a> {
    pub fn new(debug: &'a DebugInfo, code: &MachineCode, graph: &'a Graph) -> Self {
        let files =
            debug.files.iter().map(|file| file.display()).map(|path| (path.clone(), is_system(&path))).collect();
        let mut view = Self {
            graph,
            debug,
            files,
            scopes: Vec::new(),
            origins: Vec::new(),
            returns: returning_blocks(code, graph),
        };
        let stands_for = view.read_scopes(debug.row_at(code.entry).and_then(|row| row.place));
        view.origins = (graph.instructions.iter())
            .map(|instruction| {
                let scope = debug.span_at(instruction.address).and_then(|(_, scope)| stands_for.get(scope as usize));
                Origin {
                    scope: scope.copied().unwrap_or(0),
                    place: debug.row_at(instruction.address).and_then(|row| row.place),
                }
            })
            .collect();
        view
    }

    /// Returns the scope that each stands for: itself, or its parent where a compiler split a function and inlined
    /// the piece again, as clang does with every OpenMP region.
    fn read_scopes(&mut self, first_line: Option<Place>) -> Vec<u32> {
        let debug = self.debug;
        let mut stands_for: Vec<u32> = Vec::new();
        for index in 0..debug.scopes.len().max(1) as u32 {
            let scope = debug.scopes.get(index as usize).cloned().unwrap_or_default();
            let parent =
                (index > 0).then(|| scope.parent.and_then(|up| stands_for.get(up as usize)).copied().unwrap_or(0));
            let routine = debug.source_routine(index);
            let declared = routine.and_then(|routine| routine.declared);
            let name = debug.routine(index).and_then(|routine| routine.name.as_deref()).unwrap_or_default();
            let is_region = crate::binary::names::outlined_from(name).is_some();
            let is_piece = parent.is_some_and(|up| {
                declared.is_some() && scope.called_at == declared && self.scopes[up as usize].declared == declared
            });
            stands_for.push(parent.filter(|_| is_region || is_piece).unwrap_or(index));
            let home = declared.or(first_line.filter(|_| index == 0));
            self.scopes.push(ScopeView {
                parent,
                called_at: scope.called_at,
                declared,
                is_user: home.is_none_or(|place| self.is_user(place)),
                is_closure: crate::binary::names::is_closure(name),
            });
        }
        stands_for
    }

    pub fn is_user(&self, Place(file, _): Place) -> bool {
        self.files.get(file as usize).is_some_and(|(_, is_system)| !is_system)
    }

    pub fn source_line(&self, Place(file, line): Place) -> Option<SourceLine> {
        Some(SourceLine { file: self.files.get(file as usize)?.0.clone(), line }).filter(|_| line != 0)
    }

    /// An instruction's scopes with its place in each, innermost first.
    pub fn frames(&self, instruction: usize) -> impl Iterator<Item = Origin> {
        std::iter::successors(Some(self.origins[instruction]), |inner| {
            let scope = &self.scopes[inner.scope as usize];
            Some(Origin { scope: scope.parent?, place: scope.called_at })
        })
    }

    pub fn place_in(&self, instruction: usize, scope: u32) -> Option<Place> {
        self.frames(instruction).find(|frame| frame.scope == scope)?.place
    }

    /// As `place_in`, but within the body of a closure that the scope's line hands to a library's loop.
    pub fn shown_place(&self, instruction: usize, scope: u32) -> Option<Place> {
        let mut closure: Option<(Origin, Option<Place>)> = None;
        for frame in self.frames(instruction) {
            let own = &self.scopes[frame.scope as usize];
            if frame.scope == scope {
                let call = frame.place?;
                let is_near = |place: Place| place.0 == call.0 && place.1.abs_diff(call.1) <= CLOSURE_REACH;
                let body =
                    closure.filter(|(_, declared)| declared.is_none_or(is_near)).and_then(|(body, _)| body.place);
                return Some(body.filter(|body| body.0 == call.0).unwrap_or(call));
            }
            if own.is_user {
                let is_called_by_library = own.parent.is_some_and(|up| !self.scopes[up as usize].is_user);
                closure = (own.is_closure && is_called_by_library).then_some((frame, own.declared));
            }
        }
        None
    }

    /// The outermost place in the user's own code, or else the place in the function itself.
    pub fn place_in_function(&self, instruction: usize) -> Option<Place> {
        let is_users = |frame: &Origin| !self.scopes[0].is_user && self.scopes[frame.scope as usize].is_user;
        self.frames(instruction).find(is_users).and_then(|frame| frame.place).or_else(|| self.place_in(instruction, 0))
    }
}

fn returning_blocks(code: &MachineCode, graph: &Graph) -> Vec<bool> {
    if graph.loops.is_empty() {
        return Vec::new();
    }
    let mut predecessors = vec![Vec::new(); graph.blocks.len()];
    let mut pending = Vec::new();
    for (index, block) in graph.blocks.iter().enumerate() {
        block.successors.iter().for_each(|&next| predecessors[next].push(index));
        let last = &graph.instructions[block.instructions.end - 1];
        let leaves = |target| {
            !code
                .parts
                .iter()
                .any(|part| (part.address.0..part.address.0.saturating_add(part.bytes.len() as u64)).contains(target))
        };
        match last.control {
            Control::Return | Control::IndirectJump if block.successors.is_empty() => pending.push(index),
            Control::Jump(target) | Control::Branch(target) if leaves(&target.0) => pending.push(index),
            _ => {}
        }
    }
    let mut returns = vec![false; graph.blocks.len()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut returns[block], true) {
            pending.extend(&predecessors[block]);
        }
    }
    returns
}

/// One machine loop.
pub struct LoopView {
    pub index: usize,
    /// With those of nested loops.
    pub instructions: Vec<usize>,
    /// The branches that may end the loop, less those that only lead to `abort` and its like.
    pub exits: Vec<usize>,
    /// The last instruction of each block that leads back to the header.
    pub latches: Vec<usize>,
}

impl LoopView {
    pub fn new(view: &View, index: usize) -> Self {
        let graph = view.graph;
        let own = &graph.loops[index];
        let (mut exits, mut latches) = (Vec::new(), Vec::new());
        for block in own.blocks.iter().map(|&block| &graph.blocks[block]) {
            let last = block.instructions.end - 1;
            if block.successors.contains(&own.header) {
                latches.push(last);
            }
            if let Control::Branch(_) = graph.instructions[last].control {
                let outside = block.successors.iter().find(|next| own.blocks.binary_search(next).is_err());
                let is_fatal = outside.is_some_and(|&next| !view.returns[next]);
                if outside.is_some() || block.successors.len() == 1 {
                    exits.push(((is_fatal, block.innermost != Some(index)), last));
                }
            }
        }
        let best = exits.iter().map(|&(rank, _)| rank).min();
        let exits = exits.into_iter().filter(|&(rank, _)| Some(rank) == best).map(|(_, exit)| exit).collect();
        let instructions = own.blocks.iter().flat_map(|&block| graph.blocks[block].instructions.clone()).collect();
        Self { index, instructions, exits, latches }
    }
}
