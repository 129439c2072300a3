//! The folder that a run or a set of runs is stored in.

use std::path::{Path, PathBuf};

use super::progress::Progress;
use super::undo;
use crate::store::{Claim, StoreError, folder_name};

#[derive(Clone, Default)]
pub struct Destination {
    /// `None` for `loopscope-NAME`, numbered if that exists.
    pub output: Option<PathBuf>,
    /// Whether to replace the run that the folder holds.
    pub replace: bool,
}

impl Destination {
    /// For a run called `name`, before any numbering.
    pub fn path(&self, name: &str) -> PathBuf {
        self.output.clone().unwrap_or_else(|| default_folder(name).into())
    }

    pub fn claim(&self, name: &str, progress: Progress) -> Result<Claim, StoreError> {
        let stem = default_folder(name);
        undo::recover(&self.path(name), progress);
        match &self.output {
            Some(path) => Claim::new(path, self.replace),
            None if self.replace => Claim::new(Path::new(&stem), true),
            None => Claim::numbered(&stem),
        }
    }
}

pub fn default_folder(name: &str) -> String {
    folder_name(&format!("loopscope-{name}"))
}
