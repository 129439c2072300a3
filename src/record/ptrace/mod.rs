//! Sampling by ptrace, for machines that refuse perf events. `docs/samplers.md` says what it costs and changes.
//!
//! The tracing has a thread of its own, so that a slow disk never keeps the program stopped.

mod pace;
mod thread;
mod tracer;

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::JoinHandle;

use nix::unistd::Pid;

use super::event::Event;
use super::sampler::{Request, Sampler};
use crate::machine;
use crate::process::{self, Exit, Running};
use crate::store::{Host, PAGE_FAULTS};
pub use tracer::OnlookingSession;
use tracer::Tracer;

#[derive(Debug, thiserror::Error)]
pub enum PtraceError {
    #[error("ptrace is refused, since process {0} traces the program already, as a debugger does")]
    Traced(Pid),
    #[error(
        "ptrace is refused: kernel.yama.ptrace_scope is {0}. \
         An administrator can allow it with: sysctl kernel.yama.ptrace_scope={1}"
    )]
    Yama(i32, i32),
    #[error("ptrace is refused: {0}. In a container, allow the ptrace system call (for Docker: --cap-add SYS_PTRACE)")]
    Refused(io::Error),
    #[error("sampling by ptrace needs a /proc of this PID namespace (for unshare: --mount-proc)")]
    ForeignProc,
    #[error("on this architecture, sampling by ptrace needs Linux 5.3, or it would cut system calls short")]
    OldKernel,
    #[error("cannot sample by ptrace: {0}")]
    Other(#[from] io::Error),
}

/// What is sampled.
#[derive(Clone, Copy)]
pub enum Target {
    /// Ours, and from its `exec` on.
    Child(Pid),
    /// A process that runs already, with its descendants.
    Job(Pid),
}

impl Target {
    pub fn pid(self) -> Pid {
        let (Self::Child(pid) | Self::Job(pid)) = self;
        pid
    }
}

/// What the two threads share.
#[derive(Default)]
struct Mailbox {
    events: Mutex<Vec<Event>>,
    should_stop: AtomicBool,
}

pub struct PtraceSampler {
    mailbox: Arc<Mailbox>,
    tracer: Option<JoinHandle<io::Result<Option<Exit>>>>,
    /// Hangs up when the tracer has finished.
    finished: PipeReader,
    request: Request,
}

impl PtraceSampler {
    /// SIGCHLD must be blocked in every thread.
    pub fn attach(target: Target, request: Request) -> Result<Self, PtraceError> {
        if !process::proc_is_ours() {
            return Err(PtraceError::ForeignProc);
        }
        if !process::kernel_tells_arguments() {
            return Err(PtraceError::OldKernel);
        }
        let mailbox = Arc::new(Mailbox::default());
        let (theirs, (finished, working), (tell, told)) = (Arc::clone(&mailbox), io::pipe()?, mpsc::channel());
        // When the thread ends, the kernel lets go of all that it traces, without waking any of it.
        let tracer = std::thread::Builder::new().name("tracer".to_owned()).spawn(move || {
            let _working = working;
            let mut tracer = Tracer::new(target, request);
            let seized = tracer.seize();
            let is_refused = seized.is_err();
            let _ = tell.send(seized);
            if is_refused { Ok(None) } else { tracer.run(&theirs) }
        })?;
        told.recv().map_err(io::Error::other)?.map_err(|cause| explain(cause, target))?;
        Ok(Self { mailbox, tracer: Some(tracer), finished, request })
    }

    fn join(&mut self) -> io::Result<Option<Exit>> {
        let joined = self.tracer.take().map_or(Ok(Ok(None)), JoinHandle::join);
        joined.map_err(|_| io::Error::other("the tracer failed"))?
    }
}

impl Sampler for PtraceSampler {
    fn describe(&self, host: &mut Host) {
        (host.sampler, host.kernel_sampled) = ("ptrace".to_owned(), true);
        host.events.insert(PAGE_FAULTS.to_owned(), 1);
        host.no_stacks = self.request.stack_period_ns().err().map(str::to_owned);
    }

    fn drain(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.mailbox.events.lock().unwrap_or_else(PoisonError::into_inner));
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.finished.as_fd()]
    }

    fn is_signalled_often(&self) -> bool {
        true
    }

    fn try_wait(&mut self, program: &Running) -> io::Result<Option<Exit>> {
        match &self.tracer {
            Some(_) if process::has_hung_up(self.finished.as_fd()) => self.join(),
            Some(_) => Ok(None),
            None => program.try_wait(),
        }
    }

    fn stop(&mut self) {
        self.mailbox.should_stop.store(true, Ordering::Relaxed);
        let _ = self.join();
    }
}

impl Drop for PtraceSampler {
    fn drop(&mut self) {
        self.stop();
    }
}

fn explain(cause: io::Error, target: Target) -> PtraceError {
    let most_scope = if matches!(target, Target::Child(_)) { 1 } else { 0 };
    match (process::relative(target.pid(), "TracerPid:"), machine::ptrace_scope()) {
        _ if !matches!(cause.raw_os_error(), Some(libc::EPERM | libc::EACCES | libc::ENOSYS)) => cause.into(),
        (Some(tracer), _) => PtraceError::Traced(tracer),
        (_, Some(scope)) if scope > most_scope => PtraceError::Yama(scope, most_scope),
        _ => PtraceError::Refused(cause),
    }
}
