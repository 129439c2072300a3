//! What is done when the program stops before a call that can change a file.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};
use nix::unistd::Pid;

use super::appends::{Append, MOST_CHECKED};
use super::calls::{self, Bytes, Change};
use super::file_system::{OF_THE_KERNEL, OF_THE_NETWORK, kind_of};
use super::locks::outside_holder;
use super::lookup::{Found, Name, descriptor_field, own_path, reopening};
use super::others::Lookout;
use super::rereads::Rereads;
use super::save::{Entry, Saver, may_write};
use super::{FOLDER, Member};
use crate::process::{Filter, Program, Tracee};

/// A write saves the blocks of this size that it touches.
const BLOCK: u64 = 1 << 20;

/// A device and an inode, and its time of birth, since inodes are used again.
type FileId = (u64, u64, Option<SystemTime>);

/// How much of a file is saved.
#[derive(Default)]
struct Progress {
    /// Before it was first written.
    length: u64,
    blocks: BTreeSet<u64>,
    is_done: bool,
    /// The last write at a descriptor's offset, which may not have moved yet when another thread writes.
    last: Option<(Tracee, Range<u64>)>,
}

pub struct Watch<'a> {
    member: &'a Member,
    /// Of the files that every host has, and of this host's own.
    savers: [Saver; 2],
    files: HashMap<FileId, Progress>,
    /// Of the writes to the files that are appended to.
    lists: HashMap<FileId, File>,
    /// The files that a process outside the run had locked when they were last opened.
    in_use: HashMap<FileId, Pid>,
    /// Where the launcher keeps the memory that it shares with its ranks, with locks in it that must not be set back.
    launchers: Vec<PathBuf>,
    device: u64,
    /// From the first file on that is opened for writing.
    lookout: Option<Lookout>,
    pub rereads: Rereads,
}

impl<'a> Watch<'a> {
    /// `changed` are the files that the timed run changed.
    pub fn new(member: &'a Member, program: &Program, changed: &[PathBuf]) -> io::Result<Self> {
        let of_launcher = program.variables().filter(|(name, _)| name.as_bytes().starts_with(b"PMIX_DSTORE_"));
        let launchers = of_launcher.filter_map(|(_, path)| fs::canonicalize(path).ok()).collect();
        let name = member.new_name();
        let savers = member.logs().map(|log| Saver::new(member.home().to_owned(), log, name.clone()));
        Ok(Self {
            member,
            savers,
            files: HashMap::new(),
            lists: HashMap::new(),
            in_use: HashMap::new(),
            launchers,
            device: member.home().metadata()?.dev(),
            lookout: None,
            rereads: Rereads::of(changed),
        })
    }

    /// After an error the thread must not go on. Otherwise it is before the call, or at its end.
    pub fn at_call(&mut self, tracee: Tracee) -> anyhow::Result<()> {
        self.member.tell_guardian_of(tracee);
        let call = tracee.filtered_call()?;
        for change in calls::changes(tracee, call.number, call.arguments).context("cannot read its memory")? {
            let to = if let Change::Duplicate { to, .. } = change { to } else { None };
            let opens_to_write = self.opens_to_write(tracee, &change)?;
            let unsaved = self.save(tracee, change)?.filter(|_| call.tag != u16::MAX);
            let mut new = -1;
            if opens_to_write || (unsaved.is_some() && to.is_none()) {
                tracee.run_to_system_call()?;
                new = tracee.registers()?.result() as i32;
            }
            if opens_to_write && new >= 0 {
                self.opened(&tracee.proc(&format!("fd/{new}")))?;
            }
            let Some(file) = unsaved else { continue };
            let is_watched = |descriptor| call.tag & Filter::bit_of(descriptor) != 0;
            let watch = |descriptor| calls::filter(call.tag | Filter::bit_of(descriptor)).install_in(tracee).is_ok();
            let is_safe = match to {
                // Another thread may be writing to that descriptor already.
                Some(to) => is_watched(to) || call.put_off(tracee, || watch(to))?,
                None => new < 0 || is_watched(new) || watch(new),
            };
            if !is_safe {
                self.write(tracee, &file, 0..u64::MAX)?;
            }
        }
        Ok(())
    }

    /// A regular file. The open of anything else may wait for another of the run's processes.
    fn opens_to_write(&self, tracee: Tracee, change: &Change) -> anyhow::Result<bool> {
        let Change::Open { name, flags } = change else { return Ok(false) };
        Ok(flags & libc::O_ACCMODE != libc::O_RDONLY
            && match name.find(tracee)? {
                Some(Found::File(file)) => file.metadata()?.is_file() && !OF_THE_KERNEL.contains(&kind_of(&file)?),
                Some(Found::Absent { .. }) => flags & libc::O_CREAT != 0,
                None => false,
            })
    }

    fn opened(&mut self, path: &Path) -> anyhow::Result<()> {
        // Another thread may have closed it.
        let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) else { return Ok(()) };
        let lookout = self.lookout.take().map_or_else(|| Lookout::start(self.member), Ok);
        lookout
            .and_then(|lookout| self.lookout.insert(lookout).opened(path, &metadata))
            .context("cannot write the undo log")
    }

    /// Returns the file that is getting a descriptor, if writes to it are yet to be saved.
    fn save(&mut self, tracee: Tracee, change: Change) -> anyhow::Result<Option<File>> {
        let find = |name: &Name| name.find(tracee);
        match change {
            Change::Open { name, flags } => match find(&name)? {
                Some(Found::File(file)) if calls::is_exclusive(flags) || !may_write(&reopening(&file)) => {}
                Some(Found::File(file)) if flags & libc::O_TRUNC != 0 => self.truncate(tracee, &file, 0)?,
                Some(Found::File(file)) if flags & libc::O_ACCMODE != libc::O_RDONLY => {
                    let needs_saving = self.with_unsaved(tracee, &file, |_, _, _| Ok(()))?;
                    if needs_saving {
                        let id = id_of(&file.metadata()?);
                        self.in_use.remove(&id);
                        self.in_use.extend(outside_holder(&reopening(&file)).map(|holder| (id, holder)));
                    }
                    return Ok(needs_saving.then_some(file));
                }
                Some(absent @ Found::Absent { .. }) if flags & libc::O_CREAT != 0 => self.create(tracee, absent)?,
                _ => {}
            },
            Change::Write { descriptor, bytes } => self.write_through(tracee, descriptor, bytes)?,
            Change::Duplicate { descriptor, .. } => {
                if let Some(Found::File(file)) = find(&Name::of_descriptor(descriptor))?
                    && is_open_for_writing(tracee, descriptor)
                    && !self.files.get(&id_of(&file.metadata()?)).is_some_and(|progress| progress.is_done)
                {
                    return Ok(self.with_unsaved(tracee, &file, |_, _, _| Ok(()))?.then_some(file));
                }
            }
            Change::Truncate { name, length } => {
                if let Some(Found::File(file)) = find(&name)?
                    && (name.path.is_empty() || may_write(&reopening(&file)))
                {
                    self.truncate(tracee, &file, length)?;
                }
            }
            Change::Create(name) => find(&name)?.map_or(Ok(()), |found| self.create(tracee, found))?,
            Change::Link { from, to } => {
                if let (Some(from), Some(to @ Found::Absent { .. })) = (find(&from)?, find(&to)?) {
                    // A file without a name was opened by `O_TMPFILE`.
                    if let Found::File(file) = &from
                        && file.metadata()?.nlink() == 0
                    {
                        self.opened(&reopening(file))?;
                    }
                    self.with_file(tracee, Some(from), Saver::link)?;
                    self.create(tracee, to)?;
                }
            }
            Change::Remove(name) => self.with_file(tracee, find(&name)?, Saver::remove)?,
            Change::Rename { from, to, flags } => self.rename(tracee, find(&from)?, find(&to)?, flags)?,
            Change::Attributes(name) => self.with_file(tracee, find(&name)?, Saver::attributes)?,
            Change::Flags(descriptor) => {
                self.with_file(tracee, find(&Name::of_descriptor(descriptor))?, Saver::flags)?
            }
            Change::Unsupported(reason) => bail!("{reason}"),
        }
        Ok(None)
    }

    fn create(&mut self, tracee: Tracee, found: Found) -> anyhow::Result<()> {
        if !matches!(found, Found::Absent { .. }) {
            return Ok(());
        }
        self.with_entry(tracee, &found, |saver, entry| saver.create(&entry.path))
    }

    fn rename(&mut self, tracee: Tracee, from: Option<Found>, to: Option<Found>, flags: u32) -> anyhow::Result<()> {
        let (Some(Found::File(file)), Some(to)) = (from, to) else { return Ok(()) };
        let Some(to) = self.entry(tracee, &to)? else { return Ok(()) };
        let home = self.member.home();
        self.with_file(tracee, Some(Found::File(file)), |saver, path, metadata| {
            if home.starts_with(path) || home.starts_with(&to.path) {
                return Err(io::Error::other("the run's own folder lies in it"));
            }
            saver.rename(path, metadata, &to, flags)
        })
    }

    fn truncate(&mut self, tracee: Tracee, file: &File, length: u64) -> anyhow::Result<()> {
        self.write(tracee, file, length..u64::MAX)
    }

    fn write_through(&mut self, tracee: Tracee, descriptor: i32, bytes: Bytes) -> anyhow::Result<()> {
        // Most writes go to a pipe, or to a file that needs no more saving.
        let id = match tracee.proc(&format!("fd/{descriptor}")).metadata() {
            Ok(metadata) if metadata.is_file() => id_of(&metadata),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause.into()),
            _ => return Ok(()),
        };
        if self.files.get(&id).is_some_and(|progress| progress.is_done) {
            return Ok(());
        }
        let info = match fs::read_to_string(tracee.proc(&format!("fdinfo/{descriptor}"))) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
            info => info?,
        };
        let flags = descriptor_field(&info, "flags:", 8)? as i32;
        let range = match bytes {
            _ if flags & libc::O_ACCMODE == libc::O_RDONLY => return Ok(()),
            Bytes::Within(range) => range,
            Bytes::Written { count: 0, .. } => return Ok(()),
            Bytes::Written { count, source, .. } if flags & libc::O_APPEND != 0 => {
                let bytes = calls::bytes_of(tracee, &source, MOST_CHECKED);
                return bytes.map_or(Ok(()), |bytes| self.append(tracee, descriptor, id, count, &bytes));
            }
            Bytes::Written { offset: Some(start), count, .. } => start..start.saturating_add(count),
            Bytes::Written { offset: None, count, .. } => {
                let start = descriptor_field(&info, "pos:", 10)?;
                let last = self.files.get(&id).and_then(|progress| progress.last.clone());
                let ahead = last.filter(|(thread, last)| *thread != tracee && last.contains(&start));
                start..ahead.map_or(start, |(_, last)| last.end).saturating_add(count)
            }
        };
        if self.files.get(&id).is_none_or(|progress| !progress.missing(&range).is_empty())
            && let Some(Found::File(file)) = Name::of_descriptor(descriptor).find(tracee)?
        {
            self.write(tracee, &file, range.clone())?;
        }
        self.files.entry(id).and_modify(|progress| progress.last = Some((tracee, range)));
        Ok(())
    }

    fn append(&mut self, tracee: Tracee, descriptor: i32, id: FileId, count: u64, bytes: &[u8]) -> anyhow::Result<()> {
        // With any progress, the file's length is saved.
        if !self.files.contains_key(&id)
            && !self.lists.contains_key(&id)
            && let Some(Found::File(file)) = Name::of_descriptor(descriptor).find(tracee)?
        {
            let mut list = None;
            self.with_unsaved(tracee, &file, |saver, path, found| {
                saver.appends(path, found).map(|new| list = Some(new))
            })?;
            match list {
                Some(list) => drop(self.lists.insert(id, list)),
                None => drop(self.files.insert(id, Progress { is_done: true, ..Progress::default() })),
            }
        }
        let Some(list) = self.lists.get(&id) else { return Ok(()) };
        let path = tracee.proc(&format!("fd/{descriptor}"));
        match File::open(&path).or_else(|_| File::options().read(true).custom_flags(libc::O_PATH).open(&path)) {
            // Another thread has closed it.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            file => {
                let append = self.rereads.overlook((id.0, id.1), || Append::to(&file?, count, bytes))?;
                append.note_in(list).context("cannot write the undo log")
            }
        }
    }

    fn write(&mut self, tracee: Tracee, file: &File, range: Range<u64>) -> anyhow::Result<()> {
        let metadata = file.metadata()?;
        let id = id_of(&metadata);
        if let Some(holder) = self.in_use.get(&id) {
            let path = fs::read_link(reopening(file))?;
            bail!("{} is in use by process {holder}, whose changes would be undone too", path.display());
        }
        self.rereads.before_write(&metadata);
        let mut progress = self.files.remove(&id);
        if !progress.as_ref().is_some_and(|progress| progress.is_done) {
            let is_unsaved = self.with_unsaved(tracee, file, |saver, path, metadata| {
                let is_first = progress.is_none();
                let progress = progress.get_or_insert(Progress { length: metadata.len(), ..Progress::default() });
                let mut parts = progress.missing(&range);
                if is_first {
                    saver.attributes(path, metadata)?;
                    parts.extend(parts.is_empty().then_some(0..0));
                }
                for part in parts {
                    saver.contents(path, file, progress.length, part.clone())?;
                    progress.blocks.extend(part.start / BLOCK..part.end.div_ceil(BLOCK));
                }
                progress.is_done = progress.blocks.len() as u64 == progress.length.div_ceil(BLOCK);
                Ok(())
            })?;
            if !is_unsaved {
                progress = Some(Progress { is_done: true, ..Progress::default() });
            }
        }
        self.files.extend(progress.map(|progress| (id, progress)));
        Ok(())
    }

    /// Calls `save` if it is a regular file of the user's that is not saved whole, and returns whether it did.
    fn with_unsaved(
        &mut self,
        tracee: Tracee,
        file: &File,
        save: impl FnOnce(&mut Saver, &Path, &Metadata) -> io::Result<()>,
    ) -> anyhow::Result<bool> {
        if !file.metadata()?.is_file() {
            return Ok(false);
        }
        let mut is_unsaved = false;
        self.with_file(tracee, Some(Found::File(file.try_clone()?)), |saver, path, metadata| {
            is_unsaved = !saver.has_whole(path, metadata);
            if is_unsaved { save(saver, path, metadata) } else { Ok(()) }
        })?;
        Ok(is_unsaved)
    }

    fn with_file(
        &mut self,
        tracee: Tracee,
        found: Option<Found>,
        save: impl FnOnce(&mut Saver, &Path, &Metadata) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(found @ Found::File(_)) = found else { return Ok(()) };
        self.with_entry(tracee, &found, |saver, entry| {
            entry.metadata.as_ref().map_or(Ok(()), |metadata| save(saver, &entry.path, metadata))
        })
    }

    /// Calls `save` unless it is none of the user's files.
    fn with_entry(
        &mut self,
        tracee: Tracee,
        found: &Found,
        save: impl FnOnce(&mut Saver, &Entry) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let (Found::File(file) | Found::Absent { folder: file, .. }) = found;
        let kind = kind_of(file)?;
        if OF_THE_KERNEL.contains(&kind) {
            return Ok(());
        }
        let index = usize::from(file.metadata()?.dev() != self.device && !OF_THE_NETWORK.contains(&kind));
        let _lock = self.savers[index].lock().context("cannot write the undo log")?;
        let entry = self.entry(tracee, found)?;
        let saver = &mut self.savers[index];
        saver.catch_up();
        // NFS gives a removed file that is still open a name of its own, until it is closed.
        let has_name = |entry: &Entry| !entry.path.file_name().is_some_and(|name| name.as_bytes().starts_with(b".nfs"));
        let removed = || {
            let metadata = file.metadata().ok()?;
            Some(Entry { path: saver.link_to(&metadata)?, metadata: Some(metadata) })
        };
        let Some(entry) = entry.filter(has_name).or_else(removed) else { return Ok(()) };
        save(saver, &entry).with_context(|| format!("cannot save {}", entry.path.display()))
    }

    fn entry(&self, tracee: Tracee, found: &Found) -> anyhow::Result<Option<Entry>> {
        let (path, metadata) = match found {
            Found::File(file) => (own_path(file, tracee)?, Some(file.metadata()?)),
            Found::Absent { folder, name } => (own_path(folder, tracee)?.map(|folder| folder.join(name)), None),
        };
        let Some(path) = path.filter(|path| !self.launchers.iter().any(|launcher| path.starts_with(launcher))) else {
            return Ok(None);
        };
        let is_ours = path.iter().any(|step| step.as_bytes().starts_with(FOLDER.as_bytes()));
        ensure!(!is_ours, "{} is part of the undo log", path.display());
        Ok(Some(Entry { path, metadata }))
    }
}

impl Progress {
    /// What is yet to be saved before `range` changes.
    fn missing(&self, range: &Range<u64>) -> Vec<Range<u64>> {
        let (end, mut parts) = (range.end.min(self.length), Vec::<Range<u64>>::new());
        let blocks = if range.start < end { range.start / BLOCK..end.div_ceil(BLOCK) } else { 0..0 };
        for block in blocks.filter(|block| !self.blocks.contains(block)) {
            let bytes = block * BLOCK..((block + 1) * BLOCK).min(self.length);
            match parts.last_mut() {
                Some(last) if last.end == bytes.start => last.end = bytes.end,
                _ => parts.push(bytes),
            }
        }
        parts
    }
}

fn is_open_for_writing(tracee: Tracee, descriptor: i32) -> bool {
    let flags = fs::read_to_string(tracee.proc(&format!("fdinfo/{descriptor}")))
        .and_then(|info| descriptor_field(&info, "flags:", 8));
    !flags.is_ok_and(|flags| flags as i32 & libc::O_ACCMODE == libc::O_RDONLY)
}

fn id_of(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino(), metadata.created().ok())
}
