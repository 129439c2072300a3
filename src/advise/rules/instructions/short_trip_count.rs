//! A loop that ends before it gets going. What starting it costs lies outside it, so no gain is given.

use super::hot_loop::{Diagnosis, HotLoop};
use crate::advise::rules::so_many;
use crate::advise::toolchain::Language;
use crate::anatomy::{Induction, Role};
use crate::binary::Kind;

const FEW_TRIPS: f64 = 8.0;

/// With so many instructions to an entry, starting the loop is a small part of it.
const ENOUGH_WORK: f64 = 64.0;

/// A loop that takes so many times its bound waits for something else than its start, such as its data.
const STALLED: f64 = 8.0;

/// The time around the loop, where it is started, as a share of the loop's.
const LEAST_OUTSIDE: f64 = 0.05;
const LEAST_OUTSIDE_IF_STALLED: f64 = 0.4;

/// Without counts, the loop for leftover iterations must take so many times the main loop's time.
const LEFTOVERS_DOMINATE: f64 = 2.0;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let constant = match hot.toolchain().language {
        Language::Fortran => "a `parameter`",
        Language::Cpp => "a template argument or `constexpr`",
        Language::Rust => "a const generic",
        _ => "a constant",
    };
    Some(Diagnosis {
        evidence: evidence(hot)?,
        message: "The loop runs so few iterations at a time that starting and ending it is much of its cost."
            .to_owned(),
        change: format!(
            "Make the count {constant}, so that the loop is unrolled, or swap or merge the loops so that the long one is innermost."
        ),
        saves: None,
        instructions: hot.usual(|instruction| instruction.kind() == Kind::Branch && instruction.exits),
    })
}

fn evidence(hot: &HotLoop) -> Option<String> {
    let body = hot.body();
    // A search ends when it ends.
    if body.count(|instruction| instruction.exits && instruction.operand >= Induction::FromSmallData) > 0.0 {
        return None;
    }
    let rows = || hot.versions().map(|(index, version)| (&hot.function.loops[index].metrics, version));
    // Starting it takes time around it, which a long loop does not leave.
    let (own_s, parent) = (hot.row().metrics.cpu_s, hot.row().shape.parent);
    let around = parent.map_or(&hot.function.metrics, |parent| &hot.function.loops[parent].metrics);
    let outside_s = around.cpu_s - rows().map(|(metrics, _)| metrics.cpu_s).sum::<f64>();
    let is_stalled = hot.timing.is_some_and(|timing| timing.slowness > STALLED);
    if outside_s < own_s * if is_stalled { LEAST_OUTSIDE_IF_STALLED } else { LEAST_OUTSIDE } {
        return None;
    }
    let counted = rows().map(|(metrics, version)| {
        let trips = metrics.trips.filter(|_| metrics.work.as_ref().is_some_and(|work| !work.partial))?;
        Some((trips.iterations, trips.entries?, version.body.count(|_| true)))
    });
    if let Some(counted) = counted.collect::<Option<Vec<_>>>() {
        let entries = counted.iter().map(|version| version.1).fold(0.0, f64::max);
        let trips = counted.iter().map(|version| version.0).sum::<f64>() / entries;
        let instructions = counted.iter().map(|version| version.0 * version.2).sum::<f64>() / entries;
        let is_short = trips <= FEW_TRIPS && instructions <= ENOUGH_WORK;
        return is_short.then(|| {
            let (entries, trips) = (so_many(entries, "time"), so_many(trips, "iteration"));
            format!(
                "It was entered {entries}, and ran {trips} and {instructions:.0} instructions each time on average."
            )
        });
    }
    let main_s = hot.function.loops[hot.code.main?].metrics.cpu_s;
    (hot.code.anatomy.role != Role::Fallback && own_s > LEFTOVERS_DOMINATE * main_s).then(|| {
        format!("The loop for leftover iterations has {:.0} % of the time that it and the main loop take. --count gives the trip count.", 100.0 * own_s / (own_s + main_s))
    })
}
