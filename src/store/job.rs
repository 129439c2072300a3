//! The files through which the ranks of an MPI job meet. Each rank writes only its own, so none needs a file lock.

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
pub struct Job<Orders> {
    /// Tells this job from an earlier one in the same folder.
    pub token: String,
    /// Whether a loopscope around the launcher writes the report. If not, the last rank to finish does.
    pub is_led: bool,
    pub clock: Option<ClockSource>,
    pub orders: Orders,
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

/// The folder in which one job's ranks sign in and out.
#[derive(Clone, Debug)]
pub struct Roll {
    folder: PathBuf,
}

impl Roll {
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
    pub fn open(&self, job: &Job<impl Serialize>) -> Result<(), StoreError> {
        files::create_folder(&self.folder)?;
        files::write_json(&self.folder.join(JOB), job)
    }

    pub fn job<Orders: DeserializeOwned>(&self) -> Result<Job<Orders>, StoreError> {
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
    pub fn sign_out(&self, rank: u32) -> Result<(), StoreError> {
        files::write(&self.file(rank, "done"), &[])
    }

    /// How many ranks have come, if all of those have signed out.
    pub fn all_signed_out(&self) -> Option<u32> {
        let (gone, come) = (self.numbers("done"), self.numbers("json"));
        (gone == come).then_some(come.len() as u32)
    }

    /// True for the one process that is to report on so many ranks.
    pub fn elect(&self, ranks: u32) -> bool {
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
