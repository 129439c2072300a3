//! The analysis of a run's hot loops.

use std::collections::BTreeMap;
use std::path::Path;

use super::account::Account;
use super::body::InstructionProfile;
use super::claims::Facts;
use super::loop_code::{self, LoopCode};
use super::mca::{self, NoBounds};
use super::model::{Anatomy, Bound, LoopAnalysis, WhatIf};
use super::observed::Observed;
use super::pace::{self, Roofs, Timing};
use super::target::Target;
use crate::profile::{Function, LoopShape, Metrics, Profile};
use crate::store::FunctionCounts;

const MOST_LOOPS: usize = 50;

/// Of the wall time, for a loop with its callees and less its nested loops.
const LEAST_SHARE: f64 = 0.001;

/// With fewer, the cycles of an iteration are uncertain by more than a third.
const FEWEST_SAMPLES: f64 = 10.0;

/// The index of a [`Profile::function`], and one into its loops.
pub type LoopKey = (usize, usize);

#[derive(Default)]
pub struct HotLoops {
    /// Hottest first.
    pub loops: Vec<MeasuredLoop>,
    /// By function, and then by the index of its loops. Only the hot loops and their siblings are there.
    pub code: BTreeMap<usize, Vec<Option<LoopCode>>>,
    pub no_bounds: Option<NoBounds>,
}

pub struct MeasuredLoop {
    pub key: LoopKey,
    pub analysis: LoopAnalysis,
    /// `None` without counts.
    pub timing: Option<Timing>,
    pub roofs: Roofs,
}

impl MeasuredLoop {
    fn of(profile: &Profile, key: LoopKey, code: &LoopCode, mut bound: Option<Bound>) -> Self {
        let (function, index) = (profile.function(key.0), key.1);
        let roofs = Roofs::of(profile, &function.loops[index].metrics);
        let mut timing = pace::of(profile, (function, index), code, bound.as_ref(), &roofs);
        bound.take_if(|_| timing.is_some_and(|timing| timing.refutes_bound));
        let observed = Observed::of(function, index, code);
        let facts =
            Facts { function, index, code, bound: bound.as_ref(), timing, observed: observed.as_ref(), roofs: &roofs };
        let account = own_iteration_s(profile, key).map(|seconds| facts.account(roofs.cycles_in(seconds)));
        if let Some((observed, account)) = observed.as_ref().zip(account.as_ref()) {
            timing = timing.map(|timing| timing.corrected(observed, account, &roofs));
        }
        if let Some(bound) = &mut bound {
            bound.what_if = bound.what_if.held_to(account.as_ref());
        }
        let (anatomy, pace) = (code.anatomy.clone(), timing.map(|timing| timing.pace));
        Self { key, analysis: LoopAnalysis { anatomy, bound, pace, account, observed }, timing, roofs }
    }
}

/// The CPU time of an iteration, less that of nested loops. `None` without whole counts and enough samples.
fn own_iteration_s(profile: &Profile, (function, index): LoopKey) -> Option<f64> {
    let metrics = &profile.function(function).loops[index].metrics;
    let own_s = metrics.exclusive_coverage_pct / 100.0 * profile.cpu_s;
    let trips = metrics.trips.filter(|_| metrics.work.as_ref().is_some_and(|work| !work.partial))?;
    let samples = metrics.samples as f64 * own_s / metrics.cpu_s;
    (samples >= FEWEST_SAMPLES && trips.iterations > 0.0).then(|| own_s / trips.iterations)
}

impl HotLoops {
    /// Without `llvm_mca`, no loop has a bound.
    pub fn of(profile: &Profile, llvm_mca: Option<&Path>) -> Self {
        let mut hot = profile.hot_loops();
        hot.extend(profile.unsampled_callers());
        let least_s = LEAST_SHARE * profile.undisturbed_s();
        let is_hot =
            |metrics: &Metrics| metrics.exclusive_wall_s + profile.called_wall_s(metrics).unwrap_or(0.0) >= least_s;
        hot.retain(|&(f, l)| is_hot(profile.metrics((f, Some(l)))));
        hot.truncate(MOST_LOOPS);
        let mut functions: BTreeMap<usize, Vec<Option<LoopCode>>> = BTreeMap::new();
        for &(number, _) in &hot {
            let is_hot = |index| hot.contains(&(number, index));
            functions.entry(number).or_insert_with(|| analyse(profile, profile.function(number), is_hot));
        }
        let analysed = |&(f, l): &LoopKey| {
            let structure = profile.function(f).structure.as_ref()?;
            Some(((f, l), (structure, functions[&f].get(l)?.as_ref()?)))
        };
        let (keys, codes): (Vec<LoopKey>, Vec<_>) = hot.iter().filter_map(analysed).unzip();
        let Some((first, _)) = codes.first() else { return Self::default() };
        let target = Target::of(first.arch, profile.run);
        let bounds = mca::bounds(llvm_mca, &codes, &profile.run.recording.host.machine, &target);

        let measured = |(at, (&key, &(_, code))): (usize, (&LoopKey, &(_, &LoopCode)))| {
            MeasuredLoop::of(profile, key, code, bounds.loops.get(at).cloned().flatten())
        };
        let loops = keys.iter().zip(&codes).enumerate().map(measured).collect();
        Self { loops, code: functions, no_bounds: bounds.missing }
    }
}

/// Of one loop of a run. It calls no other program.
pub fn anatomy_of(profile: &Profile, (function, index): LoopKey) -> Option<Anatomy> {
    let mut loops = analyse(profile, profile.function(function), |other| other == index);
    Some(loops.get_mut(index)?.take()?.anatomy)
}

/// The hot loops, and the siblings that may be other versions of them.
fn analyse(profile: &Profile, function: &Function, is_hot: impl Fn(usize) -> bool) -> Vec<Option<LoopCode>> {
    let Some(structure) = &function.structure else { return Vec::new() };
    let shapes: Vec<&LoopShape> = function.loops.iter().map(|row| &row.shape).collect();
    let parents: Vec<_> = (0..shapes.len()).filter(|&index| is_hot(index)).map(|index| shapes[index].parent).collect();
    let run = profile.run;
    let counts = run
        .counts
        .as_ref()
        .zip(function.module_id)
        .and_then(|(all, module)| all.function(module, structure.code.code.entry));
    let executions = match counts {
        Some(FunctionCounts::Counted(counted)) => {
            Some(|at: usize| counted.at(structure.graph.instructions[at].address) as f64)
        }
        _ => None,
    };
    let observed = InstructionProfile {
        time_s: &|at| function.instruction_times.get(&at).copied().unwrap_or(0.0),
        executions: executions.as_ref().map(|executions| executions as _),
    };
    let is_wanted = |index: usize| parents.contains(&shapes[index].parent);
    let mut loops = loop_code::analyse(structure, &shapes, Target::of(structure.arch, run), observed, is_wanted);
    if let Some(traced) = &function.traced {
        loops.iter_mut().flatten().for_each(|code| code.correct_by(structure, traced));
    }
    loops
}

impl WhatIf {
    /// A faster core shortens only the core's part of the measured time.
    fn held_to(self, account: Option<&Account>) -> Self {
        let held = |speed_up: f64| account.map_or(speed_up, |account| 1.0 / (1.0 - account.saving_by_core(speed_up)));
        Self {
            no_scalar_integer: held(self.no_scalar_integer),
            float_vectorized: held(self.float_vectorized),
            fully_vectorized: held(self.fully_vectorized),
            // It does without the loads and stores.
            float_only: self.float_only,
        }
    }
}
