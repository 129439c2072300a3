//! Pauses the records of context switches while a program makes so many that recording them would slow it.
//!
//! The scheduler's accounts then give the threads' times. Now and then the records go on for a moment, to show how many
//! threads run at once.

use std::collections::BTreeSet;

use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::event::{Event, EventKind, NO_CPU};
use super::looks::own_cpu_ns;
use super::sampler::Sampler;
use super::tracker::Tracker;
use crate::process::{self, Accounts, ThreadFiles};

/// On one CPU. A switch's records cost up to a microsecond.
const MOST_SWITCHES_PER_NS: f64 = 2e-5;

/// For each thread that starts. The accounts of one that has ended cannot be read, so brief threads need the records.
const LEAST_SWITCHES: usize = 1000;

/// If threads start and end unread in a pause, the next pause waits so many times as long as they lived.
const RECORDS_FOR_MISSED: u64 = 1000;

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
    no_pause_until_ns: u64,
}

struct Pause {
    end_ns: u64,
    read_ns: u64,
    next_reading_ns: u64,
    /// Of all threads, at the last reading.
    turns: u64,
}

impl Switching {
    pub fn new(origin_ns: u64) -> Self {
        Self { drained_ns: origin_ns, pause: None, no_pause_until_ns: 0 }
    }

    pub fn due_in_ms(&self, now_ns: u64) -> u64 {
        self.pause.as_ref().map_or(u64::MAX, |pause| pause.next_reading_ns.saturating_sub(now_ns).div_ceil(1_000_000))
    }

    /// Drains the sampler into `events`, and adds a reading if one is due.
    pub fn drain(&mut self, sampler: &mut dyn Sampler, tracker: &Tracker, events: &mut Vec<Event>, now_ns: u64) {
        let (before, span_ns) = (events.len(), now_ns - std::mem::replace(&mut self.drained_ns, now_ns));
        sampler.drain(events);
        let starts = events[before..].iter().filter_map(started_thread).count();
        let reading = match self.pause.take() {
            None if now_ns >= self.no_pause_until_ns && is_too_often(&events[before..], starts, span_ns) => {
                self.begin_pause(sampler, &processes(tracker, events), span_ns)
            }
            Some(pause) if now_ns >= pause.next_reading_ns || starts > 0 => {
                let reading = self.read_again(sampler, &processes(tracker, events), pause, starts > 0);
                self.no_pause_until_ns = now_ns + RECORDS_FOR_MISSED * missed_ns(&events[before..]);
                Some(reading)
            }
            pause => {
                self.pause = pause;
                None
            }
        };
        let kind = reading.map(|reading| EventKind::Accounts(Box::new(reading)));
        events.extend(kind.map(|kind| Event { time_ns: now_ns, cpu: NO_CPU, pid: 0, tid: 0, kind }));
    }

    fn begin_pause(&mut self, sampler: &mut dyn Sampler, processes: &Pids, recorded_ns: u64) -> Option<Reading> {
        let (now_ns, began_ns) = (self.drained_ns, own_cpu_ns());
        let accounts = Some(read_accounts(processes)).filter(|all| !all.is_empty() && process::proc_is_ours())?;
        let next_reading_ns = now_ns + READING_NS.max(TIME_FOR_COST * own_cpu_ns().saturating_sub(began_ns));
        sampler.record_switches(false);
        let least_ns = 2 * TIME_FOR_COST * own_cpu_ns().saturating_sub(began_ns);
        let end_ns = now_ns + (PAUSE_FOR_RECORDS * recorded_ns).min(LONGEST_PAUSE_NS).max(least_ns);
        self.pause = Some(Pause { end_ns, read_ns: now_ns, next_reading_ns, turns: turns(&accounts) });
        Some(Reading { accounts, is_paused: true })
    }

    fn read_again(&mut self, sampler: &mut dyn Sampler, processes: &Pids, pause: Pause, must_end: bool) -> Reading {
        let (now_ns, began_ns) = (self.drained_ns, own_cpu_ns());
        let accounts = read_accounts(processes);
        let (turns, cost_ns) = (turns(&accounts), own_cpu_ns().saturating_sub(began_ns));
        let is_calm =
            (turns.saturating_sub(pause.turns) as f64) < MOST_SWITCHES_PER_NS / 2.0 * (now_ns - pause.read_ns) as f64;
        if must_end || is_calm || now_ns >= pause.end_ns {
            sampler.record_switches(true);
        } else {
            let next_reading_ns = now_ns + READING_NS.max(TIME_FOR_COST * cost_ns);
            self.pause = Some(Pause { read_ns: now_ns, next_reading_ns, turns, ..pause });
        }
        Reading { accounts, is_paused: self.pause.is_some() }
    }
}

fn is_too_often(events: &[Event], starts: usize, span_ns: u64) -> bool {
    let switches = events.iter().filter(|event| matches!(event.kind, EventKind::SwitchOut { .. }));
    let mut by_cpu: FxHashMap<u32, usize> = FxHashMap::default();
    switches.for_each(|event| *by_cpu.entry(event.cpu).or_default() += 1);
    let most = by_cpu.into_values().max().unwrap_or(0);
    most >= LEAST_SWITCHES * starts.max(1) && most as f64 > MOST_SWITCHES_PER_NS * span_ns as f64
}

/// The lifetimes of the threads that both start and end among `events`.
fn missed_ns(events: &[Event]) -> u64 {
    let starts = events.iter().filter_map(|event| Some((started_thread(event)?.1, event.time_ns)));
    let started_ns: FxHashMap<u32, u64> = starts.collect();
    let exits = events.iter().filter(|event| event.kind == EventKind::Exit);
    exits.filter_map(|exit| exit.time_ns.checked_sub(*started_ns.get(&exit.tid)?)).sum()
}

type Pids = BTreeSet<u32>;

/// Its process, and its own id.
fn started_thread(event: &Event) -> Option<(u32, u32)> {
    if let EventKind::Spawn { pid, tid } = event.kind { Some((pid, tid)) } else { None }
}

/// With those whose start the tracker has yet to hear of.
fn processes(tracker: &Tracker, waiting: &[Event]) -> Pids {
    let started = waiting.iter().filter_map(started_thread).map(|(pid, _)| pid);
    tracker.processes().map(|(pid, ..)| pid).chain(started).collect()
}

fn read_accounts(processes: &Pids) -> FxHashMap<u32, Accounts> {
    let threads = processes.iter().flat_map(|pid| process::threads_of(Pid::from_raw(pid.cast_signed())));
    threads.filter_map(|tid| Some((tid.as_raw() as u32, ThreadFiles::new(tid, false).exact_accounts()?))).collect()
}

fn turns(accounts: &FxHashMap<u32, Accounts>) -> u64 {
    accounts.values().map(|accounts| accounts.turns).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Host;

    const MS: u64 = 1_000_000;

    /// Gives the events that it was handed.
    #[derive(Default)]
    struct Script {
        events: Vec<Event>,
        is_paused: bool,
    }

    impl Sampler for Script {
        fn describe(&self, _: &mut Host) {}

        fn drain(&mut self, events: &mut Vec<Event>) {
            events.append(&mut self.events);
        }

        fn descriptors(&self) -> Vec<std::os::fd::BorrowedFd<'_>> {
            Vec::new()
        }

        fn record_switches(&mut self, is_on: bool) {
            self.is_paused = !is_on;
        }
    }

    /// When the records are paused again, in ms, if a thread starts in a pause and is seen at 20 ms.
    fn next_pause_ms(lifetime_ns: Option<u64>) -> Option<u64> {
        let (tracker, pid) = (Tracker::new(&Host { rate_hz: 1000, ..Host::default() }, 0), std::process::id());
        let event = |time_ns, tid, kind| Event { time_ns, cpu: 0, pid, tid, kind };
        let switches = || (0..2000).map(|_| event(0, pid, EventKind::SwitchOut { preempted: false })).collect();
        let (mut switching, mut script) = (Switching::new(0), Script::default());
        let mut is_paused_after = |now_ms: u64, events: Vec<Event>| {
            script.events = events;
            let mut waiting = vec![event(0, pid, EventKind::Spawn { pid, tid: pid })];
            switching.drain(&mut script, &tracker, &mut waiting, now_ms * MS);
            script.is_paused
        };
        assert!(is_paused_after(10, switches()));
        let tid = u32::MAX;
        let exit = lifetime_ns.map(|lifetime_ns| event(11 * MS + lifetime_ns, tid, EventKind::Exit));
        let start = event(11 * MS, pid, EventKind::Spawn { pid, tid });
        assert!(!is_paused_after(20, exit.into_iter().chain([start]).collect()));
        (30..5000).step_by(10).find(|&now_ms| is_paused_after(now_ms, switches()))
    }

    #[test]
    fn a_missed_thread_puts_off_the_next_pause_by_a_thousand_of_its_lifetimes() {
        assert_eq!(next_pause_ms(Some(MS / 2)), Some(520));
        assert_eq!(next_pause_ms(Some(3 * MS)), Some(3020));
    }

    #[test]
    fn a_thread_that_has_yet_to_run_ends_a_pause_but_does_not_put_off_the_next() {
        assert_eq!(next_pause_ms(None), Some(30));
    }

    #[test]
    fn a_process_that_has_only_just_started_is_read_too() {
        let (tracker, pid) = (Tracker::new(&Host { rate_hz: 1000, ..Host::default() }, 0), std::process::id());
        let waiting = [Event { time_ns: 0, cpu: 0, pid: 1, tid: 1, kind: EventKind::Spawn { pid, tid: pid } }];
        assert!(read_accounts(&processes(&tracker, &waiting)).contains_key(&pid));
    }
}
