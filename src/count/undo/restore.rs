//! Undoes a log's records, from the last to the first.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use super::appends::{Append, take_out};
use super::attributes::{Time, modified, set_modified};
use super::copying::{copy_entry, force_to_disk, put_part_back};
use super::locks::{files_written_by, outside_holder};
use super::log::{Event, Log, Record, Saved};
use super::others::OtherWriters;
use super::save::parent;

/// What the user must be told.
#[derive(Default)]
pub struct Outcome {
    /// Of the files that others have changed since.
    pub notes: Vec<String>,
    /// What is not back yet. Its records and copies stay.
    pub failures: Vec<String>,
}

pub struct Restorer<'a> {
    home: &'a Path,
    /// For a run that was killed: when it was last known to be alive. Later changes may be the user's.
    last_alive: Option<Time>,
    /// And the second of its first record. What has not changed since came with a folder that the user has moved.
    began: Option<i64>,
    /// By device and inode, whether it was changed later or is in use. The undo changes it too, so the first answer
    /// holds.
    is_newer: HashMap<(u64, u64), bool>,
    /// Where the earlier records of a path apply, since the file there must stay as it is.
    stand_ins: HashMap<PathBuf, PathBuf>,
    /// By device and inode, the inode that a file or folder which was made again stands for.
    remade: HashMap<(u64, u64), u64>,
    /// By path and inode, those that are still in the file.
    appends: HashMap<(PathBuf, u64), Vec<Append>>,
    /// Inodes that keep what others have appended, and therefore its time.
    shared: HashSet<u64>,
    /// Of each older file in the log, by its inode: whether the run has written it other than by appending.
    is_overwritten: HashMap<u64, bool>,
    others: OtherWriters,
    outcome: &'a mut Outcome,
}

impl<'a> Restorer<'a> {
    pub fn new(home: &'a Path, last_alive: Option<Time>, outcome: &'a mut Outcome) -> Self {
        let (is_newer, stand_ins, remade, appends, shared, is_overwritten) = Default::default();
        let others = OtherWriters::read(home);
        Self {
            home,
            last_alive,
            began: None,
            is_newer,
            stand_ins,
            remade,
            appends,
            shared,
            is_overwritten,
            others,
            outcome,
        }
    }

    /// Each record goes once it is undone, so that an undo that is cut short can go on.
    pub fn undo_all(mut self, log: &Log) -> io::Result<()> {
        let mut stuck: Vec<PathBuf> = Vec::new();
        let records = log.numbers()?.into_iter().map(|number| Ok((number, log.read(number)?)));
        let records = records.collect::<io::Result<Vec<_>>>()?;
        self.began = self.last_alive.and(records.first()).and_then(|&(number, _)| log.second_of(number));
        for record in records.iter().filter_map(|(_, record)| record.as_ref()) {
            if let Event::Appended { list, .. } = &record.event {
                let of_all_ranks = self.appends.entry((record.path.clone().into(), record.inode)).or_default();
                of_all_ranks.extend(Append::read_all(&self.home.join(list))?);
            }
            // The inode of what is gone for good may have been used again.
            if !matches!(
                record.event,
                Event::Created | Event::EntriesChanged(_) | Event::Removed(Saved::Folder(_) | Saved::Copy(..))
            ) {
                *self.is_overwritten.entry(record.inode).or_default() |= matches!(record.event, Event::Written { .. });
            }
            // A database's files belong together, though only some are locked. A killed run's locks may linger.
            if matches!(record.event, Event::Created | Event::Written { .. })
                && self.last_alive.is_none()
                && let Some(holder) = outside_holder(record.path.as_ref())
            {
                self.is_newer.extend(files_written_by(holder).map(|found| ((found.dev(), found.ino()), true)));
            }
        }
        for (number, record) in records.into_iter().rev() {
            if let Some(record) = record {
                let paths = self.paths_of(&record);
                let is_related = |path: &PathBuf| stuck.iter().any(|at| at.starts_with(path) || path.starts_with(at));
                if paths.iter().any(is_related) {
                    // It must come after one that failed. A folder's time holds up nothing else.
                    stuck.extend(paths.into_iter().filter(|_| !matches!(record.event, Event::EntriesChanged(_))));
                    continue;
                } else if let Err(cause) = self.undo(&record) {
                    self.outcome.failures.push(format!("{}: {cause}", record.path.display()));
                    stuck.extend(paths);
                    continue;
                }
            }
            log.remove(number)?;
        }
        Ok(())
    }

    fn paths_of(&self, record: &Record) -> Vec<PathBuf> {
        let other = match &record.event {
            Event::Moved { to: other } | Event::Exchanged { with: other } => Some(other.into()),
            Event::Removed(Saved::Link(link)) => Some(self.home.join(link)),
            _ => None,
        };
        other.into_iter().chain([record.path.clone().into()]).collect()
    }

    fn undo(&mut self, record: &Record) -> io::Result<()> {
        let (path, inode) = (Path::new(&record.path), record.inode);
        match &record.event {
            Event::Created => {
                if !self.clear(path)? {
                    self.note(path, "it is left there");
                }
                Ok(())
            }
            Event::Linked => Ok(()),
            Event::Removed(saved) => self.bring_back(path, inode, saved),
            Event::Moved { to } => match self.find(to.as_ref(), inode) {
                Some((at, found)) if !found.is_dir() && self.is_newer(&found) => {
                    self.note(&at, &format!("it is not moved back to {}", path.display()));
                    self.stand_ins.insert(path.to_owned(), at);
                    Ok(())
                }
                Some((at, _)) => fs::rename(at, self.make_room(path)?),
                None => Ok(()),
            },
            Event::Exchanged { with } => match (self.find(with.as_ref(), inode), self.look(path)) {
                (Some((at, _)), Some(_)) => Ok(renameat2(AT_FDCWD, &at, AT_FDCWD, path, RenameFlags::RENAME_EXCHANGE)?),
                _ => Ok(()),
            },
            Event::Written { length, start, copy, is_whole } => {
                self.appends_from(path, inode, *length);
                self.shared.remove(&inode);
                let copy = copy.as_ref().map(|copy| self.home.join(copy));
                self.write_back(path, inode, *length, copy.as_deref().map(|copy| (copy, *start)), *is_whole)
            }
            Event::Appended { length, .. } => match (self.find(path, inode), self.appends_from(path, inode, *length)) {
                (Some((at, found)), appends) if at == path && !self.is_newer(&found) => {
                    let is_shared = take_out(&open_to_write(&at)?, *length, appends, self.last_alive.is_some())?;
                    // What is left after a later rank's writes may be an earlier rank's.
                    _ = if is_shared { self.shared.insert(inode) } else { self.shared.remove(&inode) };
                    Ok(())
                }
                _ => self.write_back(path, inode, *length, None, false),
            },
            Event::AttributesChanged(attributes) => match self.find(path, inode) {
                Some((at, found)) if !self.is_newer(&found) => {
                    attributes.apply(&at)?;
                    if self.shared.contains(&inode) {
                        let _ = set_modified(&at, modified(&found));
                    }
                    Ok(())
                }
                _ => Ok(()),
            },
            Event::EntriesChanged(time) => {
                if let Some((at, found)) = self.find(path, inode)
                    && !self.is_newer(&found)
                {
                    // Only its owner can.
                    let _ = set_modified(&at, *time);
                }
                Ok(())
            }
        }
    }

    fn appends_from(&mut self, path: &Path, inode: u64, length: u64) -> Vec<Append> {
        let all = self.appends.get_mut(&(path.to_owned(), inode));
        all.map(|all| all.extract_if(.., |append| append.earliest >= length).collect()).unwrap_or_default()
    }

    fn bring_back(&mut self, path: &Path, inode: u64, saved: &Saved) -> io::Result<()> {
        let found = self.look(path);
        let is_there = found.as_ref().is_some_and(|found| found.ino() == inode);
        match saved {
            Saved::Link(link) if is_there => fs::remove_file(self.home.join(link)).or_else(unless_missing),
            Saved::Link(link) => {
                let link = self.home.join(link);
                let Some((at, _)) = self.find(&link, inode).or_else(|| Some((link.clone(), self.look(&link)?))) else {
                    return Ok(());
                };
                fs::rename(at, self.make_room(path)?)?;
                fs::remove_file(link).or_else(unless_missing)
            }
            Saved::Copy(_, was) if is_there && found.as_ref().map(modified) == Some(was.modified) => Ok(()),
            Saved::Copy(copy, attributes) => {
                let at = self.make_room(path)?;
                copy_entry(&self.home.join(copy), &at).inspect_err(|_| _ = fs::remove_file(&at))?;
                self.remake(inode, &at).and_then(|()| attributes.apply(&at))
            }
            Saved::Folder(attributes) => {
                let at = match found {
                    Some(found) if found.is_dir() => {
                        self.remade.insert((found.dev(), found.ino()), inode);
                        return if self.is_newer(&found) { Ok(()) } else { attributes.apply(path) };
                    }
                    _ => self.make_room(path)?,
                };
                DirBuilder::new().mode(0o700).create(&at)?;
                self.remake(inode, &at).and_then(|()| attributes.apply(&at))
            }
        }
    }

    fn write_back(
        &mut self,
        path: &Path,
        inode: u64,
        length: u64,
        copy: Option<(&Path, u64)>,
        is_whole: bool,
    ) -> io::Result<()> {
        let at = match (self.find(path, inode), copy) {
            (Some((at, found)), _) if !self.is_newer(&found) => at,
            (Some((at, _)), Some((copy, _))) if is_whole => self.copy_beside(copy, &at, path, inode)?,
            (Some((at, _)), _) => self.copy_beside(&at, &at, path, inode)?,
            (None, Some((copy, _))) if is_whole && parent(path).is_dir() => {
                self.copy_beside(copy, path, path, inode)?
            }
            (None, _) => return Ok(()),
        };
        let file = open_to_write(&at)?;
        if file.metadata()?.len() != length {
            file.set_len(length)?;
        }
        if let Some((copy, start)) = copy {
            put_part_back(&File::open(copy)?, &file, start)?;
            // The copy is removed next.
            force_to_disk(&file)?;
        }
        Ok(nix::unistd::close(file)?)
    }

    fn copy_beside(&mut self, source: &Path, neighbour: &Path, path: &Path, inode: u64) -> io::Result<PathBuf> {
        let at = self.beside(neighbour, path);
        copy_entry(source, &at).inspect_err(|_| _ = fs::remove_file(&at))?;
        self.remake(inode, &at).map(|()| at)
    }

    fn remake(&mut self, inode: u64, at: &Path) -> io::Result<()> {
        let made = at.symlink_metadata()?;
        self.is_newer.insert((made.dev(), made.ino()), false);
        self.remade.insert((made.dev(), made.ino()), inode);
        Ok(())
    }

    /// Returns where to put what was at `path`.
    fn make_room(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.stand_ins.remove(path);
        fs::create_dir_all(parent(path))?;
        let is_free = self.clear(path)? && path.symlink_metadata().is_err();
        Ok(if is_free { path.to_owned() } else { self.beside(path, path) })
    }

    /// A free name for the earlier state of `path`.
    fn beside(&mut self, neighbour: &Path, path: &Path) -> PathBuf {
        let mut at = neighbour.with_added_extension("before-counting");
        while at.symlink_metadata().is_ok() {
            at.add_extension("again");
        }
        if !neighbour.starts_with(self.home) {
            self.note(neighbour, &format!("what it was before the counting run is in {}", at.display()));
        }
        self.stand_ins.insert(path.to_owned(), at.clone());
        at
    }

    /// Returns false if another's work is there.
    fn clear(&mut self, path: &Path) -> io::Result<bool> {
        match self.look(path) {
            None => Ok(true),
            Some(found) if found.is_dir() => match fs::remove_dir(path) {
                Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(false),
                removed => removed.map(|()| true),
            },
            Some(found) if self.is_newer(&found) || self.began.is_some_and(|began| found.ctime() < began) => Ok(false),
            Some(_) => fs::remove_file(path).map(|()| true),
        }
    }

    /// The file of a record, if it is still that.
    fn find(&mut self, path: &Path, inode: u64) -> Option<(PathBuf, Metadata)> {
        let at = self.stand_ins.get(path).map_or(path, PathBuf::as_path).to_owned();
        let found = self.look(&at)?;
        let own = self.remade.get(&(found.dev(), found.ino())).copied().unwrap_or(found.ino());
        (own == inode).then_some((at, found))
    }

    /// A record's path has no symbolic link in it. If one is there now, it leads to files that are none of ours.
    fn look(&mut self, path: &Path) -> Option<Metadata> {
        parent(path).canonicalize().ok().filter(|folder| folder == parent(path))?;
        self.is_newer(&parent(path).metadata().ok()?);
        let found = path.symlink_metadata().ok()?;
        let id = (found.dev(), found.ino());
        if found.is_file() && !self.is_newer.contains_key(&id) && self.may_hold_others_data(path, &found) {
            self.is_newer.insert(id, true);
        }
        self.is_newer(&found);
        Some(found)
    }

    /// That the undo would destroy.
    fn may_hold_others_data(&self, path: &Path, found: &Metadata) -> bool {
        let have_opened = || self.others.have_opened(path, found, self.last_alive.is_some());
        match self.is_overwritten.get(&found.ino()) {
            Some(&is_overwritten) => is_overwritten && have_opened(),
            None => self.others.have_made(found) || have_opened(),
        }
    }

    fn is_newer(&mut self, found: &Metadata) -> bool {
        let is_later = self.last_alive.is_some_and(|last_alive| (found.ctime(), found.ctime_nsec()) >= last_alive);
        *self.is_newer.entry((found.dev(), found.ino())).or_insert(is_later)
    }

    fn note(&mut self, path: &Path, what: &str) {
        self.outcome
            .notes
            .push(format!("{} may hold newer changes than the counting run's, so {what}", path.display()));
    }
}

/// The program may have opened it before it was made read-only.
fn open_to_write(path: &Path) -> io::Result<File> {
    let open = |reads| File::options().read(reads).write(true).custom_flags(libc::O_NOFOLLOW).open(path);
    open(true).or_else(|_| open(false)).or_else(|cause| {
        let mode = path.metadata()?.mode();
        fs::set_permissions(path, Permissions::from_mode(mode | 0o600)).or(Err(cause))?;
        let file = open(true);
        fs::set_permissions(path, Permissions::from_mode(mode)).and(file)
    })
}

fn unless_missing(cause: io::Error) -> io::Result<()> {
    if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) }
}
