//! Pausing, closing and reopening the events of context switches.
//!
//! From one thread of the program to another, the kernel hands its running timers on if both threads' events are copies
//! of the same ones. Otherwise it restarts them, which costs more than all else. Closing an event ends that likeness
//! for the thread on which it was opened, and so does opening one.

use std::collections::BTreeSet;
use std::io;

use nix::unistd::Pid;

use super::job::living_threads;
use super::{PerfSampler, system};
use crate::process::Suspended;
use crate::record::event::{Event, EventKind};

impl PerfSampler {
    /// Has a copy of the child run the program, so that no event was opened on any of its threads. The events start now:
    /// one that `exec` starts counts as opened there.
    pub fn pass_to_successor(&mut self, child: &mut Suspended) -> io::Result<()> {
        if child.hand_over()? {
            system::enable_all()?;
            (self.is_inherited, self.awaits_exec) = (true, true);
        }
        Ok(())
    }

    pub fn record_switches(&self, is_on: bool) {
        self.buffers.iter().flat_map(|buffer| &buffer.switches).for_each(|event| system::set_enabled(event, is_on));
    }

    /// Returns whether it did. It does not where that would make the threads' events differ.
    pub fn close_switches(&mut self) -> bool {
        if self.is_inherited {
            self.buffers.iter_mut().for_each(|buffer| buffer.switches.clear());
        }
        self.is_inherited
    }

    /// On each thread of these processes and their descendants, or after an error on none.
    pub fn reopen_switches(&mut self, processes: &[Pid]) -> io::Result<()> {
        self.is_inherited = false;
        let mut opened = BTreeSet::new();
        // The second time for threads that began meanwhile.
        let reopened = (0..2).try_for_each(|_| {
            let threads = processes.iter().flat_map(|&process| living_threads(process));
            let new = Vec::from_iter(threads.map(|(_, thread)| thread).filter(|&thread| opened.insert(thread)));
            new.into_iter().try_for_each(|thread| self.open_switches(thread))
        });
        match reopened {
            Ok(()) => self.record_switches(true),
            Err(_) => self.buffers.iter_mut().for_each(|buffer| buffer.switches.clear()),
        }
        reopened
    }

    fn open_switches(&mut self, thread: Pid) -> io::Result<()> {
        for buffer in &mut self.buffers {
            match system::open_switches(thread, buffer.cpu, &buffer.event, self.features) {
                Ok(event) => buffer.switches.push(event),
                // It has ended, or is a set-uid helper, which is not sampled either.
                Err(cause) if matches!(cause.raw_os_error(), Some(libc::ESRCH | libc::EACCES)) => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(())
    }
}

/// A thread that began while the events were reopened may have two, and then tells of each switch twice.
pub fn repeats(event: &Event, previous: Option<&Event>) -> bool {
    matches!(event.kind, EventKind::SwitchOut { .. })
        && previous.is_some_and(|previous| (previous.tid, &previous.kind) == (event.tid, &event.kind))
}
