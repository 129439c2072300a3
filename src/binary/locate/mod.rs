//! Where each machine loop stands in the source: its owner, its lines and its controlling exit test.

mod owner;
mod range;
mod view;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::view::{LoopView, View};
use super::debug_info::Place;
use super::{FunctionCode, Graph, Name, SourceLine};

#[derive(Clone, Debug, Default)]
pub struct Located {
    /// For each of the graph's loops.
    pub loops: Vec<Option<LoopSource>>,
    /// For each instruction: its line in its innermost loop's owner, or outside loops in the function.
    pub lines: Vec<Option<SourceLine>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopSource {
    /// The short name in the source, with no clone or OpenMP suffix.
    pub owner: String,
    pub owner_declaration: Option<SourceLine>,
    pub file: Arc<str>,
    pub first_line: u32,
    pub last_line: u32,
    /// The line of the controlling exit test.
    pub exit_line: u32,
    /// Whether it spans files, or its lines have a gap of 6 or more.
    pub scattered: bool,
}

impl FunctionCode {
    /// `graph` is this function's.
    pub fn locate(&self, graph: &Graph) -> Located {
        let Some(debug) = &self.debug else {
            return Located { loops: vec![None; graph.loops.len()], lines: vec![None; graph.instructions.len()] };
        };
        let view = View::new(debug, &self.code, graph);
        let mut names: FxHashMap<u32, String> = FxHashMap::default();
        let mut name = |scope: u32| {
            let inlined =
                debug.source_routine(scope).filter(|_| scope != 0).and_then(|routine| routine.name.as_deref());
            let name = || inlined.map(Name::of_symbol).or_else(|| self.name());
            names
                .entry(scope)
                .or_insert_with(|| name().map_or_else(|| self.code.entry.to_string(), |name| name.base))
                .clone()
        };
        let (mut owners, mut loops) = (Vec::new(), Vec::new());
        for index in 0..graph.loops.len() {
            let machine_loop = LoopView::new(&view, index);
            let owner = owner::choose(&view, &machine_loop);
            owners.push(owner);
            loops.push(range::measure(&view, &machine_loop, owner).and_then(|range| {
                let declared = debug.source_routine(owner).and_then(|routine| routine.declared);
                Some(LoopSource {
                    owner: name(owner),
                    owner_declaration: declared.and_then(|place| view.source_line(place)),
                    file: view.source_line(Place(range.file, range.exit))?.file,
                    first_line: range.first,
                    last_line: range.last,
                    exit_line: range.exit,
                    scattered: range.scattered,
                })
            }));
        }
        let mut lines = vec![None; graph.instructions.len()];
        for block in &graph.blocks {
            for instruction in block.instructions.clone() {
                let place = block.innermost.and_then(|index| view.shown_place(instruction, owners[index]));
                lines[instruction] =
                    place.or_else(|| view.place_in_function(instruction)).and_then(|place| view.source_line(place));
            }
        }
        Located { loops, lines }
    }
}
