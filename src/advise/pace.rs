//! A counted loop's measured speed, against what the core and the memory allow.

use super::anatomy::{Dissection, Flow, Motion};
use super::model::{Bound, Limit, Pace, Stride};
use crate::machine::Bandwidth;
use crate::profile::{Function, Profile};

const LINE_BYTES: f64 = 64.0;

/// Where no peak gives the clock.
const TYPICAL_GHZ: f64 = 3.0;

/// Its streams may meet in a cache, so a loop can seem to be this far above the roof of the level that holds its data.
const TOLERANCE: f64 = 2.0;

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
    let ways = |flow: &Flow| f64::from(flow.stream.loads) + f64::from(flow.stream.stores);
    found.moving().fold(0.0, |sum, flow| sum + ways(flow) * passed_bytes(found, flow))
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

/// The bytes that its streams pass before they start over. `goes_on` says in which of the loops around they do not.
fn footprint(found: &Dissection, (function, index): (&Function, usize), goes_on: fn(Motion) -> bool) -> f64 {
    let trips = |index: usize| function.loops[index].metrics.trips;
    let bytes = |flow: &Flow| {
        let depth = flow.across.iter().take_while(|&&motion| !flow.is_column() && goes_on(motion)).count();
        let nest = std::iter::successors(Some(index), |&own| function.loops[own].shape.parent).take(depth + 1);
        let entries = nest.filter_map(|own| trips(own)?.entries).reduce(f64::min)?;
        Some(passed_bytes(found, flow) * trips(index)?.iterations / entries.max(1.0))
    };
    found.moving().filter(|flow| flow.stream.stride != Stride::Indirect).filter_map(bytes).sum()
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
    // The level that holds so many bytes of each thread, unless the loop is too fast for it.
    let level_of = |goes_on| {
        let bytes = footprint(found, (function, index), goes_on);
        let holds = |roof: &Bandwidth| {
            let cache = caches.iter().find(|cache| Some(cache.level) == roof.cache);
            cache.is_none_or(|cache| bytes * cores.min(cache.shared_by) as f64 <= cache.bytes as f64)
        };
        let farthest = roofs.iter().rposition(|roof| stream_gb_s <= TOLERANCE * roof.gb_s);
        roofs.iter().position(holds).min(farthest).unwrap_or(0)
    };
    let sure = level_of(|motion| !matches!(motion, Motion::Fixed | Motion::Irregular));
    let possible = level_of(|motion| motion != Motion::Fixed);
    let reaches = |level: usize, share: f64| level > 0 && stream_gb_s >= share * roofs[level].gb_s;
    let is_explained = slowness < if bound.is_some() { 1.5 } else { 2.0 };
    let waits_for = match () {
        () if work.subnormals == Some(true) => None,
        () if reaches(sure, if is_explained { 0.9 } else { ON_THE_ROOF }) && slowness > 1.15 => Some(sure),
        () => (reaches(possible, ON_THE_ROOF) && slowness > 3.0).then_some(possible),
    };
    let level = waits_for.unwrap_or(sure);
    let limit = if waits_for.is_some() { Some(Limit::Memory) } else { is_explained.then_some(Limit::Core) };
    let pace = Pace { iteration_ns, cycles: ghz.map(|ghz| iteration_ns * ghz), stream_gb_s, limit };
    Some(Timing { pace, slowness, roof: roofs.get(level).copied(), is_far: level > 0 && level + 2 >= roofs.len() })
}
