//! The processes that share an undo folder. The last of them to end puts the files back.
//!
//! The folder has a log of the files that every host has, and one for each host of those on its own disks.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, ensure};
use nix::unistd::{Pid, geteuid};

use super::attributes::{Time, modified};
use super::log::{Event, Log, Record};
use super::restore::{Outcome, Restorer};
use super::{FOLDER, guardian};
use crate::process::{ThreadState, Tracee};
use crate::store::SetDirectory;

const MEMBERS: &str = "members";
const ENDED: &str = "ended";
const LOGS: &str = "logs";
const SHARED: &str = "all hosts";

const PAUSE: Duration = Duration::from_millis(10);
/// A rank of a program that never calls MPI can end before another has started.
const LATECOMERS: Duration = Duration::from_secs(3);
/// For so long a member on another host must have given no sign of life to count as dead, once its launcher has
/// ended, and at a later command. While the job runs it never does, since a file system can stall for longer.
const SILENCE_AFTER_LAUNCH: Duration = Duration::from_secs(15);
const SILENCE: Duration = Duration::from_secs(60);

pub struct Member {
    folder: Folder,
    /// It is locked while this process or its guardian lives, and the guardian keeps setting its time.
    file: File,
    ranks: u32,
    began: Instant,
    guardian: Option<Child>,
    last_told: Cell<Option<Tracee>>,
    names_given: Cell<u32>,
}

impl Member {
    /// `ranks` is how many are to be expected.
    pub fn join(run: &Path, ranks: u32) -> anyhow::Result<Self> {
        let began = Instant::now();
        let folder = Folder::new(run.canonicalize()?.join(FOLDER), new_id(), Duration::MAX);
        let file = loop {
            match folder.enter() {
                // Ranks that had all ended have just removed the folder.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && began.elapsed() < LATECOMERS => {}
                file => break file.with_context(|| format!("cannot make an undo log in {}", run.display()))?,
            }
        };
        Ok(Self { folder, file, ranks, began, guardian: None, last_told: Cell::new(None), names_given: Cell::new(0) })
    }

    /// Starts the process that puts the files back if this one is killed. `command` must call [`guardian::guard`].
    pub fn start_guardian(&mut self, command: Command) -> io::Result<()> {
        self.guardian = Some(guardian::start(command, self.home(), self.id(), self.ranks, self.file.try_clone()?)?);
        Ok(())
    }

    pub(super) fn tell_guardian_of(&self, tracee: Tracee) {
        if self.last_told.replace(Some(tracee)) != Some(tracee) {
            self.guardian.iter().for_each(|guardian| guardian::tell(guardian, Some(tracee)));
        }
    }

    pub(super) fn home(&self) -> &Path {
        &self.folder.home
    }

    pub(super) fn id(&self) -> &str {
        &self.folder.id
    }

    /// For files that are its own alone, also if it watches several programs in turn. It ends as its id does.
    pub(super) fn new_name(&self) -> String {
        format!("{}.{}", self.names_given.replace(self.names_given.get() + 1), self.id())
    }

    pub(super) fn ranks(&self) -> u32 {
        self.ranks
    }

    /// That of all hosts, and this host's.
    pub(super) fn logs(&self) -> [Log; 2] {
        [SHARED, host_of(self.id())].map(|name| self.folder.log(name))
    }

    /// What has been made, changed or renamed to so far.
    pub fn changed_paths(&self) -> BTreeSet<PathBuf> {
        let path = |record: Record| match record.event {
            Event::EntriesChanged(_) | Event::AttributesChanged(_) => None,
            Event::Moved { to: other } | Event::Exchanged { with: other } => Some(other.into()),
            _ => Some(record.path.into()),
        };
        self.logs().into_iter().flat_map(|mut log| log.news()).filter_map(path).collect()
    }

    /// For a rank, or a program without ranks, of which no process is left.
    pub fn end(self) -> Outcome {
        self.folder.mark_ended();
        let folder = &self.folder;
        let is_early = || (1..self.ranks as usize).contains(&folder.members().len()) && !folder.has_running(None);
        while self.began.elapsed() < LATECOMERS && is_early() {
            std::thread::sleep(PAUSE);
        }
        let outcome = folder.settle(None);
        if let Some(mut guardian) = self.guardian {
            guardian::tell(&guardian, None);
            let _ = guardian.wait();
        }
        outcome
    }

    /// For the process around a launcher that has ended. It may have killed its ranks' wrappers.
    pub fn end_launch(mut self) -> Outcome {
        let (ended, others) = (Instant::now(), |folder: &Folder| folder.running().any(|id| id != folder.id));
        self.folder.silence = SILENCE_AFTER_LAUNCH;
        while others(&self.folder) && ended.elapsed() < 2 * SILENCE_AFTER_LAUNCH {
            std::thread::sleep(PAUSE);
        }
        self.end()
    }
}

/// What a guardian does for its member.
pub(super) fn end_killed(home: PathBuf, id: String, died: Time) -> Outcome {
    let folder = Folder::new(home, id, Duration::MAX);
    folder.mark_ended();
    // The program's last change may have the same time.
    folder.settle(Some((died.0, died.1 + 1)))
}

/// Puts back what a counting run of this run has left changed, as when it was killed with its guardian. `None` if
/// there is no such run, or it is still going on.
pub fn recover(run: &Path) -> Option<Outcome> {
    let folder = Folder::new(run.canonicalize().ok()?.join(FOLDER), new_id(), SILENCE);
    let began = Instant::now();
    while folder.members().iter().any(|id| folder.is_left_to_guardian(id)) && began.elapsed() < SILENCE {
        std::thread::sleep(PAUSE);
    }
    let home = folder.home.symlink_metadata().ok().filter(|home| home.is_dir() && home.uid() == geteuid().as_raw())?;
    let files = Vec::from_iter(folder.members().iter().map(|id| folder.home.join(MEMBERS).join(id)));
    // A copy of the run must not act on the files that the original's log names.
    let is_of_a_copy = |file: &PathBuf| fs::read(file).is_ok_and(|text| !text.is_empty() && text != identity(&home));
    if files.iter().any(is_of_a_copy) || folder.has_running(None) {
        return None;
    }
    let last_alive = files.iter().filter_map(|file| Some(modified(&file.metadata().ok()?))).max();
    Some(folder.settle(Some(last_alive.unwrap_or_default())))
}

/// Of a run, or of a set, whose runs lie two folders down.
pub fn runs_with_a_log(path: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|at| at.path()));
    let of_set = SetDirectory::open(path).into_iter().flat_map(|_| inside(path)).flat_map(|variant| inside(&variant));
    of_set.chain([path.to_owned()]).filter(|run| run.join(FOLDER).exists()).collect()
}

pub fn ensure_none_left(run: &Path) -> anyhow::Result<()> {
    let home = run.join(FOLDER);
    ensure!(
        home.symlink_metadata().is_err(),
        "another counting run of it is going on, or has files that are not back yet. To give those up, remove {}",
        home.display()
    );
    Ok(())
}

fn identity(home: &fs::Metadata) -> Vec<u8> {
    home.ino().to_string().into()
}

fn new_id() -> String {
    let (host, now) = (nix::unistd::gethostname().unwrap_or_default(), SystemTime::UNIX_EPOCH.elapsed());
    let host = host.to_string_lossy().replace('/', "_");
    format!("{}-{:x}@{host}", std::process::id(), now.unwrap_or_default().as_nanos())
}

/// With its `@`.
pub(super) fn host_of(id: &str) -> &str {
    &id[id.find('@').unwrap_or(0)..]
}

/// The undo folder, as one process sees it.
struct Folder {
    home: PathBuf,
    id: String,
    silence: Duration,
}

impl Folder {
    fn new(home: PathBuf, id: String, silence: Duration) -> Self {
        Self { home, id, silence }
    }

    fn enter(&self) -> io::Result<File> {
        for folder in ["", MEMBERS, ENDED, LOGS].map(|name| self.home.join(name)) {
            match DirBuilder::new().mode(0o700).create(folder) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                made => made?,
            }
        }
        // It must not be seen before it is locked.
        let (draft, path) = (self.home.join(&self.id), self.home.join(MEMBERS).join(&self.id));
        let mut file = File::create(&draft)?;
        let _ = file.try_lock();
        file.write_all(&identity(&self.home.metadata()?))?;
        fs::rename(draft, &path)?;
        while [SHARED, host_of(&self.id)].iter().any(|log| self.is_taken(&self.turn(log))) {
            std::thread::sleep(PAUSE);
        }
        path.metadata().map(|_| file)
    }

    fn log(&self, name: &str) -> Log {
        Log::at(self.home.join(LOGS).join(name))
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.home.join(folder)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    fn members(&self) -> Vec<String> {
        self.names(MEMBERS)
    }

    /// A link needs no room on a full disk.
    fn mark_ended(&self) {
        let (member, mark) = (self.home.join(MEMBERS).join(&self.id), self.home.join(ENDED).join(&self.id));
        let _ = fs::hard_link(member, &mark).or_else(|_| File::create(&mark).map(drop));
    }

    fn running(&self) -> impl Iterator<Item = String> {
        let ended = std::collections::HashSet::<String>::from_iter(self.names(ENDED));
        self.members().into_iter().filter(move |id| !ended.contains(id) && self.is_alive(id))
    }

    /// On one host, or on any.
    fn has_running(&self, host: Option<&str>) -> bool {
        self.running().any(|id| host.is_none_or(|host| host == host_of(&id)))
    }

    fn is_left_to_guardian(&self, id: &str) -> bool {
        let process = id.split('-').next().and_then(|pid| ThreadState::of(Pid::from_raw(pid.parse().ok()?)));
        host_of(id) == host_of(&self.id) && process.is_none_or(|state| state.has_ended) && self.is_alive(id)
    }

    fn is_alive(&self, id: &str) -> bool {
        let Ok(file) = File::open(self.home.join(MEMBERS).join(id)) else { return false };
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => true,
            // Some file systems keep locks for each host apart.
            Ok(()) if host_of(id) == host_of(&self.id) => false,
            _ => self.is_fresh(&file, self.silence),
        }
    }

    /// By the file system's clock, which need not be ours.
    fn is_fresh(&self, file: &File, silence: Duration) -> bool {
        let time_of = |file: &File| file.metadata().and_then(|found| found.modified()).ok();
        let now = || tempfile::tempfile_in(&self.home).ok().as_ref().and_then(time_of).unwrap_or_else(SystemTime::now);
        let age = || now().duration_since(time_of(file)?).ok();
        silence == Duration::MAX || age().is_none_or(|age| age < silence)
    }

    /// The file that names who is undoing a log.
    fn turn(&self, log: &str) -> PathBuf {
        self.home.join(format!("turn of {log}"))
    }

    fn is_taken(&self, turn: &Path) -> bool {
        let Ok(file) = File::open(turn) else { return false };
        let patient = Self::new(self.home.clone(), self.id.clone(), SILENCE);
        match io::read_to_string(&file).unwrap_or_default() {
            id if id.is_empty() => self.is_fresh(&file, LATECOMERS),
            id => id != self.id && patient.is_alive(&id),
        }
    }

    /// Does `work` unless a member that the log concerns is running, while no other process can, nor join.
    fn in_turn(&self, log: &str, work: impl FnOnce(&Log) -> io::Result<()>) -> io::Result<()> {
        let (host, turn) = (Some(log).filter(|log| *log != SHARED), self.turn(log));
        if self.has_running(host) {
            return Ok(());
        }
        let log = self.log(log);
        // On a full disk neither file can be made, and undoing is what makes room.
        let _lock = log.lock();
        while let Err(cause) = File::create_new(&turn).and_then(|mut file| file.write_all(self.id.as_bytes())) {
            match cause.kind() {
                io::ErrorKind::AlreadyExists if self.is_taken(&turn) => std::thread::sleep(PAUSE),
                io::ErrorKind::AlreadyExists => drop(fs::remove_file(&turn)),
                _ => break,
            }
        }
        let done = if self.has_running(host) || !log.folder().exists() { Ok(()) } else { work(&log) };
        let _ = fs::remove_file(turn);
        done
    }

    /// Undoes the logs that are due, and removes the folder once nothing in it is needed.
    fn settle(&self, last_alive: Option<Time>) -> Outcome {
        let (mut outcome, mut faults) = (Outcome::default(), Vec::new());
        for log in [host_of(&self.id), SHARED] {
            let undo = |log: &Log| Restorer::new(&self.home, last_alive, &mut outcome).undo_all(log);
            faults.extend(self.in_turn(log, undo).err());
        }
        let is_left = |log: &String| self.log(log).numbers().is_ok_and(|numbers| !numbers.is_empty());
        if faults.is_empty() && !self.has_running(None) {
            let left = Vec::from_iter(self.names(LOGS).into_iter().filter(is_left));
            for log in left.iter().filter(|log| ![SHARED, host_of(&self.id)].contains(&log.as_str())) {
                if !self.members().iter().any(|id| host_of(id) == log && self.is_alive(id)) {
                    outcome.failures.push(format!("those on the disks of {} can be put back only there", &log[1..]));
                }
            }
            if left.is_empty() {
                faults.extend(self.remove().err());
            }
        }
        let faults = faults.into_iter().filter(|_| self.home.exists());
        outcome.failures.extend(faults.map(|cause| format!("{}: {cause}", self.home.display())));
        outcome
    }

    fn remove(&self) -> io::Result<()> {
        let mut gone = self.home.clone();
        self.in_turn(SHARED, |_| {
            // In one step for those who join, unless the disk is too full for a new name.
            let aside = self.home.with_added_extension(&self.id);
            gone = fs::rename(&self.home, &aside).map_or(self.home.clone(), |()| aside);
            Ok(())
        })?;
        if gone == self.home && self.has_running(None) { Ok(()) } else { fs::remove_dir_all(gone) }
    }
}
