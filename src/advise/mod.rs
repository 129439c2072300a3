//! Why each hot loop is slow, what to change, and what that would gain. Knows nothing of formats.
//!
//! `docs/findings.md` lists the rules.

mod architectures;
mod finding;
mod outlook;
mod rules;
mod toolchain;
mod trust;

use std::collections::BTreeMap;
use std::path::Path;

pub use architectures::this_cpu_flag;
pub use finding::Finding;
#[cfg(test)]
pub use rules::loop_rules;
pub use trust::Trust;

use crate::anatomy::{HotLoops, LoopAnalysis, LoopKey, NoBounds, llvm_mca};
use crate::profile::{Loop, Profile};

#[derive(Debug, Default)]
pub struct Advice {
    /// The hot loops.
    pub loops: BTreeMap<LoopKey, LoopAnalysis>,
    /// Largest gain first. One without an estimate ranks by the time at stake.
    pub findings: Vec<Finding>,
    pub no_bounds: Option<NoBounds>,
    /// The keys of `loops`, by the loops' ids.
    keys: BTreeMap<usize, LoopKey>,
}

impl Advice {
    /// It may call `llvm-mca`, so a command does this once for a profile.
    pub fn of(profile: &Profile) -> Self {
        Self::with_llvm_mca(profile, llvm_mca().as_deref())
    }

    /// Without that program, no loop has a bound.
    pub fn with_llvm_mca(profile: &Profile, llvm_mca: Option<&Path>) -> Self {
        let hot = HotLoops::of(profile, llvm_mca);
        let mut findings = rules::of_loops(profile, &hot);
        let sampled = hot
            .loops
            .into_iter()
            .filter(|measured| profile.metrics((measured.key.0, Some(measured.key.1))).cpu_s > 0.0);
        let loops: BTreeMap<_, _> = sampled.map(|measured| (measured.key, measured.analysis)).collect();
        findings.extend(rules::of_run(profile, &loops));
        finding::rank(&mut findings, profile);
        let keys = loops.keys().map(|&key| (profile.function(key.0).loops[key.1].id, key)).collect();
        Self { loops, findings, no_bounds: hot.no_bounds, keys }
    }

    pub fn analysis(&self, found: &Loop) -> Option<&LoopAnalysis> {
        self.loops.get(self.keys.get(&found.id)?)
    }
}
