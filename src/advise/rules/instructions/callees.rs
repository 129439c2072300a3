//! What a loop calls, if that is cheap enough for the call to matter, and the time that goes there.

use std::collections::BTreeSet;

use super::hot_loop::HotLoop;
use crate::binary::{CallTarget, Control, Kind, Library, Symbol};
use crate::profile::Function;

/// A callee with more instructions has work enough to hide the call.
pub const SMALL: usize = 40;

/// Without call stacks, callees are given at most so many times the loop's own time: others may call them too.
const MOST_FOR_SMALL: f64 = 20.0;
const MOST_FOR_SLOW: f64 = 100.0;

/// Those that vector libraries have.
const MATHS: &str = "exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos tan sincos asin acos atan atan2 sinh cosh tanh \
                     erf erfc cbrt hypot";

/// Those that take an instruction or a few, once the flags allow it.
pub const BUILT_IN: &str = "fmin fmax floor ceil trunc round rint nearbyint lrint fma";

/// Those that need a change of their own.
pub const ROUNDING: &str = "lround llround";
pub const REMAINDERS: &str = "fmod remainder";
pub const POWERS: &str = "__powidf2 __powisf2";
pub const COMPLEX: &str = "__divdc3 __divsc3 __muldc3 __mulsc3";
pub const HALVES: &str = "__extendhfsf2 __truncsfhf2";

/// Of the loop's time, what the functions that it may call through a pointer must take.
const LEAST_POINTED_TO: f64 = 0.25;

pub enum Callee<'a> {
    /// With its instructions.
    Small(&'a Function<'a>, usize),
    Maths(&'a str),
    Atomic(&'a str),
    Indirect,
}

pub struct Calls<'a> {
    pub instructions: Vec<usize>,
    pub callees: Vec<Callee<'a>>,
    /// An estimate of the wall time in them, when this loop called.
    pub wall_s: f64,
}

/// Those of most iterations. `None` without any, or if one is heavy: that makes the others' overhead trivial.
pub fn of<'a>(hot: &HotLoop<'a>) -> Option<Calls<'a>> {
    let instructions = Some(hot.usual(|instruction| instruction.kind() == Kind::Call))
        .filter(|instructions| !instructions.is_empty())?;
    let callees: Vec<Callee> = instructions.iter().map(|&index| callee(hot, index)).collect::<Option<_>>()?;
    let wall_s =
        hot.profile.called_wall_s(&hot.row().metrics).unwrap_or_else(|| without_stacks(hot, &instructions, &callees));
    let hides_work =
        callees.iter().any(|callee| matches!(callee, Callee::Indirect)) && wall_s > MOST_FOR_SMALL * hot.own_s();
    (!hides_work).then_some(Calls { instructions, callees, wall_s })
}

fn callee<'a>(hot: &HotLoop<'a>, index: usize) -> Option<Callee<'a>> {
    let Some(target) = target(hot, index) else {
        // Where it leads is not known, so small functions must have the time to be its callees.
        let control = hot.structure.graph.instructions[hot.body().instructions[index].at].control;
        let is_telling = || pointed_to_s(hot) >= LEAST_POINTED_TO * hot.own_s();
        return (control == Control::Call(None) && hot.body().instructions.len() <= SMALL && is_telling())
            .then_some(Callee::Indirect);
    };
    if let Some(name) = maths_name(target) {
        return Some(Callee::Maths(name));
    }
    if let Some(name) = atomic_name(target) {
        return Some(Callee::Atomic(name));
    }
    let name = target.name()?;
    let is_at = |function: &&Function| {
        function.structure.as_ref().is_some_and(|structure| structure.code.code.entry == target.address)
            && function.module_id == hot.function.module_id
    };
    let is_behind_stub = |function: &&Function| {
        matches!(target.symbol, Symbol::PltStub(_)) && function.short_name == name.trim_end_matches("@plt")
    };
    let functions = hot.profile.functions.iter();
    let function = functions.clone().find(is_behind_stub).or_else(|| functions.clone().find(is_at))?;
    Some(Callee::Small(function, length_if_small(function)?))
}

fn target<'a>(hot: &HotLoop<'a>, index: usize) -> Option<&'a CallTarget> {
    let address = hot.structure.graph.instructions[hot.body().instructions[index].at].address;
    hot.structure.code.callees.iter().find(|target| target.calls.binary_search(&address).is_ok())
}

fn maths_name(target: &CallTarget) -> Option<&str> {
    let (Symbol::Plain(name) | Symbol::PltStub(Some(name))) = &target.symbol else { return None };
    is_maths(name).then_some(name.as_str())
}

pub fn calls_atomic(hot: &HotLoop, index: usize) -> bool {
    target(hot, index).and_then(atomic_name).is_some()
}

/// On AArch64, compilers leave the choice of an atomic instruction to a function as `__aarch64_ldadd4_relax`.
fn atomic_name(target: &CallTarget) -> Option<&str> {
    let Symbol::Plain(name) = &target.symbol else { return None };
    let operation = name.strip_prefix("__aarch64_")?;
    ["ld", "cas", "swp"].iter().any(|start| operation.starts_with(start)).then_some(name.as_str())
}

fn is_maths(name: &str) -> bool {
    [MATHS, BUILT_IN, ROUNDING, REMAINDERS, POWERS, COMPLEX, HALVES].iter().any(|list| is_among(list, name))
}

/// In either precision.
pub fn is_among(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| name.strip_prefix(known).is_some_and(|rest| matches!(rest, "" | "f")))
}

/// For the user's function without loops and calls.
fn length_if_small(function: &Function) -> Option<usize> {
    let structure = function.structure.as_ref().filter(|_| function.user_code && !function.waiting)?;
    let leaves = |control: Control| {
        matches!(control, Control::Call(_) | Control::IndirectJump)
            || control.target().is_some_and(|to| !structure.code.code.contains(to))
    };
    let (graph, length) = (&structure.graph, structure.graph.instructions.len());
    (length <= SMALL
        && graph.loops.is_empty()
        && !graph.instructions.iter().any(|instruction| leaves(instruction.control)))
    .then_some(length)
}

/// Of the small functions that no sampled code calls by name.
fn pointed_to_s(hot: &HotLoop) -> f64 {
    let codes = hot.profile.functions.iter().filter_map(|function| Some(function.structure.as_ref()?.code));
    let named: BTreeSet<_> = codes.flat_map(|code| &code.callees).map(|target| target.address).collect();
    wall_s_of(hot, |function| {
        let entry = function.structure.as_ref().map(|structure| structure.code.code.entry);
        length_if_small(function).and(entry).is_some_and(|entry| !named.contains(&entry))
    })
}

fn wall_s_of(hot: &HotLoop, is_meant: impl Fn(&Function) -> bool) -> f64 {
    hot.profile.functions.iter().filter(|function| is_meant(function)).map(|function| function.metrics.wall_s).sum()
}

/// A callee's time is shared among the places that call it, by the time of the blocks that hold the calls.
fn without_stacks(hot: &HotLoop, instructions: &[usize], callees: &[Callee]) -> f64 {
    let own_s = hot.own_s();
    let around_s = |function: &Function, at: usize| {
        let graph = function.structure.as_ref().map(|structure| &structure.graph);
        let block = graph.map_or(0..0, |graph| graph.blocks[graph.block_of(at)].instructions.clone());
        function.instruction_times.range(block).map(|(_, time_s)| time_s).sum::<f64>()
    };
    let share = |index: usize, is_same: &dyn Fn(&CallTarget) -> bool| {
        let mut all_s = 0.0;
        for (function, structure) in
            hot.profile.functions.iter().filter_map(|function| Some((function, function.structure.as_ref()?)))
        {
            let calls = structure.code.callees.iter().filter(|target| is_same(target)).flat_map(|target| &target.calls);
            all_s += calls
                .filter_map(|&call| structure.graph.instruction_at(call))
                .map(|at| around_s(function, at))
                .sum::<f64>();
        }
        if all_s > 0.0 { around_s(hot.function, hot.body().instructions[index].at) / all_s } else { 0.0 }
    };
    let is_libm =
        |function: &Function| function.module_name().and_then(|name| Library::of(&name)) == Some(Library::Libm);
    let time_s = |(&index, callee): (&usize, &Callee)| match callee {
        Callee::Small(function, _) => {
            let symbol = target(hot, index).map(|target| &target.symbol);
            (function.metrics.wall_s * share(index, &|other| Some(&other.symbol) == symbol)).min(MOST_FOR_SMALL * own_s)
        }
        // Its parts have names as `__ieee754_pow_fma`, or in a stripped library none.
        Callee::Maths(name) => {
            let has_word =
                |function: &Function, is_meant: &dyn Fn(&str) -> bool| function.name.split('_').any(is_meant);
            let named_s = wall_s_of(hot, |function| {
                function.name == *name || is_libm(function) && has_word(function, &|word| word == *name)
            });
            let nameless_s = wall_s_of(hot, |function| is_libm(function) && !has_word(function, &is_maths));
            let own_share = share(index, &|other| maths_name(other) == Some(name));
            (named_s * own_share + nameless_s * share(index, &|other| maths_name(other).is_some()))
                .min(MOST_FOR_SLOW * own_s)
        }
        Callee::Atomic(name) => {
            let own_share = share(index, &|other| atomic_name(other) == Some(name));
            (wall_s_of(hot, |function| function.name == *name) * own_share).min(MOST_FOR_SLOW * own_s)
        }
        Callee::Indirect => 0.0,
    };
    instructions.iter().zip(callees).map(time_s).sum()
}
