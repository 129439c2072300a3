//! Follows threads and processes through a stream of events, and cuts what it learns into chunks.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::clocks::{Clocks, Sample};
use super::event::{Event, EventKind, Location, Periods};
use super::looks::{Interpreter, LookLog};
use super::modules::OpenFiles;
use super::sites::Sites;
use super::stacks::StackLog;
use super::switching::Reading;
use super::unswitched::Unswitched;
use super::weighted::EventLog;
use crate::process::Membership;
use crate::store::{Chunk, CounterTotals, Ending, Host, ThreadRecord};

const CHUNK_NS: u64 = 1_000_000_000;

/// When a job aborts, a batch system kills its recorders without a warning, and what they have not written is lost. So
/// a chunk of ranks is no longer than this part of the time before it, or the shortest.
pub(super) const PARTS_OF_A_JOB: u64 = 32;
const SHORTEST_CHUNK_NS: u64 = 25_000_000;

/// Between two readings of the threads' affinity masks, for each hundred threads.
const AFFINITIES_NS: u64 = 40_000_000;

pub struct Tracker {
    /// The zero of the run, by the events' clock and by the calendar.
    origin: (u64, SystemTime),
    period_ns: u64,
    kernel_sampled: bool,
    clocks: Clocks,
    /// While context switches go unrecorded.
    unswitched: Option<Unswitched>,
    unswitched_ns: u64,
    sites: Sites,
    stacks: StackLog,
    looks: LookLog,
    /// An ended thread leaves its slot here to a later one, so that memory does not grow with the threads that were.
    /// Chunks have a record's `id`, and all else its slot.
    threads: Vec<ThreadRecord>,
    free_slots: Vec<u32>,
    next_id: u32,
    /// Each live process's live threads, by pid and tid. The kernel uses both numbers again.
    live: FxHashMap<u32, FxHashMap<u32, u32>>,
    /// The rank of every process, or by pid those of the programs that are about to start.
    only_rank: Option<u32>,
    coming_ranks: FxHashMap<u32, u32>,
    is_of_a_job: bool,
    /// What the program inherits from us of a job, and so is no news.
    own_membership: Option<Membership>,
    changed: BTreeSet<u32>,
    samples: u64,
    /// The events other than CPU time, by name.
    events: BTreeMap<&'static str, EventLog>,
    next_check_ns: u64,
    next_affinities_ns: u64,
    chunk_end_ns: u64,
    finished: Vec<Chunk>,
}

impl Tracker {
    /// `origin_ns` is the host's `started_ns` by the events' clock.
    pub fn new(host: &Host, origin_ns: u64) -> Self {
        let periods = Periods::new(host.rate_hz, host.first_rank);
        Self {
            origin: (origin_ns, SystemTime::UNIX_EPOCH + Duration::from_nanos(host.started_ns)),
            period_ns: periods.nominal_ns,
            kernel_sampled: host.kernel_sampled,
            clocks: Clocks::new(periods),
            unswitched: None,
            unswitched_ns: 0,
            sites: Sites::new(),
            stacks: StackLog::default(),
            looks: LookLog::default(),
            threads: Vec::new(),
            free_slots: Vec::new(),
            next_id: 0,
            live: FxHashMap::default(),
            only_rank: host.rank,
            coming_ranks: FxHashMap::default(),
            is_of_a_job: host.rank.is_some(),
            own_membership: Membership::of(std::process::id()),
            changed: BTreeSet::new(),
            samples: 0,
            events: BTreeMap::new(),
            next_check_ns: 0,
            next_affinities_ns: 0,
            // The first comes early, so that a run that is killed at once still shows something.
            chunk_end_ns: if host.rank.is_some() { SHORTEST_CHUNK_NS } else { CHUNK_NS / 4 },
            finished: Vec::new(),
        }
    }

    /// For all the ranks of a node.
    pub fn of_ranks(host: &Host, origin_ns: u64) -> Self {
        Self { is_of_a_job: true, chunk_end_ns: SHORTEST_CHUNK_NS, ..Self::new(host, origin_ns) }
    }

    /// Says that the process `pid`, which has had no event yet, is a rank with all that it starts.
    pub fn expect_rank(&mut self, pid: u32, rank: u32) {
        self.coming_ranks.insert(pid, rank);
    }

    /// Takes those of the `events` that are no later than `horizon_ns`, which must be all such that there are.
    pub fn observe_until(&mut self, events: &mut Vec<Event>, horizon_ns: u64) {
        events.sort_by_key(|event| event.time_ns);
        let ready = events.partition_point(|event| event.time_ns <= horizon_ns);
        events.drain(..ready).for_each(|event| self.observe(&event));
        self.advance(horizon_ns);
        if horizon_ns >= self.next_affinities_ns {
            self.next_affinities_ns = horizon_ns + AFFINITIES_NS * (1 + self.threads.len() as u64 / 100);
            self.read_affinities();
        }
    }

    /// Those that live, each with the tids of its threads.
    pub fn processes(&self) -> impl Iterator<Item = (u32, Vec<u32>, Option<Interpreter>)> {
        self.live.iter().map(|(&pid, threads)| (pid, threads.keys().copied().collect(), self.sites.interpreter(pid)))
    }

    fn read_affinities(&mut self) {
        for (&tid, &thread) in self.live.values().flatten() {
            let Ok(mask) = sched_getaffinity(Pid::from_raw(tid.cast_signed())) else { continue };
            let allowed = Some((0..CpuSet::count()).filter(|&cpu| mask.is_set(cpu) == Ok(true)).count() as u32);
            if std::mem::replace(&mut self.threads[thread as usize].allowed_cpus, allowed) != allowed {
                self.changed.insert(thread);
            }
        }
    }

    /// Events must come in the order of time. One that comes late counts as happening now.
    pub fn observe(&mut self, event: &Event) {
        self.advance(event.time_ns);
        let Event { cpu, pid, tid, .. } = *event;
        if event.kind == EventKind::Blind {
            return self.clocks.blind(cpu);
        }
        if let EventKind::Weighted { event: name, at: Location::Address(address), weight } = event.kind {
            return self.events.entry(name).or_default().add(self.sites.in_user_code(pid, address), weight);
        }
        if let EventKind::Looked(round) = &event.kind {
            let thread_of = |pid, tid| {
                let record = &self.threads[*self.live.get(&pid)?.get(&tid)? as usize];
                Some((record.id, record.started_ns))
            };
            return self.looks.add(round, self.clocks.now_ns(), &mut self.sites, thread_of);
        }
        match &event.kind {
            EventKind::Accounts(reading) => return self.read_accounts(reading),
            EventKind::SwitchIn | EventKind::SwitchOut { .. } if self.unswitched.is_some() => return,
            _ => {}
        }
        let known = self.live.get(&pid).and_then(|threads| threads.get(&tid)).copied();
        let stack = match &event.kind {
            EventKind::Stack(copy) => Some((copy, &mut self.stacks, None)),
            EventKind::Weighted { event: name, at: Location::Stack(copy), weight } => {
                Some((copy, &mut self.events.entry(name).or_default().stacks, Some(*weight)))
            }
            _ => None,
        };
        if let Some((copy, log, weight)) = stack {
            if let Some(thread) = known.filter(|_| log.wants(event.time_ns))
                && let Some(site) = self.sites.of_stack(pid, copy)
            {
                log.add(self.threads[thread as usize].id, self.clocks.now_ns(), site, weight);
            }
            return;
        }
        let thread = match (known, &event.kind) {
            (Some(thread), _) => thread,
            // The last breath of a thread that has exited.
            (None, EventKind::SwitchOut { .. } | EventKind::KernelSample(_) | EventKind::Exit) => return,
            (None, _) => self.start_thread(pid, tid, None),
        };
        if self.unswitched.is_none() {
            self.clocks.seen(thread, cpu);
        }
        match &event.kind {
            EventKind::Sample(address) => {
                let site = self.sites.in_user_code(pid, *address);
                self.sample(thread, cpu, site);
            }
            EventKind::KernelSample(entered_from) => {
                let site = self.sites.in_kernel(pid, *entered_from);
                self.sample(thread, cpu, site);
            }
            EventKind::Usage(usage) => self.clocks.charge(thread, usage),
            EventKind::Poll(poll) => {
                let site = match poll.in_kernel {
                    true => self.sites.in_kernel(pid, Some(poll.address)),
                    false => self.sites.in_user_code(pid, poll.address),
                };
                self.samples += 1;
                self.clocks.tick_polled(thread, site, poll, poll.time_ns.saturating_sub(self.origin.0));
            }
            EventKind::SwitchOut { preempted } => {
                self.infer_kernel_ticks(cpu);
                self.clocks.switch_out(thread, *preempted);
            }
            EventKind::Spawn { pid: child, tid } => {
                if *child != pid {
                    self.sites.fork(pid, *child);
                }
                self.start_thread(*child, *tid, Some(thread));
            }
            EventKind::Exec(name) => self.exec(thread, name),
            EventKind::Rename { tid, name } => {
                if let Some(&renamed) = self.live.get(&pid).and_then(|threads| threads.get(tid)) {
                    self.record(renamed).name = name.to_string();
                }
            }
            EventKind::Map(map) => self.sites.map(pid, map, self.origin.1 + Duration::from_nanos(self.clocks.now_ns())),
            EventKind::Exit => {
                self.infer_kernel_ticks(cpu);
                self.end_thread(thread);
            }
            EventKind::SwitchIn
            | EventKind::Blind
            | EventKind::Weighted { .. }
            | EventKind::Stack(_)
            | EventKind::Accounts(_)
            | EventKind::Looked(_) => {}
        }
    }

    /// Says that every event before `time_ns` has been observed.
    pub fn advance(&mut self, time_ns: u64) {
        let now_ns = time_ns.saturating_sub(self.origin.0);
        // Samples wait for the next reading of the accounts, and so must their chunk.
        while self.chunk_end_ns <= now_ns && self.unswitched.is_none() {
            self.advance_in_chunk(self.chunk_end_ns);
            self.begin_next_chunk();
        }
        self.advance_in_chunk(now_ns);
    }

    fn begin_next_chunk(&mut self) {
        self.cut_chunk(None);
        let of_a_job_ns = (self.clocks.now_ns() / PARTS_OF_A_JOB).clamp(SHORTEST_CHUNK_NS, CHUNK_NS);
        self.chunk_end_ns = self.clocks.now_ns() + if self.is_of_a_job { of_a_job_ns } else { CHUNK_NS };
    }

    /// Looks for overdue ticks once a period, so that each knows how many threads ran at about its time.
    fn advance_in_chunk(&mut self, now_ns: u64) {
        self.unswitched_ns += self.unswitched.as_ref().map_or(0, |_| now_ns.saturating_sub(self.clocks.now_ns()));
        self.clocks.advance(now_ns);
        if !self.kernel_sampled && now_ns >= self.next_check_ns {
            (0..self.clocks.cpu_count()).for_each(|cpu| self.infer_kernel_ticks(cpu));
            self.next_check_ns = now_ns + self.period_ns;
        }
    }

    /// Where the kernel may not be sampled, it drops the samples that land in it.
    fn infer_kernel_ticks(&mut self, cpu: u32) {
        if !self.kernel_sampled {
            self.clocks.tick_overdue(cpu, 0, || self.sites.in_kernel(0, None));
        }
    }

    fn read_accounts(&mut self, reading: &Reading) {
        let live = Vec::from_iter(self.live.values().flatten().map(|(&tid, &slot)| (tid, slot)));
        match &mut self.unswitched {
            Some(unswitched) => unswitched.read(&mut self.clocks, reading, &live),
            None => {
                let kernel_site = (!self.kernel_sampled).then(|| self.sites.in_kernel(0, None));
                self.unswitched = Some(Unswitched::begin(&mut self.clocks, reading, &live, kernel_site));
            }
        }
        self.unswitched.take_if(|_| !reading.is_paused);
        if self.chunk_end_ns <= self.clocks.now_ns() {
            self.begin_next_chunk();
        }
    }

    fn sample(&mut self, thread: u32, cpu: u32, site: u32) {
        self.samples += 1;
        if let Some(unswitched) = &mut self.unswitched {
            return unswitched.sample(thread, Sample { time_ns: self.clocks.now_ns(), cpu, site });
        }
        if self.kernel_sampled {
            self.clocks.tick_stolen(cpu, site);
            // A timer that stops at every context switch falls behind, evenly over the thread's code.
            self.clocks.tick_overdue(cpu, 1, || site);
        }
        self.clocks.tick(cpu, site);
    }

    fn start_thread(&mut self, pid: u32, tid: u32, parent: Option<u32>) -> u32 {
        let id = self.next_id;
        self.next_id += 1;
        // A thread whose start was lost has its process's rank.
        let sibling = self.live.get(&pid).and_then(|threads| threads.values().next());
        let mut inherited = parent.map(|parent| self.threads[parent as usize].clone()).unwrap_or_default();
        let rank = inherited.rank.or_else(|| self.threads[*sibling? as usize].rank);
        inherited.rank = self.coming_ranks.remove(&pid).or(rank).or(self.only_rank);
        let started_ns = self.clocks.now_ns();
        let record = ThreadRecord { id, pid, tid, started_ns, ended_ns: None, allowed_cpus: None, ..inherited };
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.threads.push(ThreadRecord::default());
            self.threads.len() as u32 - 1
        });
        *self.record(slot) = record;
        self.clocks.add_thread(slot);
        self.unswitched.iter_mut().for_each(|unswitched| unswitched.add_thread(&mut self.clocks, slot));
        self.live.entry(pid).or_default().insert(tid, slot);
        slot
    }

    fn stop_clock(&mut self, thread: u32) {
        self.unswitched.iter_mut().for_each(|unswitched| unswitched.end_thread(&mut self.clocks, thread));
        self.clocks.end(thread);
    }

    fn end_thread(&mut self, thread: u32) {
        self.stop_clock(thread);
        self.record(thread).ended_ns = Some(self.clocks.now_ns());
        let ThreadRecord { pid, tid, .. } = self.threads[thread as usize];
        let siblings = self.live.entry(pid).or_default();
        siblings.remove(&tid);
        if siblings.is_empty() {
            self.live.remove(&pid);
            self.sites.forget(pid);
        }
    }

    /// A thread other than the first takes the first's tid here, and its own tid never exits.
    fn exec(&mut self, thread: u32, name: &str) {
        let record = self.record(thread);
        (record.name, record.process) = (name.to_owned(), name.to_owned());
        let pid = record.pid;
        // A launcher inside a script starts ranks that have no wrapper.
        if record.rank.is_none()
            && let Some(member) = Membership::of(pid).filter(|member| Some(member) != self.own_membership.as_ref())
        {
            let record = self.record(thread);
            (record.rank, record.job_size) = (Some(member.rank), member.size);
        }
        let others: Vec<u32> = self.live[&pid].values().copied().filter(|&other| other != thread).collect();
        others.into_iter().for_each(|other| self.end_thread(other));
        self.sites.forget(pid);
    }

    fn record(&mut self, thread: u32) -> &mut ThreadRecord {
        self.changed.insert(thread);
        &mut self.threads[thread as usize]
    }

    fn cut_chunk(&mut self, ending: Option<Ending>) {
        let mut chunk = Chunk { samples: std::mem::take(&mut self.samples), ending, ..Chunk::default() };
        self.clocks.write_new(&mut chunk);
        self.sites.write_new(&mut chunk);
        chunk.stacks = self.stacks.take(chunk.end_ns);
        chunk.unswitched_ns = std::mem::take(&mut self.unswitched_ns);
        chunk.looks = self.looks.take();
        self.events.iter_mut().for_each(|(name, log)| log.write_new(name, &mut chunk));
        chunk.tracks.iter_mut().for_each(|track| track.thread = self.threads[track.thread as usize].id);
        for slot in std::mem::take(&mut self.changed) {
            let record = self.threads[slot as usize].clone();
            self.free_slots.extend(record.ended_ns.map(|_| slot));
            chunk.threads.push(record);
        }
        chunk.threads.sort_by_key(|record| record.id);
        self.finished.push(chunk);
    }

    pub fn take_chunks(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.finished)
    }

    /// For the last chunk.
    pub fn set_totals(&mut self, totals: Vec<(&'static str, CounterTotals)>) {
        for (name, totals) in totals {
            self.events.entry(name).or_default().totals = Some(totals);
        }
    }

    #[cfg(test)]
    pub fn finish(self, pid: u32, ending: Ending) -> (Vec<Chunk>, OpenFiles) {
        self.finish_all([pid].into_iter(), Some(ending))
    }

    /// Ends the recording of the programs `pids` at the time last advanced to. Without an ending, it counts as cut short.
    pub fn finish_all(mut self, pids: impl Iterator<Item = u32>, ending: Option<Ending>) -> (Vec<Chunk>, OpenFiles) {
        let ending_threads: Vec<u32> =
            pids.filter_map(|pid| self.live.get(&pid)).flat_map(|threads| threads.values().copied()).collect();
        ending_threads.into_iter().for_each(|thread| self.end_thread(thread));
        let survivors = Vec::from_iter(self.live.values().flat_map(|threads| threads.values().copied()));
        survivors.into_iter().for_each(|survivor| self.stop_clock(survivor));
        self.cut_chunk(ending);
        (self.finished, self.sites.into_open_files())
    }
}
