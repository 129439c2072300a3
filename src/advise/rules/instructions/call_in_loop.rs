//! A loop that calls a small function, or a scalar one of the maths library, in most iterations.

use super::callees::{self, BUILT_IN, Callee, SMALL};
use super::case::{Case, Diagnosis, so_many};
use crate::advise::toolchain::{Compiler, Language};

/// What inlining or a vector library typically saves, of the loop and its callees.
const SAVED: f64 = 0.7;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let calls = callees::of(case)?;
    let (own_s, toolchain, length) =
        (case.row().metrics.exclusive_wall_s, case.toolchain(), case.body().count(|_| true));
    let weight: f64 = calls.steps.iter().map(|&step| case.body().steps[step].weight).sum();
    let often = format!("An iteration has {} in {length:.0} instructions", so_many(weight, "call"));
    let saves = SAVED * (own_s + calls.wall_s) / own_s;
    // A long loop's own work stays, and vectors are not sure to follow.
    let is_short = length <= 2.0 * SMALL as f64 * weight;
    let maths = calls.callees.iter().find(|callee| matches!(callee, Callee::Maths(_)));
    let (message, evidence, change, saves) = match maths.or(calls.callees.first())? {
        Callee::Atomic(_) => return None,
        Callee::Small(..) if !is_short => return None,
        Callee::Small(callee, length) => (
            format!("The loop calls the small function {}, which costs about as much as its work and rules out vectors.", callee.short_name),
            format!("{often}, and {} has only {length}.", callee.short_name),
            match toolchain.language {
                Language::Rust => "Mark it `#[inline]`, or build with LTO.",
                Language::Fortran => "Put it in the caller's module or after its `contains`, or build with -flto.",
                _ => "Let it be inlined: define it as `static inline` where the loop sees it, without `noinline`, or build with -flto.",
            }
            .to_owned(),
            Some(if case.vectors_would_follow() { saves } else { saves / 2.0 }),
        ),
        Callee::Maths(name) if without_call(case, name).is_some() => (
            format!("The loop calls {name}, which a few instructions could do in its place."),
            format!("{often}. The time in {name} is not part of the loop's."),
            without_call(case, name)?,
            (is_short && calls.wall_s > 0.0).then_some(saves),
        ),
        Callee::Maths(name) => (
            format!("The loop calls {name} for one element at a time."),
            format!("{often}. The time in {name} is not part of the loop's."),
            format!("{}, or move the call out of the loop if its argument repeats.", vector_maths(case)),
            (is_short && calls.wall_s > 0.0 && case.vectors_would_follow()).then_some(saves),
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
    Some(Diagnosis { message, evidence, change, saves, steps: calls.steps })
}

/// For a function that needs no library.
fn without_call(case: &Case, name: &str) -> Option<String> {
    let toolchain = case.toolchain();
    let native = toolchain.for_this_cpu(case.target.arch);
    let by_flags = callees::is_among(BUILT_IN, name) || toolchain.compiler == Compiler::Gcc && name.contains("lround");
    match toolchain.language {
        _ if !by_flags => callees::change_for_helper(name).map(str::to_owned),
        Language::Rust => Some(format!("Build with {native}.")),
        _ => Some(format!(
            "Build with -O3 {native} -ffast-math, if no value is infinite or NaN. The rounding may change."
        )),
    }
}

fn vector_maths(case: &Case) -> String {
    let native = case.toolchain().for_this_cpu(case.target.arch);
    match case.toolchain().compiler {
        Compiler::Gcc => format!("Build with -O3 {native} -ffast-math, which lets glibc's vector versions be called"),
        Compiler::Clang => {
            format!("Build with -O3 {native} -fno-math-errno and a vector library (-fveclib=libmvec, SLEEF or ArmPL)")
        }
        Compiler::Intel => format!("Build with -O3 {native} -fimf-use-svml"),
        Compiler::Rustc | Compiler::Unknown => "Use a vector maths library".to_owned(),
    }
}
