//! Tells whether a program reads from a file or the terminal, without coming between the two.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Begins when it is made.
pub struct ReadWatch(File);

impl ReadWatch {
    /// `None` if standard input is no terminal, if it is another job's, or if the kernel has no watch to spare.
    pub fn of_terminal() -> Option<Self> {
        // SAFETY: neither call takes a pointer.
        let (foreground, own) = unsafe { (libc::tcgetpgrp(libc::STDIN_FILENO), libc::getpgrp()) };
        if !io::stdin().is_terminal() || (foreground > 0 && foreground != own) {
            return None;
        }
        Self::of("/proc/self/fd/0".as_ref())
    }

    pub fn of(path: &Path) -> Option<Self> {
        // SAFETY: it takes no pointer.
        let descriptor = unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) };
        // SAFETY: the descriptor is new, and nothing else owns it.
        let events = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the path ends in a zero.
        (unsafe { libc::inotify_add_watch(descriptor, path.as_ptr(), libc::IN_ACCESS) } >= 0).then_some(Self(events))
    }

    /// Since it was last asked.
    pub fn was_read(&self) -> bool {
        (&self.0).read(&mut [0; 256]).is_ok()
    }
}
