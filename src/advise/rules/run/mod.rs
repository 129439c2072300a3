//! The rules that look at the whole run: its threads, its runtimes and its build.

mod blocked;
mod compiler_flags;
mod imbalance;
mod interpreted;
mod memory_management;
mod runtime_overhead;
mod serial_code;
mod shares;
mod subnormals;
mod team;
mod thread_placement;
mod unoptimised;

use std::collections::BTreeMap;

pub use unoptimised::is_unoptimised;

use self::shares::Nest;
use super::FEWEST_SAMPLES;
use super::table::{Rule, resolve};
use crate::advise::Finding;
use crate::advise::finding::Lines;
use crate::anatomy::{LoopAnalysis, LoopKey};
use crate::binary::SourceLine;
use crate::profile::{Frame, Profile, RowId};

/// A smaller gain, as a share of the wall time, is not worth a finding.
const LEAST_GAIN: f64 = 0.02;

type NestRule = Rule<fn(&Profile, &Nest) -> Option<Finding>>;
type RunRule = Rule<fn(&Profile, &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding>>;

/// Asked about each loop nest of a program with several threads or ranks.
const NEST_RULES: &[NestRule] = &[
    NestRule::new("serial-code", serial_code::judge, &[], &[]),
    NestRule::new("imbalance", imbalance::judge, &[], &["serial-code"]),
];

/// Asked once.
const RUN_RULES: &[RunRule] = &[
    RunRule::new("runtime-overhead", |profile, _| Vec::from_iter(runtime_overhead::judge(profile)), &[], &[]),
    RunRule::new("thread-placement", |profile, _| Vec::from_iter(thread_placement::judge(profile)), &[], &[]),
    RunRule::new("blocked", |profile, _| blocked::judge(profile), &[], &[]),
    RunRule::new("page-faults", |profile, _| Vec::from_iter(memory_management::judge_faults(profile)), &[], &[]),
    RunRule::new("allocations", |profile, _| Vec::from_iter(memory_management::judge_allocator(profile)), &[], &[]),
    RunRule::new("interpreted", |profile, _| interpreted::judge(profile), &[], &[]),
    RunRule::new("subnormals", subnormals::judge, &[], &[]),
    RunRule::new("compiler-flags", compiler_flags::judge, &[], &[]),
];

pub fn of_run(profile: &Profile, loops: &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding> {
    let teams = team::all(profile);
    let mut answers = Vec::new();
    for nest in shares::of(profile, &teams) {
        answers.extend(resolve(NEST_RULES, |rule| (rule.judge)(profile, &nest)));
    }
    let ask = |rule: &RunRule| Some((rule.judge)(profile, loops)).filter(|findings| !findings.is_empty());
    for (rule, findings) in resolve(RUN_RULES, ask) {
        answers.extend(findings.into_iter().map(|finding| (rule, finding)));
    }
    answers.into_iter().map(|(rule, finding)| Finding { rule, ..finding }).collect()
}

fn matters(profile: &Profile, wall_s: f64, least_share: f64) -> bool {
    wall_s >= least_share * profile.undisturbed_s() && wall_s * profile.rate_hz() >= FEWEST_SAMPLES
}

/// As "1.25 s (40 % of the run)".
fn of_the_run(profile: &Profile, wall_s: f64) -> String {
    format!("{wall_s:.2} s ({:.0} % of the run)", 100.0 * wall_s / profile.wall_s)
}

/// A function, and each of its loops.
fn parts_of(profile: &Profile, function: usize) -> impl Iterator<Item = RowId> + use<> {
    [None].into_iter().chain((0..profile.functions[function].loops.len()).map(Some)).map(move |index| (function, index))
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
    fn at(profile: &Profile, (function, index): RowId) -> Self {
        let lines = || profile.functions[function].declaration().map(Lines::from);
        match index {
            Some(index) => Self::at_loop(profile, (function, index)),
            None => Self { function: Some(function), lines: lines(), ..Self::default() },
        }
    }
}

#[test]
fn rules_yield_only_to_rules_of_their_table_and_never_in_a_circle() {
    assert_eq!((super::table::mistake_in(NEST_RULES), super::table::mistake_in(RUN_RULES)), (None, None));
}
