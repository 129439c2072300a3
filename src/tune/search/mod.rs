//! The search: one change after another is tried on top of the best so far, and kept if it is faster and right.

#[cfg(test)]
mod tests;

use super::candidates::{Candidates, FAST_MATH, NO_FUSING, PARTS_OF_FAST_MATH};
use super::evidence::FileTimes;
use super::recipe::{Change, Files, Recipe};
use crate::advise::this_cpu_flag;
use crate::process::HOST;
use crate::store::Status;

/// A change must make the program so many times faster to be kept.
pub const LEAST_GAIN: f64 = 1.03;

/// A larger gain needs no second pair of runs.
const CLEAR_GAIN: f64 = 1.25;

/// Older runs of a recipe were made at another pace of the machine.
const LATEST_RUNS: usize = 3;

/// A base that makes the program so many times slower would hide what other flags gain.
const HARMFUL: f64 = 1.08;

/// Of a file's time. The samples of one run cannot tell less from no change.
const FILE_NOISE: f64 = 0.15;

/// What the runs of one recipe have shown.
#[derive(Clone, Debug)]
pub struct Known {
    pub status: Status,
    /// Of the sampled runs that came to an end, in order.
    pub times: Vec<f64>,
    /// Of the fastest. Empty without a profile.
    pub by_file: FileTimes,
}

pub trait Trials {
    /// Builds the recipe if need be, and runs it once more. It does nothing once the time is up.
    fn run(&mut self, recipe: &Recipe) -> anyhow::Result<()>;

    /// Makes the profile for a profile-guided build. Returns whether that worked.
    fn train(&mut self, instrumented: &Recipe, guided: &Recipe) -> anyhow::Result<bool>;

    fn known(&self, recipe: &Recipe) -> Option<&Known>;

    /// Whether it gave the program of an earlier recipe, which has been judged already.
    fn is_a_twin(&self, recipe: &Recipe) -> bool;

    /// A candidate has been judged, and `best` is the best recipe now.
    fn settle(&mut self, recipe: &Recipe, best: &Recipe) -> anyhow::Result<()>;
}

/// A change of the winner's, with the two recipes that were compared to find what it adds.
pub struct Step {
    pub change: Change,
    /// Without it and with it, and its gain. `None` for a change that the build or the results need, or if time ran out.
    pub compared: Option<([Recipe; 2], f64)>,
}

pub struct Search<'a, T> {
    trials: &'a mut T,
    candidates: &'a Candidates,
    best: Recipe,
    /// These go along with each candidate, even if they gain nothing alone.
    base: Vec<Change>,
}

/// How many times faster the second is. `None` unless both are right.
pub fn gain(trials: &impl Trials, recipes: [&Recipe; 2]) -> Option<f64> {
    let [old, new] = recipes.map(|recipe| trials.known(recipe).filter(|known| known.status == Status::Ok));
    ratio(&old?.times, &new?.times, LATEST_RUNS)
}

/// Each counts by the lower median of its latest runs, so that neither one lucky nor one disturbed run decides.
fn ratio(old: &[f64], new: &[f64], most_runs: usize) -> Option<f64> {
    let usual = |times: &[f64]| {
        let mut latest = Vec::from_iter(times.iter().rev().take(most_runs).copied());
        latest.sort_by(f64::total_cmp);
        latest.get(latest.len().checked_sub(1)? / 2).copied()
    };
    Some(usual(old)? / usual(new)?)
}

impl<'a, T: Trials> Search<'a, T> {
    /// The baseline has run already. Returns the winner, which is empty if nothing gains.
    pub fn run(trials: &'a mut T, candidates: &'a Candidates) -> anyhow::Result<(Recipe, Vec<Step>)> {
        let mut search = Self { trials, candidates, best: Recipe::default(), base: Vec::new() };
        // These need no build, and take time out of the kernel that would hide what flags gain.
        for setting in &candidates.settings {
            search.try_recipe(&search.best.with(std::slice::from_ref(setting)))?;
        }
        if candidates.has_hot_files() {
            search.try_flags()?;
        }
        let mut steps = search.prune()?;
        // A profile fits only the flags that it was made with, so this comes last.
        if let Some([train, guide]) = candidates.guided(&search.best).filter(|_| candidates.has_hot_files()) {
            let (before, guided) = (search.best.clone(), search.best.with(std::slice::from_ref(&guide)));
            if search.trials.train(&before.with(&[train]), &guided)? && search.try_recipe(&guided)? {
                let found = gain(search.trials, [&before, &guided]);
                steps.push(Step { change: guide, compared: found.map(|gain| ([before, guided], gain)) });
            }
        }
        Ok((search.best, steps))
    }

    fn try_flags(&mut self) -> anyhow::Result<()> {
        let candidates = self.candidates;
        let mut is_harmless = false;
        for base in candidates.bases() {
            let (before, recipe) = (self.best.clone(), self.best.with(&base));
            self.try_recipe(&recipe)?;
            if self.status(&recipe) == Some(Status::Ok) {
                is_harmless = gain(self.trials, [&before, &recipe]).is_some_and(|gain| gain * HARMFUL > 1.0);
                self.base = base;
                break;
            }
        }
        // Alone the base may be slower, and yet be what these two need for their vectors.
        if candidates.can_compare {
            self.try_fast_math(&candidates.lacking(FAST_MATH))?;
        }
        // They come after the other compilers, which would refuse them.
        let of_its_compiler = candidates.own_flags(&self.best);
        for compiler in candidates.other_compilers() {
            self.try_compiler(compiler, &of_its_compiler)?;
        }
        self.base.retain(|_| is_harmless);
        let still_fit = candidates.own_flags(&self.best).into_iter().filter(|each| of_its_compiler.contains(each));
        self.try_alternatives(self.adding(&[]), still_fit)?;
        for flags in candidates.portable_flags() {
            self.try_where_it_gains(flags)?;
        }
        if let Some(changes) = candidates.link_time(&self.adding(&[])) {
            self.try_recipe(&self.adding(&changes))?;
        }
        Ok(())
    }

    fn adding(&self, changes: &[Change]) -> Recipe {
        let lacking = self
            .base
            .iter()
            .filter(|change| !matches!(change, Change::Flags(flags, _) if self.best.files_with(flags).is_some()));
        self.best.with(&Vec::from_iter(lacking.cloned())).with(changes)
    }

    /// Compilers differ in which operations they fuse, and in what fast-math does to a result.
    fn try_compiler(&mut self, compiler: Change, for_later: &[Vec<Change>]) -> anyhow::Result<()> {
        let plain = self.adding(&[compiler]);
        let mut careful = plain.with(&[Change::Flags(NO_FUSING, Files::All)]);
        careful.0.retain(|change| {
            !change.has_flags(FAST_MATH) && !PARTS_OF_FAST_MATH.iter().any(|part| change.has_flags(part))
        });
        let mut tried = if self.candidates.can_compare { plain } else { careful.clone() };
        self.try_recipe(&tried)?;
        if self.status(&tried) == Some(Status::WrongOutput) {
            self.try_recipe(&careful)?;
            tried = careful;
        }
        if self.status(&tried) != Some(Status::Ok) {
            return Ok(());
        }
        // Its own flags may be what makes it the faster one.
        let own = self.candidates.own_flags(&tried).into_iter().filter(|each| !for_later.contains(each));
        self.try_alternatives(tried, own)
    }

    /// On top of `recipe`, and of what has gained in the lists before.
    fn try_alternatives(&mut self, mut recipe: Recipe, lists: impl Iterator<Item = Vec<Change>>) -> anyhow::Result<()> {
        for alternatives in lists {
            for candidate in Vec::from_iter(alternatives.into_iter().map(|change| recipe.with(&[change]))) {
                if self.try_recipe(&candidate)? {
                    recipe = candidate;
                }
            }
        }
        Ok(())
    }

    /// For the hot files, and then without those that it makes slower.
    fn try_where_it_gains(&mut self, flags: &[&'static str]) -> anyhow::Result<()> {
        let lacking = flags.iter().filter_map(|&flag| Some((flag, self.candidates.for_hot_files(flag)?)));
        let (flags, changes): (Vec<_>, Vec<_>) = lacking.unzip();
        if changes.is_empty() {
            return Ok(());
        }
        let (before, recipe) = (self.best.clone(), self.adding(&changes));
        self.try_recipe(&recipe)?;
        let Some(saved) = self.savings([&before, &recipe]).filter(|_| self.status(&recipe) == Some(Status::Ok)) else {
            return Ok(());
        };
        let sum = |test: fn(f64) -> bool| saved.values().filter(|&&share| test(share)).sum::<f64>().abs();
        if sum(|share| share > 0.0).min(sum(|share| share < 0.0)) >= LEAST_GAIN - 1.0 {
            let faster = saved.into_iter().filter(|(_, share)| *share > 0.0).map(|(name, _)| name);
            let files = self.candidates.files(faster);
            let changes = Vec::from_iter(flags.into_iter().map(|flag| Change::Flags(flag, files.clone())));
            self.try_recipe(&self.adding(&changes))?;
        }
        Ok(())
    }

    /// For these files. Where that is faster but wrong: for those that gained, for each half of them, and for a single
    /// file in its parts.
    fn try_fast_math(&mut self, files: &[String]) -> anyhow::Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let recipe = self.extending(FAST_MATH, files);
        self.try_recipe(&recipe)?;
        if !self.tempts(&recipe) {
            return Ok(());
        }
        if let [_] = files {
            for part in PARTS_OF_FAST_MATH {
                self.try_recipe(&self.extending(part, files))?;
            }
            return Ok(());
        }
        let saved = self.savings([&self.best, &recipe]);
        let gained =
            |name: &&String| saved.as_ref().is_none_or(|saved| saved.get(*name).is_some_and(|&share| share > 0.0));
        let gainers = Vec::from_iter(files.iter().filter(gained).cloned());
        if gainers.len() < files.len() {
            return self.try_fast_math(&gainers);
        }
        let (first, second) = files.split_at(files.len() / 2);
        [first, second].into_iter().try_for_each(|half| self.try_fast_math(half))
    }

    /// The best recipe, with these flags for more files.
    fn extending(&self, flags: &'static str, more: &[String]) -> Recipe {
        let earlier =
            if let Some(Files::Only(names)) = self.best.files_with(flags) { names.clone() } else { [].into() };
        self.adding(&[Change::Flags(flags, self.candidates.files(earlier.into_iter().chain(more.iter().cloned())))])
    }

    /// By file, the share of the first's wall time that the second saves there, where that is more than noise.
    fn savings(&self, recipes: [&Recipe; 2]) -> Option<FileTimes> {
        let [old, new] = recipes.map(|recipe| self.trials.known(recipe).filter(|known| !known.by_file.is_empty()));
        let (old, new) = old.zip(new)?;
        let whole_s = old.times.iter().copied().reduce(f64::min)?;
        let of_file = |(name, &old_s): (&String, &f64)| {
            let saved_s = old_s - new.by_file.get(name).copied().unwrap_or(0.0);
            (saved_s.abs() > FILE_NOISE * old_s && saved_s.abs() > 0.01 * whole_s)
                .then(|| (name.clone(), saved_s / whole_s))
        };
        Some(old.by_file.iter().filter_map(of_file).collect())
    }

    /// Whether it went wrong, and may have been faster than the best.
    fn tempts(&self, recipe: &Recipe) -> bool {
        let (Some(known), Some(best)) = (self.trials.known(recipe), self.trials.known(&self.best)) else {
            return false;
        };
        let is_faster = ratio(&best.times, &known.times, LATEST_RUNS).is_none_or(|gain| gain >= LEAST_GAIN);
        ![Status::Ok, Status::BuildFailed].contains(&known.status) && is_faster
    }

    fn status(&self, recipe: &Recipe) -> Option<Status> {
        self.trials.known(recipe).map(|known| known.status)
    }

    /// Returns whether it is the best now.
    fn try_recipe(&mut self, recipe: &Recipe) -> anyhow::Result<bool> {
        if self.trials.known(recipe).is_none() {
            self.trials.run(recipe)?;
            if !self.trials.is_a_twin(recipe) && self.beats(recipe, &self.best.clone())? {
                self.best = recipe.clone();
            }
            self.trials.settle(recipe, &self.best)?;
        }
        Ok(self.best == *recipe)
    }

    /// One run may be lucky, and the machine may have changed its pace since the other's. So a small gain must show
    /// again in a new pair of runs.
    fn beats(&mut self, new: &Recipe, old: &Recipe) -> anyhow::Result<bool> {
        let times = |trials: &T, recipe| trials.known(recipe).map_or(Vec::new(), |known| known.times.clone());
        if !gain(self.trials, [old, new]).is_some_and(|gain| gain >= LEAST_GAIN) {
            return Ok(false);
        }
        let before = [old, new].map(|recipe| times(self.trials, recipe));
        let fastest = before.each_ref().map(|times| times.iter().copied().fold(f64::INFINITY, f64::min));
        if before[0].len() > 1 && fastest[0] >= CLEAR_GAIN * fastest[1] {
            return Ok(true);
        }
        let latest = |trials: &T| ratio(&times(trials, old), &times(trials, new), 1);
        self.trials.run(old)?;
        if latest(self.trials).is_some_and(|gain| gain < LEAST_GAIN) {
            return Ok(false);
        }
        self.trials.run(new)?;
        let latest = latest(self.trials);
        let overall = gain(self.trials, [old, new]);
        Ok(overall.is_some_and(|gain| {
            gain >= LEAST_GAIN && (gain >= CLEAR_GAIN || latest.is_some_and(|gain| gain >= LEAST_GAIN))
        }))
    }

    /// Drops each change that the best recipe does as well without.
    fn prune(&mut self) -> anyhow::Result<Vec<Step>> {
        let mut steps = Vec::new();
        for change in self.best.0.clone().into_iter().rev().filter(|change| !change.has_flags(NO_FUSING)) {
            let (best, mut without) = (self.best.clone(), self.best.without(&change));
            let may_fuse =
                |change: &Change| change.has_flags(this_cpu_flag(HOST)) || matches!(change, Change::Compiler(..));
            if !without.0.iter().any(may_fuse) {
                without.0.retain(|change| !change.has_flags(NO_FUSING));
            }
            // Flags that only one compiler takes make the build fail without it, and so keep it.
            let is_new = self.trials.known(&without).is_none();
            if is_new {
                self.trials.run(&without)?;
            }
            let is_doubtful = |gain: f64| is_new && (LEAST_GAIN..CLEAR_GAIN).contains(&gain);
            for recipe in [&without, &best] {
                if gain(self.trials, [&without, &best]).is_some_and(is_doubtful) {
                    self.trials.run(recipe)?;
                }
            }
            match gain(self.trials, [&without, &best]) {
                Some(gain) if gain < LEAST_GAIN => self.best = without.clone(),
                found => steps.insert(0, Step { change, compared: found.map(|gain| ([without.clone(), best], gain)) }),
            }
            if is_new {
                self.trials.settle(&without, &self.best)?;
            }
        }
        let protects = self.best.0.iter().find(|change| change.has_flags(NO_FUSING));
        steps.extend(protects.map(|change| Step { change: change.clone(), compared: None }));
        Ok(steps)
    }
}
