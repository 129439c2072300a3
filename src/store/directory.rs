//! The files of a run directory.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::PAGE;
use super::folder::{CODE, EVENTS, HOST, HOSTS};
use super::{Chunk, Counts, FORMAT, Host, Manifest, RecorderFolder, Roll, SetDirectory, StoreError, files, frames};
use crate::machine::Peaks;

const MANIFEST: &str = "loopscope.json";
const PEAKS: &str = "hosts/0/peaks.json";
const COUNTS: &str = "counts.bin";

#[derive(Clone, Debug)]
pub struct RunDirectory {
    path: PathBuf,
}

/// The right to record into a folder. Nothing in it changes until [`Claim::begin`], so a mistyped program costs no
/// earlier run; and a folder that was made for the claim goes again with it.
pub struct Claim {
    directory: RunDirectory,
    made: bool,
}

impl Claim {
    pub fn new(path: &Path, replace: bool) -> Result<Self, StoreError> {
        let directory = RunDirectory { path: path.to_owned() };
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent).map_err(StoreError::io("create", parent))?;
        }
        match fs::create_dir(path) {
            Ok(()) => return Ok(Self { directory, made: true }),
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(StoreError::io("create", path)(cause))?,
            Err(_) if !replace => Err(StoreError::Exists(path.to_owned()))?,
            Err(_) => {}
        }
        let empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        match directory.manifest() {
            Err(_) if empty || SetDirectory::open(path).is_ok() => {}
            Err(StoreError::NotARun(_)) => return Err(StoreError::NotReplaceable(path.to_owned())),
            manifest => drop(manifest?),
        }
        if directory.is_being_recorded() || SetDirectory::is_being_written(path) {
            return Err(StoreError::Busy(path.to_owned()));
        }
        tempfile::tempfile_in(path).map_err(StoreError::io("write in", path))?;
        Ok(Self { directory, made: false })
    }

    /// The first of `stem`, `stem-2`, `stem-3` and so on that does not exist.
    pub fn numbered(stem: &str) -> Result<Self, StoreError> {
        let mut number = 1;
        loop {
            let name = if number == 1 { stem.to_owned() } else { format!("{stem}-{number}") };
            match Self::new(Path::new(&name), false) {
                Err(StoreError::Exists(_)) => number += 1,
                result => return result,
            }
        }
    }

    pub fn directory(&self) -> RunDirectory {
        self.directory.clone()
    }

    pub fn path(&self) -> &Path {
        &self.directory.path
    }

    /// Removes the own files of an earlier run or set, and no others.
    pub(super) fn make_room(&self) -> Result<(), StoreError> {
        if let Ok((set, manifest)) = SetDirectory::open(self.path()) {
            set.clear(&manifest)?;
        }
        if self.directory.manifest().is_ok() { self.directory.clear() } else { Ok(()) }
    }

    /// Makes it an empty run, which recorders can then join.
    pub fn prepare(&self, manifest: &Manifest) -> Result<(), StoreError> {
        self.make_room()?;
        self.directory.write_json(MANIFEST, manifest)
    }

    /// For a run's only recorder, whose number is 0.
    pub fn begin(self, manifest: &Manifest, host: &Host) -> Result<EventWriter, StoreError> {
        self.prepare(manifest)?;
        self.directory.recorder(0).begin(host)
    }
}

impl RecorderFolder {
    fn begin(&self, host: &Host) -> Result<EventWriter, StoreError> {
        files::create_folder(&self.path)?;
        files::write_json(&self.path.join(HOST), host)?;
        let path = self.path.join(EVENTS);
        let file = File::create_new(&path).map_err(StoreError::io("create", &path))?;
        // Some cluster file systems have no locks. There a live run merely looks like one that was cut short.
        let _ = file.try_lock();
        Ok(EventWriter { file, path })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.made {
            // This fails, as it should, once the folder holds anything.
            let _ = fs::remove_dir(&self.directory.path);
        }
    }
}

/// Holds a lock that the kernel drops when the recorder dies, however it dies.
pub struct EventWriter {
    file: File,
    path: PathBuf,
}

impl EventWriter {
    pub fn append(&mut self, chunk: &Chunk) -> Result<(), StoreError> {
        frames::encode(chunk).and_then(|frame| self.file.write_all(&frame)).map_err(StoreError::io("write", &self.path))
    }
}

impl RunDirectory {
    pub fn open(path: &Path) -> Result<(Self, Manifest), StoreError> {
        fs::metadata(path).map_err(StoreError::io("open", path))?;
        let directory = Self { path: path.to_owned() };
        let manifest = directory.manifest()?;
        Ok((directory, manifest))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn page(&self) -> PathBuf {
        self.path.join(PAGE)
    }

    /// Whether writing to `path` would destroy a part of the run.
    pub fn needs(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        self.data().iter().any(|name| self.path.join(name).canonicalize().is_ok_and(|own| own == path))
    }

    pub fn is_being_recorded(&self) -> bool {
        self.recorders().is_ok_and(|all| all.iter().any(RecorderFolder::is_being_recorded))
    }

    fn manifest(&self) -> Result<Manifest, StoreError> {
        if self.path.join(MANIFEST).metadata().is_err_and(|cause| cause.kind() != io::ErrorKind::PermissionDenied) {
            return Err(StoreError::NotARun(self.path.clone()));
        }
        files::read_manifest(&self.path.join(MANIFEST), FORMAT)
    }

    /// Gives one of a job's recorders a folder: the first that is free, from the number of its first rank.
    pub fn add_recorder(&self, rank: u32, host: &Host) -> Result<(RecorderFolder, EventWriter), StoreError> {
        files::create_folder(&self.path.join(HOSTS))?;
        let mut number = rank;
        loop {
            let folder = self.recorder(number);
            match fs::create_dir(&folder.path) {
                Ok(()) => return folder.begin(host).map(|writer| (folder, writer)),
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => number = number.wrapping_add(1),
                Err(cause) => return Err(StoreError::io("create", &folder.path)(cause)),
            }
        }
    }

    /// The run's own files that may be there, by their paths inside it. The manifest is the last, so that a removal
    /// that is cut short still leaves a run, which can be replaced.
    fn data(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path.join(HOSTS)).into_iter().flatten().flatten();
        let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let of_recorders =
            numbers.flat_map(|number| [CODE, EVENTS, HOST].map(|name| self.recorder(number).path.join(name)));
        let of_ranks = [Roll::timed, Roll::counting].into_iter().flat_map(|roll| roll(&self.path).files());
        let inside = of_ranks.chain(of_recorders).filter_map(|path| Some(path.strip_prefix(&self.path).ok()?.into()));
        [PEAKS, COUNTS].map(PathBuf::from).into_iter().chain(inside).chain([MANIFEST.into()]).collect()
    }

    pub fn clear(&self) -> Result<(), StoreError> {
        let data = self.data();
        [PAGE.into()].iter().chain(&data).try_for_each(|name| files::remove(&self.path.join(name)))?;
        let folders: BTreeSet<&Path> = data.iter().filter_map(|name| name.parent()).collect();
        folders.into_iter().for_each(|folder| files::prune(&self.path, folder));
        Ok(())
    }

    pub(super) fn copy_to(&self, claim: Claim) -> Result<(), StoreError> {
        claim.make_room()?;
        let all = self.data().into_iter().rev().chain([PAGE.into()]);
        for name in all.filter(|name| self.path.join(name).exists()) {
            claim.directory.make_folder_for(&name)?;
            files::write(&claim.path().join(&name), &files::read(&self.path.join(&name))?)?;
        }
        Ok(())
    }

    fn make_folder_for(&self, name: &Path) -> Result<(), StoreError> {
        name.parent().map_or(Ok(()), |folder| files::create_folder(&self.path.join(folder)))
    }

    /// `None` without a counting run.
    pub fn counts(&self) -> Result<Option<Counts>, StoreError> {
        files::read_frame(&self.path.join(COUNTS))
    }

    pub fn write_counts(&self, counts: &Counts) -> Result<(), StoreError> {
        files::write_frame(&self.path.join(COUNTS), counts)
    }

    pub fn peaks(&self) -> Result<Option<Peaks>, StoreError> {
        self.path.join(PEAKS).exists().then(|| self.read_json(PEAKS)).transpose()
    }

    pub fn write_peaks(&self, peaks: &Peaks) -> Result<(), StoreError> {
        self.make_folder_for(PEAKS.as_ref())?;
        self.write_json(PEAKS, peaks)
    }

    pub fn write_page(&self, html: &str) -> Result<(), StoreError> {
        self.write(PAGE, html.as_bytes())
    }

    fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<T, StoreError> {
        files::read_json(&self.path.join(name))
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
        files::write_json(&self.path.join(name), value)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        files::write(&self.path.join(name), bytes)
    }
}

/// A user's name for something, made safe for a path and a shell.
pub fn folder_name(name: &str) -> String {
    let is_plain = |c: &char| c.is_alphanumeric() || "-_.+".contains(*c);
    name.chars().map(|c| Some(c).filter(is_plain).unwrap_or('_')).take(60).collect()
}
