//! How ranks that a launcher started, with no loopscope around it, agree on one folder and on who reports.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use md5::{Digest, Md5};
use nix::sys::signal::Signal;
use serde::de::IgnoredAny;

use crate::machine;
use crate::process::{Exit, Membership, Program, Signals};
use crate::session::progress::Progress;
use crate::store::{Rank, RankEnd, RankRegistry};

const PAUSE: Duration = Duration::from_millis(20);

/// For so long a refusal stays up, so that the other ranks do not repeat it.
const REFUSAL: Duration = Duration::from_secs(1);

/// A rank of a program that never calls MPI can end before another has started.
const LATECOMERS: Duration = Duration::from_secs(3);

/// The first rank may have a large run to read.
const LONG_WAIT: Duration = Duration::from_secs(20);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// How a rank's wrapper ended.
pub enum RankOutcome {
    Ran(Exit),
    /// The run could not be prepared, and one rank has said why.
    Refused,
    /// Before its program began.
    Stopped(Signal),
}

pub fn digest(text: &str) -> String {
    Md5::digest(text)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn token(member: &Membership) -> String {
    digest(&format!("{} of {:?}", member.job, member.size))
}

/// Finds the job's registry among the `candidates`, or if this rank is the first, calls `create`. Only one rank at a
/// time does that, by a lock file in `folder`. With `Ok(Err(_))` the rank must not run.
pub fn find_or_create(
    member: &Membership,
    folder: &Path,
    candidates: impl Fn() -> Vec<RankRegistry>,
    create: impl FnOnce() -> anyhow::Result<RankRegistry>,
    signals: &mut Signals,
    progress: Progress,
) -> anyhow::Result<Result<RankRegistry, RankOutcome>> {
    let (token, began, mut has_told) = (token(member), Instant::now(), false);
    // A registry that has this rank already is that of an earlier program of the same job.
    let is_ours = |registry: &RankRegistry| {
        registry.job::<IgnoredAny>().is_ok_and(|job| job.token == token) && !registry.has(member.rank)
    };
    let find = || candidates().into_iter().find(is_ours);
    let path = folder.join(format!(".loopscope-{token}"));
    loop {
        if let Some(registry) = find() {
            return Ok(Ok(registry));
        }
        match File::create_new(&path) {
            Ok(file) => return Ok(LockFile { file, path }.hold_for(progress, || find().map_or_else(create, Ok))),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(cause).with_context(|| format!("cannot create {}", path.display())),
        }
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            // The launcher kills every rank when one exits, and the first has its file to remove.
            std::thread::sleep(REFUSAL + 10 * PAUSE);
            return Ok(Err(RankOutcome::Refused));
        } else if let Some(signal) = signals.stop_request() {
            return Ok(Err(RankOutcome::Stopped(signal)));
        } else if began.elapsed() > LONGEST_WAIT {
            bail!("no other rank prepared the run. If one was killed at it, remove {}", path.display());
        } else if began.elapsed() > LONG_WAIT && member.rank == 0 && !std::mem::replace(&mut has_told, true) {
            progress.note(&format!("waiting for the rank that made {}", path.display()));
        }
        std::thread::sleep(PAUSE);
    }
}

/// Held by the one rank that prepares the run. Its file is empty unless that was refused.
struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    fn hold_for(
        mut self,
        progress: Progress,
        prepare: impl FnOnce() -> anyhow::Result<RankRegistry>,
    ) -> Result<RankRegistry, RankOutcome> {
        prepare().map_err(|refusal| {
            progress.error(&refusal);
            let _ = self.file.write_all(b"refused\n").and_then(|()| self.file.sync_data());
            std::thread::sleep(REFUSAL);
            RankOutcome::Refused
        })
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub fn entry(member: &Membership, program: &Program) -> Rank {
    let command = crate::secrets::mask_command(&program.words());
    Rank { rank: member.rank, size: member.size, host: machine::host_name(), command, end: None }
}

pub fn end_of(exit: Exit, signals: &mut Signals) -> RankEnd {
    let was_stopped = signals.stop_request().is_some();
    RankEnd { exit_code: exit.status.code(), signal: exit.status.signal(), was_stopped }
}

/// Whether this process, whose ranks are done, is the one to report. `began` is when it started.
pub fn is_last(registry: &RankRegistry, size: Option<u32>, began: Instant) -> bool {
    while let Some(registered) = registry.all_done() {
        if Some(registered) == size || began.elapsed() > LATECOMERS {
            return registry.elect_reporter(registered);
        }
        std::thread::sleep(PAUSE);
    }
    false
}
