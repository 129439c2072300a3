//! What a search for a faster build found, and the folder that holds it.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{StoreError, files};

const FILE: &str = "tuning.json";
const FORMAT: u32 = 1;

/// Runs a command with the winning compiler, flags and variables.
pub const SCRIPT: &str = "with-best";
/// Beside it: links to it that have the names of compilers.
pub const LINKS: &str = "compilers";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    format: u32,
    /// With their secrets masked.
    pub command: Vec<String>,
    pub build: Option<String>,
    pub tolerance: f64,
    /// The fastest run of the program as it is.
    pub baseline_s: f64,
    /// `None` if nothing is surely faster.
    pub best: Option<Best>,
    /// In the order in which they were tried.
    pub candidates: Vec<Candidate>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Best {
    /// From the confirming runs, with the bounds of its 95 % interval.
    pub speedup: f64,
    pub speedup_low: f64,
    pub speedup_high: f64,
    pub pairs: usize,
    pub changes: Vec<BestChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BestChange {
    /// As a sentence that tells the user what to do.
    pub change: String,
    /// An estimate from few runs: how many times slower the winner is without it.
    pub speedup: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub status: Status,
    /// Of its fastest run. `None` if none came to an end.
    pub wall_s: Option<f64>,
    /// What went wrong, as a clause.
    pub problem: Option<String>,
    /// For other numbers in its results: the least tolerance that would admit them.
    pub needed_tolerance: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    BuildFailed,
    Crashed,
    TimedOut,
    WrongOutput,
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

    pub fn write(&self, folder: &Path, page: &str) -> Result<(), StoreError> {
        files::write_json(&folder.join(FILE), self)?;
        files::write(&folder.join(files::PAGE), page.as_bytes())
    }
}

/// Writes [`SCRIPT`] into a folder, with a link to it for each of the `compilers`.
pub fn write_script(folder: &Path, text: &str, compilers: &[String]) -> Result<(), StoreError> {
    let (script, links) = (folder.join(SCRIPT), folder.join(LINKS));
    files::write(&script, text.as_bytes())?;
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).map_err(StoreError::io("write", &script))?;
    for link in compilers.iter().map(|name| links.join(name)).filter(|link| !link.is_symlink()) {
        files::create_folder(&links)?;
        symlink(Path::new("..").join(SCRIPT), &link).map_err(StoreError::io("create", &link))?;
    }
    Ok(())
}
