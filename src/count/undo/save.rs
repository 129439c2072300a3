//! Saves what a call is about to change, unless that is saved already or the counting run's own work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, eaccess, geteuid};

use super::FOLDER;
use super::attributes::{Attributes, modified};
use super::copying::{copy_entry, copy_part, create_private};
use super::log::{Event, Log, Record, Saved};
use super::lookup::{is_same, reopening};

/// A file that is there, or a name that is free.
pub struct Entry {
    pub path: PathBuf,
    pub metadata: Option<Metadata>,
}

/// Writes one log, and knows what it holds.
pub struct Saver {
    /// The undo folder.
    home: PathBuf,
    log: Log,
    /// Part of the name of each copy, which no other saver has.
    id: String,
    copies: u64,
    /// The names that the undo will clear. What is there is the run's own, unless it is one of `older`.
    cleared: BTreeSet<PathBuf>,
    /// The inodes that were there before the run, and may now be found under a name of `cleared`.
    older: HashSet<u64>,
    /// The hard links to the removed ones, which the program may still have open.
    links: HashMap<u64, PathBuf>,
    whole: HashSet<(PathBuf, u64)>,
    dated: BTreeSet<PathBuf>,
    /// By device: the folder for hard links on another file system than the log's.
    link_folders: BTreeMap<u64, PathBuf>,
}

impl Saver {
    pub fn new(home: PathBuf, log: Log, id: String) -> Self {
        let (copies, cleared, older, links, whole, dated, link_folders) = Default::default();
        Self { home, log, id, copies, cleared, older, links, whole, dated, link_folders }
    }

    /// Call it before anything else, and keep what it returns until the change is saved.
    pub fn lock(&self) -> io::Result<File> {
        self.log.lock()
    }

    /// Call it after looking at the files, which may show the changes of other ranks.
    pub fn catch_up(&mut self) {
        self.log.news().iter().for_each(|record| self.learn(record));
    }

    /// The hard link to a file that was removed.
    pub fn link_to(&self, metadata: &Metadata) -> Option<PathBuf> {
        let link = self.links.get(&metadata.ino())?;
        link.symlink_metadata().is_ok_and(|found| is_same(&found, metadata)).then(|| link.clone())
    }

    /// Whether the run may write it with no more saving.
    pub fn has_whole(&self, path: &Path, metadata: &Metadata) -> bool {
        self.is_new(path, metadata) || self.whole.contains(&(path.to_owned(), metadata.ino()))
    }

    fn is_new(&self, path: &Path, metadata: &Metadata) -> bool {
        self.cleared.contains(path) && !self.older.contains(&metadata.ino())
    }

    pub fn create(&mut self, path: &Path) -> io::Result<()> {
        if self.cleared.contains(path) || !may_write_in(parent(path)) {
            return Ok(());
        }
        self.date_parent(path)?;
        self.append(path, 0, Event::Created)
    }

    pub fn link(&mut self, from: &Path, metadata: &Metadata) -> io::Result<()> {
        if self.is_new(from, metadata) { Ok(()) } else { self.append(from, metadata.ino(), Event::Linked) }
    }

    pub fn remove(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        // A new folder may have held older files, which come back by way of it.
        if (self.is_new(path, metadata) && !metadata.is_dir()) || !may_remove(path, metadata) {
            return Ok(());
        }
        self.date_parent(path)?;
        let saved = if metadata.is_dir() {
            Saved::Folder(Attributes::of(path, metadata))
        } else if let Ok(link) = self.hard_link(path, metadata) {
            Saved::Link(link)
        } else {
            let copy = self.next_copy();
            match copy_entry(path, &self.home.join(&copy)) {
                // Another rank has removed it, and has saved it.
                Err(_) if path.symlink_metadata().is_err() => return Ok(()),
                copied => copied.map(|()| Saved::Copy(copy, Attributes::of(path, metadata)))?,
            }
        };
        self.append(path, metadata.ino(), Event::Removed(saved))
    }

    pub fn rename(&mut self, from: &Path, metadata: &Metadata, to: &Entry, flags: u32) -> io::Result<()> {
        if !may_remove(from, metadata) {
            return Ok(());
        }
        match &to.metadata {
            None if flags & libc::RENAME_EXCHANGE != 0 => return Ok(()),
            None => self.create(&to.path)?,
            Some(other) if flags & libc::RENAME_NOREPLACE != 0 || is_same(other, metadata) => return Ok(()),
            Some(other) if flags & libc::RENAME_EXCHANGE != 0 => {
                [from, &to.path].into_iter().try_for_each(|path| self.date_parent(path))?;
                self.append(&to.path, other.ino(), Event::Linked)?;
                return self.append(from, metadata.ino(), Event::Exchanged { with: to.path.clone().into() });
            }
            Some(other) => self.remove(&to.path, other)?,
        }
        // The records of what lies in a folder name it by its old path.
        if self.is_new(from, metadata) && !metadata.is_dir() {
            return Ok(());
        }
        self.date_parent(from)?;
        self.append(from, metadata.ino(), Event::Moved { to: to.path.clone().into() })
    }

    pub fn attributes(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        // A new folder that is made read-only must be made writable again, to be emptied.
        if self.is_new(path, metadata) && !metadata.is_dir() {
            return Ok(());
        }
        self.append(path, metadata.ino(), Event::AttributesChanged(Attributes::of(path, metadata)))
    }

    /// They cannot be put back, and some would keep anything else from being put back.
    pub fn flags(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        if self.is_new(path, metadata) { Ok(()) } else { Err(io::Error::other("its chattr flags are about to be set")) }
    }

    /// Saves that the file had `length` bytes, and those of `part`, which may be none.
    pub fn contents(&mut self, path: &Path, file: &File, length: u64, part: Range<u64>) -> io::Result<()> {
        let copy = (!part.is_empty()).then(|| self.next_copy());
        if let Some(copy) = &copy {
            copy_part(&File::open(reopening(file))?, part.clone(), &self.home.join(copy))?;
        }
        let event = Event::Written { length, start: part.start, copy, is_whole: part == (0..length) };
        self.append(path, file.metadata()?.ino(), event)
    }

    /// Returns the list for the writes.
    pub fn appends(&mut self, path: &Path, metadata: &Metadata) -> io::Result<File> {
        let list = self.next_copy();
        let file = create_private(&self.home.join(&list))?;
        self.attributes(path, metadata)?;
        self.append(path, metadata.ino(), Event::Appended { length: metadata.len(), list }).map(|()| file)
    }

    fn date_parent(&mut self, path: &Path) -> io::Result<()> {
        let folder = parent(path);
        match folder.symlink_metadata() {
            Ok(metadata) if !self.dated.contains(folder) && !self.is_new(folder, &metadata) => {
                self.append(folder, metadata.ino(), Event::EntriesChanged(modified(&metadata)))
            }
            _ => Ok(()),
        }
    }

    fn hard_link(&mut self, path: &Path, metadata: &Metadata) -> io::Result<OsString> {
        let link = self.next_copy();
        match fs::hard_link(path, self.home.join(&link)) {
            Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
                let link = self.link_folder(path, metadata.dev())?.join(link);
                fs::hard_link(path, &link).map(|()| link.into())
            }
            linked => linked.map(|()| link),
        }
    }

    /// As high up as it can be, where the program is least likely to list or remove it. The file's own folder may be
    /// the next thing that `rm -r` removes.
    fn link_folder(&mut self, path: &Path, device: u64) -> io::Result<PathBuf> {
        if let Some(folder) = self.link_folders.get(&device) {
            return Ok(folder.clone());
        }
        let is_on_device = |folder: &&Path| folder.metadata().is_ok_and(|found| found.dev() == device);
        let highest = parent(path).ancestors().take_while(is_on_device).filter(|folder| may_write_in(folder)).last();
        let is_top = |folder: &&Path| *folder != parent(path) || !folder.parent().is_some_and(|up| is_on_device(&up));
        let folder = highest.filter(is_top).ok_or(io::ErrorKind::CrossesDevices)?.join(format!("{FOLDER}-{}", self.id));
        self.date_parent(&folder)?;
        self.append(&folder, 0, Event::Created)?;
        DirBuilder::new().mode(0o700).create(&folder)?;
        self.link_folders.insert(device, folder.clone());
        Ok(folder)
    }

    fn next_copy(&mut self) -> OsString {
        self.copies += 1;
        format!("saved-{}-{}", self.id, self.copies).into()
    }

    fn append(&mut self, path: &Path, inode: u64, event: Event) -> io::Result<()> {
        let record = Record { path: path.into(), inode, event };
        self.log.append(&record).map(|()| self.learn(&record))
    }

    fn learn(&mut self, record: &Record) {
        let path = PathBuf::from(&record.path);
        match &record.event {
            Event::Created => drop(self.cleared.insert(path)),
            Event::Linked => drop(self.older.insert(record.inode)),
            Event::Removed(Saved::Folder(_)) if self.cleared.contains(&path) => {}
            Event::Removed(saved) => {
                if let Saved::Link(link) = saved {
                    self.links.entry(record.inode).or_insert_with(|| self.home.join(link));
                }
                self.older.insert(record.inode);
                self.cleared.insert(path);
            }
            Event::Moved { to: other } | Event::Exchanged { with: other } => {
                [&path, Path::new(other)].into_iter().for_each(|folder| self.forget_inside(folder));
                self.older.insert(record.inode);
                self.cleared.extend(matches!(record.event, Event::Moved { .. }).then_some(path));
            }
            Event::Written { is_whole: true, .. } => drop(self.whole.insert((path, record.inode))),
            Event::EntriesChanged(_) => drop(self.dated.insert(path)),
            Event::Written { .. } | Event::Appended { .. } | Event::AttributesChanged(_) => {}
        }
    }

    /// What is forgotten is saved once more, which does no harm.
    fn forget_inside(&mut self, folder: &Path) {
        self.dated.remove(folder);
        for paths in [&mut self.cleared, &mut self.dated] {
            let inside = paths.range(folder.to_owned()..).take_while(|path| path.starts_with(folder));
            Vec::from_iter(inside.filter(|path| *path != folder).cloned())
                .iter()
                .for_each(|path| _ = paths.remove(path));
        }
    }
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn may_write_in(folder: &Path) -> bool {
    may_write(folder) && folder.is_dir()
}

/// If not, the call will fail, and what others do to the file meanwhile is not ours to undo. Its owner may, since in a
/// user namespace the program can pass over the mode.
pub fn may_write(path: &Path) -> bool {
    match eaccess(path, AccessFlags::W_OK) {
        Err(nix::Error::EROFS) => false,
        Err(nix::Error::EACCES) => path.metadata().is_ok_and(|found| found.uid() == geteuid().as_raw()),
        _ => true,
    }
}

fn may_remove(path: &Path, metadata: &Metadata) -> bool {
    let is_ours = |metadata: &Metadata| geteuid().is_root() || metadata.uid() == geteuid().as_raw();
    let allows = |folder: Metadata| folder.mode() & libc::S_ISVTX == 0 || is_ours(&folder) || is_ours(metadata);
    may_write(parent(path)) && parent(path).metadata().is_ok_and(allows)
}
