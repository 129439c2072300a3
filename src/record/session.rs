//! One recording, from the program's start to its exit.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};

use super::environment;
use super::event::Event;
use super::marks::MarkFile;
use super::modules::OpenFiles;
use super::perf::PerfError;
use super::ptrace::Target;
use super::recorder::{Output, Recorder, monotonic_ns};
use super::sampler::{Attached, Request, Sampler};
use super::tracker::Tracker;
use crate::machine::Machine;
use crate::process::{self, Exit, Job, Program, Running, Signals, Suspended};
use crate::store::{Ending, EventWriter, Host, StoreError};

enum Subject {
    Child(Running),
    /// With the longest time to sample it for.
    Job(Box<Job>, Duration),
}

pub struct Session {
    subject: Subject,
    sampler: Box<dyn Sampler>,
    past: Vec<Event>,
    refusal: Option<PerfError>,
    host: Host,
    origin_ns: u64,
    marks: Option<MarkFile>,
}

pub struct Recorded {
    pub exit: Exit,
    pub files: OpenFiles,
    /// What stopped the recording, though not the program.
    pub failure: Option<StoreError>,
    /// Kept until the report is written, so that nobody takes the run for an abandoned one.
    pub writer: Option<EventWriter>,
}

impl Session {
    pub fn start(program: &Program, request: Request, signals: &Signals) -> anyhow::Result<Self> {
        let child = Suspended::start(program, signals.original_mask())?;
        let target = Target::Child(child.pid());
        Self::begin(target, request, environment::kept(program), || Ok(Subject::Child(child.release()?)))
    }

    /// It ends with the job, at a signal, or after `duration`.
    pub fn attach(job: Job, request: Request, duration: Option<Duration>) -> anyhow::Result<Self> {
        process::raise_descriptor_limit()?;
        let environment = environment::kept_of(job.variables.iter().cloned(), |_| false);
        Self::begin(Target::Job(job.pid), request, environment, || {
            Ok(Subject::Job(Box::new(job), duration.unwrap_or(Duration::MAX)))
        })
    }

    fn begin(
        target: Target,
        request: Request,
        environment: BTreeMap<String, String>,
        release: impl FnOnce() -> anyhow::Result<Subject>,
    ) -> anyhow::Result<Self> {
        let mut host = Host {
            machine: Machine::describe(),
            environment,
            rate_hz: request.rate_hz,
            looks: true,
            ..Host::default()
        };
        // Before the sampler, which on a large node would take its descriptor.
        let marks = MarkFile::open();
        let Attached { sampler, past, refusal } = request.attach(target)?;
        sampler.describe(&mut host);
        host.started_ns = super::calendar_ns();
        let origin_ns = monotonic_ns()?;
        Ok(Self { subject: release()?, sampler, past, refusal, host, origin_ns, marks })
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Why perf events are not used, and what would allow them.
    pub fn refusal(&self) -> Option<&PerfError> {
        self.refusal.as_ref()
    }

    /// For a rank that records itself, with its host's clock offset and that offset's error.
    pub fn set_rank(&mut self, rank: u32, clock: Option<(i64, u64)>) {
        self.host.rank = Some(rank);
        self.host.set_clock(clock);
    }

    /// Returns when the program has ended, whether or not there is anywhere to write.
    pub fn record(
        mut self,
        writer: Result<EventWriter, StoreError>,
        signals: &mut Signals,
    ) -> anyhow::Result<Recorded> {
        let output = Output::new(writer, self.marks.take().zip(Some(self.origin_ns)));
        let (tracker, past) = (Tracker::new(&self.host, self.origin_ns), std::mem::take(&mut self.past));
        let (mut recorder, mut hung_up) = (Recorder::new(tracker, output, self.origin_ns, past), false);
        let exit = loop {
            if let Some(exit) = self.exit(signals)? {
                break exit;
            }
            let due_in_ms = recorder.round(&mut *self.sampler)?;
            hung_up |= self.sleep(signals, monotonic_ns()? - self.origin_ns, due_in_ms, hung_up)?;
            if let Subject::Child(program) = &self.subject {
                signals.relay(program.pid());
            }
        };
        let (pid, ending) = match &self.subject {
            Subject::Child(program) => {
                let (exit_code, signal) = (exit.status.code(), exit.status.signal());
                (
                    program.pid(),
                    Ending { exit_code, signal, cpu_ns: exit.cpu_time.as_nanos() as u64, ..Ending::default() },
                )
            }
            Subject::Job(job, _) => (job.pid, Ending::default()),
        };
        let (output, files) = recorder.finish(&mut *self.sampler, [pid.as_raw() as u32].into_iter(), Some(ending))?;
        Ok(Recorded { exit, files, failure: output.failure, writer: output.writer })
    }

    /// `None` while the recording goes on. A job counts as a success.
    fn exit(&mut self, signals: &mut Signals) -> anyhow::Result<Option<Exit>> {
        match &self.subject {
            Subject::Child(program) => self.sampler.try_wait(program).context("cannot wait for the program"),
            Subject::Job(job, duration) => {
                let age = Duration::from_nanos(monotonic_ns()? - self.origin_ns);
                if age < *duration && !job.has_ended() && signals.stop_request().is_none() {
                    return Ok(None);
                }
                self.sampler.stop();
                Ok(Some(Exit { status: ExitStatus::default(), cpu_time: Duration::ZERO }))
            }
        }
    }

    /// Until a signal comes, a ring fills or it is time to look at the threads or at new mappings. Each waking takes a CPU from the
    /// program, so they grow rare once it has loaded its libraries. Returns whether the events have hung up, as they
    /// do when no thread is left to sample; they are then always ready, and must not be polled again.
    fn sleep(&self, signals: &Signals, age_ns: u64, next_look_ms: u64, hung_up: bool) -> anyhow::Result<bool> {
        let rings = self.sampler.descriptors().into_iter().filter(|_| !hung_up);
        let (signals, most_ms) =
            if self.sampler.is_signalled_often() { (None, 50) } else { (Some(signals.as_fd()), 200) };
        let mut watched: Vec<PollFd> =
            rings.chain(signals).map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let left_ms = match &self.subject {
            // A job's end sends us no signal.
            Subject::Job(_, duration) => {
                duration.saturating_sub(Duration::from_nanos(age_ns)).as_millis().min(50) as u64 + 1
            }
            Subject::Child(_) => u64::MAX,
        };
        match poll(&mut watched, (age_ns / 2_000_000).clamp(8, most_ms).min(left_ms).min(next_look_ms) as u16) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(cause) => return Err(cause).context("cannot wait for samples"),
        }
        Ok(watched.iter().any(|polled| polled.revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))))
    }
}
