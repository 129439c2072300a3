//! A scalar loop with nothing in it that rules vectors out.

use super::case::{Case, Diagnosis, so_many};
use crate::advise::anatomy::{Motion, Step};
use crate::advise::model::{ChainKind, Limit, Role, Stride};
use crate::advise::toolchain::{Compiler, Language};
use crate::binary::Kind;

const MOST_PATHS: u64 = 4;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let skipped = case.family().any(|(_, own)| own.is_vectorized);
    if found.is_vectorized
        || !could_be(case)
        || case.limit() == Some(Limit::Memory)
        || super::short_trip_count::applies(case)
    {
        return None;
    }
    let is_float_sum = |&step: &usize| body.steps[step].kind().is_float_arithmetic();
    let sums = found.cycles.iter().any(|cycle| cycle.steps.iter().any(is_float_sum));
    // Vectors are the cure of that finding too.
    if sums && super::dependency_chain::judge(case).is_some() {
        return None;
    }
    let lanes = found.widening(&case.target);
    let (saves, caveat) = case.saving_by_vectors(lanes);
    let streams = so_many(found.moving().count() as f64, "array stream");
    let cause =
        if skipped { "The compiler made a vector version too, which its check at run time rejects." } else { "" };
    (lanes >= 2.0).then(|| Diagnosis {
        message: format!("The loop works on one element at a time, where a vector holds {lanes:.0}."),
        evidence: format!(
            "It has {streams} of unit stride and no call, and no iteration needs another's result{}. {cause}",
            if found.cycles.is_empty() { "" } else { " but for a reduction" }
        )
        .trim_end()
        .to_owned()
            + caveat,
        change: change(case, sums, skipped || found.anatomy.role == Role::Fallback),
        saves,
        steps: case.usual(|step| step.is_data() || step.operation.access.is_some() && !step.stays),
    })
}

fn could_be(case: &Case) -> bool {
    let (found, body) = (case.found, case.body());
    let forbids = |step: &Step| {
        matches!(step.kind(), Kind::Special | Kind::IntegerDivide)
            || step.operation.element > 8
            || step.exits && step.operand >= Motion::FromSmallData
            // A variable that is set each time may be volatile.
            || step.stores() && step.stays && !step.spills && found.cycles.is_empty()
    };
    let has_work = found.moving().any(|flow| flow.stream.stores) || !found.cycles.is_empty();
    has_work
        && found.moving().count() > 0
        && found.moving().all(|flow| flow.stream.stride == Stride::Unit && !flow.feeds_back)
        && found.cycles.iter().all(|cycle| cycle.chain.kind == ChainKind::Reduction)
        && found.anatomy.paths <= MOST_PATHS
        && !case.calls()
        && body.count(forbids) < 0.05
}

fn change(case: &Case, sums: bool, overlaps: bool) -> String {
    let toolchain = case.toolchain();
    let is_too_low =
        |level| matches!(level, "1" | "s" | "z" | "g") || level == "2" && toolchain.compiler == Compiler::Gcc;
    let switched_off = toolchain
        .flags()
        .find(|flag| matches!(*flag, "-fno-tree-vectorize" | "-fno-vectorize" | "-fno-tree-loop-vectorize"));
    let has = |kind| case.body().count(|step| step.kind() == kind) > 0.0;
    let directive = toolchain.simd_directive(if sums { " reduction(+:…)" } else { "" });
    let promise = format!("If no iteration writes what another uses, {}, or {directive}.", toolchain.no_overlap());
    let checks = case.body().steps.iter().filter(|step| step.exits).count() > 1;
    let first = match (toolchain.language, switched_off, toolchain.optimisation()) {
        (Language::Rust, ..) if sums => "Keep several partial sums over `chunks_exact`.".to_owned(),
        (Language::Rust, ..) => {
            "Build with opt-level 3, and iterate over the slices with `zip`, so that no bounds check remains."
                .to_owned()
        }
        _ if overlaps => return format!("Write the results to an array that overlaps none that is read. {promise}"),
        (_, Some(flag), _) => format!("Build without {flag}."),
        (_, _, Some(level)) if is_too_low(level) && !sums => {
            format!("Build with -O3 {} in place of -O{level}.", toolchain.for_this_cpu(case.target.arch))
        }
        _ if has(Kind::SquareRoot) && has(Kind::Call) => {
            "Build with -fno-math-errno, so that a square root needs no call.".to_owned()
        }
        _ if checks => "Move the checks that can leave the loop to before it.".to_owned(),
        (_, _, None) => format!("Build with -O3 if it is not yet. {promise}"),
        _ => promise,
    };
    format!("{first} {}", toolchain.ask_why())
}
