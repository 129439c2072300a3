//! Pauses the records of context switches while a program makes so many that recording them would slow it.
//!
//! The scheduler's accounts then give the threads' times. Now and then the records go on for a moment, to show how many
//! threads run at once. Threads that share one CPU need none of that, so their events are closed: a paused one still costs.

use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::event::{Event, EventKind, NO_CPU};
use super::looks::own_cpu_ns;
use super::perf::PerfSampler;
use super::sampler::Sampler;
use super::tracker::Tracker;
use crate::machine;
use crate::process::{self, Accounts, ThreadFiles};

/// On one CPU. A switch's records cost up to a microsecond.
const MOST_SWITCHES_PER_NS: f64 = 2e-5;

/// For each thread that starts. The accounts of one that has ended cannot be read, so brief threads need the records.
const LEAST_SWITCHES: usize = 1000;

/// Of threads while the events are closed, and one more for each second. Only samples give a thread's last moments.
const MOST_STARTS: u64 = 10;

/// Between two readings of the accounts.
const READING_NS: u64 = 50_000_000;

/// A pause lasts so many times as long as the records before it, up to the longest.
const PAUSE_FOR_RECORDS: u64 = 60;
const LONGEST_PAUSE_NS: u64 = 1_000_000_000;

/// A pause, and the time between readings, are at least so many times what they cost to make.
const TIME_FOR_COST: u64 = 200;

/// The accounts of all threads at one moment.
#[derive(Debug, PartialEq)]
pub struct Reading {
    /// By thread id.
    pub accounts: FxHashMap<u32, Accounts>,
    /// Whether switches go unrecorded from now on.
    pub is_paused: bool,
}

pub struct Switching {
    drained_ns: u64,
    pause: Option<Pause>,
}

struct Pause {
    events: Events,
    read_ns: u64,
    next_reading_ns: u64,
    /// Of all threads, at the last reading.
    turns: u64,
    is_storm: bool,
}

enum Events {
    Disabled {
        until_ns: u64,
    },
    /// With the threads that have started since.
    Closed {
        since_ns: u64,
        starts: u64,
    },
}

impl Switching {
    pub fn new(origin_ns: u64) -> Self {
        Self { drained_ns: origin_ns, pause: None }
    }

    /// Whether threads switch too often to record it, just now.
    pub fn is_storm(&self) -> bool {
        self.pause.as_ref().is_some_and(|pause| pause.is_storm)
    }

    pub fn due_in_ms(&self, now_ns: u64) -> u64 {
        self.pause.as_ref().map_or(u64::MAX, |pause| pause.next_reading_ns.saturating_sub(now_ns).div_ceil(1_000_000))
    }

    /// Drains the sampler into `events`, and adds a reading if one is due.
    pub fn drain(&mut self, sampler: &mut dyn Sampler, tracker: &Tracker, events: &mut Vec<Event>, now_ns: u64) {
        let (before, span_ns) = (events.len(), now_ns - std::mem::replace(&mut self.drained_ns, now_ns));
        sampler.drain(events);
        let Some(sampler) = sampler.as_perf() else { return };
        let starts = events[before..].iter().filter(|event| matches!(event.kind, EventKind::Spawn { .. })).count();
        let reading = match self.pause.take() {
            None if is_too_often(&events[before..], starts, span_ns) => self.begin_pause(sampler, tracker, span_ns),
            Some(pause) if now_ns >= pause.next_reading_ns || starts > 0 => {
                Some(self.read_again(sampler, tracker, pause, starts as u64))
            }
            pause => {
                self.pause = pause;
                None
            }
        };
        let kind = reading.map(|reading| EventKind::Accounts(Box::new(reading)));
        events.extend(kind.map(|kind| Event { time_ns: now_ns, cpu: NO_CPU, pid: 0, tid: 0, kind }));
    }

    fn begin_pause(&mut self, sampler: &mut PerfSampler, tracker: &Tracker, recorded_ns: u64) -> Option<Reading> {
        let (now_ns, began_ns) = (self.drained_ns, own_cpu_ns());
        let accounts = Some(read_accounts(tracker)).filter(|all| !all.is_empty() && process::proc_is_ours())?;
        let next_reading_ns = self.next_reading_ns(began_ns);
        let events = if share_one_cpu(&accounts) && sampler.close_switches() {
            Events::Closed { since_ns: now_ns, starts: 0 }
        } else {
            sampler.record_switches(false);
            let least_ns = 2 * TIME_FOR_COST * own_cpu_ns().saturating_sub(began_ns);
            let until_ns = now_ns + (PAUSE_FOR_RECORDS * recorded_ns).min(LONGEST_PAUSE_NS).max(least_ns);
            Events::Disabled { until_ns }
        };
        self.pause = Some(Pause { events, read_ns: now_ns, next_reading_ns, turns: turns(&accounts), is_storm: true });
        Some(Reading { accounts, is_paused: true })
    }

    fn read_again(&mut self, sampler: &mut PerfSampler, tracker: &Tracker, pause: Pause, new_threads: u64) -> Reading {
        let (now_ns, began_ns, mut events) = (self.drained_ns, own_cpu_ns(), pause.events);
        let accounts = read_accounts(tracker);
        let turns = turns(&accounts);
        let is_storm =
            turns.saturating_sub(pause.turns) as f64 >= MOST_SWITCHES_PER_NS / 2.0 * (now_ns - pause.read_ns) as f64;
        let is_paused = match &mut events {
            Events::Disabled { until_ns } if is_storm && new_threads == 0 && now_ns < *until_ns => true,
            Events::Disabled { .. } => {
                sampler.record_switches(true);
                false
            }
            Events::Closed { since_ns, starts } => {
                *starts += new_threads;
                let are_few = *starts <= MOST_STARTS + (now_ns - *since_ns) / 1_000_000_000;
                (are_few && share_one_cpu(&accounts)) || sampler.reopen_switches(&processes(tracker)).is_err()
            }
        };
        let next_reading_ns = self.next_reading_ns(began_ns);
        self.pause = is_paused.then_some(Pause { events, read_ns: now_ns, next_reading_ns, turns, is_storm });
        Reading { accounts, is_paused }
    }

    /// `began_ns` is our own CPU time before this reading.
    fn next_reading_ns(&self, began_ns: u64) -> u64 {
        self.drained_ns + READING_NS.max(TIME_FOR_COST * own_cpu_ns().saturating_sub(began_ns))
    }
}

fn share_one_cpu(accounts: &FxHashMap<u32, Accounts>) -> bool {
    let mut cpus = accounts.keys().filter_map(|&tid| machine::affinity(tid)).flatten();
    cpus.next().is_none_or(|first| cpus.all(|cpu| cpu == first))
}

fn processes(tracker: &Tracker) -> Vec<Pid> {
    tracker.processes().map(|(pid, ..)| Pid::from_raw(pid.cast_signed())).collect()
}

fn is_too_often(events: &[Event], starts: usize, span_ns: u64) -> bool {
    let switches = events.iter().filter(|event| matches!(event.kind, EventKind::SwitchOut { .. }));
    let mut by_cpu: FxHashMap<u32, usize> = FxHashMap::default();
    switches.for_each(|event| *by_cpu.entry(event.cpu).or_default() += 1);
    let most = by_cpu.into_values().max().unwrap_or(0);
    most >= LEAST_SWITCHES * starts.max(1) && most as f64 > MOST_SWITCHES_PER_NS * span_ns as f64
}

/// The tracker has not yet heard of the latest threads, so `/proc` lists them.
fn read_accounts(tracker: &Tracker) -> FxHashMap<u32, Accounts> {
    let threads = processes(tracker).into_iter().flat_map(process::threads_of);
    threads.filter_map(|tid| Some((tid.as_raw() as u32, ThreadFiles::new(tid, false).exact_accounts()?))).collect()
}

fn turns(accounts: &FxHashMap<u32, Accounts>) -> u64 {
    accounts.values().map(|accounts| accounts.turns).sum()
}
