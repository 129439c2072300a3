//! Searches for compilers, flags and variables that make a program faster and leave its results as they are.
//! Like `session`, it takes plain options and a progress callback, and prints nothing. `docs/tune.md` has the method.

mod bench;
mod candidates;
mod recipe;
mod results;
mod script;
mod search;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};

use crate::process::{Launch, Program, Signals};
use crate::session::{Destination, Progress};
use crate::store::{StoreError, Tuning, write_script};
use bench::Bench;
use search::Search;

pub struct Options {
    /// A shell command. `None` to try only variables.
    pub build: Option<String>,
    /// A shell command that must succeed after each run.
    pub check: Option<String>,
    /// Relative.
    pub tolerance: f64,
    pub budget: Option<Duration>,
    /// `None` for `loopscope-tune-NAME`, numbered if that exists.
    pub output: Option<PathBuf>,
}

/// Returns the folder too. Call it before any other thread exists.
pub fn tune(program: Program, options: &Options, progress: Progress) -> anyhow::Result<(PathBuf, Tuning)> {
    ensure!(
        Launch::of(&program).is_none(),
        "tune cannot undo what the ranks of an MPI launcher write on other nodes. Tune the program as a single process"
    );
    let signals = Signals::hold().context("cannot take over signals")?;
    let destination = Destination { output: options.output.clone(), replace: false };
    let claim = destination.claim(&format!("tune-{}", program.name()), progress).map_err(|cause| match cause {
        StoreError::Exists(path) => anyhow!("{} exists already; choose another folder with -o", path.display()),
        other => other.into(),
    })?;
    let folder = claim.path().canonicalize()?;
    let tuning = Tuning::new(&program.words(), options.build.as_deref(), options.tolerance);
    let bench = Bench::new(&folder, program, options, signals, progress)?;
    let (tuning, winner, compilers) = Search::start(bench, tuning, options, progress)?.run()?;
    write_script(&folder, &script::text(&winner, None), if winner.changes_the_build() { &compilers } else { &[] })?;
    tuning.write(&folder, &crate::report::tuning::page(&tuning))?;
    Ok((claim.path().to_owned(), tuning))
}
