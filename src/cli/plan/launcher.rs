//! What a command line says of its MPI launcher.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::ensure;

use crate::profile::{Profile, is_launcher};

/// A daemon starts their jobs, even on this node, so the jobs are not our children.
const DETACHED: [&str; 9] = ["srun", "aprun", "jsrun", "sbatch", "qsub", "bsub", "oarsub", "pjsub", "ccc_msub"];

const RANK_FLAGS: [&str; 4] = ["n", "np", "c", "ntasks"];

/// The beginnings of the flags with which a user places ranks.
const PLACING_FLAGS: [&str; 11] =
    ["bind", "map", "rank", "rf", "cpu", "npernode", "npersocket", "ppn", "use-hwthread", "rmaps_", "hwloc_"];

pub struct Launcher {
    name: String,
    /// All that follows it, the program's own too.
    arguments: Vec<String>,
}

impl Launcher {
    pub fn find(words: &[String]) -> Option<Self> {
        words.iter().enumerate().find_map(|(at, word)| {
            let name = Path::new(word).file_name()?.to_str()?;
            // A file such as `hydra_case.in` is an argument.
            let is_it = DETACHED.contains(&name) || (is_launcher(name) && !name.starts_with("hydra"));
            is_it.then(|| Self { name: name.to_owned(), arguments: words[at + 1..].to_vec() })
        })
    }

    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !DETACHED.contains(&&*self.name),
            "{} starts its job outside loopscope, where it cannot be sampled. Run loopscope inside the job, with \
             mpirun or srun as the first word of the command",
            self.name
        );
        Ok(())
    }

    /// `None` if not given, and for several programs at once.
    pub fn ranks(&self) -> Option<usize> {
        if self.arguments.iter().any(|word| word == ":") {
            return None;
        }
        // The launcher's own words end at the program: a word that follows no flag and none of a flag's values.
        let mut values = 0;
        for (at, word) in self.arguments.iter().enumerate() {
            if !word.starts_with('-') {
                values = usize::checked_sub(values, 1)?;
                continue;
            }
            let flag = word.trim_start_matches('-');
            let (flag, attached) = flag.split_once('=').map_or((flag, None), |(flag, value)| (flag, Some(value)));
            if RANK_FLAGS.contains(&flag) {
                return attached.or(self.arguments.get(at + 1).map(String::as_str))?.parse().ok();
            }
            let next_is_a_path = self.arguments.get(at + 1).is_some_and(|next| next.starts_with(['.', '/']));
            values = if flag.ends_with("mca") || flag.ends_with("env") { 2 } else { usize::from(!next_is_a_path) };
        }
        None
    }

    pub fn places_ranks(&self) -> bool {
        let is_placing = |word: &String| {
            let is_a_setting = word.starts_with('-') || word.contains('_');
            word == "-N"
                || is_a_setting && PLACING_FLAGS.iter().any(|flag| word.trim_start_matches('-').starts_with(flag))
        };
        self.arguments.iter().any(is_placing)
    }
}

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
