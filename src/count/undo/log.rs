//! The undo log: a numbered file for each change, which is written before the change is made.
//!
//! Ranks write into one log. Each reads a file's state before it takes a number, and changes the file only afterwards.
//! So the first record of anything holds what was there before the run, and undoing from the last record to the first
//! is right even on a file system that has no locks.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::attributes::{Attributes, Time};
use super::copying::force_to_disk;

/// What is about to happen to the file at `path`. The call may yet fail, so each undo first looks whether it is due.
/// Saved copies have paths from the undo folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub path: OsString,
    /// Of what is there. For [`Event::Created`] there is nothing.
    pub inode: u64,
    pub event: Event,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Event {
    Created,
    /// It gets another name, which has its own record.
    Linked,
    Removed(Saved),
    Moved {
        to: OsString,
    },
    Exchanged {
        with: OsString,
    },
    /// It had this length, and from `start` on, the bytes of `copy`.
    Written {
        length: u64,
        start: u64,
        copy: Option<OsString>,
        is_whole: bool,
    },
    /// It had this length, and `list` has each write.
    Appended {
        length: u64,
        list: OsString,
    },
    AttributesChanged(Attributes),
    /// A folder that was last modified at this time gets or loses an entry.
    EntriesChanged(Time),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Saved {
    /// A hard link, by which the same inode comes back.
    Link(OsString),
    Copy(OsString, Attributes),
    Folder(Attributes),
}

pub struct Log {
    folder: PathBuf,
    next: u64,
    /// Records that were still being written when they were last looked at.
    unread: Vec<u64>,
}

impl Log {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, next: 0, unread: Vec::new() }
    }

    /// Where the file system has locks, it spares ranks from saving the same file at once.
    pub fn lock(&self) -> io::Result<File> {
        let open = || File::options().write(true).create(true).truncate(false).open(self.folder.join("lock"));
        let file = open().or_else(|_| fs::create_dir(&self.folder).or(Ok(())).and_then(|()| open()))?;
        let _ = file.lock();
        Ok(file)
    }

    /// What others have written since the last call.
    pub fn news(&mut self) -> Vec<Record> {
        // Opening a folder makes NFS forget that a name was not in it.
        drop(File::open(&self.folder));
        while self.file(self.next).exists() {
            self.unread.push(self.next);
            self.next += 1;
        }
        let mut records = Vec::new();
        for number in std::mem::take(&mut self.unread) {
            match self.read(number) {
                Ok(Some(record)) => records.push(record),
                _ => self.unread.push(number),
            }
        }
        records
    }

    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        let bytes = rmp_serde::to_vec_named(record).map_err(io::Error::other)?;
        let mut file = loop {
            self.next += 1;
            match File::create_new(self.file(self.next - 1)) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => self.unread.push(self.next - 1),
                file => break file?,
            }
        };
        file.write_all(&bytes)?;
        // Data are about to be destroyed.
        if matches!(
            record.event,
            Event::Written { copy: Some(_), .. } | Event::Removed(Saved::Link(_) | Saved::Copy(..))
        ) {
            force_to_disk(&file)?;
        }
        Ok(nix::unistd::close(file)?)
    }

    /// In order.
    pub fn numbers(&self) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// `None` for one that was cut short, whose change was therefore not made.
    pub fn read(&self, number: u64) -> io::Result<Option<Record>> {
        Ok(rmp_serde::from_slice(&fs::read(self.file(number))?).ok())
    }

    /// When it was written.
    pub fn second_of(&self, number: u64) -> Option<i64> {
        Some(self.file(number).metadata().ok()?.mtime())
    }

    pub fn remove(&self, number: u64) -> io::Result<()> {
        fs::remove_file(self.file(number))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn file(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }
}
