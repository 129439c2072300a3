//! The tracer's loop: in each round it stops the threads that run, and it passes every other stop straight on.

mod leaving;
mod onlooker;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::PoisonError;
use std::sync::atomic::Ordering;
use std::time::Duration;

use nix::sched::sched_getcpu;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::Pid;

use super::pace::Pace;
use super::thread::{Found, Round, Thread};
use super::{Mailbox, Target};
use crate::process::{self, Event as Stop, Exit, Registers, Restarter, StackCopy, ThreadFiles, Tracee};
use crate::record::code_map::CodeMap;
use crate::record::event::{Event, EventKind, MOST_STACK_BYTES, NO_CPU};
use crate::record::recorder::monotonic_ns;
use crate::record::sampler::Request;

pub use onlooker::OnlookingSession;

/// The longest that a thread's time goes unreported, a request to stop unheard, and a last stop awaited.
const PATIENCE_NS: u64 = 100_000_000;

pub struct Tracer {
    target: Target,
    threads: BTreeMap<Tracee, Thread>,
    code: BTreeMap<Pid, CodeMap>,
    /// Threads that stopped before their parent told of them.
    early: BTreeSet<Tracee>,
    /// By process, the thread that waits to begin a leak check until the others are let go.
    leak_checks: BTreeMap<Pid, Tracee>,
    /// Our child is no longer traced, so no event tells of its end.
    is_child_free: bool,
    is_ending: bool,
    /// Another tracer stops the threads, and carries their calls on.
    is_onlooker: bool,
    /// How many threads may keep their files open.
    most_open: usize,
    pace: Pace,
    stack_period_ns: Option<u64>,
    round: Round,
    now_ns: u64,
    events: Vec<Event>,
}

impl Tracer {
    pub fn new(target: Target, request: Request) -> Self {
        Self {
            target,
            threads: BTreeMap::new(),
            code: BTreeMap::new(),
            early: BTreeSet::new(),
            leak_checks: BTreeMap::new(),
            is_child_free: false,
            is_ending: false,
            is_onlooker: false,
            most_open: getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft.saturating_sub(64) as usize / 8),
            pace: Pace::new(request.rate_hz),
            stack_period_ns: request.stack_period_ns().ok(),
            round: Round::default(),
            now_ns: 0,
            events: Vec::new(),
        }
    }

    pub fn seize(&mut self) -> io::Result<()> {
        let root = match self.target {
            Target::Child(pid) => return Tracee(pid).watch(),
            Target::Job(pid) => pid,
        };
        self.now_ns = monotonic_ns()?;
        let (mut tried, mut refusal) = (BTreeSet::new(), None);
        // A thread that is not traced yet can start another meanwhile.
        for _ in 0..8 {
            let family = process::family_of(root).into_iter();
            let threads = family.flat_map(|pid| process::threads_of(pid).into_iter().map(move |id| (pid, Tracee(id))));
            let new: Vec<(Pid, Tracee)> = threads.filter(|&(_, tracee)| tried.insert(tracee)).collect();
            for &(process, tracee) in &new {
                // Once it is traced, an ignored signal can cut its calls short.
                let obstacle = Restarter::of(tracee).err().filter(|why| why.kind() == io::ErrorKind::Unsupported);
                match obstacle.map_or_else(|| tracee.watch(), Err) {
                    Ok(()) => self.add(tracee, process, None, false),
                    Err(cause) => _ = refusal.get_or_insert(cause),
                }
            }
            if new.is_empty() || !self.code.contains_key(&root) {
                break;
            }
        }
        // Their calls are watched from their first stop on.
        for (&tracee, thread) in self.threads.iter_mut().filter(|(_, thread)| thread.has_leak_sanitizer) {
            thread.wake(tracee);
        }
        refusal.filter(|_| !self.code.contains_key(&root)).map_or(Ok(()), Err)
    }

    /// Until the target ends, or it is told to stop.
    pub fn run(&mut self, mailbox: &Mailbox) -> io::Result<Option<Exit>> {
        process::wake_on_time();
        let (mut exit, mut leave_by_ns) = (None, None);
        loop {
            self.now_ns = monotonic_ns()?;
            if exit.is_some() || mailbox.should_stop.load(Ordering::Relaxed) {
                self.is_ending = true;
                if self.is_safe_to_end()? || self.now_ns >= *leave_by_ns.get_or_insert(self.now_ns + 10 * PATIENCE_NS) {
                    break;
                }
                self.pace.due_ns = u64::MAX;
            } else if self.now_ns >= self.pace.due_ns {
                self.stop_running_threads(&mut Thread::interrupt);
                self.deliver(mailbox);
            }
            match Tracee::coming_event_of_any()? {
                Some((tracee, Stop::Ended(_))) => exit = self.ended(tracee)?.or(exit),
                // A request fails if the thread was killed meanwhile, and its end is then the next that it tells.
                Some((tracee, stop)) => _ = self.stopped(tracee, stop),
                None if self.is_child_free && exit.is_none() && self.reap_child(&mut exit)? => {}
                None => {
                    let wait_ns = self.pace.due_ns.saturating_sub(monotonic_ns()?).min(PATIENCE_NS);
                    process::await_children(Duration::from_nanos(wait_ns));
                }
            }
        }
        for tracee in Vec::from_iter(self.threads.keys().copied()) {
            self.settle(tracee);
        }
        self.deliver(mailbox);
        Ok(exit)
    }

    fn deliver(&mut self, mailbox: &Mailbox) {
        mailbox.events.lock().unwrap_or_else(PoisonError::into_inner).append(&mut self.events);
    }

    fn stop_running_threads(&mut self, interrupt: &mut dyn FnMut(&mut Thread, Tracee) -> bool) {
        let (time_ns, running) = (self.now_ns, self.round.running);
        let (mut cpus, mut asked, mut ended) = (Vec::new(), Vec::new(), Vec::new());
        // A thread on our own CPU stands still already. The others drift from what they would do while it does.
        let here = sched_getcpu().unwrap_or(0) as u32;
        let (urgent, others): (Vec<_>, Vec<_>) =
            self.threads.iter_mut().partition(|(_, thread)| thread.state.is_runnable && thread.state.last_cpu != here);
        for (&tracee, thread) in urgent.into_iter().chain(others) {
            let renamed = thread.look();
            if thread.state.is_runnable {
                cpus.push(thread.state.last_cpu);
                asked.extend((thread.asked.is_none() && interrupt(thread, tracee)).then_some(tracee));
            }
            if let Some(restarter) = &mut thread.restarter {
                restarter.look(tracee, &thread.state, thread.accounts.turns);
            }
            // A wait for a CPU is not in the accounts until it is over, and would pass for sleep.
            let is_asleep = !thread.state.is_runnable && thread.asked.is_none();
            let is_due = is_asleep && thread.has_news() && time_ns >= thread.reported_ns + PATIENCE_NS;
            // Its stack is read from outside, and may lead through libraries that no sample has announced.
            let code = self.code.get_mut(&thread.process).filter(|_| thread.state.is_blocked);
            let maps = code.map(|code| code.renew(tracee, time_ns)).unwrap_or_default();
            let news = maps.into_iter().chain(renamed).chain(is_due.then(|| thread.report(time_ns, running)));
            self.events.extend(news.map(|kind| event(time_ns, thread.process, tracee, kind)));
            // The end of a first thread is not told before that of the others.
            ended.extend((thread.state.has_ended && tracee.0 == thread.process).then_some(tracee));
        }
        // Of the threads that could run on one CPU, only one does.
        cpus.sort_unstable();
        cpus.dedup();
        let interval_ns = self.pace.begin_round(time_ns, self.threads.len(), asked.len());
        self.round = Round { time_ns, interval_ns, running: cpus.len() as u16 };
        for tracee in asked {
            self.threads.entry(tracee).and_modify(|thread| thread.asked = Some(self.round));
        }
        ended.into_iter().for_each(|tracee| self.remove(tracee));
        self.begin_leak_checks();
    }

    fn stopped(&mut self, tracee: Tracee, stop: Stop) -> io::Result<()> {
        let has_begun = !self.code.is_empty();
        if stop == Stop::Executed {
            self.executed(tracee);
            if self.restore_privileges(tracee) {
                return Ok(());
            }
        } else if has_begun && !self.threads.contains_key(&tracee) {
            self.early.insert(tracee);
            self.add_new(tracee, None);
        }
        let asked = self.take_request(tracee);
        let (mut signal, mut is_entering) = (0, false);
        match (stop, self.threads.get_mut(&tracee).and_then(|thread| thread.restarter.as_mut())) {
            (Stop::Signal(number), restarter) => {
                signal = number;
                let _ = restarter.map(|restarter| restarter.signalled(tracee, signal));
            }
            (Stop::Cloned, Some(_)) => {
                if let Some(child) = tracee.other().ok().filter(|child| !self.early.remove(child)) {
                    self.add_new(child, Some(tracee));
                }
            }
            (Stop::Paused | Stop::Suspended | Stop::SystemCall, Some(restarter)) => {
                if let Ok(registers) = tracee.registers() {
                    let of_program = restarter.program_registers().unwrap_or(registers);
                    if stop == Stop::SystemCall {
                        is_entering = restarter.at_system_call(tracee, registers).unwrap_or(false);
                    } else {
                        let _ = restarter.paused(tracee, registers);
                    }
                    if is_entering && registers.begins_leak_check() && self.await_leak_check(tracee) {
                        return Ok(());
                    }
                    asked
                        .filter(|_| stop != Stop::Suspended)
                        .into_iter()
                        .for_each(|round| self.sample(tracee, &of_program, round));
                }
            }
            _ => {}
        }
        let Some(thread) = self.threads.get_mut(&tracee) else {
            return if stop == Stop::Suspended { tracee.listen() } else { tracee.resume(signal, false) };
        };
        let Some(restarter) = &mut thread.restarter else { return self.give_up(tracee, signal) };
        let is_leaving = self.is_ending || self.leak_checks.contains_key(&thread.process);
        if is_leaving && is_entering {
            thread.is_leaving = true;
            restarter.interrupt(tracee)?;
            tracee.resume(0, true)
        } else if is_leaving && restarter.is_asking() && stop != Stop::Suspended {
            thread.is_leaving = true;
            tracee.resume(signal, true)
        } else if is_leaving {
            self.let_go(tracee, signal)
        } else if stop == Stop::Suspended {
            tracee.listen()
        } else {
            tracee.resume(signal, restarter.watches_calls() || thread.has_leak_sanitizer)
        }
    }

    /// For a thread that has stopped: the round in which it was asked to, if it was.
    fn take_request(&mut self, tracee: Tracee) -> Option<Round> {
        let asked = self.threads.get_mut(&tracee).and_then(|thread| {
            thread.stopped();
            thread.asked.take()
        });
        self.pace.other_stops += u32::from(asked.is_none());
        asked
    }

    fn sample(&mut self, tracee: Tracee, registers: &Registers, round: Round) {
        let Some(thread) = self.threads.get_mut(&tracee) else { return };
        let (address, is_at_call) = (registers.program_counter(), process::is_at_system_call(tracee, registers));
        let (faults, is_at_fault) = (thread.state.page_faults, registers.is_at_fault());
        let renamed = (is_at_call || is_at_fault.is_none()).then(|| thread.read_state()).flatten();
        let found = match is_at_call {
            // A fault is counted as it ends, so one that the stop had to wait for came after the look.
            false if is_at_fault.unwrap_or(thread.state.page_faults > faults) => Found::AtFault,
            false => Found::InCode,
            true if registers.call_in_progress().0 == libc::SYS_sched_yield => Found::AtYield,
            true => Found::AtOtherCall,
        };
        let poll = thread.sample(round, address, found, self.now_ns);
        let due = poll.as_ref().zip(self.stack_period_ns).filter(|&(poll, ns)| thread.is_stack_due(poll.cpu_ns, ns));
        let stack = due.and_then(|(poll, _)| stack(tracee, registers, poll.in_kernel));
        let faults = (found == Found::AtFault && poll.is_some()).then(|| thread.faults_at(address));
        thread.held_ns = self.now_ns.saturating_sub(round.time_ns);
        let (process, usage) = (thread.process, thread.report(self.now_ns, round.running));
        let code = self.code.get_mut(&process).filter(|_| poll.is_some());
        let maps = code.map(|code| code.check(tracee, address, round.time_ns)).unwrap_or_default();
        let news =
            maps.into_iter().chain(renamed).chain([usage]).chain(poll.map(EventKind::Poll)).chain(stack).chain(faults);
        self.tell(process, tracee, news);
    }

    fn ended(&mut self, tracee: Tracee) -> io::Result<Option<Exit>> {
        self.pace.other_stops += 1;
        self.remove(tracee);
        if self.code.remove(&tracee.0).is_some() {
            for exposed in process::exposed_to_end_of(tracee) {
                self.threads.entry(exposed).and_modify(|thread| _ = thread.wake(exposed));
            }
        }
        Ok(tracee.reap()?.filter(|_| tracee.0 == self.target.pid()))
    }

    /// A thread other than the first has taken the first's id by now, and with it the first's files.
    fn executed(&mut self, tracee: Tracee) {
        tracee.take_stop();
        let former = tracee.other().unwrap_or(tracee);
        if former == tracee {
            self.settle(tracee);
        } else if let Some(mut thread) = self.threads.remove(&former) {
            thread.accounts = ThreadFiles::new(tracee.0, false).accounts().unwrap_or(thread.accounts);
            let usage = thread.report(self.now_ns, self.round.running);
            self.tell(tracee.0, former, [usage]);
        }
        self.code.remove(&tracee.0);
        self.add(tracee, tracee.0, None, false);
    }

    fn add_new(&mut self, tracee: Tracee, parent: Option<Tracee>) {
        let Some(process) = process::relative(tracee.0, "Tgid:") else { return };
        let parent = parent.or_else(|| {
            let family = if process == tracee.0 { process::relative(process, "PPid:")? } else { process };
            self.threads.iter().find(|(_, thread)| thread.process == family).map(|(&tracee, _)| tracee)
        });
        self.add(tracee, process, parent, true);
    }

    fn add(&mut self, tracee: Tracee, process: Pid, parent: Option<Tracee>, is_new: bool) {
        let mut thread = Thread::new(process, tracee.0, self.threads.len() < self.most_open, is_new);
        let sibling = || self.threads.iter().find(|(_, other)| other.process == process).map(|(&other, _)| other);
        let parent = parent.or_else(|| self.code.contains_key(&process).then(sibling)?);
        let name = thread.state.name.clone();
        let maker = parent.and_then(|parent| self.threads.get(&parent));
        thread.has_leak_sanitizer = maker.map_or_else(|| tracee.has_leak_sanitizer(), |maker| maker.has_leak_sanitizer);
        thread.restarter = match maker.filter(|maker| maker.process == process) {
            _ if self.is_onlooker => None,
            Some(sibling) => sibling.restarter.as_ref().map(Restarter::for_sibling),
            None => Restarter::of(tracee).ok(),
        };
        if let Some((parent, family)) = parent.and_then(|parent| Some((parent, self.threads.get(&parent)?.process))) {
            if let Some(code) = self.code.get(&family).filter(|_| family != process) {
                self.code.insert(process, code.clone());
            }
            let tid = tracee.0.as_raw() as u32;
            self.tell(family, parent, [EventKind::Spawn { pid: process.as_raw() as u32, tid }]);
            self.tell(process, tracee, [EventKind::Rename { tid, name }]);
        } else {
            let mut code = CodeMap::new(self.now_ns);
            let maps = code.read(tracee, self.now_ns);
            self.tell(process, tracee, [EventKind::Exec(name)].into_iter().chain(maps));
            self.code.insert(process, code);
        }
        self.threads.insert(tracee, thread);
    }

    fn remove(&mut self, tracee: Tracee) {
        self.settle(tracee);
        if let Some(thread) = self.threads.remove(&tracee) {
            self.tell(thread.process, tracee, [EventKind::Exit]);
        }
    }

    /// Tells all that there is to tell of a thread. One that has ended keeps its files until it is reaped.
    fn settle(&mut self, tracee: Tracee) {
        let Some(thread) = self.threads.get_mut(&tracee) else { return };
        let renamed = thread.read_state();
        thread.read_accounts();
        let (process, usage) = (thread.process, thread.report(self.now_ns, self.round.running));
        self.tell(process, tracee, renamed.into_iter().chain([usage]));
    }

    fn tell(&mut self, process: Pid, tracee: Tracee, news: impl IntoIterator<Item = EventKind>) {
        self.events.extend(news.into_iter().map(|kind| event(self.now_ns, process, tracee, kind)));
    }
}

fn stack(tracee: Tracee, registers: &Registers, in_kernel: bool) -> Option<EventKind> {
    let mut bytes = vec![0; MOST_STACK_BYTES];
    // The read ends where the stack does.
    let length = tracee.memory().ok()?.read_at(&mut bytes, registers.stack_pointer()).ok()?;
    bytes.truncate(length);
    let (frame_pointer, link_register) = registers.frame_pointer_and_link();
    let (program_counter, stack_pointer) = (registers.program_counter(), registers.stack_pointer());
    let copy = StackCopy { program_counter, stack_pointer, frame_pointer, link_register, in_kernel, bytes };
    Some(EventKind::Stack(Box::new(copy)))
}

fn event(time_ns: u64, process: Pid, tracee: Tracee, kind: EventKind) -> Event {
    Event { time_ns, cpu: NO_CPU, pid: process.as_raw() as u32, tid: tracee.0.as_raw() as u32, kind }
}
