//! Gives a run the peaks of its machine.

use anyhow::Context;

use crate::machine::{Machine, Peaks};
use crate::profile::Profile;
use crate::store::RunDirectory;

/// Only if the run has a use for them and was timed here, and only once its program has ended.
pub fn add_peaks(directory: &RunDirectory, profile: &mut Profile) -> anyhow::Result<()> {
    if !profile.lacks_peaks() {
        return Ok(());
    }
    let (machine, timed_on) = (Machine::describe(), &profile.run.recording.host.machine);
    let was_used = profile.nodes().iter().any(|node| node.host.machine.host == machine.host);
    if !was_used || machine.cpu_model != timed_on.cpu_model {
        return Ok(());
    }
    // A launcher or `taskset` in the command may have given the program other CPUs than loopscope started on.
    let used = profile.threads.iter().flat_map(|thread| thread.cpus.iter().copied());
    let affinity: std::collections::BTreeSet<u32> = used.chain(timed_on.affinity.iter().copied()).collect();
    let machine = Machine { affinity: affinity.into_iter().collect(), ..machine };
    let peaks = Peaks::of_this(&machine).context("cannot measure the peaks for the roofline")?;
    let saved = directory.write_peaks(&peaks);
    profile.set_peaks(peaks);
    Ok(saved?)
}
