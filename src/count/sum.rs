//! The counts of a job, from those of its ranks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::library::NOT_LOADED;
use crate::binary::ElfAddress;
use crate::store::{Counts, Doubt, Executions, FloatingPoint, FunctionCounts};

/// Both must come from the same wanted functions.
pub fn sum(mut total: Counts, rank: Counts) -> Counts {
    total.wall_ns = total.wall_ns.max(rank.wall_ns);
    total.cpu_ns += rank.cpu_ns;
    let other_vectors = (total.sve_bytes != rank.sve_bytes).then_some(Doubt::OtherVectors);
    for doubt in rank.doubts.into_iter().chain(other_vectors) {
        if !total.doubts.contains(&doubt) {
            total.doubts.push(doubt);
        }
    }
    let (a, b) = (total.floating_point, rank.floating_point);
    total.floating_point = FloatingPoint {
        subnormal_operands: a.subnormal_operands.max(b.subnormal_operands),
        underflow: a.underflow || b.underflow,
        flush_to_zero: a.flush_to_zero || b.flush_to_zero,
        operands_as_zero: a.operands_as_zero || b.operands_as_zero,
    };
    match (&mut total.trace, rank.trace) {
        (Some(sum), Some(trace)) => sum.add(trace),
        (sum, trace) => *sum = sum.take().or(trace),
    }
    for (module, functions) in rank.modules {
        for (entry, counts) in functions {
            match total.modules.entry(module).or_default().entry(entry) {
                Entry::Vacant(place) => drop(place.insert(counts)),
                Entry::Occupied(mut known) => add_function(known.get_mut(), counts),
            }
        }
    }
    total
}

/// A rank that did not load a module ran none of it. Any other rank without counts leaves the sum unknown.
fn add_function(total: &mut FunctionCounts, rank: FunctionCounts) {
    use FunctionCounts::{Counted, NotCounted};
    match (&mut *total, rank) {
        (_, NotCounted(reason)) if reason == NOT_LOADED => {}
        (NotCounted(reason), rank) if reason == NOT_LOADED => *total = rank,
        (NotCounted(_), _) => {}
        (Counted(_), rank @ NotCounted(_)) => *total = rank,
        (Counted(total), Counted(rank)) => *total = add_executions(total, &rank),
    }
}

fn add_executions(a: &Executions, b: &Executions) -> Executions {
    let starts: BTreeSet<_> = a.steps.iter().chain(&b.steps).map(|&(start, _)| start).collect();
    let mut edges = BTreeMap::<_, u64>::new();
    for &(from, to, count) in a.edges.iter().chain(&b.edges) {
        edges.entry((from, to)).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
    }
    let catches = |a: &[(ElfAddress, u32)], b: &[(ElfAddress, u32)]| {
        let mut sums = BTreeMap::<_, u32>::new();
        for &(address, count) in a.iter().chain(b) {
            sums.entry(address).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
        }
        Vec::from_iter(sums)
    };
    Executions {
        steps: starts.into_iter().map(|start| (start, a.at(start).saturating_add(b.at(start)))).collect(),
        edges: edges.into_iter().map(|((from, to), count)| (from, to, count)).collect(),
        subnormals: catches(&a.subnormals, &b.subnormals),
        late_subnormals: catches(&a.late_subnormals, &b.late_subnormals),
        // Code that only some ranks run is no cause for doubt.
        doubt: match (&a.doubt, &b.doubt) {
            (Some(Doubt::NeverRan), other) | (other, Some(Doubt::NeverRan)) => other.clone(),
            (first, second) => first.clone().or(second.clone()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(steps: &[(u64, u64)], doubt: Option<Doubt>) -> FunctionCounts {
        let steps = steps.iter().map(|&(address, count)| (ElfAddress(address), count)).collect();
        FunctionCounts::Counted(Executions { steps, doubt, ..Executions::default() })
    }

    #[test]
    fn ranks_that_do_not_run_a_function_add_nothing_and_one_that_was_not_counted_spoils_the_sum() {
        let mut total = FunctionCounts::NotCounted(NOT_LOADED.to_owned());
        add_function(&mut total, counted(&[(0, 0)], Some(Doubt::NeverRan)));
        add_function(&mut total, counted(&[(0, 1), (8, 100)], None));
        add_function(&mut total, FunctionCounts::NotCounted(NOT_LOADED.to_owned()));
        add_function(&mut total, counted(&[(0, 2), (4, 30)], None));
        let FunctionCounts::Counted(found) = &total else { panic!("{total:?}") };
        assert_eq!(([0, 4, 8].map(|address| found.at(ElfAddress(address))), &found.doubt), ([3, 31, 130], &None));

        add_function(&mut total, FunctionCounts::NotCounted("there is no room".to_owned()));
        add_function(&mut total, counted(&[(0, 2)], None));
        assert!(matches!(total, FunctionCounts::NotCounted(reason) if reason == "there is no room"));
    }
}
