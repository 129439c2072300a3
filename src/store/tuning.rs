//! What a search for a faster build found, and the folder that holds it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Claim, StoreError, files};

const FILE: &str = "tuning.json";
const FORMAT: u32 = 1;

/// Runs a command with the winning compiler, flags and variables.
pub const SCRIPT: &str = "with-best";
pub const PATCH: &str = "best.patch";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    format: u32,
    /// With their secrets masked.
    pub command: Vec<String>,
    pub build: Option<String>,
    pub tolerance: f64,
    /// A digest of what was asked and compiled. A search goes on only where it is the same.
    pub search: String,
    #[serde(rename = "finished")]
    pub is_finished: bool,
    /// How often the program ran.
    pub runs: usize,
    /// Of the program as it is.
    pub exit_status: u8,
    /// The fastest run of the program as it is.
    pub baseline_s: f64,
    /// `None` if nothing is surely faster.
    pub best: Option<Best>,
    pub patch: Option<Patch>,
    /// Of the winner, or without one of the program as it is.
    pub scalar_loops: Vec<ScalarLoop>,
    /// In the order in which they were tried.
    pub candidates: Vec<Candidate>,
    pub notes: Vec<String>,
}

/// From confirming runs, with the bounds of its 95 % interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Speedup {
    pub speedup: f64,
    pub speedup_low: f64,
    pub speedup_high: f64,
    pub pairs: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Best {
    #[serde(flatten)]
    pub speedup: Speedup,
    pub changes: Vec<BestChange>,
    pub loops: Vec<LoopGain>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BestChange {
    /// As a sentence that tells the user what to do.
    pub change: String,
    /// An estimate from few runs: how many times slower the winner is without it.
    pub speedup: Option<f64>,
    pub loops: Vec<LoopGain>,
}

/// Estimates from samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopGain {
    pub function: String,
    pub place: String,
    pub before_s: f64,
    pub after_s: f64,
}

/// Changes to the source. Their speed-up comes on top of the winner's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Patch {
    #[serde(flatten)]
    pub speedup: Speedup,
    /// In sentences.
    pub change: String,
    pub diff: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScalarLoop {
    pub function: String,
    pub place: String,
    pub wall_pct: f64,
    /// A sentence. `None` if the compiler gave none.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub status: Status,
    /// Of its fastest run. `None` if none came to an end.
    pub wall_s: Option<f64>,
    /// At some time of the search.
    pub was_best: bool,
    /// The name of an earlier candidate that is the same program, and whose runs stand for it.
    pub same_as: Option<String>,
    /// What went wrong, as a clause.
    pub problem: Option<String>,
    /// For other numbers in its results: the least tolerance that would admit them.
    pub needed_tolerance: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Ok,
    BuildFailed,
    Crashed,
    TimedOut,
    WrongOutput,
}

impl Candidate {
    pub fn failed(status: Status, problem: &str) -> Self {
        Self { status, problem: Some(problem.to_owned()), ..Self::default() }
    }
}

impl Tuning {
    pub fn new(command: &[String], build: Option<&str>, tolerance: f64) -> Self {
        let (command, build) = (crate::secrets::mask_command(command), build.map(crate::secrets::mask_text));
        Self { format: FORMAT, command, build, tolerance, ..Self::default() }
    }

    pub fn is_at(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn read(folder: &Path) -> Result<Self, StoreError> {
        files::read_manifest(&folder.join(FILE), FORMAT)
    }

    /// `None` unless the folder holds an unfinished search with the commands of this one.
    pub fn claim_unfinished(&self, folder: &Path) -> Result<Option<(Claim, Self)>, StoreError> {
        let is_same =
            |other: &Self| !other.is_finished && (&other.command, &other.build) == (&self.command, &self.build);
        let Some(earlier) = Self::read(folder).ok().filter(is_same) else { return Ok(None) };
        Ok(Some((Claim::of_existing(folder)?, earlier)))
    }

    pub fn write(&self, folder: &Path, page: &str) -> Result<(), StoreError> {
        files::write_json(&folder.join(FILE), self)?;
        match &self.patch {
            Some(patch) => files::write(&folder.join(PATCH), patch.diff.as_bytes())?,
            None => files::remove(&folder.join(PATCH))?,
        }
        files::write(&folder.join(files::PAGE), page.as_bytes())
    }

    /// For a search that could not begin.
    pub fn remove(folder: &Path) -> Result<(), StoreError> {
        [FILE, files::PAGE].iter().try_for_each(|name| files::remove(&folder.join(name)))
    }
}

pub fn write_script(folder: &Path, text: &str) -> Result<(), StoreError> {
    let script = folder.join(SCRIPT);
    files::write(&script, text.as_bytes())?;
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).map_err(StoreError::io("write", &script))
}
