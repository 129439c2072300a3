//! What each thread did when, for the page's timeline.

use serde::Serialize;

use super::names::Names;
use super::threads::Threads;
use crate::profile::{Profile, Series};
use crate::report::labels::loop_title;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Timeline {
    /// On the run's clock: not 0 where a later stretch of the run is shown. A region has a clock of its own.
    start_s: f64,
    bins: usize,
    bin_s: f64,
    /// What the colours stand for: up to six hot loops or functions, then other work, the kernel, waiting and being blocked.
    series: Vec<PageSeries>,
    rows: Vec<TimelineRow>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Series"))]
struct PageSeries {
    label: String,
    kind: SeriesKind,
    func: Option<usize>,
    #[serde(rename = "loop")]
    loop_id: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
enum SeriesKind {
    Code,
    Other,
    Kernel,
    Waiting,
    Io,
    Asleep,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct TimelineRow {
    /// An index into `threads`, or null for the mean of the threads that have no row of their own.
    thread: Option<usize>,
    /// For each series, the percentage of each bin spent in it; or empty if none. The rest is off the CPU.
    shares: Vec<Vec<u8>>,
}

impl Timeline {
    pub fn of(profile: &Profile, threads: &Threads, names: &Names, functions_shown: usize) -> Self {
        let without_code = |label: &str, kind| PageSeries { label: label.to_owned(), kind, func: None, loop_id: None };
        let describe = |series: &Series| match *series {
            Series::Code(index, found) => {
                let function = &profile.functions[index];
                let found = found.map(|found| &function.loops[found]);
                PageSeries {
                    label: found.map_or_else(
                        || names.function(function).to_owned(),
                        |found| loop_title(found.id, &found.shape),
                    ),
                    kind: SeriesKind::Code,
                    func: Some(index).filter(|&index| index < functions_shown),
                    loop_id: found.map(|found| found.id),
                }
            }
            Series::OtherWork => without_code("Other work", SeriesKind::Other),
            Series::Kernel => without_code("Kernel", SeriesKind::Kernel),
            Series::Waiting => without_code("Waiting", SeriesKind::Waiting),
            Series::BlockedOnIo => without_code("Blocked on I/O", SeriesKind::Io),
            Series::Blocked => without_code("Asleep", SeriesKind::Asleep),
        };
        let (timeline, selection) = (&profile.timeline, &profile.run.recording.selection);
        let mut rows = Vec::from_iter(timeline.rows.iter().map(|row| TimelineRow {
            thread: row.thread.and_then(|thread| threads.index(thread)),
            shares: row.shares.iter().map(|bins| percentages(bins)).collect(),
        }));
        rows.sort_by_cached_key(|row| row.thread.unwrap_or(usize::MAX));
        Self {
            start_s: if selection.region.is_some() { 0.0 } else { selection.range_ns.start as f64 * 1e-9 },
            bins: timeline.bins,
            bin_s: timeline.bin_s,
            series: timeline.series.iter().map(describe).collect(),
            rows,
        }
    }
}

fn percentages(bins: &[f64]) -> Vec<u8> {
    let bins: Vec<u8> = bins.iter().map(|share| (100.0 * share.min(1.0)).round() as u8).collect();
    if bins.iter().all(|&pct| pct == 0) { Vec::new() } else { bins }
}
