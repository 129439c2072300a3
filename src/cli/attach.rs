//! `loopscope run --pid`.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use console::Term;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::arguments::RunArguments;
use super::output;
use super::recorder::{self, Recorder};
use crate::advise::Advice;
use crate::process::{Job, Signals};
use crate::profile::Profile;
use crate::record::Session;
use crate::report::text;

/// The job's exit status is its parent's to know, so ours says only whether the profile was kept.
pub fn attach(arguments: &RunArguments, pid: i32) -> anyhow::Result<u8> {
    let job = Job::find(Pid::from_raw(pid))?;
    let name = arguments.name.clone().unwrap_or_else(|| job.program.name());
    let mut signals = Signals::hold().context("cannot take over signals")?;
    // A suspended tracer would hold up the job at its next signal or thread.
    SigSet::from(Signal::SIGTSTP).thread_block().context("cannot take over signals")?;
    let claim = recorder::claim(&arguments.destination, &name)?;
    let recorder = Recorder(&arguments.sampling);
    let manifest = recorder.manifest(&job.program, &name);
    let session = Session::attach(job, arguments.sampling.request(), arguments.duration)?;
    recorder::explain_sampler(&session);
    output::note(&format!("loopscope: sampling {name} (process {pid}). Ctrl-C ends the profile, and not the job"));
    let summarise = |profile: &Profile, advice: &Advice, page: Option<&Path>| {
        output::tell(&text::summary(profile, advice, page, output::terminal(Some(Term::stderr()))));
    };
    let outcome = recorder.keep(session, manifest, claim, &mut signals, summarise)?;
    outcome.faults.into_iter().next().map_or(Ok(0), Err)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = Duration::try_from_secs_f64(super::arguments::seconds(text)?).ok();
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a time above 0")
}
