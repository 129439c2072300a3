//! Figures of whole threads and of the whole run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::metrics::percent;
use super::places::Places;
use super::ticks::Tick;
use super::{Category, Function, Thread};
use crate::binary::{Level, Name};

/// A library of the user's with less of the CPU time counts as Others.
const OWN_CATEGORY_PCT: f64 = 1.0;

pub fn describe_threads(threads: &mut [Thread], ticks: &[Tick], places: &Places) {
    let is_outlined: Vec<bool> =
        places.functions.iter().map(|place| Name::is_openmp_region(&place.name.short)).collect();
    for tick in ticks {
        let (thread, cpu_s) = (&mut threads[tick.thread as usize], f64::from(tick.cpu_s));
        let (site, category) =
            (&places.sites[tick.site as usize], &places.sites[tick.counts_as as usize].kind.category);
        thread.kernel_s += if site.in_kernel { cpu_s } else { 0.0 };
        thread.waiting_s += if tick.waiting { cpu_s } else { 0.0 };
        thread.runtime_s += if category.is_runtime() { cpu_s } else { 0.0 };
        thread.in_team |= *category == Category::Omp || is_outlined[site.function];
    }
}

/// Every standard category is there, if only at 0.
pub fn categories(ticks: &[Tick], threads: &[Thread], places: &Places) -> Vec<(Category, f64)> {
    let mut by_site = vec![0.0; places.sites.len()];
    for tick in ticks {
        by_site[tick.counts_as as usize] += f64::from(tick.cpu_s);
    }
    let mut times: BTreeMap<Category, f64> = Category::STANDARD.map(|category| (category, 0.0)).into();
    times.insert(Category::Unsampled, threads.iter().map(|thread| thread.unsampled_s).sum());
    for (site, time_s) in places.sites.iter().zip(by_site) {
        *times.entry(site.kind.category.clone()).or_default() += time_s;
    }
    let cpu_s: f64 = times.values().sum();
    let is_minor = |category: &Category, time_s: &mut f64| {
        matches!(category, Category::UserLibrary(_)) && percent(*time_s, cpu_s) <= OWN_CATEGORY_PCT
    };
    let minor_s: f64 = times.extract_if(.., is_minor).map(|(_, time_s)| time_s).sum();
    *times.entry(Category::Others).or_default() += minor_s;
    shares(times)
}

/// Percentages, largest first.
pub fn shares(times: BTreeMap<Category, f64>) -> Vec<(Category, f64)> {
    let total_s = times.values().sum();
    let mut shares: Vec<_> = times.into_iter().map(|(category, time_s)| (category, percent(time_s, total_s))).collect();
    shares.sort_by_cached_key(|share| Reverse(OrderedFloat(share.1)));
    shares
}

pub struct Globals {
    /// Of CPU time.
    pub loops_pct: f64,
    pub innermost_loops_pct: f64,
    pub user_code_pct: f64,
    pub waiting_pct: f64,
}

impl Globals {
    pub fn of(functions: &[Function], threads: &[Thread]) -> Self {
        let cpu_s = threads.iter().map(|thread| thread.time_s).sum();
        let in_loops = |levels: [Level; 2]| {
            let working = functions.iter().filter(|function| !function.waiting);
            let loops = working.flat_map(|function| &function.loops).filter(|found| !found.shape.spins);
            percent(
                loops.filter(|found| levels.contains(&found.shape.level)).map(|found| found.metrics.cpu_s).sum(),
                cpu_s,
            )
        };
        let users = functions.iter().filter(|function| function.user_code);
        Self {
            loops_pct: in_loops([Level::Single, Level::Outermost]),
            innermost_loops_pct: in_loops([Level::Single, Level::Innermost]),
            user_code_pct: percent(users.map(|function| function.metrics.cpu_s).sum(), cpu_s),
            waiting_pct: percent(threads.iter().map(|thread| thread.waiting_s).sum(), cpu_s),
        }
    }
}
