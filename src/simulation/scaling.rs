//! Scaling studies whose loss is known, cause by cause.

use super::{SPINNING, Simulation, Spot};
use crate::compare::{Comparison, Loss, Variant};
use crate::profile::{Profile, Rules};
use crate::record::event::FileIdentity;
use crate::store::Run;

const SERIAL: Spot = (1, 0);
const UNEVEN: Spot = (2, 0);
const STARVED: Spot = (3, 0);

/// `round` is given the number of threads. It is run five times.
fn run(threads: u32, sleeps: bool, round: &impl Fn(&mut Simulation, f64)) -> Run {
    let modules = ["/nowhere/serial", "/nowhere/uneven", "/nowhere/starved"].map(|path| (path, FileIdentity::Inode(0)));
    let mut simulation = Simulation::new(threads, &modules, sleeps, 1);
    (0..5).for_each(|_| round(&mut simulation, threads.into()));
    simulation.run()
}

/// Each run comes with the workers that were asked for.
fn compare(runs: &[(Run, usize)], weak: bool, check: impl Fn(&Comparison)) {
    let profiles: Vec<Profile> = runs.iter().map(|(run, _)| Profile::of(run, &Rules::default())).collect();
    let variants = profiles.chunks(1).zip(runs).map(|(repeats, &(_, asked))| Variant {
        name: format!("{asked} threads"),
        repeats,
        asked_workers: Some(asked),
    });
    check(&Comparison::of(variants.collect(), weak));
}

/// Serial code, imbalance, the runtime, slower work and time off the CPU, each within 2 % of the run.
#[track_caller]
fn assert_loss(comparison: &Comparison, truth: [f64; 5]) {
    let side = &comparison.sides[1];
    let Loss { serial_s, imbalance_s, runtime_s, slower_work_s, off_cpu_s } = side.loss.clone().unwrap();
    let got = [serial_s, imbalance_s, runtime_s, slower_work_s, off_cpu_s];
    let is_near = |(got_s, truth_s): (&f64, f64)| (got_s - truth_s).abs() < 0.02 * side.wall_s.median;
    assert!(got.iter().zip(truth).all(is_near), "{got:?} is not {truth:?}");
    assert!((got.iter().sum::<f64>() - side.lost_s().unwrap()).abs() < 1e-4);
}

fn on_one_thread(simulation: &mut Simulation, us: f64) {
    simulation.phase(|thread, _| vec![(SERIAL, if thread == 0 { us } else { 0.0 })]);
}

#[test]
fn a_loss_is_split_into_its_causes_and_they_add_up() {
    let round = |simulation: &mut Simulation, threads: f64| {
        on_one_thread(simulation, 100_000.0);
        // Half of the threads get three times the work of the others.
        let share = |thread: u32| if threads == 1.0 { 1.0 } else { 0.5 + f64::from(thread % 2) };
        simulation.phase(|thread, _| vec![(UNEVEN, 400_000.0 / threads * share(thread))]);
        simulation.phase(|_, _| vec![(STARVED, 400_000.0 / threads.min(4.0))]);
        if threads > 1.0 {
            simulation.phase(|_, _| vec![(SPINNING, 40_000.0)]);
        }
    };
    for sleeps in [false, true] {
        compare(&[(run(1, sleeps, &round), 1), (run(8, sleeps, &round), 8)], false, |comparison| {
            assert_loss(comparison, [0.5 * 7.0 / 8.0, 0.125, 0.2, 0.25, 0.0]);
            let worst = &comparison.rows[comparison.ranking(&comparison.rows)[0]];
            let efficiency = worst.cells[1].as_ref().unwrap().efficiency.as_ref().unwrap().efficiency.unwrap();
            assert!(&*worst.name == "[serial]" && (efficiency - 0.125).abs() < 0.01, "{} {efficiency}", worst.name);
        });
    }
}

#[test]
fn weak_scaling_loses_only_the_serial_code_that_grows() {
    for (growth, lost_s) in [(0.0, 0.0), (1.0, 0.75)] {
        let round = |simulation: &mut Simulation, threads: f64| {
            on_one_thread(simulation, 50_000.0 * threads.powf(growth));
            simulation.phase(|_, _| vec![(UNEVEN, 200_000.0)]);
        };
        compare(&[(run(1, false, &round), 1), (run(4, false, &round), 4)], true, |comparison| {
            assert_loss(comparison, [lost_s, 0.0, 0.0, 0.0, 0.0]);
        });
    }
}

#[test]
fn threads_that_take_turns_run_serial_code() {
    let round = |simulation: &mut Simulation, threads: f64| {
        for turn in 0..threads as u32 {
            simulation.phase(|thread, _| vec![(SERIAL, if thread == turn { 200_000.0 / threads } else { 0.0 })]);
        }
    };
    compare(&[(run(1, true, &round), 1), (run(4, true, &round), 4)], false, |comparison| {
        assert_loss(comparison, [0.75, 0.0, 0.0, 0.0, 0.0]);
    });
}

#[test]
fn efficiency_is_withheld_where_the_workers_are_not_those_that_were_asked_for() {
    let round = |simulation: &mut Simulation, threads: f64| simulation.phase(|_, _| vec![(UNEVEN, 80_000.0 / threads)]);
    let runs = [(1, 1), (2, 2), (2, 4)].map(|(threads, asked)| (run(threads, false, &round), asked));
    compare(&runs, false, |comparison| {
        let efficiencies = comparison.sides.iter().map(|side| side.efficiency().map(f64::round));
        assert_eq!(efficiencies.collect::<Vec<_>>(), [Some(1.0), Some(1.0), None]);
        assert!(comparison.sides[2].loss.is_none() && comparison.rows.iter().all(|row| row.loss(2).is_none()));
        assert!(comparison.warnings.iter().any(|text| text.starts_with("4 threads") && text.contains("{threads}")));
    });
}
