//! What a session tells its caller while it works, and the debug log of its stages.

use std::time::Instant;

/// A line may hold a user's text, and has no line break at its end.
pub enum Event<'a> {
    Note(&'a str),
    Warning(&'a str),
    /// A failure that the work goes on after.
    Error(&'a anyhow::Error),
    /// A line of an experiment's progress, as "[2/6] Running gcc".
    Step(&'a str),
    /// The program is about to be timed and then counted.
    RunsTwice,
    /// What the process that recorded this rank has to say, as its caller formatted it.
    FromNodeRecorder(&'a str),
    /// Work has begun that the user waits for. It lasts until its `Idle`, and may have more such work inside it.
    Busy(&'static str),
    /// How far the innermost such work is.
    Advanced(&'a str),
    Idle,
}

/// The caller's callback. Any thread may call it.
#[derive(Clone, Copy)]
pub struct Progress<'a>(pub &'a (dyn Fn(Event) + Sync));

impl<'a> Progress<'a> {
    pub fn send(self, event: Event) {
        (self.0)(event);
    }

    pub fn note(self, line: &str) {
        self.send(Event::Note(line));
    }

    pub fn warn(self, line: &str) {
        self.send(Event::Warning(line));
    }

    pub fn error(self, error: &anyhow::Error) {
        self.send(Event::Error(error));
    }

    pub fn step(self, line: &str) {
        self.send(Event::Step(line));
    }

    /// Until the result is dropped.
    pub fn busy(self, message: &'static str) -> Busy<'a> {
        self.send(Event::Busy(message));
        Busy(self)
    }
}

#[must_use]
pub struct Busy<'a>(Progress<'a>);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.send(Event::Idle);
    }
}

/// Does `work`, and logs its time. The name is a literal, so that no command or variable, and no secret, is logged.
pub fn stage<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let result = work();
    log::debug!("{name}: {:.3} s", began.elapsed().as_secs_f64());
    result
}
