//! The rules on threads and ranks. Other programs' load hides these faults in a real run, so the runs are simulated.

use super::listing::Listing;
use super::{SPINNING, Simulation};
use crate::advise::{Advice, Finding};
use crate::profile::{Profile, Rules};

const THREADS: u32 = 4;
const ROUNDS: u32 = 20;

/// Their loops get no finding of their own, which would take a share of the gain.
const PLAIN: &str = "scale_wide";
const REGION: &str = "solve._omp_fn.0";

/// The findings on threads, in a run of [`ROUNDS`] rounds.
fn findings(are_ranks: bool, round: impl Fn(&mut Simulation, &Listing)) -> Vec<Finding> {
    let listing = Listing::of(std::env::consts::ARCH);
    let mut simulation = listing.simulation(THREADS);
    (0..ROUNDS).for_each(|_| round(&mut simulation, &listing));
    let mut run = listing.run(simulation);
    run.recording.threads.iter_mut().zip(0..).for_each(|(thread, rank)| thread.rank = are_ranks.then_some(rank));
    let mut findings = Advice::with_llvm_mca(&Profile::of(&run, &Rules::default()), None).findings;
    findings
        .retain(|finding| ["serial-code", "imbalance", "runtime-overhead", "thread-placement"].contains(&finding.rule));
    findings
}

/// Each thread spends so many milliseconds in the function.
fn phase(simulation: &mut Simulation, listing: &Listing, function: &str, ms: [f64; THREADS as usize]) {
    simulation.phase(|thread, _| listing.steps(function, 1000, 1000.0 * ms[thread as usize]));
}

/// The one finding, which must gain so many milliseconds in each round.
#[track_caller]
fn only<'a>(findings: &'a [Finding], rule: &str, gain_ms: f64) -> &'a Finding {
    let [finding] = findings else { panic!("{findings:#?}") };
    let gain_s = 1e-3 * gain_ms * f64::from(ROUNDS);
    assert!(finding.rule == rule && (finding.gain_s.unwrap() / gain_s - 1.0).abs() < 0.1, "{gain_s} s: {finding:#?}");
    finding
}

#[test]
fn a_loop_that_one_thread_runs_is_serial_and_the_same_loop_on_all_threads_is_not() {
    let after_a_region = |ms| {
        findings(false, |simulation, listing| {
            phase(simulation, listing, REGION, [20.0; 4]);
            phase(simulation, listing, PLAIN, ms);
        })
    };
    let serial = after_a_region([40.0, 0.0, 0.0, 0.0]);
    let finding = only(&serial, "serial-code", 30.0);
    assert!(finding.in_loop.is_some() && finding.change.contains("#pragma omp parallel for"), "{finding:#?}");
    assert_eq!(after_a_region([10.0; 4]), []);
}

#[test]
fn a_region_with_unequal_shares_is_told_to_schedule_them_dynamically() {
    let of_region = |ms| findings(false, |simulation, listing| phase(simulation, listing, REGION, ms));
    let uneven = of_region([20.0, 40.0, 60.0, 80.0]);
    assert!(only(&uneven, "imbalance", 30.0).change.contains("schedule(dynamic)"), "{uneven:#?}");
    assert_eq!(of_region([49.0, 50.0, 50.0, 51.0]), []);
}

#[test]
fn a_rank_with_twice_the_work_is_named() {
    let of_job = |ms| findings(true, |simulation, listing| phase(simulation, listing, PLAIN, ms));
    let uneven = of_job([40.0, 40.0, 80.0, 40.0]);
    assert!(only(&uneven, "imbalance", 30.0).evidence.contains("rank 2 spends"), "{uneven:#?}");
    assert_eq!(of_job([50.0; 4]), []);
}

#[test]
fn time_in_which_all_threads_are_in_the_runtime_is_its_overhead() {
    let with_overhead = |ms: f64| {
        findings(false, |simulation, listing| {
            phase(simulation, listing, REGION, [40.0; 4]);
            simulation.phase(|_, _| vec![(SPINNING, 1000.0 * ms)]);
        })
    };
    let costly = with_overhead(20.0);
    assert!(only(&costly, "runtime-overhead", 20.0).message.contains("OpenMP"), "{costly:#?}");
    assert_eq!(with_overhead(2.0), []);
}
