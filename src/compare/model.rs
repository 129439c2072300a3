//! A comparison, as the reports read it.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use ordered_float::OrderedFloat;

use super::baselines::{self, Scaling};
use super::scaling::{Efficiency, Loss};
use super::statistics::{Measure, Spread};
use crate::anatomy::Cause;
use crate::profile::{LoopShape, Merged, Metrics, Profile, RowId};

/// In some run, for a row not to be faint.
const FEWEST_SAMPLES: f64 = 3.0;

/// One way to build and run the program.
pub struct Variant<'a> {
    pub name: String,
    pub repeats: &'a [Profile<'a>],
    pub asked_workers: Option<usize>,
}

pub struct Comparison<'a> {
    /// Whether the problem grows with the workers.
    pub weak: bool,
    /// The first is the reference.
    pub sides: Vec<Side<'a>>,
    /// Source functions and source loops that have time in some run.
    pub rows: Vec<Row>,
    /// The time without a thread on a CPU, if some run has enough of it. Only its wall time means anything.
    pub idle: Option<Row>,
    pub warnings: Vec<String>,
}

/// A variant, with its figures.
pub struct Side<'a> {
    pub name: String,
    pub repeats: &'a [Profile<'a>],
    /// The number of its first repeat, counting through all sides.
    pub(super) first_run: usize,
    /// The repeat with the median wall time, twice, or the two around the median.
    pub(super) middle: [usize; 2],
    pub workers: usize,
    pub asked_workers: Option<usize>,
    /// `None` where efficiency is withheld.
    pub scaling: Option<Scaling>,
    pub wall_s: Spread,
    /// `None` for the reference.
    pub change: Option<Change>,
    pub loss: Option<Loss>,
}

pub struct Row {
    /// Of the function, or of the function that owns the loop.
    pub name: Arc<str>,
    pub full_name: Arc<str>,
    pub module: Option<Arc<str>>,
    /// In the first run that has it. A function's is its declaration.
    pub place: Option<Place>,
    /// For a loop, its function, as an index into [`Comparison::rows`].
    pub function: Option<usize>,
    /// For a loop, the loop of the same function around it.
    pub parent: Option<usize>,
    /// For a loop without lines.
    pub header: Option<u64>,
    /// Whether it holds several source loops, because some build made one of them.
    pub is_group: bool,
    /// Whether it is a runtime's waiting, whose loops are nobody's to tune.
    pub waiting: bool,
    /// Whether it is [`Comparison::idle`].
    pub is_idle: bool,
    /// For each side. `None` where no sampled code matches.
    pub cells: Vec<Option<Cell>>,
    /// For each side, of the wall time and of the exclusive wall time. `None` for the reference, and where neither
    /// side has the code.
    pub changes: Vec<Option<[Change; 2]>>,
}

#[derive(Clone)]
pub struct Place {
    pub file: Arc<str>,
    pub first_line: u32,
    pub last_line: u32,
}

pub struct Cell {
    pub repeats: Vec<Merged>,
    /// The machine functions and loops of the side's typical run, hottest first.
    pub parts: Vec<RowId>,
    /// For a loop: its hottest machine loop, with the vectorised share of all of them by their time.
    pub shape: Option<Box<LoopShape>>,
    pub efficiency: Option<Efficiency>,
    /// For a loop that is faster or slower than the reference's: how its machine code differs, as "FMA lost".
    pub code_changes: Vec<String>,
    /// For a hot loop that was counted: that of its hottest machine loop.
    pub cause: Option<Cause>,
    /// The reference's cause, if that is clearly another.
    pub former_cause: Option<Cause>,
}

/// Against the reference, between medians. Code that a side lacks counts as no time.
#[derive(Clone)]
pub struct Change {
    pub seconds: f64,
    /// `None` if either side has no time.
    pub pct: Option<f64>,
    /// The largest change that chance explains.
    pub noise_s: f64,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Faster,
    Slower,
    Noise,
    /// Only one of the two has time in this code.
    Unmatched,
    /// The builds divide the work differently between this code and the code that is named.
    Moved(Arc<str>),
}

impl Comparison<'_> {
    /// Whether the workers differ, or were meant to.
    pub fn is_scaling(&self) -> bool {
        let counts = |side: &Side| (side.workers, side.asked_workers.unwrap_or(side.workers));
        self.sides.iter().any(|side| counts(side) != counts(&self.sides[0]))
    }

    /// Not so where the runs differ in more than their workers: the code that got much faster would come last.
    pub fn ranks_by_loss(&self) -> bool {
        let (reference, others) = (&self.sides[0], &self.sides[1..]);
        let scales_from_it = |side: &Side| match side.scaling {
            Some(scaling) => scaling.baseline == 0,
            None => !side.ran_as_asked() && !side.is_other_build(reference),
        };
        reference.scaling.is_some() && others.iter().all(scales_from_it)
    }

    /// By the seconds lost to scaling, or else by the seconds gained or lost; for a single side, by time.
    pub fn ranking(&self, rows: &[impl Borrow<Row>]) -> Vec<usize> {
        let by_loss = self.ranks_by_loss();
        let stake = |row: &Row| {
            let sides = 1..self.sides.len();
            let stakes = sides.filter_map(|side| match by_loss {
                true => row.loss(side).map(|loss| loss.seconds),
                false => row.change(side).map(|change| change.seconds.abs()),
            });
            stakes.reduce(f64::max).unwrap_or(0.0)
        };
        let keys: Vec<(f64, f64)> =
            rows.iter().map(Borrow::borrow).map(|row| (stake(row), row.most_time_s())).collect();
        let mut order: Vec<usize> = (0..rows.len()).collect();
        order.sort_by_cached_key(|&row| Reverse([keys[row].0, keys[row].1].map(OrderedFloat)));
        order
    }
}

/// Medians over repeats.
struct Threading {
    threads: usize,
    workers: usize,
    /// The processes in which another thread than the main one works.
    pools: usize,
    /// The workers that are more than the main thread of such a process.
    beside_main: usize,
}

impl Threading {
    fn of(repeats: &[Profile]) -> Self {
        let median = |count: fn(&Profile) -> usize| {
            Spread::of(repeats.iter().map(|profile| count(profile) as f64)).median.round() as usize
        };
        fn pools(profile: &Profile) -> BTreeSet<u32> {
            let records = profile.threads.iter().filter(|thread| thread.worker).map(|thread| thread.record);
            records.filter(|own| own.tid != own.pid).map(|own| own.pid).collect()
        }
        let beside_main = |profile: &Profile| {
            let pools = pools(profile);
            let others = profile.threads.iter().filter(|thread| thread.worker && !pools.contains(&thread.record.tid));
            BTreeSet::from_iter(others.map(|thread| thread.chain)).len()
        };
        Self {
            threads: median(|profile| profile.threads.len()),
            workers: median(|profile| profile.workers()),
            pools: median(|profile| pools(profile).len()),
            beside_main: median(beside_main),
        }
    }

    /// A main thread that works beside its pool may have enough to do to be a worker in one build only.
    fn is_like(&self, other: &Self) -> bool {
        (self.threads, self.pools, self.beside_main) == (other.threads, other.pools, other.beside_main)
    }
}

impl<'a> Side<'a> {
    pub(super) fn all(variants: Vec<Variant<'a>>, weak: bool) -> Vec<Self> {
        let mut sides: Vec<Self> = Vec::new();
        let all: Vec<Threading> = variants.iter().map(|variant| Threading::of(variant.repeats)).collect();
        for (Variant { name, repeats, asked_workers }, own) in variants.into_iter().zip(&all) {
            let mut order: Vec<usize> = (0..repeats.len()).collect();
            order.sort_by_cached_key(|&index| OrderedFloat(repeats[index].wall_s));
            let mut side = Self {
                name,
                repeats,
                first_run: sides.last().map_or(0, |last| last.first_run + last.repeats.len()),
                middle: [order[(order.len() - 1) / 2], order[order.len() / 2]],
                workers: all
                    .iter()
                    .filter(|other| other.is_like(own))
                    .fold(own.workers, |least, other| least.min(other.workers)),
                asked_workers,
                scaling: None,
                wall_s: Spread::of(repeats.iter().map(|profile| profile.wall_s)),
                change: None,
                loss: None,
            };
            side.change = sides.first().map(|reference| Change::between(&reference.measure(), &side.measure()));
            sides.push(side);
        }
        baselines::assign(&mut sides, weak);
        sides
    }

    /// The repeat whose machine code, machine and options stand for all.
    pub fn typical(&self) -> &'a Profile<'a> {
        &self.repeats[self.typical_repeat()]
    }

    /// The one with the median wall time, or the quicker of the two around it.
    pub fn typical_repeat(&self) -> usize {
        self.middle[0]
    }

    pub(super) fn typical_run(&self) -> usize {
        self.first_run + self.middle[0]
    }

    pub(super) fn ran_as_asked(&self) -> bool {
        self.workers > 0 && self.asked_workers.is_none_or(|asked| asked == self.workers)
    }

    /// The wall time that one sample stands for at most.
    pub(super) fn period_s(&self) -> f64 {
        1.0 / self.typical().rate_hz()
    }

    fn measure(&self) -> Measure {
        // A run that mostly sleeps has few samples, and its clock is no worse for that.
        let samples = |profile: &Profile| profile.run.recording.samples as f64 + profile.idle_s / self.period_s();
        Measure::of(self.repeats.iter().map(|profile| (profile.wall_s, samples(profile))), self.period_s())
    }
}

impl Row {
    pub fn is_loop(&self) -> bool {
        self.function.is_some()
    }

    /// The time that ranks it. A loop's leaves out the loops inside it, so that no second is listed twice.
    pub fn time_s(&self, side: usize) -> Option<Spread> {
        let time_s = |own: &Merged| if self.is_loop() { own.metrics.exclusive_wall_s } else { own.metrics.wall_s };
        Some(Spread::of(self.cells[side].as_ref()?.repeats.iter().map(time_s)))
    }

    /// Of [`Self::time_s`].
    pub fn change(&self, side: usize) -> Option<&Change> {
        Some(&self.changes[side].as_ref()?[usize::from(self.is_loop())])
    }

    /// Of [`Self::time_s`].
    pub fn loss(&self, side: usize) -> Option<&Change> {
        Some(&self.cells[side].as_ref()?.efficiency.as_ref()?.losses[usize::from(self.is_loop())])
    }

    /// Whether it has so few samples in every run that a short list is better without it.
    pub fn is_faint(&self) -> bool {
        let samples =
            |own: &Merged| if self.is_loop() { exclusive_samples(&own.metrics) } else { own.metrics.samples as f64 };
        self.cells.iter().flatten().all(|cell| cell.median(samples) < FEWEST_SAMPLES)
    }

    pub fn most_time_s(&self) -> f64 {
        (0..self.cells.len()).filter_map(|side| self.time_s(side)).map(|time_s| time_s.median).fold(0.0, f64::max)
    }
}

impl Cell {
    pub(super) fn of(repeats: Vec<Merged>) -> Self {
        let (parts, code_changes) = Default::default();
        Self { repeats, parts, shape: None, efficiency: None, code_changes, cause: None, former_cause: None }
    }

    pub(super) fn median(&self, figure: impl Fn(&Merged) -> f64) -> f64 {
        Spread::of(self.repeats.iter().map(figure)).median
    }

    /// Of its wall time, and of its exclusive wall time.
    pub(super) fn measures(&self, period_s: f64) -> [Measure; 2] {
        let all = self.repeats.iter().map(|own| &own.metrics);
        [
            Measure::of(all.clone().map(|own| (own.wall_s, own.samples as f64)), period_s),
            Measure::of(all.map(|own| (own.exclusive_wall_s, exclusive_samples(own))), period_s),
        ]
    }
}

fn exclusive_samples(metrics: &Metrics) -> f64 {
    if metrics.cpu_s > 0.0 {
        metrics.samples as f64 * metrics.exclusive_coverage_pct / metrics.coverage_pct
    } else {
        0.0
    }
}
