//! Hot loops that the counting run caught with subnormal operands. It sees where, not how often, so no gain is given.

use std::collections::BTreeMap;

use super::matters;
use crate::advise::Finding;
use crate::advise::toolchain::{Language, Purpose, Toolchain};
use crate::anatomy::{LoopAnalysis, LoopKey};
use crate::profile::{Function, Profile};
use crate::store::FunctionCounts;

/// Of the wall time.
const LEAST_SHARE: f64 = 0.01;

pub fn judge(profile: &Profile, loops: &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding> {
    let of_loop = |&(number, index): &LoopKey| {
        let function = &profile.functions[number];
        let instructions = caught(profile, function, index)?;
        let is_hot = matters(profile, function.loops[index].metrics.exclusive_wall_s, LEAST_SHARE);
        (is_hot && !instructions.is_empty()).then(|| Finding {
            message: "The loop computes with subnormal numbers, which are many times slower on some CPUs.".to_owned(),
            evidence: format!(
                "The counting run caught {} of its instructions with such an operand. How often that happens is not \
                 known: one run with flush-to-zero shows the gain on this CPU.",
                instructions.len()
            ),
            change: format!("If values so small may become zero, {}.", flush(Toolchain::of(function))),
            instructions,
            ..Finding::at_loop(profile, (number, index))
        })
    };
    loops.keys().filter_map(of_loop).collect()
}

fn caught(profile: &Profile, function: &Function, index: usize) -> Option<Vec<usize>> {
    let (structure, module) = (function.structure.as_ref()?, function.module_id?);
    let counts = profile.run.counts.as_ref()?.function(module, structure.code.code.entry)?;
    let FunctionCounts::Counted(executions) = counts else { return None };
    let all = executions.subnormals.iter().filter_map(|&(address, _)| structure.graph.instruction_at(address));
    let mut in_loop: Vec<usize> = all.filter(|&at| structure.loop_of(at) == Some(index)).collect();
    in_loop.sort_unstable();
    Some(in_loop)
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
