//! Runs candidates, judges their results, and keeps the record of them within the budget.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use md5::{Digest, Md5};

use super::Options;
use super::bench::{Bench, Ran, patience, stopped_after};
use super::built::Built;
use super::candidates::THREADS;
use super::evidence::{FileTimes, file_times};
use super::recipe::{Change, Recipe};
use super::results::{Baseline, Pace, Run};
use super::search::{Known, LEAST_GAIN, Trials, gain};
use crate::compare::paired_ratio;
use crate::profile::Profile;
use crate::session::{Progress, StoredRun};
use crate::store::{Candidate, Speedup, Status, Tuning};

const BASELINE_RUNS: usize = 3;

/// From here on, a status says that the program could not start or that a signal ended it.
const FIRST_FATAL_STATUS: u8 = 126;

/// Pairs of confirming runs are made until the interval is narrow enough, within these bounds.
const PAIRS: [usize; 2] = [4, 12];
const NARROW: f64 = 1.1;
const RUNS_TO_END: usize = 1 + 2 * PAIRS[0];

/// A program that keeps more CPUs busy has threads.
const SERIAL_CPUS: f64 = 1.2;

pub struct Ledger<'a> {
    pub bench: Bench<'a>,
    folder: &'a Path,
    options: &'a Options,
    progress: Progress<'a>,
    started: Instant,
    /// Of the program as it is.
    pub built: Built,
    pub baseline: Baseline,
    cpu_s: f64,
    /// How many OpenMP would start, if the program keeps several CPUs busy.
    pub threads: Option<usize>,
    pub tuning: Tuning,
    entries: BTreeMap<Recipe, Entry>,
    /// By its code and its variables, the first recipe that gave a program.
    programs: BTreeMap<(Vec<Vec<u8>>, Recipe), Recipe>,
    /// Recipes that gave the program of an earlier one: that one, and their own place among the tuning's candidates.
    twins: BTreeMap<Recipe, (Recipe, usize)>,
    /// Of the best so far: its estimated speed-up, and the time that its build takes.
    best: (f64, Duration),
    /// By name, the candidates that lost in an earlier part of this search.
    earlier: BTreeMap<String, Candidate>,
    pub is_out_of_time: bool,
}

struct Entry {
    /// Into the tuning's candidates.
    index: usize,
    known: Known,
    runs: Vec<StoredRun>,
}

impl<'a> Ledger<'a> {
    /// Builds and runs the program as it is. `earlier` is an unfinished search in the same folder.
    pub fn start(
        mut bench: Bench<'a>,
        folder: &'a Path,
        [mut tuning, earlier]: [Tuning; 2],
        options: &'a Options,
        progress: Progress<'a>,
    ) -> anyhow::Result<Self> {
        let (started, plain) = (Instant::now(), Recipe::default());
        progress.note("building and running the program as it is. Each change to your files is undone");
        let built = bench.build(&plain, None)?;
        ensure_not_stopped(&mut bench)?;
        let built = built.map_err(|printed| anyhow!("the build failed:\n{printed}"))?;
        ensure!(
            options.build.is_none() || !built.sources.is_empty(),
            "the build compiled no C, C++ or Fortran. Make it compile everything, as `make -B`, `make clean all`, \
             `cmake --build DIR --clean-first` and `ninja -C DIR -t clean && ninja -C DIR` do"
        );
        let mut runs = Vec::<Ran>::new();
        for _ in 0..BASELINE_RUNS {
            let ran = bench.run(&plain, &built, None, true)?;
            ensure_not_stopped(&mut bench)?;
            // Some benchmarks end with 1 for any input but their standard one.
            let is_usual = ran.status < FIRST_FATAL_STATUS && runs.iter().all(|other| other.status == ran.status);
            ensure!(is_usual, "the program as it is ends with status {}:\n{}", ran.status, ran.last_words);
            if let Some(printed) = &ran.failed_check {
                bail!("the program as it is fails the --check command:\n{printed}");
            }
            runs.push(ran);
        }
        tuning.exit_status = runs[0].status;
        if tuning.exit_status != 0 {
            progress.warn(&format!(
                "the program as it is ends with status {}, and so must each candidate",
                tuning.exit_status
            ));
        }
        tuning.baseline_s = runs.iter().map(|ran| ran.wall_s).fold(f64::INFINITY, f64::min);
        let asked = format!("{:?} {:?} {} {:?}", bench.program.words(), options.check, options.tolerance, built.calls);
        tuning.search = String::from_iter(Md5::digest(asked).iter().map(|byte| format!("{byte:02x}")));
        let earlier = Some(earlier).filter(|earlier| earlier.search == tuning.search).unwrap_or_default();
        (tuning.best, tuning.patch, tuning.scalar_loops) = (earlier.best, earlier.patch, earlier.scalar_loops);
        let losers = earlier.candidates.into_iter().filter(|tried| !tried.was_best);
        let earlier = BTreeMap::from_iter(losers.map(|tried| (tried.name.clone(), tried)));
        let baseline = Baseline::of(&Vec::from_iter(runs.iter_mut().map(|ran| std::mem::take(&mut ran.results))));
        let has_threads = runs.iter().any(|ran| ran.cpu_s > SERIAL_CPUS * ran.wall_s);
        let threads = std::thread::available_parallelism().ok().map(usize::from).filter(|_| has_threads);
        let (entries, twins, is_out_of_time) = Default::default();
        let (programs, best) = ([((built.code.clone(), plain.clone()), plain.clone())].into(), (1.0, built.wall));
        let mut ledger = Self {
            bench,
            folder,
            options,
            progress,
            started,
            built,
            baseline,
            cpu_s: runs.iter().map(|ran| ran.cpu_s).fold(0.0, f64::max),
            threads,
            tuning,
            entries,
            programs,
            twins,
            best,
            earlier,
            is_out_of_time,
        };
        for ran in runs {
            ledger.note(
                &plain,
                Candidate { wall_s: Some(ran.wall_s), was_best: true, ..Candidate::default() },
                ran.sampled,
            );
        }
        Ok(ledger)
    }

    pub fn profiles(&self, recipe: &Recipe) -> Vec<Profile<'_>> {
        self.runs(recipe).iter().map(StoredRun::profile).collect()
    }

    /// Those that were sampled.
    pub fn runs(&self, recipe: &Recipe) -> &[StoredRun] {
        self.entries.get(self.measured(recipe)).map_or(&[], |entry| &entry.runs)
    }

    /// The recipe whose runs stand for this one's. Two that give one program are not both run, so noise cannot part them.
    pub fn measured<'r>(&'r self, recipe: &'r Recipe) -> &'r Recipe {
        self.twins.get(recipe).map_or(recipe, |(first, _)| first)
    }

    /// The inner error has the end of what it printed.
    pub fn build(&mut self, recipe: &Recipe) -> anyhow::Result<Result<Built, String>> {
        self.bench.build(recipe, Some(self.build_limit()))
    }

    /// Link-time optimisation can take many times as long.
    fn build_limit(&self) -> Duration {
        4 * patience(self.built.wall)
    }

    /// Returns whether the build has ended within the budget. A winner is built twice, so it gets half of what is left.
    fn build_in_time(&mut self, recipe: &Recipe) -> anyhow::Result<bool> {
        let left = self.options.budget.map(|budget| budget.saturating_sub(self.time_with(RUNS_TO_END)) / 2);
        let Some(limit) = left.map(|left| left + self.built.wall).filter(|&limit| limit < self.build_limit()) else {
            return Ok(true);
        };
        let started = Instant::now();
        let is_late = self.bench.build(recipe, Some(limit))?.is_err() && started.elapsed() >= limit;
        if is_late {
            self.progress.step(&format!("{}: its build does not fit into the budget", recipe.name()));
            self.bench.forget(recipe);
            self.is_out_of_time = true;
        }
        Ok(!is_late)
    }

    /// Notes whether a new recipe gives the program of an earlier one.
    fn is_a_new_twin(&mut self, recipe: &Recipe) -> anyhow::Result<bool> {
        let Some(built) = self.build(recipe)?.ok().filter(|built| !built.code.is_empty()) else { return Ok(false) };
        let first = self.programs.entry((built.code, recipe.of_the_run())).or_insert(recipe.clone());
        let Some(entry) = self.entries.get(first).filter(|_| first != recipe) else { return Ok(false) };
        let candidates = &mut self.tuning.candidates;
        self.twins.insert(recipe.clone(), (first.clone(), candidates.len()));
        let (name, same_as) = (recipe.name(), Some(first.name()));
        candidates.push(Candidate { name, same_as, was_best: false, ..candidates[entry.index].clone() });
        Ok(true)
    }

    pub fn run_limit(&self) -> Duration {
        patience(Duration::from_secs_f64(self.tuning.baseline_s))
    }

    /// The winner of a search is biased upward, so its figure comes from new runs, in turns with the other's.
    /// `None` unless the second is surely faster.
    pub fn confirm(&mut self, recipes: [&Recipe; 2]) -> anyhow::Result<Option<Speedup>> {
        self.progress.step(&format!("Confirming {}", recipes[1].name()));
        self.bench.build_anew_next_time(recipes[1])?;
        let mut pairs = Vec::new();
        loop {
            let mut times = [0.0; 2];
            for turn in [pairs.len() % 2, 1 - pairs.len() % 2] {
                let Some(wall_s) = self.measure(recipes[turn], false)? else { return Ok(None) };
                times[turn] = wall_s;
            }
            pairs.push(times);
            if pairs.len() < PAIRS[0] {
                continue;
            }
            let [speedup_low, speedup, speedup_high] = paired_ratio(&pairs);
            // Looking again and again would let noise through, so stopping early takes more than the end does.
            let is_settled = speedup < LEAST_GAIN || speedup_low >= LEAST_GAIN && speedup_high <= NARROW * speedup;
            if is_settled || pairs.len() >= PAIRS[1] || !self.has_time_for(2) {
                let is_sure = speedup_low > 1.0 && speedup >= LEAST_GAIN;
                return Ok(is_sure.then_some(Speedup { speedup, speedup_low, speedup_high, pairs: pairs.len() }));
            }
        }
    }

    /// For one more candidate, and then for the confirming runs.
    pub fn has_time(&mut self) -> bool {
        let has_time = self.has_time_for(RUNS_TO_END);
        self.is_out_of_time |= !has_time;
        has_time
    }

    pub fn is_stopped(&mut self) -> bool {
        self.bench.signals.stop_request().is_some()
    }

    pub fn save(&mut self) -> anyhow::Result<()> {
        self.tuning.runs = self.bench.runs;
        Ok(self.tuning.write(self.folder, &crate::report::tuning::page(&self.tuning))?)
    }

    /// The least budget for one candidate, if this one had no room for any.
    pub fn lacking_budget(&self) -> Option<Duration> {
        (self.is_out_of_time && self.bench.runs == BASELINE_RUNS).then(|| self.time_with(RUNS_TO_END))
    }

    fn time_with(&self, runs: usize) -> Duration {
        self.started.elapsed()
            + self.built.wall.max(self.best.1)
            + Duration::from_secs_f64(runs as f64 * self.tuning.baseline_s)
    }

    fn has_time_for(&mut self, runs: usize) -> bool {
        self.options.budget.is_none_or(|budget| self.time_with(runs) <= budget) && !self.is_stopped()
    }

    /// Builds it if need be, and runs it once. `None` unless that went right.
    fn measure(&mut self, recipe: &Recipe, samples: bool) -> anyhow::Result<Option<f64>> {
        let built = match self.build(recipe)? {
            Ok(built) => built,
            Err(printed) => {
                let line = printed.lines().find(|line| line.contains("error")).or(printed.lines().last());
                let problem = format!("the build failed{}", line.map_or(String::new(), |line| format!(" ({line})")));
                self.note(recipe, Candidate::failed(Status::BuildFailed, &problem), None);
                return Ok(None);
            }
        };
        if self.is_stopped() {
            return Ok(None);
        }
        let ran = self.bench.run(recipe, &built, Some(self.run_limit()), samples)?;
        let found = self.judge(recipe, &ran);
        let wall_s = found.wall_s.filter(|_| found.status == Status::Ok);
        // A run without samples is a little faster, and would not compare with the others.
        if samples || wall_s.is_none() {
            self.note(recipe, found, ran.sampled);
        }
        Ok(wall_s.filter(|_| !self.is_stopped()))
    }

    fn judge(&self, recipe: &Recipe, ran: &Ran) -> Candidate {
        let given = recipe.variables().find(|(name, _)| *name == THREADS).and_then(|(_, count)| count.parse().ok());
        let pace = Pace { wall_s: [self.tuning.baseline_s, ran.wall_s], cpu_s: self.cpu_s };
        let run = Run { pace, threads: self.threads.zip(given).map(Into::into) };
        let difference = || self.baseline.difference(&ran.results, self.options.tolerance, run);
        let wrong =
            |problem: &str| Candidate { wall_s: Some(ran.wall_s), ..Candidate::failed(Status::WrongOutput, problem) };
        if ran.wall_s >= self.run_limit().as_secs_f64() {
            Candidate::failed(Status::TimedOut, &stopped_after(self.run_limit()))
        } else if ran.status != self.tuning.exit_status {
            Candidate::failed(Status::Crashed, &format!("it ended with status {}", ran.status))
        } else if let Some(found) = difference() {
            Candidate { needed_tolerance: found.needed_tolerance, ..wrong(&found.description) }
        } else if ran.failed_check.is_some() {
            wrong("the --check command failed or hung")
        } else {
            Candidate { wall_s: Some(ran.wall_s), ..Candidate::default() }
        }
    }

    /// A recipe that went wrong once stays wrong. It is not its fault if the user's interrupt has ended it.
    fn note(&mut self, recipe: &Recipe, found: Candidate, sampled: Option<StoredRun>) {
        if self.is_stopped() {
            return;
        }
        let (found, candidates) = (Candidate { name: recipe.name(), ..found }, &mut self.tuning.candidates);
        let entry = self.entries.entry(recipe.clone()).or_insert_with(|| {
            candidates.push(found.clone());
            let known = Known { status: found.status, times: Vec::new(), by_file: FileTimes::new() };
            Entry { index: candidates.len() - 1, known, runs: Vec::new() }
        });
        let (shown, known) = (&mut candidates[entry.index], &mut entry.known);
        if found.wall_s.is_some_and(|wall_s| known.times.iter().all(|&other| wall_s < other)) {
            shown.wall_s = found.wall_s;
            known.by_file = sampled.as_ref().map(|run| file_times(&run.profile(), &self.built)).unwrap_or_default();
        }
        known.times.extend(found.wall_s);
        entry.runs.extend(sampled);
        if known.status == Status::Ok && found.status != Status::Ok {
            (known.status, *shown) = (found.status, found);
        }
    }

    /// Returns whether an earlier part of the search has found that it loses.
    fn recall(&mut self, recipe: &Recipe) -> bool {
        let found = self.earlier.remove(&recipe.name());
        found.map(|found| self.note(recipe, found, None)).is_some()
    }
}

impl Trials for Ledger<'_> {
    fn run(&mut self, recipe: &Recipe) -> anyhow::Result<()> {
        let recipe = &self.measured(recipe).clone();
        if !self.recall(recipe) && self.has_time() && self.build_in_time(recipe)? && !self.is_a_new_twin(recipe)? {
            self.measure(recipe, true)?;
        }
        Ok(())
    }

    fn train(&mut self, instrumented: &Recipe, guided: &Recipe) -> anyhow::Result<bool> {
        if self.recall(guided) || !self.has_time() || !self.build_in_time(instrumented)? {
            return Ok(false);
        }
        let built = self.build(instrumented)?.ok();
        let name =
            guided.0.iter().find_map(|change| if let Change::Guided(_, files) = change { Some(files) } else { None });
        let source = built
            .as_ref()
            .and_then(|built| built.sources.iter().find(|(file, _)| name.is_some_and(|files| files.has(file))));
        let has_profile = match built.as_ref().zip(source) {
            Some((built, (_, source))) => self.bench.train(instrumented, built, 4 * self.run_limit(), source)?,
            None => false,
        };
        if !has_profile {
            self.note(
                guided,
                Candidate::failed(Status::BuildFailed, "the build with -fprofile-generate gave no profile"),
                None,
            );
        }
        self.bench.forget(instrumented);
        Ok(has_profile)
    }

    fn known(&self, recipe: &Recipe) -> Option<&Known> {
        self.entries.get(self.measured(recipe)).map(|entry| &entry.known)
    }

    fn is_a_twin(&self, recipe: &Recipe) -> bool {
        self.twins.contains_key(recipe)
    }

    fn settle(&mut self, recipe: &Recipe, best: &Recipe) -> anyhow::Result<()> {
        let of_twin = self.twins.get(recipe).map(|&(_, index)| index);
        let Some(index) = of_twin.or(self.entries.get(recipe).map(|entry| entry.index)) else { return Ok(()) };
        if recipe == best {
            let build = self.build(best)?.map_or(Duration::ZERO, |built| built.wall);
            self.best = (gain(self, [&Recipe::default(), best]).unwrap_or(1.0), build.max(self.best.1));
        }
        let tried = &mut self.tuning.candidates[index];
        tried.was_best |= recipe == best;
        let result = (tried.same_as.as_ref().map(|_| "the same machine code as before".to_owned()))
            .or(tried.problem.clone())
            .or(tried.wall_s.map(|wall_s| format!("{wall_s:.3} s")));
        self.progress.step(&format!(
            "{}: {}. Best so far ~{:.2}x",
            tried.name,
            result.unwrap_or_default(),
            self.best.0
        ));
        if recipe.changes_the_build() && recipe.of_the_build() != best.of_the_build() {
            self.bench.forget(recipe);
        }
        self.save()
    }
}

fn ensure_not_stopped(bench: &mut Bench) -> anyhow::Result<()> {
    match bench.signals.stop_request() {
        Some(signal) => bail!("interrupted by {signal}"),
        None => Ok(()),
    }
}
