//! The threads that the page lists.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Short;
use crate::machine::format_cpu_list;
use crate::profile::{NodeLoad, Profile, Thread};
use crate::report::facts;

const MOST_THREADS: usize = 4096;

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
        listed.sort_by(|&a, &b| all[b].time_s.total_cmp(&all[a].time_s));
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

    pub fn times(&self, times: &[(u32, f64)]) -> Vec<(usize, Short)> {
        times.iter().filter_map(|&(thread, time_s)| Some((self.index(thread as usize)?, Short(time_s)))).collect()
    }

    pub fn listed(&self) -> Vec<Value> {
        let hosts = BTreeMap::from_iter(self.nodes.iter().map(|node| &node.host.machine.host).zip(0..));
        let describe = |thread: &Thread| {
            json!({
                "host": hosts[&self.profile.host_of(thread).machine.host],
                "rank": thread.record.rank,
                "pid": thread.record.pid,
                "tid": thread.record.tid,
                "name": thread.record.name,
                "process": thread.record.process,
                "worker": thread.worker,
                "time_s": Short(thread.time_s),
                "kernel_s": Short(thread.kernel_s),
                "waiting_s": Short(thread.waiting_s),
                "preempted_s": Short(thread.preempted_s),
                "blocked_s": Short(thread.blocked_s),
                "switches": thread.switches,
                "cpus": format_cpu_list(&thread.cpus),
            })
        };
        self.listed.iter().map(|&thread| describe(&self.all[thread])).collect()
    }

    pub fn hosts(&self) -> Vec<Value> {
        let describe = |NodeLoad { host, .. }: &NodeLoad| {
            let (facts, environment) = (facts::of_machine(&host.machine), Vec::from_iter(&host.environment));
            json!({ "name": host.machine.host, "facts": facts, "environment": environment })
        };
        self.nodes.iter().map(describe).collect()
    }

    pub fn omitted(&self) -> Value {
        let omitted = self.all.iter().zip(&self.indices).filter(|(_, index)| index.is_none());
        json!({ "count": omitted.clone().count(), "time_s": Short(omitted.map(|(thread, _)| thread.time_s).sum()) })
    }
}
