//! The bytes that a loop's streams move between the caches, and over how much data they range.

use super::anatomy::{Dissection, Flow, Motion};
use super::model::Stride;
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
pub fn most_bytes(found: &Dissection) -> f64 {
    found.moving().fold(0.0, |sum, flow| sum + moved_bytes(found, flow))
}

/// `index` is that of a counted loop of the function.
pub fn of(found: &Dissection, (function, index): (&Function, usize)) -> Traffic {
    let spans: Vec<(&Flow, [f64; 2])> =
        found.moving().map(|flow| (flow, span(flow, passed_bytes(found, flow), function, index))).collect();
    let widest = |is_meant: fn(&Flow) -> bool, bound: usize| {
        spans.iter().filter(|(flow, _)| is_meant(flow)).map(|(_, span)| span[bound]).fold(0.0, f64::max)
    };
    let most = widest(|_| true, 1);
    let far = spans.iter().filter(|(flow, span)| NEARER * span[1] >= most || flow.stream.stride == Stride::Indirect);
    // A stencil reads neighbouring rows of one array, of which only the first comes from afar.
    let (rows, others): (Vec<&Flow>, Vec<&Flow>) = far.map(|own| own.0).partition(|flow| may_be_a_neighbour(flow));
    let bytes = |flow: &&Flow| moved_bytes(found, flow);
    Traffic {
        bytes: others.iter().map(bytes).sum::<f64>() + rows.iter().map(bytes).fold(0.0, f64::max),
        least_footprint: widest(|flow| flow.stream.stores, 0) + widest(|flow| !flow.stream.stores, 0),
        most_footprint: spans.iter().map(|(_, span)| span[1]).sum(),
    }
}

fn may_be_a_neighbour(flow: &Flow) -> bool {
    !flow.stream.stores && flow.stream.stride != Stride::Indirect && flow.across.first() > Some(&Motion::Fixed)
}

/// A line is fetched before it is written, so a store moves it both ways.
fn moved_bytes(found: &Dissection, flow: &Flow) -> f64 {
    (1.0 + f64::from(flow.stream.stores)) * passed_bytes(found, flow)
}

/// In an iteration.
fn passed_bytes(found: &Dissection, flow: &Flow) -> f64 {
    let stream = &flow.stream;
    let passed = match stream.step_bytes.filter(|_| stream.stride == Stride::Constant) {
        Some(step) => (step as f64).abs().min(LINE_BYTES * f64::from(flow.copies.unwrap_or(1))),
        None => stream.used_bytes.into(),
    };
    passed * flow.steps.iter().map(|&step| found.body.steps[step].weight).fold(0.0, f64::max)
}

/// The least and the most that a stream passes before it starts over.
fn span(flow: &Flow, passed_bytes: f64, function: &Function, index: usize) -> [f64; 2] {
    let nest = std::iter::successors(Some(index), |&own| function.loops[own].shape.parent);
    let mut entries = nest.map_while(|own| function.loops[own].metrics.trips?.entries).map(|own| own.max(1.0));
    let first = function.loops[index].metrics.trips.zip(entries.next());
    let Some((trips, mut inner)) = first.filter(|_| flow.stream.stride != Stride::Indirect) else { return [0.0; 2] };
    let [mut least, mut most] = [passed_bytes * trips.iterations / inner; 2];
    let mut is_sure = true;
    let moving = flow.across.iter().take_while(|&&motion| motion != Motion::Fixed && !flow.is_column());
    for (&motion, outer) in moving.zip(entries) {
        let again = (inner / outer - 1.0).max(0.0);
        let step = if let Motion::By(step) = motion { (step as f64).abs() } else { f64::INFINITY };
        is_sure &= motion != Motion::Irregular;
        least += if is_sure { again * step.min(least) } else { 0.0 };
        most += again * step.min(most);
        // A second step that is not known may lead over the same rows again, as that of Gaussian elimination does.
        is_sure &= step.is_finite();
        inner = inner.min(outer);
    }
    [least, most]
}
