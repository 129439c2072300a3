//! What each thread did when, in a bounded number of rows and bins.

use std::cmp::Reverse;
use std::ops::Range;

use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;

use super::Thread;
use super::places::{Node, Places};
use super::rows::Rows;
use super::ticks::Tick;
use crate::store::{Recording, WaitKind};

const MOST_BINS: usize = 200;
const MOST_ROWS: usize = 256;
const HOT_SERIES: usize = 6;

/// A shorter bin would show the sampling's noise more than the program.
const FEWEST_TICKS_IN_BIN: f64 = 4.0;

pub struct Timeline {
    pub bins: usize,
    pub bin_s: f64,
    pub series: Vec<Series>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy)]
pub enum Series {
    /// Indices of a function, and of one of its loops. Nested loops are not part of it.
    Code(usize, Option<usize>),
    OtherWork,
    Kernel,
    Waiting,
    /// Off the CPU, for I/O or for anything else.
    BlockedOnIo,
    Blocked,
}

pub struct Row {
    /// `None` for the mean of the threads that have no row of their own.
    pub thread: Option<usize>,
    /// For each series and bin, from 0 to about 1.
    pub shares: Vec<Vec<f64>>,
}

/// A timeline whose series still are nodes.
pub struct Draft {
    hot: Vec<Node>,
    timeline: Timeline,
}

impl Row {
    /// Looks are coarser than CPU time, so the series from `first` on get only the room that is left in a bin.
    fn fit_into_the_rest(&mut self, first: usize) {
        for series in first..self.shares.len() {
            for bin in 0..self.shares[series].len() {
                let taken: f64 = self.shares[..series].iter().map(|bins| bins[bin]).sum();
                self.shares[series][bin] = self.shares[series][bin].min((1.0 - taken).max(0.0));
            }
        }
    }
}

impl Draft {
    pub fn of(recording: &Recording, ticks: &[Tick], threads: &[Thread], places: &Places, wall_s: f64) -> Self {
        let hot = hottest(ticks, places);
        let [other, kernel, waiting, on_io, blocked] = std::array::from_fn(|index| hot.len() + index);
        let period_s = ticks.iter().find(|tick| !tick.stolen).map_or(wall_s, |tick| tick.cpu_s.into());
        let bins = ((wall_s / period_s / FEWEST_TICKS_IN_BIN) as usize).clamp(1, MOST_BINS);
        let bin_s = wall_s.max(1e-9) / bins as f64;

        let mut shown: Vec<usize> = (0..threads.len()).collect();
        shown.sort_by_cached_key(|&index| Reverse(OrderedFloat(threads[index].time_s)));
        shown.truncate(if threads.len() > MOST_ROWS { MOST_ROWS - 1 } else { MOST_ROWS });
        let mut row_of = vec![(shown.len(), 1.0 / (threads.len() - shown.len()) as f64); threads.len()];
        for (row, &thread) in shown.iter().enumerate() {
            row_of[thread] = (row, 1.0);
        }
        let names = shown.iter().copied().map(Some).chain((shown.len() < threads.len()).then_some(None));
        let mut rows: Vec<Row> =
            names.map(|thread| Row { thread, shares: vec![vec![0.0; bins]; blocked + 1] }).collect();

        let mut add = |thread: usize, series: usize, span_s: Range<f64>, cpu_s: f64| {
            let (row, weight) = row_of[thread];
            for (bin, share) in overlaps(span_s.start / bin_s..span_s.end / bin_s, bins) {
                rows[row].shares[series][bin] += share * weight * cpu_s / bin_s;
            }
        };
        for tick in ticks {
            let series = match hot.iter().position(|&node| node == tick.node) {
                _ if tick.waiting => waiting,
                _ if places.sites[tick.site as usize].in_kernel => kernel,
                found => found.unwrap_or(other),
            };
            add(tick.thread as usize, series, tick.span_s(), tick.cpu_s.into());
        }
        for (index, thread) in threads.iter().enumerate() {
            add(index, other, thread.life_s(wall_s), thread.unsampled_s);
            for span in &recording.histories[index].spans {
                let Some(wait) = span.wait.map(|wait| &recording.wait_sites[wait as usize]) else { continue };
                let [start_s, end_s] = [span.time_us.start, span.time_us.end].map(|us| us as f64 * 1e-6);
                add(index, if wait.kind == WaitKind::Io { on_io } else { blocked }, start_s..end_s, end_s - start_s);
            }
        }
        rows.iter_mut().for_each(|row| row.fit_into_the_rest(on_io));
        let series = vec![Series::OtherWork, Series::Kernel, Series::Waiting, Series::BlockedOnIo, Series::Blocked];
        Self { hot, timeline: Timeline { bins, bin_s, series, rows } }
    }

    pub fn finish(mut self, rows: &Rows) -> Timeline {
        self.timeline.series.splice(0..0, self.hot.iter().map(|node| Series::Code(rows[node].0, rows[node].1)));
        self.timeline
    }
}

/// The nodes with the most wall time of work outside the kernel, as far as they have 1 % of it.
fn hottest(ticks: &[Tick], places: &Places) -> Vec<Node> {
    let mut times: FxHashMap<Node, f64> = FxHashMap::default();
    for tick in ticks.iter().filter(|tick| !tick.waiting && !places.sites[tick.site as usize].in_kernel) {
        *times.entry(tick.node).or_default() += f64::from(tick.wall_s);
    }
    let least_s = times.values().sum::<f64>() / 100.0;
    let mut times: Vec<(Node, f64)> = times.into_iter().filter(|(_, wall_s)| *wall_s >= least_s).collect();
    times.sort_by_cached_key(|time| Reverse(OrderedFloat(time.1)));
    times.into_iter().take(HOT_SERIES).map(|(node, _)| node).collect()
}

/// The bins that a span lies in, with its share in each. The span is measured in bins.
pub fn overlaps(span: Range<f64>, bins: usize) -> impl Iterator<Item = (usize, f64)> {
    let length = (span.end - span.start).max(1e-9);
    let share = move |bin: f64| (span.end.min(bin + 1.0) - span.start.max(bin)).max(0.0) / length;
    (span.start as usize..bins.min(span.end.ceil() as usize)).map(move |bin| (bin, share(bin as f64)))
}
