//! The threads, hosts and ranks that the page lists.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;
use serde::Serialize;

use super::Rounded;
use super::topology::Topology;
use crate::machine::format_cpu_list;
use crate::profile::{NodeLoad, Profile, Thread, rank_imbalance};
use crate::report::facts::{self, Fact};

const MOST_THREADS: usize = 4096;
const MOST_TOPOLOGIES: usize = 64;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Thread"))]
pub struct PageThread<'a> {
    /// An index into `hosts`.
    host: usize,
    rank: Option<u32>,
    pid: u32,
    tid: u32,
    name: &'a str,
    process: &'a str,
    /// Its chain has at least 5 % of the busiest one's CPU time, or is in an OpenMP team.
    worker: bool,
    /// The same for threads that ran one after another, which count as one.
    chain: u32,
    /// CPU time.
    time_s: Rounded,
    /// The part of `time_s` spent in the kernel.
    kernel_s: Rounded,
    /// The part of `time_s` spent waiting for other threads.
    waiting_s: Rounded,
    /// Off the CPU but ready to run.
    preempted_s: Rounded,
    /// Off the CPU and asleep.
    blocked_s: Rounded,
    switches: u64,
    /// As "0-3,8".
    cpus: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct OmittedThreads {
    count: usize,
    time_s: Rounded,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Host<'a> {
    name: &'a str,
    /// CPU, architecture, cores, caches, memory, kernel and so on.
    facts: Vec<Fact>,
    /// Only the variables that bear on performance.
    environment: Vec<(&'a String, &'a String)>,
    /// Null for the later nodes of a large job.
    topology: Option<Topology<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Job<'a> {
    /// The longest working time of a rank, over their mean. Null without two ranks.
    rank_imbalance: Option<f64>,
    /// Every rank that was sampled, in order.
    ranks: Vec<Rank<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Rank<'a> {
    rank: u32,
    host: &'a str,
    workers: usize,
    /// Of all its threads.
    working_s: Rounded,
}

impl<'a> Job<'a> {
    pub fn of(profile: &Profile<'a>) -> Option<Self> {
        let all = profile.ranks();
        let ranks = all.iter().map(|rank| Rank {
            rank: rank.rank,
            host: rank.host,
            workers: rank.load.workers,
            working_s: Rounded(rank.load.working_s()),
        });
        (!all.is_empty()).then(|| Self { rank_imbalance: rank_imbalance(&all), ranks: ranks.collect() })
    }
}

pub struct Threads<'a> {
    profile: &'a Profile<'a>,
    all: &'a [Thread<'a>],
    nodes: Vec<NodeLoad<'a>>,
    /// The busiest, by process and thread.
    listed: Vec<usize>,
    /// The inverse of `listed`.
    indices: Vec<Option<usize>>,
}

impl<'a> Threads<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let all = profile.threads.as_slice();
        let mut listed: Vec<usize> = (0..all.len()).collect();
        listed.sort_by_cached_key(|&index| Reverse(OrderedFloat(all[index].time_s)));
        listed.truncate(MOST_THREADS);
        listed.sort_by_key(|&thread| (all[thread].record.rank, all[thread].record.pid, thread));
        let mut indices = vec![None; all.len()];
        for (index, &thread) in listed.iter().enumerate() {
            indices[thread] = Some(index);
        }
        Self { profile, all, nodes: profile.nodes(), listed, indices }
    }

    /// Where the page has one of the profile's threads.
    pub fn index(&self, thread: usize) -> Option<usize> {
        self.indices[thread]
    }

    pub fn times(&self, times: &[(u32, f64)]) -> Vec<(usize, Rounded)> {
        times.iter().filter_map(|&(thread, time_s)| Some((self.index(thread as usize)?, Rounded(time_s)))).collect()
    }

    pub fn listed(&self) -> Vec<PageThread<'a>> {
        let hosts = BTreeMap::from_iter(self.nodes.iter().map(|node| &node.host.machine.host).zip(0_usize..));
        let describe = |thread: &'a Thread| PageThread {
            host: hosts[&self.profile.host_of(thread).machine.host],
            rank: thread.record.rank,
            pid: thread.record.pid,
            tid: thread.record.tid,
            name: &thread.record.name,
            process: &thread.record.process,
            worker: thread.worker,
            chain: thread.chain,
            time_s: Rounded(thread.time_s),
            kernel_s: Rounded(thread.kernel_s),
            waiting_s: Rounded(thread.waiting_s),
            preempted_s: Rounded(thread.preempted_s),
            blocked_s: Rounded(thread.blocked_s),
            switches: thread.switches,
            cpus: format_cpu_list(&thread.cpus),
        };
        self.listed.iter().map(|&thread| describe(&self.all[thread])).collect()
    }

    pub fn hosts(&self) -> Vec<Host<'a>> {
        let describe = |(index, node @ &NodeLoad { host, .. }): (usize, &NodeLoad<'a>)| Host {
            name: &host.machine.host,
            facts: facts::of_machine(&host.machine),
            environment: host.environment.iter().collect(),
            topology: (index < MOST_TOPOLOGIES).then(|| Topology::of(self.profile, node, self)),
        };
        self.nodes.iter().enumerate().map(describe).collect()
    }

    pub fn omitted(&self) -> OmittedThreads {
        let omitted = self.all.iter().zip(&self.indices).filter(|(_, index)| index.is_none());
        OmittedThreads {
            count: omitted.clone().count(),
            time_s: Rounded(omitted.map(|(thread, _)| thread.time_s).sum()),
        }
    }
}
