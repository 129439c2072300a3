//! Why each hot loop is slow, what to change, and what that would gain. Knows nothing of formats.
//!
//! `docs/findings.md` lists the rules and defines the loop metrics.

mod anatomy;
mod cost;
mod finding;
mod loops;
mod mca;
mod model;
mod outlook;
mod pace;
mod rules;
mod target;
mod toolchain;
mod traffic;

use std::collections::BTreeMap;

pub use anatomy::Survey;
pub use finding::{Finding, LoopKey};
pub use loops::anatomy_of;
pub use mca::{NoBounds, find as llvm_mca};
#[cfg(test)]
pub use model::Chain;
pub use model::{Anatomy, Bound, ChainKind, Limit, LoopAnalysis, Pace, Role, Stride, WhatIf};

use crate::profile::{Loop, Profile};

#[derive(Debug, Default)]
pub struct Advice {
    /// The hot loops.
    pub loops: BTreeMap<LoopKey, LoopAnalysis>,
    /// Largest gain first, and then those without an estimate, by the time of their code.
    pub findings: Vec<Finding>,
    pub no_bounds: Option<NoBounds>,
    /// The keys of `loops`, by the loops' ids.
    keys: BTreeMap<usize, LoopKey>,
}

impl Advice {
    /// It may call `llvm-mca`, so a command does this once for a profile.
    pub fn of(profile: &Profile) -> Self {
        let (loops, mut findings, no_bounds) = loops::of_run(profile);
        findings.extend(rules::of_run(profile, &loops));
        finding::rank(&mut findings, profile);
        let keys = loops.keys().map(|&key| (profile.functions[key.0].loops[key.1].id, key)).collect();
        Self { loops, findings, no_bounds, keys }
    }

    pub fn analysis(&self, found: &Loop) -> Option<&LoopAnalysis> {
        self.loops.get(self.keys.get(&found.id)?)
    }
}
