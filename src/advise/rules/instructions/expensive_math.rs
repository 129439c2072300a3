//! A loop that the divider limits.

use super::hot_loop::{Diagnosis, HotLoop, SKID, WORTHWHILE};
use crate::advise::rules::so_many;
use crate::advise::toolchain::Purpose;
use crate::anatomy::{Induction, LoopInstruction, cost};
use crate::binary::Kind;

/// With so few instructions to a division, all of the loop runs at once, and where the samples fall says nothing.
const SHORT: usize = 16;

/// Divisions that cannot be avoided must make the loop so many times slower than it would be without them.
const DOMINATES: f64 = 1.5;

/// The latency of the multiplication that takes a division's place, in cycles.
const MULTIPLY_LATENCY: f64 = 4.0;

/// The divisions must have this part of the samples that their number leads to expect, which is at most this share.
const LEAST_OF_EXPECTED: f64 = 0.5;
const MOST_EXPECTED: f64 = 0.5;

/// The divisor, or the value whose root is taken, does not change in the loop.
pub fn judge_avoidable(hot: &HotLoop) -> Option<Diagnosis> {
    let speed_up = speed_up_if_avoided(hot)?;
    diagnose(hot, hot.usual(has_invariant_operand), true, Some(hot.saving(speed_up)?))
}

pub fn judge_unavoidable(hot: &HotLoop) -> Option<Diagnosis> {
    let divides = |instruction: &LoopInstruction| instruction.kind().divides();
    let saves = hot.saving(speed_up_without(hot, divides))?;
    if speed_up_if_avoided(hot).is_some() || saves < 1.0 - 1.0 / DOMINATES {
        return None;
    }
    diagnose(hot, hot.usual(divides), false, None)
}

fn has_invariant_operand(instruction: &LoopInstruction) -> bool {
    instruction.kind().divides() && instruction.operand == Induction::Invariant
}

/// `None` unless it is worthwhile.
fn speed_up_if_avoided(hot: &HotLoop) -> Option<f64> {
    let speed_up = speed_up_without(hot, has_invariant_operand);
    (speed_up >= WORTHWHILE && !hot.usual(has_invariant_operand).is_empty()).then_some(speed_up)
}

fn speed_up_without(hot: &HotLoop, goes: fn(&LoopInstruction) -> bool) -> f64 {
    let saved = |&index: &usize| {
        let instruction = &hot.body().instructions[index];
        if goes(instruction) { cost::latency(&instruction.operation) - MULTIPLY_LATENCY } else { 0.0 }
    };
    let chains =
        hot.code.chains.iter().map(|chain| chain.summary.cycles - chain.instructions.iter().map(saved).sum::<f64>());
    hot.speed_up(|instruction| f64::from(!goes(instruction)), chains.fold(1.0, f64::max))
}

fn diagnose(hot: &HotLoop, instructions: Vec<usize>, is_avoidable: bool, saves: Option<f64>) -> Option<Diagnosis> {
    let (code, body) = (hot.code, hot.body());
    // The model knows nothing of cache misses and mispredictions, so the samples must agree.
    let expected = ((SKID * instructions.len()) as f64 / body.count(|_| true)).min(MOST_EXPECTED);
    let is_short = body.instructions.len() <= SHORT * instructions.len();
    if instructions.is_empty() || hot.share_near(&instructions) < LEAST_OF_EXPECTED * expected && !is_short {
        return None;
    }
    let count = |kind| {
        instructions
            .iter()
            .map(|&index| &body.instructions[index])
            .filter(|instruction| instruction.kind() == kind)
            .map(|instruction| instruction.weight)
            .sum::<f64>()
    };
    let kinds =
        [(Kind::FloatDivide, "division"), (Kind::IntegerDivide, "integer division"), (Kind::SquareRoot, "square root")];
    let listed: Vec<String> =
        kinds.iter().filter(|(kind, _)| count(*kind) > 0.0).map(|&(kind, noun)| so_many(count(kind), noun)).collect();
    let others = cost::throughput(body, |instruction| f64::from(!instruction.kind().divides()));
    let needs = match code.longest_chain() > cost::throughput(body, |_| 1.0) {
        true => format!("The chain into the next iteration takes about {:.0} cycles", code.longest_chain()),
        false => {
            format!(
                "The divider needs about {:.0} cycles for it",
                body.sum(|instruction| cost::divider_cycles(&instruction.operation))
            )
        }
    };
    let evidence = format!("An iteration has {}. {needs}, and the other units need {others:.1}.", listed.join(" and "));
    let by_flag = hot.toolchain().or_build_with(Purpose::Reciprocal);
    let reciprocal =
        format!("Compute the reciprocal before the loop and multiply by it{by_flag}. The last bit may change.");
    let repeats_root = is_avoidable && count(Kind::SquareRoot) > 0.0;
    let change = match (is_avoidable, count(Kind::IntegerDivide) > 0.0) {
        _ if repeats_root => "Take the root before the loop. If the loop divides by it, multiply by its reciprocal.",
        (true, true) => "Make the divisor a constant or a power of two, or keep a running quotient and remainder.",
        (true, false) => &reciprocal,
        (false, true) => "Keep a running quotient and remainder, or use 32-bit integers.",
        (false, false) => {
            "Share one reciprocal among divisions by the same value, compare squares in place of roots, or use a lower precision where it is enough."
        }
    };
    let message = match is_avoidable {
        true if repeats_root => "The loop takes the square root of a value that does not change in it.",
        true => "The loop divides by a value that does not change in it.",
        false => "Divisions and square roots limit the loop.",
    };
    Some(Diagnosis { message: message.to_owned(), evidence, change: change.to_owned(), saves, instructions })
}
