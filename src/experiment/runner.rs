//! Builds and records a plan's variants in turn, round after round, so that a drift of the machine hits all alike.

use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::Signal;

use super::batch_job::BatchJob;
use super::binaries::{self, Binaries, NamedFiles};
use super::binding::Binding;
use super::plan::Plan;
use super::variant::Variant;
use super::{resume, run_check};
use crate::machine::Machine;
use crate::process::{Exit, LaunchError, Program, Signals, Suspended};
use crate::report::counted;
use crate::session::{self, Event, InputFiles, Profiler, Progress, Published, StandardInput, mpi};
use crate::store::{RunDirectory, SetWriter};

const UNBOUND: &str = "Threads are not bound: the program starts threads or processes other than OpenMP's, and \
    OpenMP's binding put them all on one core.";

pub struct Finished {
    /// `None` if it has no finished run.
    pub set: Option<SetWriter>,
    /// 128 + N if signal N stopped the plan, else that of the first build or run that failed.
    pub status: u8,
}

/// Call it before any other thread exists.
pub fn execute(plan: &Plan, progress: Progress) -> anyhow::Result<Finished> {
    plan.check()?;
    if let Some(first) = plan.variants.first().filter(|_| plan.sampling.count) {
        session::refuse_count_under_launcher(&first.program, plan.destination.output.as_deref())?;
        progress.send(Event::RunsTwice);
    }
    plan.variants.iter().try_for_each(|variant| mpi::refuse_repeats(&variant.program))?;
    let signals = Signals::hold().context("cannot take over signals")?;
    let machine = Machine::describe();
    let runs = plan.variants.len() * plan.repeats * (1 + usize::from(plan.sampling.count));
    let input = StandardInput::for_runs(runs, plan.variants.iter().map(|variant| &variant.program))?;
    let set = resume::open(plan, &machine, progress)?;
    let mut runner =
        Runner { plan, progress, set, signals, machine, input, built: None, status: 0, began: Instant::now(), done: 0 };

    // Earlier results are all checked before any is added, so that no report ever has runs of two sources.
    let checks = (0..plan.variants.len()).map(|index| (index, None));
    let turns = (1..=plan.repeats).flat_map(|round| (0..plan.variants.len()).map(move |index| (index, Some(round))));
    for (index, round) in checks.chain(turns) {
        if runner.signals.stop_request().is_some() {
            break;
        }
        let outcome = match round {
            None => runner.check_earlier_runs(index),
            Some(round) => runner.take_turn(index, round),
        };
        match outcome {
            // The signal did that, not the variant.
            Err(Stop::Variant { .. }) if runner.signals.stop_request().is_some() => break,
            Err(Stop::Variant { reason, status }) => runner.fail(index, reason, status),
            Err(Stop::Plan(error)) => return Err(error),
            Ok(()) => {}
        }
    }
    runner.finish()
}

struct Runner<'a> {
    plan: &'a Plan,
    progress: Progress<'a>,
    set: SetWriter,
    signals: Signals,
    machine: Machine,
    input: StandardInput,
    /// The build that ran last, if it succeeded.
    built: Option<String>,
    status: u8,
    began: Instant,
    /// Runs since then.
    done: u32,
}

enum Stop {
    Variant {
        reason: String,
        status: u8,
    },
    /// What the other variants would meet too, as a full disk.
    Plan(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.downcast_ref().and_then(LaunchError::shell_status) {
            Some(status) => Self::Variant { reason: error.to_string(), status },
            None => Self::Plan(error),
        }
    }
}

/// What the runner needs to know of a profile.
#[derive(Default)]
struct RunFacts {
    summary: String,
    binaries: Binaries,
    crowded: bool,
    missing_ranks: Option<String>,
}

impl Runner<'_> {
    /// A variant's definition may be the same as before, and its source not. Only a build tells.
    fn check_earlier_runs(&mut self, index: usize) -> Result<(), Stop> {
        let (variant, kept) = (&self.plan.variants[index], self.set.manifest.variants[index].finished);
        if kept == 0 {
            return Ok(());
        }
        let built =
            self.build(variant, |runner, step| runner.progress.step(&format!("{step}, to check its earlier runs")));
        let changed = binaries::changed_on_disk(&self.set.manifest.variants[index].binaries).cloned();
        match (&built, changed) {
            (Ok(()), None) => {
                self.progress.step(&format!("{}: keeping {} from before.", variant.name, counted(kept, "run")))
            }
            (Ok(()), Some(path)) => {
                self.progress.step(&format!("{path} has changed: the earlier runs of {} are set aside.", variant.name));
                resume::set_aside(&mut self.set.manifest, index, false);
            }
            (Err(_), _) => resume::set_aside(&mut self.set.manifest, index, true),
        }
        built
    }

    fn take_turn(&mut self, index: usize, round: usize) -> Result<(), Stop> {
        let variant = &self.plan.variants[index];
        while self.set.manifest.variants[index].failure.is_none() && self.set.manifest.variants[index].finished < round
        {
            self.build(variant, Self::announce)?;
            self.record(index)?;
        }
        Ok(())
    }

    /// Again whenever another build has run since: it may have written to the same paths.
    fn build(&mut self, variant: &Variant, announce: fn(&Self, &str)) -> Result<(), Stop> {
        let Some(build) = &variant.build else { return Ok(()) };
        let description = resume::describe(build);
        if self.built.as_ref() == Some(&description) {
            return Ok(());
        }
        self.built = None;
        announce(self, &format!("Building {}", variant.name));
        // Standard input and output belong to the program.
        let (input, output) = (File::open("/dev/null")?.into(), std::io::stderr().as_fd().try_clone_to_owned()?);
        let build = Program { input: Some(Arc::new(input)), output: Some(Arc::new(output)), ..build.clone() };
        build.check()?;
        let exit = Suspended::start(&build, self.signals.original_mask())?.release()?.wait(&mut self.signals)?;
        self.check_exit(exit, "its build", "")?;
        self.built = Some(description);
        Ok(())
    }

    fn record(&mut self, index: usize) -> Result<(), Stop> {
        let (variant, stored) = (&self.plan.variants[index], &self.set.manifest.variants[index]);
        let (repeat, repeats) = (stored.finished + 1, self.plan.repeats);
        let binding = if stored.unbound { Binding::None } else { Binding::of(variant, &self.machine) };
        let of_repeats = if repeats > 1 { format!(", repeat {repeat} of {repeats}") } else { String::new() };
        self.announce(&format!("Running {}{of_repeats}", variant.name));
        if let Some(job) = &variant.job {
            return self.submit(index, job);
        }

        variant.program.check()?;
        let mut program = Program { input: self.input.rewound()?, ..variant.program.clone() };
        program.environment.extend(binding.environment());
        let claim = self.set.claim_next(index)?;
        let path = claim.path().to_owned();
        let kept_in = format!(" (that run is in {})", path.display());
        let inputs = if self.plan.sampling.count { InputFiles::of(&program) } else { InputFiles::default() };
        let mut facts = RunFacts::default();
        let named_files = self.plan.resumes.then(|| NamedFiles::of(variant));
        let profiler = Profiler { sampling: &self.plan.sampling, progress: self.progress };
        let inspect = |published: &Published| {
            let profile = &published.results.profile;
            facts = RunFacts {
                summary: run_check::summary(profile),
                binaries: binaries::of(&profile.run.recording),
                crowded: binding.crowded_one_place(profile),
                missing_ranks: variant.ranks().and_then(|ranks| run_check::missing_ranks(profile, ranks)),
            };
        };
        let outcome = session::record(profiler, &program, &variant.name, &claim, &mut self.signals, inspect)?;
        if let Some(fault) = outcome.faults.into_iter().next() {
            if fault.is::<mpi::NoRanks>() {
                self.check_exit(outcome.exit, "the launcher", "")?;
                return Err(Stop::Variant { reason: fault.to_string(), status: 1 });
            }
            return Err(Stop::Plan(fault));
        }
        self.input.check()?;
        self.check_exit(outcome.exit, "the program", &kept_in)?;
        if let Some(reason) = facts.missing_ranks {
            return Err(Stop::Variant { reason: reason + &kept_in, status: 1 });
        }
        facts.binaries.extend(named_files.into_iter().flat_map(NamedFiles::unchanged));
        self.done += 1;
        if facts.crowded && repeat == 1 {
            self.give_up_binding();
            return Ok(());
        }
        self.progress.step(&format!("      {}", facts.summary));
        if self.plan.sampling.count {
            self.count(index, &path, program, &inputs)?;
        }
        self.keep(index, facts.binaries)
    }

    /// Adds the run that has just ended to its variant.
    fn keep(&mut self, index: usize, binaries: Binaries) -> Result<(), Stop> {
        let stored = &mut self.set.manifest.variants[index];
        if stored.finished == 0 {
            stored.binaries = binaries;
        } else if let Some(path) = binaries::conflict(&stored.binaries, &binaries) {
            stored.notes.insert(format!("The repeats of {} ran different builds of {path}.", stored.name));
        }
        stored.finished += 1;
        Ok(self.set.save()?)
    }

    /// The counting run is a second job.
    fn submit(&mut self, index: usize, job: &BatchJob) -> Result<(), Stop> {
        let path = self.set.claim_next(index)?.path().to_owned();
        let exit = self.run_job(index, job, &path, false)?;
        let hint = if path.exists() { format!(" (its run is in {})", path.display()) } else { String::new() };
        self.check_exit(exit, "the job", &hint)?;
        let (summary, binaries) = run_check::finished_run(&path, self.plan.variants[index].ranks())?
            .map_err(|(reason, status)| Stop::Variant { reason, status })?;
        self.progress.step(&format!("      {summary}"));
        self.done += 1;
        if self.plan.sampling.count {
            self.progress.step("      counting");
            let exit = self.run_job(index, job, &path, true)?;
            if self.signals.stop_request().is_some() {
                return self.check_exit(exit, "the job", "");
            } else if RunDirectory::open(&path)?.0.counts()?.is_none() {
                let stored = &mut self.set.manifest.variants[index];
                stored.notes.insert(format!("A run of {} has no counts: the job's output says why.", stored.name));
            }
        }
        self.keep(index, binaries)
    }

    fn run_job(&mut self, index: usize, job: &BatchJob, run: &Path, counts: bool) -> Result<Exit, Stop> {
        let program = Program { input: self.input.rewound()?, ..self.plan.variants[index].program.clone() };
        let exit = job.run(&job.script_for(run, counts)?, program, self.set.directory.path(), &mut self.signals)?;
        if self.signals.stop_request().is_some() {
            self.progress.step("A job that a scheduler has taken goes on until it is cancelled there.");
        }
        Ok(self.input.check().map(|()| exit)?)
    }

    /// A run without counts still has its times, so only an interruption gives it up.
    fn count(&mut self, index: usize, path: &Path, program: Program, inputs: &InputFiles) -> Result<(), Stop> {
        self.progress.step("      counting");
        let program = Program { input: self.input.rewound()?, ..program };
        if let Err(cause) = session::add_counts(
            path,
            &program,
            inputs,
            self.plan.sampling.explain,
            &mut self.signals,
            self.progress,
            |_| {},
        ) {
            let stored = &mut self.set.manifest.variants[index];
            let reason = format!("A run of {} has no counts: {cause:#}.", stored.name);
            if self.signals.stop_request().is_some() {
                return Err(Stop::Variant { reason, status: 1 });
            }
            self.progress.step(&format!("      {reason}"));
            stored.notes.insert(reason);
        }
        Ok(self.input.check()?)
    }

    /// A program that ends early and in good order when it is told to has not made a whole run either.
    fn check_exit(&mut self, exit: Exit, what: &str, hint: &str) -> Result<(), Stop> {
        if exit.status.success() && self.signals.stop_request().is_none() {
            return Ok(());
        }
        let how = match exit.status.signal().and_then(|number| Signal::try_from(number).ok()) {
            Some(signal) => format!("was killed by {signal}"),
            None => format!("exited with status {}", exit.shell_status()),
        };
        Err(Stop::Variant { reason: format!("{what} {how}{hint}"), status: exit.shell_status() })
    }

    /// For every variant that has no run yet: on one core, 64 threads would take 64 times as long to show the same.
    fn give_up_binding(&mut self) {
        self.progress.step(&format!("{UNBOUND} Running it again."));
        for stored in self.set.manifest.variants.iter_mut().filter(|stored| stored.finished == 0) {
            stored.unbound = true;
            stored.notes.insert(UNBOUND.to_owned());
        }
    }

    fn fail(&mut self, index: usize, reason: String, status: u8) {
        let stored = &mut self.set.manifest.variants[index];
        self.progress.step(&format!("      {} failed: {reason}", stored.name));
        stored.failure = Some(reason);
        if self.status == 0 {
            self.status = status;
        }
    }

    fn announce(&self, step: &str) {
        let (variants, repeats) = (&self.set.manifest.variants, self.plan.repeats);
        let to_do = variants.iter().filter(|stored| stored.failure.is_none());
        let left: usize = to_do.map(|stored| repeats.saturating_sub(stored.finished)).sum();
        let all = variants.len() * repeats;
        // Variants may differ a hundredfold, so there is no estimate until each has run once.
        let pace = (self.done as usize >= variants.len()).then(|| self.began.elapsed() / self.done);
        let time_left = pace.map(|pace| Duration::from_secs(pace.as_millis() as u64 * left as u64 / 1000));
        let time_left = time_left.filter(|time| time.as_secs() >= 5).map(humantime::format_duration);
        let time_left = time_left.map(|time| format!(" (about {time} left)")).unwrap_or_default();
        self.progress.step(&format!("[{}/{all}] {step}{time_left}", all.min(all - left + 1)));
    }

    fn finish(mut self) -> anyhow::Result<Finished> {
        let stop = self.signals.stop_request();
        if let Some(signal) = stop {
            let next = if self.plan.resumes { " The same command carries on from here." } else { "" };
            self.progress.step(&format!("Stopped by {signal}.{next}"));
        }
        self.set.finish(stop.is_some())?;
        let has_results = self.set.manifest.variants.iter().any(|stored| stored.finished > 0);
        if !has_results {
            self.progress.step("No run has finished, so there is no report.");
        }
        Ok(Finished {
            set: has_results.then_some(self.set),
            status: stop.map_or(self.status, |signal| 128 + signal as u8),
        })
    }
}
