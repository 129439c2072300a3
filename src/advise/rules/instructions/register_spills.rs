//! A loop with more live values than registers.

use super::case::{Case, Diagnosis, WORTHWHILE, so_many};
use crate::advise::anatomy::Step;
use crate::advise::cost;
use crate::advise::model::Limit;
use crate::binary::{Arch, Kind, Lanes};

pub fn judge(case: &Case) -> Option<Diagnosis> {
    if case.calls() || case.limit() == Some(Limit::Memory) {
        return None;
    }
    [true, false].into_iter().find_map(|vectors| of_class(case, vectors))
}

fn of_class(case: &Case, vectors: bool) -> Option<Diagnosis> {
    let body = case.body();
    let spills = |step: &Step| step.spills && (step.operation.lanes != Lanes::None) == vectors;
    let used = case.registers_used(vectors);
    let there = if case.target.arch == Arch::Aarch64 || used > 16 { 32 } else { 16 };
    let (loads, stores) =
        (body.count(|step| spills(step) && step.loads()), body.count(|step| spills(step) && step.stores()));
    let all = body.count(|_| true);
    // Some of the general registers are reserved.
    if used + if vectors { 1 } else { there / 8 } < there || loads + stores < (0.2 * all).max(4.0) {
        return None;
    }
    let is_spilt = |&step: &usize| spills(&body.steps[step]) && body.steps[step].loads();
    let chains = case.found.cycles.iter().map(|cycle| {
        cycle.chain.cycles - cost::LOAD_LATENCY * cycle.steps.iter().filter(|step| is_spilt(step)).count() as f64
    });
    let speed_up =
        case.speed_up(|step| f64::from(!(spills(step) && step.kind() == Kind::Copy)), chains.fold(1.0, f64::max));
    let (class, fewer) = if vectors { ("vector", "accumulators") } else { ("general", "arrays") };
    (speed_up >= WORTHWHILE).then(|| Diagnosis {
        message: format!(
            "The loop has more values than the {there} {class} registers hold, so it keeps some on the stack."
        ),
        evidence: format!(
            "Of {all:.0} instructions in an iteration, the stack takes {} and {}.",
            so_many(loads, "load"),
            so_many(stores, "store")
        ),
        change: format!("Split it into loops that each use fewer {fewer}, or unroll it less."),
        saves: case.saving(speed_up),
        steps: case.usual(spills),
    })
}
