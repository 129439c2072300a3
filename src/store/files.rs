//! Reading, writing and removing the files of runs and sets.

use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{StoreError, frames};

pub const PAGE: &str = "report.html";

pub fn read(path: &Path) -> Result<Vec<u8>, StoreError> {
    fs::read(path).map_err(StoreError::io("read", path))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, StoreError> {
    serde_json::from_slice(&read(path)?).map_err(|cause| StoreError::damaged(path, cause))
}

/// Looks at the version first: a newer manifest is not a damaged one.
pub fn read_manifest<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T, StoreError> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    match read_json::<Version>(path)?.format {
        found if found > known => Err(StoreError::TooNew { path: path.to_owned(), found, known }),
        _ => read_json(path),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<(), StoreError> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from);
    write(path, (json.map_err(StoreError::io("write", path))? + "\n").as_bytes())
}

/// `None` if there is no such file.
pub fn read_frame<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StoreError> {
    if !path.exists() {
        return Ok(None);
    }
    let frame = fs::File::open(path).and_then(|mut file| frames::next(&mut file));
    let frame = frame.map_err(StoreError::io("read", path))?;
    let frame = frame.ok_or_else(|| StoreError::damaged(path, "it is cut short"))?;
    frames::decode(&frame).map(Some).map_err(|cause| StoreError::damaged(path, cause))
}

pub fn write_frame(path: &Path, value: &impl Serialize) -> Result<(), StoreError> {
    write(path, &frames::encode(value).map_err(StoreError::io("write", path))?)
}

/// All of it or none of it, even on a full disk.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let written = fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path));
    if written.is_err() {
        let _ = fs::remove_file(&partial);
    }
    written.map_err(StoreError::io("write", path))
}

/// Removes what a kill has left of [`write`], for the files of `folder` that `is_own` knows by name.
pub fn remove_drafts(folder: &Path, is_own: impl Fn(&str) -> bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let whole = name.to_str().and_then(|name| name.strip_suffix(".partial")?.rsplit_once('.'));
        if whole.is_some_and(|(whole, _)| is_own(whole)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub fn create_folder(path: &Path) -> Result<(), StoreError> {
    fs::create_dir_all(path).map_err(StoreError::io("create", path))
}

/// A file that is not there is as good as removed.
pub fn remove(path: &Path) -> Result<(), StoreError> {
    match fs::remove_file(path) {
        Err(cause) if ![io::ErrorKind::NotFound, io::ErrorKind::NotADirectory].contains(&cause.kind()) => {
            Err(StoreError::io("remove", path)(cause))
        }
        _ => Ok(()),
    }
}

/// Removes the folder `inner` and those around it, short of `root`, as far as they are empty.
pub fn prune(root: &Path, inner: &Path) {
    for folder in inner.ancestors().filter(|folder| !folder.as_os_str().is_empty()) {
        let _ = fs::remove_dir(root.join(folder));
    }
}
