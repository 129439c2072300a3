//! The threads that work side by side, and what the run would gain if they never waited.

use std::collections::{BTreeMap, BTreeSet};

use super::metrics::{max, percent};
use super::places::Places;
use super::ticks::Tick;
use super::{Profile, Thread, chains};
use crate::process::is_launcher;
use crate::store::Recording;

/// A chain with less of the busiest one's CPU time is a helper, unless it is in an OpenMP team.
const WORKER_SHARE: f64 = 0.05;

/// Of its life, for which a short thread must be runnable to be a part of a worker. A helper mostly sleeps.
const LEAST_BUSY: f64 = 0.25;

/// The sums over one thread, or over several that ran one after another.
#[derive(Clone, Copy, Default)]
pub struct Worker {
    pub rank: Option<u32>,
    pub time_s: f64,
    pub waiting_s: f64,
    pub runtime_s: f64,
    pub preempted_s: f64,
}

impl Worker {
    /// By chain.
    pub fn all<'a, 'run: 'a>(threads: impl IntoIterator<Item = &'a Thread<'run>>) -> BTreeMap<u32, Self> {
        let mut chains: BTreeMap<u32, Self> = BTreeMap::new();
        for thread in threads {
            let chain = chains.entry(thread.chain).or_default();
            chain.rank = chain.rank.or(thread.record.rank);
            chain.time_s += thread.time_s;
            chain.waiting_s += thread.waiting_s;
            chain.runtime_s += thread.runtime_s;
            chain.preempted_s += thread.preempted_s;
        }
        chains
    }

    pub fn working_s(&self) -> f64 {
        (self.time_s - self.waiting_s).max(0.0)
    }
}

/// Fills in each thread's chain, and whether that is a worker. Returns the workers.
pub fn find(threads: &mut [Thread], ticks: &[Tick], places: &Places, recording: &Recording) -> Vec<Worker> {
    // In a short job, `mpirun` uses more than a worker's share.
    let has_ranks = threads.iter().any(|thread| !is_launcher(&thread.record.process));
    let may_work = |thread: &Thread| !(has_ranks && is_launcher(&thread.record.process));
    let busiest_s = max(threads.iter().filter(|thread| may_work(thread)).map(|thread| thread.time_s));
    let may_join = |thread: &Thread| {
        let life_s = thread.life_s(recording.end_ns as f64 * 1e-9);
        let is_busy = thread.time_s + thread.preempted_s >= LEAST_BUSY * (life_s.end - life_s.start);
        let has_share = thread.time_s >= WORKER_SHARE * busiest_s;
        thread.in_team || (may_work(thread) && (has_share || (is_busy && thread.time_s > 0.0)))
    };
    let ids = chains::of(threads, may_join, ticks, places, recording);
    threads.iter_mut().zip(ids).for_each(|(thread, chain)| thread.chain = chain);

    let chains = Worker::all(&*threads);
    let working = || threads.iter().filter(|thread| may_work(thread)).map(|thread| thread.chain);
    let busiest_s = max(working().map(|chain| chains[&chain].time_s));
    let busy = working().filter(|chain| chains[chain].time_s >= WORKER_SHARE * busiest_s);
    let in_teams = threads.iter().filter(|thread| thread.in_team).map(|thread| thread.chain);
    let workers: BTreeSet<u32> = busy.chain(in_teams).collect();
    for thread in threads {
        (thread.worker, thread.chain_s) = (workers.contains(&thread.chain), chains[&thread.chain].time_s);
    }
    workers.iter().map(|chain| chains[chain]).collect()
}

/// The most that the run gains without some kind of waiting: what the hardest-working worker spends on it, in the
/// rank where that is least. The others may have been waiting for this one, while it worked or slept.
fn needless_s(workers: &[Worker], waiting_s: fn(&Worker) -> f64) -> f64 {
    let is_job = workers.iter().any(|worker| worker.rank.is_some());
    let mut hardest: BTreeMap<Option<u32>, &Worker> = BTreeMap::new();
    for worker in workers.iter().filter(|worker| worker.rank.is_some() == is_job) {
        let known = hardest.entry(worker.rank).or_insert(worker);
        if worker.working_s() > known.working_s() {
            *known = worker;
        }
    }
    hardest.into_values().map(waiting_s).reduce(f64::min).unwrap_or(0.0)
}

impl Profile<'_> {
    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    /// Of the time in which the workers were ready to run, the part in which they had no CPU.
    pub fn preempted_pct(&self) -> f64 {
        let preempted_s: f64 = self.workers.iter().map(|worker| worker.preempted_s).sum();
        percent(preempted_s, self.cpu_s + preempted_s)
    }

    /// The wall time, less what other programs' load added. Estimates of speed-ups are of this.
    pub fn undisturbed_s(&self) -> f64 {
        self.wall_s - self.idle_s.min(max(self.workers.iter().map(|worker| worker.preempted_s)))
    }

    /// The most wall time that can be gained where all running threads spin.
    pub fn needless_waiting_s(&self) -> f64 {
        needless_s(&self.workers, |worker| worker.waiting_s)
    }

    /// `None` if all the time is in runtimes.
    pub fn perfect_runtime_speedup(&self) -> Option<f64> {
        let outside_s = max(self.workers.iter().map(|worker| worker.time_s - worker.runtime_s));
        self.speedup(needless_s(&self.workers, |worker| worker.runtime_s), outside_s)
    }

    pub fn perfect_balance_speedup(&self) -> Option<f64> {
        let working = || self.workers.iter().map(Worker::working_s);
        let threads = self.threads.iter().filter(|thread| thread.worker);
        let cpus = threads.flat_map(|thread| thread.cpus.iter().map(|cpu| (&self.host_of(thread).machine.host, cpu)));
        let even_s = working().sum::<f64>() / self.workers().min(BTreeSet::from_iter(cpus).len()).max(1) as f64;
        self.speedup(self.needless_waiting_s() + (max(working()) - even_s).max(0.0), even_s)
    }

    /// The work that remains takes `least_s`.
    fn speedup(&self, gain_s: f64, least_s: f64) -> Option<f64> {
        let whole_s = self.undisturbed_s();
        (least_s > 1e-6 * self.profiled_s).then(|| (whole_s / (whole_s - gain_s).max(least_s)).max(1.0))
    }
}
