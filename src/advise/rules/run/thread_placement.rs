//! Threads that keep each other off a CPU, that share a core while another is free, or that roam between NUMA nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::team::{is_parallel_region, most_at_once, uses_openmp, usual_cpus};
use super::{LEAST_GAIN, matters, parts_of};
use crate::advise::Finding;
use crate::machine::{Cpu, Machine, format_cpu_list};
use crate::profile::{Profile, Thread};

/// The mean number of threads that could run, for each CPU. Other programs' load cannot raise it above 1.
const CROWDED: f64 = 1.15;

/// Of its life, for which a thread must run or be ready to.
const BUSY: f64 = 0.25;

/// Of its time, for which a thread must have run outside its usual NUMA node. One that is bound starts anywhere too.
const AWAY: f32 = 0.1;

/// The share of the threads that must have done so.
const LEAST_MOVED: f64 = 0.25;

/// The coverage from which an OpenMP region's threads count as busy.
const LEAST_REGION_PCT: f64 = 1.0;

/// The CPU time that a node's busy threads must have had or waited for, over the wall time.
const LEAST_DEMAND: f64 = 0.5;

struct Node<'a> {
    machine: &'a Machine,
    allowed: BTreeSet<u32>,
    busy: Vec<&'a Thread<'a>>,
    /// Threads that ran an OpenMP region. The time from its start until they get a CPU counts as sleep.
    in_regions: &'a BTreeSet<u32>,
}

/// One finding at most: the nodes of a job are as a rule placed alike.
pub fn judge(profile: &Profile) -> Option<Finding> {
    let mut nodes: BTreeMap<&str, Node> = BTreeMap::new();
    let regions = profile
        .functions
        .iter()
        .filter(|function| is_parallel_region(function) && function.metrics.coverage_pct >= LEAST_REGION_PCT);
    let in_regions: BTreeSet<u32> =
        regions.flat_map(|region| &region.thread_times).map(|&(thread, _)| thread).collect();
    for recorder in &profile.run.recording.recorders {
        let machine = &recorder.host.machine;
        let node = nodes.entry(&machine.host).or_insert(Node {
            machine,
            allowed: BTreeSet::new(),
            busy: Vec::new(),
            in_regions: &in_regions,
        });
        node.allowed.extend(&machine.affinity);
        node.busy.extend(profile.threads[recorder.threads.clone()].iter().filter(|thread| {
            let life = thread.life_s(profile.wall_s);
            in_regions.contains(&thread.record.id)
                || thread.worker && thread.time_s + thread.preempted_s >= BUSY * (life.end - life.start)
        }));
    }
    nodes.retain(|_, node| {
        let wanted_s = node.busy.iter().map(|thread| thread.time_s + thread.preempted_s).sum();
        node.busy.len() > 1 && matters(profile, wanted_s, LEAST_DEMAND)
    });
    let mut found =
        [crowded, sharing_cores, roaming].into_iter().flat_map(|rule| nodes.values().map(move |node| (rule, node)));
    let (node, finding) = found.find_map(|(rule, node)| Some((node, rule(profile, node)?)))?;
    let place = if nodes.len() > 1 { format!(" That is on {}.", node.machine.host) } else { String::new() };
    Some(Finding { evidence: finding.evidence + &place, ..finding })
}

fn cpus_of(threads: &[&Thread]) -> BTreeSet<u32> {
    threads.iter().flat_map(|thread| &thread.cpus).copied().collect()
}

/// All threads on the CPUs that they used, or else those that never left one CPU.
fn crowded(profile: &Profile, node: &Node) -> Option<Finding> {
    let mut pinned: BTreeMap<u32, Vec<&Thread>> = BTreeMap::new();
    for &thread in &node.busy {
        if let [cpu] = thread.cpus[..] {
            pinned.entry(cpu).or_default().push(thread);
        }
    }
    let (threads, count, used) = [&node.busy].into_iter().chain(pinned.values()).find_map(|threads| {
        let longest_wait_s = threads.iter().map(|thread| thread.preempted_s).fold(0.0, f64::max);
        let awake_s = profile.wall_s - (profile.idle_s - longest_wait_s).max(0.0);
        let demand = threads.iter().map(|thread| thread.time_s + thread.preempted_s).sum::<f64>() / awake_s;
        let (count, used) = (most_at_once(threads.iter().copied()), usual_cpus(profile, threads));
        let called = most_at_once(threads.iter().copied().filter(|thread| node.in_regions.contains(&thread.record.id)));
        // The scheduler puts unbound threads on one CPU when other programs have the rest.
        let least_allowed = threads.iter().map(|thread| thread.record.allowed_cpus.unwrap_or(0)).min().unwrap_or(0);
        let room = used.len().max(least_allowed as usize);
        let is_crowded = called > room || count > room && demand > CROWDED * room as f64;
        (is_crowded && !used.is_empty()).then_some((threads, count, used))
    })?;
    let free = node.allowed.difference(&usual_cpus(profile, &node.busy)).count().min(count - used.len());
    let preempted_s: f64 = threads.iter().map(|thread| thread.preempted_s).sum();
    let crowded_s = (preempted_s / (count - used.len()) as f64).min(profile.wall_s - profile.idle_s);
    let spinning_s = profile.waiting_wall_s().min(crowded_s);
    let gain_s = spinning_s + (crowded_s - spinning_s) * free as f64 / (free + used.len()) as f64;

    let allowed = node.allowed.len();
    let cpus = if used.len() == 1 { "one CPU".to_owned() } else { format!("{} CPUs", used.len()) };
    let fewer = match (has_ranks(node), uses_openmp(profile)) {
        (true, _) => format!("Keep a node's ranks times their threads at {allowed} or fewer"),
        (_, true) => format!("Set OMP_NUM_THREADS={allowed}"),
        _ => format!("Run {allowed} at a time at most"),
    };
    let (message, change) = match node.machine.cpus.len() {
        _ if free > 0 => {
            (format!("{count} threads share {cpus}, though the program may use {allowed}."), binding(profile, node))
        }
        all if all > allowed => (
            format!("{count} threads compete for {cpus}."),
            format!("{fewer}, or allow the program more of the machine's {all} CPUs."),
        ),
        _ => (format!("{count} threads compete for {cpus}."), format!("{fewer}.")),
    };
    let spinning = format!(" For {spinning_s:.2} s, those that had one only waited for the others.");
    let spinning = if spinning_s >= LEAST_GAIN * profile.wall_s { &spinning } else { "" };
    let everything = (0..profile.functions.len()).flat_map(|function| parts_of(profile, function));
    Some(Finding {
        message,
        evidence: format!("Together they waited at least {preempted_s:.2} s for a CPU.{spinning}"),
        change,
        gain_s: Some(gain_s).filter(|&gain_s| gain_s >= LEAST_GAIN * profile.wall_s),
        covers: everything.collect(),
        ..Finding::default()
    })
}

fn sharing_cores(profile: &Profile, node: &Node) -> Option<Finding> {
    let used = cpus_of(&node.busy);
    let cores = |cpus: &BTreeSet<u32>| distinct(node.machine, cpus, |cpu| cpu.core);
    let (taken, offered) = (cores(&used), cores(&node.allowed));
    let at_work = node.busy.iter().map(|thread| thread.time_s).sum::<f64>() / profile.wall_s;
    (taken > 0 && taken < used.len().min(offered) && at_work > CROWDED * taken as f64).then(|| Finding {
        message: "Threads share a core, and leave another core unused.".to_owned(),
        evidence: format!(
            "They ran on CPUs {}, which are the hardware threads of {taken} of the {offered} cores that they may use.",
            format_cpu_list(&Vec::from_iter(used))
        ),
        change: binding(profile, node),
        ..Finding::default()
    })
}

/// Within one NUMA node, moving costs a thread too little to speak of.
fn roaming(profile: &Profile, node: &Node) -> Option<Finding> {
    let numa_nodes = BTreeMap::from_iter(node.machine.cpus.iter().filter_map(|cpu| Some((cpu.id, cpu.node?))));
    let has_moved = |thread: &&&Thread| {
        let history = &profile.run.recording.histories[thread.record.id as usize];
        let mut times_s: BTreeMap<u32, f32> = BTreeMap::new();
        for (numa_node, time_s) in history.cpus.iter().map(|cpu| numa_nodes.get(cpu)).zip(&history.on_cpus_s) {
            numa_node.into_iter().for_each(|&numa_node| *times_s.entry(numa_node).or_default() += time_s);
        }
        times_s.values().copied().fold(0.0, f32::max) < (1.0 - AWAY) * times_s.values().sum::<f32>()
    };
    let (moved, all) = (node.busy.iter().filter(has_moved).count(), node.busy.len());
    (moved as f64 >= LEAST_MOVED * all as f64 && most_at_once(node.busy.iter().copied()) > 1).then(|| Finding {
        message: "The threads are not bound, and move between NUMA nodes.".to_owned(),
        evidence: format!("{moved} of {all} ran on several nodes. A thread's memory stays where it first wrote it."),
        change: binding(profile, node),
        ..Finding::default()
    })
}

fn distinct(machine: &Machine, cpus: &BTreeSet<u32>, of: fn(&Cpu) -> Option<u32>) -> usize {
    BTreeSet::from_iter(machine.cpus.iter().filter(|cpu| cpus.contains(&cpu.id)).filter_map(of)).len()
}

fn has_ranks(node: &Node) -> bool {
    node.busy.iter().any(|thread| thread.record.rank.is_some())
}

fn binding(profile: &Profile, node: &Node) -> String {
    let how = match (has_ranks(node), uses_openmp(profile)) {
        (true, _) => "with Open MPI `--map-by slot:PE=THREADS --bind-to core`, with Slurm `--cpus-per-task=THREADS`",
        (_, true) => "set OMP_PLACES=cores and OMP_PROC_BIND=spread, and take away any narrower binding",
        _ => "bind them with pthread_setaffinity_np, and take away any narrower binding",
    };
    format!("Give each thread a core of its own: {how}.")
}
