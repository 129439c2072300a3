//! The lock that lets one loopscope at a time write a run's or a set's folder.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::StoreError;

/// A file, because on NFS the lock of a folder holds on one host only.
pub(super) const LOCK: &str = ".loopscope-lock";

/// The kernel releases it when its holder dies, however it dies.
pub struct FolderLock {
    path: PathBuf,
    _file: File,
}

impl FolderLock {
    pub fn take(folder: &Path) -> Result<Self, StoreError> {
        let path = folder.join(LOCK);
        let file = File::options().append(true).create(true).open(&path).map_err(StoreError::io("write in", folder))?;
        // Any other failure is that of a cluster file system without locks.
        let is_held = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        // Its last holder may have removed it since it was opened.
        let inode = |metadata: fs::Metadata| metadata.ino();
        if is_held || file.metadata().map(inode).ok() != path.metadata().map(inode).ok() {
            return Err(StoreError::Busy(folder.to_owned()));
        }
        Ok(Self { path, _file: file })
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
