//! A call in which the whole program waits, with no thread on a CPU.

use super::of_the_run;
use crate::advise::Finding;
use crate::advise::finding::Lines;
use crate::profile::{Profile, UNSEEN, Wait};
use crate::store::WaitKind;

/// Of the wall time, and in seconds.
const LEAST_SHARE: f64 = 0.1;
const LEAST_S: f64 = 0.05;

pub fn judge(profile: &Profile) -> Vec<Finding> {
    let matters =
        |wait: &&Wait| wait.wall_s >= (LEAST_SHARE * profile.wall_s).max(LEAST_S) && wait.place.call != UNSEEN;
    profile.waits.iter().flatten().filter(matters).map(|wait| finding(profile, wait)).collect()
}

fn finding(profile: &Profile, Wait { place, wall_s, .. }: &Wait) -> Finding {
    let is_file = place.target.as_ref().is_some_and(|target| target.starts_with('/') && !target.starts_with("/dev/"));
    let (what, change) = match place.kind {
        WaitKind::Sleep => ("sleeps", "If it polls for something, wait for that event itself, or sleep less."),
        WaitKind::Io if is_file && place.call.contains("sync") => {
            ("waits for the disk", "Sync once for many writes, or only where the data must survive a crash.")
        }
        WaitKind::Io if is_file => (
            "waits for a file",
            "Move fewer bytes in larger blocks, use a local disk, or let another thread do it while the work goes on.",
        ),
        WaitKind::Io => {
            ("waits for input or output", "Speed up the other end, or let another thread wait while the work goes on.")
        }
        WaitKind::Lock => (
            "waits for a lock or a signal of another thread",
            "Look at what the other side does meanwhile: it is on no CPU that this run sees, as with a GPU.",
        ),
        WaitKind::Child => (
            "waits for a child process",
            "That process is not sampled. Profile it alone, or go on working while it runs.",
        ),
        WaitKind::Other => ("waits in the kernel", "Make that call less often, or let another thread make it."),
    };
    let target = place.target.as_ref().map(|target| format!(", on {target}")).unwrap_or_default();
    let caller = place.function.as_ref().map(|function| format!(" {function} makes that call.")).unwrap_or_default();
    Finding {
        message: format!("The program {what} in {}{target}.", place.call),
        evidence: format!("No thread is on a CPU meanwhile, for {}.{caller}", of_the_run(profile, *wall_s)),
        change: change.to_owned(),
        lines: place.line.clone().map(Lines::from),
        stake_s: Some(*wall_s),
        ..Finding::default()
    }
}
