//! Shares wall time among the recorders of a job, each of which knew only how many of its own threads ran.
//!
//! Their clocks differ, so this goes by windows. Within one, the hosts are taken to be in step: when one has the most
//! threads running, so have the others. Each host's time is therefore laid out from its busiest moments to its
//! quietest, and what lies side by side is shared.

use std::cmp::Reverse;
use std::ops::Range;

use super::Thread;
use super::ticks::Tick;
use super::timeline::overlaps;
use crate::store::{RecordedHost, Recording};

const MOST_WINDOWS: f64 = 4000.0;
const FEWEST_TICKS_IN_WINDOW: f64 = 20.0;

/// A step is about a third of a period.
const STEPS_IN_WINDOW: usize = 64;

/// The parts of a window, from its busiest to its quietest.
const SLOTS: usize = 64;

/// What NTP usually keeps within a cluster.
const USUAL_CLOCK_ERROR_NS: u64 = 5_000_000;

/// What a tick, or a thread's unsampled time, has in one window.
struct Piece {
    owner: Owner,
    window: usize,
    running: u16,
    /// The ticks of the whole job around it, which tell busy moments from quiet ones where the clocks allow.
    density: u32,
    wall_s: f64,
}

/// An index among the recorder's own.
#[derive(Clone, Copy)]
enum Owner {
    Tick(usize),
    Thread(usize),
}

struct Windows {
    count: usize,
    length_s: f64,
    /// The ticks of the whole job in each step.
    steps: Vec<u32>,
}

/// The ticks must be sorted by thread.
pub fn share_out(ticks: &mut [Tick], threads: &mut [Thread], recording: &Recording) {
    if recording.recorders.len() < 2 {
        return;
    }
    let windows = Windows::of(ticks, recording);
    let start = |thread: usize| ticks.partition_point(|tick| (tick.thread as usize) < thread);
    let spans: Vec<_> =
        recording.recorders.iter().map(|recorder| start(recorder.threads.start)..start(recorder.threads.end)).collect();

    let (mut running, mut idle) = (vec![[0.0; SLOTS]; windows.count], vec![1.0; windows.count]);
    for (recorder, span) in recording.recorders.iter().zip(&spans) {
        let pieces = windows.pieces(&ticks[span.clone()], &threads[recorder.threads.clone()]);
        for in_window in pieces.chunk_by(|a, b| a.window == b.window) {
            // Whether any host ran cannot be told from being in step: ranks that take turns are never so.
            idle[in_window[0].window] *= (1.0 - wall_s(in_window) / windows.length_s).max(0.0);
            for (alike, slots) in windows.lay_out(in_window) {
                let amount = f64::from(alike[0].running) * (slots.end - slots.start);
                overlaps(slots, SLOTS).for_each(|(slot, share)| running[in_window[0].window][slot] += share * amount);
            }
        }
    }
    for (recorder, span) in recording.recorders.iter().zip(spans) {
        let (ticks, threads) = (&mut ticks[span], &mut threads[recorder.threads.clone()]);
        let pieces = windows.pieces(ticks, threads);
        ticks.iter_mut().for_each(|tick| tick.wall_s = 0.0);
        threads.iter_mut().for_each(|thread| thread.unsampled_wall_s = 0.0);
        for in_window in pieces.chunk_by(|a, b| a.window == b.window) {
            let running = &running[in_window[0].window];
            let busy_s = (1.0 - idle[in_window[0].window]) * windows.length_s;
            let slot_s = busy_s / running.iter().filter(|&&count| count > 0.0).count() as f64;
            for (alike, slots) in windows.lay_out(in_window) {
                let amount = f64::from(alike[0].running) * (slots.end - slots.start);
                let slots = overlaps(slots, SLOTS).map(|(slot, share)| ratio(share * amount, running[slot]));
                let scale = ratio(slot_s * slots.sum::<f64>(), wall_s(alike));
                for piece in alike {
                    match piece.owner {
                        Owner::Tick(index) => ticks[index].wall_s += (scale * piece.wall_s) as f32,
                        Owner::Thread(index) => threads[index].unsampled_wall_s += scale * piece.wall_s,
                    }
                }
            }
        }
        settle(ticks, threads, recorder);
        blur(ticks, clock_error_ns(recorder, recording) / 1000, recorder.threads.start as u64);
    }
}

fn settle(ticks: &mut [Tick], threads: &mut [Thread], recorder: &RecordedHost) {
    threads.iter_mut().for_each(|thread| thread.share_s = thread.unsampled_wall_s);
    for tick in ticks.iter_mut().filter(|tick| tick.wall_s > 0.0) {
        tick.wall_s = tick.wall_s.min(tick.cpu_s);
        tick.running = tick.running.max((tick.cpu_s / tick.wall_s).round() as u16);
        threads[tick.thread as usize - recorder.threads.start].share_s += f64::from(tick.wall_s);
    }
}

/// Ticks of two hosts that seem close would all be apart by the same error, and so mislead as nearest samples. With
/// each clock wandering by its error, they are merely distant. A host's own ticks keep their distances and their order.
fn blur(ticks: &mut [Tick], error_us: u64, seed: u64) {
    let turn_us = (40 + seed.wrapping_mul(7) % 23) * error_us + 1;
    for tick in ticks {
        let climbed = (tick.time_us % (2 * turn_us)).abs_diff(turn_us) * 2 * error_us / turn_us;
        tick.time_us = (tick.time_us + climbed).saturating_sub(error_us);
    }
}

/// Against the first recorder's clock.
fn clock_error_ns(recorder: &RecordedHost, recording: &Recording) -> u64 {
    let is_remote = recorder.host.machine.host != recording.host.machine.host;
    if is_remote { recorder.host.clock_error_ns.unwrap_or(USUAL_CLOCK_ERROR_NS).min(1_000_000_000) } else { 0 }
}

fn wall_s(pieces: &[Piece]) -> f64 {
    pieces.iter().map(|piece| piece.wall_s).sum()
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Windows {
    fn of(ticks: &[Tick], recording: &Recording) -> Self {
        let wall_s = (recording.end_ns as f64 * 1e-9).max(1e-9);
        let tick_s = ratio(ticks.iter().map(|tick| f64::from(tick.cpu_s)).sum(), ticks.len() as f64);
        let error_ns = recording.recorders.iter().map(|recorder| clock_error_ns(recorder, recording)).max();
        let shortest_s = (FEWEST_TICKS_IN_WINDOW * tick_s).max(4e-9 * error_ns.unwrap_or(0) as f64);
        let count = (wall_s / shortest_s).clamp(1.0, MOST_WINDOWS) as usize;
        let mut windows = Self { count, length_s: wall_s / count as f64, steps: vec![0; count * STEPS_IN_WINDOW] };
        for tick in ticks {
            let step = windows.step_of(tick);
            windows.steps[step] += 1;
        }
        windows
    }

    fn step_of(&self, tick: &Tick) -> usize {
        ((tick.span_s().end / self.length_s * STEPS_IN_WINDOW as f64) as usize).min(self.steps.len() - 1)
    }

    /// By window, and in each the busiest first. What lies outside the run counts as just inside.
    fn pieces(&self, ticks: &[Tick], threads: &[Thread]) -> Vec<Piece> {
        let (last, sliver) = (self.count as f64, 1e-6);
        let mut pieces = Vec::new();
        let mut add = |owner, span_s: Range<f64>, running, density, wall_s: f64| {
            let start = (span_s.start / self.length_s).clamp(0.0, last - sliver);
            let windows = overlaps(start..(span_s.end / self.length_s).max(start + sliver).min(last), self.count);
            pieces.extend(windows.map(|(window, share)| Piece {
                owner,
                window,
                running,
                density,
                wall_s: share * wall_s,
            }));
        };
        for (index, tick) in ticks.iter().enumerate() {
            let density = self.steps[self.step_of(tick).saturating_sub(1)..].iter().take(3).sum();
            add(Owner::Tick(index), tick.span_s(), tick.running, density, tick.wall_s.into());
        }
        for (index, thread) in threads.iter().enumerate().filter(|(_, thread)| thread.unsampled_wall_s > 0.0) {
            let running = (thread.unsampled_s / thread.unsampled_wall_s).round().max(1.0) as u16;
            add(Owner::Thread(index), thread.life_s(last * self.length_s), running, u32::MAX, thread.unsampled_wall_s);
        }
        pieces.sort_unstable_by_key(|piece| (piece.window, Reverse((piece.running, piece.density))));
        pieces
    }

    /// A recorder's pieces of one window, in groups that are as busy, and the slots that each takes.
    fn lay_out<'a>(&self, in_window: &'a [Piece]) -> impl Iterator<Item = (&'a [Piece], Range<f64>)> {
        let slots_each_second = SLOTS as f64 / wall_s(in_window).max(self.length_s);
        in_window.chunk_by(|a, b| (a.running, a.density) == (b.running, b.density)).scan(0.0, move |end, alike| {
            let start = *end;
            *end += wall_s(alike) * slots_each_second;
            Some((alike, start..*end))
        })
    }
}
