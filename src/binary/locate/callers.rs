//! The user's line for an expression whose loop was not inlined. Each expression has its own instance of the library's
//! templates, so in most programs one line leads to that instance.

use std::collections::{BTreeMap, BTreeSet};

use super::driver::{Driven, Library};
use super::view::View;
use super::{place_loops, spelling};
use crate::binary::debug_info::{Caller, FileLine};
use crate::binary::source_path::is_compiled_by_itself;
use crate::binary::{DebugInfo, ElfAddress, FunctionCode, Graph, Name, SourcePath, Symbol};

/// How many of a library's functions may stand between the user's line and the loop.
const DEEPEST: usize = 10;

/// Functions by their entries, with their symbols.
pub type Targets = BTreeMap<ElfAddress, Symbol>;

/// The search for one function's caller.
pub struct Search {
    library: Library,
    /// The library's functions that lead to it and whose callers are still to be read.
    pending: Targets,
    seen: BTreeSet<ElfAddress>,
    found: Option<Found>,
}

struct Found {
    function: String,
    declared: Option<(SourcePath, u32)>,
    at: (SourcePath, u32),
}

impl FunctionCode {
    /// None unless it has an expression's loop, and nothing of the user's around that.
    pub(in crate::binary) fn search_for_caller(&self, graph: &Graph) -> Option<Search> {
        let debug = self.debug.as_ref().filter(|debug| !debug.is_rust() && !debug.is_fortran())?;
        let routine = debug.source_routine(0)?;
        let is_librarys = !is_compiled_by_itself(&debug.source_line(routine.declared?)?.file)
            && spelling::namespace(routine.name.as_deref()?)? != "std";
        let view = (is_librarys && !graph.loops.is_empty()).then(|| View::new(self, debug, graph))?;
        let evaluator = place_loops(&view).into_iter().find_map(|(range, driven)| match driven? {
            Driven::Expression(scope) if !range?.is_driven => Some(scope),
            _ => None,
        })?;
        let pending = Targets::from([(self.code.entry, self.symbol.clone())]);
        Some(Search { library: Library::of(&view, evaluator), seen: [self.code.entry].into(), pending, found: None })
    }

    /// `callers_of` gives at least every function that calls one of the targets directly.
    pub(in crate::binary) fn find_callers(
        mut searches: Vec<(&mut Self, Search)>,
        callers_of: impl Fn(&Targets) -> Vec<(Self, Graph)>,
    ) {
        for _ in 0..DEEPEST {
            let targets: Targets = searches.iter().flat_map(|(_, search)| search.pending.clone()).collect();
            if targets.is_empty() {
                break;
            }
            let callers = callers_of(&targets);
            let views: Vec<_> = callers
                .iter()
                .map(|(caller, graph)| (caller, caller.debug.as_ref().map(|debug| View::new(caller, debug, graph))))
                .collect();
            searches.retain_mut(|(_, search)| search.step(&views).is_some());
        }
        for (function, search) in searches.into_iter().filter(|(_, search)| search.pending.is_empty()) {
            if let Some((debug, found)) = function.debug.as_mut().zip(search.found) {
                let (declared, at) = (found.declared.map(|at| add_place(debug, at)), add_place(debug, found.at));
                debug.caller = Some(Caller { function: found.function, declared, at });
            }
        }
    }
}

impl Search {
    /// Goes up by one call. None once it is clear that no one line is known to lead to the function.
    fn step(&mut self, callers: &[(&FunctionCode, Option<View>)]) -> Option<()> {
        for (entry, symbol) in std::mem::take(&mut self.pending) {
            let mut is_called = false;
            for (caller, view) in callers {
                // A shared library calls its own templates through the PLT.
                let callees = caller.callees.iter().filter(|callee| match (&callee.symbol, &symbol) {
                    (Symbol::PltStub(Some(stub)), Symbol::Plain(own)) => stub == own,
                    _ => callee.address == entry,
                });
                for &call in callees.flat_map(|callee| &callee.calls) {
                    self.add_call(view.as_ref()?, call)?;
                    is_called = true;
                }
            }
            // It may be called through a pointer, from anywhere.
            is_called.then_some(())?;
        }
        Some(())
    }

    fn add_call(&mut self, view: &View, call: ElfAddress) -> Option<()> {
        let (caller, origin) = (view.function, view.origins[view.graph.instruction_at(call)?]);
        let Some(user) = self.library.user_of(view, origin) else {
            if self.seen.insert(caller.code.entry) {
                self.pending.insert(caller.code.entry, caller.symbol.clone());
            }
            return Some(());
        };
        let resolve = |FileLine(file, line)| Some((view.debug.files.get(file as usize)?.clone(), line));
        let at = resolve(user.place?)?;
        let found = self.found.get_or_insert_with(|| Found {
            function: Name::of_symbol(view.raw_name(user.scope)).base,
            declared: view.scopes[user.scope as usize].declared.and_then(resolve),
            at: at.clone(),
        });
        ((found.at.0.display(), found.at.1) == (at.0.display(), at.1)).then_some(())
    }
}

fn add_place(debug: &mut DebugInfo, (path, line): (SourcePath, u32)) -> FileLine {
    let file = debug.files.iter().position(|known| known.display() == path.display()).unwrap_or_else(|| {
        debug.files.push(path);
        debug.files.len() - 1
    });
    FileLine(file as u32, line)
}
