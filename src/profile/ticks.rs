//! The stored tracks, unpacked into one weighted tick for each sample.

use super::Thread;
use super::metrics::percent;
use super::places::{Node, Places};
use crate::store::{Ending, Recording, ThreadRecord};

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
    /// Its CPU stood still: see [`remove_stolen_time`].
    pub stolen: bool,
}

impl Tick {
    pub fn period_us(&self) -> u64 {
        (self.cpu_s * 1e6) as u64
    }
}

/// The ticks come thread by thread, each thread's in order, and with each instant shared among all running threads.
pub fn expand<'run>(recording: &'run Recording, places: &Places) -> (Vec<Tick>, Vec<Thread<'run>>) {
    let mut threads: Vec<Thread> = recording.threads.iter().map(Thread::new).collect();
    let mut tracks: Vec<_> = recording.tracks.iter().collect();
    tracks.sort_by_key(|(_, track)| track.thread);
    let mut ticks = Vec::with_capacity(tracks.iter().map(|(_, track)| track.tick_sites.len()).sum());
    for own_tracks in tracks.chunk_by(|a, b| a.1.thread == b.1.thread) {
        let thread = &mut threads[own_tracks[0].1.thread as usize];
        let first = ticks.len();
        for (start_ns, track) in own_tracks {
            thread.time_s += track.cpu_ns as f64 * 1e-9;
            thread.share_s += track.share_ns as f64 * 1e-9;
            thread.preempted_s += track.preempted_ns as f64 * 1e-9;
            thread.blocked_s += track.blocked_ns as f64 * 1e-9;
            thread.switches = thread.switches.saturating_add(track.switches);
            thread.cpus.extend(&track.cpus);
            let cpu_s = (track.ticked_ns as f64 * 1e-9 / track.tick_sites.len() as f64) as f32;
            let (first_of_track, mut time_us) = (ticks.len(), start_ns / 1000);
            for ((&gap, &site), &running) in track.tick_gaps_us.iter().zip(&track.tick_sites).zip(&track.tick_running) {
                time_us += u64::from(gap);
                let (node, running) = (places.sites[site as usize].node, running.max(1));
                let (thread, wall_s) = (track.thread, cpu_s / f32::from(running));
                ticks.push(Tick {
                    time_us,
                    thread,
                    site,
                    counts_as: site,
                    node,
                    cpu_s,
                    wall_s,
                    running,
                    waiting: false,
                    stolen: false,
                });
            }
            for &index in &track.stolen_ticks {
                ticks[first_of_track + index as usize].stolen = true;
            }
        }
        thread.cpus.sort_unstable();
        thread.cpus.dedup();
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
    let (alone_s, in_company_s, target_s) = (wall_s(true), wall_s(false), thread.share_s - thread.unsampled_wall_s);
    // A tick that ran alone is responsible for exactly its CPU time, so the others take up the sampling error if they can.
    let (alone_scale, company_scale) = match (target_s - alone_s * cpu_scale) / in_company_s {
        scale if (0.5..=2.0).contains(&scale) => (cpu_scale, scale),
        _ => (target_s / (alone_s + in_company_s), target_s / (alone_s + in_company_s)),
    };
    for tick in ticks {
        tick.cpu_s *= cpu_scale as f32;
        tick.wall_s *= if tick.running == 1 { alone_scale } else { company_scale } as f32;
    }
}

/// Once wall times are settled, time that a hypervisor took stops being CPU time, as by the thread's own clock. A kernel
/// that is not told of it, or whose timer is merely coarse, does count it: so the total never drops below its accounts.
/// Returns what each stolen tick had.
pub fn remove_stolen_time(ticks: &mut [Tick], threads: &mut [Thread], ending: Option<Ending>) -> Vec<f32> {
    let stolen: Vec<f32> = ticks.iter().filter(|tick| tick.stolen).map(|tick| tick.cpu_s).collect();
    let stolen_s: f64 = stolen.iter().copied().map(f64::from).sum();
    let charged_s = ending.unwrap_or_default().cpu_ns as f64 * 1e-9;
    let surplus_s = threads.iter().map(|thread| thread.time_s).sum::<f64>() - charged_s;
    let removed = (percent(surplus_s, stolen_s) / 100.0).min(1.0) as f32;
    for tick in ticks.iter_mut().filter(|tick| tick.stolen) {
        let (thread, removed_s) = (&mut threads[tick.thread as usize], tick.cpu_s * removed);
        tick.cpu_s -= removed_s;
        thread.time_s = (thread.time_s - f64::from(removed_s)).max(0.0);
        thread.preempted_s += f64::from(removed_s);
    }
    stolen
}

impl<'run> Thread<'run> {
    fn new(record: &'run ThreadRecord) -> Self {
        Self {
            record,
            time_s: 0.0,
            kernel_s: 0.0,
            waiting_s: 0.0,
            runtime_s: 0.0,
            unsampled_s: 0.0,
            unsampled_wall_s: 0.0,
            share_s: 0.0,
            preempted_s: 0.0,
            blocked_s: 0.0,
            switches: 0,
            cpus: Vec::new(),
            worker: false,
        }
    }
}
