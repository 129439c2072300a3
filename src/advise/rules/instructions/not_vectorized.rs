//! A scalar loop with nothing in it that rules vectors out.

use super::case::{Case, Diagnosis, so_many};
use super::remedies;
use crate::advise::anatomy::{Motion, Step};
use crate::advise::model::{ChainKind, Limit, Stride};
use crate::advise::toolchain::{Compiler, Language};
use crate::binary::Kind;

/// Through one copy of the body.
const MOST_PATHS: u64 = 4;

/// Ways out of a loop, beyond what its own condition needs.
const MANY_CHECKS: usize = 4;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let skipped = case.family().any(|(_, own)| own.is_vectorized);
    if found.is_vectorized || case.limit() == Some(Limit::Memory) || super::short_trip_count::applies(case) {
        return None;
    }
    if !could_be(case) {
        return bounds_checks(case);
    }
    let mut links = found.cycles.iter().flat_map(|cycle| &cycle.steps).map(|&step| body.steps[step].kind());
    let reduces = links.find(|kind| kind.is_float_arithmetic());
    // Vectors are the cure of that finding too.
    if reduces.is_some() && super::dependency_chain::judge(case).is_some() {
        return None;
    }
    let lanes = found.widening(&case.target);
    let (saves, caveat) = case.saving_by_vectors(lanes);
    let streams = so_many(found.moving().count() as f64, "array stream");
    let cause = match skipped {
        true => " The compiler made a vector version too, which is skipped when arrays overlap or the loop is short.",
        false => "",
    };
    (lanes >= 2.0 && !case.is_too_short_for(lanes)).then(|| Diagnosis {
        message: format!("The loop works on one element at a time, where a vector holds {lanes:.0}."),
        evidence: format!(
            "It has {streams} of unit stride, and its instructions show no call and no result that a later iteration needs{}.{cause}{caveat}",
            if found.cycles.is_empty() { "" } else { " but for a reduction" }
        ),
        change: match skipped {
            true => format!("If an array that it writes overlaps another, write to one that does not, and {}. If not, the loop is too short for its vectors: --count gives its trip count.", case.toolchain().no_overlap()),
            false => change(case, reduces),
        },
        saves,
        steps: case.usual(|step| step.is_data() || step.operation.access.is_some() && !step.stays),
    })
}

/// Behind Rust's checks and inclusive ranges an index has no step that can be seen, so no gain is given.
fn bounds_checks(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let steps = case.usual(|step| step.exits && step.operand < Motion::FromSmallData);
    let computes = |step: &Step| step.kind().is_float_arithmetic();
    let is_held_by_them = case.toolchain().language == Language::Rust
        && steps.len() >= MANY_CHECKS
        && body.count(computes) > 0.0
        && !case.calls()
        && found.moving().any(|flow| flow.motion == Motion::Irregular)
        && found
            .moving()
            .all(|flow| (flow.motion == Motion::Irregular || flow.stream.stride == Stride::Unit) && !flow.feeds_back)
        && !found.cycles.iter().flat_map(|cycle| &cycle.steps).any(|&step| computes(&body.steps[step]));
    is_held_by_them.then(|| Diagnosis {
        message: "The loop works on one element at a time, and checks its indices as it goes.".to_owned(),
        evidence: format!("An iteration has {} tests that can leave the loop, which rules vectors out.", steps.len()),
        change: "Take the rows as slices before the loop, and iterate over them with `zip` and `windows`, or over `a..b` in place of `a..=b`.".to_owned(),
        saves: None,
        steps,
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
    // Weaving the fields of structures together would cost what the vectors save.
    let only_fills_fields = body.count(|step| step.kind().is_float_arithmetic()) == 0.0
        && found.moving().any(|flow| flow.stream.stores && flow.copies > found.anatomy.unroll);
    has_work
        && !only_fills_fields
        && found.moving().count() > 0
        && found.moving().all(|flow| flow.stream.stride == Stride::Unit && !flow.feeds_back)
        && found.cycles.iter().all(|cycle| cycle.chain.kind == ChainKind::Reduction)
        && found.anatomy.paths <= MOST_PATHS.saturating_pow(found.anatomy.unroll.unwrap_or(1))
        && !case.calls()
        && body.count(forbids) < 0.05
}

/// Each obstacle that is known gets a sentence, since vectors need all of them gone.
fn change(case: &Case, reduces: Option<Kind>) -> String {
    let toolchain = case.toolchain();
    if toolchain.language == Language::Rust {
        let first = match reduces {
            Some(_) => "Keep several partial results over `chunks_exact`.",
            None => "Build with opt-level 3, and iterate over the slices with `zip`, so that no bounds check remains.",
        };
        return format!("{first} {}", toolchain.ask_why());
    }
    let is_too_low =
        |level: &&str| matches!(*level, "1" | "s" | "z" | "g") || *level == "2" && toolchain.compiler == Compiler::Gcc;
    let switched_off = toolchain
        .flags()
        .find(|flag| matches!(*flag, "-fno-tree-vectorize" | "-fno-vectorize" | "-fno-tree-loop-vectorize"));
    // The path of a rare call may have its own copy of the loop's one test.
    let checks = case.usual(|step| step.exits).len() > 1;
    let calls = |start: &str| {
        case.body().steps.iter().filter_map(|step| case.callee_name(step)).any(|name| name.starts_with(start))
    };
    // A store of a byte may change anything, so the bounds and pointers of containers are read again.
    let reloads = case
        .body()
        .steps
        .iter()
        .any(|step| step.loads() && step.stays && !step.spills && step.operation.element == 8 && !step.is_data())
        && case.body().steps.iter().any(|step| step.stores() && !step.stays && step.operation.bytes == 1);
    let native = toolchain.for_this_cpu(case.target.arch);
    let known = [
        switched_off.map(|flag| format!("Build without {flag}.")),
        toolchain
            .optimisation()
            .filter(is_too_low)
            .map(|level| format!("Build with -O3 {native} in place of -O{level}.")),
        calls("sqrt").then(|| "Build with -fno-math-errno, so that a square root needs no call.".to_owned()),
        calls("__mul").then(|| "Build with -fcx-limited-range, so that a complex product needs no call.".to_owned()),
        reloads.then(|| "Copy the pointers and the size to local variables before the loop, since a store of a byte could change them.".to_owned()),
        checks.then(|| "Move the checks that can leave the loop to before it.".to_owned()),
        reduces.map(remedies::reduction).map(|(noun, clause)| {
            format!("To let the {noun} be taken in another order, {}.", case.simd_directive(clause))
        }),
    ];
    let mut sentences: Vec<String> = known.into_iter().flatten().collect();
    if sentences.is_empty() {
        sentences
            .extend(toolchain.optimisation().is_none().then(|| format!("Build with -O3 {native} if it is not yet.")));
        let (promise, directive) = (toolchain.no_overlap(), case.simd_directive(""));
        sentences.push(format!("If no iteration writes what another uses, {promise}, or {directive}."));
    }
    format!("{} {}", sentences.join(" "), toolchain.ask_why())
}
