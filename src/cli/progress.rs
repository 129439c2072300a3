//! Shows a session's progress on standard error, and there too the debug log.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};

use super::output;
use crate::session::{Event, Progress};

pub const PROGRESS: Progress = Progress(&show);

/// The innermost is last.
static SPINNERS: Mutex<Vec<ProgressBar>> = Mutex::new(Vec::new());

fn show(event: Event) {
    let spinners = || SPINNERS.lock().unwrap_or_else(PoisonError::into_inner);
    match event {
        Event::Note(line) => output::note(&format!("loopscope: {line}")),
        Event::Warning(line) => output::warn(line),
        Event::Error(error) => output::complain(error),
        Event::Step(line) => output::note(line),
        Event::RunsTwice => announce_two_runs(),
        Event::FromNodeRecorder(text) => output::tell(text),
        Event::Busy(message) => spinners().push(spinner(message)),
        Event::Advanced(message) => spinners().last().into_iter().for_each(|bar| bar.set_message(message.to_owned())),
        Event::Idle => drop(spinners().pop()),
    }
}

fn announce_two_runs() {
    output::note("loopscope: the program runs twice, timed and then counted. Files stay as the timed run leaves them");
    if io::stdin().is_terminal() {
        output::note("loopscope: if it reads from the terminal, type the same for both runs");
    }
}

/// Shows on a terminal only, and vanishes when dropped.
fn spinner(message: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(message).with_finish(ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

/// `LOOPSCOPE_LOG` is a level, as `debug`. Libraries never log: their lines could hold a URL with a password.
pub fn start_log() {
    let Some(level) = std::env::var("LOOPSCOPE_LOG").ok().and_then(|level| level.trim().parse().ok()) else { return };
    env_logger::Builder::new()
        .filter_module(env!("CARGO_CRATE_NAME"), level)
        .format(|line, record| writeln!(line, "loopscope[{}]: {}", std::process::id(), record.args()))
        .init();
}
