//! Tells whether files are open for writing, and when they cease to be, whichever process of this host has them.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;

const F_SETSIG: i32 = 10;

pub struct CloseWatch(File);

impl CloseWatch {
    /// `None` if the kernel has none to spare.
    pub fn new() -> Option<Self> {
        // SAFETY: it takes no pointer.
        let descriptor = unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) };
        // SAFETY: the descriptor is new, and nothing else owns it.
        (descriptor >= 0).then(|| Self(unsafe { File::from_raw_fd(descriptor) }))
    }

    /// Returns the file's number, which stays the same if it is added again.
    pub fn add(&self, path: &Path) -> Option<i32> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // The kernel merges an event with an equal one just before it. The opens keep the closes apart.
        let events = libc::IN_CLOSE_WRITE | libc::IN_OPEN;
        // SAFETY: the path ends in a zero.
        Some(unsafe { libc::inotify_add_watch(self.0.as_raw_fd(), path.as_ptr(), events) }).filter(|&new| new >= 0)
    }

    /// Since it was last asked: a number for each time that a writer closed its file, and those of the files that are gone.
    pub fn news(&self) -> [Vec<i32>; 2] {
        let (mut closed, mut gone, mut bytes) = (Vec::new(), Vec::new(), [0; 4096]);
        while let Ok(length @ 1..) = (&self.0).read(&mut bytes) {
            // An event of a file has no name after it.
            for &[number, events, _, _] in bytes[..length].as_chunks::<4>().0.as_chunks().0 {
                let (number, events) = (i32::from_ne_bytes(number), u32::from_ne_bytes(events));
                closed.extend((events & libc::IN_CLOSE_WRITE != 0).then_some(number));
                gone.extend((events & libc::IN_IGNORED != 0).then_some(number));
            }
        }
        [closed, gone]
    }
}

impl AsFd for CloseWatch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// For a file of this user's on a local disk, which we have open for reading. The kernel refuses a lease on one that
/// has a writer.
pub fn has_writer(file: File) -> bool {
    // SAFETY: neither request takes a pointer. The lease ends with `file`, and a writer that comes before that sends us
    // a signal that is ignored.
    let result = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
        libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)
    };
    Errno::result(result) == Err(Errno::EAGAIN)
}
