//! The figures of a loop's anatomy. `docs/findings.md` defines them.

use rustc_hash::FxHashMap;

use super::{Body, Dissection, Step, streams};
use crate::advise::model::{Anatomy, Mix, Role};
use crate::advise::target::Target;
use crate::binary::{Kind, Lanes};
use crate::profile::Structure;

pub fn of(found: &Dissection, structure: &Structure, target: &Target) -> Anatomy {
    let body = &found.body;
    let mix = mix(body);
    let running = || body.steps.iter().filter(|step| step.weight > 0.0);
    let is_known = !target.is_sve_length_unknown() || !running().any(|step| step.operation.scalable);
    let widest = running().filter(|step| step.is_packed()).map(|step| step.operation.bytes).max();
    let register_bytes = target.widest(body);
    let fused = 2.0 * mix.fmas;
    let share = |part: f64, all: f64| (all > 0.0).then(|| (1000.0 * part / all).round() / 10.0);
    Anatomy {
        role: Role::Main,
        unroll: unroll(found, structure),
        lanes: if found.is_vectorized { lanes(body).filter(|_| is_known) } else { Some(1) },
        vector_bits: widest.filter(|_| is_known).map(|bytes| 8 * bytes),
        vector_length_pct: share(
            body.sum(|step| if is_sized(step) { width(step, found).min(register_bytes) } else { 0.0 }),
            body.count(is_sized) * register_bytes,
        ),
        fma_pct: share(fused, fused + mix.float_adds + mix.float_multiplies),
        array_efficiency_pct: streams::efficiency_pct(&found.flows).map(|pct| (10.0 * pct).round() / 10.0),
        paths: body.paths as u64,
        mix,
        streams: found.flows.iter().map(|flow| flow.stream.clone()).collect(),
        chains: found.cycles.iter().map(|cycle| cycle.chain.clone()).collect(),
    }
}

/// Integer data counts by its loads and stores.
fn is_sized(step: &Step) -> bool {
    step.is_data() || (step.operation.access.is_some() && !step.stays)
}

fn width(step: &Step, found: &Dissection) -> f64 {
    let is_scalar = step.operation.lanes == Lanes::Either && !found.is_vectorized;
    f64::from(if is_scalar { step.operation.bytes.min(8) } else { step.operation.bytes })
}

fn mix(body: &Body) -> Mix {
    let mut mix = Mix::default();
    for step in &body.steps {
        // Sixty-fourths add up exactly.
        let weight = (64.0 * step.weight).round() / 64.0;
        let only_if = |condition| if condition { weight } else { 0.0 };
        mix.instructions += weight;
        mix.loads += only_if(step.loads());
        mix.stores += only_if(step.stores());
        mix.spill_loads += only_if(step.loads() && step.spills);
        mix.spill_stores += only_if(step.stores() && step.spills);
        mix.integer_multiplies += only_if(step.kind() == Kind::IntegerMultiply);
        *match step.kind() {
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
        for step in body.steps.iter().filter(|step| step.is_packed() && is_meant(step.kind())) {
            let lanes = step.operation.lane_count().and_then(u32::checked_ilog2);
            lanes.and_then(|log| weights.get_mut(log as usize)).into_iter().for_each(|sum| *sum += step.weight);
        }
        (1..weights.len()).filter(|&log| weights[log] > 0.0).max_by(|&a, &b| f64::total_cmp(&weights[a], &weights[b]))
    };
    let integer = || commonest(|kind| matches!(kind, Kind::VectorLogic | Kind::VectorMultiply));
    commonest(Kind::is_float_arithmetic).or_else(integer).map(|log| 1 << log)
}

/// The greatest number of copies that its streams and each operation of the source agree on.
fn unroll(found: &Dissection, structure: &Structure) -> Option<u32> {
    fn common(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { common(b, a % b) }
    }
    let of_streams = found.flows.iter().filter_map(|flow| flow.copies).reduce(common)?;
    if of_streams == 1 {
        return Some(1);
    }
    let mut operations: FxHashMap<_, u32> = FxHashMap::default();
    let computes = |step: &&Step| (Kind::FloatAdd..=Kind::SquareRoot).contains(&step.kind());
    for step in found.body.steps.iter().filter(computes) {
        let place = structure.code.position_of(structure.graph.instructions[step.at].address);
        *operations.entry(place).or_default() += 1;
    }
    Some(operations.into_values().fold(of_streams, common))
}
