//! Whether a recorded run is whole, so that it can stand for its variant.

use std::collections::BTreeSet;
use std::path::Path;

use super::binaries::{self, Binaries};
use crate::process::is_launcher;
use crate::profile::Profile;
use crate::report::counted;
use crate::session::{StoredRun, thread_pool};
use crate::store::RunDirectory;

/// Why a run cannot stand for a job of that many ranks, if it cannot.
pub fn missing_ranks(profile: &Profile, ranks: usize) -> Option<String> {
    let is_a_rank = |process: &str| !is_launcher(process) && !["ssh", "rsh", "sh", "bash"].contains(&process);
    let records = profile.threads.iter().map(|thread| thread.record).filter(|record| is_a_rank(&record.process));
    // A rank that ended before its number could be read is still a process.
    let processes = records.map(|record| record.pid).collect::<BTreeSet<_>>().len();
    let recording = &profile.run.recording;
    let seen = if recording.ranks.is_empty() { processes } else { recording.sampled_ranks().len() };
    (ranks > 1 && seen < ranks).then(|| {
        format!("only {seen} of its {ranks} ranks were seen: make mpirun or srun the first word of the command")
    })
}

/// A run's line in the experiment's progress.
pub fn summary(profile: &Profile) -> String {
    format!("{:.3} s, {}", profile.wall_s, counted(profile.workers(), "working thread"))
}

/// The summary and the binaries of the run that a job left. Or why it is no whole run, with an exit status: a script
/// can end well although its program did not.
pub fn finished_run(path: &Path, ranks: Option<usize>) -> anyhow::Result<Result<(String, Binaries), (String, u8)>> {
    // This makes NFS forget that the folder was not there before the job.
    let _ = path.parent().map(Path::read_dir);
    if !RunDirectory::open(path).is_ok_and(|(run, _)| run.recorders().is_ok()) {
        let reason = "the job left no run. Its output may say why, or batch_command returned before the job had ended";
        return Ok(Err((reason.to_owned(), 1)));
    }
    thread_pool::start();
    let stored = StoredRun::open(path)?;
    let (run, profile) = (&stored.run, stored.profile());
    let failure = match run.recording.ending.map(|ending| (ending.exit_code, ending.signal)) {
        Some((Some(0), _)) => ranks.and_then(|ranks| missing_ranks(&profile, ranks)).map(|why| (why, 1)),
        Some((Some(code), _)) => Some((format!("the program exited with status {code}"), code as u8)),
        Some((None, Some(signal))) => Some((format!("the program was killed by signal {signal}"), 128 | signal as u8)),
        _ => Some(("the job ended before its program was recorded to the end".to_owned(), 1)),
    };
    Ok(match failure {
        Some((reason, status)) => Err((format!("{reason} (that run is in {})", path.display()), status)),
        None => Ok((summary(&profile), binaries::of(&run.recording))),
    })
}
