//! A thread can have only one tracer, so a sampler of a program that is traced already must work through that tracer.

use std::io;
use std::time::Duration;

use super::{Event, Tracee};

pub trait Onlooker {
    /// Has the tracer stop the threads that are due for a sample; `interrupt` says whether one will stop.
    /// Returns how soon it wants to be called again.
    fn poll(&mut self, interrupt: &mut dyn FnMut(Tracee) -> bool) -> io::Result<Duration>;

    /// Each event, before the tracer acts on it.
    fn sees(&mut self, tracee: Tracee, event: Event) -> io::Result<()>;
}
