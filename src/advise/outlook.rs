//! What the loops' figures and the findings' gains come to for the whole program.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::{Advice, Finding};
use crate::anatomy::{Cause, LoopAnalysis, LoopKey, WhatIf};
use crate::profile::{Activity, Profile, WallClock};

/// Of a scenario's gain, for the count of the loops that give it.
const MOST_OF_THE_GAIN: f64 = 0.8;

/// No estimate is trusted to leave less of the time in which a run is busy.
const LEAST_LEFT: f64 = 0.01;

/// A what-if speed-up of the whole program.
pub struct Prospect {
    pub speedup: f64,
    /// The fewest that give 80 % of its gain.
    pub loops: usize,
}

/// The findings at one loop or function, or one of the whole run.
pub struct Stage<'a> {
    /// The largest of them.
    pub finding: &'a Finding,
    pub gain_s: f64,
    /// With this stage and all before it.
    pub speedup: f64,
}

impl Advice {
    /// The profile's, in which the cycles that hot loops are known to wait for their data count as memory.
    pub fn wall_clock(&self, profile: &Profile) -> WallClock {
        let stalled_s = |(&(function, index), analysis): (&LoopKey, &LoopAnalysis)| {
            Some(
                analysis.account.as_ref()?.share(&Cause::MISSES)
                    * profile.functions[function].loops[index].metrics.exclusive_wall_s,
            )
        };
        let mut times = profile.wall_clock;
        let moved_s = self.loops.iter().filter_map(stalled_s).sum::<f64>().min(times[Activity::Computing as usize]);
        times[Activity::Computing as usize] -= moved_s;
        times[Activity::Memory as usize] += moved_s;
        times
    }

    /// Largest gain first.
    pub fn stages(&self, profile: &Profile) -> Vec<Stage<'_>> {
        let mut stages: Vec<Stage> = Vec::new();
        for finding in &self.findings {
            let Some(gain_s) = finding.gain_s else { continue };
            let place = |finding: &Finding| finding.function.map(|function| (function, finding.in_loop));
            match stages.iter_mut().find(|stage| place(finding).is_some() && place(stage.finding) == place(finding)) {
                Some(stage) => stage.gain_s += gain_s,
                None => stages.push(Stage { finding, gain_s, speedup: 1.0 }),
            }
        }
        stages.sort_by_cached_key(|stage| Reverse(OrderedFloat(stage.gain_s)));
        let mut gain_s = 0.0;
        for stage in &mut stages {
            gain_s += stage.gain_s;
            stage.speedup = speedup(profile, profile.wall_s, gain_s);
        }
        stages
    }

    /// `None` if no loop has a bound.
    pub fn prospect(&self, profile: &Profile, scenario: fn(&WhatIf) -> Option<f64>) -> Option<Prospect> {
        let saved_s = |(&(function, index), analysis): (_, &LoopAnalysis)| {
            let speedup = scenario(&analysis.bound.as_ref()?.what_if).unwrap_or(1.0);
            Some(profile.metrics((function, Some(index))).exclusive_wall_s * (1.0 - 1.0 / speedup))
        };
        let mut savings: Vec<f64> = self.loops.iter().filter_map(saved_s).collect();
        savings.sort_by_cached_key(|&saving| Reverse(OrderedFloat(saving)));
        let total: f64 = savings.iter().sum();
        let before = savings.iter().scan(0.0, |sum, saving| Some(std::mem::replace(sum, *sum + saving)));
        let loops = before.take_while(|&sum| sum < MOST_OF_THE_GAIN * total).count();
        (!savings.is_empty()).then(|| Prospect { speedup: speedup(profile, profile.undisturbed_s(), total), loops })
    }

    /// Of the hot loops' own time, the share that has a cause. `None` without counts.
    pub fn explained_pct(&self, profile: &Profile) -> Option<f64> {
        let accounts = self.loops.iter().filter_map(|(&(function, index), analysis)| {
            Some((profile.metrics((function, Some(index))).exclusive_wall_s, analysis.account.as_ref()?.cause))
        });
        let (all_s, known_s) = accounts.fold((0.0, 0.0), |(all_s, known_s), (own_s, cause)| {
            (all_s + own_s, known_s + if cause == Cause::Unknown { 0.0 } else { own_s })
        });
        (all_s > 0.0).then(|| 100.0 * known_s / all_s)
    }

    /// Of the hot loops' own time, the share that no finding is about.
    pub fn without_findings_pct(&self, profile: &Profile) -> Option<f64> {
        let (mut all_s, mut without_s) = (0.0, 0.0);
        for row in self.loops.keys().map(|&(function, index)| (function, Some(index))) {
            let is_about = |finding: &Finding| {
                (finding.function, finding.in_loop) == (Some(row.0), row.1) && finding.rule != "compiler-flags"
                    || finding.gain_s.is_some() && finding.covers.contains(&row)
            };
            let own_s = profile.metrics(row).exclusive_wall_s;
            all_s += own_s;
            without_s += if self.findings.iter().any(is_about) { 0.0 } else { own_s };
        }
        (all_s > 0.0).then(|| 100.0 * without_s / all_s)
    }

    /// Over the hot loops that have streams, by their coverage.
    pub fn array_efficiency_pct(&self, profile: &Profile) -> Option<f64> {
        let known = self
            .with_coverage(profile)
            .filter_map(|(share, analysis)| Some((share, analysis.anatomy.array_efficiency_pct?)));
        let (coverage, sum) = known.fold((0.0, 0.0), |(all, sum), (share, pct)| (all + share, sum + share * pct));
        (coverage > 0.0).then(|| sum / coverage)
    }

    /// Exclusive, from 0 to 1.
    fn with_coverage<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = (f64, &'a LoopAnalysis)> {
        let coverage = |(function, index)| profile.metrics((function, Some(index))).exclusive_coverage_pct / 100.0;
        self.loops.iter().map(move |(&key, analysis)| (coverage(key), analysis))
    }
}

/// No gain comes out of idle time.
fn speedup(profile: &Profile, whole_s: f64, gain_s: f64) -> f64 {
    whole_s / (whole_s - gain_s.min((1.0 - LEAST_LEFT) * (profile.wall_s - profile.idle_s)))
}
