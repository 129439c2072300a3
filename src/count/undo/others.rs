//! Finds the files that another process has written besides the counting run. Undoing those would lose its data.
//!
//! The kernel does not say who writes a file, but it tells each time that a writer closes one. Each member lists those
//! closes, and the run's own opens. A file with more closes than opens has had another writer.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::SystemTime;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use super::Member;
use super::copying::create_private;
use super::file_system::{OF_THE_NETWORK, kind_of};
use super::locks::files_written_by;
use super::member::host_of;
use crate::process::{CloseWatch, has_hung_up, has_writer};

/// In the undo folder, with a list for each member.
const LISTS: &str = "writers";

/// An inode and its time of birth. A device's number differs between hosts.
type Inode = (u64, Option<SystemTime>);

fn inode_of(metadata: &Metadata) -> Inode {
    (metadata.ino(), metadata.created().ok())
}

#[derive(Serialize, Deserialize)]
enum Sighting {
    OpenedByRun(Inode),
    Closed(Inode),
}

impl Sighting {
    fn note_in(&self, mut list: &File) -> io::Result<()> {
        list.write_all(&rmp_serde::to_vec(self).map_err(io::Error::other)?)
    }
}

/// Writes one member's list.
pub struct Lookout {
    shared: Arc<Shared>,
    most_watched: usize,
    /// It reads each close at once, since two in a row would become one. It ends when the pipe does.
    reader: Option<(PipeWriter, JoinHandle<()>)>,
}

struct Shared {
    list: File,
    closes: Option<CloseWatch>,
    watched: Mutex<HashMap<i32, Inode>>,
}

impl Lookout {
    pub fn start(member: &Member) -> io::Result<Self> {
        let folder = member.home().join(LISTS);
        fs::create_dir_all(&folder)?;
        let list = create_private(&folder.join(member.new_name()))?;
        // The user's other programs keep half of what the kernel allows.
        let allowed = |name| {
            let limit = fs::read_to_string(format!("/proc/sys/fs/inotify/{name}")).ok();
            limit.and_then(|text| text.trim().parse::<usize>().ok()).map_or(64, |limit| limit / 2)
        };
        let (most_lookouts, here) = (allowed("max_user_instances"), host_of(member.id()));
        let lookouts = lists(member.home()).filter(|(host, _)| host == here).count();
        let closes = (lookouts <= most_lookouts).then(CloseWatch::new).flatten();
        let most_watched = allowed("max_user_watches") / most_lookouts.min(member.ranks() as usize).max(1);

        let shared = Arc::new(Shared { list, closes, watched: Mutex::default() });
        let (theirs, (ended, going_on)) = (Arc::clone(&shared), io::pipe()?);
        let reader = std::thread::Builder::new().spawn(move || {
            let Some(closes) = &theirs.closes else { return };
            let mut is_last = false;
            while !is_last {
                let mut either = [closes.as_fd(), ended.as_fd()].map(|source| PollFd::new(source, PollFlags::POLLIN));
                let _ = poll(&mut either, PollTimeout::NONE);
                is_last = has_hung_up(ended.as_fd());
                theirs.note(closes.news());
            }
        })?;
        Ok(Self { shared, most_watched, reader: Some((going_on, reader)) })
    }

    /// The run has opened the regular file at `path` for writing.
    pub fn opened(&self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        let mut watched = self.shared.watched.lock().unwrap_or_else(PoisonError::into_inner);
        Sighting::OpenedByRun(inode_of(metadata)).note_in(&self.shared.list)?;
        let closes = self.shared.closes.as_ref().filter(|_| watched.len() < self.most_watched);
        watched.extend(closes.and_then(|closes| Some((closes.add(path)?, inode_of(metadata)))));
        Ok(())
    }
}

impl Shared {
    fn note(&self, [closed, gone]: [Vec<i32>; 2]) {
        let mut watched = self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        for &inode in closed.iter().filter_map(|number| watched.get(number)) {
            // On a full disk, the run's next open stops it.
            let _ = Sighting::Closed(inode).note_in(&self.list);
        }
        gone.iter().for_each(|number| _ = watched.remove(number));
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        if let Some((going_on, reader)) = self.reader.take() {
            drop(going_on);
            let _ = reader.join();
        }
    }
}

/// With the host of each.
fn lists(home: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let entries = home.join(LISTS).read_dir().into_iter().flatten().flatten();
    entries.map(|entry| (host_of(&entry.file_name().to_string_lossy()).to_owned(), entry.path()))
}

/// What all the lists say, once the run has ended.
pub struct OtherWriters {
    opened_by_run: HashSet<u64>,
    closed_by_others: HashSet<Inode>,
    /// Those that we have open ourselves. The run has inherited them, and so has whoever started us.
    inherited: HashSet<(u64, u64)>,
}

impl OtherWriters {
    pub fn read(home: &Path) -> Self {
        let (mut opens, mut most_closes) = (HashMap::<_, u64>::new(), HashMap::<_, u64>::new());
        for (host, list) in lists(home) {
            let Ok(mut list) = File::open(list).map(io::BufReader::new) else { continue };
            let mut closes = HashMap::<Inode, u64>::new();
            while let Ok(sighting) = rmp_serde::from_read(&mut list) {
                match sighting {
                    Sighting::OpenedByRun(inode) => *opens.entry((host.clone(), inode)).or_default() += 1,
                    Sighting::Closed(inode) => *closes.entry(inode).or_default() += 1,
                }
            }
            // The members of a host see the same closes.
            for (inode, count) in closes {
                most_closes.entry((host.clone(), inode)).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
        }
        let surplus = most_closes.into_iter().filter(|(key, closes)| opens.get(key).is_none_or(|opens| closes > opens));
        Self {
            closed_by_others: surplus.map(|((_, inode), _)| inode).collect(),
            opened_by_run: opens.keys().map(|(_, inode)| inode.0).collect(),
            inherited: files_written_by(Pid::this()).map(|found| (found.dev(), found.ino())).collect(),
        }
    }

    /// Of a regular file. The descriptors of a run that `was_killed` may linger.
    pub fn have_opened(&self, path: &Path, found: &Metadata, was_killed: bool) -> bool {
        let is_local = |file: &File| kind_of(file).is_ok_and(|kind| !OF_THE_NETWORK.contains(&kind));
        let is_open = || !was_killed && File::open(path).ok().filter(is_local).is_some_and(has_writer);
        !self.inherited.contains(&(found.dev(), found.ino()))
            && (self.closed_by_others.contains(&inode_of(found)) || is_open())
    }

    /// Of a regular file that is new to the run: whether it has data that are not the run's, and no other name. An editor
    /// saves a file by renaming such a one.
    pub fn have_made(&self, found: &Metadata) -> bool {
        found.len() > 0 && found.nlink() == 1 && !self.opened_by_run.contains(&found.ino())
    }
}
