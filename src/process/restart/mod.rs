//! Carries on the system calls that tracing cuts short.
//!
//! A stop is a pending signal to the call that a thread is in, and so is a signal that the program ignores, which only
//! a traced thread is woken by. The kernel restarts some calls by itself. Others fail with EINTR, or return the count
//! that they had reached. Such a thread is sent back into the kernel for the rest, in as many steps as it takes, and
//! then gets its own registers with the sum. A signal with a handler ends the call with what it has so far.

mod descriptor;
mod memory;
mod question;
mod rest;
mod sleep;
mod stub;
mod table;

use std::cell::LazyCell;
use std::io;
use std::rc::Rc;
use std::time::Instant;

use libc::c_int;
use nix::unistd::Pid;

use super::host::REGISTERS;
use super::procfs::status_number;
use super::{ABI, Registers, ThreadState, Tracee, is_listed, relative, threads_of};
use memory::Memory;
use rest::{Cut, Inquiry, Step};
use sleep::Sleep;
use table::Kind;

const INTERRUPTED: i64 = -(libc::EINTR as i64);
/// A socket tells each of these once.
const SOCKET_ERRORS: [c_int; 5] =
    [libc::ECONNRESET, libc::ETIMEDOUT, libc::ECONNREFUSED, libc::EHOSTUNREACH, libc::ENETUNREACH];
/// Each call that is watched costs two stops, so a watch for one that does not come is given up after so many.
const MOST_WATCHED: u8 = 64;
/// An ignored signal can wake one thread and be taken by another. The first then returns without a stop, unless its call
/// is watched already. So many are watched after each such signal, since more tend to follow.
const WATCHED_AFTER_SIGNAL: u8 = 16;

/// A program counter and a stack pointer.
type CallSite = (u64, u64);

fn call_site(registers: &Registers) -> CallSite {
    (registers.program_counter(), registers.stack_pointer())
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Call {
    number: i64,
    arguments: [u64; 6],
}

impl Call {
    /// On AArch64 the first argument is right only at the call's start.
    fn of(registers: &Registers) -> Self {
        Self { number: registers.call_in_progress().0, arguments: std::array::from_fn(|at| registers.argument(at)) }
    }

    fn with(mut self, index: usize, argument: u64) -> Self {
        self.arguments[index] = argument;
        self
    }
}

/// A call that is being carried on.
struct Continuation {
    /// The program's, at the end of its call.
    registers: Registers,
    cut: Cut,
    step: Step,
    is_entered: bool,
    /// When the thread fell asleep in what seems to be this call.
    slept: Option<Instant>,
}

/// A result that stands, though it looks cut short. On AArch64 the return from a handler looks like the call's own.
struct Settled {
    at: CallSite,
    has_returned: bool,
    calls_left: u8,
}

/// A socket's error that a step took, and that the program's next call on the socket is due.
struct OwedError {
    descriptor: u64,
    result: i64,
    /// The argument that was made invalid, so that the call does nothing.
    voided: Option<usize>,
    calls_left: u8,
}

/// Of one thread. It must be told of every stop, and interrupts must go through it.
pub struct Restarter {
    memory: Rc<Memory>,
    /// The seccomp filters that it may have are ours.
    expects_filters: bool,
    continuation: Option<Box<Continuation>>,
    settled: Option<Settled>,
    owed: Option<OwedError>,
    sleep: Sleep,
    is_interrupted: bool,
    calls_to_watch: u8,
}

impl Restarter {
    /// For a process's first thread. It fails if the process's calls cannot be carried on: it must not be traced then.
    pub fn of(tracee: Tracee) -> io::Result<Self> {
        if tracee.is_32_bit() {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "it is a 32-bit program"));
        }
        Ok(Self::with(Rc::new(Memory::of(tracee)?), false))
    }

    /// For a thread that has the same memory.
    pub fn for_sibling(&self) -> Self {
        Self::with(Rc::clone(&self.memory), self.expects_filters)
    }

    /// For a thread that we have given seccomp filters.
    pub fn expecting_filters(self) -> Self {
        Self { expects_filters: true, ..self }
    }

    fn with(memory: Rc<Memory>, expects_filters: bool) -> Self {
        let (continuation, settled, owed, sleep, is_interrupted, calls_to_watch) = Default::default();
        Self { memory, expects_filters, continuation, settled, owed, sleep, is_interrupted, calls_to_watch }
    }

    /// Whether the thread is about to make a call that does not wait, and which the rest of its own depends on. It must
    /// not be let go before that.
    pub fn is_asking(&self) -> bool {
        self.continuation.as_ref().is_some_and(|own| matches!(own.step.inquiry, Some(Inquiry::Question(_))))
    }

    /// Whether the thread must be resumed so that it stops at system calls.
    pub fn watches_calls(&self) -> bool {
        self.continuation.is_some() || self.settled.is_some() || self.owed.is_some() || self.calls_to_watch > 0
    }

    /// The program's own, while the thread has others for the rest of a call.
    pub fn program_registers(&self) -> Option<Registers> {
        self.continuation.as_ref().map(|continuation| continuation.registers)
    }

    pub fn interrupt(&mut self, tracee: Tracee) -> io::Result<()> {
        self.is_interrupted = true;
        tracee.interrupt()
    }

    /// At a stop for a filter, which takes the place of an interrupt's though the call is yet to be cut short by it.
    pub fn filtered(&self, tracee: Tracee) -> io::Result<()> {
        if self.is_interrupted { tracee.interrupt() } else { Ok(()) }
    }

    /// For each thread, every few milliseconds. `turns` is how often it has come to a CPU.
    pub fn look(&mut self, tracee: Tracee, state: &ThreadState, turns: u64) {
        let is_new = state.is_asleep && self.sleep.note(tracee, turns);
        let is_due = match &self.continuation {
            Some(continuation) => continuation.step.deadline.is_some_and(|deadline| Instant::now() >= deadline),
            // A long wait is watched for the same reason as the calls after an ignored signal.
            None => is_new && state.threads > 1 && self.sleep.call().is_some_and(table::is_cut_in_sleep),
        };
        if is_due {
            self.sleep.is_certain = true;
            // If it is gone, an event says so.
            let _ = self.interrupt(tracee);
        }
    }

    /// Like [`Self::interrupt`], for a thread that may be asleep.
    pub fn wake(&mut self, tracee: Tracee) -> io::Result<()> {
        self.sleep.confirm(tracee);
        self.interrupt(tracee)
    }

    /// At a stop of the tracer's own making.
    pub fn paused(&mut self, tracee: Tracee, registers: Registers) -> io::Result<()> {
        self.is_interrupted = false;
        if self.continuation.is_none() && self.may_be_cut(&registers) {
            self.begin(tracee, registers, false)?;
        }
        self.sleep.is_certain = false;
        Ok(())
    }

    /// At a stop for `signal`.
    pub fn signalled(&mut self, tracee: Tracee, signal: c_int) -> io::Result<()> {
        self.is_interrupted = false;
        let registers = tracee.registers()?;
        let is_handled = LazyCell::new(|| is_listed(&tracee.0.to_string(), "SigCgt:", signal));
        if status_number(tracee.0, "Threads:") > Some(1) && !*is_handled {
            self.calls_to_watch = WATCHED_AFTER_SIGNAL;
        }
        if self.continuation.is_none() && !self.may_be_cut(&registers) {
            return Ok(());
        }
        match (*is_handled, self.continuation.take()) {
            (true, continuation) => {
                let at = call_site(continuation.as_ref().map_or(&registers, |continuation| &continuation.registers));
                if ABI.handler_returns_as_call {
                    self.settled = Some(Settled { at, has_returned: false, calls_left: MOST_WATCHED });
                }
                continuation.map_or(Ok(()), |continuation| continuation.finish(tracee, registers))
            }
            // The signal is what woke it, though a stop of ours came first.
            (false, Some(mut continuation)) if continuation.slept.is_some() => {
                continuation.cut.since = continuation.slept.take().unwrap_or(continuation.cut.since);
                self.advance(tracee, registers, continuation)
            }
            (false, Some(continuation)) => {
                self.continuation = Some(continuation);
                Ok(())
            }
            (false, None) => self.begin(tracee, registers, true),
        }
    }

    /// At the start or the end of a system call. Returns whether it is the start: there the thread must not be let go,
    /// since that would cut the call short.
    pub fn at_system_call(&mut self, tracee: Tracee, registers: Registers) -> io::Result<bool> {
        match self.continuation.take() {
            Some(mut continuation) if !continuation.is_entered => {
                continuation.is_entered = true;
                self.continuation = Some(continuation);
                Ok(true)
            }
            Some(continuation) => self.after_step(tracee, registers, continuation).map(|()| false),
            None if registers.is_entering_call() => self.before_call(tracee, registers).map(|()| true),
            None => self.after_call(tracee, registers).map(|()| false),
        }
    }

    /// Before the thread is let go, at any stop but the start of a call. A step that does not run in the stub would leave
    /// it with other registers than its own.
    pub fn leave(&mut self, tracee: Tracee) -> io::Result<()> {
        let Some(continuation) = self.continuation.take() else { return Ok(()) };
        let (call, mut registers) = (continuation.cut.call, tracee.registers()?);
        if registers.stack_pointer() != continuation.registers.stack_pointer() {
            Ok(())
        } else if continuation.cut.result >= 0 {
            continuation.finish(tracee, registers)
        } else {
            registers.prepare_call(call.number, &call.arguments);
            tracee.set_registers(&registers)
        }
    }

    fn before_call(&mut self, tracee: Tracee, mut registers: Registers) -> io::Result<()> {
        let call = Call::of(&registers);
        self.settled.take_if(|settled| {
            settled.calls_left -= 1;
            settled.has_returned || settled.calls_left == 0 || settled.at == call_site(&registers)
        });
        self.owed.take_if(|owed| {
            owed.calls_left -= 1;
            owed.calls_left == 0 || (call.number == libc::SYS_close && call.arguments[0] == owed.descriptor)
        });
        let Some(owed) = &mut self.owed else { return Ok(()) };
        owed.voided = table::socket_argument(call).filter(|&index| call.arguments[index] == owed.descriptor);
        let Some(index) = owed.voided else { return Ok(()) };
        registers.set_argument(index, u64::MAX);
        tracee.set_registers(&registers)
    }

    fn after_call(&mut self, tracee: Tracee, mut registers: Registers) -> io::Result<()> {
        if let Some(OwedError { descriptor, result, voided: Some(index), .. }) =
            self.owed.take_if(|owed| owed.voided.is_some())
        {
            registers.set_argument(index, descriptor);
            registers.set_result(result);
            return tracee.set_registers(&registers);
        }
        if let Some(settled) = &mut self.settled {
            settled.has_returned |= settled.at == call_site(&registers);
        }
        let is_watched = self.calls_to_watch > 0;
        self.calls_to_watch -= u8::from(is_watched);
        // This stop takes the place of the one that an interrupt would make.
        if self.is_interrupted || is_watched { self.paused(tracee, registers) } else { Ok(()) }
    }

    fn may_be_cut(&self, registers: &Registers) -> bool {
        table::may_be_cut(registers.call_in_progress().0, registers.result())
            && self.settled.as_ref().is_none_or(|settled| settled.at != call_site(registers))
            && self.memory.bytes(registers.program_counter().wrapping_sub(ABI.call_length), ABI.call.len()).as_deref()
                == Some(ABI.call)
    }

    fn begin(&mut self, tracee: Tracee, registers: Registers, was_woken: bool) -> io::Result<()> {
        let mut call = Call::of(&registers);
        if REGISTERS.result == REGISTERS.arguments[0] {
            call.arguments[0] = tracee.first_argument()?;
        }
        let result = if registers.was_interrupted() { INTERRUPTED } else { registers.result() };
        let slept = self.sleep.began(tracee, Some(call));
        // A call that is stopped before it has done anything may be the next one of a loop.
        let is_same = was_woken || result >= 0 || self.sleep.is_certain;
        let cut = Cut::new(call, result, slept.filter(|_| is_same).unwrap_or_else(Instant::now));
        let continuation = Continuation { registers, cut, step: Step::again(call), is_entered: false, slept };
        self.advance(tracee, registers, Box::new(continuation))
    }

    fn after_step(&mut self, tracee: Tracee, now: Registers, mut continuation: Box<Continuation>) -> io::Result<()> {
        let was_interrupted = std::mem::take(&mut self.is_interrupted) || now.was_interrupted();
        continuation.slept = None;
        let data_address = stub::data_address(&continuation.registers);
        let Continuation { cut, step, .. } = &mut *continuation;
        let (before, result) = (cut.result, now.result());
        cut.peeked = 0;
        match &step.inquiry {
            Some(_) if now.was_interrupted() => return self.advance(tracee, now, continuation),
            Some(Inquiry::Question(question)) => {
                cut.answers.add(*question, result, &self.memory, data_address);
                return self.advance(tracee, now, continuation);
            }
            Some(Inquiry::Peek) if result > 0 && rest::saw_no_control(&self.memory, data_address) => {
                cut.peeked = result.cast_unsigned();
                return self.advance(tracee, now, continuation);
            }
            Some(Inquiry::Peek) if result >= 0 => return self.settle(tracee, now, &continuation),
            _ => {}
        }
        if result < 0 && !now.was_interrupted() {
            if before < 0 {
                // The first try has begun the connection.
                let is_connecting =
                    table::kind(cut.call.number) == Some(Kind::Connect) && result == -libc::EALREADY as i64;
                cut.result = if is_connecting { -libc::EINPROGRESS as i64 } else { result };
            } else if SOCKET_ERRORS.contains(&(-result as c_int)) {
                let descriptor = table::socket_argument(cut.call).map(|index| cut.call.arguments[index]);
                self.owed = descriptor.map(|descriptor| OwedError {
                    descriptor,
                    result,
                    voided: None,
                    calls_left: MOST_WATCHED,
                });
            }
            return self.settle(tracee, now, &continuation);
        }
        if result >= 0 {
            cut.result = step.add(&self.memory, result);
        }
        let has_advanced = cut.result != before || (result > 0 && step.counter.is_some());
        if has_advanced && step.renews_timeout {
            cut.since = self.sleep.began(tracee, None).unwrap_or_else(Instant::now);
        }
        let goes_on = was_interrupted || (has_advanced && result > 0);
        if goes_on { self.advance(tracee, now, continuation) } else { continuation.finish(tracee, now) }
    }

    /// Sends the thread into the next step, or out of the call if there is none.
    fn advance(&mut self, tracee: Tracee, now: Registers, mut continuation: Box<Continuation>) -> io::Result<()> {
        let may_ask = || self.expects_filters || !has_own_filter(tracee);
        let data_address = stub::data_address(&continuation.registers);
        let Some(step) = continuation.cut.next_step(tracee, &self.memory, data_address, may_ask) else {
            // A later stop would find the last question's arguments.
            let has_asked = !continuation.cut.answers.is_empty();
            return if has_asked { self.settle(tracee, now, &continuation) } else { continuation.finish(tracee, now) };
        };
        if step.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            if continuation.cut.result < 0 {
                continuation.cut.result = step.timed_out;
            }
            return self.settle(tracee, now, &continuation);
        }
        let mut registers = continuation.registers.in_place_of(now);
        let is_prepared = stub::prepare(&self.memory, &mut registers, continuation.cut.call, &step);
        if is_prepared.is_err() && continuation.cut.result >= 0 {
            return continuation.finish(tracee, now);
        }
        continuation.step = is_prepared.map_or_else(|_| Step::again(continuation.cut.call), |()| step);
        continuation.is_entered = false;
        if registers.program_counter() == continuation.registers.program_counter() {
            registers.jump(registers.program_counter() - ABI.call_length);
        }
        registers.prepare_call(continuation.step.call.number, &continuation.step.call.arguments);
        tracee.set_registers(&registers)?;
        self.continuation = Some(continuation);
        Ok(())
    }

    /// Ends the call so that no later stop carries it on.
    fn settle(&mut self, tracee: Tracee, now: Registers, continuation: &Continuation) -> io::Result<()> {
        if continuation.cut.result >= 0 {
            self.settled = Some(Settled { at: call_site(&continuation.registers), has_returned: true, calls_left: 1 });
        }
        continuation.finish(tracee, now)
    }
}

impl Continuation {
    fn finish(&self, tracee: Tracee, now: Registers) -> io::Result<()> {
        let mut registers = self.registers.in_place_of(now);
        registers.set_result(self.cut.result);
        tracee.set_registers(&registers)
    }
}

/// Whether a stopped thread is on its way out of a system call, or was set back to make it again.
pub fn is_at_system_call(tracee: Tracee, registers: &Registers) -> bool {
    (ABI.is_at_call)(tracee, registers)
}

/// A seccomp filter that the program has set may kill it for a call that it would never make.
fn has_own_filter(tracee: Tracee) -> bool {
    ["Seccomp:", "Seccomp_filters:"].iter().any(|key| status_number(tracee.0, key) != status_number(Pid::this(), key))
}

/// The threads that must be [woken](Restarter::wake) before a process that has ended is reaped. Its parent gets SIGCHLD
/// at that moment. If it has no handler, the thread that the signal wakes may find it taken, and return without a stop.
pub fn exposed_to_end_of(ended: Tracee) -> Vec<Tracee> {
    let parent =
        relative(ended.0, "Tgid:").filter(|&process| process == ended.0).and_then(|own| relative(own, "PPid:"));
    let is_exposed = |parent: &Pid| {
        status_number(*parent, "Threads:") > Some(1) && !is_listed(&parent.to_string(), "SigCgt:", libc::SIGCHLD)
    };
    parent.filter(is_exposed).into_iter().flat_map(threads_of).map(Tracee).collect()
}

/// Whether this kernel tells the arguments of a call that has ended. Where the result replaces one, that takes Linux 5.3.
pub fn kernel_tells_arguments() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let version = Vec::from_iter(release.split(|c: char| !c.is_ascii_digit()).take(2).flat_map(str::parse::<u32>));
    REGISTERS.result != REGISTERS.arguments[0] || version.is_empty() || version >= vec![5, 3]
}
