//! A run by its nodes and MPI ranks.

use std::collections::{BTreeMap, BTreeSet};

use super::metrics::max;
use super::{Profile, Thread};
use crate::store::{Host, RankEnd};

/// The sums over some threads.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub threads: usize,
    pub workers: usize,
    pub time_s: f64,
    pub waiting_s: f64,
    pub preempted_s: f64,
}

pub struct NodeLoad<'run> {
    /// The first of its recorders'.
    pub host: &'run Host,
    pub ranks: BTreeSet<u32>,
    pub load: Load,
}

pub struct RankLoad<'run> {
    pub rank: u32,
    pub host: &'run str,
    /// `None` if that was not recorded.
    pub end: Option<RankEnd>,
    pub load: Load,
}

impl Load {
    /// `chains` are those that it has already.
    fn add(&mut self, thread: &Thread, chains: &mut BTreeSet<u32>) {
        self.threads += 1;
        self.workers += usize::from(thread.worker && chains.insert(thread.chain));
        self.time_s += thread.time_s;
        self.waiting_s += thread.waiting_s;
        self.preempted_s += thread.preempted_s;
    }

    pub fn working_s(&self) -> f64 {
        (self.time_s - self.waiting_s).max(0.0)
    }
}

impl<'run> Profile<'run> {
    pub fn host_of(&self, thread: &Thread) -> &'run Host {
        self.run.recording.host_of(thread.record.id as usize)
    }

    /// One for each host name, in the order of their first recorders.
    pub fn nodes(&self) -> Vec<NodeLoad<'run>> {
        let (mut nodes, mut indices, mut chains) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
        for recorder in &self.run.recording.recorders {
            let index = *indices.entry(&recorder.host.machine.host).or_insert_with(|| {
                nodes.push(NodeLoad { host: &recorder.host, ranks: BTreeSet::new(), load: Load::default() });
                nodes.len() - 1
            });
            for thread in &self.threads[recorder.threads.clone()] {
                nodes[index].load.add(thread, &mut chains);
                nodes[index].ranks.extend(thread.record.rank);
            }
        }
        nodes
    }

    /// Those that were sampled, in order. Empty for a run that is no job.
    pub fn ranks(&self) -> Vec<RankLoad<'run>> {
        let (mut ranks, mut chains) = (BTreeMap::new(), BTreeSet::new());
        for (rank, thread) in self.threads.iter().filter_map(|thread| Some((thread.record.rank?, thread))) {
            let first = || {
                let end = self.run.recording.rank(rank).and_then(|stored| stored.end);
                RankLoad { rank, host: &self.host_of(thread).machine.host, end, load: Load::default() }
            };
            ranks.entry(rank).or_insert_with(first).load.add(thread, &mut chains);
        }
        ranks.into_values().collect()
    }
}

/// The longest working time of a rank over their mean. CPU time would not tell: a rank that waits in MPI spins.
pub fn rank_imbalance(ranks: &[RankLoad]) -> Option<f64> {
    let working = || ranks.iter().map(|rank| rank.load.working_s());
    (ranks.len() > 1 && max(working()) > 0.0).then(|| max(working()) * ranks.len() as f64 / working().sum::<f64>())
}
