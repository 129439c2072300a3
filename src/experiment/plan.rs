//! What an experiment is to run.

use super::variant::{Parallelism, Variant};
use crate::process::Program;
use crate::session::mpi::WrappedLaunch;
use crate::session::{Destination, RunOptions, Sampling};

pub struct Plan {
    /// Of the set.
    pub name: String,
    /// The first is the reference. Their names differ.
    pub variants: Vec<Variant>,
    pub repeats: usize,
    pub weak: bool,
    /// Whether a set of the same name in the destination is carried on, not refused.
    pub resumes: bool,
    pub destination: Destination,
    pub sampling: Sampling,
}

impl Plan {
    /// Of one variant.
    pub fn repeated(program: Program, repeats: usize, options: RunOptions) -> Self {
        let name = options.name_for(&program);
        let variants = vec![Variant::scaled(name.clone(), program, Parallelism::default())];
        let RunOptions { destination, sampling, .. } = options;
        Self { name, variants, repeats, weak: false, resumes: false, destination, sampling }
    }

    /// Refuses a launcher whose ranks could not be recorded.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let unreached = self
            .variants
            .iter()
            .filter(|variant| variant.job.is_none() && !WrappedLaunch::is_possible(&variant.program));
        unreached.filter_map(Variant::launcher).try_for_each(|launcher| launcher.check())
    }
}
