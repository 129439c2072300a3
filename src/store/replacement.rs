//! Replaces the run or set in a folder so that a kill at any moment leaves one of the two to open.
//!
//! The earlier one is first linked into a hidden folder, which appears and goes in one rename. While that exists, the
//! folder stands for the earlier one unless the new one has results.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{RunDirectory, SetDirectory, StoreError, files};

const EARLIER: &str = ".loopscope-earlier";
/// The same while it is filled or emptied. Nothing in it counts.
const SCRATCH: &str = ".loopscope-scratch";

/// A `--replace` that has begun in a folder and not ended.
pub struct Replacement<'a> {
    folder: &'a Path,
}

impl<'a> Replacement<'a> {
    pub fn unfinished(folder: &'a Path) -> Option<Self> {
        folder.join(EARLIER).is_dir().then_some(Self { folder })
    }

    /// Where the run or set is that is being replaced.
    pub fn earlier(&self) -> PathBuf {
        self.folder.join(EARLIER)
    }

    pub fn has_results(&self) -> bool {
        has_results(self.folder)
    }

    /// Leaves the folder without any of the own files of its run or set.
    pub(super) fn begin(folder: &Path) -> Result<(), StoreError> {
        let files = own_files(folder);
        if files.is_empty() {
            return Ok(());
        }
        Self::finish(folder)?;
        let scratch = folder.join(SCRATCH);
        link_all(&files, folder, &scratch)?;
        fs::rename(&scratch, folder.join(EARLIER)).map_err(StoreError::io("write in", folder))?;
        // The manifest first: without it, what is left has no results.
        remove_all(folder, files.iter().rev())
    }

    /// Gives up the earlier run or set, if there is one.
    pub fn finish(folder: &Path) -> Result<(), StoreError> {
        let scratch = folder.join(SCRATCH);
        let unless_missing = |done: io::Result<()>| match done {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            done => done.map_err(StoreError::io("remove the earlier run from", folder)),
        };
        unless_missing(fs::remove_dir_all(&scratch))?;
        unless_missing(fs::rename(folder.join(EARLIER), &scratch).and_then(|()| fs::remove_dir_all(&scratch)))
    }

    /// Removes the new run or set, and puts the earlier one back if there is one.
    pub(super) fn undo(folder: &Path) -> Result<(), StoreError> {
        let earlier = folder.join(EARLIER);
        remove_all(folder, own_files(folder).iter())?;
        link_all(&own_files(&earlier), &earlier, folder)?;
        Self::finish(folder)
    }
}

pub(super) fn has_results(folder: &Path) -> bool {
    RunDirectory::open(folder).is_ok_and(|(run, _)| run.has_events())
        || SetDirectory::open(folder).is_ok_and(|(_, set)| set.variants.iter().any(|variant| variant.finished > 0))
}

/// Those that may be there, relative to the folder, with the manifest last.
fn own_files(folder: &Path) -> Vec<PathBuf> {
    let of_set = SetDirectory::open(folder).map(|(set, manifest)| set.own_files(&manifest));
    let mut files = of_set.or_else(|_| RunDirectory::open(folder).map(|(run, _)| run.own_files())).unwrap_or_default();
    files.retain(|name| !folder.join(name).is_dir());
    files
}

fn link_all(names: &[PathBuf], from: &Path, to: &Path) -> Result<(), StoreError> {
    names.iter().filter(|name| from.join(name).exists()).try_for_each(|name| {
        let (from, to) = (from.join(name), to.join(name));
        to.parent().map_or(Ok(()), files::create_folder)?;
        files::remove(&to)?;
        // Not every file system has links.
        fs::hard_link(&from, &to).or_else(|_| files::write(&to, &files::read(&from)?))
    })
}

fn remove_all<'a>(folder: &Path, names: impl Iterator<Item = &'a PathBuf> + Clone) -> Result<(), StoreError> {
    names.clone().try_for_each(|name| files::remove(&folder.join(name)))?;
    let inner: BTreeSet<&Path> = names.clone().filter_map(|name| name.parent()).collect();
    for inner in inner {
        files::remove_drafts(&folder.join(inner), |whole| names.clone().any(|name| *name == inner.join(whole)));
        files::prune(folder, inner);
    }
    Ok(())
}
