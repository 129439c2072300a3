//! Where each machine loop stands in the source: its owner, its lines and its controlling exit test.

mod callers;
mod driver;
mod effort;
mod evidence;
mod exits;
mod owner;
mod range;
mod spelling;
mod statement;
mod view;
mod worksharing;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::driver::{Driven, Drivers, Library};
use self::evidence::Evidence;
use self::range::LineRange;
use self::view::{Origin, View};
use super::debug_info::FileLine;
use super::{FunctionCode, Graph, Name, SourceLine};

#[derive(Clone, Debug, Default)]
pub struct Located {
    /// For each of the graph's loops.
    pub loops: Vec<Option<LoopSource>>,
    /// For each instruction: its line in its innermost loop's owner, or outside loops in the function.
    /// Empty without debug information.
    pub lines: Vec<Option<SourceLine>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopSource {
    /// The short name in the source, with no clone or OpenMP suffix.
    pub owner: String,
    /// The same with its template arguments and parameters.
    pub full_owner: String,
    pub owner_declaration: Option<SourceLine>,
    pub file: Arc<str>,
    pub first_line: u32,
    pub last_line: u32,
    /// The line of the controlling exit test.
    pub exit_line: u32,
    /// Whether it spans files, or its lines have a gap of 6 or more.
    pub scattered: bool,
    /// What it runs, if it is a library's loop.
    drives: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Body {
    /// The loop's owner, which is a callable.
    Owner,
    /// A callable that its owner passes to the library. Where the library is not inlined, this owns the loop.
    Callable { name: String, declaration: SourceLine },
    /// An expression, by the full name of the function that evaluates it, and whether it stands at the user's line.
    Expression { evaluator: String, is_placed: bool },
}

impl LoopSource {
    /// Whether it is a library's loop that stands at the lambda or functor that it runs.
    pub fn is_owned_by_callable(&self) -> bool {
        self.drives == Some(Body::Owner)
    }

    /// The name and declaration of the lambda or functor that it runs, if it stands at the call that passes this.
    pub fn callable(&self) -> Option<(&str, &SourceLine)> {
        let Some(Body::Callable { name, declaration }) = &self.drives else { return None };
        Some((name, declaration))
    }

    /// The library's function that evaluates its expression template, with the expression's type in its name.
    pub fn expression(&self) -> Option<&str> {
        let Some(Body::Expression { evaluator, .. }) = &self.drives else { return None };
        Some(evaluator)
    }

    /// Whether it evaluates an expression and yet stands at the library's line, as those of other expressions may.
    pub fn shares_librarys_line(&self) -> bool {
        matches!(self.drives, Some(Body::Expression { is_placed: false, .. }))
    }
}

/// Stands in for the scope of the function's caller.
const CALLER: u32 = u32::MAX;

/// A loop's place, and what it drives.
type Placed = (Option<LineRange>, Option<Driven>);

impl FunctionCode {
    /// `graph` is this function's.
    pub fn locate(&self, graph: &Graph) -> Located {
        let Some(debug) = &self.debug else {
            return Located { loops: vec![None; graph.loops.len()], lines: Vec::new() };
        };
        let view = View::new(self, debug, graph);
        let mut names: FxHashMap<u32, Name> = FxHashMap::default();
        let mut name = |scope: u32| {
            let inlined =
                debug.source_routine(scope).filter(|_| scope != 0).and_then(|routine| routine.name.as_deref());
            let name = || inlined.map(Name::of_symbol).or_else(|| self.name());
            names
                .entry(scope)
                .or_insert_with(|| name().unwrap_or_else(|| Name::plain(self.code.entry.to_string())))
                .clone()
        };
        let placed = place_loops(&view);
        let mut describe = |range: &LineRange, driven: &Option<Driven>| {
            let (owner, declared) = match debug.caller.as_ref().filter(|_| range.owner == CALLER) {
                Some(caller) => (Name::plain(caller.function.clone()), caller.declared),
                None => (name(range.owner), debug.source_routine(range.owner).and_then(|routine| routine.declared)),
            };
            let drives = driven.as_ref().and_then(|driven| match *driven {
                Driven::Callable(_) if range.is_driven => Some(Body::Owner),
                Driven::Callable(scope) => {
                    let declaration = view.source_line(view.scopes[scope as usize].declared?)?;
                    Some(Body::Callable { name: name(scope).base, declaration })
                }
                Driven::Expression(scope) => Some(Body::Expression {
                    evaluator: Name::of_symbol(view.raw_name(scope)).full,
                    is_placed: range.is_driven,
                }),
            });
            Some(LoopSource {
                full_owner: owner.unlabelled().to_owned(),
                owner: owner.base,
                owner_declaration: declared.and_then(|place| view.source_line(place)),
                file: view.source_line(FileLine(range.file, range.exit))?.file,
                first_line: range.first,
                last_line: range.last,
                exit_line: range.exit,
                scattered: range.scattered,
                drives,
            })
        };
        let loops = placed.iter().map(|(range, driven)| describe(range.as_ref()?, driven)).collect();
        let mut lines = vec![None; graph.instructions.len()];
        for block in &graph.blocks {
            let range = block.innermost.and_then(|index| placed[index].0);
            for instruction in block.instructions.clone() {
                let place = range.and_then(|range| {
                    view.shown_place(instruction, range.owner)
                        .or(range.is_driven.then_some(FileLine(range.file, range.exit)))
                });
                lines[instruction] =
                    place.or_else(|| view.place_in_function(instruction)).and_then(|place| view.source_line(place));
            }
        }
        Located { loops, lines }
    }
}

fn place_loops(view: &View) -> Vec<Placed> {
    if view.graph.loops.is_empty() {
        return Vec::new();
    }
    let evidence = Evidence::new(view);
    let drivers = Drivers::new(&evidence);
    let mut ranges: Vec<Option<LineRange>> = Vec::new();
    let mut driving = Vec::new();
    // The callable of each of a library's loops, and the machine loops that showed none.
    let (mut callables, mut undriven) = (FxHashMap::default(), Vec::new());
    for machine_loop in exits::machine_loops(view) {
        let around = view.graph.loops[machine_loop.index].parent.and_then(|parent| ranges[parent]);
        let statement = statement::find(&evidence, &machine_loop, around);
        let holders = owner::choose(&evidence, &machine_loop, &statement.tests);
        ranges.push(range::measure(&evidence, &machine_loop, &statement, holders.owner));
        let driven = drivers.driven(&machine_loop, &statement, holders);
        let moved = match driven {
            // A system header's loop that was inlined where its callable is written stands at the call already.
            Some(Driven::Callable(scope)) if holders.user.is_some_and(|user| drivers.passes(user, scope)) => None,
            Some(Driven::Callable(scope)) => LineRange::of_callable(&evidence, &machine_loop, scope),
            Some(Driven::Expression(scope)) => line_of_expression(view, scope),
            None => None,
        };
        if let Some(range) = ranges[machine_loop.index] {
            let source_loop = (holders.any, range.file, range.exit);
            match (moved, driven) {
                (Some(_), Some(Driven::Callable(scope))) => drop(callables.insert(source_loop, scope)),
                (_, None) => undriven.push((source_loop, machine_loop)),
                _ => {}
            }
        }
        driving.push((moved, driven));
    }
    // A vectorised loop and its remainder run the same callable, though only one may have instructions of it.
    for (source_loop, machine_loop) in undriven {
        if let Some(&scope) = callables.get(&source_loop).filter(|&&scope| drivers.lacks(&machine_loop, scope)) {
            let moved = LineRange::of_callable(&evidence, &machine_loop, scope);
            driving[machine_loop.index] = (moved, Some(Driven::Callable(scope)));
        }
    }
    worksharing::restore_loop_lines(&evidence, &mut ranges);
    ranges.into_iter().zip(driving).map(|(range, (moved, driven))| (moved.or(range), driven)).collect()
}

fn line_of_expression(view: &View, evaluator: u32) -> Option<LineRange> {
    match Library::of(view, evaluator).user_of(view, Origin { scope: evaluator, place: None }) {
        Some(user) => Some(LineRange::at(user.scope, user.place?)),
        None => Some(LineRange::at(CALLER, view.debug.caller.as_ref()?.at)),
    }
}
