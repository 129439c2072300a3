//! Threads' times while their context switches go unrecorded: from the scheduler's accounts, reading by reading.

use rustc_hash::FxHashMap;

use super::clocks::{Clocks, Sample};
use super::event::{NO_CPU, Usage};
use super::switching::Reading;
use crate::process::Accounts;

/// A thread that had this share of the last stretch is taken to be on its CPU when the records go on.
const BUSY_SHARE: f64 = 0.9;

pub struct Unswitched {
    /// By the thread's slot.
    threads: FxHashMap<u32, Thread>,
    read_ns: u64,
    /// The wall time since then that threads have been given.
    shared_ns: f64,
    /// For the samples that an ordinary user does not get. `None` where the kernel is sampled.
    kernel_site: Option<u32>,
}

struct Thread {
    /// `None` if it was not read.
    accounts: Option<Accounts>,
    since_ns: u64,
    /// Its share of a CPU in the stretch before.
    load: f64,
    last_cpu: u32,
    samples: Vec<Sample>,
}

impl Unswitched {
    /// Here and below, `live` has each thread's id and its slot.
    pub fn begin(clocks: &mut Clocks, reading: &Reading, live: &[(u32, u32)], kernel_site: Option<u32>) -> Self {
        let thread = |&(tid, slot): &(u32, u32)| {
            let (accounts, (load, last_cpu)) = (reading.accounts.get(&tid).copied(), clocks.suspend(slot));
            (slot, Thread { accounts, since_ns: clocks.now_ns(), load, last_cpu, samples: Vec::new() })
        };
        Self { threads: live.iter().map(thread).collect(), read_ns: clocks.now_ns(), shared_ns: 0.0, kernel_site }
    }

    pub fn add_thread(&mut self, clocks: &mut Clocks, slot: u32) {
        clocks.suspend(slot);
        let (accounts, since_ns) = (Some(Accounts::default()), clocks.now_ns());
        self.threads.insert(slot, Thread { accounts, since_ns, load: 0.0, last_cpu: NO_CPU, samples: Vec::new() });
    }

    pub fn sample(&mut self, slot: u32, sample: Sample) {
        if let Some(thread) = self.threads.get_mut(&slot) {
            thread.last_cpu = sample.cpu;
            thread.samples.push(sample);
        }
    }

    pub fn read(&mut self, clocks: &mut Clocks, reading: &Reading, live: &[(u32, u32)]) {
        let used = |&(tid, slot): &(u32, u32)| Some((slot, self.usage(clocks, slot, reading.accounts.get(&tid))?));
        let usages = Vec::from_iter(live.iter().filter_map(used));
        self.charge(clocks, &usages);
        (self.read_ns, self.shared_ns) = (clocks.now_ns(), 0.0);
        for (&slot, thread) in self.threads.iter().filter(|_| !reading.is_paused) {
            clocks.resume(slot, if thread.load > BUSY_SHARE { thread.last_cpu } else { NO_CPU });
        }
    }

    pub fn end_thread(&mut self, clocks: &mut Clocks, slot: u32) {
        let usage = self.usage(clocks, slot, None);
        self.charge(clocks, usage.map(|usage| (slot, usage)).as_slice());
        self.threads.remove(&slot);
    }

    /// Without accounts, as for a thread that has ended, the samples give its time. Where they leave out the kernel,
    /// its load stays as it was.
    fn usage(&mut self, clocks: &Clocks, slot: u32, now: Option<&Accounts>) -> Option<Usage> {
        let thread = self.threads.get_mut(&slot)?;
        let span_ns = clocks.now_ns() - std::mem::replace(&mut thread.since_ns, clocks.now_ns());
        let (cpu_ns, preempted_ns, switches) = match (std::mem::replace(&mut thread.accounts, now.copied()), now) {
            (Some(before), Some(now)) => (
                now.cpu_ns.saturating_sub(before.cpu_ns),
                now.preempted_ns.saturating_sub(before.preempted_ns),
                now.turns.saturating_sub(before.turns) as u32,
            ),
            _ => {
                let usual_ns = self.kernel_site.map_or(0, |_| (thread.load * span_ns as f64) as u64);
                (clocks.time_of(&thread.samples).max(usual_ns).min(span_ns), 0, 0)
            }
        };
        thread.load = cpu_ns as f64 / span_ns.max(1) as f64;
        Some(Usage { cpu_ns, preempted_ns, switches, running: 1, last_cpu: thread.last_cpu })
    }

    /// Each thread shares its time with as many others as when its switches were last recorded, or with more where that
    /// would make more wall time than there was.
    fn charge(&mut self, clocks: &mut Clocks, usages: &[(u32, Usage)]) {
        let share_ns = |clocks: &Clocks, (slot, usage): &(u32, Usage)| usage.cpu_ns as f64 / clocks.concurrency(*slot);
        let wanted_ns: f64 = usages.iter().map(|usage| share_ns(clocks, usage)).sum();
        let left_ns = ((clocks.now_ns() - self.read_ns) as f64 - self.shared_ns).max(0.0);
        let scale = if wanted_ns > left_ns { left_ns / wanted_ns } else { 1.0 };
        self.shared_ns += scale * wanted_ns;
        for of_thread @ (slot, usage) in usages {
            let samples = self.threads.get_mut(slot).map(|thread| std::mem::take(&mut thread.samples));
            let share_ns = (scale * share_ns(clocks, of_thread)) as u64;
            clocks.charge_share(*slot, usage, share_ns);
            let concurrency = usage.cpu_ns as f64 / share_ns.max(1) as f64;
            let stretch = (self.read_ns, usage.cpu_ns, concurrency);
            clocks.tick_stretch(*slot, stretch, samples.unwrap_or_default(), self.kernel_site);
        }
    }
}
