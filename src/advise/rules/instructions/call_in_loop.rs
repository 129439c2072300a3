//! A loop that calls a small function, or a scalar one of the maths library, in most iterations.

use super::callees::{self, BUILT_IN, COMPLEX, Callee, HALVES, POWERS, REMAINDERS, ROUNDING, SMALL};
use super::hot_loop::{Diagnosis, HotLoop};
use crate::advise::architectures::Practice;
use crate::advise::rules::so_many;
use crate::advise::toolchain::{Compiler, Language, Purpose};
use crate::store::KeptModule;

/// What inlining or a vector library typically saves, of the loop and its callees.
const SAVED: f64 = 0.7;

/// Of that, where inlining alone is sure.
const SAVED_WITHOUT_VECTORS: f64 = 0.5;

/// A loop is short with no more instructions for each call.
const SHORT: f64 = 2.0 * SMALL as f64;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let calls = callees::of(hot)?;
    let (own_s, toolchain, length) = (hot.own_s(), hot.toolchain(), hot.body().count(|_| true));
    let weight: f64 = calls.instructions.iter().map(|&index| hot.body().instructions[index].weight).sum();
    let often = format!("An iteration has {} in {length:.0} instructions", so_many(weight, "call"));
    let saves = SAVED * (own_s + calls.wall_s) / own_s;
    // A long loop's own work stays, and vectors are not sure to follow.
    let is_short = length <= SHORT * weight;
    let maths = calls.callees.iter().find(|callee| matches!(callee, Callee::Maths(_)));
    let (message, evidence, change, saves) = match maths.or(calls.callees.first())? {
        Callee::Atomic(_) => return None,
        Callee::Small(..) if !is_short => return None,
        Callee::Small(callee, length) => (
            format!(
                "The loop calls the small function {}, which costs about as much as its work and rules out vectors.",
                callee.short_name
            ),
            format!("{often}, and {} has only {length}.", callee.short_name),
            match toolchain.language {
                Language::Rust => "Mark it `#[inline]`, or build with LTO",
                Language::Fortran => "Put it in the caller's module or after its `contains`",
                Language::Cython => "Make it `cdef inline`",
                Language::Go | Language::Assembly | Language::Other => {
                    "Let it be inlined, or move its code into the loop"
                }
                Language::C | Language::Cpp | Language::Unknown => {
                    "Let it be inlined: define it as `static inline` where the loop sees it, without `noinline`"
                }
            }
            .to_owned()
                + &toolchain.or_build_with(Purpose::LinkTimeInlining)
                + ".",
            Some(if hot.vectors_would_follow() { saves } else { SAVED_WITHOUT_VECTORS * saves }),
        ),
        Callee::Maths(name) if without_call(hot, name).is_some() => (
            format!("The loop calls {name}, which a few instructions could do in its place."),
            format!("{often}. The time in {name} is not part of the loop's."),
            without_call(hot, name)?,
            (is_short && calls.wall_s > 0.0).then_some(saves),
        ),
        // No compiler would vectorise so long and irregular a loop, with or without the call.
        Callee::Maths(_) if !is_short && !hot.vectors_would_follow() => return None,
        Callee::Maths(name) => (
            format!("The loop calls {name} for one element at a time."),
            format!("{often}. The time in {name} is not part of the loop's."),
            format!("{}, or move the call out of the loop if its argument repeats.", vector_maths(hot, name)),
            (is_short && calls.wall_s > 0.0 && hot.vectors_would_follow()).then_some(saves),
        ),
        Callee::Indirect => (
            "The loop calls through a pointer, which can be neither inlined nor vectorised.".to_owned(),
            format!("{often}, and the loop itself has {:.0} % of the run's time.", 100.0 * own_s / hot.profile.wall_s),
            match toolchain.language {
                Language::Rust => "Make the function generic over the closure or trait, in place of `dyn`.",
                Language::Cpp => {
                    "Make the callee a template argument or its class `final`, or move the loop into the callee."
                }
                _ => "Choose the function before the loop and call it by name, or move the loop into the callee.",
            }
            .to_owned(),
            None,
        ),
    };
    Some(Diagnosis { message, evidence, change, saves, instructions: calls.instructions })
}

/// For a function that needs no library.
fn without_call(hot: &HotLoop, name: &str) -> Option<String> {
    let toolchain = hot.toolchain();
    let with = |purpose| toolchain.flag(purpose).map(|flag| format!(" with {flag}"));
    let is_among = |list| callees::is_among(list, name);
    if is_among(BUILT_IN) || toolchain.compiler == Compiler::Gcc && is_among(ROUNDING) {
        return Some(match toolchain.flag(Purpose::FastMath) {
            Some(flag) => format!(
                "Build {}, if no value is infinite or NaN. The rounding may change.",
                toolchain.optimised_and(flag)?
            ),
            None => format!("Build {}.", toolchain.for_this_cpu()),
        });
    }
    Some(match name {
        _ if is_among(ROUNDING) => {
            let by_flag = with(Purpose::NoErrno).map(|flag| format!(", or round with `lrint` and build{flag}"));
            format!("Add a half and truncate{}. Halves may round the other way.", by_flag.unwrap_or_default())
        }
        _ if is_among(REMAINDERS) => {
            "Compute x - y * floor(x / y), or subtract y under an `if` where once is enough. The rounding may change."
                .to_owned()
        }
        _ if is_among(POWERS) => "Make the exponent a constant, or keep a running product.".to_owned(),
        _ if is_among(COMPLEX) => match with(Purpose::PlainComplex) {
            Some(flag) => format!("Build{flag}, if no value is huge, infinite or NaN."),
            None => "Write out the real and imaginary parts, if no value is huge, infinite or NaN.".to_owned(),
        },
        _ if is_among(HALVES) => {
            format!("Build {}, so that one instruction converts half precision.", toolchain.for_this_cpu())
        }
        _ => return None,
    })
}

fn vector_maths(hot: &HotLoop, name: &str) -> String {
    let toolchain = hot.toolchain();
    // Compilers join a sine and a cosine into a call that they cannot vectorise.
    let (name, apart) = match name.strip_prefix("sincos") {
        Some(_) => ("sin", ", and take the sines and the cosines in separate loops"),
        None => (name, ""),
    };
    let other = "Call a vector maths library, such as SLEEF";
    let build = |flags: &str, what_for: &str| Some(format!("Build {}{what_for}", toolchain.optimised_and(flags)?));
    let advice = match (toolchain.compiler, toolchain.libmvec_flag(name), is_in_libmvec(hot, name)) {
        (Compiler::Intel, ..) => build("-fimf-use-svml", ""),
        (Compiler::Nvidia, ..) => build("-fast", ", which lets the compiler's vector versions be called"),
        (_, None, _) => None,
        (_, Some(_), Some(false)) => Some(format!("This glibc has no vector version of it. {other}")),
        (_, Some(flag), Some(true)) => build(flag, &format!(", which lets glibc's vector versions be called{apart}")),
        (_, Some(flag), None) => build(flag, &format!(" if glibc's libmvec has a version of it{apart}")),
    };
    advice.unwrap_or(other.to_owned())
}

/// `None` if the run does not say, as for a static program.
fn is_in_libmvec(hot: &HotLoop, name: &str) -> Option<bool> {
    let listed = hot.profile.run.code.modules.values().find_map(|kept| match kept {
        KeptModule::Code(code) => code.vector_maths.as_ref(),
        _ => None,
    });
    let was_always_there =
        Practice::on(hot.target.arch).always_in_libmvec.iter().any(|function| callees::is_among(function, name));
    listed.map(|listed| listed.contains(name)).or(was_always_there.then_some(true))
}
