//! The figures of a side or a cell, over its repeats.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use ordered_float::OrderedFloat;

use super::{Cell, Side, Spread};
use crate::profile::{Category, Metrics, Profile};

/// The FLOPs of a whole run: medians of the repeats that measured them.
pub struct RunWork {
    pub flops: f64,
    pub gflops: f64,
    /// In any of those repeats.
    pub estimated: bool,
    pub partial: bool,
}

/// One category's medians, for each side.
pub struct CategoryTimes<'a> {
    pub category: &'a Category,
    pub pct: Vec<f64>,
    pub cpu_s: Vec<f64>,
}

impl Side<'_> {
    pub fn median(&self, figure: impl Fn(&Profile) -> f64) -> f64 {
        Spread::of(self.repeats.iter().map(figure)).median
    }

    pub fn work(&self) -> Option<RunWork> {
        let known = || self.repeats.iter().filter_map(Profile::work).filter(|work| work.flops().is_some());
        Some(RunWork {
            flops: spread(known().map(|work| work.flops()))?.median,
            gflops: spread(self.repeats.iter().map(Profile::gflops))?.median,
            estimated: known().any(|work| work.estimate.is_some()),
            partial: known().any(|work| work.partial),
        })
    }
}

impl Cell {
    pub fn wall_s(&self) -> Spread {
        Spread::of(self.repeats.iter().map(|repeat| repeat.metrics.wall_s))
    }

    /// Over the repeats that measured the figure.
    pub fn spread(&self, figure: impl Fn(&Metrics) -> Option<f64>) -> Option<Spread> {
        spread(self.repeats.iter().map(|repeat| figure(&repeat.metrics)))
    }
}

fn spread(values: impl Iterator<Item = Option<f64>>) -> Option<Spread> {
    let mut known = values.flatten().peekable();
    known.peek().is_some().then(|| Spread::of(known))
}

/// Largest first.
pub fn category_times<'a>(sides: &[Side<'a>]) -> Vec<CategoryTimes<'a>> {
    let profiles = sides.iter().flat_map(|side| side.repeats);
    let all: BTreeSet<&Category> =
        profiles.flat_map(|profile| &profile.categories).map(|(category, _)| category).collect();
    let times = |category: &'a Category| {
        let pct = |profile: &Profile| {
            profile.categories.iter().find(|(known, _)| known == category).map_or(0.0, |&(_, pct)| pct)
        };
        CategoryTimes {
            category,
            pct: sides.iter().map(|side| side.median(pct)).collect(),
            cpu_s: sides.iter().map(|side| side.median(|profile| pct(profile) / 100.0 * profile.cpu_s)).collect(),
        }
    };
    let mut all: Vec<CategoryTimes> = all.into_iter().map(times).collect();
    all.sort_by_cached_key(|share| Reverse(OrderedFloat(share.pct.iter().sum::<f64>())));
    all
}
