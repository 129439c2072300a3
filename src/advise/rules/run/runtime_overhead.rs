//! Wall time in which every running thread is inside a parallel runtime, so that none works.

use std::collections::BTreeMap;

use super::{matters, of_the_run, parts_of, stack};
use crate::advise::Finding;
use crate::advise::finding::Lines;
use crate::profile::{Category, Frame, Profile, RowId, Worker};

/// Of the wall time.
const LEAST_SHARE: f64 = 0.1;

/// Starting a runtime may take that long.
const LEAST_S: f64 = 0.05;

/// Of all waiting, what a runtime must have to be named as its cause.
const LEAST_OF_WAITING: f64 = 1.0 / 3.0;

/// The coverage from which a function's slowest thread is taken to hold up the others.
const HOT_PCT: f64 = 5.0;

pub fn judge(profile: &Profile) -> Option<Finding> {
    let is_shared = profile.workers() > 1;
    let is_once = |name: &str| name.starts_with("MPI_Init") || name == "MPI_Finalize";
    let calls = profile.mpi_calls();
    let once_s: f64 = calls.iter().filter(|call| is_once(&call.name)).filter_map(|call| call.from.cpu_s).sum();
    // Waiting for a thread that has no CPU is not the runtime's doing.
    let preempted_s: f64 = profile.workers.iter().filter(|_| is_shared).map(|worker| worker.preempted_s).sum();
    let waiting_s =
        (profile.waiting_wall_s() - preempted_s).min(profile.wall_s - profile.idle_s - least_working_s(profile));
    // Nor is spinning for one that sleeps. But a thread that sleeps on a lock does wait for the others' pthread calls.
    let pthread_pct =
        profile.categories.iter().find(|category| category.0 == Category::Pthread).map_or(0.0, |category| category.1);
    let waiting_s = waiting_s.min(profile.needless_waiting_s() + pthread_pct / 100.0 * profile.cpu_s);
    let lost_s = waiting_s + on_its_behalf_s(profile) - once_s;
    if lost_s < LEAST_S || !matters(profile, lost_s, LEAST_SHARE) {
        return None;
    }

    let waiting_pct = profile.globals.waiting_pct;
    let runtime = profile.categories.iter().find(|(category, _)| category.is_runtime());
    let runtime = runtime.filter(|(_, pct)| *pct >= LEAST_OF_WAITING * waiting_pct).map(|(category, _)| category);
    let (name, change) = match runtime {
        Some(Category::Omp) => (
            "the OpenMP runtime",
            "Give each parallel region more work: parallelise an outer loop, join neighbouring regions, drop needless \
             barriers with `nowait`, use larger chunks, and put `reduction` in place of `critical`.",
        ),
        Some(Category::Mpi) => (
            "MPI",
            "Send fewer and larger messages, join collective calls, and overlap communication with work through \
             MPI_Isend, MPI_Irecv and MPI_Iallreduce.",
        ),
        Some(Category::Tbb) => ("the TBB runtime", "Give each task more work, with a larger grain size."),
        Some(_) => (
            "locks and other pthread calls",
            "Synchronise less often: let each thread gather results of its own, and take the lock once for many.",
        ),
        None => ("spin-waits", "Give the threads more work between two barriers or locks, or use fewer threads."),
    };
    let call = calls.iter().find(|call| !is_once(&call.name)).filter(|_| runtime == Some(&Category::Mpi));
    let call = call.map(|call| format!(" Most of that is in {}.", call.name)).unwrap_or_default();
    let all = (0..profile.functions.len()).flat_map(|function| parts_of(profile, function));
    let mut finding = Finding {
        message: format!("For {:.0} % of the run, all running threads are in {name}.", 100.0 * lost_s / profile.wall_s),
        evidence: format!(
            "No thread does other work for {}, which is the most that can be gained.{call}",
            of_the_run(profile, lost_s)
        ),
        change: change.to_owned(),
        gain_s: Some(lost_s),
        covers: all.filter(|&part| !is_users_work(profile, part)).collect(),
        ..Finding::default()
    };
    if let Some(((function, in_loop), at)) = costliest_call(profile) {
        finding.lines = profile.function(function).line_of(Some(at)).map(Lines::from);
        if function < profile.functions.len() {
            finding = Finding { function: Some(function), in_loop, instructions: vec![at], ..finding };
        }
    }
    Some(finding)
}

/// Waiting seems to take too much of the wall time where phases are shorter than a sampling period. But the work takes
/// as long as its busiest thread at least, and between barriers as long as the slowest thread of each hot function.
fn least_working_s(profile: &Profile) -> f64 {
    let hot = profile
        .functions
        .iter()
        .filter(|function| function.user_code && !function.waiting && function.metrics.coverage_pct >= HOT_PCT);
    let slowest_s = hot.map(|function| function.metrics.max_time_s).sum();
    profile.workers.iter().map(Worker::working_s).fold(slowest_s, f64::max)
}

/// The wall time of the system's functions that a runtime called, as `malloc`.
fn on_its_behalf_s(profile: &Profile) -> f64 {
    let of_frame = |frame: &Frame| {
        let sampled =
            profile.functions.get(frame.code?.0).filter(|sampled| sampled.structure.is_some() && frame.own_s > 0.0)?;
        let mut functions = stack(profile, frame).filter_map(|above| Some(profile.function(above.code?.0)));
        let caller = functions.find(|function| function.user_code || function.category().is_runtime())?;
        let is_system = matches!(sampled.category(), Category::Io | Category::String | Category::Memory);
        (is_system && !sampled.waiting && !caller.user_code)
            .then(|| frame.own_s * sampled.metrics.wall_s / sampled.metrics.cpu_s)
    };
    profile.calls.frames.iter().filter_map(of_frame).sum()
}

fn is_users_work(profile: &Profile, (function, index): RowId) -> bool {
    let function = &profile.functions[function];
    function.user_code && !function.waiting && index.is_none_or(|index| !function.loops[index].shape.spins)
}

/// The user's instruction that leads to the most waiting.
fn costliest_call(profile: &Profile) -> Option<(RowId, usize)> {
    let mut calls: BTreeMap<(RowId, usize), f64> = BTreeMap::new();
    let waits = |part: RowId| profile.function(part.0).waiting;
    for frame in profile.calls.frames.iter().filter(|frame| frame.code.is_some_and(waits)) {
        let mut above = stack(profile, frame).skip(1).filter_map(|above| above.code.zip(above.call));
        if let Some(call) = above.find(|&(part, _)| profile.function(part.0).user_code && !waits(part)) {
            *calls.entry(call).or_default() += frame.own_s;
        }
    }
    calls.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(call, _)| call)
}
