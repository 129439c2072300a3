//! Where each machine loop stands in the source: its owner, its lines and its controlling exit test.

mod evidence;
mod exits;
mod owner;
mod range;
mod statement;
mod view;
mod worksharing;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::evidence::Evidence;
use self::range::LineRange;
use self::view::View;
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
        let view = View::new(self, debug, graph);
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
        let ranges = ranges(&view);
        let mut describe = |range: &LineRange| {
            let declared = debug.source_routine(range.owner).and_then(|routine| routine.declared);
            Some(LoopSource {
                owner: name(range.owner),
                owner_declaration: declared.and_then(|place| view.source_line(place)),
                file: view.source_line(Place(range.file, range.exit))?.file,
                first_line: range.first,
                last_line: range.last,
                exit_line: range.exit,
                scattered: range.scattered,
            })
        };
        let loops = ranges.iter().map(|range| describe(range.as_ref()?)).collect();
        let mut lines = vec![None; graph.instructions.len()];
        for block in &graph.blocks {
            for instruction in block.instructions.clone() {
                let place = block.innermost.and_then(|index| view.shown_place(instruction, ranges[index]?.owner));
                lines[instruction] =
                    place.or_else(|| view.place_in_function(instruction)).and_then(|place| view.source_line(place));
            }
        }
        Located { loops, lines }
    }
}

fn ranges(view: &View) -> Vec<Option<LineRange>> {
    if view.graph.loops.is_empty() {
        return Vec::new();
    }
    let evidence = Evidence::new(view);
    let mut ranges: Vec<Option<LineRange>> = Vec::new();
    for machine_loop in exits::machine_loops(view) {
        let around = view.graph.loops[machine_loop.index].parent.and_then(|parent| ranges[parent]);
        let statement = statement::find(&evidence, &machine_loop, around);
        let owner = owner::choose(&evidence, &machine_loop, &statement.tests);
        ranges.push(range::measure(&evidence, &machine_loop, &statement, owner));
    }
    worksharing::restore_loop_lines(&evidence, &mut ranges);
    ranges
}
