//! Looks at the threads from outside, now and then, whichever sampler runs: where they sleep, and their lines of Python.

mod log;
mod python;
mod python_lines;
mod waits;

use std::f64::consts::GOLDEN_RATIO;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

use super::event::{Event, EventKind, NO_CPU};
use super::tracker::Tracker;
use crate::process::{ThreadFiles, Tracee, peak_resident_bytes};
use crate::store::PythonLine;
pub use log::LookLog;
pub use python::Interpreter;
use python::Reader;
pub use waits::Wait;

/// Of one CPU.
const BUDGET: f64 = 0.01;

/// The time between looks is a part of the run's age, within bounds: while some thread waits or runs Python, and while none does.
const OFTEN: (u64, [u64; 2]) = (500, [2_000_000, 10_000_000]);
const SELDOM: (u64, [u64; 2]) = (50, [4_000_000, 50_000_000]);

/// It is no less than this part of the age either, so that a long run stores few more looks than a short one.
const MOST_LOOKS: u64 = 20_000;

/// One look at one thread.
#[derive(Debug, PartialEq)]
pub enum Look {
    /// It has not run since the last look.
    Unchanged,
    At {
        wait: Option<Wait>,
        line: Option<PythonLine>,
    },
}

/// What one look at all threads found.
#[derive(Debug, PartialEq)]
pub struct Round {
    pub span_ns: u64,
    /// By process and thread. One that runs native code is left out.
    pub looks: Vec<(u32, u32, Look)>,
    pub is_idle: bool,
    pub resident_bytes: u64,
}

pub struct Looker {
    origin_ns: u64,
    last_ns: u64,
    due_ns: u64,
    rounds: u32,
    /// The mean CPU time of a round.
    cost_ns: f64,
    /// By thread: how often it had come to a CPU, and for how many looks it has slept since.
    sleepers: FxHashMap<u32, (u64, u32)>,
    readers: FxHashMap<(u32, Interpreter), Option<Reader>>,
}

impl Looker {
    pub fn new(origin_ns: u64) -> Self {
        let (rounds, cost_ns, sleepers, readers) = Default::default();
        Self { origin_ns, last_ns: origin_ns, due_ns: origin_ns + SELDOM.1[0], rounds, cost_ns, sleepers, readers }
    }

    /// In whole milliseconds, as `poll` takes them.
    pub fn due_in_ms(&self, now_ns: u64) -> u64 {
        self.due_ns.saturating_sub(now_ns).div_ceil(1_000_000)
    }

    /// `None` if no look is due.
    pub fn look(&mut self, tracker: &Tracker, now_ns: u64) -> Option<Event> {
        if now_ns < self.due_ns {
            return None;
        }
        let span_ns = now_ns - std::mem::replace(&mut self.last_ns, now_ns);
        let (began_ns, mut round) =
            (own_cpu_ns(), Round { span_ns, looks: Vec::new(), is_idle: true, resident_bytes: 0 });
        let (sleepers, mut readers) = (std::mem::take(&mut self.sleepers), std::mem::take(&mut self.readers));
        for (pid, threads, interpreter) in tracker.processes() {
            let open = |found| readers.remove(&(pid, found)).unwrap_or_else(|| Reader::open(pid, found));
            let mut reader = interpreter.and_then(open);
            self.look_at_process(pid, &threads, reader.as_mut(), &sleepers, &mut round);
            self.readers.extend(interpreter.map(|found| ((pid, found), reader)));
        }
        self.plan(now_ns, own_cpu_ns().saturating_sub(began_ns), !round.looks.is_empty());
        Some(Event { time_ns: now_ns, cpu: NO_CPU, pid: 0, tid: 0, kind: EventKind::Looked(Box::new(round)) })
    }

    fn look_at_process(
        &mut self,
        pid: u32,
        threads: &[u32],
        mut reader: Option<&mut Reader>,
        sleepers: &FxHashMap<u32, (u64, u32)>,
        round: &mut Round,
    ) {
        let mut frames = None;
        for &tid in threads {
            let thread = Pid::from_raw(tid.cast_signed());
            let files = ThreadFiles::new(thread, false);
            let Some(state) = files.state().filter(|state| !state.has_ended) else { continue };
            round.is_idle &= state.is_blocked;
            let turns = state.is_blocked.then(|| files.exact_accounts()).flatten().map(|accounts| accounts.turns);
            let age = sleepers.get(&tid).filter(|(before, _)| Some(*before) == turns).map_or(0, |(_, age)| age + 1);
            self.sleepers.extend(turns.map(|turns| (tid, (turns, age))));
            // A stack is read again now and then, since the libraries that it leads through may have been unknown.
            if age > 0 && !age.is_power_of_two() {
                round.looks.push((pid, tid, Look::Unchanged));
                continue;
            }
            let wait = state.is_blocked.then(|| Wait::of(Tracee(thread))).flatten();
            let line = reader.as_mut().and_then(|reader| {
                let frame = *frames.get_or_insert_with(|| reader.frames(threads)).get(&tid)?;
                reader.line(frame)
            });
            round.looks.extend((wait.is_some() || line.is_some()).then_some((pid, tid, Look::At { wait, line })));
        }
        round.resident_bytes += peak_resident_bytes(Pid::from_raw(pid.cast_signed())).unwrap_or(0);
    }

    fn plan(&mut self, now_ns: u64, spent_ns: u64, found_any: bool) {
        let (age_ns, (parts, [least_ns, most_ns])) = (now_ns - self.origin_ns, if found_any { OFTEN } else { SELDOM });
        self.cost_ns += (spent_ns as f64 - self.cost_ns) / 8.0;
        self.rounds = self.rounds.wrapping_add(1);
        let interval_ns =
            ((age_ns / parts).clamp(least_ns, most_ns).max(age_ns / MOST_LOOKS) as f64).max(self.cost_ns / BUDGET);
        // Even intervals would see the same moment of a program's cycle for ever.
        self.due_ns = now_ns + (interval_ns * (0.5 + (f64::from(self.rounds) * GOLDEN_RATIO).fract())) as u64;
    }
}

pub(super) fn own_cpu_ns() -> u64 {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(0, |time| Duration::from(time).as_nanos() as u64)
}
