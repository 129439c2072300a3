//! The rank registry: the files that an MPI job's ranks share. Each rank writes only its own, so none needs a file lock.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Counts, Recording, StoreError, files};

const JOB: &str = "job.json";
const PLAN: &str = "plan.bin";

/// What the first process of a job tells the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec<Options> {
    /// Tells this job from an earlier one in the same folder.
    pub token: String,
    /// Whether a loopscope around the launcher writes the report. If not, the last rank to finish does.
    #[serde(rename = "is_led")]
    pub has_outer_loopscope: bool,
    pub clock: Option<ClockSource>,
    #[serde(rename = "orders")]
    pub options: Options,
}

/// Where to ask for the time of the job's reference clock, while the job runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClockSource {
    pub host: String,
    pub port: u16,
    pub key: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    /// The job's, if the launcher tells.
    pub size: Option<u32>,
    pub host: String,
    #[serde(deserialize_with = "crate::secrets::stored::command")]
    pub command: Vec<String>,
    /// `None` while it runs, and if its wrapper was killed.
    pub end: Option<RankEnd>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RankEnd {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// It had been told to stop, as a launcher tells the others when a rank fails.
    pub was_stopped: bool,
}

impl RankEnd {
    /// The exit code, or 128 + N for signal N.
    pub fn shell_status(&self) -> u8 {
        self.exit_code.or(self.signal.map(|signal| 128 + signal)).unwrap_or(1) as u8
    }
}

impl Recording {
    /// The job ends as the first rank that failed by itself, not as those that were stopped because of it.
    pub(super) fn set_ranks(&mut self, ranks: Vec<Rank>) {
        let cause = ranks.iter().filter_map(|rank| rank.end).find(|end| !end.was_stopped && end.shell_status() != 0);
        if let Some((ending, cause)) = self.ending.as_mut().zip(cause) {
            (ending.exit_code, ending.signal) = (cause.exit_code, cause.signal);
        }
        self.ranks = ranks;
    }

    /// What its wrapper said of it.
    pub fn rank(&self, number: u32) -> Option<&Rank> {
        self.ranks.binary_search_by_key(&number, |rank| rank.rank).ok().map(|index| &self.ranks[index])
    }

    pub fn sampled_ranks(&self) -> BTreeSet<u32> {
        self.threads.iter().filter_map(|thread| thread.rank).collect()
    }

    /// `None` if it is no job, or its launcher did not tell.
    pub fn job_size(&self) -> Option<u32> {
        let told = self.ranks.iter().map(|rank| rank.size);
        told.chain(self.threads.iter().map(|thread| thread.job_size)).max()?
    }
}

/// The folder in which one job's ranks register, and say when they are done.
#[derive(Clone, Debug)]
pub struct RankRegistry {
    folder: PathBuf,
}

impl RankRegistry {
    /// Of the timed run. It stays.
    pub fn timed(run: &Path) -> Self {
        Self { folder: run.join("ranks") }
    }

    /// Of a counting run. It goes once the ranks' counts are summed.
    pub fn counting(run: &Path) -> Self {
        Self { folder: run.join("counting") }
    }

    pub fn run(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// From then on, ranks can find it.
    pub fn create(&self, job: &JobSpec<impl Serialize>) -> Result<(), StoreError> {
        files::create_folder(&self.folder)?;
        files::write_json(&self.folder.join(JOB), job)
    }

    pub fn job<Options: DeserializeOwned>(&self) -> Result<JobSpec<Options>, StoreError> {
        // Opening a folder makes NFS forget that a name was not in it.
        self.folder.ancestors().take(3).for_each(|folder| drop(File::open(folder)));
        files::read_json(&self.folder.join(JOB))
    }

    pub fn has(&self, rank: u32) -> bool {
        self.file(rank, "json").exists()
    }

    pub fn write_rank(&self, rank: &Rank) -> Result<(), StoreError> {
        files::write_json(&self.file(rank.rank, "json"), rank)
    }

    /// In order. One whose file cannot be read is as one that never came.
    pub fn ranks(&self) -> Vec<Rank> {
        self.numbers("json").into_iter().filter_map(|rank| files::read_json(&self.file(rank, "json")).ok()).collect()
    }

    /// Says that all of the rank's data is stored.
    pub fn mark_done(&self, rank: u32) -> Result<(), StoreError> {
        files::write(&self.file(rank, "done"), &[])
    }

    /// How many ranks have registered, if all of those are done.
    pub fn all_done(&self) -> Option<u32> {
        let (done, registered) = (self.numbers("done"), self.numbers("json"));
        (done == registered).then_some(registered.len() as u32)
    }

    /// True for the one process that is to report on so many ranks.
    pub fn elect_reporter(&self, ranks: u32) -> bool {
        File::create_new(self.file(ranks, "reported")).is_ok()
    }

    /// What every rank is to count.
    pub fn write_plan(&self, plan: &impl Serialize) -> Result<(), StoreError> {
        files::create_folder(&self.folder)?;
        files::write_frame(&self.folder.join(PLAN), plan)
    }

    pub fn plan<Plan: DeserializeOwned>(&self) -> Result<Plan, StoreError> {
        read_frame(&self.folder.join(PLAN))
    }

    pub fn write_counts(&self, rank: u32, counts: &Counts) -> Result<(), StoreError> {
        files::write_frame(&self.file(rank, "bin"), counts)
    }

    pub fn counts(&self, rank: u32) -> Result<Counts, StoreError> {
        read_frame(&self.file(rank, "bin"))
    }

    /// Its own files that are there, with the one that ranks look for first.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let of_kind = |kind| self.numbers(kind).into_iter().map(move |number| self.file(number, kind));
        let shared = [JOB, PLAN].map(|name| self.folder.join(name)).into_iter().filter(|path| path.exists());
        shared.chain(["json", "bin", "done", "reported"].into_iter().flat_map(of_kind)).collect()
    }

    /// Whether a file holds options for the ranks, which no report reads.
    pub(super) fn is_only_for_ranks(file: &Path) -> bool {
        [JOB, PLAN].iter().any(|name| file.ends_with(name))
    }

    pub fn clear(&self) -> Result<(), StoreError> {
        self.files().iter().try_for_each(|path| files::remove(path))?;
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }

    fn file(&self, number: u32, kind: &str) -> PathBuf {
        self.folder.join(format!("{number}.{kind}"))
    }

    fn numbers(&self, kind: &str) -> Vec<u32> {
        let names = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let number = |name: std::ffi::OsString| name.to_str()?.strip_suffix(kind)?.strip_suffix('.')?.parse().ok();
        let mut numbers = Vec::from_iter(names.filter_map(number));
        numbers.sort_unstable();
        numbers
    }
}

fn read_frame<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    files::read_frame(path)?.ok_or_else(|| StoreError::io("read", path)(std::io::ErrorKind::NotFound.into()))
}
