//! The threads that could share a piece of work: those of one process, or those of all the ranks of a job.

use std::collections::{BTreeMap, BTreeSet};

use crate::binary::Name;
use crate::profile::{Category, Function, Profile, Thread};

/// Of the team's CPU time, for a function to show how many threads work side by side.
const LEAST_SHARE: f64 = 0.01;

/// Of the busiest thread's time in that function, for another to count.
const LEAST_PART: f64 = 0.02;

/// Of a team's CPU time. Threads that were kept off a CPU for longer did not run alone by their own doing.
const MOST_PREEMPTED: f64 = 0.2;

pub struct Team {
    /// Indices into the profile's threads.
    pub threads: BTreeSet<u32>,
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
        let own = || function.thread_times.iter().filter(|(thread, _)| threads.contains(thread));
        let (total_s, most_s) = own().fold((0.0, 0.0), |(sum, most), own| (sum + own.1, own.1.max(most)));
        let sharing = own().filter(|own| own.1 >= LEAST_PART * most_s).map(|own| &profile.threads[own.0 as usize]);
        if total_s >= LEAST_SHARE * cpu_s { most_at_once(sharing) } else { 0 }
    };
    let ranks = BTreeSet::from_iter(members.iter().filter_map(|thread| thread.record.rank)).len();
    let mut hosts: BTreeMap<&str, Vec<&Thread>> = BTreeMap::new();
    members.iter().for_each(|&thread| hosts.entry(&profile.host_of(thread).machine.host).or_default().push(thread));
    let width = profile.functions.iter().filter(|own| computes(own)).map(side_by_side).fold(ranks, usize::max);
    let width = width.min(hosts.values().map(|threads| usual_cpus(threads).len()).sum());
    let is_disturbed = members.iter().map(|thread| thread.preempted_s).sum::<f64>() > MOST_PREEMPTED * cpu_s;
    (width > 1).then_some(Team { threads, width, ranks, is_disturbed })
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

/// Of one host's threads. A thread starts on any CPU before it is bound. So those that only one thread saw are left
/// out, if the threads waited for a CPU and never ran on more at once than remain.
pub fn usual_cpus(threads: &[&Thread]) -> BTreeSet<u32> {
    let mut seen = BTreeSet::new();
    let all = threads.iter().flat_map(|thread| &thread.cpus).copied();
    let shared: BTreeSet<u32> = all.filter(|&cpu| !seen.insert(cpu)).collect();
    let sum = |time_s: fn(&Thread) -> f64| threads.iter().map(|thread| time_s(thread)).sum::<f64>();
    let (time_s, share_s) = (sum(|thread| thread.time_s), sum(|thread| thread.share_s));
    let preempted = sum(|thread| thread.preempted_s) / time_s;
    let lesser_s = time_s - threads.iter().map(|thread| thread.time_s).fold(0.0, f64::max);
    // A runtime may try every CPU first. But threads that wait much for one, and hardly run together, have only one.
    if preempted >= 0.5 && time_s - share_s <= 0.15 * lesser_s && !shared.is_empty() {
        return shared.into_iter().take(1).collect();
    }
    if preempted >= 0.05 && time_s <= 1.005 * share_s * shared.len() as f64 { shared } else { seen }
}

/// The most of them that were alive at one time.
pub fn most_at_once<'a, 'run: 'a>(threads: impl Iterator<Item = &'a Thread<'run>>) -> usize {
    let life = |thread: &Thread| [(thread.record.started_ns, 1), (thread.record.ended_ns.unwrap_or(u64::MAX), -1)];
    let mut events: Vec<(u64, isize)> = threads.flat_map(life).collect();
    events.sort_unstable();
    let (_, most) = events.iter().fold((0, 0), |(alive, most), (_, step)| (alive + step, most.max(alive + step)));
    most.unsigned_abs()
}
