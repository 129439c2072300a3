//! Finds the process that is using a file with the counting run, as SQLite and LMDB let several do.

use std::fs::{File, Metadata};
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};
use nix::unistd::Pid;

use super::lookup::is_same;
use crate::process::{Tracee, relative};

/// One that has a record lock on it. Those of the run, on any rank, are traced.
pub fn outside_holder(path: &Path) -> Option<Pid> {
    let wanted = path.metadata().ok().filter(Metadata::is_file)?;
    let mut lock = libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    fcntl(File::open(path).ok()?, FcntlArg::F_GETLK(&mut lock)).ok()?;
    let holder = Some(Pid::from_raw(lock.l_pid)).filter(|_| lock.l_pid > 0)?;
    // A network file system may give the number of a process on another host.
    let has_it = files_written_by(holder).any(|found| is_same(&found, &wanted));
    (has_it && relative(holder, "TracerPid:").is_none()).then_some(holder)
}

/// Those that it has open for writing, as the mode of a descriptor's link tells.
pub fn files_written_by(process: Pid) -> impl Iterator<Item = Metadata> {
    let links = Tracee(process).proc("fd").read_dir().into_iter().flatten().flatten();
    let writable = links.filter(|link| link.metadata().is_ok_and(|status| !status.permissions().readonly()));
    writable.filter_map(|link| link.path().metadata().ok())
}
