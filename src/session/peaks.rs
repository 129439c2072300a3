//! Gives a run the peaks of its machine.

use std::collections::BTreeSet;

use anyhow::Context;

use super::progress::stage;
use crate::machine::{Machine, Peaks, permitted_cpus};
use crate::process::Membership;
use crate::profile::Profile;
use crate::store::{Recording, RunDirectory};

/// Only if the run has a use for them and was timed here, and only once its program has ended.
pub fn add_peaks(directory: &RunDirectory, profile: &mut Profile) -> anyhow::Result<()> {
    if !profile.lacks_peaks() {
        return Ok(());
    }
    let (machine, cannot) = (Machine::describe(), "cannot measure the peaks for the roofline");
    // What a rank's wrapper or a node's recorder may run on says nothing of what the job was given.
    let of_launcher = if Membership::of(std::process::id()).is_some() { &[][..] } else { &machine.affinity };
    let affinity = permitted_cpus(allowed_cpus(&profile.run.recording, &machine.host, of_launcher)).context(cannot)?;
    if affinity.is_empty() || machine.cpu_model != profile.run.recording.host.machine.cpu_model {
        return Ok(());
    }
    let peaks = stage("find the peaks", || Peaks::of_this(&Machine { affinity, ..machine })).context(cannot)?;
    let saved = directory.write_peaks(&peaks);
    profile.set_peaks(peaks);
    Ok(saved?)
}

/// The CPUs that the run had on this `host`; another host may have been allowed others. `of_launcher` are those that
/// a job's launcher started on.
fn allowed_cpus(recording: &Recording, host: &str, of_launcher: &[u32]) -> BTreeSet<u32> {
    let mut allowed = BTreeSet::new();
    for recorder in recording.recorders.iter().filter(|recorder| recorder.host.machine.host == host) {
        let threads = &recording.threads[recorder.threads.clone()];
        let has_ranks = threads.iter().any(|thread| thread.rank.is_some());
        allowed.extend(if has_ranks { of_launcher } else { &recorder.host.machine.affinity });
        // A launcher or `taskset` in the command may have given the program other CPUs than loopscope started on.
        allowed.extend(recording.histories[recorder.threads.clone()].iter().flat_map(|history| &history.cpus));
    }
    allowed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Host, RecordedHost, ThreadHistory, ThreadRecord};

    #[test]
    fn the_peaks_are_measured_on_the_cpus_that_the_job_had_on_this_host() {
        let mut recording = Recording::default();
        for (rank, (name, cpus)) in [("first", vec![0, 1]), ("second", vec![6, 7])].into_iter().enumerate() {
            let machine = Machine { host: name.to_owned(), affinity: (0..16).collect(), ..Machine::default() };
            recording.recorders.push(RecordedHost {
                host: Host { machine, ..Host::default() },
                threads: rank..rank + 1,
                ..RecordedHost::default()
            });
            recording.threads.push(ThreadRecord { rank: Some(rank as u32), ..ThreadRecord::default() });
            recording.histories.push(ThreadHistory { cpus, ..ThreadHistory::default() });
        }
        assert_eq!(allowed_cpus(&recording, "second", &[]), [6, 7].into());
        assert_eq!(allowed_cpus(&recording, "second", &[5, 6]), [5, 6, 7].into());
        assert!(allowed_cpus(&recording, "login", &[5, 6]).is_empty());
    }
}
