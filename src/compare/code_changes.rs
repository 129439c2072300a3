//! What changed in the machine code of a loop that got faster or slower.

use rayon::prelude::*;

use super::{Comparison, Row, Verdict};
use crate::anatomy::{self, Anatomy, ChainKind, Stride};

/// Those that changed most.
const MOST_LOOPS: usize = 30;

/// A share of fused operations, in per cent, and a count in an iteration, from which there is "some".
const SOME_PCT: f64 = 10.0;
const SOME: f64 = 0.5;

pub fn describe(comparison: &mut Comparison) {
    let changed = |row: &Row, side: usize| {
        row.change(side)
            .is_some_and(|change| matches!(change.verdict, Verdict::Faster | Verdict::Slower | Verdict::Moved(_)))
    };
    let (rows, sides) = (&comparison.rows, &comparison.sides);
    let mut chosen = comparison.ranking(rows);
    chosen.retain(|&index| {
        rows[index].is_loop() && !rows[index].waiting && (1..sides.len()).any(|side| changed(&rows[index], side))
    });
    chosen.truncate(MOST_LOOPS);
    let anatomy = |row: &Row, side: usize| {
        let profile = sides[side].typical();
        let own_s = |part| profile.metrics(part).exclusive_wall_s;
        let &(function, index) =
            row.cells[side].as_ref()?.parts.iter().max_by(|&&a, &&b| own_s(a).total_cmp(&own_s(b)))?;
        anatomy::anatomy_of(profile, (function, index?))
    };
    let of_row = |&index: &usize| {
        let (row, before) = (&rows[index], anatomy(&rows[index], 0));
        let of_side = |side| Some((index, side, between(before.as_ref()?, &anatomy(row, side)?)));
        (1..sides.len()).filter(|&side| changed(row, side)).filter_map(of_side).collect::<Vec<_>>()
    };
    let found: Vec<_> = chosen.par_iter().flat_map_iter(of_row).collect();
    for (index, side, changes) in found {
        if let Some(cell) = &mut comparison.rows[index].cells[side] {
            cell.code_changes = changes;
        }
    }
}

fn between(before: &Anatomy, now: &Anatomy) -> Vec<String> {
    let differ = |describe: fn(&Anatomy) -> Option<String>| {
        describe(before).zip(describe(now)).filter(|(old, new)| old != new).map(|(old, new)| format!("{old} to {new}"))
    };
    // Each is said only where one side has some and the other next to none.
    let presence = |amount: fn(&Anatomy) -> Option<f64>, some: f64, gone: &str, new: &str| match amount(before)
        .zip(amount(now))?
    {
        (old, own) if old >= some && own < some / 5.0 => Some(gone.to_owned()),
        (old, own) if own >= some && old < some / 5.0 => Some(new.to_owned()),
        _ => None,
    };
    let unrolling = before.unroll.zip(now.unroll).filter(|(old, new)| old != new);
    let changes = [
        differ(|own| own.lanes.map(|lanes| if lanes == 1 { "scalar".to_owned() } else { format!("{lanes} lanes") })),
        stays_in_order(before, now).then(|| "its sum still in order".to_owned()),
        presence(|own| own.fma_pct, SOME_PCT, "FMA lost", "FMA gained"),
        differ(|own| Some(worst_stride(own)?.to_owned())),
        presence(|own| Some(own.mix.calls), SOME, "no more calls", "a new call"),
        presence(|own| Some(own.mix.divisions), SOME, "no more divisions", "a new division"),
        presence(|own| Some(own.mix.conversions), SOME, "no more conversions", "new conversions"),
        presence(|own| Some(own.mix.spills()), 4.0 * SOME, "no more spills", "new spills"),
        unrolling.map(|(old, new)| format!("unroll factor {old} to {new}")),
    ];
    changes.into_iter().flatten().collect()
}

/// Compilers vectorise the products of a dot product, and still add them one by one.
fn stays_in_order(before: &Anatomy, now: &Anatomy) -> bool {
    let cycles_an_element = |own: &Anatomy| {
        let sum = own.chains.first().filter(|chain| chain.kind == ChainKind::Reduction)?;
        Some(sum.cycles / f64::from(own.lanes? * own.unroll?))
    };
    now.lanes > before.lanes
        && cycles_an_element(before).zip(cycles_an_element(now)).is_some_and(|(old, new)| new > 0.6 * old)
}

/// Where variables live on the stack, the addresses' steps are not to be seen.
fn worst_stride(own: &Anatomy) -> Option<&'static str> {
    let has = |stride| own.streams.iter().any(|stream| stream.stride == stride);
    let is_hidden = own.mix.spill_loads >= 0.25 * own.mix.instructions;
    let all = [
        (Stride::Indirect, "indirect access"),
        (Stride::Unknown, "unknown stride"),
        (Stride::Constant, "constant stride"),
        (Stride::Unit, "unit stride"),
    ];
    all.into_iter().find(|&(stride, _)| has(stride) && !is_hidden).map(|(_, words)| words)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::anatomy::Chain;

    #[test]
    fn lanes_whose_sum_is_still_one_chain_are_not_sold_as_vectors() {
        let dot = |lanes, cycles| Anatomy {
            lanes: Some(lanes),
            unroll: Some(1),
            chains: vec![Chain { kind: ChainKind::Reduction, cycles, through_memory: false }],
            ..Anatomy::default()
        };
        assert_eq!(between(&dot(1, 3.0), &dot(8, 24.0)), ["scalar to 8 lanes", "its sum still in order"]);
        assert_eq!(between(&dot(1, 3.0), &dot(8, 4.0)), ["scalar to 8 lanes"]);
    }
}
