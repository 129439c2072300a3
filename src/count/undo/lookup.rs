//! Finds the file that a traced thread names, as the kernel will, and the path by which we can reach it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use crate::process::Tracee;

/// The kernel's limit.
const MOST_LINKS: u32 = 40;

/// A file, as a system call names it.
pub struct Name {
    pub folder: i32,
    /// If it is empty, `folder` is the file.
    pub path: Vec<u8>,
    /// Whether a symbolic link at its end is followed.
    pub follows: bool,
    /// Whether `folder` stands for `/`.
    pub is_in_root: bool,
}

pub enum Found {
    /// An `O_PATH` descriptor.
    File(File),
    Absent {
        folder: File,
        name: OsString,
    },
}

impl Name {
    /// The path ends at its first zero.
    pub fn new(folder: i32, path: &[u8]) -> Self {
        let path = path.iter().copied().take_while(|&byte| byte != 0).collect();
        Self { folder, path, follows: false, is_in_root: false }
    }

    pub fn of_descriptor(descriptor: i32) -> Self {
        Self::new(descriptor, &[])
    }

    pub fn followed(self, follows: bool) -> Self {
        Self { follows, ..self }
    }

    /// `None` if the call will fail for it.
    pub fn find(&self, tracee: Tracee) -> io::Result<Option<Found>> {
        let start = if self.folder == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{}", self.folder) };
        let root = if self.is_in_root { &start } else { "root" };
        let open = |name: &str| openat(AT_FDCWD, &tracee.proc(name), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty());
        let both = open(root).and_then(|at| Ok((at, open(if self.path.starts_with(b"/") { root } else { &start })?)));
        let found = match both {
            Ok((root, start)) => self.walk(tracee, &root.into(), start.into()),
            Err(nix::Error::ENOENT) => return Ok(None),
            Err(cause) => return Err(cause.into()),
        };
        match found.as_ref().map_err(io::Error::raw_os_error) {
            Err(Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP | libc::EACCES | libc::ENAMETOOLONG)) => Ok(None),
            _ => found.map(Some),
        }
    }

    /// A step at a time, since `/proc/self`, to which `/dev/stdout` leads, and `/` are not the same for us.
    fn walk(&self, tracee: Tracee, root: &File, mut here: File) -> io::Result<Found> {
        let steps = |path: &[u8]| {
            let steps = path.rsplit(|&byte| byte == b'/').filter(|step| !step.is_empty());
            Vec::from_iter(steps.map(|step| OsStr::from_bytes(step).to_owned()))
        };
        let (mut left, mut links) = (steps(&self.path), 0);
        while let Some(name) = left.pop() {
            if name == ".." && is_same(&here.metadata()?, &root.metadata()?) {
                continue;
            }
            let open = |flags| openat(&here, &*name, OFlag::O_PATH | OFlag::O_CLOEXEC | flags, Mode::empty());
            let next = match open(OFlag::O_NOFOLLOW) {
                Err(nix::Error::ENOENT) if left.is_empty() => return Ok(Found::Absent { folder: here, name }),
                next => File::from(next?),
            };
            let follows = !left.is_empty() || self.follows || self.path.ends_with(b"/");
            if !(follows && next.metadata()?.is_symlink()) {
                here = next;
                continue;
            }
            links += 1;
            if links > MOST_LINKS {
                return Err(nix::Error::ELOOP.into());
            } else if fstatfs(&here)?.filesystem_type() != PROC_SUPER_MAGIC {
                let target = readlinkat(&next, "")?;
                left.extend(steps(target.as_bytes()));
                if target.as_bytes().starts_with(b"/") {
                    here = root.try_clone()?;
                }
            } else if name == "self" || name == "thread-self" {
                here = File::open(tracee.proc(""))?;
            } else {
                here = open(OFlag::empty())?.into();
            }
        }
        Ok(Found::File(here))
    }
}

pub fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// A path that opens the same file again, whatever becomes of its name.
pub fn reopening(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// A number from a descriptor's file in `fdinfo`.
pub fn descriptor_field(info: &str, key: &str, radix: u32) -> io::Result<u64> {
    let value = info.lines().find_map(|line| u64::from_str_radix(line.strip_prefix(key)?.trim(), radix).ok());
    value.ok_or_else(|| io::Error::other(format!("/proc does not show a descriptor's {key}")))
}

/// `None` if it has lost its name, or lies on a file system that only the program has mounted.
pub fn own_path(file: &File, tracee: Tracee) -> io::Result<Option<PathBuf>> {
    let (path, metadata) = (fs::read_link(reopening(file))?, file.metadata()?);
    let leads_there = |path: &PathBuf| path.symlink_metadata().is_ok_and(|found| is_same(&found, &metadata));
    if leads_there(&path) {
        return Ok(Some(path));
    } else if !path.is_absolute() || path.as_os_str().as_bytes().ends_with(b" (deleted)") {
        return Ok(None);
    } else if fs::read_link(reopening(file))? != path {
        // Another rank has just moved it.
        return own_path(file, tracee);
    }
    // A container mounts our folders at paths of its own.
    let id = descriptor_field(&fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd()))?, "mnt_id:", 10)?;
    if let Some(theirs) = mounts(&tracee.proc("mountinfo"))?.into_iter().find(|mount| mount.id == id.to_string()) {
        let mut ours = mounts("/proc/self/mountinfo".as_ref())?;
        ours.retain(|mount| mount.device == theirs.device);
        let inside = path.strip_prefix(&theirs.point).map(|rest| theirs.root.join(rest)).unwrap_or_default();
        let through = |mount: &Mount| Some(mount.point.join(inside.strip_prefix(&mount.root).ok()?).iter().collect());
        let found = ours.iter().filter_map(through).find(leads_there);
        if found.is_some() || ours.is_empty() {
            return Ok(found);
        }
    }
    Err(io::Error::other(format!("{} cannot be reached by its path", path.display())))
}

struct Mount {
    id: String,
    device: OsString,
    /// The folder of its file system that it shows.
    root: PathBuf,
    point: PathBuf,
}

fn mounts(list: &Path) -> io::Result<Vec<Mount>> {
    let parse = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ').map(unescape);
        let (id, device) = (fields.next()?.into_string().ok()?, fields.nth(1)?);
        Some(Mount { id, device, root: fields.next()?.into(), point: fields.next()?.into() })
    };
    Ok(fs::read(list)?.split(|&byte| byte == b'\n').filter_map(parse).collect())
}

/// A space or a backslash is written as a backslash and three octal digits.
fn unescape(field: &[u8]) -> OsString {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes)
}
