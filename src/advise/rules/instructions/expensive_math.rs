//! A loop that the divider limits.

use super::case::{Case, Diagnosis, WORTHWHILE, so_many};
use crate::advise::anatomy::{Motion, Step};
use crate::advise::cost;
use crate::advise::model::Limit;
use crate::advise::toolchain::Compiler;
use crate::binary::Kind;

/// With so few instructions to a division, all of the loop runs at once, and where the samples fall says nothing.
const SHORT: usize = 16;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let by_invariant = |step: &Step| step.kind().divides() && step.operand == Motion::Fixed;
    let speed_up = |goes: &dyn Fn(&Step) -> bool| {
        let latency = |&step: &usize| {
            if goes(&body.steps[step]) { cost::latency(&body.steps[step].operation) - 4.0 } else { 0.0 }
        };
        let chains = found.cycles.iter().map(|cycle| cycle.chain.cycles - cycle.steps.iter().map(latency).sum::<f64>());
        case.speed_up(|step| f64::from(!goes(step)), chains.fold(1.0, f64::max))
    };
    if case.limit() == Some(Limit::Memory) || case.calls() {
        return None;
    }
    let avoidable = speed_up(&by_invariant);
    let is_avoidable = avoidable >= WORTHWHILE && !case.usual(by_invariant).is_empty();
    // Then it is the chain that limits the loop, and the divider is mostly idle.
    let is_chained = found.longest_chain() > cost::throughput(body, |_| 1.0);
    if is_chained && !is_avoidable && super::dependency_chain::judge(case).is_some() {
        return None;
    }
    let steps = if is_avoidable { case.usual(by_invariant) } else { case.usual(|step| step.kind().divides()) };
    // The model knows nothing of cache misses and mispredictions, so the samples must agree.
    let (share, expected) = (case.share_near(&steps), (3 * steps.len()) as f64 / body.count(|_| true));
    if steps.is_empty()
        || !is_avoidable && speed_up(&|step| step.kind().divides()) < 1.5
        || share < 0.5 * expected.min(0.5) && body.steps.len() > SHORT * steps.len()
    {
        return None;
    }
    let count = |kind| {
        steps
            .iter()
            .map(|&step| &body.steps[step])
            .filter(|step| step.kind() == kind)
            .map(|step| step.weight)
            .sum::<f64>()
    };
    let kinds =
        [(Kind::FloatDivide, "division"), (Kind::IntegerDivide, "integer division"), (Kind::SquareRoot, "square root")];
    let listed: Vec<String> =
        kinds.iter().filter(|own| count(own.0) > 0.0).map(|&(kind, noun)| so_many(count(kind), noun)).collect();
    let others = cost::throughput(body, |step| f64::from(!step.kind().divides()));
    let needs = match is_chained {
        true => format!("The chain into the next iteration takes about {:.0} cycles", found.longest_chain()),
        false => {
            format!("The divider needs about {:.0} cycles for it", body.sum(|own| cost::divider_cycles(&own.operation)))
        }
    };
    let evidence = format!("An iteration has {}. {needs}, and the other units {others:.1}.", listed.join(" and "));
    // gcc's -freciprocal-math does not move a division out of a loop.
    let by_flag = match case.toolchain().compiler {
        Compiler::Rustc => "",
        Compiler::Clang => ", or build with -freciprocal-math",
        _ => ", or build with -ffast-math",
    };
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
    let saves = case.saving(avoidable).filter(|_| is_avoidable);
    Some(Diagnosis { message: message.to_owned(), evidence, change: change.to_owned(), saves, steps })
}
