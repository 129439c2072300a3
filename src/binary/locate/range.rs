//! A loop's lines in its owner, without those of instructions that the compiler moved in from elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::Evidence;
use super::exits::MachineLoop;
use super::statement::Statement;
use crate::binary::debug_info::FileLine;

/// The gap between lines from which a loop is shown as scattered.
const WIDE_GAP: u32 = 6;

#[derive(Clone, Copy)]
pub struct LineRange {
    pub owner: u32,
    pub file: u32,
    pub first: u32,
    pub last: u32,
    pub exit: u32,
    /// Whether `exit` is the line of a test, rather than the body's first line for want of one.
    pub is_known: bool,
    pub scattered: bool,
    /// Whether these are the lines of what a library's loop drives.
    pub is_driven: bool,
}

impl LineRange {
    /// For a loop that stands for one line of other code.
    pub fn at(owner: u32, FileLine(file, line): FileLine) -> Self {
        Self { owner, file, first: line, last: line, exit: line, is_known: true, scattered: false, is_driven: true }
    }

    /// For a library's loop around a callable: from where that begins, which all compilers agree on, to its last line
    /// in the loop.
    pub fn of_callable(evidence: &Evidence, machine_loop: &MachineLoop, callable: u32) -> Option<Self> {
        let start = evidence.view.scopes[callable as usize].home?;
        let places = machine_loop.instructions.iter().filter_map(|&at| evidence.view.shown_place(at, callable));
        let is_its = |&place: &FileLine| {
            place.0 == start.0
                && (evidence.view.scopes[callable as usize].declared.is_none() || evidence.is_within(callable, place))
        };
        Some(Self { last: places.filter(is_its).fold(start, FileLine::max).1, ..Self::at(callable, start) })
    }

    /// Whether two loops' lines can be compared.
    pub fn is_beside(&self, other: &Self) -> bool {
        (self.owner, self.file) == (other.owner, other.file)
    }
}

/// The loop's instructions on each line.
type Lines = BTreeMap<u32, Vec<usize>>;
type Line<'l> = (&'l u32, &'l Vec<usize>);

pub fn measure(
    evidence: &Evidence,
    machine_loop: &MachineLoop,
    statement: &Statement,
    owner: u32,
) -> Option<LineRange> {
    let view = evidence.view;
    let mut places: BTreeMap<FileLine, Vec<usize>> = BTreeMap::new();
    for &instruction in &machine_loop.instructions {
        if let Some(place) = view.shown_place(instruction, owner) {
            places.entry(place).or_default().push(instruction);
        }
    }
    // With only a line table, the owner's own file must be told from inlined headers by its path.
    let home = view.scopes[owner as usize].declared.map(|place| place.0);
    let remoteness = |place: FileLine| (Some(place.0) != home, !view.is_user(place));
    let in_owner =
        statement.tests.iter().filter_map(|&test| view.outwards(test).find(|frame| frame.scope == owner)?.place);
    let busiest = *places.iter().min_by_key(|&(&place, held)| (remoteness(place), std::cmp::Reverse(held.len())))?.0;
    let test = in_owner.min_by_key(|&place| (remoteness(place), place));
    let test = test.filter(|&test| view.is_user(test) || !view.is_user(busiest));
    let FileLine(file, anchor) = test.unwrap_or(busiest);

    let is_anchored = |held: &Vec<usize>| held.iter().any(|&instruction| evidence.is_anchored(instruction));
    let spans_files = places.iter().any(|(&place, held)| place.0 != file && view.is_user(place) && is_anchored(held));
    let mut lines: Lines =
        places.into_iter().filter(|(place, _)| place.0 == file).map(|(place, held)| (place.1, held)).collect();
    let marked = marked_lines(evidence, machine_loop, file);
    lines.retain(|&line, held| {
        let statement = evidence.statement_of(FileLine(file, line));
        let in_text = home != Some(file) || evidence.is_within(owner, FileLine(file, line));
        line == anchor || (in_text && (statement.is_none_or(|start| marked.contains(&start.1)) || is_anchored(held)))
    });
    lines.entry(anchor).or_default();

    let is_known = statement.is_known && test.is_some();
    let reach = Reach { evidence, lines: &lines, owner, file, size: machine_loop.instructions.len() };
    let (first, last) = (reach.first(anchor, is_known), reach.last(anchor));
    let kept: Vec<u32> = lines.range(first..=last).map(|(&line, _)| line).collect();
    let scattered = spans_files || kept.windows(2).any(|pair| pair[1] - pair[0] >= WIDE_GAP);
    Some(LineRange {
        owner,
        file,
        first,
        last,
        exit: if is_known { anchor } else { first },
        is_known,
        scattered,
        is_driven: false,
    })
}

/// The lines on which the loop's marked statements begin.
fn marked_lines(evidence: &Evidence, machine_loop: &MachineLoop, file: u32) -> BTreeSet<u32> {
    evidence.statements_of_loop(machine_loop).filter(|place| place.0 == file).map(|place| place.1).collect()
}

/// How far a loop's lines reach on either side of its test.
struct Reach<'r> {
    evidence: &'r Evidence<'r>,
    lines: &'r Lines,
    owner: u32,
    file: u32,
    size: usize,
}

impl Reach<'_> {
    /// Most loops begin with their test, so earlier lines need weight or an anchor: those of a `do … while` have it,
    /// and the definition of a variable that the loop reloads has not. Where the body follows the test, even an
    /// anchor far before it is only code that the compiler shared with another statement.
    fn first(&self, test: u32, is_known: bool) -> u32 {
        let earlier: Vec<_> = self.lines.range(..test).rev().collect();
        let ends_with_test = self.lines.range(test..).nth(1).is_none();
        let reached = self.extend(test, &earlier, if ends_with_test { self.anchored(&earlier) } else { 0 });
        let kept = &earlier[..earlier.partition_point(|&(&line, _)| line >= reached)];
        let weight: usize = kept.iter().map(|(_, held)| held.len()).sum();
        let is_body = !is_known || (weight >= 2 && weight * 3 >= self.size) || self.anchored(kept) > 0;
        if is_body { reached } else { test }
    }

    fn last(&self, test: u32) -> u32 {
        let later: Vec<_> = self.lines.range(test..).skip(1).collect();
        self.extend(test, &later, self.anchored(&later))
    }

    /// How many of the lines it takes to reach the last with an anchored instruction.
    fn anchored(&self, away: &[Line]) -> usize {
        let is_anchored = |(_, held): &Line| held.iter().any(|&instruction| self.evidence.is_anchored(instruction));
        away.iter().rposition(is_anchored).map_or(0, |last| last + 1)
    }

    /// Walks away from the test over the `certain` lines, and then on until a line whose code is all outside the
    /// loop stands between, unless much of the loop is still to come.
    fn extend(&self, test: u32, away: &[Line], certain: usize) -> u32 {
        let mut reached = away[..certain].last().map_or(test, |&(&line, _)| line);
        let mut remaining: usize = away[certain..].iter().map(|(_, held)| held.len()).sum();
        for &(&line, held) in &away[certain..] {
            let between = reached.min(line) + 1..reached.max(line);
            let is_cut_off = self.evidence.view.lines_with_code(self.owner, self.file, between).next().is_some();
            if is_cut_off && (remaining < 2 || remaining * 4 < self.size) {
                break;
            }
            (reached, remaining) = (line, remaining - held.len());
        }
        reached
    }
}
