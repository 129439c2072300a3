//! How ranks that a launcher started, with no loopscope around it, agree on one folder and on who reports.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use md5::{Digest, Md5};
use serde::de::IgnoredAny;

use crate::cli::{RUN_FAILED, output};
use crate::machine;
use crate::process::{Exit, Membership, Program, Signals};
use crate::store::{Rank, RankEnd, Roll};

const PAUSE: Duration = Duration::from_millis(20);

/// For so long a refusal stays up, so that the other ranks do not repeat it.
const REFUSAL: Duration = Duration::from_secs(1);

/// A rank of a program that never calls MPI can end before another has started.
const LATECOMERS: Duration = Duration::from_secs(3);

/// The first rank may have a large run to read.
const LONG_WAIT: Duration = Duration::from_secs(20);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub fn digest(text: &str) -> String {
    Md5::digest(text)[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn token(member: &Membership) -> String {
    digest(&format!("{} of {:?}", member.job, member.size))
}

/// Finds the job's roll among the `candidates`, or if this rank is the first, has `found` make it. Only one rank at a
/// time does that, by a file in `folder`. An `Ok(Err(status))` is an end that another rank has explained.
pub fn meet(
    member: &Membership,
    folder: &Path,
    candidates: impl Fn() -> Vec<Roll>,
    found: impl FnOnce() -> anyhow::Result<Roll>,
    signals: &mut Signals,
) -> anyhow::Result<Result<Roll, u8>> {
    let (token, began, mut has_told) = (token(member), Instant::now(), false);
    // A roll that has this rank already is that of an earlier program of the same job.
    let is_ours = |roll: &Roll| roll.job::<IgnoredAny>().is_ok_and(|job| job.token == token) && !roll.has(member.rank);
    let find = || candidates().into_iter().find(is_ours);
    let path = folder.join(format!(".loopscope-{token}"));
    loop {
        if let Some(roll) = find() {
            return Ok(Ok(roll));
        }
        match File::create_new(&path) {
            Ok(file) => return Ok(Turn { file, path }.take(|| find().map_or_else(found, Ok))),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(cause).with_context(|| format!("cannot create {}", path.display())),
        }
        if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            // The launcher kills every rank when one exits, and the first has its file to remove.
            std::thread::sleep(REFUSAL + 10 * PAUSE);
            return Ok(Err(RUN_FAILED));
        } else if let Some(signal) = signals.stop_request() {
            return Ok(Err(128 + signal as u8));
        } else if began.elapsed() > LONGEST_WAIT {
            bail!("no other rank prepared the run. If one was killed at it, remove {}", path.display());
        } else if began.elapsed() > LONG_WAIT && member.rank == 0 && !std::mem::replace(&mut has_told, true) {
            output::note(&format!("loopscope: waiting for the rank that made {}", path.display()));
        }
        std::thread::sleep(PAUSE);
    }
}

/// One rank's turn to prepare the run. Its file is empty unless that was refused.
struct Turn {
    file: File,
    path: PathBuf,
}

impl Turn {
    fn take(mut self, prepare: impl FnOnce() -> anyhow::Result<Roll>) -> Result<Roll, u8> {
        prepare().map_err(|refusal| {
            output::complain(&refusal);
            let _ = self.file.write_all(b"refused\n").and_then(|()| self.file.sync_data());
            std::thread::sleep(REFUSAL);
            RUN_FAILED
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub fn entry(member: &Membership, program: &Program) -> Rank {
    Rank { rank: member.rank, size: member.size, host: machine::host_name(), command: program.words(), end: None }
}

pub fn end_of(exit: Exit, signals: &mut Signals) -> RankEnd {
    let was_stopped = signals.stop_request().is_some();
    RankEnd { exit_code: exit.status.code(), signal: exit.status.signal(), was_stopped }
}

/// Whether this process, whose ranks have signed out, is the one to report. `began` is when it started.
pub fn is_last(roll: &Roll, size: Option<u32>, began: Instant) -> bool {
    while let Some(come) = roll.all_signed_out() {
        if Some(come) == size || began.elapsed() > LATECOMERS {
            return roll.elect(come);
        }
        std::thread::sleep(PAUSE);
    }
    false
}
