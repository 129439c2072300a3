//! From counts of threads and ranks to the plan of a scaling study.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::{Context, bail, ensure};

use super::plan::Plan;
use super::variant::{Parallelism, Variant};
use crate::process::Program;
use crate::session::RunOptions;

const DEFAULT_LAUNCHER: &str = "mpirun -n {ranks}";

pub struct Scaling {
    /// It may have `{threads}` and `{ranks}`.
    pub command: Vec<OsString>,
    pub threads: Vec<usize>,
    /// Each goes with every count of threads.
    pub ranks: Vec<usize>,
    /// What goes before the command to start its ranks. `None` for `mpirun`, if it needs one.
    pub launcher: Option<String>,
    pub weak: bool,
    /// Whether to bind threads and ranks, if the user has not.
    pub binds: bool,
    pub repeats: usize,
}

impl Scaling {
    pub fn plan(&self, options: RunOptions) -> anyhow::Result<Plan> {
        let command = self.launched()?;
        for (flag, list, tag) in
            [("--threads", &self.threads, Parallelism::THREADS), ("--ranks", &self.ranks, Parallelism::RANKS)]
        {
            ensure!(!list.is_empty() || !mentions(&command, tag), "the command has {tag}, but there is no {flag}");
            let distinct = BTreeSet::from_iter(list).len() == list.len();
            ensure!(distinct, "{flag} lists a count twice; to run each several times, give --repeat");
        }
        let variant = |parallelism: Parallelism| {
            let program = Program::of(&Vec::from_iter(command.iter().map(|word| parallelism.fill(word))));
            Variant { binds: self.binds, ..Variant::scaled(parallelism.label(), program, parallelism) }
        };
        Ok(Plan {
            name: options.name_for(&Program::of(&self.command)),
            variants: Parallelism::grid(&self.ranks, &self.threads).into_iter().map(variant).collect(),
            repeats: self.repeats,
            weak: self.weak,
            resumes: false,
            destination: options.destination,
            sampling: options.sampling,
        })
    }

    /// The command, behind a launcher if it needs one.
    fn launched(&self) -> anyhow::Result<Vec<OsString>> {
        let program = Program::of(&self.command);
        let plain = Variant::scaled(String::new(), program, Parallelism::default());
        // `{ranks}` as an argument of the program itself may be its problem size, or go to a script that starts the ranks.
        let starts_ranks = plain.launcher().is_some() || mentions(&self.command, Parallelism::RANKS);
        let default = (!self.ranks.is_empty() && !starts_ranks).then_some(DEFAULT_LAUNCHER);
        let launcher = self.launcher.as_deref().or(default).unwrap_or_default();
        let launcher = shlex::split(launcher).context("--launcher has a quote that is not closed")?;
        let command: Vec<OsString> = launcher.into_iter().map(OsString::from).chain(self.command.clone()).collect();
        if !self.ranks.is_empty() && !mentions(&command, Parallelism::RANKS) {
            bail!(
                "the launcher is not told how many ranks to start: write {{ranks}} there, as in `{DEFAULT_LAUNCHER}`"
            );
        }
        Ok(command)
    }
}

fn mentions(command: &[OsString], tag: &str) -> bool {
    command.iter().any(|word| word.to_string_lossy().contains(tag))
}
