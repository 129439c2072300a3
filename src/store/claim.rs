//! The right to write a run or a set into a folder.

use std::cell::Cell;
use std::path::Path;
use std::{fs, io};

use super::replacement::has_results;
use super::{EventWriter, FolderLock, Host, Manifest, Replacement, RunDirectory, SetDirectory, StoreError};

/// Nothing in the folder changes until [`Claim::prepare`], and what it held is kept until [`Claim::commit`]. A claim
/// that ends without results, as for a program that cannot start, leaves the folder as it found it.
pub struct Claim {
    directory: RunDirectory,
    /// Only `None` while it is dropped.
    lock: Option<FolderLock>,
    made: bool,
    can_be_undone: Cell<bool>,
}

impl Claim {
    pub fn new(path: &Path, replace: bool) -> Result<Self, StoreError> {
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent).map_err(StoreError::io("create", parent))?;
        }
        let made = match fs::create_dir(path) {
            Ok(()) => true,
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(StoreError::io("create", path)(cause))?,
            Err(_) if !replace => Err(StoreError::Exists(path.to_owned()))?,
            Err(_) if !path.is_dir() => Err(StoreError::NotReplaceable(path.to_owned()))?,
            Err(_) => false,
        };
        let mut claim = Self::of_existing(path)?;
        claim.made = made;
        // A job's ranks go on when the loopscope around their launcher has died.
        if claim.directory.is_being_recorded() {
            return Err(StoreError::Busy(path.to_owned()));
        }
        if Replacement::unfinished(path).is_some_and(|replacement| !replacement.has_results()) {
            Replacement::undo(path)?;
        }
        match RunDirectory::open(path) {
            Err(_) if holds_nothing(path) || SetDirectory::open(path).is_ok() => Ok(claim),
            Err(StoreError::NotARun(_)) => Err(StoreError::NotReplaceable(path.to_owned())),
            opened if replace => opened.map(|_| claim),
            // A `--replace` has recorded into the folder since it was made.
            _ => Err(StoreError::Exists(path.to_owned())),
        }
    }

    /// The first of `stem`, `stem-2`, `stem-3` and so on that does not exist.
    pub fn numbered(stem: &str) -> Result<Self, StoreError> {
        let mut number = 1;
        loop {
            let name = if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") };
            match Self::new(Path::new(&name), false) {
                Err(StoreError::Exists(_) | StoreError::Busy(_)) => number += 1,
                result => return result,
            }
        }
    }

    /// To add to what the folder holds.
    pub(super) fn of_existing(path: &Path) -> Result<Self, StoreError> {
        let lock = Some(FolderLock::take(path)?);
        Ok(Self { directory: RunDirectory::at(path), lock, made: false, can_be_undone: Cell::new(false) })
    }

    pub fn directory(&self) -> RunDirectory {
        self.directory.clone()
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Sets the own files of an earlier run or set aside, and no others.
    pub(super) fn make_room(&self) -> Result<(), StoreError> {
        self.can_be_undone.set(true);
        Replacement::begin(self.path())
    }

    /// Makes it an empty run, which recorders can then join.
    pub fn prepare(&self, manifest: &Manifest) -> Result<(), StoreError> {
        self.make_room()?;
        self.directory.write_manifest(manifest)
    }

    /// For a run's only recorder, whose number is 0.
    pub fn begin(&self, host: &Host) -> Result<EventWriter, StoreError> {
        self.directory.recorder(0).begin(host)
    }

    /// What was written is to stay, and what it replaces to go.
    pub fn commit(&self) -> Result<(), StoreError> {
        self.can_be_undone.set(false);
        Replacement::finish(self.path())
    }

    /// For a run that other processes record, the last of which calls [`Replacement::finish`].
    pub fn hand_over(&self) {
        self.can_be_undone.set(false);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let path = self.directory.path();
        if self.can_be_undone.get() && !has_results(path) {
            // If this fails, the folder still stands for the earlier run, and the next claim tries again.
            let _ = Replacement::undo(path);
        }
        self.lock = None;
        if self.made {
            // This fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(path);
        }
    }
}

/// But for the lock, and what a loopscope that was killed before its manifest may have left.
fn holds_nothing(folder: &Path) -> bool {
    let is_ours =
        |name: &str| name.starts_with(".loopscope-") || name.starts_with("loopscope") && name.ends_with(".partial");
    fs::read_dir(folder)
        .is_ok_and(|entries| entries.flatten().all(|entry| is_ours(&entry.file_name().to_string_lossy())))
}
