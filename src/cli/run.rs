//! `loopscope run`.

use anyhow::Context;
use console::Term;

use super::arguments::RunArguments;
use super::output;
use super::plan::{Counts, Plan, Variant};
use super::recorder::{self, Recorder};
use crate::process::{Program, Signals};
use crate::report::text;

/// Returns the program's exit status, even if its profile could not be kept.
pub fn run(arguments: &RunArguments) -> anyhow::Result<u8> {
    let program = Program::of(&arguments.command);
    let name = arguments.name.clone().unwrap_or_else(|| program.name());
    if let Some(repeats) = arguments.repeat {
        let variants = vec![Variant::scaled(name.clone(), program, Counts::default())];
        let RunArguments { destination, sampling, .. } = arguments;
        return Plan { name, variants, repeats, weak: false, resumes: false, destination, sampling }.carry_out(false);
    }

    let mut signals = Signals::hold().context("cannot take over signals")?;
    let claim = recorder::claim(&arguments.destination, &name)?;
    let recorder = Recorder(&arguments.sampling);
    let outcome = recorder.record(&program, &name, claim, &mut signals, |profile, page| {
        output::tell(&text::summary(profile, page, output::terminal(Some(Term::stderr()))));
    })?;
    outcome.faults.iter().for_each(output::complain);
    Ok(outcome.exit.shell_status())
}
