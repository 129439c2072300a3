//! The analysis of a run's hot loops.

use std::collections::BTreeMap;

use super::anatomy::{self, Dissection, Usage};
use super::finding::undisturbed_s;
use super::model::{Anatomy, LoopAnalysis, WhatIf};
use super::rules::{self, Case};
use super::target::Target;
use super::{Finding, LoopKey, mca, pace};
use crate::profile::{Function, LoopShape, Profile};
use crate::store::FunctionCounts;

const MOST_LOOPS: usize = 50;

/// Of the wall time, for a loop less its nested loops.
const LEAST_SHARE: f64 = 0.001;

pub fn of_run(profile: &Profile) -> (BTreeMap<LoopKey, LoopAnalysis>, Vec<Finding>, Option<mca::NoBounds>) {
    let mut hot = profile.hot_loops();
    hot.truncate(MOST_LOOPS);
    let least_s = LEAST_SHARE * undisturbed_s(profile);
    hot.retain(|&(f, l)| profile.functions[f].loops[l].metrics.exclusive_wall_s >= least_s);
    let mut functions: BTreeMap<usize, Vec<Option<Dissection>>> = BTreeMap::new();
    for &(number, _) in &hot {
        let is_hot = |index| hot.contains(&(number, index));
        functions.entry(number).or_insert_with(|| dissect(profile, &profile.functions[number], is_hot));
    }
    let dissected = |&(f, l): &LoopKey| {
        let structure = profile.functions[f].structure.as_ref()?;
        Some(((f, l), (structure, functions[&f].get(l)?.as_ref()?)))
    };
    let (keys, dissections): (Vec<LoopKey>, Vec<_>) = hot.iter().filter_map(dissected).unzip();
    let Some((first, _)) = dissections.first() else { return Default::default() };
    let target = Target::of(first.arch, profile.run);
    let bounds = mca::bounds(&dissections, &profile.run.recording.host.machine, &target);

    let (mut loops, mut findings) = (BTreeMap::new(), Vec::new());
    for (at, (&key, &(structure, found))) in keys.iter().zip(&dissections).enumerate() {
        let (function, mut bound) = (&profile.functions[key.0], bounds.loops.get(at).cloned().flatten());
        let timing = pace::of(profile, (function, key.1), found, bound.as_ref());
        bound.take_if(|_| timing.is_some_and(|timing| timing.refutes_bound));
        if let Some((bound, timing)) = bound.as_mut().zip(timing) {
            bound.what_if = bound.what_if.at_most(timing.headroom());
        }
        let versions = &functions[&key.0];
        let case = Case { profile, key, function, structure, found, versions, target, timing };
        rules::of_loop(&case).into_iter().for_each(|finding| add(&mut findings, finding));
        loops.insert(key, LoopAnalysis { anatomy: found.anatomy.clone(), bound, pace: timing.map(|own| own.pace) });
    }
    (loops, findings, bounds.missing)
}

/// Of one loop of a run. It calls no other program.
pub fn anatomy_of(profile: &Profile, (function, index): LoopKey) -> Option<Anatomy> {
    let mut loops = dissect(profile, &profile.functions[function], |other| other == index);
    Some(loops.get_mut(index)?.take()?.anatomy)
}

/// Copies of a source loop in one function, as from unrolling the loop around it, share the hottest one's finding.
fn add(findings: &mut Vec<Finding>, new: Finding) {
    let is_same = |old: &&mut Finding| {
        new.lines.is_some() && (old.function, &old.lines, &old.message) == (new.function, &new.lines, &new.message)
    };
    let Some(old) = findings.iter_mut().find(is_same) else { return findings.push(new) };
    old.gain_s = old.gain_s.map(|gain_s| gain_s + new.gain_s.unwrap_or(0.0));
    let keys = [old.loop_key().filter(|_| old.covers.is_empty()), new.loop_key()];
    old.covers.extend(keys.into_iter().flatten().map(|(function, index)| (function, Some(index))));
}

/// The hot loops, and the siblings that may be other versions of them.
fn dissect(profile: &Profile, function: &Function, is_hot: impl Fn(usize) -> bool) -> Vec<Option<Dissection>> {
    let Some(structure) = &function.structure else { return Vec::new() };
    let shapes: Vec<&LoopShape> = function.loops.iter().map(|found| &found.shape).collect();
    let parents: Vec<_> = (0..shapes.len()).filter(|&index| is_hot(index)).map(|index| shapes[index].parent).collect();
    let run = profile.run;
    let module =
        function.module.and_then(|own| run.recording.modules.iter().position(|known| std::ptr::eq(known, own)));
    let counts = run
        .counts
        .as_ref()
        .zip(module)
        .and_then(|(all, module)| all.function(module as u32, structure.code.code.entry));
    let executions = match counts {
        Some(FunctionCounts::Counted(counted)) => {
            Some(|at: usize| counted.at(structure.graph.instructions[at].address) as f64)
        }
        _ => None,
    };
    let usage = Usage {
        time_s: &|at| function.instruction_times.get(&at).copied().unwrap_or(0.0),
        executions: executions.as_ref().map(|own| own as _),
    };
    let is_wanted = |index: usize| parents.contains(&shapes[index].parent);
    anatomy::dissect(structure, &shapes, Target::of(structure.arch, run), usage, is_wanted)
}

impl WhatIf {
    fn at_most(self, most: f64) -> Self {
        Self {
            no_scalar_integer: self.no_scalar_integer.min(most),
            float_vectorized: self.float_vectorized.min(most),
            fully_vectorized: self.fully_vectorized.min(most),
            // It does without the loads and stores.
            float_only: self.float_only,
        }
    }
}
