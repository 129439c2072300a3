//! When the next round of samples is due: as often as was asked for, or as often as the program can afford.

use std::f64::consts::GOLDEN_RATIO;

use crate::record::looks::own_cpu_ns;
use crate::record::sampler::MOST_COST;

/// The share of one CPU that sampling may take. A program loses about as much.
const BUDGET: f64 = 0.03;

/// Whoever asks for a higher rate accepts a cost that is higher by as much, up to [`MOST_COST`].
const USUAL_RATE_HZ: f64 = 1000.0;

/// The weight of the latest round in the mean cost.
const MEMORY: f64 = 1.0 / 8.0;

/// A look at a thread costs about this share of a stop.
const LOOK: f64 = 0.15;

/// No stop is cheaper.
const LEAST_STOP_NS: f64 = 5000.0;

pub struct Pace {
    least_interval_ns: f64,
    budget: f64,
    /// The tracer's CPU time for a stop.
    stop_ns: f64,
    /// What the last round took on, in stops.
    work: f64,
    own_cpu_ns: u64,
    /// Since the last round. They come at the program's own pace, which fewer samples would not change.
    pub other_stops: u32,
    rounds: u32,
    last_ns: u64,
    pub due_ns: u64,
}

impl Pace {
    pub fn new(rate_hz: u32) -> Self {
        Self {
            least_interval_ns: 1e9 / f64::from(rate_hz),
            budget: (BUDGET * f64::from(rate_hz) / USUAL_RATE_HZ).clamp(BUDGET, MOST_COST),
            stop_ns: 4.0 * LEAST_STOP_NS,
            work: 1.0,
            own_cpu_ns: own_cpu_ns(),
            other_stops: 0,
            rounds: 0,
            last_ns: u64::MAX,
            due_ns: 0,
        }
    }

    /// Returns the time for which this round stands: the mean interval, or the last one if that was longer.
    pub fn begin_round(&mut self, now_ns: u64, looks: usize, stops: usize) -> u64 {
        let own_ns = own_cpu_ns();
        let spent_ns = own_ns.saturating_sub(std::mem::replace(&mut self.own_cpu_ns, own_ns));
        self.plan(now_ns, spent_ns, 1.0 + LOOK * looks as f64 + stops as f64)
    }

    fn plan(&mut self, now_ns: u64, spent_ns: u64, work: f64) -> u64 {
        let done = std::mem::replace(&mut self.work, work) + f64::from(std::mem::take(&mut self.other_stops));
        // One dear round, as when a large process's mappings are read, must not leave a gap.
        self.stop_ns += MEMORY * ((spent_ns as f64 / done).clamp(LEAST_STOP_NS, 4.0 * self.stop_ns) - self.stop_ns);
        self.rounds = self.rounds.wrapping_add(1);
        // Even intervals would see the same moment of a program's cycle for ever.
        self.due_ns = now_ns + (self.interval_ns() * (0.5 + (f64::from(self.rounds) * GOLDEN_RATIO).fract())) as u64;
        now_ns.saturating_sub(std::mem::replace(&mut self.last_ns, now_ns)).max(self.interval_ns() as u64)
    }

    fn interval_ns(&self) -> f64 {
        (self.work * self.stop_ns / self.budget).max(self.least_interval_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds a second, when each stop costs 10 µs.
    fn settled_rate(rate_hz: u32, threads: u32, other_stops: u32) -> f64 {
        let mut pace = Pace::new(rate_hz);
        let mut round = || {
            pace.other_stops = other_stops;
            pace.plan(pace.due_ns, 10_000 * u64::from(1 + threads + other_stops), f64::from(1 + threads));
            pace.due_ns
        };
        let times: Vec<u64> = (0..=1100).map(|_| round()).collect();
        1e12 / (times[1100] - times[100]) as f64
    }

    #[test]
    fn the_rate_falls_as_threads_grow_and_is_never_above_what_was_asked() {
        let affordable = |threads: u32| BUDGET / (10e-6 * f64::from(1 + threads));
        for (got, wanted) in [
            (settled_rate(100, 1, 0), 100.0),
            (settled_rate(1000, 4, 0), affordable(4)),
            (settled_rate(1000, 4, 500), affordable(4)),
            (settled_rate(1000, 256, 0), affordable(256)),
            (settled_rate(2000, 256, 0), 2.0 * affordable(256)),
            (settled_rate(20_000, 256, 0), 10.0 / 3.0 * affordable(256)),
        ] {
            assert!((got / wanted - 1.0).abs() < 0.01, "{got} for {wanted}");
        }
    }
}
