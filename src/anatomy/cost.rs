//! The cycles of a loop on a typical current core. The rules compare two of these, which is more robust than either.

use super::{Body, LoopInstruction};
use crate::binary::{Kind, Lanes, Operation};

/// From the first cache, or from a store just before.
pub const LOAD_LATENCY: f64 = 5.0;

/// A lane of a gather or a scatter costs as much as so many plain accesses.
const GATHERED_LANE: f64 = 2.5;

pub fn latency(operation: &Operation) -> f64 {
    let is_double = operation.element >= 8;
    match operation.kind {
        Kind::Copy | Kind::Idle | Kind::Branch => 0.0,
        Kind::FloatAdd if operation.ordered => 3.0 * f64::from(operation.lane_count().unwrap_or(1)),
        Kind::FloatAdd | Kind::FloatMultiply | Kind::IntegerMultiply | Kind::VectorMultiply => 3.0,
        Kind::Fma | Kind::Convert | Kind::ChangePrecision => 4.0,
        Kind::FloatExtreme | Kind::FloatOther => 2.0,
        Kind::FloatDivide | Kind::IntegerDivide if is_double => 14.0,
        Kind::FloatDivide | Kind::IntegerDivide => 11.0,
        Kind::SquareRoot if is_double => 19.0,
        Kind::SquareRoot => 13.0,
        Kind::Integer | Kind::Shuffle | Kind::VectorLogic | Kind::Call | Kind::Special => 1.0,
    }
}

/// For how long it keeps the divider.
pub fn divider_cycles(operation: &Operation) -> f64 {
    let narrow = match (operation.kind, operation.element >= 8) {
        (Kind::FloatDivide, false) => 3.5,
        (Kind::FloatDivide, true) => 4.5,
        (Kind::SquareRoot, false) => 4.5,
        (Kind::SquareRoot, true) => 8.0,
        (Kind::IntegerDivide, false) => 6.0,
        (Kind::IntegerDivide, true) => 9.0,
        _ => 0.0,
    };
    narrow * (f64::from(operation.bytes) / 32.0).max(1.0)
}

/// The cycles that its busiest unit needs, with each instruction done so many times as `times` says.
pub fn throughput(body: &Body, times: impl Fn(&LoopInstruction) -> f64) -> f64 {
    let [mut issued, mut loads, mut stores, mut multiplies, mut vector, mut crossing, mut divider] = [0.0; 7];
    for instruction in &body.instructions {
        let (times, operation) = (instruction.weight * times(instruction), &instruction.operation);
        let only_if = |condition| if condition { times } else { 0.0 };
        let pieces = operation.access.map_or(0.0, |access| match access.gathers {
            true => GATHERED_LANE * f64::from(operation.lane_count().unwrap_or(1)),
            false => f64::from(1 + u8::from(access.bytes > if access.second.is_some() { 16 } else { 32 })),
        });
        issued += times;
        loads += pieces * only_if(instruction.loads());
        stores += pieces * only_if(instruction.stores());
        multiplies += only_if(matches!(instruction.kind(), Kind::FloatMultiply | Kind::Fma | Kind::VectorMultiply));
        vector += only_if(operation.lanes != Lanes::None && instruction.kind() != Kind::Copy);
        crossing += only_if(matches!(instruction.kind(), Kind::Shuffle | Kind::Convert | Kind::ChangePrecision));
        divider += times * divider_cycles(operation);
    }
    [issued / 5.0, loads / 2.0, stores, multiplies / 2.0, vector / 3.0, crossing / 1.25, divider]
        .into_iter()
        .fold(0.0, f64::max)
}
