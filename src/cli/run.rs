//! `loopscope run`.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::{Context, bail};
use console::Term;

use super::arguments::RunArguments;
use super::input::Input;
use super::plan::{Counts, Plan, Variant};
use super::recorder::{self, Outcome, Recorder};
use super::{count, mpi, output};
use crate::advise::Advice;
use crate::process::{Program, Signals};
use crate::profile::Profile;
use crate::report::text;

/// Returns the timed run's exit status, even if its profile could not be kept.
pub fn run(arguments: &RunArguments) -> anyhow::Result<u8> {
    arguments.sampling.analysis.check()?;
    if let Some(pid) = arguments.pid {
        return super::attach::attach(arguments, pid);
    }
    let mut program = Program::of(&arguments.command);
    let name = arguments.name.clone().unwrap_or_else(|| mpi::name_of(&program));
    let counts = arguments.sampling.count;
    if counts {
        count::refuse_under_launcher(&program, arguments.destination.output.as_deref())?;
    }
    if let Some(repeats) = arguments.repeat {
        let variants = vec![Variant::scaled(name.clone(), program, Counts::default())];
        let RunArguments { destination, sampling, .. } = arguments;
        return Plan { name, variants, repeats, weak: false, resumes: false, destination, sampling }.carry_out(false);
    }

    if let Some(member) = mpi::membership(&program) {
        return mpi::run_under(arguments, &member, program, &name);
    }

    let mut signals = Signals::hold().context("cannot take over signals")?;
    let mut input = Input::for_runs(1 + usize::from(counts))?;
    let claim = recorder::claim(&arguments.destination, &name)?;
    let path = claim.path().to_owned();
    if counts {
        count::announce();
    }
    program.input = input.rewound()?;
    let mut summary = String::new();
    let mut summarise = |profile: &Profile, advice: &Advice, page: Option<&Path>| {
        summary = text::summary(profile, advice, page, output::terminal(Some(Term::stderr())));
    };
    let mut outcome = Recorder(&arguments.sampling).record(&program, &name, claim, &mut signals, &mut summarise)?;
    if counts {
        let counted = check_repeatable(&outcome, &input, &mut signals).and_then(|()| {
            output::note("loopscope: counting");
            program.input = input.rewound()?;
            count::add_counts(&path, &program, &mut signals, &mut summarise)
        });
        outcome.faults.extend(counted.context("the run has no counts").err());
    }
    output::tell(&summary);
    outcome.faults.iter().for_each(output::complain);
    Ok(outcome.exit.shell_status())
}

fn check_repeatable(timed: &Outcome, input: &Input, signals: &mut Signals) -> anyhow::Result<()> {
    if signals.stop_request().is_some() || timed.exit.status.signal().is_some() {
        bail!("the timed run was interrupted");
    } else if !timed.faults.is_empty() {
        bail!("the timed run was not stored whole");
    }
    input.check()
}
