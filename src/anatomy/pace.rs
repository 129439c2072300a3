//! A counted loop's measured speed, against what the core and the memory allow.

use super::model::{Bound, Limit, Pace};
use super::traffic;
use super::{Account, Cause, LoopCode, Observed};
use crate::machine::Bandwidth;
use crate::profile::{Function, Metrics, Profile};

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

/// The machine, as the threads of one loop have it.
#[derive(Clone, Debug)]
pub struct Roofs {
    /// `None` where it was not measured.
    pub ghz: Option<f64>,
    /// From the nearest cache to memory, for all those threads together.
    bandwidths: Vec<Bandwidth>,
    cores: usize,
    pub last_cache_bytes: f64,
}

impl Roofs {
    pub fn of(profile: &Profile, metrics: &Metrics) -> Self {
        let cores = (metrics.cpu_s / metrics.active_s).round().max(1.0) as usize;
        let (peaks, caches) = (profile.peaks.as_ref(), &profile.run.recording.host.machine.caches);
        Self {
            ghz: peaks.and_then(|peaks| peaks.ghz).filter(|ghz| (0.5..7.0).contains(ghz)),
            bandwidths: peaks
                .and_then(|peaks| peaks.on(cores, metrics.nodes))
                .map_or(Vec::new(), |roofs| roofs.bandwidths),
            cores,
            last_cache_bytes: caches.iter().map(|cache| cache.bytes).max().unwrap_or(0) as f64,
        }
    }

    pub fn cycles_in(&self, seconds: f64) -> f64 {
        1e9 * seconds * self.ghz.unwrap_or(TYPICAL_GHZ)
    }

    /// Of the second cache for 0, of the last cache for 1, and of memory for 2.
    pub fn level(&self, level: usize) -> Option<Bandwidth> {
        let mut beyond_first = self.bandwidths.iter().filter(|roof| roof.cache != Some(1));
        match level {
            0 => beyond_first.find(|roof| roof.cache == Some(2)),
            1 => beyond_first.rfind(|roof| roof.cache > Some(2)),
            _ => beyond_first.find(|roof| roof.cache.is_none()),
        }
        .copied()
    }

    /// What one thread needs for so many bytes from such a level, while the others do the same.
    pub fn cycles_for(&self, level: usize, bytes: f64) -> Option<f64> {
        Some(self.cycles_in(1e-9 * bytes * self.cores as f64 / self.level(level)?.gb_s))
    }
}

impl Timing {
    /// With what a trace saw in place of what its streams suggest.
    pub fn corrected(mut self, observed: &Observed, account: &Account, roofs: &Roofs) -> Self {
        let bytes = |level: usize| observed.sum.beyond(level, |served| served.bytes);
        let busiest = (0..2).max_by(|&a, &b| {
            let [a, b] = [a, b].map(|level| roofs.cycles_for(level, bytes(level)).unwrap_or(0.0));
            a.total_cmp(&b)
        });
        let [memory, cache] = [Cause::MemoryBandwidth, Cause::CacheBandwidth].map(|cause| account.need(&[cause]));
        let level = if memory >= cache && memory > 0.0 { 2 } else { busiest.unwrap_or(0) };
        self.pace.stream_gb_s = bytes(level.min(1)) * roofs.cores as f64 / self.pace.iteration_ns;
        self.pace.limit = match account.cause {
            cause if Cause::BANDWIDTH.contains(&cause) => Some(Limit::Memory),
            cause => Cause::CORE.contains(&cause).then_some(Limit::Core),
        };
        Self { roof: roofs.level(level), is_far: level > 0, ..self }
    }
}

/// `None` without whole counts.
pub fn of(
    profile: &Profile,
    (function, index): (&Function, usize),
    code: &LoopCode,
    bound: Option<&Bound>,
    machine: &Roofs,
) -> Option<Timing> {
    let metrics = &function.loops[index].metrics;
    let work = metrics.work.as_ref().filter(|work| !work.partial && code.body.is_simple)?;
    let trips = metrics.trips.filter(|trips| trips.iterations > 0.0 && metrics.active_s > 0.0)?;
    let (iteration_ns, traffic) = (1e9 * metrics.cpu_s / trips.iterations, traffic::of(code, (function, index)));
    let stream_gb_s = 1e-9 * traffic.bytes * trips.iterations / metrics.active_s;

    let ghz = machine.ghz;
    let core_cycles = bound.map_or_else(|| code.typical_cycles(), |bound| bound.cycles);
    let slowness = iteration_ns * ghz.unwrap_or(TYPICAL_GHZ) / core_cycles;
    let refutes_bound = ghz.is_some() && slowness * (1.0 + (metrics.samples as f64).sqrt().recip()) < REFUTES;

    let (roofs, cores) = (&machine.bandwidths, machine.cores.div_ceil(metrics.nodes.max(1)));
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
