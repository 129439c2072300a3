//! One traced thread's accounts: the time that it has used, and how much of that a sample of it stands for.

use nix::unistd::Pid;

use crate::process::{Accounts, CLOCK_TICK_NS, ProcessAddress, Restarter, ThreadFiles, ThreadState, Tracee};
use crate::record::event::{EventKind, Location, Poll, Usage};
use crate::store::PAGE_FAULTS;

/// A sample stands for no more rounds than this. A thread that was missed for longer ran in bursts that end before a
/// stop can catch them, and where it is found at last says nothing of those.
const MOST_ROUNDS: u64 = 8;

/// The round in which a thread was asked to stop.
#[derive(Clone, Copy, Default)]
pub struct Round {
    pub time_ns: u64,
    pub interval_ns: u64,
    /// The threads that were on a CPU.
    pub running: u16,
}

/// Where a stop found a thread.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    InCode,
    AtFault,
    AtYield,
    AtOtherCall,
}

pub struct Thread {
    pub process: Pid,
    tid: u32,
    pub state: ThreadState,
    pub asked: Option<Round>,
    /// `None` if its calls cannot be carried on. It is then never interrupted, and is let go at its first stop.
    pub restarter: Option<Restarter>,
    pub has_leak_sanitizer: bool,
    /// It was interrupted, and is let go at its next stop.
    pub is_leaving: bool,
    pub accounts: Accounts,
    pub reported_ns: u64,
    /// From the request to stop until now, in which it was never asleep. On a crowded machine that is long.
    pub held_ns: u64,
    files: ThreadFiles,
    reported: Accounts,
    /// Turns on a CPU that are due to the tracer.
    stops: u64,
    /// At its last sample.
    running: Option<u16>,
    sampled_cpu_ns: u64,
    /// The part of the kernel's account of its own time that samples stand for.
    sampled_kernel_ns: u64,
    /// The sampled time that no stack stands for.
    unstacked_ns: u64,
    sampled_faults: u64,
}

impl Thread {
    /// Unless it `is_new`, its time so far is left out.
    pub fn new(process: Pid, id: Pid, keep_open: bool, is_new: bool) -> Self {
        let files = ThreadFiles::new(id, keep_open);
        let state = files.state().unwrap_or_default();
        let accounts = files.accounts().filter(|_| !is_new).unwrap_or_default();
        Self {
            process,
            tid: id.as_raw() as u32,
            asked: None,
            restarter: None,
            has_leak_sanitizer: false,
            is_leaving: false,
            accounts,
            reported_ns: 0,
            held_ns: 0,
            files,
            reported: accounts,
            stops: 0,
            running: None,
            sampled_cpu_ns: accounts.cpu_ns,
            sampled_kernel_ns: if is_new { 0 } else { state.kernel_ns },
            unstacked_ns: 0,
            sampled_faults: if is_new { 0 } else { state.page_faults },
            state,
        }
    }

    /// Returns whether it will stop.
    pub fn interrupt(&mut self, tracee: Tracee) -> bool {
        self.restarter.as_mut().is_some_and(|restarter| restarter.interrupt(tracee).is_ok())
    }

    /// The same for a thread that may be asleep.
    pub fn wake(&mut self, tracee: Tracee) -> bool {
        self.restarter.as_mut().is_some_and(|restarter| restarter.wake(tracee).is_ok())
    }

    pub fn is_carried_on(&self) -> bool {
        self.restarter.as_ref().is_some_and(Restarter::watches_calls)
    }

    /// Brings its state up to date. The accounts cost less to read, and show if it has slept since the last look.
    pub fn look(&mut self) -> Option<EventKind> {
        if !self.state.is_runnable && self.accounts.turns > 0 && !self.read_accounts() {
            return None;
        }
        let (was_runnable, renamed) = (self.state.is_runnable, self.read_state());
        if !self.state.is_runnable && (was_runnable || self.accounts.turns == 0) {
            self.read_accounts();
        }
        renamed
    }

    /// Returns whether they have changed.
    pub fn read_accounts(&mut self) -> bool {
        let accounts = self.files.accounts().unwrap_or(self.accounts);
        std::mem::replace(&mut self.accounts, accounts) != accounts
    }

    /// Returns the event of its new name, if it has one.
    pub fn read_state(&mut self) -> Option<EventKind> {
        let state = self.files.state()?;
        let renamed =
            (state.name != self.state.name).then(|| EventKind::Rename { tid: self.tid, name: state.name.clone() });
        self.state = state;
        renamed
    }

    /// It has stopped for the tracer. It is no longer asleep, if it was.
    pub fn stopped(&mut self) {
        self.stops += 1;
        self.state.is_runnable = true;
    }

    /// What it has used since the last report, by the accounts as last read. `running` is a guess at the concurrency.
    pub fn report(&mut self, now_ns: u64, running: u16) -> EventKind {
        let (now, before) = (self.accounts, std::mem::replace(&mut self.reported, self.accounts));
        self.reported_ns = now_ns;
        let turns = now.turns.saturating_sub(before.turns);
        let ours = self.stops.min(turns);
        self.stops -= ours;
        let cpu_ns = now.cpu_ns.saturating_sub(before.cpu_ns);
        let held_ns = std::mem::take(&mut self.held_ns).saturating_sub(cpu_ns);
        EventKind::Usage(Usage {
            cpu_ns,
            preempted_ns: now.preempted_ns.saturating_sub(before.preempted_ns).max(held_ns),
            switches: (turns - ours) as u32,
            running: self.running.unwrap_or(running).max(1),
            last_cpu: self.state.last_cpu,
        })
    }

    pub fn has_news(&self) -> bool {
        self.accounts != self.reported
    }

    /// For a stop at a page fault, which stands for all since the last such stop.
    pub fn faults_at(&mut self, address: u64) -> EventKind {
        let now = self.files.state().map_or(self.sampled_faults, |state| state.page_faults);
        let weight = now.saturating_sub(std::mem::replace(&mut self.sampled_faults, now));
        EventKind::Weighted { event: PAGE_FAULTS, at: Location::Address(ProcessAddress(address)), weight }
    }

    /// Whether a sample that stands for `cpu_ns` takes the stack too.
    pub fn is_stack_due(&mut self, cpu_ns: u64, period_ns: u64) -> bool {
        let unstacked_ns = self.unstacked_ns + cpu_ns;
        self.unstacked_ns = unstacked_ns % period_ns;
        unstacked_ns >= period_ns
    }

    /// Weighs a stop at `address` by the CPU time since the last sample.
    ///
    /// A stop does not show whether the thread was working in the kernel. One at a system call may have been woken
    /// there and waiting for a CPU, and so may one at a page fault. The kernel's own account of
    /// its time decides: it is coarse, but has no such bias.
    ///
    /// User time before a call is left to the next sample, unless the thread spins with `sched_yield` on a CPU that it
    /// mostly has to itself. Such a thread is found at that call round after round, and its wait would pass for work.
    pub fn sample(&mut self, round: Round, address: u64, found: Found, now_ns: u64) -> Option<Poll> {
        self.read_accounts();
        let (now, before) = (self.accounts, self.reported);
        let is_at_call = matches!(found, Found::AtYield | Found::AtOtherCall);
        let is_spinning = found == Found::AtYield
            && now.cpu_ns.saturating_sub(before.cpu_ns) > now.preempted_ns.saturating_sub(before.preempted_ns);
        let most_ns = MOST_ROUNDS * round.interval_ns + now_ns.saturating_sub(round.time_ns);
        let cpu_ns = self.accounts.cpu_ns.saturating_sub(self.sampled_cpu_ns).min(most_ns.max(CLOCK_TICK_NS));
        // The account is rounded down.
        let kernel_ns = self.state.kernel_ns + if is_at_call { CLOCK_TICK_NS / 2 } else { 0 };
        let in_kernel = found != Found::InCode && self.sampled_kernel_ns + cpu_ns / 2 < kernel_ns;
        if cpu_ns == 0 || (is_at_call && !in_kernel && !is_spinning) {
            return None;
        }
        self.sampled_kernel_ns += if in_kernel { cpu_ns } else { 0 };
        (self.sampled_cpu_ns, self.running) = (self.accounts.cpu_ns, Some(round.running));
        // A long call holds its stop back.
        let time_ns = if is_at_call && cpu_ns > 2 * round.interval_ns { now_ns } else { round.time_ns };
        Some(Poll { address: ProcessAddress(address), in_kernel, cpu_ns, time_ns, running: round.running })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// What a stop in code stands for after four other stops, with 20 ms on a CPU before each of the five.
    fn weight_after(found: Found, preempted_ms: u64) -> u64 {
        // No thread has this number, so the accounts stay as they are set here.
        let nobody = Pid::from_raw(i32::MAX);
        let mut thread = Thread::new(nobody, nobody, false, true);
        let mut stop = |found| {
            thread.accounts.cpu_ns += 20 * MS;
            thread.accounts.preempted_ns += preempted_ms * MS;
            let poll = thread.sample(Round { time_ns: 0, interval_ns: 20 * MS, running: 1 }, 0, found, 0);
            thread.report(0, 1);
            poll
        };
        (0..4).for_each(|_| _ = stop(found));
        stop(Found::InCode).unwrap().cpu_ns / MS
    }

    #[test]
    fn a_spin_that_yields_is_not_given_to_the_work_after_it() {
        assert_eq!(weight_after(Found::AtYield, 1), 20);
        assert_eq!(weight_after(Found::AtYield, 60), 100, "it queued there, and ran elsewhere");
        assert_eq!(weight_after(Found::AtOtherCall, 1), 100);
    }
}
