//! What went wrong with an MPI job's ranks, or with reaching them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::Profile;
use crate::machine::format_cpu_list;
use crate::process::is_launch_command;
use crate::store::{Rank, RankEnd, Recording};

/// The stretches of ranks, or the hosts, that a warning lists.
const MOST_NAMED: usize = 8;

#[derive(Debug)]
pub enum JobWarning {
    /// Ranks that ended in the same bad way, or in an unknown one, and their hosts.
    Ended(Vec<u32>, BTreeSet<String>, Option<RankEnd>),
    /// The stretches of ranks that were not sampled, by their first and last, and the job's size.
    Missing(Vec<(u32, u32)>, u32),
    /// A launcher whose ranks had no wrappers.
    Hidden(String),
    UnalignedClocks(BTreeSet<String>),
}

impl fmt::Display for JobWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(ranks, hosts, end) => {
                let (noun, was) = if ranks.len() == 1 { ("Rank", "was") } else { ("Ranks", "were") };
                write!(f, "{noun} {} on {} ", list(format_cpu_list(ranks).split(',')), list(hosts.iter()))?;
                match end {
                    Some(end) if end.was_stopped => write!(f, "{was} told to stop, probably by the launcher."),
                    Some(RankEnd { signal: Some(number), .. }) => match nix::sys::signal::Signal::try_from(*number) {
                        Ok(signal) => write!(f, "{was} killed by {signal}."),
                        Err(_) => write!(f, "{was} killed by signal {number}."),
                    },
                    Some(RankEnd { exit_code: Some(0), .. }) => {
                        write!(f, "exited with status 0 before the others were stopped, perhaps without MPI_Finalize.")
                    }
                    Some(end) => write!(f, "exited with status {}.", end.shell_status()),
                    None => write!(
                        f,
                        "left no exit status and {was} either still running or killed. A launcher kills ranks after a \
                         failure or MPI_Abort."
                    ),
                }
            }
            Self::Missing(stretches, size) => {
                let count: u32 = stretches.iter().map(|(first, last)| last - first + 1).sum();
                let stretch = |&(first, last): &(u32, u32)| match first == last {
                    true => first.to_string(),
                    false => format!("{first}-{last}"),
                };
                let ranks = list(stretches.iter().map(stretch));
                write!(f, "The figures leave out {count} of the job's {size} ranks, which were not sampled: {ranks}.")
            }
            Self::Hidden(launcher) => write!(
                f,
                "{launcher} ran where loopscope could not wrap its ranks. Only the ranks that it started on this node \
                 are sampled, and the figures include the launcher itself. Make it the first word of the command, or \
                 put `loopscope run -o DIR --` before its program."
            ),
            Self::UnalignedClocks(hosts) => write!(
                f,
                "The clock of {} could not be compared with the first host's over UDP, so it is not corrected. If the \
                 clocks differ, wall times and the timeline are wrong.",
                list(hosts.iter())
            ),
        }
    }
}

fn list(names: impl Iterator<Item = impl ToString>) -> String {
    let mut names = names.map(|name| name.to_string());
    let first = Vec::from_iter(names.by_ref().take(MOST_NAMED)).join(", ");
    if names.next().is_some() { first + " and more" } else { first }
}

pub fn of(profile: &Profile) -> Vec<JobWarning> {
    let recording = &profile.run.recording;
    // A program that starts MPI by itself has a daemon, such as orted, and no launcher.
    let launcher = recording.threads.iter().map(|thread| &thread.process).find(|process| is_launch_command(process));
    let hosts = || recording.recorders.iter().map(|recorder| &recorder.host);
    let is_spread = hosts().any(|host| host.machine.host != recording.host.machine.host);
    let unaligned = hosts().filter(|host| is_spread && host.clock_error_ns.is_none());
    let unaligned = BTreeSet::from_iter(unaligned.map(|host| host.machine.host.clone()));
    let others = [
        missing(recording),
        launcher.filter(|_| recording.ranks.is_empty()).cloned().map(JobWarning::Hidden),
        (!unaligned.is_empty()).then_some(JobWarning::UnalignedClocks(unaligned)),
    ];
    ended(&recording.ranks).into_iter().chain(others.into_iter().flatten()).collect()
}

/// Those that failed by themselves come first: they are the cause of the others.
fn ended(ranks: &[Rank]) -> Vec<JobWarning> {
    let mut alike: BTreeMap<_, (Vec<u32>, BTreeSet<String>)> = BTreeMap::new();
    let has_failed = |end: RankEnd| end.shell_status() != 0;
    let mut failures = ranks.iter().filter_map(|rank| rank.end).filter(|&end| has_failed(end)).peekable();
    let is_unexplained = failures.peek().is_some() && failures.all(|end| end.was_stopped);
    for rank in
        ranks.iter().filter(|rank| rank.end.is_none_or(|end| has_failed(end) || is_unexplained && !end.was_stopped))
    {
        let (numbers, hosts) = alike.entry((rank.end.is_none_or(|end| end.was_stopped), rank.end)).or_default();
        numbers.push(rank.rank);
        hosts.insert(rank.host.clone());
    }
    alike.into_iter().take(MOST_NAMED).map(|((_, end), (ranks, hosts))| JobWarning::Ended(ranks, hosts, end)).collect()
}

fn missing(recording: &Recording) -> Option<JobWarning> {
    let size = recording.job_size()?;
    let (mut stretches, mut next) = (Vec::new(), 0);
    for rank in recording.sampled_ranks().range(..size).copied().chain([size]) {
        stretches.extend((rank > next).then(|| (next, rank - 1)));
        next = rank.saturating_add(1);
    }
    (!stretches.is_empty()).then_some(JobWarning::Missing(stretches, size))
}
