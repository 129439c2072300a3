//! Threads and processes that ran one after another form a chain, and count as one thread.
//!
//! In the order of their start, each joins the busiest chain that had time for it. Lifetimes alone would not do: a main
//! thread lives on while it waits for its pool.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;

use super::Thread;
use super::places::Places;
use super::ticks::Tick;
use crate::store::Recording;

/// Of the lesser of a thread's and a chain's time, the part in which both may have run.
const MOST_OVERLAP: f64 = 0.15;

/// An overlap that is no reason to look for another chain.
const NEGLIGIBLE_OVERLAP: f64 = 0.02;

/// Of a thread's time in its hottest function, for another to run the same code.
const SAME_CODE: f64 = 0.05;

/// Threads that alternate more quickly than samples can show still need only one CPU in each window.
const SHORTEST_WINDOW_S: f64 = 0.05;
const MOST_WINDOWS: usize = 32;

/// Fewer do not show when a thread ran.
const FEWEST_TICKS: usize = 4;

/// Of the chains with a thread that is still alive. It bounds the cost with thousands of threads.
const MOST_TRIED: usize = 256;

/// When a thread ran or was ready to, and in what.
struct Activity<'a> {
    thread: &'a Thread<'a>,
    life_s: Range<f64>,
    /// Each tick's time, and the CPU time up to it.
    ticks: Vec<(f64, f64)>,
    /// Working time outside the kernel.
    functions: FxHashMap<usize, f64>,
    hottest: Option<(usize, f64)>,
}

#[derive(Default)]
struct Chain<'a> {
    id: u32,
    rank: Option<u32>,
    runnable_s: f64,
    alive: Vec<&'a Activity<'a>>,
}

/// For each thread, one that stands for its chain. One that may not join is a chain by itself.
/// Ticks are sorted by time.
pub fn of(
    threads: &[Thread],
    may_join: impl Fn(&Thread) -> bool,
    ticks: &[Tick],
    places: &Places,
    recording: &Recording,
) -> Vec<u32> {
    let wall_s = recording.end_ns as f64 * 1e-9;
    let mut all: Vec<Activity> = threads.iter().map(|thread| Activity::new(thread, wall_s)).collect();
    for tick in ticks {
        let (activity, site) = (&mut all[tick.thread as usize], &places.sites[tick.site as usize]);
        let before_s = activity.ticks.last().map_or(0.0, |last| last.1);
        activity.ticks.push((tick.time_us as f64 * 1e-6, before_s + f64::from(tick.cpu_s)));
        if !tick.waiting && !site.in_kernel {
            *activity.functions.entry(site.function).or_default() += f64::from(tick.cpu_s);
        }
    }
    for activity in &mut all {
        activity.hottest =
            activity.functions.iter().map(|(&key, &time_s)| (key, time_s)).max_by(|a, b| a.1.total_cmp(&b.1));
    }
    let mut hosts: BTreeMap<&str, Vec<&Activity>> = BTreeMap::new();
    for activity in all.iter().filter(|activity| may_join(activity.thread)) {
        hosts.entry(&recording.host_of(activity.thread.record.id as usize).machine.host).or_default().push(activity);
    }
    let mut ids: Vec<u32> = (0..threads.len() as u32).collect();
    hosts.into_values().for_each(|members| link(members, &mut ids));
    ids
}

fn link(mut members: Vec<&Activity>, ids: &mut [u32]) {
    members.sort_by_cached_key(|member| OrderedFloat(member.life_s.start));
    // Busiest first.
    let mut chains: Vec<Chain> = Vec::new();
    let mut rest = &mut members[..];
    while let Some(now_s) = rest.first().map(|first| first.life_s.start) {
        let (together, later) = rest.split_at_mut(starting_together(rest));
        chains.iter_mut().for_each(|chain| chain.alive.retain(|member| member.life_s.end > now_s));
        // The slowest of each phase then form one chain, whose time is that of the phases.
        together.sort_by_cached_key(|member| Reverse(OrderedFloat(member.thread.time_s)));
        for &activity in together.iter() {
            let record = activity.thread.record;
            let index = best_chain(&chains, activity).unwrap_or_else(|| {
                chains.push(Chain { id: record.id, ..Chain::default() });
                chains.len() - 1
            });
            let chain = &mut chains[index];
            chain.alive.push(activity);
            chain.rank = chain.rank.or(record.rank);
            chain.runnable_s += activity.runnable_s();
            ids[record.id as usize] = chain.id;
            let runnable_s = chain.runnable_s;
            let position = chains[..index].partition_point(|other| other.runnable_s >= runnable_s);
            chains[position..=index].rotate_right(1);
        }
        rest = later;
    }
}

/// How many of the first threads start within the first quarter of each other's lives.
fn starting_together(members: &[&Activity]) -> usize {
    let mut limit_s = f64::INFINITY;
    let is_in_time = |activity: &&&Activity| {
        let is_in_time = activity.life_s.start <= limit_s;
        limit_s = limit_s.min(activity.life_s.start + length(&activity.life_s) / 4.0);
        is_in_time
    };
    members.iter().take_while(is_in_time).count()
}

fn best_chain(chains: &[Chain], activity: &Activity) -> Option<usize> {
    let mut best: Option<(usize, f64)> = None;
    for (index, chain) in chains.iter().enumerate() {
        let is_other_rank = chain.rank.zip(activity.thread.record.rank).is_some_and(|(a, b)| a != b);
        if is_other_rank || (index >= MOST_TRIED && !chain.alive.is_empty()) {
            continue;
        }
        match chain.overlap(activity) {
            Some(overlap) if overlap <= NEGLIGIBLE_OVERLAP => return Some(index),
            Some(overlap) if best.is_none_or(|(_, least)| overlap < least) => best = Some((index, overlap)),
            _ => {}
        }
    }
    best.map(|(index, _)| index)
}

impl Chain<'_> {
    /// The time in which it and the thread needed more than one CPU, over the lesser's. `None` if that is too much.
    fn overlap(&self, activity: &Activity) -> Option<f64> {
        if self.alive.iter().any(|member| member.works_beside(activity)) {
            return None;
        }
        let lives = self.alive.iter().map(|member| member.life_s.clone());
        let Some(any_s) = lives.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else { return Some(0.0) };
        let both_s = common(&any_s, &activity.life_s);
        let windows = ((length(&both_s) / SHORTEST_WINDOW_S) as usize).clamp(1, MOST_WINDOWS);
        let (window_s, lesser_s) =
            (length(&both_s) / windows as f64, self.runnable_s.min(activity.runnable_s()).max(1e-9));
        (0..windows).try_fold(0.0, |overlap, index| {
            let start_s = both_s.start + index as f64 * window_s;
            let span_s = start_s..start_s + window_s;
            let taken_s = self.alive.iter().map(|member| member.runnable_in(&span_s)).sum::<f64>().min(window_s);
            let excess_s = (taken_s + activity.runnable_in(&span_s) - window_s).max(0.0);
            Some(overlap + excess_s / lesser_s).filter(|&overlap| overlap <= MOST_OVERLAP)
        })
    }
}

impl<'a> Activity<'a> {
    fn new(thread: &'a Thread<'a>, wall_s: f64) -> Self {
        Self {
            thread,
            life_s: thread.life_s(wall_s),
            ticks: Vec::new(),
            functions: FxHashMap::default(),
            hottest: None,
        }
    }

    /// Threads that share a CPU run side by side too.
    fn runnable_s(&self) -> f64 {
        self.thread.time_s + self.thread.preempted_s
    }

    fn runnable_in(&self, span_s: &Range<f64>) -> f64 {
        let span_s = common(span_s, &self.life_s);
        (self.runnable_s() * (self.done_by(span_s.end) - self.done_by(span_s.start))).min(length(&span_s))
    }

    /// From 0 to 1. A tick's CPU time lies anywhere since the tick before, and unsampled time anywhere in its life.
    fn done_by(&self, time_s: f64) -> f64 {
        let part = |span_s: &Range<f64>| ((time_s - span_s.start) / length(span_s).max(1e-9)).clamp(0.0, 1.0);
        let Some(&(_, all_s)) = self.ticks.last().filter(|_| self.ticks.len() >= FEWEST_TICKS) else {
            return part(&self.life_s);
        };
        let next = self.ticks.partition_point(|tick| tick.0 <= time_s);
        let before = next.checked_sub(1).map_or((self.life_s.start, 0.0), |previous| self.ticks[previous]);
        let since_s = self.ticks.get(next).map_or(0.0, |after| (after.1 - before.1) * part(&(before.0..after.0)));
        let unsampled_s = self.thread.unsampled_s;
        (before.1 + since_s + unsampled_s * part(&self.life_s)) / (all_s + unsampled_s).max(1e-9)
    }

    /// Threads of one OpenMP team, or that share out the same code, are meant to run at once. If they take turns or
    /// mostly sleep, that is what the figures must show.
    fn works_beside(&self, other: &Self) -> bool {
        let (record, other_record) = (self.thread.record, other.thread.record);
        if self.may_be_in_team() && other.may_be_in_team() && record.pid == other_record.pid {
            let shorter_s = length(&self.life_s).min(length(&other.life_s));
            return length(&common(&self.life_s, &other.life_s)) > MOST_OVERLAP * shorter_s;
        }
        let (older, younger) = if record.id < other_record.id { (self, other) } else { (other, self) };
        record.process == other_record.process
            && (self.runs_code_of(other) || other.runs_code_of(self))
            && older.runnable_in(&younger.life_s) > MOST_OVERLAP * self.runnable_s().min(other.runnable_s())
    }

    /// In a large team, some member may have all of its few samples in the kernel.
    fn may_be_in_team(&self) -> bool {
        self.thread.in_team || (self.hottest.is_none() && self.thread.record.tid != self.thread.record.pid)
    }

    fn runs_code_of(&self, other: &Self) -> bool {
        let has_share =
            |(function, time_s)| self.functions.get(&function).is_some_and(|&own_s| own_s >= SAME_CODE * time_s);
        other.hottest.is_some_and(has_share)
    }
}

fn common(a: &Range<f64>, b: &Range<f64>) -> Range<f64> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

fn length(span: &Range<f64>) -> f64 {
    (span.end - span.start).max(0.0)
}
