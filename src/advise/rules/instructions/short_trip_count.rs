//! A loop that ends before it gets going. What starting it costs lies outside it, so no gain is given.

use super::case::{Case, Diagnosis};
use crate::advise::anatomy::Motion;
use crate::advise::model::Role;
use crate::advise::toolchain::Language;
use crate::binary::Kind;

const FEW_TRIPS: f64 = 8.0;

/// With so many instructions to an entry, starting the loop is a small part of it.
const ENOUGH_WORK: f64 = 64.0;

/// A loop that takes so many times its bound waits for something else than its start, such as its data.
const STALLED: f64 = 8.0;

pub fn applies(case: &Case) -> bool {
    evidence(case).is_some()
}

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let constant = match case.toolchain().language {
        Language::Fortran => "a `parameter`",
        Language::Cpp => "a template argument or `constexpr`",
        Language::Rust => "a const generic",
        _ => "a constant",
    };
    Some(Diagnosis {
        evidence: evidence(case)?,
        message: "The loop runs so few iterations at a time that starting and ending it is much of its cost."
            .to_owned(),
        change: format!(
            "Make the count {constant}, so that the loop is unrolled, or swap or merge the loops so that the long one is innermost."
        ),
        saves: None,
        steps: case.usual(|step| step.kind() == Kind::Branch && step.exits),
    })
}

fn evidence(case: &Case) -> Option<String> {
    let body = case.body();
    // A search ends when it ends.
    if case.calls() || body.count(|step| step.exits && step.operand >= Motion::FromSmallData) > 0.0 {
        return None;
    }
    let rows = || case.family().map(|(index, own)| (&case.function.loops[index].metrics, own));
    // Starting it takes time around it, which a long loop does not leave.
    let (own_s, parent) = (case.row().metrics.cpu_s, case.row().shape.parent);
    let around = parent.map_or(&case.function.metrics, |parent| &case.function.loops[parent].metrics);
    let outside_s = around.cpu_s - rows().map(|(metrics, _)| metrics.cpu_s).sum::<f64>();
    let is_stalled = case.timing.is_some_and(|timing| timing.slowness > STALLED);
    if outside_s < own_s * if is_stalled { 0.4 } else { 0.05 } {
        return None;
    }
    let counted = rows().map(|(metrics, own)| {
        let trips = metrics.trips.filter(|_| metrics.work.as_ref().is_some_and(|work| !work.partial))?;
        Some((trips.iterations, trips.entries?, own.body.count(|_| true)))
    });
    if let Some(counted) = counted.collect::<Option<Vec<_>>>() {
        let entries = counted.iter().map(|own| own.1).fold(0.0, f64::max);
        let trips = counted.iter().map(|own| own.0).sum::<f64>() / entries;
        let instructions = counted.iter().map(|own| own.0 * own.2).sum::<f64>() / entries;
        let is_short = trips <= FEW_TRIPS && instructions <= ENOUGH_WORK;
        return is_short.then(|| format!("It ran {trips:.1} iterations for each of {entries:.0} entries, with {instructions:.0} instructions in all."));
    }
    let main_s = case.function.loops[case.found.main?].metrics.cpu_s;
    (case.found.anatomy.role != Role::Fallback && own_s > 2.0 * main_s).then(|| {
        format!("The loop for leftover iterations has {:.0} % of the time that it and the main loop take. --count gives the trip count.", 100.0 * own_s / (own_s + main_s))
    })
}
