//! Runs of several nodes, runs that are too large to read whole, and stretches of runs.

use super::tests::{A, B, C, errors, half_serial, metrics, only, simulate_job};
use super::{CLOCK_ERROR_NS, Simulation};
use crate::profile::{Profile, Rules, Warning};
use crate::store::Settings;

/// Tries a round on 32 threads of 4 nodes, and on 8 recorders of one thread each. `--nocapture` shows the errors.
fn hold(sleeps: bool, phases_us: &[f64], round: impl Fn(&mut Simulation, u32, u32, f64)) {
    let mut worst: f64 = 0.0;
    for (nodes, threads) in [(4, 32), (8, 8)] {
        // Nothing shows when a host's one thread ran alone, if that is for less than the clocks' error.
        for &us in phases_us.iter().filter(|&&us| !sleeps || threads > nodes || us * 1e3 > CLOCK_ERROR_NS as f64) {
            let simulation = simulate_job(nodes, threads, sleeps, 3.0, |s, number| round(s, threads, number, us));
            let (wall, _) = errors(simulation);
            println!("{nodes} nodes, {us} µs: {wall:.1} points of error in wall_s");
            worst = worst.max(wall);
        }
    }
    assert!(worst <= 10.0, "{worst:.1} points");
}

#[test]
fn one_rank_s_serial_code_gets_its_time_while_all_nodes_spin() {
    hold(false, &[130.0, 2500.0, 50_000.0], half_serial);
}

#[test]
fn so_it_does_while_they_sleep() {
    hold(true, &[130.0, 2500.0, 50_000.0], half_serial);
}

#[test]
fn nodes_that_run_different_code_share_the_time() {
    hold(false, &[333.0, 20_000.0], |simulation, threads, _, us| {
        simulation.phase(|thread, _| vec![(if thread < threads / 4 { A } else { B }, us)])
    });
}

#[test]
fn a_slow_node_s_code_is_responsible_while_the_others_wait() {
    hold(false, &[333.0, 20_000.0], |simulation, threads, _, us| {
        simulation.phase(|thread, _| vec![(A, if thread < threads / 4 { us } else { 0.0 })]);
        simulation.phase(|_, _| vec![(B, us)]);
    });
}

#[test]
fn a_job_is_one_run_on_one_clock() {
    let simulation = simulate_job(3, 6, false, 1.0, |simulation, _| simulation.phase(|_, _| vec![(A, 100_000.0)]));
    let seconds = simulation.seconds();
    let run = simulation.run();
    let profile = Profile::of(&run, &Rules::default());
    assert!((profile.wall_s - seconds).abs() < 0.001, "{} s, not {seconds}", profile.wall_s);
    assert_eq!((run.recording.modules.len(), metrics(&profile, A).threads), (4, 6));
    assert_eq!(metrics(&profile, A).nodes, 3);
    let hosts: Vec<&str> = (0..6).map(|thread| run.recording.host_of(thread).machine.host.as_str()).collect();
    assert_eq!(hosts, ["node0", "node0", "node1", "node1", "node2", "node2"]);
}

#[test]
fn a_report_that_keeps_few_ticks_gives_each_thread_the_same_cpu_times() {
    let simulate = || {
        simulate_job(2, 16, false, 8.0, |simulation, _| {
            simulation.phase(only(0, A, 20_000.0));
            simulation.phase(|_, random| vec![(B, 19_000.0), (C, 2000.0 * random.f64())]);
        })
    };
    let (whole, thinned) = (simulate().run(), simulate().run_in(Settings::default(), 10_000));
    let kept: usize = thinned.recording.histories.iter().map(|history| history.ticks.len()).sum();
    assert!(whole.recording.samples > 120_000 && kept < 20_100, "{kept} of {}", whole.recording.samples);
    let (whole, thinned) = (Profile::of(&whole, &Rules::default()), Profile::of(&thinned, &Rules::default()));
    for spot in [A, B, C] {
        let (true_one, found) = (metrics(&whole, spot), metrics(&thinned, spot));
        assert_eq!((found.samples, found.threads), (true_one.samples, true_one.threads));
        assert!((found.max_time_s / true_one.max_time_s - 1.0).abs() < 1e-3, "{found:?} {true_one:?}");
        assert!((found.wall_s - true_one.wall_s).abs() < 0.05 * whole.wall_s, "{found:?} {true_one:?}");
    }
}

/// Two seconds in A on one thread, then two in B on all four, then two in C.
fn in_range(from_s: Option<f64>, to_s: Option<f64>, check: impl Fn(&Profile, [f64; 3])) {
    let simulation = simulate_job(2, 4, true, 0.1, |simulation, _| {
        simulation.phase(only(0, A, 2e6));
        [B, C].into_iter().for_each(|spot| simulation.phase(|_, _| vec![(spot, 2e6)]));
    });
    let lengths = [A, B, C].map(|(module, _)| simulation.truth[&module].wall_s);
    let run = simulation.run_in(Settings { from_s, to_s, ..Settings::default() }, usize::MAX);
    check(&Profile::of(&run, &Rules::default()), lengths);
}

#[test]
fn a_time_range_cuts_through_chunks() {
    in_range(Some(1.4), Some(3.1), |profile, [first_s, ..]| {
        let near = |got: f64, expected: f64| assert!((got - expected).abs() < 0.02, "{got} is not {expected}");
        near(profile.wall_s, 1.7);
        near(profile.idle_s, 0.0);
        near(metrics(profile, A).wall_s, first_s - 1.4);
        near(metrics(profile, B).wall_s, 3.1 - first_s);
        near(metrics(profile, B).cpu_s / 4.0, 3.1 - first_s);
        assert_eq!(profile.run.recording.samples, metrics(profile, A).samples + metrics(profile, B).samples);
        assert_eq!(metrics(profile, C).samples, 0);
    });
}

#[test]
fn a_delay_that_outlasts_the_run_shows_all_of_it_and_says_so() {
    in_range(Some(60.0), None, |profile, lengths| {
        assert!((profile.wall_s - lengths.iter().sum::<f64>()).abs() < 0.001);
        assert!(profile.warnings.iter().any(|warning| matches!(warning, Warning::ShownWhole(_))));
    });
}
