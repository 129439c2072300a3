//! The figures of a loop's anatomy. `docs/findings.md` defines them.

use rustc_hash::FxHashMap;

use super::{Body, LoopCode, LoopInstruction, streams};
use crate::anatomy::model::{Anatomy, Mix, Role};
use crate::anatomy::target::Target;
use crate::binary::{Kind, Lanes};
use crate::profile::Structure;

pub fn of(code: &LoopCode, structure: &Structure, target: &Target) -> Anatomy {
    let body = &code.body;
    let mix = mix(body);
    let running = || body.instructions.iter().filter(|instruction| instruction.weight > 0.0);
    let is_known = !target.is_sve_length_unknown() || !running().any(|instruction| instruction.operation.scalable);
    let widest =
        running().filter(|instruction| instruction.is_packed()).map(|instruction| instruction.operation.bytes).max();
    let register_bytes = target.widest(body);
    let fused = 2.0 * mix.fmas;
    let share = |part: f64, all: f64| (all > 0.0).then(|| (1000.0 * part / all).round() / 10.0);
    Anatomy {
        role: Role::Main,
        unroll: unroll(code, structure),
        lanes: if code.is_vectorized { lanes(body).filter(|_| is_known) } else { Some(1) },
        vector_bits: widest.filter(|_| is_known).map(|bytes| 8 * bytes),
        vector_length_pct: share(
            body.sum(
                |instruction| if is_sized(instruction) { width(instruction, code).min(register_bytes) } else { 0.0 },
            ),
            body.count(is_sized) * register_bytes,
        ),
        fma_pct: share(fused, fused + mix.float_adds + mix.float_multiplies),
        array_efficiency_pct: streams::efficiency_pct(&code.streams).map(|pct| (10.0 * pct).round() / 10.0),
        paths: body.paths as u64,
        mix,
        streams: code.streams.iter().map(|stream| stream.summary.clone()).collect(),
        chains: code.chains.iter().map(|chain| chain.summary.clone()).collect(),
    }
}

/// Integer data counts by its loads and stores.
fn is_sized(instruction: &LoopInstruction) -> bool {
    instruction.is_data() || (instruction.operation.access.is_some() && !instruction.stays)
}

fn width(instruction: &LoopInstruction, code: &LoopCode) -> f64 {
    let is_scalar = instruction.operation.lanes == Lanes::Either && !code.is_vectorized;
    f64::from(if is_scalar { instruction.operation.bytes.min(8) } else { instruction.operation.bytes })
}

fn mix(body: &Body) -> Mix {
    let mut mix = Mix::default();
    for instruction in &body.instructions {
        // Sixty-fourths add up exactly.
        let weight = (64.0 * instruction.weight).round() / 64.0;
        let only_if = |condition| if condition { weight } else { 0.0 };
        mix.instructions += weight;
        mix.loads += only_if(instruction.loads());
        mix.stores += only_if(instruction.stores());
        mix.spill_loads += only_if(instruction.loads() && instruction.spills);
        mix.spill_stores += only_if(instruction.stores() && instruction.spills);
        mix.integer_multiplies += only_if(instruction.kind() == Kind::IntegerMultiply);
        *match instruction.kind() {
            Kind::FloatAdd => &mut mix.float_adds,
            Kind::FloatMultiply => &mut mix.float_multiplies,
            Kind::Fma => &mut mix.fmas,
            Kind::IntegerDivide | Kind::FloatDivide | Kind::SquareRoot => &mut mix.divisions,
            Kind::ChangePrecision | Kind::Convert => &mut mix.conversions,
            Kind::Shuffle => &mut mix.shuffles,
            Kind::FloatExtreme | Kind::FloatOther | Kind::VectorLogic | Kind::VectorMultiply => &mut mix.other_vector,
            Kind::Integer | Kind::IntegerMultiply => &mut mix.scalar_integer,
            Kind::Branch => &mut mix.branches,
            Kind::Call => &mut mix.calls,
            Kind::Copy | Kind::Idle | Kind::Special => continue,
        } += weight;
    }
    mix
}

/// Those that most of its arithmetic on vectors has: the floating-point arithmetic, if there is any.
fn lanes(body: &Body) -> Option<u32> {
    let commonest = |is_meant: fn(Kind) -> bool| {
        let mut weights = [0.0; 9];
        for instruction in
            body.instructions.iter().filter(|instruction| instruction.is_packed() && is_meant(instruction.kind()))
        {
            let lanes = instruction.operation.lane_count().and_then(u32::checked_ilog2);
            lanes.and_then(|log| weights.get_mut(log as usize)).into_iter().for_each(|sum| *sum += instruction.weight);
        }
        (1..weights.len()).filter(|&log| weights[log] > 0.0).max_by(|&a, &b| f64::total_cmp(&weights[a], &weights[b]))
    };
    let integer = || commonest(|kind| matches!(kind, Kind::VectorLogic | Kind::VectorMultiply));
    commonest(Kind::is_float_arithmetic).or_else(integer).map(|log| 1 << log)
}

/// The greatest number of copies that its streams and each operation of the source agree on.
fn unroll(code: &LoopCode, structure: &Structure) -> Option<u32> {
    fn common(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { common(b, a % b) }
    }
    let of_streams = code.streams.iter().filter_map(|stream| stream.copies).reduce(common)?;
    if of_streams == 1 {
        return Some(1);
    }
    let mut operations: FxHashMap<_, u32> = FxHashMap::default();
    let computes = |instruction: &&LoopInstruction| (Kind::FloatAdd..=Kind::SquareRoot).contains(&instruction.kind());
    for instruction in code.body.instructions.iter().filter(computes) {
        let place = structure.code.position_of(structure.graph.instructions[instruction.at].address);
        *operations.entry(place).or_default() += 1;
    }
    Some(operations.into_values().fold(of_streams, common))
}
