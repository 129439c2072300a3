//! A scalar loop with nothing in it that rules vectors out.

use super::hot_loop::{Diagnosis, HotLoop, RARE};
use super::remedies;
use crate::advise::rules::so_many;
use crate::advise::toolchain::{Language, Purpose};
use crate::anatomy::{ChainKind, Class, Induction, LoopInstruction, Stride};
use crate::binary::Kind;

/// Through one copy of the body.
const MOST_PATHS: u64 = 4;

/// Ways out of a loop, beyond what its own condition needs.
const MANY_CHECKS: usize = 4;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (code, body) = (hot.code, hot.body());
    let skipped = hot.versions().any(|(_, version)| version.is_vectorized);
    if code.is_vectorized {
        return None;
    }
    if !has_the_shape(hot) || code.moving().any(|stream| stream.feeds_back) || !code.handed_on.is_empty() {
        return bounds_checks(hot);
    }
    let seen = hot.observed.and_then(|observed| Some((observed.iterations, observed.dependences.as_deref()?)));
    if seen.is_some_and(|(_, all)| all.iter().any(|carried| carried.forbids_vectors())) {
        return None;
    }
    let mut arithmetic =
        code.chains.iter().flat_map(|chain| &chain.instructions).map(|&index| body.instructions[index].kind());
    let reduces = arithmetic.find(|kind| kind.is_float_arithmetic());
    let lanes = code.widening(&hot.target);
    let (saves, caveat) = hot.saving_by_vectors(hot.speed_up_by_vectors(lanes))?;
    let stores = code.moving().any(|stream| stream.summary.stores);
    let dependences = match seen {
        Some((iterations, _)) => {
            format!(" No dependence that forbids vectors showed in {iterations} traced iterations.")
        }
        None if stores && hot.function.traced.is_some() => {
            " No burst of the trace saw all of it, so its dependences are not known.".to_owned()
        }
        None if stores => {
            " Whether one iteration writes what another uses is not known: --explain looks for that.".to_owned()
        }
        None => String::new(),
    };
    // It may be an element of the row that is written, and then no flag or promise helps.
    let may_reread = seen.is_none() && stores && rereads(hot);
    let streams = so_many(code.moving().count() as f64, "array stream");
    let cause = match skipped {
        true => " The compiler made a vector version too, which is skipped when arrays overlap or the loop is short.",
        false => "",
    };
    if lanes < 2.0 || hot.is_too_short_for(lanes) {
        return None;
    }
    Some(Diagnosis {
        message: format!("The loop works on one element at a time, where a vector holds {lanes:.0}."),
        evidence: format!(
            "It has {streams} of unit stride{}, and no call.{dependences}{cause}{caveat}",
            if code.chains.is_empty() { "" } else { ", a reduction" }
        ),
        change: match (may_reread, skipped) {
            (true, _) => format!(
                "It reads one element again in each iteration: if the loop does not change that, read it into a local variable before the loop. {}",
                hot.flags_for_vectors().map_or_else(|| hot.toolchain().ask_why(), |how| format!("Then {how}."))
            ),
            (_, true) if seen.is_some() => format!(
                "Its arrays lie too close for the compiler's test, or the loop is too short. If they never overlap, {}.",
                promise(hot)?
            ),
            (_, true) => format!(
                "If an array that it writes overlaps another, write to one that does not, and {}. If not, the loop is too short for its vectors: --count gives its trip count.",
                hot.toolchain().no_overlap()
            ),
            _ => change(hot, reduces),
        },
        saves: saves.filter(|_| !may_reread),
        instructions: hot
            .usual(|instruction| instruction.is_data() || instruction.operation.access.is_some() && !instruction.stays),
    })
}

/// Behind Rust's checks and inclusive ranges an index has no step that can be seen, so no gain is given.
fn bounds_checks(hot: &HotLoop) -> Option<Diagnosis> {
    let (code, body) = (hot.code, hot.body());
    let instructions = hot.usual(|instruction| instruction.exits && instruction.operand < Induction::FromSmallData);
    let computes = |instruction: &LoopInstruction| instruction.kind().is_float_arithmetic();
    let is_held_by_them = hot.toolchain().language == Language::Rust
        && instructions.len() >= MANY_CHECKS
        && body.count(computes) > 0.0
        && code.moving().any(|stream| stream.induction == Induction::Irregular)
        && code.moving().all(|stream| {
            (stream.induction == Induction::Irregular || stream.summary.stride == Stride::Unit) && !stream.feeds_back
        })
        && !code.chains.iter().flat_map(|chain| &chain.instructions).any(|&index| computes(&body.instructions[index]));
    is_held_by_them.then(|| Diagnosis {
        message: "The loop works on one element at a time, and checks its indices as it goes.".to_owned(),
        evidence: format!("An iteration has {} tests that can leave the loop, which rules vectors out.", instructions.len()),
        change: "Take the rows as slices before the loop, and iterate over them with `zip` and `windows`, or over `a..b` in place of `a..=b`.".to_owned(),
        saves: None,
        instructions,
    })
}

/// Whether it loads a value of its arrays' size from one place, which the compiler would do only for fear of a store.
fn rereads(hot: &HotLoop) -> bool {
    let all = &hot.body().instructions;
    let bytes = |instruction: &LoopInstruction| instruction.operation.access.map(|access| access.bytes);
    let is_stored = |size| all.iter().any(|other| other.stores() && !other.stays && bytes(other) == size);
    let is_variable =
        |found: &LoopInstruction| found.operation.access.is_some_and(|access| access.address.slots() != 0);
    all.iter()
        .any(|found| found.stays && !found.spills && !found.stores() && is_variable(found) && is_stored(bytes(found)))
        && hot.code.chains.is_empty()
}

/// A clause on telling the compiler that the iterations are independent. `None` if a trace saw that they are not, even
/// in a way that vectors would keep: the source may have the statements in another order.
fn promise(hot: &HotLoop) -> Option<String> {
    let mut seen = hot.observed.iter().flat_map(|observed| observed.dependences.iter().flatten());
    if seen.any(|carried| carried.class != Class::Variable) {
        return None;
    }
    let ways =
        [hot.could_promise_no_overlap().then(|| hot.toolchain().no_overlap().to_owned()), hot.simd_directive("")];
    ways.into_iter().flatten().reduce(|first, second| format!("{first}, or {second}"))
}

/// Whether vectors would fit it, were no value handed from one iteration to another.
pub fn has_the_shape(hot: &HotLoop) -> bool {
    let (code, body) = (hot.code, hot.body());
    let forbids = |instruction: &LoopInstruction| {
        matches!(instruction.kind(), Kind::Special | Kind::IntegerDivide)
            || instruction.operation.element > 8
            || instruction.exits && instruction.operand >= Induction::FromSmallData
            // A variable that is set each time may be volatile.
            || instruction.stores() && instruction.stays && !instruction.spills && code.chains.is_empty()
    };
    let has_work = code.moving().any(|stream| stream.summary.stores) || !code.chains.is_empty();
    // Weaving the fields of structures together would cost what the vectors save.
    let only_fills_fields = body.count(|instruction| instruction.kind().is_float_arithmetic()) == 0.0
        && code.moving().any(|stream| stream.summary.stores && stream.copies > code.anatomy.unroll);
    has_work
        && !only_fills_fields
        && code.moving().count() > 0
        && code.moving().all(|stream| stream.summary.stride == Stride::Unit)
        && code.chains.iter().all(|chain| chain.summary.kind == ChainKind::Reduction)
        && code.anatomy.paths <= MOST_PATHS.saturating_pow(code.anatomy.unroll.unwrap_or(1))
        && body.count(forbids) < RARE
}

/// Each obstacle that is known gets a sentence, since vectors need all of them gone.
fn change(hot: &HotLoop, reduces: Option<Kind>) -> String {
    let toolchain = hot.toolchain();
    if toolchain.language == Language::Rust {
        let first = match reduces {
            Some(_) => "Keep several partial results over `chunks_exact`.",
            None => "Build with opt-level 3, and iterate over the slices with `zip`, so that no bounds check remains.",
        };
        return format!("{first} {}", toolchain.ask_why());
    }
    if toolchain.language == Language::Go {
        return "Go's compiler does not vectorise loops: write this one in assembly, or call a library that has it."
            .to_owned();
    }
    // The path of a rare call may have its own copy of the loop's one test.
    let checks = hot.usual(|instruction| instruction.exits).len() > 1;
    let calls = |start: &str| {
        hot.body()
            .instructions
            .iter()
            .filter_map(|instruction| hot.callee_name(instruction))
            .any(|name| name.starts_with(start))
    };
    // A store of a byte may change anything, so the bounds and pointers of containers are read again.
    let reloads = hot.body().instructions.iter().any(|instruction| {
        instruction.loads()
            && instruction.stays
            && !instruction.spills
            && instruction.operation.element == 8
            && !instruction.is_data()
    }) && hot
        .body()
        .instructions
        .iter()
        .any(|instruction| instruction.stores() && !instruction.stays && instruction.operation.bytes == 1);
    let is_data_branch = |instruction: &LoopInstruction| {
        instruction.kind() == Kind::Branch && !instruction.exits && instruction.operand >= Induction::FromSmallData
    };
    // The test of a square root's argument is the compiler's own.
    let roots = if calls("sqrt") { hot.usual(|instruction| instruction.kind() == Kind::SquareRoot).len() } else { 0 };
    let branches = hot.usual(is_data_branch).len() > roots;
    let optimised = toolchain.optimised();
    let spares_call =
        |purpose, what| Some(format!("Build with {}, so that {what} needs no call.", toolchain.flag(purpose)?));
    let known = [
        hot.flags_for_vectors().map(|how| format!("B{}.", &how[1..])),
        branches.then(|| "Take the branch out of the loop: compute both sides in every iteration, and choose between the results.".to_owned()),
        spares_call(Purpose::NoErrno, "a square root").filter(|_| calls("sqrt")),
        spares_call(Purpose::PlainComplex, "a complex product").filter(|_| calls("__mul")),
        reloads.then(|| "Copy the pointers and the size to local variables before the loop, since a store of a byte could change them.".to_owned()),
        checks.then(|| "Move the checks that can leave the loop to before it.".to_owned()),
        reduces.map(remedies::reduction).map(|(noun, clause)| {
            let how = hot.simd_directive(clause).unwrap_or("keep several partial results".to_owned());
            format!("To let the {noun} be taken in another order, {how}.")
        }),
    ];
    let mut sentences: Vec<String> = known.into_iter().flatten().collect();
    if sentences.is_empty() {
        sentences.extend(toolchain.optimisation().is_none().then(|| format!("Build {optimised} if it is not yet.")));
        sentences.extend(promise(hot).map(|how| format!("If no iteration writes what another uses, {how}.")));
    }
    sentences.push(toolchain.ask_why());
    sentences.join(" ")
}
