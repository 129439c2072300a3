//! What tells an instruction's own line from one that it only inherited or carried along.
//!
//! An instruction that the compiler made up, such as the test of a vectorised loop, has no row, and so seems to belong
//! to the line before it. An instruction that the compiler moved keeps its line, far from that line's statement.

use std::ops::Range;

use super::exits::MachineLoop;
use super::view::View;
use crate::binary::Control;
use crate::binary::debug_info::{FileLine, Row};
use crate::binary::isa::{Usage, Work};

/// A place and a column, in the order of the text.
pub type Position = (FileLine, u32);

pub struct Evidence<'a> {
    pub view: &'a View<'a>,
    /// Every statement that gcc marked, sorted. Its C and C++ compilers mark where each statement begins, even one
    /// with no code left, and do not move the marks with the instructions. For other compilers this is empty.
    pub statements: Vec<Position>,
}

impl<'a> Evidence<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        let rows = &view.debug.rows;
        let is_gcc = view.debug.options.is_none() || (view.debug.is_from_gcc() && !view.debug.is_fortran());
        let has_marks = is_gcc && rows.windows(2).any(|pair| is_hidden_mark(&pair[0], &pair[1]));
        let mut statements: Vec<Position> = marks(if has_marks { rows } else { &[] }).collect();
        statements.sort_unstable();
        statements.dedup();
        Self { view, statements }
    }

    pub fn position(&self, instruction: usize) -> Option<Position> {
        position(self.view.debug.row_at(self.view.graph.instructions[instruction].address)?)
    }

    /// The marked statements that begin among these instructions, in order.
    pub fn statements_in(&self, instructions: Range<usize>) -> impl DoubleEndedIterator<Item = Position> {
        let rows = if self.statements.is_empty() { &[] } else { &self.view.debug.rows[..] };
        let within = &self.view.graph.instructions[instructions];
        let span = within.first().zip(within.last()).map_or(0..0, |(first, last)| {
            let start = rows.partition_point(|row| row.address < first.address);
            start..start + rows[start..].partition_point(|row| row.address <= last.address)
        });
        marks(&rows[span])
    }

    /// Where the marked statements of a loop begin.
    pub fn statements_of_loop(&self, machine_loop: &MachineLoop) -> impl Iterator<Item = FileLine> {
        let graph = self.view.graph;
        let blocks = graph.loops[machine_loop.index].blocks.iter();
        blocks.flat_map(|&block| self.statements_in(graph.blocks[block].instructions.clone())).map(|(place, _)| place)
    }

    /// The marked statement that a line begins or continues.
    pub fn statement_of(&self, place: FileLine) -> Option<FileLine> {
        let (statement, _) =
            *self.statements[..self.statements.partition_point(|&(start, _)| start <= place)].last()?;
        Some(statement).filter(|statement| statement.0 == place.0)
    }

    /// A store to a local variable is no work: the compiler may have spilled it, or not optimised at all.
    fn usage(&self, instruction: usize) -> Usage {
        let instruction = &self.view.graph.instructions[instruction];
        let arch = self.view.function.arch;
        let usage = arch.usage(self.view.function.code.bytes_of(instruction));
        let is_local = usage.on_stack || usage.addresses == 1 << arch.properties().frame_pointer;
        let work = if usage.stores && is_local { Work::None } else { usage.work };
        Usage { stores: usage.stores && !is_local, work, ..usage }
    }

    pub fn stores(&self, instruction: usize) -> bool {
        self.usage(instruction).stores
    }

    /// Whether an instruction does what no loop's test does: it stores data or works on floating-point lanes.
    pub fn computes(&self, instruction: usize) -> bool {
        let usage = self.usage(instruction);
        usage.stores || (matches!(usage.work, Work::Scalar | Work::Vector) && !usage.sets_flags)
    }

    /// Whether an instruction is a branch whose line is its own, not that of the work before it.
    pub fn decides(&self, instruction: usize) -> bool {
        let graph = self.view.graph;
        matches!(graph.instructions[instruction].control, Control::Branch(_)) && {
            let own = self.position(instruction);
            let before = graph.blocks[graph.block_of(instruction)].instructions.start..instruction;
            own.is_some()
                && !before.rev().take_while(|&other| self.position(other) == own).any(|other| self.computes(other))
        }
    }

    /// Whether an instruction is of a kind that compilers do not move into a loop.
    pub fn is_anchored(&self, instruction: usize) -> bool {
        match self.view.graph.instructions[instruction].control {
            Control::Call(_) => true,
            Control::Branch(_) => self.decides(instruction),
            Control::Next => self.stores(instruction),
            _ => false,
        }
    }

    /// Whether a place is in the text of a scope's function. DWARF says where functions begin but not where they end,
    /// so one ends where the next begins, and a closure with its last line of code.
    pub fn is_within(&self, scope: u32, place: FileLine) -> bool {
        let own = &self.view.scopes[scope as usize];
        let Some(start) = own.declared.filter(|start| start.0 == place.0 && start.1 <= place.1) else { return false };
        if own.is_closure {
            return self.view.lines_with_code(scope, place.0, place.1..u32::MAX).next().is_some();
        }
        let mut others = self.view.scopes.iter().filter(|other| !other.is_closure).filter_map(|other| other.declared);
        !others.any(|other| start < other && other <= place)
    }
}

fn is_hidden_mark(row: &Row, next: &Row) -> bool {
    row.begins_statement && row.address == next.address && !next.begins_statement && next.place.is_some()
}

fn position(row: &Row) -> Option<Position> {
    Some((row.place?, row.column))
}

fn marks(rows: &[Row]) -> impl DoubleEndedIterator<Item = Position> {
    rows.iter().filter(|row| row.begins_statement).filter_map(position)
}
