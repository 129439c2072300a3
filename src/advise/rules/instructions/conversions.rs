//! A loop that spends its time going between single and double precision.

use super::hot_loop::{Diagnosis, HotLoop};
use crate::advise::rules::so_many;
use crate::advise::toolchain::{Language, Purpose};
use crate::anatomy::{LoopInstruction, cost};
use crate::binary::Kind;

/// For each arithmetic instruction.
const FEWEST_CONVERSIONS: f64 = 0.25;

/// In cycles. An iteration that then does the work of half a vector may take less than one.
const SHORTEST_ITERATION: f64 = 0.5;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (code, body) = (hot.code, hot.body());
    let converts = |instruction: &LoopInstruction| instruction.kind() == Kind::ChangePrecision;
    let (instructions, count) = (hot.usual(converts), body.count(converts));
    let arithmetic = body.count(|instruction| instruction.kind().is_float_arithmetic());
    // Without arithmetic, converting is the loop's purpose. So it is where a sum is kept in double precision.
    let is_meant = arithmetic == 0.0
        || code.chains.iter().any(|chain| {
            let instructions = || chain.instructions.iter().map(|&index| &body.instructions[index]);
            instructions()
                .any(|instruction| instruction.kind().is_float_arithmetic() && instruction.operation.element == 8)
                && !instructions().any(converts)
        });
    if instructions.is_empty() || is_meant || count < FEWEST_CONVERSIONS * arithmetic {
        return None;
    }
    // In single precision a vector holds twice the lanes, and its halves need not be taken apart.
    let times = |instruction: &LoopInstruction| match instruction.kind() {
        Kind::ChangePrecision => 0.0,
        Kind::Shuffle if code.is_vectorized => 0.0,
        _ if instruction.is_packed() && instruction.operation.element == 8 => 0.5,
        _ => 1.0,
    };
    let latency = |&index: &usize| {
        if converts(&body.instructions[index]) { cost::latency(&body.instructions[index].operation) } else { 0.0 }
    };
    let chains =
        code.chains.iter().map(|chain| chain.summary.cycles - chain.instructions.iter().map(latency).sum::<f64>());
    let speed_up = hot.speed_up(times, chains.fold(SHORTEST_ITERATION, f64::max));
    let toolchain = hot.toolchain();
    let change = match toolchain.language {
        Language::Fortran => "Give its constants and variables the kind of its arrays: 0.3 in place of 0.3d0.",
        Language::Rust => "Compute in `f32` or in `f64` throughout, without `as`.",
        Language::C | Language::Cpp | Language::Unknown => {
            "Write constants as 0.3f and call sqrtf and its like, so that floats stay floats."
        }
        _ => "Compute in one precision throughout.",
    };
    let shown = toolchain.flag(Purpose::PrecisionWarnings).map(|flag| format!(" {flag} shows where precisions mix."));
    hot.saving(speed_up).map(|saves| Diagnosis {
        message: "The loop converts between single and double precision.".to_owned(),
        evidence: format!(
            "An iteration has {} for {}.",
            so_many(count, "conversion"),
            so_many(arithmetic, "arithmetic instruction")
        ),
        change: format!("{change}{} If its arrays differ in precision, give them the same.", shown.unwrap_or_default()),
        saves: Some(saves),
        instructions,
    })
}
