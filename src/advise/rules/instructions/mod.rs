//! The rules that judge one hot loop by its instructions.

mod atomic_updates;
mod call_in_loop;
mod callees;
mod case;
mod conversions;
mod dependency_chain;
mod expensive_math;
mod indirect_access;
mod memory_bound;
mod narrow_vectors;
mod not_vectorized;
mod register_spills;
mod remedies;
mod short_trip_count;
mod strided_access;

pub use case::Case;

use self::case::Diagnosis;
use crate::advise::Finding;

type Rule = fn(&Case) -> Option<Diagnosis>;

const RULES: [(&str, Rule); 11] = [
    ("not-vectorized", not_vectorized::judge),
    ("narrow-vectors", narrow_vectors::judge),
    ("strided-access", strided_access::judge),
    ("indirect-access", indirect_access::judge),
    ("dependency-chain", dependency_chain::judge),
    ("expensive-math", expensive_math::judge),
    ("conversions", conversions::judge),
    ("call-in-loop", call_in_loop::judge),
    ("register-spills", register_spills::judge),
    ("short-trip-count", short_trip_count::judge),
    ("memory-bound", memory_bound::judge),
];

pub fn of_loop(case: &Case) -> Vec<Finding> {
    if !case.deserves_advice() {
        return Vec::new();
    }
    // Beside these nothing else matters. Their loop may hold another, which tries again.
    if let Some(diagnosis) = atomic_updates::judge(case) {
        return vec![case.finding("atomic-updates", diagnosis)];
    }
    let rules = if case.body().is_simple { &RULES[..] } else { &[] };
    rules.iter().filter_map(|(name, rule)| Some(case.finding(name, rule(case)?))).collect()
}
