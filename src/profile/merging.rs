//! The figures of any union of functions and loops. They come from the samples again: the longest thread of a union
//! is not the sum of its parts' longest threads, nor is its active time the sum of theirs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::metrics::{Tally, ThreadTally, Totals};
use super::places::{Hierarchy, Node};
use super::rows::{self, Rows, Spending};
use super::ticks::Tick;
use super::{Function, Metrics, Profile, Work, active};

/// What a profile keeps in order to be added up another way.
pub struct Samples {
    /// Sorted by time.
    pub ticks: Vec<Tick>,
    /// What each stolen tick stood for. It is no CPU time, but the code was active in it.
    pub stolen: Vec<f32>,
    pub rows: Rows,
    pub nodes: usize,
    pub spending: Spending,
}

/// An index into [`Profile::functions`], and one into its loops or `None` for the function itself.
pub type RowId = (usize, Option<usize>);

#[derive(Clone, Default)]
pub struct Merged {
    pub metrics: Metrics,
    /// Of its exclusive time, what went into waiting for other threads.
    pub waiting_cpu_s: f64,
    pub waiting_wall_s: f64,
}

struct Unions {
    count: usize,
    /// For each node, into `members`.
    spans: Vec<Range<usize>>,
    members: Vec<u32>,
}

impl Hierarchy for Unions {
    fn rows(&self) -> usize {
        self.count
    }

    fn enclosing(&self, node: Node) -> impl Iterator<Item = u32> {
        self.members[self.spans[node as usize].clone()].iter().copied()
    }
}

impl Function<'_> {
    /// By thread, the CPU time of one of its loops or of itself, less that of the loops inside.
    pub fn own_thread_times(&self, index: Option<usize>) -> impl Iterator<Item = (u32, f64)> + use<> {
        let whole = index.map_or(&self.thread_times, |index| &self.loops[index].thread_times);
        let mut times: BTreeMap<u32, f64> = whole.iter().copied().collect();
        let nested = self.loops.iter().filter(|found| found.shape.parent == index);
        for (thread, time_s) in nested.flat_map(|found| &found.thread_times) {
            *times.entry(*thread).or_default() -= time_s;
        }
        // Less than any sample stands for, and more than rounding leaves.
        times.into_iter().filter(|(_, time_s)| *time_s > 1e-7)
    }
}

impl Profile<'_> {
    pub fn metrics(&self, (function, index): RowId) -> &Metrics {
        let function = self.function(function);
        index.map_or(&function.metrics, |index| &function.loops[index].metrics)
    }

    /// The figures of a loop without its nested loops, as far as its threads' times give them.
    pub fn less_nested(&self, function: &Function, index: usize) -> Metrics {
        let times = function.own_thread_times(Some(index));
        let threads = times.map(|(thread, time_s)| ThreadTally { thread, time_s, exclusive_s: time_s }).collect();
        Metrics::of(&Tally { threads, ..Tally::default() }, &self.threads, &Totals::of(&self.threads, self.wall_s))
    }

    /// The wall time in which workers waited and no thread worked.
    pub fn waiting_wall_s(&self) -> f64 {
        let waiting =
            self.samples.ticks.iter().filter(|tick| tick.waiting && self.threads[tick.thread as usize].worker);
        waiting.map(|tick| f64::from(tick.wall_s)).sum()
    }

    /// The figures of `count` unions. `unions_of` names those that the exclusive time of a part counts for: each once,
    /// and first the one for which it is exclusive time too.
    pub fn merge(&self, count: usize, unions_of: impl Fn(RowId) -> Vec<u32>) -> Vec<Merged> {
        let Samples { ticks, stolen, rows, nodes, spending } = &self.samples;
        let mut unions = Unions { count, spans: vec![0..0; *nodes], members: Vec::new() };
        for (&node, &part) in rows {
            let start = unions.members.len();
            unions.members.extend(unions_of(part));
            unions.spans[node as usize] = start..unions.members.len();
        }
        let mut with_stolen = Cow::from(ticks);
        if !stolen.is_empty() {
            let emptied = with_stolen.to_mut().iter_mut().filter(|tick| tick.stolen);
            emptied.zip(stolen).for_each(|(tick, &cpu_s)| tick.cpu_s = cpu_s);
        }
        let active_s = active::estimate(&with_stolen, &unions);
        let totals = Totals::of(&self.threads, self.wall_s);
        let figures = |tally| Merged { metrics: Metrics::of(tally, &self.threads, &totals), ..Merged::default() };
        let mut merged: Vec<Merged> = rows::tally(&unions, spending, &active_s).iter().map(figures).collect();
        for tick in ticks.iter().filter(|tick| tick.waiting) {
            if let Some(union) = unions.enclosing(tick.node).next() {
                merged[union as usize].waiting_cpu_s += f64::from(tick.cpu_s);
                merged[union as usize].waiting_wall_s += f64::from(tick.wall_s);
            }
        }
        self.merge_work(&unions, &mut merged);
        merged
    }

    /// A union has no work if some of its time is in code that has none: its rates would be too low.
    fn merge_work(&self, unions: &Unions, merged: &mut [Merged]) {
        let mut has_gap = vec![false; merged.len()];
        let mut parts = Vec::from_iter(&self.samples.rows);
        parts.sort_unstable();
        for (&node, &part) in parts {
            let metrics = self.metrics(part);
            for union in unions.enclosing(node).map(|union| union as usize) {
                match &metrics.exclusive_work {
                    Some(work) => merged[union].metrics.work.get_or_insert_with(Box::<Work>::default).add(work, 1.0),
                    None => has_gap[union] |= metrics.exclusive_coverage_pct > 0.0,
                }
            }
        }
        for (Merged { metrics, .. }, has_gap) in merged.iter_mut().zip(has_gap) {
            metrics.work.take_if(|_| has_gap);
            if let Some(peaks) = &self.peaks {
                metrics.place_under(peaks);
            }
        }
    }
}
