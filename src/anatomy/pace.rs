//! A counted loop's measured speed, against what the core and the memory allow.

use super::LoopCode;
use super::model::{Bound, Limit, Pace};
use super::traffic;
use crate::machine::Bandwidth;
use crate::profile::{Function, Profile};

/// Where the clock was not measured.
const TYPICAL_GHZ: f64 = 3.0;

/// Part of its data may be nearer, so a loop can be this far above the roof of the level that holds the rest.
const TOLERANCE: f64 = 1.3;

/// A loop is on a roof from this share of it, since the roof's kernel has the best mix of loads and stores.
const ON_THE_ROOF: f64 = 0.55;

/// A loop that takes less of its bound, beyond the noise of its samples, shows that the model is wrong about it.
const REFUTES: f64 = 0.85;

/// A pace, with what only the rules need.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub pace: Pace,
    /// The measured time, over the core's bound.
    pub slowness: f64,
    /// The roof of the level that its data is taken to be in.
    pub roof: Option<Bandwidth>,
    /// Whether that level is memory or the last cache, and could hold its data.
    pub is_far: bool,
    pub refutes_bound: bool,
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

/// `None` without whole counts.
pub fn of(
    profile: &Profile,
    (function, index): (&Function, usize),
    code: &LoopCode,
    bound: Option<&Bound>,
) -> Option<Timing> {
    let metrics = &function.loops[index].metrics;
    let work = metrics.work.as_ref().filter(|work| !work.partial && code.body.is_simple)?;
    let trips = metrics.trips.filter(|trips| trips.iterations > 0.0 && metrics.active_s > 0.0)?;
    let (iteration_ns, traffic) = (1e9 * metrics.cpu_s / trips.iterations, traffic::of(code, (function, index)));
    let stream_gb_s = 1e-9 * traffic.bytes * trips.iterations / metrics.active_s;

    let ghz = profile.peaks.as_ref().and_then(|peaks| peaks.ghz).filter(|ghz| (0.5..7.0).contains(ghz));
    let core_cycles = bound.map_or_else(|| code.typical_cycles(), |bound| bound.cycles);
    let slowness = iteration_ns * ghz.unwrap_or(TYPICAL_GHZ) / core_cycles;
    let refutes_bound = ghz.is_some() && slowness * (1.0 + (metrics.samples as f64).sqrt().recip()) < REFUTES;

    let cores = (metrics.cpu_s / metrics.active_s).round().max(1.0) as usize;
    let roofs = profile.peaks.as_ref().and_then(|peaks| peaks.on(cores, metrics.nodes));
    let (roofs, cores) = (roofs.map_or(Vec::new(), |roofs| roofs.bandwidths), cores.div_ceil(metrics.nodes.max(1)));
    let caches = &profile.run.recording.host.machine.caches;
    // The level that holds so many bytes of each thread.
    let home_of = |bytes: f64| {
        let holds = |roof: &Bandwidth| {
            let cache = caches.iter().find(|cache| Some(cache.level) == roof.cache);
            cache.is_none_or(|cache| bytes * cores.min(cache.shared_by) as f64 <= cache.bytes as f64)
        };
        roofs.iter().position(holds)
    };
    // A loop may be too fast for it, as one is that fills pages which the kernel has just cleared.
    let farthest = roofs.iter().rposition(|roof| stream_gb_s <= TOLERANCE * roof.gb_s);
    let level_of = |bytes: f64| home_of(bytes).min(farthest).unwrap_or(0);
    let is_far = |level: usize| level > 0 && level + 2 >= roofs.len();
    let sure = level_of(traffic.least_footprint);
    // Others use the last cache too, so what only fits there may well come from memory.
    let possible = if is_far(sure) { level_of(f64::INFINITY) } else { level_of(traffic.most_footprint) };
    let reaches = |level: usize, share: f64| level > 0 && stream_gb_s >= share * roofs[level].gb_s;
    let is_explained = slowness < if bound.is_some() { 1.5 } else { 2.0 };
    let waits_for = match () {
        () if work.subnormals == Some(true) => None,
        () if reaches(sure, if is_explained { 0.9 } else { ON_THE_ROOF }) && slowness > 1.15 => Some(sure),
        () => (sure..=possible).find(|&level| reaches(level, ON_THE_ROOF) && slowness > 3.0),
    };
    let level = waits_for.unwrap_or(sure);
    let limit = if waits_for.is_some() { Some(Limit::Memory) } else { is_explained.then_some(Limit::Core) };
    let pace = Pace { iteration_ns, cycles: ghz.map(|ghz| iteration_ns * ghz), stream_gb_s, limit };
    let is_far = is_far(level) && home_of(traffic.least_footprint) <= farthest;
    Some(Timing { pace, slowness, roof: roofs.get(level).copied(), is_far, refutes_bound })
}
