//! A loop that calls a small function, or a scalar one of the maths library, in most iterations.

use super::case::{Case, Diagnosis, so_many};
use crate::advise::toolchain::{Compiler, Language};
use crate::binary::{Control, Kind};
use crate::profile::Function;

/// A callee with more instructions has work enough to hide the call.
const SMALL: usize = 40;

/// The share of the run's time from which a short loop's unknown callee cannot be large.
const TELLING_SHARE: f64 = 0.15;

/// What inlining and the vectors that it allows typically save, of the loop and its callee.
const SAVED: f64 = 0.7;

/// Those that vector libraries have.
const MATHS: &str = "exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos tan sincos asin acos atan atan2 sinh cosh tanh \
                     erf erfc cbrt hypot";

enum Callee<'a> {
    Small(&'a Function<'a>, usize),
    Maths(String),
    Indirect,
}

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let calls = case.usual(|step| step.kind() == Kind::Call);
    // One heavy callee makes the others' overhead trivial.
    let callees: Vec<Callee> = calls.iter().map(|&step| callee(case, step)).collect::<Option<_>>()?;
    let (own_s, toolchain) = (case.row().metrics.exclusive_wall_s, case.toolchain());
    let weight: f64 = calls.iter().map(|&step| case.body().steps[step].weight).sum();
    let often =
        format!("An iteration has {} in {:.0} instructions", so_many(weight, "call"), case.body().count(|_| true));
    let maths = callees.iter().find(|callee| matches!(callee, Callee::Maths(_)));
    let (message, evidence, change, saves) = match maths.or(callees.first())? {
        Callee::Small(callee, length) => (
            format!("The loop calls the small function {}, which costs about as much as its work and rules out vectors.", callee.short_name),
            format!("{often}, and {} has only {length}.", callee.short_name),
            match toolchain.language {
                Language::Rust => "Mark it `#[inline]`, or build with LTO.",
                Language::Fortran => "Put it in the caller's module or after its `contains`, or build with -flto.",
                _ => "Let it be inlined: define it as `static inline` where the loop sees it, without `noinline`, or build with -flto.",
            }
            .to_owned(),
            (case.body().count(|_| true) <= 2.0 * SMALL as f64 * weight).then(|| (SAVED * (own_s + callee.metrics.wall_s) / own_s).min(1.0)),
        ),
        Callee::Maths(name) => (
            format!("The loop calls {name} for one element at a time."),
            format!("{often}. The time in {name} is not part of the loop's."),
            match toolchain.compiler {
                Compiler::Gcc => "Build with -O3 -ffast-math, which lets glibc's vector versions be called, or move the call out of the loop if its argument repeats.",
                Compiler::Clang => "Build with -O3 -fno-math-errno and a vector library (-fveclib=libmvec, SLEEF or ArmPL), or move the call out of the loop if its argument repeats.",
                _ => "Use a vector maths library, or move the call out of the loop if its argument repeats.",
            }
            .to_owned(),
            None,
        ),
        Callee::Indirect => (
            "The loop calls through a pointer, which can be neither inlined nor vectorised.".to_owned(),
            format!("{often}, and the loop itself has {:.0} % of the run's time.", 100.0 * own_s / case.profile.wall_s),
            match toolchain.language {
                Language::Rust => "Make the function generic over the closure or trait, in place of `dyn`.",
                Language::Cpp => "Make the callee a template argument or its class `final`, or move the loop into the callee.",
                _ => "Choose the function before the loop and call it by name, or move the loop into the callee.",
            }
            .to_owned(),
            None,
        ),
    };
    let is_slight = saves.is_none() && matches!(callees[..], [Callee::Small(..), ..]) && maths.is_none();
    (!is_slight).then_some(Diagnosis { message, evidence, change, saves, steps: calls })
}

fn callee<'a>(case: &Case<'a>, step: usize) -> Option<Callee<'a>> {
    let call = &case.structure.graph.instructions[case.body().steps[step].at];
    let Some(name) = case.structure.code.callee_name(call) else {
        let is_telling = case.row().metrics.exclusive_wall_s >= TELLING_SHARE * case.profile.wall_s;
        return (call.control == Control::Call(None) && is_telling && case.body().steps.len() <= SMALL)
            .then_some(Callee::Indirect);
    };
    let name = name.trim_end_matches("@plt");
    if MATHS.split(' ').any(|known| name.strip_prefix(known).is_some_and(|rest| matches!(rest, "" | "f"))) {
        return Some(Callee::Maths(name.to_owned()));
    }
    let is_at = |function: &&Function| {
        let entry = function.structure.as_ref().map(|structure| structure.code.code.entry);
        call.control == Control::Call(entry)
            && function.module.zip(case.function.module).is_some_and(|(a, b)| std::ptr::eq(a, b))
    };
    let mut users = case.profile.functions.iter().filter(|function| function.user_code && !function.waiting);
    let is_named = |function: &&Function| function.short_name == name;
    let function =
        users.clone().find(|function| is_at(function) && is_named(function)).or_else(|| users.find(is_named))?;
    let (structure, graph) = function.structure.as_ref().map(|structure| (structure, &structure.graph))?;
    let leaves = |control: Control| {
        matches!(control, Control::Call(_) | Control::IndirectJump)
            || control.target().is_some_and(|to| !structure.code.code.contains(to))
    };
    let is_leaf = graph.loops.is_empty() && !graph.instructions.iter().any(|instruction| leaves(instruction.control));
    (is_leaf && graph.instructions.len() <= SMALL).then_some(Callee::Small(function, graph.instructions.len()))
}
