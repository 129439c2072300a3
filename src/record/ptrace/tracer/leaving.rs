//! Letting go of threads: of all at the end, and of a process that cannot go on while it is traced.

use std::io;

use super::{Target, Tracer};
use crate::process::{self, Exit, Tracee};
use crate::record::event::EventKind;

impl Tracer {
    /// The kernel lets go of sleeping threads without waking them. Any other may be on its way out of a call that was
    /// cut short, with nobody left to carry that on, so it is stopped and let go by itself.
    pub(super) fn is_safe_to_end(&mut self) -> io::Result<bool> {
        if Tracee::coming_event_of_any()?.is_some() {
            return Ok(false);
        }
        for (&tracee, thread) in self.threads.iter_mut().filter(|(_, thread)| !thread.is_leaving) {
            let is_awake = process::ThreadState::of(tracee.0).is_some_and(|state| state.is_runnable);
            thread.is_leaving = (is_awake || thread.is_carried_on()) && thread.interrupt(tracee);
        }
        let is_awaited = self.threads.values().any(|thread| thread.is_leaving || thread.asked.is_some());
        Ok(!is_awaited && Tracee::coming_event_of_any()?.is_none())
    }

    /// For a stopped thread.
    pub(super) fn let_go(&mut self, tracee: Tracee, signal: i32) -> io::Result<()> {
        self.settle(tracee);
        if let Some(thread) = self.threads.remove(&tracee) {
            let _ = thread.restarter.map(|mut restarter| restarter.leave(tracee));
            // It has not outlived the program.
            if self.leak_checks.contains_key(&thread.process) {
                self.tell(thread.process, tracee, [EventKind::Exit]);
            }
        }
        let outcome = tracee.detach(signal);
        self.begin_leak_checks();
        outcome
    }

    /// Keeps `checker` stopped until the other threads of its process are let go. Returns whether it is known.
    pub(super) fn await_leak_check(&mut self, checker: Tracee) -> bool {
        let Some(process) = self.threads.get(&checker).map(|thread| thread.process) else { return false };
        checker.take_stop();
        self.leak_checks.insert(process, checker);
        for (&tracee, thread) in self.threads.iter_mut().filter(|(_, thread)| thread.process == process) {
            thread.is_leaving = tracee == checker || thread.wake(tracee);
        }
        self.begin_leak_checks();
        true
    }

    pub(super) fn begin_leak_checks(&mut self) {
        let is_alone = |&process: &_, checker: &mut Tracee| {
            self.threads.iter().all(|(tracee, thread)| thread.process != process || tracee == checker)
        };
        for (process, checker) in Vec::from_iter(self.leak_checks.extract_if(.., is_alone)) {
            self.remove(checker);
            self.forget(Tracee(process));
            // If it is gone, an event says so.
            let _ = checker.detach(0);
        }
    }

    /// At the end of an exec. Returns whether the process was let go.
    pub(super) fn restore_privileges(&mut self, tracee: Tracee) -> bool {
        let is_free = match tracee.memory() {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => tracee.execute_hidden_untraced().is_ok(),
            _ => tracee.lacks_privileges(tracee.0) && tracee.execute_untraced().is_ok(),
        };
        if is_free {
            self.remove(tracee);
            self.forget(tracee);
        }
        is_free
    }

    /// For a stopped thread whose calls cannot be carried on.
    pub(super) fn give_up(&mut self, tracee: Tracee, signal: i32) -> io::Result<()> {
        tracee.take_stop();
        self.remove(tracee);
        self.forget(tracee);
        tracee.detach(signal)
    }

    fn forget(&mut self, process: Tracee) {
        self.code.remove(&process.0);
        self.is_child_free |= matches!(self.target, Target::Child(child) if child == process.0);
    }

    /// Returns whether it has ended.
    pub(super) fn reap_child(&self, exit: &mut Option<Exit>) -> io::Result<bool> {
        *exit = Tracee(self.target.pid()).reap()?;
        Ok(exit.is_some())
    }
}
