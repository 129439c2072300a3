//! The files of a run directory.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::PAGE;
use super::folder::{CODE, EVENTS, HOST, HOSTS};
use super::{
    Chunk, Claim, Code, Counts, FORMAT, Host, Manifest, Rank, RankRegistry, RecorderFolder, StoreError, files, frames,
};
use crate::machine::Peaks;

const MANIFEST: &str = "loopscope.json";
const PEAKS: &str = "hosts/0/peaks.json";
const COUNTS: &str = "counts.bin";

#[derive(Clone, Debug)]
pub struct RunDirectory {
    path: PathBuf,
}

impl RecorderFolder {
    pub(super) fn begin(&self, host: &Host) -> Result<EventWriter, StoreError> {
        files::create_folder(&self.path)?;
        files::write_json(&self.path.join(HOST), host)?;
        let path = self.path.join(EVENTS);
        let file = File::create_new(&path).map_err(StoreError::io("create", &path))?;
        // Some cluster file systems have no locks. There a live run merely looks like one that was cut short.
        let _ = file.try_lock();
        Ok(EventWriter { file, path })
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
    pub(super) fn at(path: &Path) -> Self {
        Self { path: path.to_owned() }
    }

    pub fn open(path: &Path) -> Result<(Self, Manifest), StoreError> {
        fs::metadata(path).map_err(StoreError::io("open", path))?;
        let directory = Self::at(path);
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
        self.data().iter().any(|name| self.path.join(name).canonicalize().is_ok_and(|file| file == path))
    }

    pub fn is_being_recorded(&self) -> bool {
        self.recorders().is_ok_and(|all| all.iter().any(RecorderFolder::is_being_recorded))
    }

    /// Whether any recorder has stored a chunk.
    pub(super) fn has_events(&self) -> bool {
        let first_chunk =
            |folder: &RecorderFolder| frames::next(&mut File::open(folder.path.join(EVENTS)).ok()?).ok()?;
        self.recorders().is_ok_and(|all| all.iter().any(|folder| first_chunk(folder).is_some()))
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> Result<(), StoreError> {
        self.write_json(MANIFEST, manifest)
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
        let of_ranks =
            [RankRegistry::timed, RankRegistry::counting].into_iter().flat_map(|registry| registry(&self.path).files());
        let inside = of_ranks.chain(of_recorders).filter_map(|path| Some(path.strip_prefix(&self.path).ok()?.into()));
        [PEAKS, COUNTS].map(PathBuf::from).into_iter().chain(inside).chain([MANIFEST.into()]).collect()
    }

    /// As [`Self::data`], with the page.
    pub(super) fn own_files(&self) -> Vec<PathBuf> {
        [PAGE.into()].into_iter().chain(self.data()).collect()
    }

    /// A run may have been stored with secrets. So what can hold one is read and written anew, and the page stays behind.
    pub(super) fn copy_to(&self, claim: Claim) -> Result<(), StoreError> {
        claim.prepare(&self.manifest()?)?;
        for name in self.data().into_iter().filter(|name| name != MANIFEST && self.path.join(name).exists()) {
            let (from, to) = (self.path.join(&name), claim.path().join(&name));
            claim.directory().make_folder_for(&name)?;
            let rank =
                name.extension().filter(|ending| *ending == "json").and_then(|_| files::read_json::<Rank>(&from).ok());
            if name.ends_with(HOST) {
                files::write_json(&to, &files::read_json::<Host>(&from)?)?;
            } else if name.ends_with(CODE) {
                files::write_frame(&to, &Code::read(&from)?)?;
            } else if let Some(rank) = rank {
                files::write_json(&to, &rank)?;
            } else if !RankRegistry::is_only_for_ranks(&name) {
                files::write(&to, &files::read(&from)?)?;
            }
        }
        claim.commit()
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
