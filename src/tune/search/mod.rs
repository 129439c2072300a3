//! The search: one change after another is tried on top of the best so far, and kept if it is faster and right.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};

use super::Options;
use super::bench::{Bench, Built, Ran};
use super::candidates::{self, FAST_MATH, NO_ERRNO, NO_FUSING, OPTIMISE, THIS_CPU};
use super::recipe::{Change, Recipe};
use super::results::Baseline;
use crate::compare::paired_ratio;
use crate::machine::Machine;
use crate::session::Progress;
use crate::store::{Best, BestChange, Candidate, Status, Tuning};

const BASELINE_RUNS: usize = 3;
/// Of a run of the baseline and one of the winner.
const CONFIRMING_PAIRS: usize = 5;

/// A change must make the program so many times faster to be kept.
const LEAST_GAIN: f64 = 1.03;

/// A run or a build that takes so many times the baseline's, and some seconds more, is taken to hang.
const PATIENCE: u32 = 5;
const GRACE: Duration = Duration::from_secs(5);

/// A program that keeps more CPUs busy has threads.
const SERIAL_CPUS: f64 = 1.3;

pub struct Search<'a> {
    bench: Bench<'a>,
    options: &'a Options,
    progress: Progress<'a>,
    started: Instant,
    built: Built,
    first_run: Ran,
    baseline: Baseline,
    tuning: Tuning,
    /// Indices into the tuning's candidates.
    tried: BTreeMap<Recipe, usize>,
    best: Recipe,
}

impl<'a> Search<'a> {
    /// Builds and runs the program as it is.
    pub fn start(
        mut bench: Bench<'a>,
        mut tuning: Tuning,
        options: &'a Options,
        progress: Progress<'a>,
    ) -> anyhow::Result<Self> {
        let (started, plain) = (Instant::now(), Recipe::default());
        progress.note("building and running the program as it is. Each change to your files is undone");
        let built = bench.build(&plain, None)?.map_err(|printed| anyhow!("the build failed:\n{printed}"))?;
        ensure!(
            options.build.is_none() || !built.sources.is_empty(),
            "the build compiled nothing that tune could see. Make it compile everything, as `make -B` and \
             `cmake --build DIR --clean-first` do, and let it call a compiler other than gcc by its name, not by its path"
        );
        let mut runs = Vec::new();
        for _ in 0..BASELINE_RUNS {
            let ran = bench.run(&plain, &built, None)?;
            if let Some(signal) = bench.signals.stop_request() {
                bail!("interrupted by {signal}");
            }
            ensure!(ran.status == 0, "the program as it is ends with status {}:\n{}", ran.status, ran.last_words);
            ensure!(ran.passes_check, "the program as it is fails the --check command");
            runs.push(ran);
        }
        tuning.baseline_s = runs.iter().map(|ran| ran.wall_s).fold(f64::INFINITY, f64::min);
        let baseline = Baseline::of(&Vec::from_iter(runs.iter_mut().map(|ran| std::mem::take(&mut ran.results))));
        let (first_run, tried) = (runs.swap_remove(0), BTreeMap::new());
        let mut search =
            Self { bench, options, progress, started, built, first_run, baseline, tuning, tried, best: plain };
        let wall_s = Some(search.tuning.baseline_s);
        search.note(&Recipe::default(), Candidate { wall_s, ..outcome(Status::Ok, None) });
        Ok(search)
    }

    /// Returns the winner too, which is empty if nothing is surely faster, and the names of the machine's compilers.
    pub fn run(mut self) -> anyhow::Result<(Tuning, Recipe, Vec<String>)> {
        let machine = Machine::describe();
        if self.options.build.is_some() {
            self.try_flags(&machine)?;
        }
        let has_threads = self.first_run.cpu_s > SERIAL_CPUS * self.first_run.wall_s;
        for change in candidates::variables(&machine, &self.bench.program, has_threads) {
            self.try_adding(&[change])?;
        }
        let changes = self.prune()?;
        self.tuning.best = self.confirm(changes)?;
        if let Some(signal) = self.bench.signals.stop_request() {
            self.tuning.notes.push(format!("{signal} ended the search, so no winner was confirmed."));
        }
        let winner = if self.tuning.best.is_some() { self.best } else { Recipe::default() };
        Ok((self.tuning, winner, self.bench.compilers))
    }

    fn try_flags(&mut self, machine: &Machine) -> anyhow::Result<()> {
        let can_compare = self.baseline.has_anything_to_compare() || self.options.check.is_some();
        if !can_compare {
            let note =
                "The program prints and writes no number to compare, so only flags that keep IEEE results were tried.";
            self.tuning.notes.push(note.to_owned());
        }
        // Later flags often gain only together with these, so these go along even if they gain nothing alone.
        let mut basic = Vec::new();
        let choices = [&[OPTIMISE, THIS_CPU][..], &[OPTIMISE, THIS_CPU, NO_FUSING], &[OPTIMISE]];
        for choice in &choices[usize::from(!can_compare)..] {
            if self.try_adding(choice)?.is_some_and(|tried| tried.status == Status::Ok) {
                basic = choice.to_vec();
                break;
            }
        }
        let with = |change: Change| [basic.clone(), vec![change]].concat();
        self.try_adding(&with(NO_ERRNO))?;
        if can_compare {
            let sources = Vec::from_iter(self.built.sources.iter().cloned());
            self.try_fast_math(&basic, &sources)?;
        }
        for change in candidates::further_flags(machine, &self.bench.compilers, &self.built.compilers) {
            self.try_adding(&with(change))?;
        }
        Ok(())
    }

    /// For these files, and where that is faster but wrong, for each half of them.
    fn try_fast_math(&mut self, basic: &[Change], files: &[String]) -> anyhow::Result<()> {
        let earlier = self.best.0.iter().find_map(|change| match change {
            Change::Flags(FAST_MATH, files) => files.clone(),
            _ => None,
        });
        let chosen = Some([earlier.unwrap_or_default(), files.to_vec()].concat())
            .filter(|all| all.len() < self.built.sources.len());
        let best_s = self.wall_s(&self.best);
        let tried = self.try_adding(&[basic, &[Change::Flags(FAST_MATH, chosen)]].concat())?;
        let tempts = |tried: Candidate| {
            tried.status != Status::Ok && tried.wall_s.is_none_or(|wall_s| LEAST_GAIN * wall_s < best_s)
        };
        if tried.is_some_and(tempts) && files.len() > 1 {
            let (first, second) = files.split_at(files.len() / 2);
            [first, second].into_iter().try_for_each(|half| self.try_fast_math(basic, half))?;
        }
        Ok(())
    }

    /// `None` if there is no time for it.
    fn try_adding(&mut self, changes: &[Change]) -> anyhow::Result<Option<Candidate>> {
        let (recipe, best) = (self.best.with(changes), self.best.clone());
        if !self.has_time() {
            return Ok(None);
        }
        self.measure(&recipe)?;
        // One of the two runs may have been lucky, or the machine may have changed its pace.
        if self.gain(&recipe, &best) >= LEAST_GAIN {
            [&best, &recipe].into_iter().try_for_each(|again| self.measure(again).map(drop))?;
        }
        if self.gain(&recipe, &best) >= LEAST_GAIN {
            self.best = recipe.clone();
        }
        let Some(tried) = self.tried.get(&recipe).map(|&index| self.tuning.candidates[index].clone()) else {
            return Ok(None);
        };
        let so_far = self.gain(&self.best, &Recipe::default());
        let result = tried.problem.clone().unwrap_or_else(|| format!("{:.3} s", self.wall_s(&recipe)));
        self.progress.step(&format!("{}: {result}. Best so far ~{so_far:.2}x", tried.name));
        Ok(Some(tried))
    }

    /// Drops each change that the best recipe does as well without. Returns the others, with what they add.
    fn prune(&mut self) -> anyhow::Result<Vec<BestChange>> {
        let mut kept = Vec::new();
        for change in self.best.0.clone().into_iter().rev() {
            let (best, without) = (self.best.clone(), self.best.without(&change));
            // This one gains nothing, and is there to keep the results.
            if change != NO_FUSING && !self.tried.contains_key(&without) && self.has_time() {
                self.measure(&without)?;
                if (LEAST_GAIN..LEAST_GAIN.powi(4)).contains(&self.gain(&best, &without)) {
                    self.measure(&without)?;
                }
            }
            let gain = Some(self.gain(&best, &without)).filter(|gain| gain.is_finite() && change != NO_FUSING);
            match gain {
                Some(gain) if gain < LEAST_GAIN => self.best = without,
                _ => kept.insert(0, BestChange { change: change.advice(), speedup: gain }),
            }
        }
        Ok(kept)
    }

    /// The winner of a search is biased upward, so its figure comes from new runs, in turns with the baseline's.
    fn confirm(&mut self, changes: Vec<BestChange>) -> anyhow::Result<Option<Best>> {
        let (plain, best, mut pairs) = (Recipe::default(), self.best.clone(), Vec::new());
        if best == plain {
            return Ok(None);
        }
        self.progress.step(&format!("confirming {}", best.name()));
        for pair in 0..CONFIRMING_PAIRS {
            let mut times = [0.0; 2];
            for turn in [pair % 2, 1 - pair % 2] {
                let Some(wall_s) = self.measure([&plain, &best][turn])? else { return Ok(None) };
                times[turn] = wall_s;
            }
            pairs.push(times);
        }
        let [speedup_low, speedup, speedup_high] = paired_ratio(&pairs);
        let is_sure = speedup_low > 1.0 && speedup >= LEAST_GAIN;
        if !is_sure {
            self.tuning
                .notes
                .push(format!("{} looked faster, but new runs did not tell that from noise.", best.name()));
        }
        Ok(is_sure.then_some(Best { speedup, speedup_low, speedup_high, pairs: pairs.len(), changes }))
    }

    /// Builds it if need be, and runs it once. `None` unless that went right.
    fn measure(&mut self, recipe: &Recipe) -> anyhow::Result<Option<f64>> {
        if self.bench.signals.stop_request().is_some() {
            return Ok(None);
        }
        let limit = |usual: Duration| PATIENCE * usual + GRACE;
        let run_limit = limit(Duration::from_secs_f64(self.first_run.wall_s));
        let found = match self.bench.build(recipe, Some(limit(self.built.wall)))? {
            Ok(built) => {
                let ran = self.bench.run(recipe, &built, Some(run_limit))?;
                self.judge(&ran, run_limit)
            }
            Err(_) => outcome(Status::BuildFailed, Some("the build failed".to_owned())),
        };
        let wall_s = found.wall_s.filter(|_| found.status == Status::Ok);
        // It is not the candidate's fault if the user's interrupt has ended it.
        if self.bench.signals.stop_request().is_none() {
            self.note(recipe, found);
        }
        Ok(wall_s)
    }

    fn judge(&self, ran: &Ran, limit: Duration) -> Candidate {
        let difference = self.baseline.difference(&ran.results, self.options.tolerance);
        let (wall_s, wrong) = (Some(ran.wall_s), |problem: String| outcome(Status::WrongOutput, Some(problem)));
        match difference {
            _ if ran.wall_s >= limit.as_secs_f64() => {
                outcome(Status::TimedOut, Some(format!("it was stopped after {:.0} s", ran.wall_s)))
            }
            _ if ran.status != 0 => outcome(Status::Crashed, Some(format!("it ended with status {}", ran.status))),
            Some(found) => Candidate { wall_s, needed_tolerance: found.needed_tolerance, ..wrong(found.description) },
            None if !ran.passes_check => Candidate { wall_s, ..wrong("the --check command failed".to_owned()) },
            None => Candidate { wall_s, ..outcome(Status::Ok, None) },
        }
    }

    /// A recipe that went wrong once stays wrong.
    fn note(&mut self, recipe: &Recipe, found: Candidate) {
        let found = Candidate { name: recipe.name(), ..found };
        match self.tried.get(recipe).map(|&index| &mut self.tuning.candidates[index]) {
            Some(known) if known.status != Status::Ok => {}
            Some(known) if found.status == Status::Ok => {
                known.wall_s = known.wall_s.into_iter().chain(found.wall_s).reduce(f64::min)
            }
            Some(known) => *known = found,
            None => {
                self.tried.insert(recipe.clone(), self.tuning.candidates.len());
                self.tuning.candidates.push(found);
            }
        }
    }

    /// Of its fastest run. Infinite unless it has been tried, and was right.
    fn wall_s(&self, recipe: &Recipe) -> f64 {
        let tried = self.tried.get(recipe).map(|&index| &self.tuning.candidates[index]);
        tried.filter(|tried| tried.status == Status::Ok).and_then(|tried| tried.wall_s).unwrap_or(f64::INFINITY)
    }

    fn gain(&self, recipe: &Recipe, over: &Recipe) -> f64 {
        self.wall_s(over) / self.wall_s(recipe)
    }

    /// For one more candidate, and then for the confirming runs.
    fn has_time(&mut self) -> bool {
        let runs_s = (CONFIRMING_PAIRS + 2) as f64
            * (self.tuning.baseline_s + self.wall_s(&self.best).min(self.tuning.baseline_s));
        let needed = self.started.elapsed() + self.built.wall + Duration::from_secs_f64(runs_s);
        let (is_late, note) =
            (self.options.budget.is_some_and(|budget| needed > budget), "The budget left no time for every candidate.");
        if is_late && !self.tuning.notes.iter().any(|known| known == note) {
            self.tuning.notes.push(note.to_owned());
        }
        !is_late && self.bench.signals.stop_request().is_none()
    }
}

fn outcome(status: Status, problem: Option<String>) -> Candidate {
    Candidate { name: String::new(), status, wall_s: None, problem, needed_tolerance: None }
}
