//! Threads and processes that come and go, and runs that sleep.

use super::tests::{A, B, C, metrics};
use super::{PID, SPINNING, Simulation, Spot, address};
use crate::advise::Advice;
use crate::compare::{Comparison, Variant, Verdict};
use crate::profile::{Profile, Rules};
use crate::record::event::{Event, EventKind, FileIdentity, Periods};
use crate::store::{ModuleKind, Run};

/// From and to, in milliseconds.
type Stretch = (u64, u64, Spot);

/// Each thread lives from its first stretch to its last, and has a CPU of its own. The main one lives throughout.
fn run(main: &[Stretch], others: &[Vec<Stretch>], are_processes: bool) -> Run {
    let modules = ["/nowhere/a", "/nowhere/b", "/nowhere/c"].map(|path| (path, FileIdentity::Inode(0)));
    let mut simulation = Simulation::new(1, &modules, true, 1);
    let (mut events, sleep) = (Vec::new(), || EventKind::SwitchOut { preempted: false });
    let of_main = |time_ns, kind| Event { time_ns, cpu: 0, pid: PID, tid: PID, kind };
    events.push(of_main(0, sleep()));
    for (cpu, stretches) in (0..).zip([main].into_iter().chain(others.iter().map(Vec::as_slice))) {
        let (tid, period_ns) = (PID + cpu, Periods::new(1000, 0).on(cpu));
        let pid = if are_processes { tid } else { PID };
        let own = |time_ns, kind| Event { time_ns, cpu, pid, tid, kind };
        let mut timer_ns = period_ns;
        for (index, &(from_ms, to_ms, spot)) in stretches.iter().enumerate() {
            let (from_ns, to_ns) = (from_ms * 1_000_000, to_ms * 1_000_000);
            if cpu > 0 && index == 0 {
                events.push(Event { cpu: u32::MAX, ..of_main(from_ns, EventKind::Spawn { pid, tid }) });
            }
            events.push(own(from_ns, EventKind::SwitchIn));
            let mut time_ns = from_ns + timer_ns;
            while time_ns < to_ns {
                events.push(own(time_ns, EventKind::Sample(address(spot))));
                time_ns += period_ns;
            }
            timer_ns = time_ns - to_ns;
            events.push(own(to_ns, if cpu > 0 && index + 1 == stretches.len() { EventKind::Exit } else { sleep() }));
            simulation.now_ns = simulation.now_ns.max(to_ns);
        }
    }
    events.sort_by_key(|event| event.time_ns);
    events.iter().for_each(|event| simulation.nodes[0].1.observe(event));
    simulation.run()
}

fn profile(run: &Run) -> Profile<'_> {
    Profile::of(run, &Rules::default())
}

fn rules(profile: &Profile) -> Vec<&'static str> {
    Advice::of(profile).findings.iter().map(|finding| finding.rule).collect()
}

fn variants<'a>(profiles: &'a [Profile<'a>]) -> Vec<Variant<'a>> {
    profiles.chunks(1).map(|repeats| Variant { name: String::new(), repeats, asked_workers: None }).collect()
}

#[track_caller]
fn near(got: f64, expected: f64) {
    assert!((got / expected - 1.0).abs() < 0.02, "{got} is not {expected}");
}

#[test]
fn the_steps_of_a_script_are_one_worker() {
    let steps = [(0, 900), (900, 1000), (1000, 1100), (1100, 1200)].map(|(from, to)| vec![(from, to, A)]);
    let run = run(&[], &steps, true);
    let profile = profile(&run);
    let found = metrics(&profile, A);
    assert_eq!((profile.workers(), found.threads, profile.nodes()[0].load.workers), (1, 1, 1));
    for time_s in [found.weighted_time_s, found.max_time_s, found.min_time_s, profile.profiled_s] {
        near(time_s, 1.2);
    }
    near(found.imbalance.unwrap(), 1.0);
    near(profile.perfect_balance_speedup().unwrap(), 1.0);
}

#[test]
fn jobs_that_run_two_at_a_time_are_two_workers() {
    let (mut random, mut free_ms) = (fastrand::Rng::with_seed(1), [0, 0]);
    let mut job = |_| {
        let slot = free_ms.iter_mut().min().unwrap();
        let from_ms = std::mem::replace(slot, *slot + random.u64(1..200));
        vec![(from_ms, *slot, [A, B, C][random.usize(..3)])]
    };
    let run = run(&[], &Vec::from_iter((0..100).map(&mut job)), true);
    let profile = profile(&run);
    assert_eq!(profile.workers(), 2);
    near(profile.profiled_s, profile.wall_s);
    near(profile.perfect_balance_speedup().unwrap(), 1.0);
}

#[test]
fn a_pool_that_is_made_anew_in_each_phase_keeps_its_width_and_its_imbalance() {
    let thread = |number: u64| {
        let (phase, place) = (number / 4, number % 4);
        vec![(200 * phase, 200 * phase + if place == phase % 4 { 200 } else { 100 }, A)]
    };
    let run = run(&[], &Vec::from_iter((0..20).map(thread)), false);
    let profile = profile(&run);
    assert_eq!((profile.workers(), metrics(&profile, A).threads), (4, 4));
    near(metrics(&profile, A).imbalance.unwrap(), 1.6);
    near(profile.perfect_balance_speedup().unwrap(), 1.6);
    assert_eq!(rules(&profile), ["imbalance"]);
}

#[test]
fn a_main_thread_that_waits_for_its_pool_is_no_further_worker() {
    let rounds =
        |from_ms: u64, to_ms: u64, spot| Vec::from_iter((0..200).map(|n| (5 * n + from_ms, 5 * n + to_ms, spot)));
    let once = run(&[(0, 300, A), (900, 1000, A)], &vec![vec![(300, 900, B)]; 4], false);
    for run in [once, run(&rounds(0, 2, A), &vec![rounds(2, 5, B); 4], false)] {
        let profile = profile(&run);
        assert_eq!(profile.workers(), 4);
        near(metrics(&profile, B).imbalance.unwrap(), 1.0);
        near(profile.perfect_balance_speedup().unwrap(), 1.0 / 0.7);
        assert_eq!(rules(&profile), ["serial-code"]);
    }
}

#[test]
fn a_thread_that_takes_over_from_the_main_one_does_not_take_turns_with_it() {
    let run = run(&[(0, 500, A)], &[vec![(500, 1000, A)]], false);
    let profile = profile(&run);
    assert_eq!((profile.workers(), rules(&profile)), (1, vec![]));
}

#[test]
fn threads_that_run_different_code_at_once_are_two_workers() {
    assert_eq!(profile(&run(&[(0, 1000, A)], &[vec![(300, 600, B)]], false)).workers(), 2);
}

#[test]
fn equal_threads_are_no_scaling_study_whatever_the_main_thread_does() {
    let pool = |main: Stretch, width| run(&[main], &vec![vec![(500, 1000, B)]; width], false);
    let mains = [(490, 500, A), (0, 500, A), (500, 510, A), (500, 1000, A)];
    let runs = mains.map(|main| pool(main, 4));
    let profiles = runs.each_ref().map(profile);
    let comparison = Comparison::of(variants(&profiles), false);
    assert!(!comparison.is_scaling() && comparison.sides.iter().all(|side| side.workers == 4));

    let runs = [1, 4].map(|width| pool(mains[1], width));
    let profiles = runs.each_ref().map(profile);
    let comparison = Comparison::of(variants(&profiles), false);
    assert!(comparison.ranks_by_loss() && comparison.sides[1].scaling.unwrap().ideal_speedup == 4.0);
    assert!(!comparison.warnings.iter().any(|text| text.contains("build differs")));
}

#[test]
fn another_build_on_more_threads_ranks_its_largest_change_first() {
    let before = run(&[(0, 50, A), (50, 2050, B)], &[], false);
    let mut after = run(&[(0, 50, A)], &vec![vec![(50, 150, B)]; 2], false);
    after.recording.modules.iter_mut().for_each(|module| module.build_id = Some(vec![1].into()));
    let profiles = [&before, &after].map(profile);
    let comparison = Comparison::of(variants(&profiles), false);
    assert!(comparison.is_scaling() && comparison.warnings.iter().any(|text| text.contains("build differs")));
    assert_eq!(&*comparison.rows[comparison.ranking(&comparison.rows)[0]].name, "[b]");
    assert!(comparison.sides.iter().all(|side| side.efficiency().is_none() && side.loss.is_none()));
}

#[test]
fn each_build_and_each_input_scales_from_its_own_first_run() {
    let variant = |(build, input, workers): (u8, &str, u64)| {
        let ms = 1200 / u64::from(build) / input.len() as u64 / workers;
        let mut run = run(&[(0, ms, B)], &vec![vec![(0, ms, B)]; workers as usize - 1], false);
        run.recording.modules.iter_mut().for_each(|module| module.build_id = Some(vec![build].into()));
        run.manifest.command = vec![input.to_owned()];
        run
    };
    let runs =
        [(1, "a", 1), (1, "bb", 1), (3, "a", 1), (1, "a", 2), (1, "bb", 2), (3, "a", 2), (4, "a", 1)].map(variant);
    let profiles = runs.each_ref().map(profile);
    let comparison = Comparison::of(variants(&profiles), false);
    let baselines = Vec::from_iter(comparison.sides.iter().map(|side| Some(side.scaling?.baseline)));
    assert_eq!(baselines, [Some(0), Some(1), Some(2), Some(0), Some(1), Some(2), None]);
    let hottest = &comparison.rows[comparison.ranking(&comparison.rows)[0]];
    for (side, cell) in comparison.sides.iter().zip(&hottest.cells).take(6) {
        near(side.efficiency().unwrap(), 1.0);
        near(cell.as_ref().unwrap().efficiency.as_ref().unwrap().efficiency.unwrap(), 1.0);
    }
    assert!(!comparison.ranks_by_loss() && !comparison.warnings.iter().any(|text| text.contains("build differs")));
}

#[test]
fn a_library_that_only_more_workers_load_and_compiled_code_make_no_other_build() {
    for (kind, name, scales) in
        [(ModuleKind::Library, "net", true), (ModuleKind::Jit, "b", true), (ModuleKind::Library, "b", false)]
    {
        let one = run(&[(0, 1000, A), (1000, 1100, B)], &[], false);
        let mut two = run(&[(0, 500, A), (500, 600, B)], &[vec![(0, 500, A)]], false);
        let module = two.recording.modules.iter_mut().find(|module| module.name() == "b").unwrap();
        (module.kind, module.build_id) = (kind, Some(vec![1].into()));
        module.path = format!("/nowhere/{name}").into_bytes().into();
        let profiles = [&one, &two].map(profile);
        assert_eq!(Comparison::of(variants(&profiles), false).ranks_by_loss(), scales, "{kind:?} {name}");
    }
}

#[test]
fn a_longer_sleep_is_slower_in_a_row_of_its_own() {
    let runs = [20, 3020].map(|woken_ms| run(&[(0, 20, A), (woken_ms, woken_ms + 1, A)], &[], false));
    let profiles = runs.each_ref().map(profile);
    let comparison = Comparison::of(variants(&profiles), false);
    let idle = comparison.idle.as_ref().unwrap().change(1).unwrap();
    near(idle.seconds, 3.0);
    let whole = comparison.sides[1].change.as_ref().unwrap();
    assert!(idle.verdict == Verdict::Slower && whole.verdict == Verdict::Slower && whole.noise_s < 0.2);
    assert!(Comparison::of(variants(&profiles[..1]), false).idle.is_none());
}

#[test]
fn sleep_is_not_sped_up_even_while_another_thread_spins() {
    let main = [(0, 200, A), (200, 300, SPINNING), (1999, 2000, A)];
    for spins_until_ms in [300, 2000] {
        let run = run(&main, &[vec![(0, 100, A), (100, spins_until_ms, SPINNING)]], false);
        let profile = profile(&run);
        near(profile.perfect_runtime_speedup().unwrap(), 2.0 / 1.9);
        near(profile.perfect_balance_speedup().unwrap(), 2.0 / 1.85);
        let gain_s: f64 = Advice::of(&profile).findings.iter().filter_map(|finding| finding.gain_s).sum();
        assert!(gain_s < 0.16, "{gain_s}");
    }
}

#[test]
fn threads_that_wait_for_each_other_under_ptrace_get_a_warning() {
    let warns = |sampler: &str, other: Vec<Stretch>| {
        let mut run = run(&[(0, 1000, A)], &[other], false);
        run.recording.host.sampler = sampler.to_owned();
        profile(&run).warnings.iter().any(|warning| warning.to_string().contains("wait longer for each other"))
    };
    let uneven = || vec![(0, 500, A), (500, 1000, SPINNING)];
    assert!(warns("ptrace", uneven()));
    assert!(!warns("perf", uneven()) && !warns("ptrace", vec![(0, 1000, A)]));
}
