//! Why each hot loop is slow, what to change, and what that would gain. Knows nothing of formats.
//!
//! `docs/findings.md` lists the rules and defines the loop metrics.

mod finding;
mod model;
mod rules;
mod toolchain;

use std::collections::BTreeMap;

pub use finding::{Finding, LoopKey};
pub use model::LoopAnalysis;

use crate::profile::Profile;

#[derive(Debug, Default)]
pub struct Advice {
    /// The hot loops.
    pub loops: BTreeMap<LoopKey, LoopAnalysis>,
    /// Largest gain first, and then those without an estimate, by the time of their code.
    pub findings: Vec<Finding>,
}

impl Advice {
    /// It may call `llvm-mca`, so a command does this once for a profile.
    pub fn of(profile: &Profile) -> Self {
        let loops = BTreeMap::new();
        let mut findings: Vec<Finding> = rules::OF_THE_RUN.iter().flat_map(|rule| rule(profile, &loops)).collect();
        finding::rank(&mut findings, profile);
        Self { loops, findings }
    }
}
