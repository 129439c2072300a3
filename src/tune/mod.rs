//! Searches for compilers, flags and variables that make a program faster and leave its results as they are.
//! Like `session`, it takes plain options and a progress callback, and prints nothing. `docs/tune.md` has the method.

mod bench;
mod built;
mod candidates;
mod evidence;
mod gains;
mod ledger;
mod outputs;
mod patch;
mod recipe;
mod remarks;
mod results;
mod script;
mod search;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};

use crate::advise::Advice;
use crate::process::{Launch, Program, Signals};
use crate::session::{self, Destination, Progress};
use crate::store::{Best, BestChange, Claim, StoreError, Tuning, write_script};
use bench::{Bench, PROFILE};
use candidates::Candidates;
use evidence::Evidence;
use ledger::Ledger;
use recipe::{Change, Recipe};
use remarks::HotLoop;
use search::{Search, Step};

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
    if let Some(launch) = Launch::of(&program)
        && let Err(reason) = launch.parts()
    {
        bail!("cannot reach the ranks of {}, so what they write could not be undone: {reason}", launch.launcher());
    }
    let signals = Signals::hold().context("cannot take over signals")?;
    let tuning = Tuning::new(&program.words(), options.build.as_deref(), options.tolerance);
    let (claim, earlier) = claim(&program, &tuning, options, progress)?;
    let (folder, is_new) = (claim.path().canonicalize()?, earlier.is_none());
    if is_new {
        tuning.write(&folder, "")?;
    }
    let started = Bench::new(&folder, program, options, signals, progress)
        .and_then(|bench| Ledger::start(bench, &folder, [tuning, earlier.unwrap_or_default()], options, progress));
    let mut ledger = started.inspect_err(|_| _ = is_new.then(|| Tuning::remove(&folder)))?;
    let winner = search(&mut ledger, options)?;
    winner.iter().try_for_each(|winner| hand_over(winner, &ledger.bench.scratch.0, &folder))?;
    if let Some(signal) = ledger.bench.signals.stop_request() {
        ledger.save()?;
        bail!("interrupted by {signal}. The same command goes on where this one stopped");
    }
    ledger.tuning.is_finished = !ledger.is_out_of_time;
    ledger.save()?;
    Ok((claim.path().to_owned(), ledger.tuning))
}

/// With the unfinished search of the same command, if the folder holds one.
fn claim(
    program: &Program,
    tuning: &Tuning,
    options: &Options,
    progress: Progress,
) -> anyhow::Result<(Claim, Option<Tuning>)> {
    let name = format!("tune-{}", session::RunOptions::default().name_for(program));
    let destination = Destination { output: options.output.clone(), replace: false };
    let first = destination.path(&name);
    let numbered = (2..)
        .map(|number| PathBuf::from(format!("{}-{number}", first.display())))
        .take_while(|_| options.output.is_none());
    for folder in [first.clone()].into_iter().chain(numbered).take_while(|folder| folder.exists()) {
        if let Some((claim, earlier)) = tuning.claim_unfinished(&folder)? {
            session::undo::ensure_none_left(&folder, progress)?;
            progress.note(&format!("going on with the search in {}", folder.display()));
            return Ok((claim, Some(earlier)));
        }
    }
    match destination.claim(&name, progress) {
        Err(StoreError::Exists(path)) => {
            Err(anyhow!("{} exists already; choose another folder with -o", path.display()))
        }
        claim => Ok((claim?, None)),
    }
}

/// Fills in the ledger's tuning. Returns the winner, which is empty if nothing is surely faster,
/// or `None` if that of an earlier part of the search stays.
fn search(ledger: &mut Ledger, options: &Options) -> anyhow::Result<Option<Recipe>> {
    let plain = Recipe::default();
    let can_compare = ledger.baseline.has_anything_to_compare() || options.check.is_some();
    let evidence = Evidence::of(&ledger.profiles(&plain), &ledger.built);
    let threads = ledger.threads.filter(|_| Launch::of(&ledger.bench.program).is_none());
    let candidates = Candidates::new(evidence, ledger.built.clone(), &ledger.bench.program, can_compare, threads);
    let (found, steps) = Search::run(ledger, &candidates)?;
    let speedup =
        (found != plain && !ledger.is_stopped()).then(|| ledger.confirm([&plain, &found])).transpose()?.flatten();
    let winner = if speedup.is_some() { found.clone() } else { plain.clone() };
    let by_loop = |[old, new]: [&Recipe; 2]| gains::by_loop([&ledger.profiles(old), &ledger.profiles(new)]);
    let describe = |Step { change, compared }: &Step| BestChange {
        change: change.advice(),
        speedup: compared.as_ref().map(|(_, gain)| *gain),
        loops: compared.as_ref().map(|(recipes, _)| by_loop(recipes.each_ref())).unwrap_or_default(),
    };
    let best = speedup.map(|speedup| Best {
        speedup,
        changes: steps.iter().map(describe).collect(),
        loops: by_loop([&plain, &winner]),
    });
    let figure = |best: &Option<Best>| best.as_ref().map(|best| best.speedup.speedup);
    let is_new = !ledger.is_stopped() && (!ledger.is_out_of_time || figure(&best) >= figure(&ledger.tuning.best));
    if is_new {
        ledger.tuning.best = best;
    }
    if is_new && options.build.is_some() {
        add_scalar_loops(ledger, &winner)?;
        ledger.tuning.patch = patch::search(ledger, &candidates, &winner)?;
    }
    let left_out = Vec::from_iter(ledger.baseline.left_out()).join(", ");
    let (is_noise, status) = (found != winner && !ledger.is_stopped(), ledger.tuning.exit_status);
    let least_budget_s = ledger.lacking_budget().map_or(0, |least| least.as_secs() + 1);
    let notes = [
        (
            least_budget_s > 0,
            format!("The budget is too small: one candidate and its confirmation need {least_budget_s} s."),
        ),
        (is_noise, format!("{} looked faster, but new runs did not confirm that.", found.name())),
        (
            !can_compare,
            "The program prints and writes no result to compare, so only flags that keep IEEE results were tried. \
             With --check, the others are too."
                .to_owned(),
        ),
        (!left_out.is_empty(), format!("These differ too much from run to run to be compared: {left_out}.")),
        (
            options.build.is_some() && !candidates.has_hot_files(),
            "Hardly any time is in code that the build compiles, so no flags were tried.".to_owned(),
        ),
        (status != 0, format!("The program as it is ends with status {status}. Make sure that it did its work.")),
        (options.build.is_none(), "Without --build, only environment variables were tried.".to_owned()),
    ];
    ledger.tuning.notes = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
    Ok(is_new.then_some(winner))
}

fn add_scalar_loops(ledger: &mut Ledger, winner: &Recipe) -> anyhow::Result<()> {
    let (Ok(built), Some(run)) = (ledger.build(winner)?, ledger.runs(winner).last()) else { return Ok(()) };
    let profile = run.profile();
    let advice = Advice::with_llvm_mca(&profile, None);
    let found =
        remarks::scalar_loops(&HotLoop::all(&profile, &advice, &built), profile.wall_s, &ledger.bench.remarks(&built));
    ledger.tuning.scalar_loops = found;
    Ok(())
}

/// Writes `with-best`, and moves what it needs out of the scratch folder.
fn hand_over(winner: &Recipe, scratch: &Path, folder: &Path) -> anyhow::Result<()> {
    let is_guided = winner.0.iter().any(|change| matches!(change, Change::Guided(..)));
    // An earlier part of the search may have left one.
    let _ = fs::remove_dir_all(folder.join(PROFILE));
    let needed =
        [("redirect.c", winner.changes_the_build()), ("redirect.so", winner.changes_the_build()), (PROFILE, is_guided)];
    for (name, _) in needed.into_iter().filter(|(_, is_needed)| *is_needed) {
        fs::rename(scratch.join(name), folder.join(name))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
    }
    Ok(write_script(folder, &script::with_best(winner))?)
}
