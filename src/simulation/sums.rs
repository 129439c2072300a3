//! What must add up in the profile of any run, and what any part of a stored run must give.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Simulation;
use super::tests::simulate_job;
use crate::profile::{Profile, Rules};
use crate::store::{Run, Selection, Settings};

/// For each phase and thread: a module, of which the first is the runtime, and microseconds.
type Script = Vec<Vec<(usize, f64)>>;

#[derive(Clone, Debug)]
struct Job {
    nodes: u32,
    threads_each: u32,
    sleeps: bool,
    script: Script,
}

impl Job {
    fn any() -> impl Strategy<Value = Self> {
        let step = (0..4_usize, prop_oneof![Just(0.0), 10.0..900.0, 900.0..90_000.0]);
        (1..4_u32, 1..4_u32, any::<bool>(), vec(vec(step, 9), 1..5))
            .prop_map(|(nodes, threads_each, sleeps, script)| Self { nodes, threads_each, sleeps, script })
    }

    fn simulate(&self) -> Simulation {
        simulate_job(self.nodes, self.nodes * self.threads_each, self.sleeps, 0.4, |simulation, _| {
            simulation.phase(|_, _| vec![((1, 0), 3000.0)]);
            for phase in &self.script {
                simulation.phase(|thread, _| vec![((phase[thread as usize].0, 0), phase[thread as usize].1)]);
            }
        })
    }

    fn between(&self, from_s: Option<f64>, to_s: Option<f64>, most_ticks: usize) -> Run {
        self.simulate().run_in(Settings { from_s, to_s, ..Settings::default() }, most_ticks)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn times_and_shares_add_up(job in Job::any(), from_s in proptest::option::of(0.0..0.3), most in 100..5000_usize) {
        let run = job.between(from_s, None, most);
        let profile = Profile::of(&run, &Rules::default());
        let sum = |of: fn(&crate::profile::Metrics) -> f64| profile.functions.iter().map(|f| of(&f.metrics)).sum::<f64>();
        let (wall_s, cpu_s) = (sum(|own| own.wall_s), sum(|own| own.cpu_s));
        prop_assert!((wall_s + profile.idle_s - profile.wall_s).abs() < 0.01 * profile.wall_s, "{wall_s} of {}", profile.wall_s);
        prop_assert!((cpu_s / profile.cpu_s - 1.0).abs() < 1e-4, "{cpu_s} of {}", profile.cpu_s);
        prop_assert!((sum(|own| own.coverage_pct) - 100.0).abs() < 0.01);
        prop_assert!((profile.categories.iter().map(|(_, pct)| pct).sum::<f64>() - 100.0).abs() < 0.01);
        for own in profile.functions.iter().map(|function| &function.metrics) {
            prop_assert!(own.wall_s >= 0.0 && own.wall_s <= own.active_s && own.max_time_s <= own.cpu_s, "{own:?}");
            prop_assert!(own.imbalance.is_none_or(|imbalance| imbalance > 0.999), "{own:?}");
        }
    }

    #[test]
    fn two_halves_of_a_run_make_the_whole(job in Job::any(), cut_s in 0.01..0.39) {
        let totals = |from_s, to_s| {
            let recording = job.between(from_s, to_s, usize::MAX).recording;
            let cpu_s: f64 = recording.histories.iter().map(|history| history.cpu_s).sum();
            (recording.end_ns, cpu_s, recording.histories.iter().map(|history| history.ticks.len()).sum::<usize>())
        };
        let (before, after, whole) = (totals(None, Some(cut_s)), totals(Some(cut_s), None), totals(None, None));
        prop_assert_eq!((before.0 + after.0, before.2 + after.2), (whole.0, whole.2));
        prop_assert!((before.1 + after.1 - whole.1).abs() < 1e-6);
    }

    #[test]
    fn a_recording_cut_anywhere_is_an_incomplete_start_of_the_whole(job in Job::any(), kept in 0.0..1.0) {
        let scratch = tempfile::tempdir().unwrap();
        let folder = job.simulate().store(scratch.path()).0.recorder(0);
        let whole = folder.recording(Selection::default()).unwrap();
        let events = std::fs::File::options().write(true).open(folder.path.join("events.bin")).unwrap();
        events.set_len((events.metadata().unwrap().len() as f64 * kept) as u64).unwrap();
        let cut = folder.recording(Selection::default()).unwrap();
        prop_assert!(whole.ending.is_some() && cut.ending.is_none() && cut.end_ns < whole.end_ns);
        for (cut_history, history) in cut.histories.iter().zip(&whole.histories) {
            let early = history.ticks.iter().filter(|tick| tick.time_us < cut.end_ns / 1000);
            prop_assert!(early.map(|tick| (tick.time_us, tick.site)).eq(cut_history.ticks.iter().map(|tick| (tick.time_us, tick.site))));
        }
    }
}
