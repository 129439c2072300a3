//! A child that waits before its `exec`, so that a sampler can attach before its first instruction.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

#[derive(Clone, Debug)]
pub struct Program {
    pub path: OsString,
    pub arguments: Vec<OsString>,
}

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot run {program}: {}", explain(.program, .cause))]
    Exec { program: String, cause: io::Error },
    #[error("cannot start a process")]
    Fork(#[from] io::Error),
}

fn explain(program: &str, cause: &io::Error) -> String {
    let exists = std::path::Path::new(program).is_file();
    match cause.kind() {
        io::ErrorKind::NotFound if exists && !program.contains('/') => format!("not on the PATH; try ./{program}"),
        io::ErrorKind::NotFound if exists => "its interpreter or loader was not found".to_owned(),
        _ => cause.to_string(),
    }
}

impl LaunchError {
    /// The status that a shell gives for the same failure.
    pub fn shell_status(&self) -> Option<u8> {
        match self {
            Self::Exec { cause, .. } if cause.kind() == io::ErrorKind::NotFound => Some(127),
            Self::Exec { .. } => Some(126),
            Self::Fork(_) => None,
        }
    }
}

/// Dropping it ends the child before the program has run.
pub struct Suspended {
    pid: Pid,
    program: String,
    go: Option<PipeWriter>,
    exec_error: PipeReader,
}

impl Suspended {
    /// The program gets `mask` as its signal mask, and everything else as this process has it now.
    pub fn start(program: &Program, mask: SigSet) -> Result<Self, LaunchError> {
        let mut command = Command::new(&program.path);
        command.args(&program.arguments);
        let (mut wait_for_go, go) = io::pipe()?;
        let (exec_error, mut report_error) = io::pipe()?;
        // SAFETY: the child only reads, writes, allocates and execs. The C library keeps `malloc` usable across a
        // fork, and no thread of ours writes to the environment, whose lock `exec` reads.
        match unsafe { fork() }.map_err(io::Error::from)? {
            ForkResult::Parent { child } => {
                keep_exit_statuses()?;
                Ok(Self { pid: child, program: program.path.to_string_lossy().into(), go: Some(go), exec_error })
            }
            ForkResult::Child => {
                drop(go);
                if wait_for_go.read_exact(&mut [0]).is_ok() && mask.thread_set_mask().is_ok() {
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
            return Err(LaunchError::Exec { program: self.program.clone(), cause });
        }
        self.go = None;
        Ok(Running { pid: self.pid })
    }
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
    /// The exit code, or 128 + N for signal N.
    pub fn shell_status(&self) -> u8 {
        self.status.code().or(self.status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    }
}

impl Running {
    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn try_wait(&self) -> io::Result<Option<Exit>> {
        let mut status = 0;
        // SAFETY: `rusage` holds only integers, for which zero is valid.
        let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
        // SAFETY: both pointers are to live locals of the types that `wait4` writes.
        let ended = unsafe { libc::wait4(self.pid.as_raw(), &mut status, libc::WNOHANG, &mut usage) };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        match ended {
            -1 => Err(io::Error::last_os_error()),
            0 => Ok(None),
            _ => Ok(Some(Exit {
                status: ExitStatus::from_raw(status),
                cpu_time: duration(usage.ru_utime) + duration(usage.ru_stime),
            })),
        }
    }
}

/// Where SIGCHLD is ignored, as some job starters leave it, the kernel discards the program's exit status.
/// Call this after the fork, so that the program still inherits what it would have.
fn keep_exit_statuses() -> io::Result<()> {
    // SAFETY: the default disposition runs no code of ours.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    Ok(())
}
