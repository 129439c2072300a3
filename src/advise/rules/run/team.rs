//! The threads that could share a piece of work: those of one process, or those of all the ranks of a job.

use std::collections::{BTreeMap, BTreeSet};

use crate::binary::Name;
use crate::profile::{Category, Function, Profile, Thread, Worker};

/// Of the team's CPU time, for a function to show how many threads work side by side.
const LEAST_SHARE: f64 = 0.01;

/// Of the busiest thread's time in that function, for another to count.
const LEAST_PART: f64 = 0.02;

/// Of a team's CPU time. Threads that were kept off a CPU for longer did not run alone by their own doing.
const MOST_PREEMPTED: f64 = 0.2;

/// Of the threads' time on the CPU that they used most. More on another is no mere start before they were bound.
const LEAST_STAY: f32 = 0.1;

/// The time that threads waited for a CPU, as a share of their CPU time.
const MUCH_PREEMPTED: f64 = 0.5;
const SOMEWHAT_PREEMPTED: f64 = 0.05;

/// Of the CPU time of all threads but the busiest, what may overlap with another thread's.
const HARDLY_TOGETHER: f64 = 0.15;

/// By this factor, threads may seem to have had more CPU time than their CPUs gave.
const CLOCK_TOLERANCE: f64 = 1.005;

pub struct Team {
    /// Indices into the profile's threads.
    pub threads: BTreeSet<u32>,
    /// By chain, as far as it is in this team.
    pub chains: BTreeMap<u32, Worker>,
    /// How many of them can work at once: at least 2.
    pub width: usize,
    /// 0 outside a job.
    pub ranks: usize,
    pub is_disturbed: bool,
}

/// Processes that are not the ranks of one job are never a team: they may as well run one after another.
pub fn all(profile: &Profile) -> Vec<Team> {
    let mut groups: BTreeMap<Option<(&str, u32)>, Vec<&Thread>> = BTreeMap::new();
    for thread in &profile.threads {
        let process = (profile.host_of(thread).machine.host.as_str(), thread.record.pid);
        groups.entry(thread.record.rank.is_none().then_some(process)).or_default().push(thread);
    }
    groups.values().filter(|members| members.len() > 1).filter_map(|members| of(profile, members)).collect()
}

fn of(profile: &Profile, members: &[&Thread]) -> Option<Team> {
    let cpu_s: f64 = members.iter().map(|thread| thread.time_s).sum();
    if cpu_s < super::LEAST_GAIN * profile.cpu_s {
        return None;
    }
    let threads: BTreeSet<u32> = members.iter().map(|thread| thread.record.id).collect();
    let side_by_side = |function: &Function| {
        let in_team = function.thread_times.iter().filter(|(thread, _)| threads.contains(thread));
        let times = in_team.map(|&(thread, time_s)| (&profile.threads[thread as usize], time_s));
        let mut chains: BTreeMap<u32, f64> = BTreeMap::new();
        times.clone().for_each(|(thread, time_s)| *chains.entry(thread.chain).or_default() += time_s);
        let (total_s, most_s) = (chains.values().sum::<f64>(), chains.values().copied().fold(0.0, f64::max));
        let sharing = times.map(|(thread, _)| thread).filter(|thread| chains[&thread.chain] >= LEAST_PART * most_s);
        if total_s >= LEAST_SHARE * cpu_s { most_at_once(sharing) } else { 0 }
    };
    let ranks = BTreeSet::from_iter(members.iter().filter_map(|thread| thread.record.rank)).len();
    let mut hosts: BTreeMap<&str, Vec<&Thread>> = BTreeMap::new();
    members.iter().for_each(|&thread| hosts.entry(&profile.host_of(thread).machine.host).or_default().push(thread));
    let width =
        profile.functions.iter().filter(|function| computes(function)).map(side_by_side).fold(ranks, usize::max);
    let width = width.min(hosts.values().map(|threads| usual_cpus(profile, threads).len()).sum());
    let is_disturbed = members.iter().map(|thread| thread.preempted_s).sum::<f64>() > MOST_PREEMPTED * cpu_s;
    (width > 1).then_some(Team { threads, chains: Worker::all(members.iter().copied()), width, ranks, is_disturbed })
}

/// Whether it does the program's own work.
pub fn computes(function: &Function) -> bool {
    (function.user_code || *function.category() == Category::Math) && !function.waiting
}

pub fn uses_openmp(profile: &Profile) -> bool {
    profile.categories.iter().any(|(category, pct)| *category == Category::Omp && *pct > 0.0)
        || profile.functions.iter().any(is_parallel_region)
}

pub fn is_parallel_region(function: &Function) -> bool {
    Name::is_openmp_region(&function.short_name)
}

/// Of one host's threads. Those that they spent real time on count, even if other programs left them only one at a time.
pub fn usual_cpus(profile: &Profile, threads: &[&Thread]) -> BTreeSet<u32> {
    let mut times_s: BTreeMap<u32, f32> = BTreeMap::new();
    for history in threads.iter().map(|thread| &profile.run.recording.histories[thread.record.id as usize]) {
        history
            .cpus
            .iter()
            .zip(&history.on_cpus_s)
            .for_each(|(&cpu, time_s)| *times_s.entry(cpu).or_default() += time_s);
    }
    let least_s = LEAST_STAY * times_s.values().copied().fold(0.0, f32::max);
    let stayed_on = times_s.into_iter().filter(|&(_, time_s)| time_s > least_s).map(|(cpu, _)| cpu);
    let usual = BTreeSet::from_iter(stayed_on);
    Some(cpus_by_overlap(threads)).filter(|cpus| cpus.len() >= usual.len()).unwrap_or(usual)
}

/// A thread starts on any CPU before it is bound. So those that only one thread saw are left out, if the threads waited
/// for a CPU and never ran on more at once than remain.
fn cpus_by_overlap(threads: &[&Thread]) -> BTreeSet<u32> {
    let mut seen = BTreeSet::new();
    let all = threads.iter().flat_map(|thread| &thread.cpus).copied();
    let shared: BTreeSet<u32> = all.filter(|&cpu| !seen.insert(cpu)).collect();
    let sum = |time_s: fn(&Thread) -> f64| threads.iter().map(|thread| time_s(thread)).sum::<f64>();
    let (time_s, share_s) = (sum(|thread| thread.time_s), sum(|thread| thread.share_s));
    let preempted = sum(|thread| thread.preempted_s) / time_s;
    let lesser_s = time_s - threads.iter().map(|thread| thread.time_s).fold(0.0, f64::max);
    // A runtime may try every CPU first. But threads that wait much for one, and hardly run together, have only one.
    if preempted >= MUCH_PREEMPTED && time_s - share_s <= HARDLY_TOGETHER * lesser_s && !shared.is_empty() {
        return shared.into_iter().take(1).collect();
    }
    if preempted >= SOMEWHAT_PREEMPTED && time_s <= CLOCK_TOLERANCE * share_s * shared.len() as f64 {
        shared
    } else {
        seen
    }
}

/// The most of them that were alive at one time, and did not run one after another.
pub fn most_at_once<'a, 'run: 'a>(threads: impl Iterator<Item = &'a Thread<'run>>) -> usize {
    let life = |thread: &Thread| [(thread.record.started_ns, 1), (thread.record.ended_ns.unwrap_or(u64::MAX), -1)];
    let mut chains = BTreeSet::new();
    let mut events: Vec<(u64, isize)> =
        threads.inspect(|thread| _ = chains.insert(thread.chain)).flat_map(life).collect();
    events.sort_unstable();
    let (_, most) = events.iter().fold((0, 0), |(alive, most), (_, step)| (alive + step, most.max(alive + step)));
    most.unsigned_abs().min(chains.len())
}
