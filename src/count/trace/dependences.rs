//! The dependences through memory that loops carry, from a shadow of each line that says who last used its bytes.

use rustc_hash::FxHashMap;

use super::lines::Piece;
use super::path::{Path, Time};
use super::table::{Record, Table};
use crate::count::rewrite::Touch;
use crate::store::{Dependence, DependenceKind};

/// A line's shadow has so many cells. Records themselves say which bytes of a cell were used.
const CELLS: usize = 16;
const NEVER: Time = Time::MAX;

#[derive(Clone, Copy)]
struct Cell {
    written: Time,
    /// Since then, the latest first. Two, since a read in the writing iteration would hide one from an earlier one.
    read: [Time; 2],
}

const UNUSED: Cell = Cell { written: NEVER, read: [NEVER; 2] };

/// By the loop that carries it, the two probes and the kind.
pub type Found = FxHashMap<(usize, u16, u16, DependenceKind), Dependence>;

/// For one burst.
pub struct Shadow<'a> {
    table: &'a Table,
    records: &'a [u64],
    /// By line, where its cells start. Only a line that is written, and used more than once, has them.
    places: Vec<Option<u32>>,
    cells: Vec<Cell>,
    /// By time, the innermost loop and its iteration.
    iterations: Vec<Option<(u32, u32)>>,
}

impl<'a> Shadow<'a> {
    /// `can_depend` has an entry for each line.
    pub fn new(table: &'a Table, records: &'a [u64], can_depend: impl Iterator<Item = bool>) -> Self {
        let mut end = 0;
        let mut next = || {
            end += CELLS as u32;
            end - CELLS as u32
        };
        let places = can_depend.map(|can| can.then(&mut next)).collect();
        Self { table, records, places, cells: vec![UNUSED; end as usize], iterations: vec![None; records.len()] }
    }

    pub fn touch(&mut self, touch: Touch, piece: Piece, now: Time, path: &Path, found: &mut Found) {
        let Some(place) = self.places[piece.line] else { return };
        self.iterations[now as usize] = path.iteration().map(|(number, iteration)| (number as u32, iteration));
        let per_cell = 64 / CELLS as u32;
        let (first, last) = (piece.mask.trailing_zeros() / per_cell, piece.mask.ilog2() / per_cell);
        let mut before = UNUSED;
        for index in place + first..place + last + 1 {
            let cell = self.cells[index as usize];
            if cell.written != before.written {
                let kind = if touch.loads { DependenceKind::Flow } else { DependenceKind::Output };
                self.note(kind, cell.written, now, path, found);
            }
            if touch.stores && cell.read != before.read {
                cell.read.into_iter().for_each(|then| self.note(DependenceKind::Anti, then, now, path, found));
            }
            before = cell;
            let probe_at = |time: Time| self.records.get(time as usize).map(|&word| Record(word).probe());
            self.cells[index as usize] = match () {
                () if touch.stores => Cell { written: now, ..UNUSED },
                () if probe_at(cell.read[0]) == probe_at(now) => Cell { read: [now, cell.read[1]], ..cell },
                () => Cell { read: [now, cell.read[0]], ..cell },
            };
        }
    }

    fn note(&self, kind: DependenceKind, then: Time, now: Time, path: &Path, found: &mut Found) {
        let Some((depth, distance)) = (then != NEVER).then(|| path.carrier(then)).flatten() else { return };
        let [earlier, later] = [then, now].map(|time| Record(self.records[time as usize]));
        let end = |record: Record| {
            record.address() + self.table.probes[record.probe()].touch.map_or(0, |touch| touch.bytes.into())
        };
        if earlier.address() >= end(later) || later.address() >= end(earlier) {
            return;
        }
        let inner = self.iterations[then as usize].zip(self.iterations[now as usize]);
        let forbids_interchange =
            depth + 1 < path.loops.len() && inner.is_some_and(|(then, now)| then.0 == now.0 && then.1 > now.1);
        let carrier = path.loops[depth].number;
        let instruction = |record: Record| {
            let meaning = self.table.probes[record.probe()];
            (meaning.function == self.table.loop_functions[carrier]).then_some(meaning.instruction)
        };
        let (from, to) = (instruction(earlier), instruction(later));
        let offset = earlier.address().wrapping_sub(later.address()) as i32;
        let new = Dependence { from, to, kind, distance, offset, times: 1, forbids_interchange };
        let key = (carrier, earlier.probe() as u16, later.probe() as u16, kind);
        found.entry(key).and_modify(|known| known.add(new)).or_insert(new);
    }
}
