//! Each thread's time, from its context switches, and the ticks that stand for that time.
//!
//! A thread's clock is exact, while its samples fall short: its last period on each CPU is never completed, and an
//! ordinary user gets no sample in the kernel. A sample that is overdue is therefore known to be missing.

use std::collections::BTreeSet;
use std::f64::consts::GOLDEN_RATIO;

use super::event::{NO_CPU, Periods, Poll, Usage};
use crate::store::{Chunk, Track};

/// After this many ticks the stride doubles, so that a run of `n` samples stores about `log2(n / this + 1)` times this.
const TICKS_PER_STRIDE: u64 = 2_000_000;

/// A thread's concurrency and load are those of about this much of its latest time.
const RECENT_NS: f64 = 2e7;

#[derive(Clone, Copy)]
pub struct Sample {
    pub time_ns: u64,
    pub cpu: u32,
    pub site: u32,
}

/// Sums that fade: a thread's CPU time, its share of the wall time, and all its time.
#[derive(Clone, Copy, Default)]
struct Recent {
    cpu_ns: f64,
    share_ns: f64,
    all_ns: f64,
}

impl Recent {
    fn add(&mut self, cpu_ns: u64, share_ns: f64, all_ns: u64) {
        let kept = (1.0 - all_ns as f64 / RECENT_NS).max(0.0);
        self.cpu_ns = kept * self.cpu_ns + cpu_ns as f64;
        self.share_ns = kept * self.share_ns + share_ns;
        self.all_ns = kept * self.all_ns + all_ns as f64;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running {
        cpu: u32,
    },
    Preempted,
    Blocked,
    /// Its time comes as [`Usage`].
    Polled,
    Ended,
}

struct Clock {
    state: State,
    /// When its time was last brought up to date, and [`Clocks::shared_ns`] then.
    since_ns: u64,
    since_shared_ns: f64,
    /// For each CPU that it has run on, its time there less the periods of its ticks there. This can be negative:
    /// between two threads of one program the kernel may hand over the running timer.
    unticked_ns: Vec<(u32, i64)>,
    /// The ticks since the last one that was kept, and their time.
    thinned: (u64, u64),
    last_tick_us: u64,
    recent: Recent,
    last_cpu: u32,
    track: Track,
}

impl Clock {
    fn unticked_on(&mut self, cpu: u32) -> &mut i64 {
        let index = self.unticked_ns.iter().position(|entry| entry.0 == cpu).unwrap_or_else(|| {
            self.unticked_ns.push((cpu, 0));
            self.unticked_ns.len() - 1
        });
        &mut self.unticked_ns[index].1
    }
}

fn add_time_on(track: &mut Track, cpu: u32, time_ns: u64) {
    match track.cpus.iter().position(|&known| known == cpu) {
        Some(index) => track.on_cpus_ns[index] += time_ns,
        None => {
            track.cpus.push(cpu);
            track.on_cpus_ns.push(time_ns);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Cpu {
    thread: Option<u32>,
    blind: bool,
    /// Its last sample, or when its thread came to it.
    quiet_since_ns: u64,
}

/// Threads are numbered from 0, and one that has ended and is written may pass its number on. Time never runs backwards.
pub struct Clocks {
    periods: Periods,
    now_ns: u64,
    chunk_start_ns: u64,
    /// The wall time so far, with each instant divided by the number of threads that ran in it.
    shared_ns: f64,
    running: u16,
    /// The wall time that polled threads have been given.
    polled_share_ns: u64,
    cpus: Vec<Cpu>,
    clocks: Vec<Clock>,
    /// The threads whose track has something in it.
    touched: BTreeSet<u32>,
    stride: u64,
    kept_at_stride: u64,
}

impl Clocks {
    pub fn new(periods: Periods) -> Self {
        Self {
            periods,
            now_ns: 0,
            chunk_start_ns: 0,
            shared_ns: 0.0,
            running: 0,
            polled_share_ns: 0,
            cpus: Vec::new(),
            clocks: Vec::new(),
            touched: BTreeSet::new(),
            stride: 1,
            kept_at_stride: 0,
        }
    }

    pub fn now_ns(&self) -> u64 {
        self.now_ns
    }

    pub fn advance(&mut self, now_ns: u64) {
        if now_ns > self.now_ns && self.running > 0 {
            self.shared_ns += (now_ns - self.now_ns) as f64 / f64::from(self.running);
        }
        self.now_ns = self.now_ns.max(now_ns);
    }

    /// The new thread is ready to run.
    pub fn add_thread(&mut self, thread: u32) {
        let clock = Clock {
            state: State::Preempted,
            since_ns: self.now_ns,
            since_shared_ns: self.shared_ns,
            unticked_ns: Vec::new(),
            thinned: (0, 0),
            last_tick_us: 0,
            recent: Recent::default(),
            last_cpu: NO_CPU,
            track: Track::default(),
        };
        match self.clocks.get_mut(thread as usize) {
            Some(ended) => *ended = clock,
            None => self.clocks.push(clock),
        }
    }

    /// Any event shows its thread on its CPU: the first thread has no switch in, and one may have been lost.
    pub fn seen(&mut self, thread: u32, cpu: u32) {
        if cpu == NO_CPU {
            return;
        }
        if self.cpus.len() <= cpu as usize {
            self.cpus.resize(cpu as usize + 1, Cpu::default());
        }
        let Cpu { thread: current, blind, .. } = self.cpus[cpu as usize];
        if let Some(current) = current.filter(|&current| blind || current != thread) {
            self.enter(current, State::Blocked);
        }
        self.cpus[cpu as usize].blind = false;
        if self.cpus[cpu as usize].thread.is_none() {
            self.enter(thread, State::Running { cpu });
        }
    }

    pub fn blind(&mut self, cpu: u32) {
        if let Some(cpu) = self.cpus.get_mut(cpu as usize) {
            cpu.blind = true;
        }
    }

    pub fn switch_out(&mut self, thread: u32, preempted: bool) {
        self.enter(thread, if preempted { State::Preempted } else { State::Blocked });
        self.clocks[thread as usize].track.switches += 1;
    }

    pub fn end(&mut self, thread: u32) {
        self.enter(thread, State::Ended);
    }

    fn enter(&mut self, thread: u32, state: State) {
        self.update(thread);
        if let State::Running { cpu } = std::mem::replace(&mut self.clocks[thread as usize].state, state) {
            self.cpus[cpu as usize].thread = None;
            self.running -= 1;
        }
        if let State::Running { cpu } = state {
            self.cpus[cpu as usize].thread = Some(thread);
            self.cpus[cpu as usize].quiet_since_ns = self.now_ns;
            self.running += 1;
        }
    }

    fn update(&mut self, thread: u32) {
        let clock = &mut self.clocks[thread as usize];
        let elapsed = self.now_ns - clock.since_ns;
        match clock.state {
            State::Running { cpu } => {
                clock.track.cpu_ns += elapsed;
                clock.track.share_ns += (self.shared_ns - clock.since_shared_ns).round() as u64;
                add_time_on(&mut clock.track, cpu, elapsed);
                clock.recent.add(elapsed, self.shared_ns - clock.since_shared_ns, elapsed);
                clock.last_cpu = cpu;
                // The samples of a blind CPU were lost, not withheld: its time stays without ticks.
                if !self.cpus[cpu as usize].blind {
                    *clock.unticked_on(cpu) += elapsed as i64;
                }
            }
            State::Preempted => clock.track.preempted_ns += elapsed,
            State::Blocked => clock.track.blocked_ns += elapsed,
            State::Polled | State::Ended => {}
        }
        if matches!(clock.state, State::Preempted | State::Blocked) {
            clock.recent.add(0, 0.0, elapsed);
        }
        (clock.since_ns, clock.since_shared_ns) = (self.now_ns, self.shared_ns);
        self.touched.insert(thread);
    }

    /// Counts a sample of the thread that runs on `cpu`.
    pub fn tick(&mut self, cpu: u32, site: u32) {
        if let Some(thread) = self.cpus[cpu as usize].thread {
            self.update(thread);
            self.keep(thread, cpu, site, self.now_ns);
            self.cpus[cpu as usize].quiet_since_ns = self.now_ns;
        }
    }

    /// Where no sample is dropped, a thread that runs for whole periods without one did not run at all: its CPU stood
    /// still, at the `site` of the sample that ends the silence. That is wall time of this code, but no CPU time.
    pub fn tick_stolen(&mut self, cpu: u32, site: u32) {
        let Cpu { thread: Some(thread), quiet_since_ns, .. } = self.cpus[cpu as usize] else { return };
        self.update(thread);
        let period = self.periods.on(cpu);
        for missed in 1..(self.now_ns - quiet_since_ns + period / 2) / period {
            let index = self.clocks[thread as usize].track.tick_sites.len();
            self.keep(thread, cpu, site, quiet_since_ns + missed * period);
            let track = &mut self.clocks[thread as usize].track;
            track.stolen_ticks.extend((track.tick_sites.len() > index).then_some(index as u32));
        }
    }

    /// Gives `site` the ticks that should have come on `cpu` by now, all but the `spare` latest.
    pub fn tick_overdue(&mut self, cpu: u32, spare: u32, mut site: impl FnMut() -> u32) {
        let Some(thread) = self.cpus.get(cpu as usize).and_then(|cpu| cpu.thread) else { return };
        self.update(thread);
        let period = self.periods.on(cpu) as i64;
        // A timer is always a little late.
        let overdue = period * i64::from(1 + spare) + period / 4;
        while let unticked = *self.clocks[thread as usize].unticked_on(cpu)
            && unticked >= overdue
        {
            self.keep(thread, cpu, site(), self.now_ns.saturating_sub((unticked - period) as u64));
        }
    }

    /// What a polled thread has not used of the time that has passed, it was blocked.
    pub fn charge(&mut self, thread: u32, usage: &Usage) {
        // The concurrency is an estimate, and must not make more wall time than there was.
        let share_ns = (usage.cpu_ns / u64::from(usage.running)).min(self.now_ns - self.polled_share_ns);
        self.polled_share_ns += share_ns;
        self.charge_share(thread, usage, share_ns);
    }

    /// The same, with the thread's share of the wall time.
    pub fn charge_share(&mut self, thread: u32, usage: &Usage, share_ns: u64) {
        let clock = &mut self.clocks[thread as usize];
        // The kernel adds a wait to its accounts only when it is over, so some of it may have passed for blocked.
        let off_cpu_ns = (clock.track.blocked_ns + self.now_ns).saturating_sub(clock.since_ns + usage.cpu_ns);
        let preempted_ns = usage.preempted_ns.min(off_cpu_ns);
        (clock.state, clock.since_ns) = (State::Polled, self.now_ns);
        let track = &mut clock.track;
        track.cpu_ns += usage.cpu_ns;
        track.share_ns += share_ns;
        track.preempted_ns += preempted_ns;
        track.blocked_ns = off_cpu_ns - preempted_ns;
        track.switches += u64::from(usage.switches);
        if usage.cpu_ns > 0 && usage.last_cpu != NO_CPU {
            add_time_on(track, usage.last_cpu, usage.cpu_ns);
        }
        self.touched.insert(thread);
    }

    /// Ticks have one weight, so a sample that stands for several periods is as many ticks, which end at `time_ns`.
    /// Those of one round's samples have the same times, as they show the same instant.
    pub fn tick_polled(&mut self, thread: u32, site: u32, poll: &Poll, time_ns: u64) {
        let period = self.periods.on(NO_CPU);
        let unticked = self.clocks[thread as usize].unticked_on(NO_CPU);
        *unticked += poll.cpu_ns as i64;
        let ticks = (*unticked + period as i64 / 2).max(0) as u64 / period;
        let running = std::mem::replace(&mut self.running, poll.running);
        for earlier in (0..ticks).rev() {
            self.keep(thread, NO_CPU, site, time_ns.saturating_sub(earlier * period));
        }
        self.running = running;
        self.touched.insert(thread);
    }

    /// From now on its time comes as [`Usage`]. Returns its recent share of a CPU, and the last CPU that it ran on.
    pub fn suspend(&mut self, thread: u32) -> (f64, u32) {
        self.enter(thread, State::Polled);
        let Clock { recent, last_cpu, .. } = self.clocks[thread as usize];
        (recent.cpu_ns / recent.all_ns.max(1.0), last_cpu)
    }

    /// Its time comes from its switches again. It runs on `cpu`, unless that is [`NO_CPU`].
    pub fn resume(&mut self, thread: u32, cpu: u32) {
        self.enter(thread, State::Blocked);
        self.clocks[thread as usize].recent = Recent::default();
        self.seen(thread, cpu);
    }

    /// How many threads were on a CPU when it recently was, itself included.
    pub fn concurrency(&self, thread: u32) -> f64 {
        let Recent { cpu_ns, share_ns, .. } = self.clocks[thread as usize].recent;
        if share_ns > 0.0 { (cpu_ns / share_ns).max(1.0) } else { 1.0 }
    }

    pub fn time_of(&self, samples: &[Sample]) -> u64 {
        samples.iter().map(|sample| self.periods.on(sample.cpu)).sum()
    }

    /// Counts the samples of a stretch that ends now, given its start, the thread's CPU time in it and its concurrency.
    /// The ticks that are overdue go evenly to `kernel_site`, or without one to the samples' own sites.
    pub fn tick_stretch(
        &mut self,
        thread: u32,
        (start_ns, cpu_ns, concurrency): (u64, u64, f64),
        mut samples: Vec<Sample>,
        kernel_site: Option<u32>,
    ) {
        let (sampled_ns, period) = (self.time_of(&samples), self.periods.on(NO_CPU));
        let clock = &mut self.clocks[thread as usize];
        // Without the switches, nothing says on which CPU it was owed a tick.
        let owed_ns = clock.unticked_ns.drain(..).map(|(_, owed_ns)| owed_ns).sum::<i64>() + cpu_ns as i64;
        *clock.unticked_on(NO_CPU) = owed_ns;
        let (taken, overdue) = (samples.len() as u64, (owed_ns - sampled_ns as i64).max(0) as u64 / period);
        for index in 0..overdue {
            let site = kernel_site.or_else(|| Some(samples.get((index * taken / overdue) as usize)?.site));
            let time_ns = start_ns + (self.now_ns - start_ns) * (2 * index + 1) / (2 * overdue);
            samples.extend(site.map(|site| Sample { time_ns, cpu: NO_CPU, site }));
        }
        samples.sort_by_key(|sample| sample.time_ns);
        // Wall time goes by the reciprocal, so it is the mean of that which must come out right.
        let (fewer, before) = (concurrency.floor().max(1.0), self.running);
        let share_of_more = (1.0 - fewer / concurrency) * (fewer + 1.0);
        for Sample { time_ns, cpu, site } in samples {
            let is_more = (self.kept_at_stride as f64 * GOLDEN_RATIO).fract() < share_of_more;
            self.running = (fewer as u16).saturating_add(is_more.into());
            self.keep(thread, cpu, site, time_ns);
        }
        self.running = before;
        let clock = &mut self.clocks[thread as usize];
        clock.unticked_ns = vec![(NO_CPU, clock.unticked_ns.iter().map(|(_, owed_ns)| owed_ns).sum())];
    }

    pub fn cpu_count(&self) -> u32 {
        self.cpus.len() as u32
    }

    fn keep(&mut self, thread: u32, cpu: u32, site: u32, time_ns: u64) {
        let period = self.periods.on(cpu);
        let clock = &mut self.clocks[thread as usize];
        *clock.unticked_on(cpu) -= period as i64;
        clock.thinned = (clock.thinned.0 + 1, clock.thinned.1 + period);
        if clock.thinned.0 < self.stride {
            return;
        }
        let time_us = (time_ns.saturating_sub(self.chunk_start_ns) / 1000).max(clock.last_tick_us);
        clock.track.ticked_ns += std::mem::take(&mut clock.thinned).1;
        clock.track.tick_gaps_us.push((time_us - clock.last_tick_us) as u32);
        clock.track.tick_sites.push(site);
        clock.track.tick_running.push(self.running);
        clock.last_tick_us = time_us;
        self.kept_at_stride += 1;
    }

    /// Fills in the chunk's times and tracks, and starts the next one.
    pub fn write_new(&mut self, chunk: &mut Chunk) {
        for cpu in 0..self.cpus.len() {
            if let Some(thread) = self.cpus[cpu].thread {
                self.update(thread);
            }
        }
        for thread in std::mem::take(&mut self.touched) {
            let clock = &mut self.clocks[thread as usize];
            clock.last_tick_us = 0;
            chunk.tracks.push(Track { thread, ..std::mem::take(&mut clock.track) });
        }
        (chunk.start_ns, chunk.end_ns) = (self.chunk_start_ns, self.now_ns);
        self.chunk_start_ns = self.now_ns;
        if self.kept_at_stride >= TICKS_PER_STRIDE {
            (self.stride, self.kept_at_stride) = (self.stride * 2, 0);
        }
    }
}
