//! The memory streams of a loop: accesses whose addresses differ only by a small constant.

use super::body::Body;
use super::motion::{Motion, Sum, Traced};
use crate::advise::model::{Stream, Stride};

/// Constants that differ by more than this and the step are taken for different arrays, or different rows.
const NEAR_BYTES: u64 = 64;

/// A stream, with what only the rules need.
#[derive(Clone, Debug)]
pub struct Flow {
    pub stream: Stream,
    pub motion: Motion,
    /// In a run, how its start moves in the loops around, from the inside out.
    pub across: Vec<Motion>,
    /// Indices into the body's steps.
    pub steps: Vec<usize>,
    /// How many accesses of one size share an iteration's step among them.
    pub copies: Option<u32>,
    /// A load reads what an earlier iteration stored.
    pub feeds_back: bool,
}

impl Flow {
    /// The loop around moves it on by about one element.
    pub fn is_column(&self) -> bool {
        matches!(self.across.first(), Some(Motion::By(step)) if step.unsigned_abs() <= 16)
    }
}

struct Touch {
    address: Sum,
    motion: Motion,
    step: usize,
    bytes: u32,
    /// Of one register, in a pair or a list.
    piece: u32,
}

/// Also marks the steps that are scattered.
pub fn find(body: &mut Body, traced: &Traced) -> Vec<Flow> {
    let touch = |(step, address): (usize, &Option<(Sum, Motion)>)| {
        let own = Some(&body.steps[step]).filter(|own| !own.spills && own.weight > 0.0)?;
        let ((address, motion), access) = address.zip(own.operation.access)?;
        let motion = if access.gathers { motion.max(Motion::ByUnknown) } else { motion };
        let piece = if access.second.is_some() { access.bytes / 2 } else { access.bytes };
        Some(Touch { address, motion, step, bytes: access.bytes, piece })
    };
    let mut touches: Vec<Touch> = traced.addresses.iter().enumerate().filter_map(touch).collect();
    touches.sort_by_key(|touch| touch.address);
    let together = |a: &Touch, b: &Touch| {
        let gap = a.address.constant.abs_diff(b.address.constant);
        a.address.terms == b.address.terms
            && match a.motion {
                Motion::By(step) => gap <= NEAR_BYTES.max(a.bytes.into()) || gap < step.unsigned_abs(),
                _ => true,
            }
    };
    let flows: Vec<Flow> = touches.chunk_by(together).map(|touches| flow(body, touches)).collect();
    for flow in flows.iter().filter(|flow| !matches!(flow.stream.stride, Stride::Zero | Stride::Unit)) {
        flow.steps.iter().for_each(|&step| body.steps[step].scattered = true);
    }
    flows
}

/// `traced` is of `nest`, the next loop around `body`.
pub fn follow_across(flows: &mut [Flow], body: &Body, nest: &Body, traced: &Traced) {
    for flow in flows {
        let first = nest.steps.iter().position(|step| step.at == body.steps[flow.steps[0]].at);
        flow.across.push(first.and_then(|first| traced.addresses[first]).map_or(Motion::Irregular, |own| own.1));
    }
}

fn flow(body: &Body, touches: &[Touch]) -> Flow {
    let motion = touches[0].motion;
    let step_bytes = match motion {
        Motion::Fixed => Some(0),
        Motion::By(step) => Some(step),
        _ => None,
    };
    let period = step_bytes.and_then(i64::checked_abs).filter(|&period| period > 0);
    let first = touches[0].address.constant;
    let offset = |touch: &Touch| touch.address.constant.wrapping_sub(first).rem_euclid(period.unwrap_or(i64::MAX));
    // To update one field, a compiler loads whole structures and stores single elements.
    let widest_of = |stores| {
        touches.iter().filter(|touch| body.steps[touch.step].stores() == stores).map(|touch| touch.piece).max()
    };
    let picks = widest_of(true)
        .zip(widest_of(false))
        .is_some_and(|(stored, loaded)| stored <= 8 && loaded >= 16 && 4 * stored <= loaded);
    let used = || touches.iter().filter(|touch| !picks || body.steps[touch.step].stores());
    let mut spans: Vec<(i64, u32)> = used().map(|touch| (offset(touch), touch.bytes)).collect();
    spans.sort_unstable();
    let (covered, _) = spans.iter().fold((0, 0), |(covered, reached): (i64, i64), &(start, bytes)| {
        let end = start.saturating_add(bytes.into());
        (covered + (end - start.max(reached)).max(0), reached.max(end))
    });
    let used_bytes = covered.min(period.unwrap_or(i64::MAX)) as u32;
    let stride = match motion {
        Motion::Fixed => Stride::Zero,
        Motion::By(_) if period == Some(used_bytes.into()) => Stride::Unit,
        Motion::By(_) => Stride::Constant,
        Motion::ByUnknown | Motion::Irregular => Stride::Unknown,
        Motion::FromSmallData | Motion::FromData => Stride::Indirect,
    };
    let widest = used().map(|touch| touch.piece).max().unwrap_or(0);
    let copies = period.and_then(|_| used_bytes.checked_div(widest)).map(|copies| copies.max(1));

    let (loads, stores) = (
        || touches.iter().filter(|touch| body.steps[touch.step].loads()),
        || touches.iter().filter(|touch| body.steps[touch.step].stores()),
    );
    let is_behind = |load: &Touch, store: &Touch| {
        let distance = store.address.constant.wrapping_sub(load.address.constant);
        step_bytes.is_some_and(|step| distance.checked_rem(step) == Some(0) && distance / step > 0)
    };
    let mut steps: Vec<usize> = touches.iter().map(|touch| touch.step).collect();
    steps.sort_unstable();
    Flow {
        feeds_back: stores().any(|store| loads().any(|load| is_behind(load, store))),
        stream: Stream { stride, step_bytes, used_bytes, loads: loads().count() > 0, stores: stores().count() > 0 },
        motion,
        across: Vec::new(),
        steps,
        copies,
    }
}

/// As ONE View defines it.
pub fn efficiency_pct(flows: &[Flow]) -> Option<f64> {
    let worth = |flow: &Flow| match flow.stream.stride {
        Stride::Zero | Stride::Unit => 100.0,
        Stride::Constant => 75.0,
        Stride::Unknown => 50.0,
        Stride::Indirect => 0.0,
    };
    (!flows.is_empty()).then(|| flows.iter().map(worth).sum::<f64>() / flows.len() as f64)
}
