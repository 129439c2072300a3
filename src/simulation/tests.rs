//! The estimators and formulas, held against simulated runs.

use super::{SPINNING, Simulation, Spot};
use crate::profile::{Metrics, Profile, Rules};
use crate::record::event::FileIdentity;

const NAMES: [&str; 4] = ["[libgomp.so.1]", "[a]", "[b]", "[c]"];
pub(super) const A: Spot = (1, 0);
pub(super) const B: Spot = (2, 0);
pub(super) const C: Spot = (3, 0);

const PHASES_US: [f64; 9] = [50.0, 130.0, 333.0, 500.0, 1000.0, 2500.0, 8000.0, 20_000.0, 50_000.0];

fn simulate(threads: u32, sleeps: bool, seconds: f64, round: impl Fn(&mut Simulation, u32)) -> Simulation {
    simulate_job(1, threads, sleeps, seconds, round)
}

pub(super) fn simulate_job(
    nodes: u32,
    threads: u32,
    sleeps: bool,
    seconds: f64,
    round: impl Fn(&mut Simulation, u32),
) -> Simulation {
    let modules = ["/nowhere/a", "/nowhere/b", "/nowhere/c"].map(|path| (path, FileIdentity::Inode(0)));
    let mut simulation = Simulation::on_nodes(nodes, threads, &modules, sleeps, 1);
    for number in 0.. {
        if simulation.seconds() >= seconds {
            break;
        }
        round(&mut simulation, number);
    }
    simulation
}

pub(super) fn metrics(profile: &Profile, (module, _): Spot) -> Metrics {
    profile
        .functions
        .iter()
        .find(|function| function.name == NAMES[module])
        .map(|f| f.metrics.clone())
        .unwrap_or_default()
}

/// The largest errors of `wall_s` and of the working code's `active_s`, in points of the run's wall time.
pub(super) fn errors(simulation: Simulation) -> (f64, f64) {
    let truths = simulation.truth.clone();
    let run = Simulation::run(simulation);
    let profile = Profile::of(&run, &Rules::default());
    let accounted_s = profile.idle_s + profile.functions.iter().map(|function| function.metrics.wall_s).sum::<f64>();
    assert!((accounted_s / profile.wall_s - 1.0).abs() < 1e-4, "{accounted_s} s of {} s", profile.wall_s);
    let points = |got_s: f64, truth_s: f64| 100.0 * (got_s - truth_s).abs() / profile.wall_s;
    truths.into_iter().fold((0.0, 0.0), |(wall, active): (f64, f64), (module, truth)| {
        let got = metrics(&profile, (module, 0));
        let active_error = if module == 0 { 0.0 } else { points(got.active_s, truth.active_s) };
        (wall.max(points(got.wall_s, truth.wall_s)), active.max(active_error))
    })
}

/// Tries a round on 2, 8 and 64 threads, with phases of every length but the shortest on 64. `--nocapture` shows the errors.
fn hold(sleeps: bool, round: impl Fn(&mut Simulation, u32, u32, f64)) {
    hold_within(|_| 10.0, 1.0, sleeps, round);
}

/// `most` gives the points of error that `wall_s` may have, by the length of a phase. The shortest phases on 64
/// threads are the slowest to simulate and to settle: they run for `settling_s`.
fn hold_within(most: fn(f64) -> f64, settling_s: f64, sleeps: bool, round: impl Fn(&mut Simulation, u32, u32, f64)) {
    let mut report = String::new();
    let mut holds = true;
    for threads in [2, 8, 64] {
        report += &format!("\n{threads:2} threads:");
        for us in PHASES_US.into_iter().filter(|&us| threads < 64 || us > PHASES_US[0]) {
            let seconds = match (threads, us) {
                (64, ..200.0) => settling_s,
                (64, _) => 1.0,
                _ => 3.0,
            };
            let (wall, active) = errors(simulate(threads, sleeps, seconds, |s, number| round(s, threads, number, us)));
            report += &format!("  {us}: {wall:.1}/{active:.1}");
            // `active_s` is at least the longest thread's time, which one CPU in step with the cycle makes too long.
            holds &= wall <= most(us) && active <= 12.0;
        }
    }
    println!("points of error in wall_s/active_s:{report}");
    assert!(holds);
}

pub(super) fn only(chosen: u32, spot: Spot, us: f64) -> impl FnMut(u32, &mut fastrand::Rng) -> super::Steps {
    move |thread, _| if thread == chosen { vec![(spot, us)] } else { Vec::new() }
}

pub(super) fn half_serial(simulation: &mut Simulation, _threads: u32, _number: u32, us: f64) {
    simulation.phase(only(0, A, us));
    simulation.phase(|_, _| vec![(B, us)]);
}

#[test]
fn serial_code_gets_its_time_while_the_others_spin() {
    hold(false, half_serial);
}

#[test]
fn serial_code_gets_its_time_while_the_others_sleep() {
    hold(true, half_serial);
}

#[test]
fn threads_that_run_different_code_at_once_share_the_time() {
    hold(false, |simulation, _, _, us| simulation.phase(|thread, _| vec![(if thread == 0 { A } else { B }, us)]));
}

#[test]
fn different_code_at_once_is_told_from_serial_code_on_the_same_thread() {
    hold_within(
        |_| 10.0,
        4.0,
        false,
        |simulation, _, _, us| {
            simulation.phase(|thread, _| vec![(if thread == 0 { C } else { B }, us)]);
            simulation.phase(only(0, A, us));
        },
    );
}

#[test]
fn serial_code_gets_its_time_when_the_threads_take_turns_at_it() {
    hold_within(
        |_| 10.0,
        4.0,
        false,
        |simulation, threads, number, us| {
            simulation.phase(only(number % threads, A, us));
            simulation.phase(|_, _| vec![(B, us)]);
        },
    );
}

#[test]
fn a_loop_with_uneven_shares_is_responsible_until_its_last_thread_ends() {
    hold(false, |simulation, threads, _, us| {
        simulation.phase(|thread, _| vec![(A, us * f64::from(thread + 1) / f64::from(threads))]);
        simulation.phase(|_, _| vec![(B, us)]);
    });
}

#[test]
fn so_is_one_whose_last_thread_is_another_each_time() {
    hold(false, |simulation, _, _, us| simulation.phase(|_, random| vec![(A, us * (0.75 + 0.5 * random.f64()))]));
}

#[test]
fn a_thread_that_is_held_up_now_and_then_stretches_the_loop_that_it_is_in() {
    // With phases under a period, samples cannot tell the wait for one thread of many from a wait of all.
    let most = |us| match us {
        ..1000.0 => 22.0,
        ..8000.0 => 8.0,
        _ => 2.0,
    };
    hold_within(most, 1.0, false, |simulation, threads, number, us| {
        let late = ([A, B][number as usize / 5 % 2], number / 15 % threads);
        for spot in [A, B, C] {
            simulation.phase(|thread, random| {
                let more = if (spot, thread) == late { 3.0 * random.f64() } else { 0.3 * f64::from(thread % 2) };
                vec![(spot, us * (1.0 + more))]
            });
        }
    });
}

#[test]
fn the_runtime_keeps_the_time_in_which_no_thread_works() {
    hold(false, |simulation, _, _, us| simulation.phase(|_, _| vec![(A, us), (SPINNING, us)]));
}

/// The published 64-thread k-means run: one loop takes 8.99 s of 9.09 s on one thread, and ONE View shows it small.
#[test]
fn a_serial_loop_leads_by_wall_time_and_hides_by_coverage() {
    let run = Simulation::run(simulate(64, false, 9.0, |simulation, _| {
        simulation.phase(only(0, A, 899_000.0));
        simulation.phase(|_, _| vec![(B, 10_000.0)]);
    }));
    let profile = Profile::of(&run, &Rules::default());
    let serial = metrics(&profile, A);
    let near = |got: f64, expected: f64| assert!((got / expected - 1.0).abs() < 0.01, "{got} is not {expected}");
    assert_eq!((profile.functions[0].name.as_str(), profile.workers(), serial.threads), ("[a]", 64, 1));
    near(serial.wall_s / profile.wall_s, 8.99 / 9.09);
    near(serial.max_thread_pct, 100.0 * 8.99 / 9.09);
    near(serial.coverage_pct, 100.0 * 8.99 / 9.09 / 64.0);
    near(serial.weighted_time_s, serial.max_time_s / 64.0);
    near(serial.imbalance.unwrap(), 64.0);
    near(profile.perfect_runtime_speedup().unwrap(), 1.0);
    near(profile.perfect_balance_speedup().unwrap(), 9.09 / (8.99 / 64.0 + 0.1));
    assert_eq!((serial.deviation_coverage, serial.deviation_time_s), (0.0, 0.0));
}

#[test]
fn deviations_are_those_of_a_sample_of_the_threads_that_ran_it() {
    let run = Simulation::run(simulate(4, false, 0.1, |simulation, _| {
        simulation.phase(|thread, _| vec![(A, 1e6 * f64::from(thread))])
    }));
    let profile = Profile::of(&run, &Rules::default());
    let (found, unit_s) = (metrics(&profile, A), profile.wall_s / 3.0);
    assert_eq!(found.threads, 3);
    assert!((found.deviation_time_s / unit_s - 1.0).abs() < 0.01, "{found:?}");
    assert!((found.deviation_coverage - 100.0 / 3.0).abs() < 0.3, "{found:?}");
    assert!((found.imbalance.unwrap() - 2.0).abs() < 0.01, "{found:?}");
}

#[test]
fn a_long_run_is_thinned_and_keeps_its_times() {
    let run = Simulation::run(simulate(64, false, 94.0, |simulation, _| {
        simulation.phase(|_, _| vec![(A, 30_000.0), (B, 10_000.0)])
    }));
    let kept: usize = run.recording.histories.iter().map(|history| history.ticks.len()).sum();
    assert!(run.recording.samples > 6_000_000 && kept < 4_100_000, "{kept} of {}", run.recording.samples);
    let profile = Profile::of(&run, &Rules::default());
    assert!((metrics(&profile, A).coverage_pct - 75.0).abs() < 0.1);
    assert!((profile.cpu_s / profile.wall_s - 64.0).abs() < 1e-6);
}

#[test]
fn time_that_a_hypervisor_takes_is_wall_time_but_no_cpu_time() {
    let run = Simulation::run(simulate(1, false, 2.0, |simulation, _| {
        simulation.phase(|_, _| vec![(A, 100_000.0)]);
        simulation.stall(100);
        simulation.phase(|_, _| vec![(B, 100_000.0)]);
    }));
    let profile = Profile::of(&run, &Rules::default());
    let (before, stalled) = (metrics(&profile, A), metrics(&profile, B));
    assert!((stalled.cpu_s / before.cpu_s - 1.0).abs() < 0.06, "{before:?} {stalled:?}");
    assert!((stalled.wall_s / before.wall_s - 2.0).abs() < 0.12, "{before:?} {stalled:?}");
    assert!((profile.threads[0].preempted_s - 0.7).abs() < 0.01);
}
