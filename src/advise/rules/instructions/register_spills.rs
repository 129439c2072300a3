//! A loop with more live values than registers.

use super::hot_loop::{Diagnosis, HotLoop};
use crate::advise::rules::so_many;
use crate::anatomy::{LoopInstruction, cost};
use crate::binary::{Kind, Lanes};

/// The loads and stores of the stack must be this share of an iteration's instructions, and so many.
const LEAST_SHARE: f64 = 0.2;
const FEWEST_SPILLS: f64 = 4.0;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    [true, false].into_iter().find_map(|vectors| of_class(hot, vectors))
}

fn of_class(hot: &HotLoop, vectors: bool) -> Option<Diagnosis> {
    let body = hot.body();
    let spills =
        |instruction: &LoopInstruction| instruction.spills && (instruction.operation.lanes != Lanes::None) == vectors;
    let used = hot.registers_used(vectors);
    let there = if used > 16 { 32 } else { hot.target.arch.properties().registers };
    let (loads, stores) = (
        body.count(|instruction| spills(instruction) && instruction.loads()),
        body.count(|instruction| spills(instruction) && instruction.stores()),
    );
    let all = body.count(|_| true);
    // Some of the general registers are reserved.
    if used + if vectors { 1 } else { there / 8 } < there || loads + stores < (LEAST_SHARE * all).max(FEWEST_SPILLS) {
        return None;
    }
    let is_spilt = |&index: &usize| spills(&body.instructions[index]) && body.instructions[index].loads();
    let chains = hot.code.chains.iter().map(|chain| {
        chain.summary.cycles
            - cost::LOAD_LATENCY * chain.instructions.iter().filter(|instruction| is_spilt(instruction)).count() as f64
    });
    let speed_up = hot.speed_up(
        |instruction| f64::from(!(spills(instruction) && instruction.kind() == Kind::Copy)),
        chains.fold(1.0, f64::max),
    );
    let (class, fewer) = if vectors { ("vector", "accumulators") } else { ("general", "arrays") };
    hot.saving(speed_up).map(|saves| Diagnosis {
        message: format!(
            "The loop has more values than the {there} {class} registers hold, so it keeps some on the stack."
        ),
        evidence: format!(
            "An iteration has {all:.0} instructions, with {} from the stack and {} to it.",
            so_many(loads, "load"),
            so_many(stores, "store")
        ),
        change: format!("Split it into loops that each use fewer {fewer}, or unroll it less."),
        saves: Some(saves),
        instructions: hot.usual(spills),
    })
}
