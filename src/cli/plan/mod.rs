//! An experiment plan: variants of a program, each built and recorded some number of times into one set of runs.
//!
//! `scale`, `experiment`, `oneview` and `run --repeat` only translate their input into a [`Plan`].

mod binaries;
mod binding;
mod launcher;
mod listing;
mod resume;
mod runner;
mod variant;

pub use launcher::Launcher;
pub use runner::{Finished, execute};
pub use variant::{Counts, Variant, command_of};

use super::arguments::{Destination, Sampling};
use super::{output, sets};

pub struct Plan<'a> {
    /// Of the set.
    pub name: String,
    /// The first is the reference. Their names differ.
    pub variants: Vec<Variant>,
    pub repeats: usize,
    pub weak: bool,
    /// Whether a set of the same name in the destination is carried on, not refused.
    pub resumes: bool,
    pub destination: &'a Destination,
    pub sampling: &'a Sampling,
}

impl Plan<'_> {
    /// Runs it and shows the comparison, or only lists it. Returns the exit status.
    pub fn carry_out(&self, dry_run: bool) -> anyhow::Result<u8> {
        self.sampling.analysis.check()?;
        if dry_run {
            return self.list().map(|()| 0);
        }
        let Finished { set, status } = execute(self)?;
        if let Some(set) = set {
            output::tell(&sets::conclude(&set, output::terminal(Some(console::Term::stderr())))?);
        }
        Ok(status)
    }

    pub fn list(&self) -> anyhow::Result<()> {
        self.check()?;
        output::deliver(listing::of(self).as_bytes(), None)
    }

    fn check(&self) -> anyhow::Result<()> {
        let unreached = self.variants.iter().filter(|variant| !super::mpi::Wrapping::is_possible(&variant.program));
        unreached.filter_map(Variant::launcher).try_for_each(|launcher| launcher.check())
    }
}
