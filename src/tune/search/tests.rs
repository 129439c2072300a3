//! Searches of made-up programs, whose times and results are a function of the recipe.

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::tune::built::Built;
use crate::tune::evidence::{Evidence, Sign};

/// For one file: its time, given whether it has a flag. `None` if the results are then wrong.
type Model = fn(&str, &dyn Fn(&str) -> bool) -> Option<f64>;

struct MadeUp {
    model: Model,
    known: BTreeMap<Recipe, Known>,
    /// What each run's time is multiplied by, in turn.
    noise: Box<dyn FnMut() -> f64>,
    runs: usize,
}

const FILES: [&str; 3] = ["a.c", "b.c", "cold.c"];

impl Trials for MadeUp {
    fn run(&mut self, recipe: &Recipe) -> anyhow::Result<()> {
        let of_file = |name: &str| {
            let has = |wanted: &str| {
                recipe.0.iter().any(|change| match change {
                    Change::Flags(flags, files) | Change::Guided(flags, files) => {
                        flags.contains(wanted) && files.has(name)
                    }
                    Change::Compiler(c, _) => c == wanted,
                    _ => false,
                })
            };
            (name.to_owned(), (self.model)(name, &has))
        };
        let times = FILES.map(of_file);
        let status = if times.iter().all(|(_, time)| time.is_some()) { Status::Ok } else { Status::WrongOutput };
        // A wrong file is a fast one.
        let by_file = FileTimes::from_iter(times.map(|(name, time)| (name, time.unwrap_or(0.1))));
        let wall_s = by_file.values().sum::<f64>() * (self.noise)();
        self.known.entry(recipe.clone()).or_insert(Known { status, times: Vec::new(), by_file }).times.push(wall_s);
        self.runs += 1;
        Ok(())
    }

    fn train(&mut self, _: &Recipe, _: &Recipe) -> anyhow::Result<bool> {
        Ok(true)
    }

    fn known(&self, recipe: &Recipe) -> Option<&Known> {
        self.known.get(recipe)
    }

    fn is_a_twin(&self, _: &Recipe) -> bool {
        false
    }

    fn settle(&mut self, _: &Recipe, _: &Recipe) -> anyhow::Result<()> {
        Ok(())
    }
}

fn candidates(can_compare: bool) -> Candidates {
    let log = String::from_iter(FILES.map(|name| format!("{name}\tgcc\t/usr/bin/gcc\t{name}\t/{name}\t-O2\n")));
    let signs = Some(BTreeSet::from([Sign::Computes, Sign::HasLoops]));
    Candidates {
        evidence: Evidence { hot_files: vec!["a.c".to_owned(), "b.c".to_owned()], signs },
        built: Built::of_log(&log),
        can_compare,
        has_wide_vectors: false,
        installed: ["gcc", "g++", "clang-9", "clang++-9", "clang-19", "clang++-19", "icx"].map(str::to_owned).into(),
        settings: Vec::new(),
    }
}

fn search(candidates: &Candidates, model: Model, noise: impl FnMut() -> f64 + 'static) -> (String, MadeUp) {
    let mut trials = MadeUp { model, known: BTreeMap::new(), noise: Box::new(noise), runs: 0 };
    (0..3).for_each(|_| trials.run(&Recipe::default()).unwrap());
    (Search::run(&mut trials, candidates).unwrap().0.name(), trials)
}

fn winner(model: Model) -> String {
    search(&candidates(true), model, || 1.0).0
}

#[test]
fn flags_that_gain_only_together_stay_and_the_others_go() {
    let model: Model = |name, has| Some(if name == "a.c" && has("-O3") && has("-funroll-loops") { 0.5 } else { 1.0 });
    assert_eq!(winner(model), "-O3 -funroll-loops for a.c, b.c");
}

#[test]
fn a_file_that_fast_math_breaks_gets_only_the_part_of_it_that_is_right() {
    let model: Model = |name, has| match name {
        "a.c" => Some(if has("-ffast-math") { 0.5 } else { 1.0 }),
        "b.c" if has("-ffast-math") || has("-fassociative-math") => None,
        "b.c" => Some(if has("-freciprocal-math") { 0.7 } else { 1.0 }),
        _ => Some(0.0),
    };
    assert_eq!(winner(model), "-ffast-math for a.c; -freciprocal-math for b.c");
}

#[test]
fn a_flag_that_helps_one_file_and_hurts_another_goes_to_the_first() {
    let model: Model =
        |name, has| Some(if has("-funroll-loops") { if name == "a.c" { 0.6 } else { 1.4 } } else { 1.0 });
    assert_eq!(winner(model), "-funroll-loops for a.c");
}

#[test]
fn the_newest_other_compiler_is_tried_and_kept_from_fusing_if_that_changes_results() {
    let model: Model = |_, has| if has("clang-19") { has(NO_FUSING).then_some(0.5) } else { Some(1.0) };
    assert_eq!(winner(model), "clang-19; -ffp-contract=off");
}

#[test]
fn a_compiler_that_is_slower_and_wrong_alone_still_gets_to_try_its_loop_optimiser_each_way() {
    let mut nested = candidates(true);
    nested.evidence.signs.as_mut().unwrap().insert(Sign::HasDeepNests);
    let model: Model = |name, has| match name {
        "cold.c" => (!has("clang-19") || has(NO_FUSING)).then_some(0.1),
        _ if has("-mllvm") && !has("clang-19") => None,
        _ if has("stripmine") => Some(0.2),
        _ if has("-polly") => Some(0.5),
        _ => Some(if has("clang-19") { 1.2 } else { 1.0 }),
    };
    assert_eq!(
        search(&nested, model, || 1.0).0,
        "clang-19; -ffp-contract=off; -mllvm -polly -mllvm -polly-vectorizer=stripmine for a.c, b.c"
    );
}

#[test]
fn link_time_optimisation_is_tried_where_all_the_time_is_in_loops() {
    assert_eq!(winner(|_, has| Some(if has("-flto") { 0.8 } else { 1.0 })), "-flto");
}

#[test]
fn the_profile_guided_build_comes_on_top_of_the_winner() {
    let model: Model = |_, has| Some(1.0 - 0.3 * f64::from(has("-O3")) - 0.3 * f64::from(has("-fprofile-use")));
    assert_eq!(winner(model), "-O3 -fprofile-use for a.c, b.c");
}

#[test]
fn with_no_results_to_compare_no_candidate_may_round_differently() {
    let (_, trials) = search(&candidates(false), |_, _| Some(1.0), || 1.0);
    for name in trials.known.keys().map(Recipe::name) {
        let may_fuse = name.contains("native") || name.contains("clang");
        assert!(!name.contains("-math ") || name.contains("-fno-trapping-math"), "{name}");
        assert!(!name.contains(FAST_MATH) && (!may_fuse || name.contains(NO_FUSING)), "{name}");
    }
    assert!(trials.known.len() > 4);
}

#[test]
fn noise_seldom_passes_for_a_gain_and_costs_few_runs() {
    let with_seed = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        search(&candidates(true), |_, _| Some(1.0), move || 1.0 + 0.08 * random.f64().powi(3))
    };
    let all = Vec::from_iter((0..100).map(with_seed));
    assert!(all.iter().filter(|(winner, _)| winner != "as it is").count() <= 10);
    assert!(all.iter().map(|(_, trials)| trials.runs).sum::<usize>() <= 100 * 16);
}

#[test]
fn one_lucky_run_of_the_baseline_hides_no_gain() {
    let mut noise = [1.0, 1.0, 0.85].into_iter();
    let model: Model = |_, has| Some(if has("-O3") { 0.9 } else { 1.0 });
    assert_eq!(search(&candidates(true), model, move || noise.next().unwrap_or(1.0)).0, "-O3 for a.c, b.c");
}
