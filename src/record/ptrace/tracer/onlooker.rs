//! A recording of a program that another tracer follows. This one never stops or resumes a thread itself.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use nix::unistd::Pid;

use super::Tracer;
use crate::machine::Machine;
use crate::process::{Event as Stop, Exit, Onlooker, Program, Tracee};
use crate::record::ptrace::Target;
use crate::record::recorder::{Output, monotonic_ns};
use crate::record::sampler::Request;
use crate::record::session::Recorded;
use crate::record::tracker::Tracker;
use crate::record::{calendar_ns, environment};
use crate::store::{Claim, Ending, Host};

const RATE_HZ: u32 = 1000;

pub struct OnlookingSession {
    tracer: Tracer,
    tracker: Tracker,
    output: Output,
}

impl OnlookingSession {
    /// Just before the program starts, into a prepared folder.
    pub fn begin(program: &Program, claim: &Claim) -> io::Result<Self> {
        let request = Request { method: None, rate_hz: RATE_HZ, stack_rate_hz: 0, instructions: false, misses: false };
        let host = Host {
            machine: Machine::describe(),
            environment: environment::kept(program),
            rate_hz: RATE_HZ,
            sampler: "ptrace".to_owned(),
            kernel_sampled: true,
            no_stacks: Some("it is a trial of tune".to_owned()),
            started_ns: calendar_ns(),
            ..Host::default()
        };
        let tracer = Tracer { is_onlooker: true, ..Tracer::new(Target::Child(Pid::this()), request) };
        Ok(Self {
            tracer,
            output: Output::new(claim.begin(&host), None),
            tracker: Tracker::new(&host, monotonic_ns()?),
        })
    }

    pub fn finish(mut self, exit: Exit) -> io::Result<Recorded> {
        self.tracker.observe_until(&mut self.tracer.events, monotonic_ns()?);
        let ending = Ending { exit_code: exit.status.code(), signal: exit.status.signal(), ..Ending::default() };
        let (chunks, files) = self.tracker.finish_all(std::iter::empty(), Some(ending));
        self.output.write(chunks, 0);
        Ok(Recorded { exit, files, failure: self.output.failure, writer: self.output.writer })
    }
}

impl Onlooker for OnlookingSession {
    fn poll(&mut self, interrupt: &mut dyn FnMut(Tracee) -> bool) -> io::Result<Duration> {
        let tracer = &mut self.tracer;
        tracer.now_ns = monotonic_ns()?;
        if tracer.now_ns >= tracer.pace.due_ns {
            self.tracker.observe_until(&mut tracer.events, tracer.now_ns);
            self.output.write(self.tracker.take_chunks(), 0);
            tracer.stop_running_threads(&mut |_, tracee| interrupt(tracee));
        }
        Ok(Duration::from_nanos(tracer.pace.due_ns.saturating_sub(tracer.now_ns)))
    }

    fn sees(&mut self, tracee: Tracee, stop: Stop) -> io::Result<()> {
        let tracer = &mut self.tracer;
        tracer.now_ns = monotonic_ns()?;
        match stop {
            Stop::Executed => tracer.executed(tracee),
            Stop::Ending => tracer.remove(tracee),
            Stop::Ended(_) => {
                tracer.remove(tracee);
                tracer.code.remove(&tracee.0);
            }
            _ if !tracer.code.is_empty() && !tracer.threads.contains_key(&tracee) => tracer.add_new(tracee, None),
            _ => {}
        }
        if let Some(round) = tracer.take_request(tracee).filter(|_| stop == Stop::Paused)
            && let Ok(registers) = tracee.registers()
        {
            tracer.sample(tracee, &registers, round);
        }
        Ok(())
    }
}
