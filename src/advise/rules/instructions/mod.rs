//! The rules that judge one hot loop by its instructions.

mod atomic_updates;
mod call_in_loop;
mod callees;
mod conversions;
mod dependency_chain;
mod expensive_math;
mod hot_loop;
mod indirect_access;
mod memory_bound;
mod narrow_vectors;
mod not_vectorized;
mod register_spills;
mod remedies;
mod short_trip_count;
mod strided_access;

use self::hot_loop::Need::{self, Innermost, NoCalls, NotMemoryBound};
use self::hot_loop::{Diagnosis, HotLoop};
use super::table::{Rule, resolve};
use crate::advise::Finding;
use crate::anatomy::HotLoops;
use crate::profile::Profile;

type LoopRule = Rule<fn(&HotLoop) -> Option<Diagnosis>, Need>;

/// Each line has a rule's name, its function, what it needs of the loop, and the rules that it yields to.
#[rustfmt::skip]
const RULES: &[LoopRule] = &[
    // Beside these nothing else matters. Their loop may hold another, which tries again.
    LoopRule::new("atomic-updates", atomic_updates::judge, &[], &[]).overriding_all(),
    // Vectors are the cure of a reduction's dependency chain too.
    LoopRule::new("not-vectorized", not_vectorized::judge, &[Innermost, NoCalls, NotMemoryBound], &["short-trip-count", "dependency-chain"]),
    LoopRule::new("narrow-vectors", narrow_vectors::judge, &[Innermost, NoCalls, NotMemoryBound], &["short-trip-count"]),
    LoopRule::new("strided-access", strided_access::judge, &[Innermost, NoCalls], &[]),
    LoopRule::new("indirect-access", indirect_access::judge, &[Innermost, NoCalls], &[]),
    LoopRule::new("dependency-chain", dependency_chain::judge, &[Innermost, NoCalls, NotMemoryBound], &["short-trip-count"]),
    LoopRule::new("expensive-math", expensive_math::judge_avoidable, &[Innermost, NoCalls, NotMemoryBound], &[]),
    // Where a chain limits the loop, the divider is mostly idle.
    LoopRule::new("expensive-math", expensive_math::judge_unavoidable, &[Innermost, NoCalls, NotMemoryBound], &["dependency-chain"]),
    LoopRule::new("conversions", conversions::judge, &[Innermost, NoCalls, NotMemoryBound], &[]),
    LoopRule::new("call-in-loop", call_in_loop::judge, &[Innermost], &[]),
    LoopRule::new("register-spills", register_spills::judge, &[Innermost, NoCalls, NotMemoryBound], &[]),
    LoopRule::new("short-trip-count", short_trip_count::judge, &[Innermost, NoCalls], &[]),
    // Cache lines that are fetched for nothing are the cause then.
    LoopRule::new("memory-bound", memory_bound::judge, &[Innermost], &["strided-access"]),
];

pub fn of_loops(profile: &Profile, all: &HotLoops) -> Vec<Finding> {
    let mut findings = Vec::new();
    for hot in all.loops.iter().filter_map(|measured| HotLoop::new(profile, all, measured)) {
        of_loop(&hot).into_iter().for_each(|finding| add(&mut findings, finding));
    }
    findings
}

fn of_loop(hot: &HotLoop) -> Vec<Finding> {
    if !hot.deserves_advice() {
        return Vec::new();
    }
    let ask = |rule: &LoopRule| rule.needs.iter().all(|&need| hot.meets(need)).then(|| (rule.judge)(hot)).flatten();
    resolve(RULES, ask).into_iter().map(|(name, diagnosis)| hot.finding(name, diagnosis)).collect()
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

#[cfg(test)]
pub fn loop_rules() -> impl Iterator<Item = &'static str> {
    RULES.iter().map(|rule| rule.name)
}

#[test]
fn rules_yield_only_to_rules_of_the_table_and_never_in_a_circle() {
    assert_eq!(super::table::mistake_in(RULES), None);
}
