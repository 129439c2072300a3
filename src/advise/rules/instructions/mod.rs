//! The rules that judge one hot loop, by its instructions and by what a trace saw them do.

mod atomic_updates;
mod branch_mispredictions;
mod cache_conflicts;
mod cache_misses;
mod call_in_loop;
mod callees;
mod carried_dependence;
mod conversions;
mod data;
mod dependency_chain;
mod expensive_math;
mod false_sharing;
mod gains;
mod hot_loop;
mod indirect_access;
mod memory_bound;
mod narrow_vectors;
mod not_vectorized;
mod register_spills;
mod remedies;
mod short_trip_count;
mod stride_cure;
mod strided_access;
mod traced_strides;

use self::hot_loop::Need::{self, CoreMatters, Innermost, NoCalls};
use self::hot_loop::{Diagnosis, HotLoop};
use super::table::{Rule, resolve};
use crate::advise::Finding;
use crate::anatomy::HotLoops;
use crate::profile::Profile;

const MANY_ALIKE: usize = 4;

/// Of the wall time.
const MINOR_SHARE: f64 = 0.1;

type LoopRule = Rule<fn(&HotLoop) -> Option<Diagnosis>, Need>;

/// Each line has a rule's name, its function, what it needs of the loop, and the rules that it yields to.
#[rustfmt::skip]
const RULES: &[LoopRule] = &[
    // Beside these nothing else matters. Their loop may hold another, which tries again.
    LoopRule::new("atomic-updates", atomic_updates::judge, &[], &[]).overriding_all(),
    LoopRule::new("false-sharing", false_sharing::judge, &[], &[]),
    LoopRule::new("branch-mispredictions", branch_mispredictions::judge, &[], &[]),
    LoopRule::new("cache-misses", cache_misses::judge_unforeseen, &[], &["strided-access"]),
    LoopRule::new("cache-misses", cache_misses::judge_refetched, &[Innermost, NoCalls], &["strided-access"]),
    // A loop that no longer runs down a column has no conflicts either.
    LoopRule::new("cache-conflicts", cache_conflicts::judge, &[], &["strided-access"]),
    LoopRule::new("carried-dependence", carried_dependence::judge, &[Innermost, NoCalls, CoreMatters], &["short-trip-count", "dependency-chain", "strided-access"]),
    // Vectors are the cure of a reduction's dependency chain too, and so is swapping a column's loops.
    LoopRule::new("not-vectorized", not_vectorized::judge, &[Innermost, NoCalls, CoreMatters], &["short-trip-count", "dependency-chain"]),
    LoopRule::new("narrow-vectors", narrow_vectors::judge, &[Innermost, NoCalls, CoreMatters], &["short-trip-count"]),
    LoopRule::new("strided-access", strided_access::judge, &[Innermost, NoCalls], &[]),
    LoopRule::new("indirect-access", indirect_access::judge, &[Innermost, NoCalls], &["cache-misses"]),
    LoopRule::new("dependency-chain", dependency_chain::judge, &[Innermost, NoCalls, CoreMatters], &["short-trip-count", "strided-access"]),
    LoopRule::new("expensive-math", expensive_math::judge_avoidable, &[Innermost, NoCalls, CoreMatters], &[]),
    // Where a chain limits the loop, the divider is mostly idle.
    LoopRule::new("expensive-math", expensive_math::judge_unavoidable, &[Innermost, NoCalls, CoreMatters], &["dependency-chain"]),
    LoopRule::new("conversions", conversions::judge, &[Innermost, NoCalls, CoreMatters], &[]),
    LoopRule::new("call-in-loop", call_in_loop::judge, &[Innermost], &[]),
    LoopRule::new("register-spills", register_spills::judge, &[Innermost, NoCalls, CoreMatters], &[]),
    LoopRule::new("short-trip-count", short_trip_count::judge, &[Innermost, NoCalls], &[]),
    // Cache lines that are fetched for nothing are the cause then.
    LoopRule::new("memory-bound", memory_bound::judge, &[Innermost], &["strided-access", "cache-misses"]),
];

pub fn of_loops(profile: &Profile, all: &HotLoops) -> Vec<Finding> {
    let mut findings = Vec::new();
    for hot in all.loops.iter().filter_map(|measured| HotLoop::new(profile, all, measured)) {
        of_loop(&hot).into_iter().for_each(|finding| add(&mut findings, finding));
    }
    gather_alike(&mut findings, profile);
    findings
}

/// Where many minor loops get the same advice and no gain, the hottest one's finding stands for them all.
fn gather_alike(findings: &mut Vec<Finding>, profile: &Profile) {
    let is_minor = |finding: &Finding| {
        let wall_s = |(function, index)| profile.metrics((function, Some(index))).wall_s;
        finding.loop_key().is_some_and(|key| wall_s(key) < MINOR_SHARE * profile.undisturbed_s())
    };
    let is_alike = |first: &Finding, other: &Finding| {
        (first.rule, &first.message, &first.change) == (other.rule, &other.message, &other.change)
            && first.gain_s.or(other.gain_s).is_none()
            && is_minor(other)
    };
    let mut at = 0;
    while let Some(first) = findings.get(at).cloned() {
        at += 1;
        if findings[at..].iter().filter(|other| is_alike(&first, other)).count() + 1 >= MANY_ALIKE {
            let others = Vec::from_iter(findings.extract_if(at.., |other| is_alike(&first, other)));
            findings[at - 1].stand_for(&others, profile);
        }
    }
}

fn of_loop(hot: &HotLoop) -> Vec<Finding> {
    if !hot.deserves_advice() {
        return Vec::new();
    }
    let ask = |rule: &LoopRule| rule.needs.iter().all(|&need| hot.meets(need)).then(|| (rule.judge)(hot)).flatten();
    resolve(RULES, ask).into_iter().map(|(name, diagnosis)| hot.finding(name, diagnosis)).collect()
}

/// Copies of a source loop, as from inlining or from unrolling the loop around it, share the hottest one's finding.
/// Without lines, the loops of one function that get the same words are taken for such copies.
fn add(findings: &mut Vec<Finding>, new: Finding) {
    let is_same = |old: &&mut Finding| {
        (old.rule, &old.lines) == (new.rule, &new.lines)
            && match new.lines {
                Some(_) => old.message == new.message || old.change == new.change,
                None => (old.function, &old.message, &old.change) == (new.function, &new.message, &new.change),
            }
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
