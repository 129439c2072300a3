//! Finds the `for`, `while` or `do` that a machine loop came from.
//!
//! Mostly the exit branch has its line. But the test of a vectorised loop is the compiler's own and seems to be on the
//! body's last line, which would give one source loop a different identity at each level of optimisation.

use super::evidence::Evidence;
use super::exits::MachineLoop;
use super::range::LineRange;
use super::view::{Origin, View};
use crate::binary::Control;
use crate::binary::debug_info::FileLine;

/// How many blocks before or after a loop may hold its guards and the tests for its remainder.
const NEIGHBOURHOOD: usize = 6;

pub struct Statement {
    /// The loop's exit tests, of which the first in the text controls it.
    pub tests: Vec<Origin>,
    /// False if they only stand in for a test that nothing gave the line of.
    pub is_known: bool,
}

pub fn find(evidence: &Evidence, machine_loop: &MachineLoop, around: Option<LineRange>) -> Statement {
    let view = evidence.view;
    let located = |instructions: &[usize]| -> Vec<usize> {
        instructions.iter().copied().filter(|&instruction| view.origins[instruction].place.is_some()).collect()
    };
    let origins = |instructions: &[usize]| instructions.iter().map(|&instruction| view.origins[instruction]).collect();
    let mut exits = located(&machine_loop.exits);
    if let [only] = machine_loop.exits[..] {
        let own = evidence.position(only);
        let shares_line_with_work = || {
            let mut same = machine_loop
                .instructions
                .iter()
                .filter(|&&other| view.origins[other].place == view.origins[only].place);
            same.any(|&other| evidence.position(other) == own && evidence.computes(other))
        };
        if let Some(test) = by_statement_marks(evidence, machine_loop, only) {
            return Statement { tests: vec![test], is_known: true };
        }
        // gfortran's columns say nothing, and it lends the `do` line to loads that it hoists from inner loops.
        let heads_the_loop = || {
            let lines =
                || machine_loop.instructions.iter().filter_map(|&other| view.place_in(other, view.origins[only].scope));
            view.debug.is_fortran()
                && lines().min() == view.origins[only].place
                && lines().max() > view.origins[only].place
        };
        if own.is_none() || (shares_line_with_work() && !heads_the_loop()) {
            let test = by_neighbours(evidence, machine_loop, only, around);
            return Statement {
                tests: test.map_or_else(|| origins(&exits), |test| vec![test]),
                is_known: test.is_some(),
            };
        }
    } else if exits.iter().any(|&exit| evidence.decides(exit)) {
        exits.retain(|&exit| evidence.decides(exit));
    }
    let is_known = !exits.is_empty();
    Statement { tests: origins(&if is_known { exits } else { located(&machine_loop.latches) }), is_known }
}

/// gcc keeps the mark of a loop's condition after the body's marks, though in the text it comes before them.
fn by_statement_marks(evidence: &Evidence, machine_loop: &MachineLoop, exit: usize) -> Option<Origin> {
    let (view, graph) = (evidence.view, evidence.view.graph);
    let scope_of = |place| view.frames(exit).map(|frame| frame.scope).find(|&scope| evidence.is_within(scope, place));
    let block = &graph.blocks[graph.block_of(exit)];
    let mut marks = evidence.statements_in(block.instructions.clone()).rev();
    let (last, scope) = marks.find_map(|mark| Some((mark, scope_of(mark.0)?)))?;
    let own = view.origins[exit];
    let is_elsewhere = scope != own.scope || own.place.is_none_or(|place| last.0 <= place);
    let blocks = graph.loops[machine_loop.index].blocks.iter();
    let mut others = blocks.flat_map(|&block| evidence.statements_in(graph.blocks[block].instructions.clone()));
    let goes_back = is_elsewhere && others.any(|other| other > last && scope_of(other.0) == Some(scope));
    goes_back.then_some(Origin { scope, place: Some(last.0) })
}

/// The guards before a vectorised loop and the test for a remainder after it do keep the loop's line.
fn by_neighbours(
    evidence: &Evidence,
    machine_loop: &MachineLoop,
    exit: usize,
    around: Option<LineRange>,
) -> Option<Origin> {
    let (view, graph) = (evidence.view, evidence.view.graph);
    // gcc's guards inherit their lines too, and it would have marked the statement.
    if !evidence.statements.is_empty() {
        return None;
    }
    let (before, after) = neighbours(view, machine_loop, exit);
    view.frames(exit).find_map(|Origin { scope, .. }| {
        let lines = || machine_loop.instructions.iter().filter_map(|&instruction| view.place_in(instruction, scope));
        let outer =
            around.filter(|outer| outer.owner == scope && outer.is_known).map(|outer| FileLine(outer.file, outer.exit));
        // A copy for the loop around this one may have moved in.
        let body = lines().filter(|&line| Some(line) != outer).min().or(outer)?;
        let directly =
            |&instruction: &usize| Some(view.origins[instruction]).filter(|origin| origin.scope == scope)?.place;
        let place = if view.debug.is_fortran() {
            // A whole-array statement is a loop of one line with no `do`, and what precedes it is another statement.
            let previous = FileLine(body.0, view.lines_with_code(scope, body.0, 0..body.1).next_back()?);
            let has_line = |instruction: &usize| directly(instruction) == Some(previous);
            let sets_up = lines().any(|other| other > body) && before.iter().any(has_line);
            let in_remainder = after.iter().filter(|instruction| has_line(instruction)).any(|&instruction| {
                let is_straight = |&other: &usize| graph.instructions[other].control == Control::Next;
                (instruction..graph.instructions.len())
                    .take_while(is_straight)
                    .any(|other| directly(&other) == Some(body))
            });
            (sets_up || in_remainder).then_some(previous)?
        } else {
            let is_branch =
                |&&instruction: &&usize| matches!(graph.instructions[instruction].control, Control::Branch(_));
            let guards = before.iter().chain(&after).filter(is_branch).filter(|&&guard| evidence.decides(guard));
            let nearest = guards.filter_map(directly).filter(|&place| place.0 == body.0 && place <= body).max()?;
            Some(nearest).filter(|&nearest| nearest < body || !view.debug.is_from_gcc())?
        };
        let is_outers = outer.is_some_and(|outer| (place..body).contains(&outer));
        (!is_outers).then_some(Origin { scope, place: Some(place) })
    })
}

/// The instructions of the blocks just before a loop and just after it, within one round of the loop around it.
fn neighbours(view: &View, machine_loop: &MachineLoop, exit: usize) -> (Vec<usize>, Vec<usize>) {
    let graph = view.graph;
    let own = &graph.loops[machine_loop.index];
    let outer_header = own.parent.map(|parent| graph.loops[parent].header);
    let spread = |start: usize, next: &dyn Fn(usize) -> Vec<usize>| {
        let (mut found, mut visited) = (vec![start], 0);
        while visited < found.len() && found.len() <= NEIGHBOURHOOD {
            let mut unseen = next(found[visited]);
            unseen.retain(|block| !found.contains(block) && own.blocks.binary_search(block).is_err());
            found.extend(unseen);
            visited += 1;
        }
        found
            .into_iter()
            .skip(1)
            .take(NEIGHBOURHOOD)
            .flat_map(|block| graph.blocks[block].instructions.clone())
            .collect()
    };
    let earlier = |block| view.predecessors(block).filter(|_| Some(block) != outer_header).collect();
    let later = |block: usize| {
        graph.blocks[block].successors.iter().copied().filter(|&next| Some(next) != outer_header).collect()
    };
    (spread(own.header, &earlier), spread(graph.block_of(exit), &later))
}
