//! Threads' times, held against the CPU time that the kernel charged the whole program.

use super::Thread;
use super::metrics::percent;
use super::places::Places;
use super::ticks::Tick;
use crate::store::{Ending, Recording};

/// The most that the kernel's work at a context switch, or at a thread's end, is believed to cost.
const MOST_SWITCH_S: f64 = 100e-6;

/// A few samples in the kernel do not speak for more than so many times their own time.
const MOST_GROWTH: f64 = 10.0;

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

/// Moves only unsampled time and the kernel's, so that no function's time changes.
pub fn reconcile(ticks: &mut [Tick], threads: &mut [Thread], places: &Places, recording: &Recording) {
    let Some(ending) = recording.ending else { return };
    let surplus_s = threads.iter().map(|thread| thread.time_s).sum::<f64>() - ending.cpu_ns as f64 * 1e-9;
    if surplus_s < 0.0 {
        let added_s = add_switching(threads, -surplus_s);
        if !recording.is_thinned {
            give_to_waits(ticks, threads, places, &added_s);
        }
    } else if recording.lost > 0 {
        shorten_gaps(threads, surplus_s);
    }
}

/// A thread is charged from a little before its switch in until a little after its switch out or its exit.
/// Returns what each got.
fn add_switching(threads: &mut [Thread], missing_s: f64) -> Vec<f64> {
    let switches = |thread: &Thread| thread.switches as f64 + 1.0;
    let each_s = (missing_s / threads.iter().map(switches).sum::<f64>()).min(MOST_SWITCH_S);
    let add = |thread: &mut Thread| {
        let added_s = each_s * switches(thread);
        (thread.time_s, thread.unsampled_s) = (thread.time_s + added_s, thread.unsampled_s + added_s);
        added_s
    };
    threads.iter_mut().map(add).collect()
}

/// A thread that waits in most of its kernel time, as by yielding, switches there too.
fn give_to_waits(ticks: &mut [Tick], threads: &mut [Thread], places: &Places, switching_s: &[f64]) {
    let in_kernel = |tick: &Tick| places.sites[tick.site as usize].in_kernel;
    let (mut kernel_s, mut waiting_s) = (vec![0.0; threads.len()], vec![0.0; threads.len()]);
    for tick in ticks.iter().filter(|tick| in_kernel(tick)) {
        kernel_s[tick.thread as usize] += f64::from(tick.cpu_s);
        waiting_s[tick.thread as usize] += if tick.waiting { f64::from(tick.cpu_s) } else { 0.0 };
    }
    for tick in ticks.iter_mut().filter(|tick| tick.waiting && in_kernel(tick)) {
        let index = tick.thread as usize;
        if waiting_s[index] >= (kernel_s[index] / 2.0).max(switching_s[index] / MOST_GROWTH) && waiting_s[index] > 0.0 {
            let part_s = switching_s[index] * f64::from(tick.cpu_s) / waiting_s[index];
            tick.cpu_s += part_s as f32;
            threads[index].unsampled_s = (threads[index].unsampled_s - part_s).max(0.0);
        }
    }
}

/// Where records were lost, the recorder took the last thread seen to have kept running.
fn shorten_gaps(threads: &mut [Thread], surplus_s: f64) {
    let false_part = (percent(surplus_s, threads.iter().map(|thread| thread.unsampled_s).sum()) / 100.0).min(1.0);
    for thread in threads {
        thread.time_s -= thread.unsampled_s * false_part;
        thread.share_s -= thread.unsampled_wall_s * false_part;
        thread.unsampled_s *= 1.0 - false_part;
        thread.unsampled_wall_s *= 1.0 - false_part;
    }
}
