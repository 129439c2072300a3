//! The rules that look at the whole run: its threads, its runtimes and its build.

mod compiler_flags;
mod imbalance;
mod runtime_overhead;
mod serial_code;
mod shares;
mod subnormals;
mod team;
mod thread_placement;
mod unoptimised;

use std::collections::BTreeMap;

pub use unoptimised::is_unoptimised;

use super::FEWEST_SAMPLES;
use crate::advise::finding::{Lines, undisturbed_s};
use crate::advise::{Finding, LoopAnalysis, LoopKey};
use crate::binary::SourceLine;
use crate::profile::{Frame, Part, Profile};

/// A smaller gain, as a share of the wall time, is not worth a finding.
const LEAST_GAIN: f64 = 0.02;

pub fn of_run(profile: &Profile, loops: &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding> {
    let teams = team::all(profile);
    let mut findings = Vec::new();
    for nest in shares::of(profile, &teams) {
        findings.extend(serial_code::judge(profile, &nest).or_else(|| imbalance::judge(profile, &nest)));
    }
    findings.extend(runtime_overhead::judge(profile));
    findings.extend(thread_placement::judge(profile));
    findings.extend(subnormals::judge(profile, loops));
    findings.extend(compiler_flags::judge(profile, loops));
    findings
}

fn matters(profile: &Profile, wall_s: f64, least_share: f64) -> bool {
    wall_s >= least_share * undisturbed_s(profile) && wall_s * profile.rate_hz() >= FEWEST_SAMPLES
}

/// As "1.25 s (40 % of the run)".
fn of_the_run(profile: &Profile, wall_s: f64) -> String {
    format!("{wall_s:.2} s ({:.0} % of the run)", 100.0 * wall_s / profile.wall_s)
}

/// A function, and each of its loops.
fn parts_of(profile: &Profile, function: usize) -> impl Iterator<Item = Part> + use<> {
    [None].into_iter().chain((0..profile.functions[function].loops.len()).map(Some)).map(move |own| (function, own))
}

/// A frame, and those that led to it.
fn stack<'a>(profile: &'a Profile, frame: &'a Frame) -> impl Iterator<Item = &'a Frame> {
    std::iter::successors(Some(frame), |frame| Some(&profile.calls.frames[frame.parent?]))
}

impl From<SourceLine> for Lines {
    fn from(at: SourceLine) -> Self {
        Self { file: at.file, first: at.line, last: at.line }
    }
}

impl Finding {
    /// At a loop, or at a function's declaration.
    fn at(rule: &'static str, profile: &Profile, (function, index): Part) -> Self {
        let lines = || profile.functions[function].declaration().map(Lines::from);
        match index {
            Some(index) => Self::at_loop(rule, profile, (function, index)),
            None => Self { rule, function: Some(function), lines: lines(), ..Self::default() },
        }
    }
}
