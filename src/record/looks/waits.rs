//! What a sleeping thread waits for.

use crate::process::{Blocked, StackCopy, Tracee};
use crate::record::event::MOST_STACK_BYTES;
use crate::store::WaitKind;

#[derive(Debug, PartialEq)]
pub struct Wait {
    pub call: &'static str,
    pub kind: WaitKind,
    pub target: Option<String>,
    pub stack: StackCopy,
}

impl Wait {
    pub(super) fn of(thread: Tracee) -> Option<Self> {
        let Blocked { call, is_in_call, first_argument, stack } = Blocked::of(thread, MOST_STACK_BYTES)?;
        let call = call.unwrap_or(if is_in_call { "a system call" } else { "a page fault" });
        let (kind, has_descriptor) = match call {
            "nanosleep" | "clock_nanosleep" | "pause" | "sigsuspend" | "sigtimedwait" => (WaitKind::Sleep, false),
            // With no descriptor to watch, these are a way to sleep.
            "poll" | "select" if first_argument == 0 => (WaitKind::Sleep, false),
            "futex" | "semop" | "semtimedop" => (WaitKind::Lock, false),
            "flock" | "fcntl" => (WaitKind::Lock, true),
            "wait4" | "waitid" | "clone" | "clone3" | "vfork" => (WaitKind::Child, false),
            "a system call" => (WaitKind::Other, false),
            "poll" | "select" | "epoll_wait" | "open" | "msync" | "io_getevents" | "io_uring_enter"
            | "a page fault" => (WaitKind::Io, false),
            _ => (WaitKind::Io, true),
        };
        let link =
            has_descriptor.then(|| thread.proc(&format!("fd/{}", first_argument as u32)).read_link().ok()).flatten();
        let target = link.map(|path| match path.to_string_lossy() {
            name if name.starts_with("pipe:") => "a pipe".to_owned(),
            name if name.starts_with("socket:") => "a socket".to_owned(),
            name => name.into_owned(),
        });
        Some(Self { call, kind, target, stack })
    }
}
