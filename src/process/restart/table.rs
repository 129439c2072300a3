//! The system calls that a pending signal can cut short, and where their arguments are.
//!
//! Any other call that fails with EINTR is made again as it was. `poll`, `select`, `futex`, the sleeps and the `wait`s
//! need no row: the kernel restarts them with their deadlines. `tee` is cut only before it has done anything.

use super::{Call, INTERRUPTED};
use crate::process::ABI;

/// The kernel's own result for a call that starts again unless a handler runs.
const RESTART_UNLESS_HANDLED: i64 = -514;
const SYS_SENDFILE: i64 = ABI.calls.sendfile;
const SYS_IO_PGETEVENTS: i64 = ABI.calls.io_pgetevents;

/// What the second and third arguments describe. The first is the descriptor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data {
    Buffer,
    Vector,
    Message,
    Messages,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Options {
    None,
    Offset,
    /// An offset that may be -1 for none, and `RWF_` flags in the last argument.
    OffsetAndFlags,
    /// The argument with the `MSG_` flags.
    Socket(usize),
}

/// The argument that holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timeout {
    None,
    Milliseconds(usize),
    Timespec(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Read(Data, Options),
    Write(Data, Options),
    /// Fills the buffer in this argument, whose length is in the next.
    Fill(usize),
    /// From one descriptor to another, whose offsets the kernel moves on. These are arguments' numbers.
    Copy {
        from: usize,
        to: usize,
        count: usize,
        splice_flags: Option<usize>,
    },
    SpliceMemory,
    Events,
    Ring,
    Accept,
    Connect,
    Wait(Timeout),
}

pub fn kind(number: i64) -> Option<Kind> {
    use Data::{Buffer, Message, Messages, Vector};
    Some(match number {
        libc::SYS_read => Kind::Read(Buffer, Options::None),
        libc::SYS_readv => Kind::Read(Vector, Options::None),
        libc::SYS_pread64 => Kind::Read(Buffer, Options::Offset),
        libc::SYS_preadv => Kind::Read(Vector, Options::Offset),
        libc::SYS_preadv2 => Kind::Read(Vector, Options::OffsetAndFlags),
        libc::SYS_recvfrom => Kind::Read(Buffer, Options::Socket(3)),
        libc::SYS_recvmsg => Kind::Read(Message, Options::Socket(2)),
        libc::SYS_recvmmsg => Kind::Read(Messages, Options::Socket(3)),
        libc::SYS_write => Kind::Write(Buffer, Options::None),
        libc::SYS_writev => Kind::Write(Vector, Options::None),
        libc::SYS_pwrite64 => Kind::Write(Buffer, Options::Offset),
        libc::SYS_pwritev => Kind::Write(Vector, Options::Offset),
        libc::SYS_pwritev2 => Kind::Write(Vector, Options::OffsetAndFlags),
        libc::SYS_sendto => Kind::Write(Buffer, Options::Socket(3)),
        libc::SYS_sendmsg => Kind::Write(Message, Options::Socket(2)),
        libc::SYS_sendmmsg => Kind::Write(Messages, Options::Socket(3)),
        libc::SYS_getrandom => Kind::Fill(0),
        libc::SYS_getdents64 => Kind::Fill(1),
        _ if Some(number) == ABI.calls.getdents => Kind::Fill(1),
        SYS_SENDFILE => Kind::Copy { from: 1, to: 0, count: 3, splice_flags: None },
        libc::SYS_copy_file_range => Kind::Copy { from: 0, to: 2, count: 4, splice_flags: None },
        libc::SYS_splice => Kind::Copy { from: 0, to: 2, count: 4, splice_flags: Some(5) },
        libc::SYS_vmsplice => Kind::SpliceMemory,
        libc::SYS_io_getevents | SYS_IO_PGETEVENTS => Kind::Events,
        libc::SYS_io_uring_enter => Kind::Ring,
        libc::SYS_accept | libc::SYS_accept4 => Kind::Accept,
        libc::SYS_connect => Kind::Connect,
        _ if Some(number) == ABI.calls.epoll_wait => Kind::Wait(Timeout::Milliseconds(3)),
        libc::SYS_epoll_pwait => Kind::Wait(Timeout::Milliseconds(3)),
        libc::SYS_epoll_pwait2 | libc::SYS_semtimedop => Kind::Wait(Timeout::Timespec(3)),
        libc::SYS_rt_sigtimedwait => Kind::Wait(Timeout::Timespec(2)),
        libc::SYS_semop => Kind::Wait(Timeout::None),
        _ => return None,
    })
}

/// By what the registers alone tell. `close` has done its work even when it says EINTR.
pub fn may_be_cut(number: i64, result: i64) -> bool {
    match (kind(number), result) {
        (_, INTERRUPTED) => number >= 0 && number != libc::SYS_close,
        (None | Some(Kind::Accept | Kind::Connect | Kind::Wait(_)), _) => false,
        // It would have its whole timeout again.
        (Some(Kind::Events), RESTART_UNLESS_HANDLED) | (Some(Kind::Ring), 0) => true,
        _ => result > 0,
    }
}

/// Whether it may return early when it is woken. A plain read is left out: nearly always the kernel restarts it.
pub fn is_cut_in_sleep(call: Call) -> bool {
    match kind(call.number) {
        Some(Kind::Read(Data::Messages, _)) => true,
        Some(Kind::Read(_, Options::Socket(flags))) => call.arguments[flags] & libc::MSG_WAITALL as u64 != 0,
        None | Some(Kind::Read(..) | Kind::Accept | Kind::Connect | Kind::Ring) => false,
        Some(_) => true,
    }
}

/// The argument with the descriptor whose pending error the call would return.
pub fn socket_argument(call: Call) -> Option<usize> {
    match kind(call.number)? {
        Kind::Read(..) | Kind::Write(..) => Some(0),
        Kind::Copy { to, .. } => Some(to),
        _ => None,
    }
}
