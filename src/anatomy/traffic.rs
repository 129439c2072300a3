//! The bytes that a loop's streams move between the caches, and over how much data they range.

use super::model::Stride;
use super::{Induction, LoopCode, TracedStream};
use crate::profile::Function;

const LINE_BYTES: f64 = 64.0;

/// A stream that ranges over so much less than another is served by a nearer cache.
const NEARER: f64 = 16.0;

pub struct Traffic {
    /// What an iteration moves at least, to and from the level that holds its data.
    pub bytes: f64,
    /// The bytes that it passes before it starts over. They lie between the two.
    pub least_footprint: f64,
    pub most_footprint: f64,
}

/// What an iteration moves if nothing is used twice.
pub fn most_bytes(code: &LoopCode) -> f64 {
    code.moving().fold(0.0, |sum, stream| sum + moved_bytes(code, stream))
}

/// `index` is that of a counted loop of the function.
pub fn of(code: &LoopCode, (function, index): (&Function, usize)) -> Traffic {
    let spans: Vec<(&TracedStream, [f64; 2])> =
        code.moving().map(|stream| (stream, span(stream, passed_bytes(code, stream), function, index))).collect();
    let widest = |is_meant: fn(&TracedStream) -> bool, bound: usize| {
        spans.iter().filter(|(stream, _)| is_meant(stream)).map(|(_, span)| span[bound]).fold(0.0, f64::max)
    };
    let most = widest(|_| true, 1);
    let far =
        spans.iter().filter(|(stream, span)| NEARER * span[1] >= most || stream.summary.stride == Stride::Indirect);
    // A stencil reads neighbouring rows of one array, of which only the first comes from afar.
    let (rows, others): (Vec<&TracedStream>, Vec<&TracedStream>) =
        far.map(|(stream, _)| *stream).partition(|stream| may_be_a_neighbour(stream, code));
    let bytes = |stream: &&TracedStream| moved_bytes(code, stream);
    Traffic {
        bytes: others.iter().map(bytes).sum::<f64>() + rows.iter().map(bytes).fold(0.0, f64::max),
        least_footprint: widest(|stream| stream.summary.stores, 0) + widest(|stream| !stream.summary.stores, 0),
        most_footprint: spans.iter().map(|(_, span)| span[1]).sum(),
    }
}

fn may_be_a_neighbour(stream: &TracedStream, code: &LoopCode) -> bool {
    let is_row = |stream: &TracedStream| {
        !stream.summary.stores
            && stream.summary.stride != Stride::Indirect
            && stream.across.first() > Some(&Induction::Invariant)
    };
    // A stencil that reads a row's neighbours also reads along some row, at more than one place.
    let reads_along = |stream: &TracedStream| {
        let loads = stream.instructions.iter().filter(|&&index| code.body.instructions[index].loads());
        loads.count() > stream.copies.unwrap_or(1) as usize
    };
    is_row(stream) && code.moving().any(|other| is_row(other) && reads_along(other))
}

/// A line is fetched before it is written, so a store moves it both ways.
fn moved_bytes(code: &LoopCode, stream: &TracedStream) -> f64 {
    (1.0 + f64::from(stream.summary.stores)) * passed_bytes(code, stream)
}

/// In an iteration.
fn passed_bytes(code: &LoopCode, stream: &TracedStream) -> f64 {
    let summary = &stream.summary;
    let passed = match summary.step_bytes.filter(|_| summary.stride == Stride::Constant) {
        Some(stride) => (stride as f64).abs().min(LINE_BYTES * f64::from(stream.copies.unwrap_or(1))),
        None => summary.used_bytes.into(),
    };
    passed * stream.instructions.iter().map(|&index| code.body.instructions[index].weight).fold(0.0, f64::max)
}

/// The least and the most that a stream passes before it starts over.
fn span(stream: &TracedStream, passed_bytes: f64, function: &Function, index: usize) -> [f64; 2] {
    let nest = std::iter::successors(Some(index), |&outer| function.loops[outer].shape.parent);
    let mut entries =
        nest.map_while(|outer| function.loops[outer].metrics.trips?.entries).map(|entries| entries.max(1.0));
    let first = function.loops[index].metrics.trips.zip(entries.next());
    let Some((trips, mut inner)) = first.filter(|_| stream.summary.stride != Stride::Indirect) else { return [0.0; 2] };
    let [mut least, mut most] = [passed_bytes * trips.iterations / inner; 2];
    let mut is_sure = true;
    let moving =
        stream.across.iter().take_while(|&&induction| induction != Induction::Invariant && !stream.is_column());
    for (&induction, outer) in moving.zip(entries) {
        let again = (inner / outer - 1.0).max(0.0);
        let stride = if let Induction::By(stride) = induction { (stride as f64).abs() } else { f64::INFINITY };
        is_sure &= induction != Induction::Irregular;
        least += if is_sure { again * stride.min(least) } else { 0.0 };
        most += again * stride.min(most);
        // A second step that is not known may lead over the same rows again, as that of Gaussian elimination does.
        is_sure &= stride.is_finite();
        inner = inner.min(outer);
    }
    [least, most]
}
