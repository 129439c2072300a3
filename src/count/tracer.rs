//! Follows every thread and process of the program until it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::GOLDEN_RATIO;
use std::io;
use std::ops::Bound;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::float::{self, Search, Status};
use super::leak_check::{LeakChecks, Request};
use super::library::Libraries;
use super::thread::{Birth, Thread};
use super::trace::Tracing;
use super::undo::Watch;
use crate::process::{self, Event, Exit, Onlooker, Signals, Tracee};
use crate::store::{Counts, Doubt};

/// How often, on average, some threads are looked at, and how many.
const LOOK_EVERY: Duration = Duration::from_millis(5);
const LOOK_AT: usize = 4;
/// The time in which we hold a thread stopped does not count, or a slow machine would leave it none. This is the bound.
const LATEST_LOOK: Duration = Duration::from_millis(100);
/// How long the processes that outlive the program get to stop. One that waits for a disk may take longer.
const PATIENCE: Duration = Duration::from_secs(2);
/// The signals that end a process against the program's will.
const FAULTS: [i32; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGABRT, libc::SIGKILL];

pub struct Tracer<'run> {
    root: Tracee,
    libraries: Libraries<'run>,
    files: Watch<'run>,
    tasks: BTreeMap<Tracee, Task>,
    counts: Counts,
    exit: Option<ExitStatus>,
    /// Whether the program's own code has started.
    has_begun: bool,
    search: Search,
    /// `None` if the run only counts.
    tracing: Option<Tracing>,
    onlooker: Option<&'run mut dyn Onlooker>,
    leak_checks: LeakChecks,
    /// Once the program has ended: the threads that outlive it and have stopped.
    held: Option<BTreeSet<Tracee>>,
}

/// A new thread's first stop and its parent's news of it come in either order.
enum Task {
    /// It has stopped, and its parent has not told of it.
    Unannounced(Event),
    Expected(Birth),
    Counted(Thread),
    /// It has no copies: it is yet to `exec`, or a 32-bit process, or it is ending.
    Plain,
    Ending(Option<Thread>),
}

impl<'run> Tracer<'run> {
    pub fn new(
        root: Tracee,
        libraries: Libraries<'run>,
        files: Watch<'run>,
        tracing: Option<Tracing>,
        onlooker: Option<&'run mut dyn Onlooker>,
    ) -> Self {
        let tasks = [(root, Task::Plain)].into();
        let (counts, exit, has_begun, leak_checks, held) = Default::default();
        Self {
            root,
            libraries,
            files,
            tasks,
            counts,
            exit,
            has_begun,
            search: Search::new(),
            tracing,
            onlooker,
            leak_checks,
            held,
        }
    }

    pub fn run(mut self, signals: &mut Signals) -> anyhow::Result<(Counts, Exit)> {
        let outcome = self.follow(signals);
        if outcome.is_err() {
            self.kill_all(signals);
        }
        let status = outcome?;
        if let Some(signal) = status.signal() {
            self.doubt(Doubt::Killed(signal));
        }
        self.counts.doubts.extend(self.files.rereads.doubt());
        self.counts.trace = self.tracing.map(Tracing::finish);
        self.libraries.add_to(&mut self.counts);
        Ok((self.counts, Exit { status, cpu_time: Duration::ZERO }))
    }

    fn follow(&mut self, signals: &mut Signals) -> anyhow::Result<ExitStatus> {
        let (mut next_look, mut looks, mut looked_at) = (Instant::now() + LOOK_EVERY, 0u32, self.root);
        let mut latest_look = next_look + LATEST_LOOK;
        let status = loop {
            let began = Instant::now();
            let is_idle = !self.handle_next()?;
            if !is_idle {
                next_look = latest_look.min(next_look + began.elapsed());
            }
            if let Some(status) = self.exit {
                break status;
            }
            let is_due = Instant::now() >= next_look;
            if is_due {
                looked_at = self.look_after(looked_at);
                looks = looks.wrapping_add(1);
                next_look = Instant::now() + pause_after(looks);
                latest_look = next_look + LATEST_LOOK;
            }
            let next_sample = self.poll_onlooker()?;
            if is_idle {
                sleep(signals, next_look.saturating_duration_since(Instant::now()).min(next_sample))?;
            }
            if is_idle || is_due {
                signals.relay(self.root.0);
            }
        };
        self.end_survivors(signals).context("cannot end the processes that outlive the program")?;
        Ok(status)
    }

    /// Returns how soon that is due again.
    fn poll_onlooker(&mut self) -> io::Result<Duration> {
        let mut interrupt = |tracee| match self.tasks.get_mut(&tracee) {
            Some(Task::Counted(thread)) => thread.restarter.interrupt(tracee).is_ok(),
            _ => false,
        };
        self.onlooker.as_mut().map_or(Ok(Duration::MAX), |onlooker| onlooker.poll(&mut interrupt))
    }

    /// Looks at the next few threads, and returns the last of them.
    fn look_after(&mut self, last: Tracee) -> Tracee {
        let later = self.tasks.range((Bound::Excluded(last), Bound::Unbounded)).chain(self.tasks.range(..=last));
        let chosen: Vec<Tracee> = later.map(|(&tracee, _)| tracee).take(LOOK_AT).collect();
        self.tracing.iter_mut().for_each(Tracing::begin_look);
        for tracee in &chosen {
            if let Some(Task::Counted(thread)) = self.tasks.get_mut(tracee) {
                thread.look(self.tracing.as_mut());
            }
        }
        chosen.last().copied().unwrap_or(last)
    }

    /// Returns whether anything had happened.
    fn handle_next(&mut self) -> anyhow::Result<bool> {
        let wake_parent = |ended| {
            for exposed in process::exposed_to_end_of(ended) {
                if let Some(Task::Counted(thread)) = self.tasks.get_mut(&exposed) {
                    let _ = thread.restarter.wake(exposed);
                }
            }
        };
        let Some((tracee, event)) = Tracee::next_event_with(wake_parent).context("cannot wait for the program")? else {
            return Ok(false);
        };
        self.onlooker.iter_mut().try_for_each(|onlooker| onlooker.sees(tracee, event))?;
        if event == Event::Filtered
            && !self.at_allocator(tracee)?
            && let Err(cause) = self.files.at_call(tracee)
            // One that was killed meanwhile does not make its call.
            && tracee.filtered_call().is_ok()
        {
            return Err(
                cause.context("the counting run was stopped before a change to a file that could not be undone")
            );
        }
        match self.handle(tracee, event) {
            Err(cause) if !is_gone(&cause) => bail!("cannot instrument process {}: {cause}", tracee.0),
            _ => {}
        }
        if let Some(tracing) = &mut self.tracing {
            self.libraries.newly_traced.drain(..).for_each(|function| tracing.add_function(function));
        }
        if !self.has_begun {
            if let Some(library) = self.libraries.list.iter().find(|found| found.is_rebuilt && !found.was_loaded()) {
                bail!("{} was rebuilt after the timed run: profile it again", library.wanted.record.path().display());
            }
            self.has_begun = matches!(self.tasks.get(&self.root), Some(Task::Counted(thread)) if !thread.is_loading);
        }
        Ok(true)
    }

    /// Returns whether a hook of the allocator made the call that the thread is stopped at.
    fn at_allocator(&mut self, tracee: Tracee) -> anyhow::Result<bool> {
        let (Some(Task::Counted(thread)), Some(tracing)) = (self.tasks.get_mut(&tracee), &mut self.tracing) else {
            return Ok(false);
        };
        match thread.at_allocator(tracing) {
            // One that was killed meanwhile does not make its call.
            Err(_) if tracee.filtered_call().is_err() => Ok(true),
            outcome => outcome.with_context(|| format!("cannot follow the allocations of process {}", tracee.0)),
        }
    }

    fn handle(&mut self, tracee: Tracee, event: Event) -> io::Result<()> {
        let mut signal = if let Event::Signal(signal) = event { signal } else { 0 };
        match (event, self.tasks.get_mut(&tracee)) {
            (Event::Ended(status), _) => return self.ended(tracee, status),
            (Event::Ending, _) => return self.ending(tracee),
            (Event::Executed, _) => self.executed(tracee)?,
            (_, None) => {
                self.tasks.insert(tracee, Task::Unannounced(event));
                return Ok(());
            }
            (_, Some(Task::Expected(_))) => {
                self.born(tracee)?;
                if event == Event::Suspended {
                    // It has run since, so it must report its suspension again.
                    tracee.interrupt()?;
                    return self.resume(tracee, 0);
                }
            }
            (Event::Cloned, _) => self.cloned(tracee)?,
            (Event::SystemCall, Some(Task::Counted(thread))) => {
                let is_entering = thread.at_system_call(&mut self.libraries)?;
                if thread.has_leak_sanitizer && self.serve_leak_check(tracee, is_entering)? {
                    return Ok(());
                }
            }
            (Event::Filtered, Some(Task::Counted(thread))) => thread.restarter.filtered(tracee)?,
            (Event::Paused, Some(Task::Counted(thread))) => {
                let (seen, tracing) = (&mut self.counts.floating_point, self.tracing.as_mut());
                if thread.at_pause(seen, &mut self.search, tracing, &mut self.libraries)? {
                    return Ok(());
                }
            }
            (Event::Suspended, Some(Task::Counted(thread))) => thread.restarter.paused(tracee, tracee.registers()?)?,
            (Event::Signal(_), Some(Task::Counted(thread))) => {
                signal = if thread.at_signal(signal, &mut self.libraries)? { signal } else { 0 };
            }
            (_, Some(_)) => {}
        }
        if let Some(held) = &mut self.held {
            held.insert(tracee);
            return Ok(());
        }
        if let Some(checker) = self.leak_checks.hold(tracee, signal)? {
            return self.resume(checker, 0);
        }
        if event == Event::Suspended { tracee.listen() } else { self.resume(tracee, signal) }
    }

    /// Returns whether the checker must wait for a thread to stop.
    fn serve_leak_check(&mut self, checker: Tracee, is_entering: bool) -> io::Result<bool> {
        if is_entering {
            return self.leak_checks.before_call(checker).map(|()| false);
        }
        match self.leak_checks.after_call(checker)? {
            Request::Attach(tracee) => {
                if let Some(Task::Counted(thread)) = self.tasks.get_mut(&tracee)
                    && tracee != checker
                    && thread.restarter.wake(tracee).is_ok()
                {
                    self.leak_checks.attach(checker, tracee);
                    return Ok(true);
                }
            }
            Request::Detach(tracee, signal) => self.resume(tracee, signal).or_else(unless_gone)?,
            Request::None => {}
        }
        Ok(false)
    }

    fn resume(&self, tracee: Tracee, signal: i32) -> io::Result<()> {
        tracee.resume(signal, matches!(self.tasks.get(&tracee), Some(Task::Counted(thread)) if thread.watches_calls()))
    }

    fn cloned(&mut self, parent: Tracee) -> io::Result<()> {
        let child = parent.other()?;
        let task = match self.tasks.get(&parent) {
            Some(Task::Counted(thread)) => Task::Expected(thread.birth()?),
            _ => Task::Plain,
        };
        match self.tasks.insert(child, task) {
            Some(Task::Unannounced(event)) => self.handle(child, event).or_else(unless_gone),
            // It was killed before it ran.
            Some(ending @ Task::Ending(_)) => {
                self.tasks.insert(child, ending);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn born(&mut self, tracee: Tracee) -> io::Result<()> {
        if let Some(Task::Expected(birth)) = self.tasks.insert(tracee, Task::Plain) {
            self.tasks.insert(tracee, Task::Counted(Thread::born(tracee, birth, &self.libraries)?));
        }
        Ok(())
    }

    fn executed(&mut self, tracee: Tracee) -> io::Result<()> {
        for former in [self.tasks.remove(&tracee.other()?), self.tasks.insert(tracee, Task::Plain)] {
            if let Some(Task::Counted(thread) | Task::Ending(Some(thread))) = former {
                thread.retire(&mut self.libraries, self.tracing.as_mut())?;
            }
        }
        if tracee.lacks_privileges(Pid::this()) {
            let path = tracee.proc("exe").read_link()?;
            return Err(io::Error::other(format!(
                "{} would run without its set-uid rights or capabilities",
                path.display()
            )));
        }
        tracee.follow()?;
        tracee.run_to_system_call()?;
        let is_readable = tracee.registers().and_then(|_| tracee.memory());
        match is_readable {
            Ok(_) => drop(self.tasks.insert(tracee, Task::Counted(Thread::first(tracee, &mut self.libraries)?))),
            // A 32-bit process can run none of the wanted code.
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported || is_gone(&cause) => {}
            // Its system calls could not be carried on.
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    fn ending(&mut self, tracee: Tracee) -> io::Result<()> {
        self.forget_stop(tracee);
        self.counts.cpu_ns +=
            process::ThreadFiles::new(tracee.0, false).accounts().map_or(0, |accounts| accounts.cpu_ns);
        if matches!(self.tasks.get(&tracee), Some(Task::Counted(_))) {
            self.take_out(tracee)?;
        }
        let thread = match self.tasks.remove(&tracee) {
            Some(Task::Counted(thread) | Task::Ending(Some(thread))) => Some(thread),
            _ => None,
        };
        self.tasks.insert(tracee, Task::Ending(thread));
        tracee.resume(0, false)
    }

    /// For a stopped thread that will run no copy again.
    fn take_out(&mut self, tracee: Tracee) -> io::Result<()> {
        let Some(Task::Counted(thread)) = self.tasks.get_mut(&tracee) else { return Ok(()) };
        if thread.space.borrow().has_copies() {
            Status::of(tracee)?.add_to(&mut self.counts.floating_point);
            self.counts.sve_bytes = self.counts.sve_bytes.max(float::sve_bytes(tracee));
        }
        if !thread.leave(&mut self.libraries)? {
            self.doubt(Doubt::Unreached("it changed its GS register".to_owned()));
        }
        Ok(())
    }

    fn ended(&mut self, tracee: Tracee, status: ExitStatus) -> io::Result<()> {
        self.forget_stop(tracee);
        if tracee == self.root {
            self.exit.get_or_insert(status);
        }
        let (thread, was_seen) = match self.tasks.remove(&tracee) {
            Some(Task::Counted(thread)) => (thread, false),
            Some(Task::Ending(Some(thread))) => (thread, true),
            _ => return Ok(()),
        };
        if thread.space.borrow().has_copies() {
            match status.signal().filter(|signal| FAULTS.contains(signal)) {
                Some(signal) => self.doubt(Doubt::Killed(signal)),
                None if !was_seen => self.doubt(Doubt::ThreadLost),
                None => {}
            }
        }
        thread.retire(&mut self.libraries, self.tracing.as_mut())
    }

    /// For one that was killed while it was held.
    fn forget_stop(&mut self, tracee: Tracee) {
        self.held.iter_mut().for_each(|held| _ = held.remove(&tracee));
        for (waiting, signal) in self.leak_checks.forget(tracee) {
            // If it is gone, an event says so.
            let _ = self.resume(waiting, signal);
        }
    }

    fn doubt(&mut self, doubt: Doubt) {
        if !self.counts.doubts.contains(&doubt) {
            self.counts.doubts.push(doubt);
        }
    }

    /// They would change files once those are put back.
    fn end_survivors(&mut self, signals: &mut Signals) -> anyhow::Result<()> {
        for tracee in self.stop_all(signals)? {
            self.take_out(tracee).or_else(unless_gone)?;
        }
        for task in self.tasks.values_mut() {
            match std::mem::replace(task, Task::Plain) {
                Task::Counted(thread) => {
                    thread.space.borrow_mut().count_as_survivor(&mut self.libraries);
                    thread.retire(&mut self.libraries, self.tracing.as_mut())?;
                }
                Task::Ending(Some(thread)) => thread.retire(&mut self.libraries, self.tracing.as_mut())?,
                _ => {}
            }
        }
        self.kill_all(signals);
        Ok(())
    }

    /// Returns those that have stopped in time.
    fn stop_all(&mut self, signals: &mut Signals) -> anyhow::Result<BTreeSet<Tracee>> {
        self.tasks.keys().for_each(|tracee| _ = tracee.interrupt());
        self.held = Some(BTreeSet::new());
        let started = Instant::now();
        while let Some(held) = &self.held
            && self.tasks.iter().any(|(tracee, task)| !held.contains(tracee) && !matches!(task, Task::Ending(_)))
            && started.elapsed() < PATIENCE
        {
            if !self.handle_next()? {
                sleep(signals, LOOK_EVERY)?;
                let _ = signals.stop_request();
            }
        }
        Ok(self.held.take().unwrap_or_default())
    }

    /// Half-instrumented code must not run.
    fn kill_all(&mut self, signals: &mut Signals) {
        self.tasks.keys().for_each(|tracee| _ = kill(tracee.0, Signal::SIGKILL));
        let started = Instant::now();
        while !self.tasks.is_empty() && started.elapsed() < PATIENCE {
            match Tracee::next_event() {
                Ok(Some((tracee, Event::Ended(_)))) => drop(self.tasks.remove(&tracee)),
                Ok(Some((tracee, _))) => _ = (kill(tracee.0, Signal::SIGKILL), tracee.resume(0, false)),
                _ => _ = (sleep(signals, LOOK_EVERY), signals.stop_request()),
            }
        }
    }
}

/// Steps of the golden ratio never repeat, so the looks cannot keep time with a program's own cycle.
fn pause_after(looks: u32) -> Duration {
    LOOK_EVERY.mul_f64(0.5 + (f64::from(looks) * GOLDEN_RATIO).fract())
}

/// Until a signal comes, as SIGCHLD does with each event.
fn sleep(signals: &Signals, longest: Duration) -> io::Result<()> {
    match ppoll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], Some(longest.into()), None) {
        Ok(_) | Err(Errno::EINTR) => Ok(()),
        Err(cause) => Err(cause.into()),
    }
}

/// A thread can be killed at any moment, even while it is stopped. Its next event then says so.
fn is_gone(cause: &io::Error) -> bool {
    cause.raw_os_error() == Some(libc::ESRCH)
}

fn unless_gone(cause: io::Error) -> io::Result<()> {
    if is_gone(&cause) { Ok(()) } else { Err(cause) }
}
