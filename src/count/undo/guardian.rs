//! A process that puts the files back if loopscope is killed. It has a process group of its own, and inherits the
//! mask that holds back the signals by which a job is told to end.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::stat::{fstat, futimens};
use nix::sys::time::TimeSpec;
use nix::unistd::Pid;

use super::attributes::Time;
use super::member;
use super::restore::Outcome;
use crate::process::{ThreadState, Tracee};

/// How often all guardians of a job together show that it is alive, and how seldom each one at most.
const SIGN_OF_LIFE: Duration = Duration::from_millis(20);
const RAREST_SIGN: Duration = Duration::from_secs(3);
/// How long the program gets to die, as it does with its tracer.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_THREADS: usize = 4096;

/// It gets the member's file as its standard output, and so shares its lock.
pub(super) fn start(mut command: Command, home: &Path, id: &str, ranks: u32, member: File) -> io::Result<Child> {
    command.arg(home).args([id, &ranks.to_string()]).stdin(Stdio::piped()).stdout(member);
    command.process_group(0).spawn()
}

/// Of a thread that changes files, or with `None`, that the member has ended in good order.
pub(super) fn tell(guardian: &Child, tracee: Option<Tracee>) {
    if let Some(mut pipe) = guardian.stdin.as_ref() {
        let _ = pipe.write_all(&tracee.map_or(0, |tracee| tracee.0.as_raw()).to_ne_bytes());
    }
}

/// `None` if the member ended in good order.
pub fn guard(home: PathBuf, id: String, ranks: u32) -> io::Result<Option<Outcome>> {
    let mut pipe = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::spawn(move || {
        loop {
            let _ = touch();
            std::thread::sleep((SIGN_OF_LIFE * ranks.max(1)).min(RAREST_SIGN));
        }
    });
    let lives = |thread: &Pid| ThreadState::of(*thread).is_some_and(|state| !state.has_ended);
    let (mut threads, mut message, mut most) = (BTreeSet::new(), [0; 4], MOST_THREADS);
    while pipe.read_exact(&mut message).is_ok() {
        match i32::from_ne_bytes(message) {
            0 => return Ok(None),
            thread => drop(threads.insert(Pid::from_raw(thread))),
        }
        if threads.len() > most {
            threads.retain(lives);
            most = MOST_THREADS + threads.len();
        }
    }
    let killed = Instant::now();
    loop {
        // Their children, which write through descriptors that they inherit, have had the same signal.
        std::thread::sleep(Duration::from_millis(1));
        threads.retain(lives);
        if threads.is_empty() || killed.elapsed() > PATIENCE {
            return Ok(Some(member::end_killed(home, id, touch()?)));
        }
    }
}

/// Sets the time of the member's file, and returns it.
fn touch() -> io::Result<Time> {
    futimens(io::stdout(), &TimeSpec::UTIME_NOW, &TimeSpec::UTIME_NOW)?;
    Ok(fstat(io::stdout()).map(|found| (found.st_mtime, found.st_mtime_nsec))?)
}
