//! Why each hot loop is slow, what to change, and what that would gain. Knows nothing of formats.
//!
//! `docs/findings.md` lists the rules and defines the loop metrics.

mod anatomy;
mod cost;
mod finding;
mod loops;
mod mca;
mod model;
mod pace;
mod rules;
mod target;
mod toolchain;

use std::collections::BTreeMap;

pub use finding::{Finding, LoopKey};
pub use loops::without_a_run;
pub use mca::find as llvm_mca;
pub use model::{Anatomy, Bound, ChainKind, LoopAnalysis, Pace, Role, Stride};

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
        let (loops, mut findings) = loops::of_run(profile);
        findings.extend(rules::OF_THE_RUN.iter().flat_map(|rule| rule(profile, &loops)));
        finding::rank(&mut findings, profile);
        Self { loops, findings }
    }
}
