//! Shares wall time among the recorders of a job, each of which knew only how many of its own threads ran.
//!
//! Their clocks differ, so this goes by windows: in each, a recorder gets the wall time in proportion to its CPU time,
//! and keeps its own division of that. This is exact for hosts that go through their short phases together.

use std::ops::Range;

use super::Thread;
use super::ticks::Tick;
use super::timeline::overlaps;
use crate::store::Recording;

const MOST_WINDOWS: f64 = 20_000.0;
const FEWEST_TICKS_IN_WINDOW: f64 = 4.0;

/// What NTP usually keeps within a cluster.
const USUAL_CLOCK_ERROR_NS: u64 = 5_000_000;

#[derive(Clone, Copy, Default)]
struct Load {
    cpu_s: f64,
    wall_s: f64,
}

struct Windows {
    count: usize,
    length_s: f64,
    wall_s: f64,
}

/// The ticks must be sorted by thread.
pub fn share_out(ticks: &mut [Tick], threads: &mut [Thread], recording: &Recording) {
    if recording.recorders.len() < 2 {
        return;
    }
    let windows = Windows::of(ticks, recording);
    let start = |thread: usize| ticks.partition_point(|tick| (tick.thread as usize) < thread);
    let parts = recording.recorders.iter().map(|own| (start(own.threads.start)..start(own.threads.end), &own.threads));
    let parts: Vec<(Range<usize>, &Range<usize>)> = parts.collect();

    let (mut cpu_s, mut idle_chance) = (vec![0.0; windows.count], vec![1.0; windows.count]);
    for (own_ticks, own_threads) in parts.iter().cloned() {
        for (window, load) in windows.loads(&ticks[own_ticks], &threads[own_threads.clone()]).iter().enumerate() {
            cpu_s[window] += load.cpu_s;
            idle_chance[window] *= (1.0 - load.wall_s / windows.length_s).max(0.0);
        }
    }
    for (own_ticks, own_threads) in parts {
        let (own_ticks, own_threads, first) =
            (&mut ticks[own_ticks], &mut threads[own_threads.clone()], own_threads.start);
        let loads = windows.loads(own_ticks, own_threads);
        let portion = |window: usize| ratio(loads[window].cpu_s, cpu_s[window]);
        let scale = |window: usize| {
            ratio(portion(window) * (1.0 - idle_chance[window]) * windows.length_s, loads[window].wall_s)
        };
        for thread in own_threads.iter_mut() {
            thread.unsampled_wall_s *= windows.mean(thread.life_s(windows.wall_s), scale);
            thread.share_s = thread.unsampled_wall_s;
        }
        for tick in own_ticks {
            tick.wall_s = (tick.wall_s * windows.mean(tick.span_s(), scale) as f32).min(tick.cpu_s);
            let running = ratio(tick.running.into(), windows.mean(tick.span_s(), portion));
            tick.running = tick.running.max(running.round() as u16);
            own_threads[tick.thread as usize - first].share_s += f64::from(tick.wall_s);
        }
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Windows {
    fn of(ticks: &[Tick], recording: &Recording) -> Self {
        let wall_s = (recording.end_ns as f64 * 1e-9).max(1e-9);
        let tick_s = ratio(ticks.iter().map(|tick| f64::from(tick.cpu_s)).sum(), ticks.len() as f64);
        let hosts = recording.recorders.iter().map(|recorder| &recorder.host);
        let remote = hosts.filter(|host| host.machine.host != recording.host.machine.host);
        let error_ns = remote.map(|host| host.clock_error_ns.unwrap_or(USUAL_CLOCK_ERROR_NS)).max().unwrap_or(0);
        let shortest_s = (FEWEST_TICKS_IN_WINDOW * tick_s).max(2e-9 * error_ns as f64);
        let count = (wall_s / shortest_s).clamp(1.0, MOST_WINDOWS) as usize;
        Self { count, length_s: wall_s / count as f64, wall_s }
    }

    /// The windows that a span lies in, with its share in each. What lies outside the run counts as just inside.
    fn under(&self, span_s: Range<f64>) -> impl Iterator<Item = (usize, f64)> {
        let (last, sliver) = (self.count as f64, 1e-6);
        let start = (span_s.start / self.length_s).clamp(0.0, last - sliver);
        overlaps(start..(span_s.end / self.length_s).max(start + sliver).min(last), self.count)
    }

    fn mean(&self, span_s: Range<f64>, value: impl Fn(usize) -> f64) -> f64 {
        self.under(span_s).map(|(window, share)| share * value(window)).sum()
    }

    fn loads(&self, ticks: &[Tick], threads: &[Thread]) -> Vec<Load> {
        let mut loads = vec![Load::default(); self.count];
        let sampled = ticks.iter().map(|tick| (tick.span_s(), tick.cpu_s.into(), tick.wall_s.into()));
        let unsampled = threads.iter().map(|own| (own.life_s(self.wall_s), own.unsampled_s, own.unsampled_wall_s));
        for (span_s, cpu_s, wall_s) in sampled.chain(unsampled) {
            for (window, share) in self.under(span_s) {
                loads[window].cpu_s += share * cpu_s;
                loads[window].wall_s += share * wall_s;
            }
        }
        loads
    }
}
