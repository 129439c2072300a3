//! `loopscope run`.

use anyhow::Context;
use console::Term;

use super::arguments::RunArguments;
use super::output;
use super::recorder::{self, Recorder};
use crate::process::{Program, Signals};
use crate::report::text;

/// Returns the program's exit status, even if its profile could not be kept.
pub fn run(arguments: &RunArguments) -> anyhow::Result<u8> {
    let program = Program::of(&arguments.command);
    let name = arguments.name.clone().unwrap_or_else(|| program.name());

    let mut signals = Signals::hold().context("cannot take over signals")?;
    let claim = recorder::claim(&arguments.destination, &name)?;
    let recorder = Recorder { rate_hz: arguments.rate, analysis: &arguments.analysis };
    let outcome = recorder.record(&program, &name, claim, &mut signals, |profile, page| {
        output::tell(&text::summary(profile, page, output::terminal(Some(Term::stderr()))));
    })?;
    outcome.faults.iter().for_each(output::complain);
    Ok(outcome.exit.shell_status())
}
