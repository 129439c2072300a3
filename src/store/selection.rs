//! What a report reads of a run: a stretch of its time or a marked region, and a bounded number of its ticks.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::MOST_MARKS;

/// Ticks beyond these add little to the wall times, and threads' CPU times come from all ticks in any case.
pub const MOST_TICKS: usize = 6_000_000;

/// The whole of any run.
pub const WHOLE: Range<u64> = 0..u64::MAX;

/// A message lists no more regions.
const MOST_LISTED: usize = 20;

/// How one recorder's chunks are read.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The recorder's start, from the start of the first.
    pub shift_ns: u64,
    /// From the start of the first recorder. Its start is the zero of all that is shown.
    pub range_ns: Range<u64>,
    /// Within that range only these are shown, end to end.
    pub region: Option<Arc<Stretches>>,
    pub most_ticks: usize,
}

impl Default for Selection {
    fn default() -> Self {
        Self { shift_ns: 0, range_ns: WHOLE, region: None, most_ticks: MOST_TICKS }
    }
}

/// Stretches of time in order and apart, each with the length of those before it.
#[derive(Debug)]
pub struct Stretches(Vec<(Range<u64>, u64)>);

impl Stretches {
    /// Those that overlap become one.
    pub fn of(mut all_ns: Vec<Range<u64>>) -> Self {
        all_ns.sort_unstable_by_key(|stretch| stretch.start);
        let mut apart: Vec<(Range<u64>, u64)> = Vec::new();
        for next in all_ns {
            match apart.last_mut() {
                Some((last, _)) if next.start <= last.end => last.end = last.end.max(next.end),
                last => {
                    let before_ns = last.map_or(0, |(last, before_ns)| *before_ns + (last.end - last.start));
                    apart.push((next, before_ns));
                }
            }
        }
        Self(apart)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Range<u64>> {
        self.0.iter().map(|(stretch, _)| stretch)
    }

    /// How much of them lies before a time, and whether that time is in one.
    fn at(&self, time_ns: u64) -> (u64, bool) {
        let begun = &self.0[..self.0.partition_point(|(stretch, _)| stretch.start <= time_ns)];
        begun.last().map_or((0, false), |(last, before_ns)| {
            (before_ns + (time_ns.min(last.end) - last.start), time_ns < last.end)
        })
    }
}

/// Why a selection holds nothing of a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Range { region: Option<String>, whole_s: f64, from_s: f64 },
    Region { name: String, known: Vec<String> },
    TooManyMarks,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Range { region: None, whole_s, from_s } => write!(
                f,
                "the time range holds nothing of the run, which lasted {whole_s:.3} s and is shown from {from_s} s"
            ),
            Self::Range { region: Some(name), .. } => write!(f, "the time range holds nothing of the region {name:?}"),
            Self::Region { name, known } if known.is_empty() => {
                write!(
                    f,
                    "the run has no region {name:?}, nor any other. A program marks them with `loopscope markers`"
                )
            }
            Self::Region { name, known } => {
                let listed = Vec::from_iter(known.iter().take(MOST_LISTED).map(|name| format!("{name:?}"))).join(", ");
                let more = if known.len() > MOST_LISTED { " and more" } else { "" };
                write!(f, "the run has no region {name:?}; it has {listed}{more}")
            }
            Self::TooManyMarks => {
                write!(
                    f,
                    "the program made over {MOST_MARKS} marks on a node, so no region is known: mark longer phases"
                )
            }
        }
    }
}

/// What a selection shows of one chunk.
pub(super) struct SelectedChunk {
    selection: Selection,
    /// By the recorder's clock.
    time_ns: Range<u64>,
    /// Of the chunk's time, what is shown.
    pub share: f64,
}

impl Selection {
    /// A time of the whole run as it is shown, or the nearest one that is; and whether it is shown.
    fn at(&self, time_ns: u64) -> (u64, bool) {
        let Range { start, end } = self.range_ns;
        let at = |time_ns| self.region.as_ref().map_or((time_ns, true), |region| region.at(time_ns));
        let (shown_ns, is_in_region) = at(time_ns.clamp(start, end));
        (shown_ns - at(start).0, is_in_region && self.range_ns.contains(&time_ns))
    }

    /// How much is shown of a stretch of the whole run.
    pub fn shown_of(&self, stretch_ns: &Range<u64>) -> u64 {
        self.at(stretch_ns.end).0 - self.at(stretch_ns.start).0
    }

    /// A time of the recorder's as it is shown, or the nearest one that is.
    pub(super) fn shown_ns(&self, time_ns: u64) -> u64 {
        self.at_own(time_ns).0
    }

    /// The same, and whether it is shown.
    pub(super) fn at_own(&self, time_ns: u64) -> (u64, bool) {
        self.at(time_ns.saturating_add(self.shift_ns))
    }

    pub(super) fn of_chunk(&self, start_ns: u64, end_ns: u64) -> SelectedChunk {
        let share = match end_ns - start_ns {
            0 => self.at_own(start_ns).1.into(),
            length_ns => (self.shown_ns(end_ns) - self.shown_ns(start_ns)) as f64 / length_ns as f64,
        };
        SelectedChunk { selection: self.clone(), time_ns: start_ns..end_ns, share }
    }
}

impl SelectedChunk {
    /// For a thread that ended at this time of the recorder's.
    pub fn until(&self, end_ns: u64) -> Self {
        self.selection.of_chunk(self.time_ns.start, end_ns.clamp(self.time_ns.start, self.time_ns.end))
    }

    /// `None` for a time that is not shown.
    pub fn time_us(&self, since_start_us: u64) -> Option<u64> {
        let start_ns = self.time_ns.start.saturating_add(self.selection.shift_ns);
        let (shown_ns, is_shown) = self.selection.at(start_ns.saturating_add(since_start_us.saturating_mul(1000)));
        is_shown.then_some(shown_ns / 1000)
    }

    /// Of a thread's pauses, the share that is shown: that of its time off a CPU. A pause is stored with the chunk in
    /// which it ends, and may have begun long before.
    pub fn share_of_pauses(&self, pauses_ns: u64, cpu_ns: u64, shown_cpu_ns: f64) -> f64 {
        let Range { start, end } = self.time_ns;
        let start = start.min(end.saturating_sub(pauses_ns.saturating_add(cpu_ns)));
        let (length_ns, shown_ns) = (end - start, self.selection.shown_ns(end) - self.selection.shown_ns(start));
        if shown_ns == length_ns {
            return if length_ns == 0 { self.share } else { 1.0 };
        }
        ((shown_ns as f64 - shown_cpu_ns) / length_ns.saturating_sub(cpu_ns).max(1) as f64).clamp(0.0, 1.0)
    }
}

#[test]
fn a_regions_stretches_are_shown_end_to_end_within_the_time_range() {
    let region = Some(Arc::new(Stretches::of(vec![70..90, 10..30, 20..40, 25..26, 50..60])));
    let selection = Selection { range_ns: 20..80, region, ..Selection::default() };
    let shown = [0, 20, 39, 40, 55, 65, 79, 85].map(|time_ns| selection.at(time_ns));
    let truth = [(0, false), (0, true), (19, true), (20, false), (25, true), (30, false), (39, true), (40, false)];
    assert_eq!(shown, truth);
}
