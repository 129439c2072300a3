//! A process that runs already, and that somebody else started.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use nix::unistd::Pid;

use super::{Program, ThreadState, proc_is_ours, relative, threads_of};

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("no process {0} is running")]
    Missing(Pid),
    #[error("this user may not look into process {0}: it is another user's, or its program is set-uid")]
    Forbidden(Pid),
    #[error("process {0} is loopscope itself")]
    Ourselves(Pid),
    #[error("attaching needs a /proc of this PID namespace (for unshare: --mount-proc)")]
    ForeignProc,
}

pub struct Job {
    pub pid: Pid,
    /// Its command line and folder, as they are now.
    pub program: Program,
    /// The environment that it started with.
    pub variables: Vec<(OsString, OsString)>,
    started: u64,
}

impl Job {
    /// `id` is that of any of its threads.
    pub fn find(id: Pid) -> Result<Self, JobError> {
        if !proc_is_ours() {
            return Err(JobError::ForeignProc);
        }
        let pid = relative(id, "Tgid:").ok_or(JobError::Missing(id))?;
        if pid == Pid::this() {
            return Err(JobError::Ourselves(id));
        }
        // A first thread that has ended shows nothing of its process.
        let lives = |thread: &Pid| ThreadState::of(*thread).is_some_and(|state| !state.has_ended);
        let thread = threads_of(pid).into_iter().find(lives).ok_or(JobError::Missing(id))?;
        let words = |name: &str| match fs::read(format!("/proc/{thread}/{name}")) {
            Ok(bytes) => Ok(split(&bytes)),
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Err(JobError::Forbidden(id)),
            Err(_) => Err(JobError::Missing(id)),
        };
        let variable = |entry: &OsString| {
            let (name, value) = entry.to_str()?.split_once('=')?;
            Some((name.into(), value.into()))
        };
        let directory = fs::read_link(format!("/proc/{thread}/cwd")).ok();
        Ok(Self {
            pid,
            variables: words("environ")?.iter().filter_map(variable).collect(),
            program: Program { directory, ..Program::of(&words("cmdline")?) },
            started: ThreadState::of(pid).ok_or(JobError::Missing(id))?.started,
        })
    }

    pub fn has_ended(&self) -> bool {
        let first = ThreadState::of(self.pid).filter(|first| first.started == self.started);
        first.is_none_or(|first| first.has_ended && threads_of(self.pid).len() <= 1)
    }
}

fn split(bytes: &[u8]) -> Vec<OsString> {
    let words = bytes.strip_suffix(&[0]).unwrap_or(bytes).split(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word).to_owned()).collect()
}
