//! What a report reads of a run: a stretch of its time, and a bounded number of its ticks.

use std::ops::Range;

/// Ticks beyond these add little to the wall times, and threads' CPU times come from all ticks in any case.
pub const MOST_TICKS: usize = 6_000_000;

/// The whole of any run.
pub const WHOLE: Range<u64> = 0..u64::MAX;

/// How one recorder's chunks are read.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The recorder's start, from the start of the first.
    pub shift_ns: u64,
    /// From the start of the first recorder. Its start is the zero of all that is shown.
    pub range_ns: Range<u64>,
    pub most_ticks: usize,
}

impl Default for Selection {
    fn default() -> Self {
        Self { shift_ns: 0, range_ns: WHOLE, most_ticks: MOST_TICKS }
    }
}

/// What a selection shows of one chunk.
pub(super) struct SelectedChunk {
    start_us: u64,
    range_us: Range<u64>,
    /// The shown time up to the chunk's end.
    so_far_s: f64,
    /// Of the chunk's time, what is shown.
    pub share: f64,
}

impl Selection {
    /// A time of the recorder's as it is shown, or the nearest one that is.
    pub(super) fn shown_ns(&self, time_ns: u64) -> u64 {
        time_ns.saturating_add(self.shift_ns).clamp(self.range_ns.start, self.range_ns.end) - self.range_ns.start
    }

    pub(super) fn of_chunk(&self, start_ns: u64, end_ns: u64) -> SelectedChunk {
        let start = start_ns.saturating_add(self.shift_ns);
        let share = match end_ns - start_ns {
            0 => self.range_ns.contains(&start).into(),
            length_ns => (self.shown_ns(end_ns) - self.shown_ns(start_ns)) as f64 / length_ns as f64,
        };
        let range_us = self.range_ns.start / 1000..self.range_ns.end / 1000;
        SelectedChunk { start_us: start / 1000, range_us, so_far_s: self.shown_ns(end_ns) as f64 * 1e-9, share }
    }
}

impl SelectedChunk {
    /// `None` outside the range.
    pub fn time_us(&self, since_start_us: u64) -> Option<u64> {
        let time_us = self.start_us.saturating_add(since_start_us);
        self.range_us.contains(&time_us).then(|| time_us - self.range_us.start)
    }

    /// A pause is stored with the chunk in which it ends, and may have begun long before.
    pub fn of_pause(&self, pause_ns: u64) -> f64 {
        (pause_ns as f64 * 1e-9 * self.share).min(self.so_far_s)
    }
}
