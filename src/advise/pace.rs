//! A counted loop's measured speed, against what the core and the memory allow.

use super::anatomy::{Dissection, Flow};
use super::model::{Bound, Limit, Pace, Stride};
use crate::machine::Bandwidth;
use crate::profile::{Function, Profile};

const LINE_BYTES: f64 = 64.0;

/// Where no peak gives the clock.
const TYPICAL_GHZ: f64 = 3.0;

/// Times and roofs are both uncertain: a loop this far above a roof is still taken to be under it.
const TOLERANCE: f64 = 1.25;

/// A loop is on a roof from this share of it, since the roof's kernel has the best mix of loads and stores.
const ON_THE_ROOF: f64 = 0.55;

/// A pace, with what only the rules need.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub pace: Pace,
    /// The measured time, over the core's bound.
    pub slowness: f64,
    /// The roof of the level that its data is taken to be in.
    pub roof: Option<Bandwidth>,
    /// Whether that level is memory or the last cache.
    pub is_far: bool,
}

impl Timing {
    /// The most that a faster core could give.
    pub fn headroom(&self) -> f64 {
        match (self.pace.limit, self.roof) {
            (Some(Limit::Memory), _) => 1.0,
            (_, Some(roof)) if roof.cache != Some(1) => (roof.gb_s / self.pace.stream_gb_s).max(1.0),
            _ => f64::INFINITY,
        }
    }
}

/// What an iteration moves between the caches, if nothing is used twice.
pub fn streamed_bytes(found: &Dissection) -> f64 {
    let bytes = |flow: &Flow| {
        let stream = &flow.stream;
        let moved = match stream.step_bytes.filter(|_| stream.stride == Stride::Constant) {
            Some(step) => (step as f64).abs().min(LINE_BYTES * f64::from(flow.copies.unwrap_or(1))),
            None => stream.used_bytes.into(),
        };
        let weight = flow.steps.iter().map(|&step| found.body.steps[step].weight).fold(0.0, f64::max);
        weight * moved * (f64::from(stream.loads) + f64::from(stream.stores))
    };
    found.moving().map(bytes).fold(0.0, |sum, own| sum + own)
}

/// `None` without whole counts. `peak_flops` are those of a cycle at the peak.
pub fn of(
    profile: &Profile,
    (function, index): (&Function, usize),
    found: &Dissection,
    bound: Option<&Bound>,
    peak_flops: Option<f64>,
) -> Option<Timing> {
    let metrics = &function.loops[index].metrics;
    let work = metrics.work.as_ref().filter(|work| !work.partial && found.body.is_simple)?;
    let trips = metrics.trips.filter(|trips| trips.iterations > 0.0 && metrics.active_s > 0.0)?;
    let (iteration_ns, bytes) = (1e9 * metrics.cpu_s / trips.iterations, streamed_bytes(found));
    let stream_gb_s = 1e-9 * bytes * trips.iterations / metrics.active_s;

    let one_core = profile.peaks.as_ref().and_then(|peaks| peaks.on(1));
    let ghz = one_core
        .zip(peak_flops)
        .map(|(roofs, flops)| roofs.double_gflops / flops)
        .filter(|ghz| (0.5..7.0).contains(ghz));
    let core_cycles = bound.map_or_else(|| found.typical_cycles(), |bound| bound.cycles);
    let slowness = iteration_ns * ghz.unwrap_or(TYPICAL_GHZ) / core_cycles;

    let cores = (metrics.cpu_s / metrics.active_s).round().max(1.0) as usize;
    let roofs = profile.peaks.as_ref().and_then(|peaks| peaks.on(cores)).map_or(Vec::new(), |roofs| roofs.bandwidths);
    let caches = &profile.run.recording.host.machine.caches;
    // The level that holds what streams by in so many iterations.
    let level_of = |iterations: f64| {
        let holds = |roof: &Bandwidth| {
            let cache = caches.iter().find(|cache| Some(cache.level) == roof.cache);
            cache.is_none_or(|cache| bytes * iterations * cores.min(cache.shared_by) as f64 <= 1.5 * cache.bytes as f64)
        };
        roofs.iter().position(holds).unwrap_or(0)
    };
    let per_entry = |entries: Option<f64>| entries.map_or(0.0, |entries| trips.iterations / entries.max(1.0));
    let parent = function.loops[index].shape.parent.and_then(|parent| function.loops[parent].metrics.trips);
    // No level is slower than the loop. Its data is at least as far as one pass needs, and a nest may go on to more.
    let farthest = roofs.iter().rposition(|roof| stream_gb_s <= TOLERANCE * roof.gb_s).unwrap_or(0);
    let is_on = |level: usize| level > 0 && stream_gb_s >= ON_THE_ROOF * roofs[level].gb_s;
    let is_explained = slowness < if bound.is_some() { 1.5 } else { 2.0 };
    let waits = is_on(farthest)
        && work.subnormals != Some(true)
        && (!is_explained || level_of(per_entry(trips.entries)) >= farthest && slowness > 1.15);
    let level = if waits { farthest } else { level_of(per_entry(parent.unwrap_or(trips).entries)).min(farthest) };
    let limit = if waits { Some(Limit::Memory) } else { is_explained.then_some(Limit::Core) };
    let pace = Pace { iteration_ns, cycles: ghz.map(|ghz| iteration_ns * ghz), stream_gb_s, limit };
    Some(Timing { pace, slowness, roof: roofs.get(level).copied(), is_far: level > 0 && level + 2 >= roofs.len() })
}
