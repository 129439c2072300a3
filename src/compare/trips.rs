//! The iterations and entries of a source loop, from those of its machine loops.

use std::collections::BTreeMap;

use super::matching::Matched;
use crate::profile::{RowId, Trips};

/// By machine loop, those directly inside it. `None` has the outermost ones.
type Nest = BTreeMap<Option<RowId>, Vec<RowId>>;

pub fn of_loop(run: &Matched, parts: &[RowId]) -> Option<Trips> {
    let mut nest: Nest = parts.iter().map(|&part| (Some(part), Vec::new())).collect();
    for &part in parts.iter().filter(|&&part| run.profile.metrics(part).trips.is_some()) {
        let outer = run.around(part).find(|&outer| nest.contains_key(&Some(outer)));
        nest.entry(outer).or_default().push(part);
    }
    sum(nest.get(&None)?, &nest, &|part| run.profile.metrics(part).trips)
}

/// Loops side by side add up. A compiler also makes a nest of one loop, with a head for each way back: if every pass
/// through the outer head goes on to the inner one, that sees each iteration once. Otherwise no head does.
fn sum(parts: &[RowId], nest: &Nest, trips: &dyn Fn(RowId) -> Option<Trips>) -> Option<Trips> {
    let whole = |&part: &RowId| {
        let own = trips(part)?;
        let Some(inside) = nest.get(&Some(part)).filter(|inside| !inside.is_empty()) else { return Some(own) };
        let inner = sum(inside, nest, trips)?;
        (inner.entries == Some(own.iterations)).then_some(Trips { iterations: inner.iterations, ..own })
    };
    Trips::sum(parts.iter().map(whole).collect::<Option<Vec<_>>>()?.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nest_of_one_source_loop_counts_each_iteration_once_or_not_at_all() {
        let [outer, inner, remainder] = [0, 1, 2].map(|index| (0, Some(index)));
        let with_inner = |iterations, entries| {
            let all = [(100.0, 10.0), (iterations, entries), (5.0, 2.0)];
            let trips = |(_, index): RowId| Some(Trips { iterations: all[index?].0, entries: Some(all[index?].1) });
            sum(&[outer, remainder], &[(Some(outer), vec![inner])].into(), &trips)
        };
        assert_eq!(with_inner(400.0, 100.0), Some(Trips { iterations: 405.0, entries: Some(12.0) }));
        assert_eq!(with_inner(400.0, 60.0), None);
    }
}
