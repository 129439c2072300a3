//! The stored tracks, unpacked into one weighted tick for each sample.

use std::ops::Range;

use super::Thread;
use super::metrics::percent;
use super::places::{Node, Places};
use crate::store::{Recording, ThreadHistory, ThreadRecord};

#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub time_us: u64,
    pub thread: u32,
    pub site: u32,
    /// The site whose category it counts for: its own, or that of the runtime that seems to have called it.
    pub counts_as: u32,
    /// Its innermost loop, or outside loops its function.
    pub node: Node,
    /// The CPU time that it stands for.
    pub cpu_s: f32,
    /// The wall time that it is responsible for.
    pub wall_s: f32,
    /// The threads that were on a CPU, its own too.
    pub running: u16,
    pub waiting: bool,
    /// Its CPU stood still: see [`super::accounts::remove_stolen_time`].
    pub stolen: bool,
}

impl Tick {
    pub fn period_us(&self) -> u64 {
        (self.cpu_s * 1e6) as u64
    }

    /// The time that it stands for, had its thread run without a break.
    pub fn span_s(&self) -> Range<f64> {
        let end_s = self.time_us as f64 * 1e-6;
        end_s - f64::from(self.cpu_s)..end_s
    }
}

/// The ticks come thread by thread, each thread's in order, and with each instant shared among all running threads
/// of their recorder.
pub fn expand<'run>(recording: &'run Recording, places: &Places) -> (Vec<Tick>, Vec<Thread<'run>>) {
    let mut threads: Vec<Thread> = recording.threads.iter().zip(&recording.histories).map(Thread::new).collect();
    let mut nodes = std::collections::BTreeMap::new();
    for (index, recorder) in (0..).zip(&recording.recorders) {
        let node = *nodes.entry(&recorder.host.machine.host).or_insert(index);
        threads[recorder.threads.clone()].iter_mut().for_each(|thread| thread.node = node);
    }
    let mut ticks = Vec::with_capacity(recording.histories.iter().map(|history| history.ticks.len()).sum());
    for (thread, history) in threads.iter_mut().zip(&recording.histories) {
        let first = ticks.len();
        ticks.extend(history.ticks.iter().map(|tick| Tick {
            time_us: tick.time_us,
            thread: thread.record.id,
            site: tick.site,
            counts_as: tick.site,
            node: places.sites[tick.site as usize].node,
            cpu_s: tick.cpu_s,
            wall_s: tick.cpu_s / f32::from(tick.running),
            running: tick.running,
            waiting: false,
            stolen: tick.stolen,
        }));
        fit_to_clock(thread, &mut ticks[first..]);
    }
    (ticks, threads)
}

/// Makes a thread's ticks and its unsampled time add up to what its clock says.
fn fit_to_clock(thread: &mut Thread, ticks: &mut [Tick]) {
    let ticked_s: f64 = ticks.iter().map(|tick| f64::from(tick.cpu_s)).sum();
    thread.unsampled_s = (thread.time_s - ticked_s).max(0.0);
    thread.unsampled_wall_s = thread.share_s * percent(thread.unsampled_s, thread.time_s) / 100.0;
    if ticked_s <= 0.0 {
        return;
    }
    let cpu_scale = (thread.time_s / ticked_s).min(1.0);
    let wall_s = |alone: bool| -> f64 {
        ticks.iter().filter(|tick| (tick.running == 1) == alone).map(|tick| f64::from(tick.wall_s)).sum()
    };
    let (alone_s, concurrent_s, target_s) = (wall_s(true), wall_s(false), thread.share_s - thread.unsampled_wall_s);
    // A tick that ran alone is responsible for exactly its CPU time, so the others take up the sampling error if they can.
    let (alone_scale, concurrent_scale) = match (target_s - alone_s * cpu_scale) / concurrent_s {
        scale if (0.5..=2.0).contains(&scale) => (cpu_scale, scale),
        _ => (target_s / (alone_s + concurrent_s), target_s / (alone_s + concurrent_s)),
    };
    for tick in ticks {
        tick.cpu_s *= cpu_scale as f32;
        tick.wall_s *= if tick.running == 1 { alone_scale } else { concurrent_scale } as f32;
    }
}

impl<'run> Thread<'run> {
    fn new((record, history): (&'run ThreadRecord, &ThreadHistory)) -> Self {
        Self {
            record,
            time_s: history.cpu_s,
            kernel_s: 0.0,
            waiting_s: 0.0,
            runtime_s: 0.0,
            unsampled_s: 0.0,
            unsampled_wall_s: 0.0,
            share_s: history.share_s,
            preempted_s: history.preempted_s,
            blocked_s: history.blocked_s,
            switches: history.switches,
            node: 0,
            cpus: history.cpus.clone(),
            in_team: false,
            chain: record.id,
            chain_s: 0.0,
            worker: false,
        }
    }

    pub fn life_s(&self, wall_s: f64) -> Range<f64> {
        self.record.started_ns as f64 * 1e-9..self.record.ended_ns.map_or(wall_s, |ended_ns| ended_ns as f64 * 1e-9)
    }
}
