//! How large a jump table's index can be, from the comparisons and masks on the paths to the jump.

use rustc_hash::FxHashSet;

use super::slice::{Change, Slicer};
use crate::binary::isa::{Location, Register, Role, Value};

/// A range check is close to its jump. Further away, a comparison says little about a table's size.
const BLOCKS_SEARCHED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    pub largest: u64,
    /// Every path checks the range. A mask is not enough: the table may be shorter if its last cases cannot occur.
    pub checked: bool,
}

impl Bound {
    pub const NONE: Self = Self { largest: u64::MAX, checked: false };
}

pub fn bound(slicer: &mut Slicer, index: Register, at: usize) -> Bound {
    let mut bound = Bound { largest: 0, checked: true };
    let mut end_path = |largest: u64, checked| {
        bound = Bound { largest: bound.largest.max(largest), checked: bound.checked && checked };
    };
    let mut seen = FxHashSet::default();
    let mut pending = vec![(slicer.block_of(at), at, Location::Register(index), u64::MAX)];
    'paths: while let Some((block, end, mut location, mut limit)) = pending.pop() {
        for index in (slicer.blocks[block].instructions.start..end).rev() {
            match slicer.effects.change(index, location) {
                Change::None => continue,
                Change::To(Value::Copy(source, width)) => {
                    location = source;
                    if width.bytes < 4 && !width.signed {
                        limit = limit.min((1 << (8 * width.bytes)) - 1);
                    }
                    continue;
                }
                Change::To(Value::AtMost(largest)) => end_path(limit.min(largest), false),
                Change::To(Value::Sum(sum)) if sum.registers() == 0 => end_path(limit.min(sum.offset), true),
                _ => end_path(limit, false),
            }
            continue 'paths;
        }
        let predecessors = slicer.predecessors.of(block).to_vec();
        if predecessors.is_empty() || seen.len() > BLOCKS_SEARCHED {
            end_path(limit, false);
            continue;
        }
        for before in predecessors {
            if let Some(largest) = guard(slicer, before, block, location) {
                end_path(largest.min(limit), true);
            } else if seen.insert((before, location)) {
                pending.push((before, slicer.blocks[before].instructions.end, location, limit));
            }
        }
    }
    bound
}

/// The largest value with which a location passes along the edge between two blocks, if the branch tests that.
fn guard(slicer: &mut Slicer, from: usize, to: usize, mut location: Location) -> Option<u64> {
    let mut earlier = slicer.blocks[from].instructions.clone().rev();
    let Role::BranchIf { above, or_equal } = slicer.effects.at(earlier.next()?).role else { return None };
    let taken = to != from + 1;
    if taken == above {
        return None;
    }
    // The index and the compared value may be copies of each other, made before the comparison or after it.
    let mut compared = None;
    for index in earlier {
        location = source(slicer, index, location)?;
        let effect = slicer.effects.at(index);
        compared = match (compared, effect.role) {
            (Some((tested, constant)), _) => Some((source(slicer, index, tested)?, constant)),
            (None, Role::Compare(tested, constant)) => Some((tested, constant)),
            (None, _) if effect.sets_flags => return None,
            (None, _) => None,
        };
        if let Some((_, constant)) = compared.filter(|&(tested, _)| tested == location) {
            return constant.checked_sub(u64::from(or_equal != taken));
        }
    }
    None
}

/// Where the value that a location holds after an instruction was before it.
fn source(slicer: &mut Slicer, index: usize, location: Location) -> Option<Location> {
    match slicer.effects.change(index, location) {
        Change::None => Some(location),
        Change::To(Value::Copy(source, _)) => Some(source),
        _ => None,
    }
}
