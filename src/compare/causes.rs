//! Each hot loop's cause in each side, and whether that is another than in the reference.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Cell, Comparison, Side};
use crate::anatomy::{Account, Cause, HotLoops, LoopKey};

/// Two causes of about the same size change places by chance. So one of them must have gained or lost so much of the
/// loop's cycles, and their needs, of which the larger takes nearly all, must differ by as much in one side.
const LEAST_SHIFT: f64 = 0.25;

/// A loop's account, and whether a trace went into it.
type Known = (Account, bool);

pub fn describe(comparison: &mut Comparison) {
    let sides = &comparison.sides;
    let known: Vec<_> = sides.par_iter().map(accounts).collect();
    let of_cell = |cell: &Cell, side: usize| {
        let own_s = |part| sides[side].typical().metrics(part).exclusive_wall_s;
        let &(function, index) = cell.parts.iter().max_by(|&&a, &&b| own_s(a).total_cmp(&own_s(b)))?;
        known[side].get(&(function, index?))
    };
    for row in comparison.rows.iter_mut().filter(|row| row.is_loop() && !row.waiting) {
        let before = row.cells[0].as_ref().and_then(|cell| of_cell(cell, 0));
        for (side, cell) in row.cells.iter_mut().enumerate().filter_map(|(side, cell)| Some((side, cell.as_mut()?))) {
            let now = of_cell(cell, side);
            cell.cause = now.map(|(account, _)| account.cause);
            cell.former_cause = before.zip(now).and_then(|(before, now)| former(before, now));
        }
    }
}

/// They are made without `llvm-mca`, which would take longer than all the rest of a comparison.
fn accounts(side: &Side) -> BTreeMap<LoopKey, Known> {
    let profile = side.typical();
    let loops = profile.run.counts.iter().flat_map(|_| HotLoops::of(profile, None).loops);
    loops.filter_map(|own| Some((own.key, (own.analysis.account?, own.analysis.observed.is_some())))).collect()
}

/// A cause that only one side could have found is no change in the program.
fn former((before, was_traced): &Known, (now, is_traced): &Known) -> Option<Cause> {
    let causes = [before.cause, now.cause];
    let has_shifted = causes.iter().any(|&cause| (before.share(&[cause]) - now.share(&[cause])).abs() >= LEAST_SHIFT);
    let is_tied = |account: &Account| {
        let [one, other] = causes.map(|cause| account.need(&[cause]));
        (one - other).abs() < LEAST_SHIFT * one.max(other)
    };
    let is_clear = before.cause != now.cause && has_shifted && !(is_tied(before) && is_tied(now));
    (is_clear && was_traced == is_traced && !causes.contains(&Cause::Unknown)).then_some(before.cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_has_changed_only_if_both_are_known_alike_and_it_is_no_near_tie() {
        let of = |compute, memory, is_traced| {
            let needs = vec![(Cause::Compute, compute), (Cause::MemoryBandwidth, memory)];
            (Account::of(10.0, needs, Vec::new()), is_traced)
        };
        let before = of(2.0, 9.0, true);
        assert_eq!(former(&before, &of(9.0, 2.0, true)), Some(Cause::MemoryBandwidth));
        assert_eq!(former(&before, &of(2.0, 6.0, true)), None);
        assert_eq!(former(&before, &of(9.0, 2.0, false)), None);
        assert_eq!(former(&before, &of(1.0, 0.0, true)), None);
        let (one, other) = (of(8.0, 8.1, true), of(8.1, 8.0, true));
        assert_eq!((one.0.cause, other.0.cause), (Cause::MemoryBandwidth, Cause::Compute));
        assert_eq!(former(&one, &other), None);
    }
}
