//! Hot loops that often have subnormal operands, where that may cost time.

use std::collections::BTreeMap;

use super::matters;
use crate::advise::Finding;
use crate::advise::toolchain::{Language, Purpose, Toolchain};
use crate::anatomy::{LoopAnalysis, LoopKey};
use crate::profile::Profile;

/// Of the wall time.
const LEAST_SHARE: f64 = 0.01;

pub fn judge(profile: &Profile, loops: &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding> {
    let of_loop = |&(number, index): &LoopKey| {
        let function = &profile.functions[number];
        let instructions = Vec::from_iter(function.frequent_subnormals(index));
        let is_hot = matters(profile, function.loops[index].metrics.exclusive_wall_s, LEAST_SHARE);
        (is_hot && !instructions.is_empty()).then(|| Finding {
            message: "The loop computes with subnormal numbers, which are many times slower on some CPUs.".to_owned(),
            evidence: format!(
                "The counting run caught {} of its instructions with such an operand again and again. One run with \
                 flush-to-zero shows the gain on this CPU.",
                instructions.len()
            ),
            change: format!("If values so small may become zero, {}.", flush(Toolchain::of(function))),
            instructions,
            ..Finding::at_loop(profile, (number, index))
        })
    };
    loops.keys().filter_map(of_loop).collect()
}

/// Only x86-64 tells of subnormal operands.
fn flush(toolchain: Toolchain) -> String {
    let by_call = match toolchain.language {
        Language::Fortran => "call `ieee_set_underflow_mode(.false.)` in each thread",
        Language::C | Language::Cpp | Language::Unknown => "call `_mm_setcsr(_mm_getcsr() | 0x8040)` in each thread",
        _ => return "set them to zero where they arise, or use double precision".to_owned(),
    };
    match toolchain.flag(Purpose::FlushToZero) {
        Some(flag) => format!("{by_call}, or build and link the main program with {flag}"),
        None => by_call.to_owned(),
    }
}
