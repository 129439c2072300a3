//! A file's owner, mode, times and extended attributes, among which are its access control lists.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

/// The kernel's limit on a value, and on the list of names.
const MOST_BYTES: usize = 1 << 16;

/// Seconds and nanoseconds.
pub type Time = (i64, i64);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Attributes {
    owner: (u32, u32),
    mode: u32,
    accessed: Time,
    pub modified: Time,
    extended: BTreeMap<CString, Vec<u8>>,
}

pub fn modified(metadata: &Metadata) -> Time {
    (metadata.mtime(), metadata.mtime_nsec())
}

pub fn set_modified(path: &Path, time: Time) -> io::Result<()> {
    set_times(path, (0, libc::UTIME_OMIT), time)
}

fn set_times(path: &Path, accessed: Time, modified: Time) -> io::Result<()> {
    let [accessed, modified] = [accessed, modified].map(|(seconds, nanoseconds)| TimeSpec::new(seconds, nanoseconds));
    Ok(utimensat(AT_FDCWD, path, &accessed, &modified, UtimensatFlags::NoFollowSymlink)?)
}

impl Attributes {
    /// Of a symbolic link, its own.
    pub fn of(path: &Path, metadata: &Metadata) -> Self {
        Self {
            owner: (metadata.uid(), metadata.gid()),
            mode: metadata.mode(),
            accessed: (metadata.atime(), metadata.atime_nsec()),
            modified: modified(metadata),
            extended: extended(&c_path(path)),
        }
    }

    /// As far as this user may: only its owner can set a file's times, though others can write it.
    pub fn apply(&self, path: &Path) -> io::Result<()> {
        let metadata = path.symlink_metadata()?;
        let now = Self::of(path, &metadata);
        let set_mode = |mode| fs::set_permissions(path, Permissions::from_mode(mode));
        if now.owner != self.owner && lchown(path, Some(self.owner.0), Some(self.owner.1)).is_err() {
            let _ = lchown(path, None, Some(self.owner.1));
        }
        if now.extended != self.extended {
            if !metadata.is_symlink() {
                let _ = set_mode(now.mode | 0o600);
            }
            set_extended(&c_path(path), &self.extended);
        }
        // A change of owner clears the set-uid bit.
        if !metadata.is_symlink() && path.symlink_metadata()?.mode() != self.mode {
            let _ = set_mode(self.mode);
        }
        let _ = set_times(path, self.accessed, self.modified);
        Ok(())
    }
}

fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

/// Those that this user may read.
fn extended(path: &CString) -> BTreeMap<CString, Vec<u8>> {
    let fetch = |call: &dyn Fn(*mut u8) -> isize| {
        let mut buffer = vec![0; MOST_BYTES];
        let length = usize::try_from(call(buffer.as_mut_ptr())).ok()?;
        Some(buffer[..length].to_vec())
    };
    // SAFETY: the path ends in a zero, and the buffer has the stated length.
    let names = fetch(&|buffer| unsafe { libc::llistxattr(path.as_ptr(), buffer.cast(), MOST_BYTES) });
    let with_value = |name: &[u8]| {
        let name = CString::new(name).ok().filter(|name| !name.is_empty())?;
        // SAFETY: the path and the name end in a zero, and the buffer has the stated length.
        let value =
            fetch(&|buffer| unsafe { libc::lgetxattr(path.as_ptr(), name.as_ptr(), buffer.cast(), MOST_BYTES) });
        Some((name, value?))
    };
    names.unwrap_or_default().split(|&byte| byte == 0).filter_map(with_value).collect()
}

fn set_extended(path: &CString, wanted: &BTreeMap<CString, Vec<u8>>) {
    for name in extended(path).keys().filter(|name| !wanted.contains_key(*name)) {
        // SAFETY: the path and the name end in a zero.
        unsafe { libc::lremovexattr(path.as_ptr(), name.as_ptr()) };
    }
    for (name, value) in wanted {
        // SAFETY: the path and the name end in a zero, and the value has the stated length.
        unsafe { libc::lsetxattr(path.as_ptr(), name.as_ptr(), value.as_ptr().cast(), value.len(), 0) };
    }
}
