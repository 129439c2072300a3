//! A child that waits before its `exec`, so that a sampler can attach before its first instruction.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::stat::Mode;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

use super::{Program, Signals};

/// What this process was started with, and has changed since for its own needs. Every program gets it back: with a
/// raised limit, one that calls `select` could be given a descriptor that does not fit its set.
struct Inheritance {
    descriptors: (rlim_t, rlim_t),
    ignores_children: bool,
}

static INHERITANCE: OnceLock<Inheritance> = OnceLock::new();

static IGNORED_BROKEN_PIPES: AtomicBool = AtomicBool::new(false);

/// The loader calls it before Rust's runtime makes SIGPIPE ignored and opens `/dev/null` on closed standard streams,
/// after which nothing shows how they were. Those that are opened here instead close again at an exec.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn keep_inheritance() {
        IGNORED_BROKEN_PIPES.store(ignore(Signal::SIGPIPE, true).unwrap_or(false), Ordering::Relaxed);
        while let Ok(lowest) = open("/dev/null", OFlag::O_RDWR | OFlag::O_CLOEXEC, Mode::empty())
            && lowest.as_raw_fd() <= libc::STDERR_FILENO
        {
            std::mem::forget(lowest);
        }
    }
    keep_inheritance
};

impl Inheritance {
    /// Sampling needs a descriptor for each CPU and mapped file. And where SIGCHLD is ignored, as some job starters
    /// leave it, the kernel discards the program's exit status.
    fn set_aside() -> io::Result<&'static Self> {
        if let Some(inheritance) = INHERITANCE.get() {
            return Ok(inheritance);
        }
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE)?;
        let _ = setrlimit(Resource::RLIMIT_NOFILE, descriptors.1, descriptors.1);
        let ignores_children = ignore(Signal::SIGCHLD, false)?;
        Ok(INHERITANCE.get_or_init(|| Self { descriptors, ignores_children }))
    }

    fn restore(&self) -> io::Result<()> {
        ignore(Signal::SIGCHLD, self.ignores_children)?;
        Ok(setrlimit(Resource::RLIMIT_NOFILE, self.descriptors.0, self.descriptors.1)?)
    }
}

/// For a process that samples programs which others start.
pub fn raise_descriptor_limit() -> io::Result<()> {
    Inheritance::set_aside().map(drop)
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot run {program}: {reason}")]
    Exec { program: String, reason: String, kind: io::ErrorKind },
    #[error("cannot start a process")]
    Fork(#[from] io::Error),
}

impl LaunchError {
    /// The status that a shell gives for the same failure.
    pub fn shell_status(&self) -> Option<u8> {
        match self {
            Self::Exec { kind: io::ErrorKind::NotFound, .. } => Some(127),
            Self::Exec { .. } => Some(126),
            Self::Fork(_) => None,
        }
    }
}

/// Dropping it ends the child before the program has run.
pub struct Suspended {
    pid: Pid,
    program: Program,
    go: Option<PipeWriter>,
    exec_error: PipeReader,
}

impl Suspended {
    /// The program gets `mask` as its signal mask, and everything else as this process was given it.
    pub fn start(program: &Program, mask: SigSet) -> Result<Self, LaunchError> {
        program.check_architecture()?;
        let inheritance = Inheritance::set_aside()?;
        let mut command = program.command()?;
        let as_inherited = || ignore(Signal::SIGPIPE, IGNORED_BROKEN_PIPES.load(Ordering::Relaxed)).map(drop);
        // SAFETY: it makes one system call. It must come this late, since `exec` itself resets SIGPIPE.
        unsafe { command.pre_exec(as_inherited) };
        let own = program.clone();
        // SAFETY: it only makes system calls.
        unsafe { command.pre_exec(move || confine(&own)) };
        let (mut wait_for_go, go) = io::pipe()?;
        let (exec_error, mut report_error) = io::pipe()?;
        // SAFETY: the child only reads, writes, allocates and execs. It allocates from its thread's own heap, while our
        // other threads are idle, and none of them writes to the environment, whose lock `exec` reads.
        match unsafe { fork() }.map_err(io::Error::from)? {
            ForkResult::Parent { child } => Ok(Self { pid: child, program: program.clone(), go: Some(go), exec_error }),
            ForkResult::Child => {
                drop(go);
                if wait_for_go.read_exact(&mut [0]).is_ok()
                    && mask.thread_set_mask().is_ok()
                    && inheritance.restore().is_ok()
                {
                    let errno = command.exec().raw_os_error().unwrap_or(libc::EINVAL);
                    let _ = report_error.write_all(&errno.to_ne_bytes());
                }
                // SAFETY: `_exit` has no preconditions, and skips the destructors of what the parent still owns.
                unsafe { libc::_exit(127) }
            }
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Returns once the `exec` has succeeded or failed.
    pub fn release(mut self) -> Result<Running, LaunchError> {
        if let Some(go) = &mut self.go {
            go.write_all(&[1])?;
        }
        // A successful exec closes the pipe with nothing in it.
        let mut errno = [0; 4];
        if self.exec_error.read_exact(&mut errno).is_ok() {
            let cause = io::Error::from_raw_os_error(i32::from_ne_bytes(errno));
            return Err(self.program.refused(&cause));
        }
        self.go = None;
        Ok(Running { pid: self.pid })
    }
}

/// In the child, just before its `exec`.
fn confine(program: &Program) -> io::Result<()> {
    for (number, replacement) in &program.descriptors {
        // SAFETY: the number is that of an inherited descriptor, which nothing in this process owns.
        Errno::result(unsafe { libc::dup2(std::os::fd::AsRawFd::as_raw_fd(replacement), *number) })?;
    }
    if program.dumps_no_core {
        setrlimit(Resource::RLIMIT_CORE, 0, getrlimit(Resource::RLIMIT_CORE)?.1)?;
    }
    program.filter.as_ref().map_or(Ok(()), super::Filter::install)
}

impl Drop for Suspended {
    fn drop(&mut self) {
        if self.go.take().is_some() {
            let _ = waitpid(self.pid, None);
        }
    }
}

pub struct Running {
    pid: Pid,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub status: ExitStatus,
    /// By the kernel's own accounts: the program and the descendants that it waited for.
    pub cpu_time: Duration,
}

impl Exit {
    /// Reaps `pid` if it has ended.
    pub(super) fn of(pid: Pid, options: libc::c_int) -> io::Result<Option<Self>> {
        let mut status = 0;
        // SAFETY: `rusage` holds only integers, for which zero is valid.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live locals of the types that `wait4` writes.
        let ended = unsafe { libc::wait4(pid.as_raw(), &mut status, libc::WNOHANG | options, &mut usage) };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        match ended {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(None),
            _ => Ok(Some(Self {
                status: ExitStatus::from_raw(status),
                cpu_time: duration(usage.ru_utime) + duration(usage.ru_stime),
            })),
        }
    }

    /// The exit code, or 128 + N for signal N.
    pub fn shell_status(&self) -> u8 {
        self.status.code().or(self.status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }
}

impl Running {
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Passes on signals until the program ends.
    pub fn wait(&self, signals: &mut Signals) -> io::Result<Exit> {
        loop {
            if let Some(exit) = self.try_wait()? {
                return Ok(exit);
            }
            match poll(&mut [PollFd::new(signals.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) {
                Ok(_) | Err(Errno::EINTR) => signals.relay(self.pid),
                Err(cause) => return Err(cause.into()),
            }
        }
    }

    pub fn try_wait(&self) -> io::Result<Option<Exit>> {
        Exit::of(self.pid, 0)
    }
}

/// Returns whether it was ignored before.
fn ignore(which: Signal, ignore: bool) -> io::Result<bool> {
    // SAFETY: neither disposition runs any code of ours.
    let before = unsafe { signal(which, if ignore { SigHandler::SigIgn } else { SigHandler::SigDfl }) }?;
    Ok(matches!(before, SigHandler::SigIgn))
}
