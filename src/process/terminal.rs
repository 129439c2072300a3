//! Tells whether a program reads from the terminal, without coming between the two.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::FromRawFd;

/// Begins when it is made.
pub struct TerminalWatch(File);

impl TerminalWatch {
    /// `None` if standard input is no terminal, if it is another job's, or if the kernel has no watch to spare.
    pub fn of_standard_input() -> Option<Self> {
        // SAFETY: neither call takes a pointer.
        let (foreground, own) = unsafe { (libc::tcgetpgrp(libc::STDIN_FILENO), libc::getpgrp()) };
        if !io::stdin().is_terminal() || (foreground > 0 && foreground != own) {
            return None;
        }
        // SAFETY: it takes no pointer.
        let descriptor = unsafe { libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC) };
        // SAFETY: the descriptor is new, and nothing else owns it.
        let events = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        let (path, once_read) = (c"/proc/self/fd/0", libc::IN_ACCESS | libc::IN_ONESHOT);
        // SAFETY: the path is a C string that lives for ever.
        (unsafe { libc::inotify_add_watch(descriptor, path.as_ptr(), once_read) } >= 0).then_some(Self(events))
    }

    pub fn was_read(mut self) -> bool {
        self.0.read(&mut [0; 256]).is_ok()
    }
}
