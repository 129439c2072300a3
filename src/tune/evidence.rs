//! What a sampled run says about where a search can gain.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use ordered_float::OrderedFloat;

use super::built::Built;
use crate::advise::Advice;
use crate::profile::{Category, Function, LoopShape, Profile};

/// With fewer, a profile says nothing.
const FEWEST_SAMPLES: u64 = 10;

/// Of the time. A file, a library or a kind of code with less is not worth a candidate.
const LEAST_SHARE: f64 = 0.02;

/// Where more of the user's code belongs to no known file, any file may be the hot one.
const MOST_UNPLACED: f64 = 0.2;

/// Of the time, in the allocator and the kernel. Any program spends a few percent there on the first touch of its pages.
const LEAST_TO_ALLOCATE: f64 = 0.05;

/// Of a loop's data instructions.
const LEAST_VECTORIZED_PCT: f64 = 25.0;

/// Wall time by the base name of the source file that was compiled.
pub type FileTimes = BTreeMap<String, f64>;

/// A sign that one kind of change may gain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Allocates,
    CallsLibm,
    Computes,
    HasLoops,
    HasVectors,
    /// Time in loops that are three deep, whose order or tiling may matter.
    HasDeepNests,
    WalksBadly,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Hottest first.
    pub hot_files: Vec<String>,
    /// `None` without a profile, and everything is then tried.
    pub signs: Option<BTreeSet<Sign>>,
}

pub fn unit<'run>(function: &Function<'run>) -> Option<&'run str> {
    function.structure.as_ref()?.code.compilation_unit()
}

pub fn file_times(profile: &Profile, built: &Built) -> FileTimes {
    let mut times = FileTimes::new();
    for function in &profile.functions {
        if let Some(name) = unit(function).filter(|name| built.sources.contains_key(*name)) {
            *times.entry(name.to_owned()).or_default() += function.metrics.wall_s;
        }
    }
    times
}

/// The kernel's row also holds what it does for a runtime, which may be most of it.
fn allocating_s(function: &Function) -> f64 {
    let wanted = if function.structure.is_none() { Category::System } else { Category::Memory };
    let pct = function.categories.iter().find(|(category, _)| *category == wanted).map_or(0.0, |(_, pct)| *pct);
    function.metrics.wall_s * pct / 100.0
}

impl Evidence {
    /// From the baseline's runs.
    pub fn of(profiles: &[Profile], built: &Built) -> Self {
        let all_files = Vec::from_iter(built.sources.keys().cloned());
        if profiles.iter().map(|profile| profile.run.recording.samples).sum::<u64>() < FEWEST_SAMPLES {
            return Self { hot_files: all_files, signs: None };
        }
        let functions = || profiles.iter().flat_map(|profile| &profile.functions);
        let time_of =
            |test: &dyn Fn(&Function) -> bool| functions().filter(|f| test(f)).map(|f| f.metrics.wall_s).sum::<f64>();
        let (whole_s, unplaced_s) =
            (time_of(&|_| true), time_of(&|function| function.user_code && unit(function).is_none()));

        let mut by_heat =
            Vec::from_iter(all_files.iter().map(|name| (time_of(&|function| unit(function) == Some(name)), name)));
        by_heat.sort_by_cached_key(|entry| Reverse(OrderedFloat(entry.0)));
        let is_placed = unplaced_s <= MOST_UNPLACED * whole_s;
        // A file's loops may spend most of their time in a library, and the rest may become much faster.
        let placed_s: f64 = by_heat.iter().map(|(time_s, _)| time_s).sum();
        by_heat.retain(|&(time_s, _)| !is_placed || time_s > 0.5 * LEAST_SHARE * placed_s);
        let hot_files = by_heat.into_iter().map(|(_, name)| name.clone()).collect();

        let mut signs = BTreeSet::new();
        let own = || functions().filter(|function| function.user_code);
        let in_loops = |test: fn(&Function, &LoopShape) -> bool| {
            let loops =
                own().flat_map(|function| function.loops.iter().filter(move |found| test(function, &found.shape)));
            loops.map(|found| found.metrics.exclusive_wall_s).sum::<f64>()
        };
        let allocates = functions().map(allocating_s).sum::<f64>() >= LEAST_TO_ALLOCATE * whole_s;
        signs.extend(allocates.then_some(Sign::Allocates));
        let times = [
            (Sign::CallsLibm, time_of(&|function| *function.category() == Category::Math)),
            (Sign::HasLoops, in_loops(|_, _| true)),
            (Sign::HasVectors, in_loops(|_, shape| shape.vectorized_pct >= Some(LEAST_VECTORIZED_PCT))),
            (
                Sign::HasDeepNests,
                in_loops(|function, shape| {
                    shape.parent.is_some_and(|outer| function.loops[outer].shape.parent.is_some())
                }),
            ),
            (Sign::Computes, time_of(&|function| function.user_code)),
        ];
        signs.extend(times.into_iter().filter(|&(_, time_s)| time_s >= LEAST_SHARE * whole_s).map(|(sign, _)| sign));
        let mut findings = profiles.iter().flat_map(|profile| Advice::with_llvm_mca(profile, None).findings);
        signs.extend(findings.any(|finding| finding.rule == "strided-access").then_some(Sign::WalksBadly));
        Self { hot_files, signs: Some(signs) }
    }

    pub fn shows(&self, sign: Sign) -> bool {
        self.signs.as_ref().is_none_or(|signs| signs.contains(&sign))
    }
}
