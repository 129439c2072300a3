//! A function's debug information laid over its instructions.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::binary::debug_info::FileLine;
use crate::binary::names::{is_closure, outlined_from};
use crate::binary::source_path::{is_compiled_by_itself, is_package, is_system};
use crate::binary::{DebugInfo, FunctionCode, Graph, SourceLine, SourcePath};

/// How far from the call that takes it a closure may begin, to count as written in that call.
const CLOSURE_REACH: u32 = 3;

/// A place within one scope.
#[derive(Clone, Copy)]
pub struct Origin {
    pub scope: u32,
    pub place: Option<FileLine>,
}

#[derive(Clone, Copy, Default)]
pub struct ScopeView {
    pub parent: Option<u32>,
    pub called_at: Option<FileLine>,
    pub declared: Option<FileLine>,
    /// Its declaration, or without one its first line of code.
    pub home: Option<FileLine>,
    pub is_user: bool,
    pub is_closure: bool,
}

pub struct View<'a> {
    pub function: &'a FunctionCode,
    pub graph: &'a Graph,
    pub debug: &'a DebugInfo,
    files: Vec<(Arc<str>, bool)>,
    /// Never empty, and parents come first.
    pub scopes: Vec<ScopeView>,
    pub origins: Vec<Origin>,
    /// Every place that has code, with its scope, sorted.
    occupied: Vec<(u32, FileLine)>,
    /// Every edge as its target and its source, sorted.
    edges: Vec<(usize, usize)>,
}

impl<'a> View<'a> {
    pub fn new(function: &'a FunctionCode, debug: &'a DebugInfo, graph: &'a Graph) -> Self {
        let paths: Vec<Arc<str>> = debug.files.iter().map(SourcePath::display).collect();
        let first_line = debug.row_at(function.code.entry).and_then(|row| row.place);
        let home = debug.source_routine(0).and_then(|routine| routine.declared).or(first_line);
        // A package's inlined iterators are plumbing to its user, but in its own functions its lines are what matters.
        let in_package = home.and_then(|home| paths.get(home.0 as usize)).is_some_and(|path| is_package(path));
        let is_foreign = |path: &str| is_system(path) || (is_package(path) && !in_package);
        let files = paths.iter().map(|path| (path.clone(), is_foreign(path))).collect();
        let mut view = Self {
            function,
            graph,
            debug,
            files,
            scopes: Vec::new(),
            origins: Vec::new(),
            occupied: Vec::new(),
            edges: Vec::new(),
        };
        let stands_for = view.read_scopes(first_line);
        view.origins = (graph.instructions.iter())
            .map(|instruction| {
                let scope = debug.span_at(instruction.address).and_then(|(_, scope)| stands_for.get(scope as usize));
                Origin {
                    scope: scope.copied().unwrap_or(0),
                    place: debug.row_at(instruction.address).and_then(|row| row.place),
                }
            })
            .collect();
        view.judge_undeclared_scopes();
        if graph.loops.is_empty() {
            return view;
        }
        let blocks = graph.blocks.iter().enumerate();
        view.edges = blocks.flat_map(|(from, block)| block.successors.iter().map(move |&to| (to, from))).collect();
        view.edges.sort_unstable();
        let calls = view.scopes.iter().filter_map(|scope| scope.parent.zip(scope.called_at));
        let own = view.origins.iter().filter_map(|origin| Some((origin.scope, origin.place?)));
        view.occupied = own.chain(calls).collect();
        view.occupied.dedup();
        view.occupied.sort_unstable();
        view.occupied.dedup();
        view
    }

    /// Returns the scope that each stands for: itself, or its parent where a compiler split a function and inlined
    /// the piece again, as clang does with every OpenMP region.
    fn read_scopes(&mut self, first_line: Option<FileLine>) -> Vec<u32> {
        let debug = self.debug;
        let mut stands_for: Vec<u32> = Vec::new();
        for index in 0..debug.scopes.len().max(1) as u32 {
            let scope = debug.scopes.get(index as usize).cloned().unwrap_or_default();
            let parent =
                (index > 0).then(|| scope.parent.and_then(|up| stands_for.get(up as usize)).copied().unwrap_or(0));
            let routine = debug.source_routine(index);
            let declared = routine.and_then(|routine| routine.declared);
            let name = debug.routine(index).and_then(|routine| routine.name.as_deref()).unwrap_or_default();
            let is_region = outlined_from(name).is_some();
            let is_piece = parent.is_some_and(|up| {
                declared.is_some() && scope.called_at == declared && self.scopes[up as usize].declared == declared
            });
            stands_for.push(parent.filter(|_| is_region || is_piece).unwrap_or(index));
            let home = declared.or(first_line.filter(|_| index == 0));
            self.scopes.push(ScopeView {
                parent,
                called_at: scope.called_at,
                declared,
                home: declared,
                is_user: home.is_none_or(|place| self.is_user(place)),
                is_closure: is_closure(name),
            });
        }
        stands_for
    }

    /// With line tables only, no function has a declaration. It is then the user's if any of its own lines is.
    fn judge_undeclared_scopes(&mut self) {
        let calls = self.scopes.iter().filter_map(|scope| scope.parent.zip(scope.called_at));
        let own = self.origins.iter().filter_map(|origin| Some((origin.scope, origin.place?)));
        let mut verdicts: Vec<Option<bool>> = vec![None; self.scopes.len()];
        let mut firsts: Vec<Option<FileLine>> = vec![None; self.scopes.len()];
        for (scope, place) in own.chain(calls).filter(|&(scope, _)| self.scopes[scope as usize].declared.is_none()) {
            *verdicts[scope as usize].get_or_insert(false) |= self.is_user(place);
            let first = firsts[scope as usize].get_or_insert(place);
            *first = if first.0 == place.0 { place.min(*first) } else { *first };
        }
        for ((scope, verdict), first) in self.scopes.iter_mut().zip(verdicts).zip(firsts) {
            scope.home = scope.home.or(first);
            scope.is_user = verdict.unwrap_or(scope.is_user);
        }
    }

    pub fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        let edges = self.edges[self.edges.partition_point(|&(to, _)| to < block)..].iter();
        edges.take_while(move |&&(to, _)| to == block).map(|&(_, from)| from)
    }

    pub fn is_user(&self, FileLine(file, _): FileLine) -> bool {
        self.files.get(file as usize).is_some_and(|(_, is_system)| !is_system)
    }

    /// Mangled, if the compiler gave it so.
    pub fn raw_name(&self, scope: u32) -> &'a str {
        self.debug.source_routine(scope).and_then(|routine| routine.name.as_deref()).unwrap_or_default()
    }

    pub fn path_of(&self, scope: u32) -> Option<Arc<str>> {
        Some(self.files.get(self.scopes[scope as usize].home?.0 as usize)?.0.clone())
    }

    /// Whether a scope is written in what was compiled, rather than in what that includes or depends on.
    pub fn is_in_own_file(&self, scope: u32) -> bool {
        self.scopes[scope as usize].is_user
            && self.path_of(scope).is_some_and(|path| match &self.debug.crate_folder {
                Some(folder) => Path::new(&*path).starts_with(&**folder),
                None => is_compiled_by_itself(&path),
            })
    }

    pub fn is_in_package(&self, scope: u32) -> bool {
        self.path_of(scope).is_some_and(|path| is_package(&path))
    }

    /// A scope and those that it was inlined into, innermost first.
    pub fn around(&self, scope: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(scope), |&inner| self.scopes[inner as usize].parent)
    }

    pub fn source_line(&self, FileLine(file, line): FileLine) -> Option<SourceLine> {
        Some(SourceLine { file: self.files.get(file as usize)?.0.clone(), line }).filter(|_| line != 0)
    }

    /// An instruction's scopes with its place in each, innermost first.
    pub fn frames(&self, instruction: usize) -> impl Iterator<Item = Origin> {
        self.outwards(self.origins[instruction])
    }

    pub fn outwards(&self, origin: Origin) -> impl Iterator<Item = Origin> {
        std::iter::successors(Some(origin), |inner| {
            let scope = &self.scopes[inner.scope as usize];
            Some(Origin { scope: scope.parent?, place: scope.called_at })
        })
    }

    /// The lines of a scope in one file that have code, ascending.
    pub fn lines_with_code(&self, scope: u32, file: u32, lines: Range<u32>) -> impl DoubleEndedIterator<Item = u32> {
        let before = |line| self.occupied.partition_point(|&entry| entry < (scope, FileLine(file, line)));
        self.occupied[before(lines.start)..before(lines.end.max(lines.start))].iter().map(|(_, place)| place.1)
    }

    pub fn place_in(&self, instruction: usize, scope: u32) -> Option<FileLine> {
        self.frames(instruction).find(|frame| frame.scope == scope)?.place
    }

    /// As `place_in`, but within the body of a closure that the scope's line hands to a library's loop.
    pub fn shown_place(&self, instruction: usize, scope: u32) -> Option<FileLine> {
        let mut closure: Option<(Origin, Option<FileLine>)> = None;
        for frame in self.frames(instruction) {
            let own = &self.scopes[frame.scope as usize];
            if frame.scope == scope {
                let call = frame.place?;
                let is_near = |place: FileLine| place.0 == call.0 && place.1.abs_diff(call.1) <= CLOSURE_REACH;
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
    pub fn place_in_function(&self, instruction: usize) -> Option<FileLine> {
        let is_users = |frame: &Origin| !self.scopes[0].is_user && self.scopes[frame.scope as usize].is_user;
        self.frames(instruction).find(is_users).and_then(|frame| frame.place).or_else(|| self.place_in(instruction, 0))
    }
}
