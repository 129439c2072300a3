//! How a tracer's thread sleeps between its tracees' stops.
#![allow(unsafe_code)]

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::TimeSpec;

const KEEP_POLICY: u64 = 0x08;
const SHORTEST_SLICE_NS: u64 = 100_000;

/// Until SIGCHLD, which every thread must have blocked, or for `at_most`.
pub fn await_children(at_most: Duration) {
    let (wanted, at_most) = (SigSet::from(Signal::SIGCHLD), TimeSpec::from(at_most));
    // SAFETY: both pointers are to live locals that are only read, and the other may be null.
    unsafe { libc::sigtimedwait(wanted.as_ref(), std::ptr::null_mut(), at_most.as_ref()) };
}

/// Whether a pipe has lost its writer.
pub fn has_hung_up(pipe: BorrowedFd) -> bool {
    poll(&mut [PollFd::new(pipe, PollFlags::empty())], PollTimeout::ZERO) == Ok(1)
}

/// Asks that this thread wake when it means to. Otherwise it wakes with the program's own timers, or on a full machine
/// when one of the program's threads goes to sleep, and sees those moments too often. It needs no privilege.
pub fn wake_on_time() {
    let _ = nix::sys::prctl::set_timerslack(1);
    // SAFETY: the request takes no pointer, and `sched_attr` holds only integers, for which zero is valid.
    let (nice, mut attributes) =
        unsafe { (libc::getpriority(libc::PRIO_PROCESS, 0), std::mem::zeroed::<libc::sched_attr>()) };
    attributes.size = size_of::<libc::sched_attr>() as u32;
    // From Linux 6.12, the thread with the shorter slice takes the CPU at once.
    (attributes.sched_flags, attributes.sched_nice, attributes.sched_runtime) = (KEEP_POLICY, nice, SHORTEST_SLICE_NS);
    // SAFETY: the pointer is to a live local, whose `size` field is its size.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
}
