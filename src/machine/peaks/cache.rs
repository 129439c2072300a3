//! Peaks that were measured before, in a file for each machine: a home folder may be shared by a whole cluster.

use std::io;
use std::path::PathBuf;

use super::Peaks;
use crate::machine::Machine;

fn path(machine: &Machine) -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    // Another release may have other kernels.
    let identity = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), machine)).ok()?;
    Some(folder.join(format!("loopscope/peaks-{:08x}.json", crc32fast::hash(&identity))))
}

pub fn read(machine: &Machine) -> Option<Peaks> {
    serde_json::from_slice(&std::fs::read(path(machine)?).ok()?).ok()
}

pub fn write(machine: &Machine, peaks: &Peaks) -> io::Result<()> {
    let path = path(machine).ok_or(io::ErrorKind::NotFound)?;
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    std::fs::create_dir_all(folder)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    serde_json::to_writer_pretty(&file, peaks)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
