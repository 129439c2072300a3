//! Which threads ran on each CPU of a node, and for how long.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::metrics::percent;
use super::{NodeLoad, Profile};
use crate::machine::Cpu;

pub struct CpuLoad<'run> {
    pub cpu: &'run Cpu,
    /// Whether the program was not allowed on it. Ranks are bound one by one, so that is not known of a job.
    pub barred: bool,
    /// Of the wall time. `None` for a run that stored no times by CPU.
    pub busy_pct: Option<f64>,
    /// Indices into the profile's threads with their time on it, the longest first.
    pub threads: Vec<(usize, Option<f64>)>,
}

impl<'run> Profile<'run> {
    pub fn cpu_loads(&self, node: &NodeLoad<'run>) -> Vec<CpuLoad<'run>> {
        let (recording, machine) = (&self.run.recording, &node.host.machine);
        let recorders = recording.recorders.iter().filter(|recorder| recorder.host.machine.host == machine.host);
        let threads = recorders.flat_map(|recorder| recorder.threads.clone());
        let is_timed = threads.clone().all(|thread| !recording.histories[thread].lacks_times_by_cpu);
        let mut visitors: BTreeMap<u32, Vec<(usize, f64)>> = BTreeMap::new();
        for thread in threads {
            let history = &recording.histories[thread];
            for (&cpu, &time_s) in history.cpus.iter().zip(&history.on_cpus_s) {
                visitors.entry(cpu).or_default().push((thread, time_s.into()));
            }
        }
        let load = |cpu: &'run Cpu| {
            let mut threads = visitors.remove(&cpu.id).unwrap_or_default();
            threads.sort_by_cached_key(|thread| Reverse(OrderedFloat(thread.1)));
            let busy_s = threads.iter().map(|(_, time_s)| time_s).sum();
            CpuLoad {
                cpu,
                barred: threads.is_empty() && node.ranks.is_empty() && !machine.affinity.contains(&cpu.id),
                busy_pct: is_timed.then(|| percent(busy_s, self.wall_s).min(100.0)),
                threads: threads.into_iter().map(|(thread, time_s)| (thread, is_timed.then_some(time_s))).collect(),
            }
        };
        machine.cpus.iter().map(load).collect()
    }
}
