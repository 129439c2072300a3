//! The system call that a thread sleeps in. Its stack stands still meanwhile, so it can be read without a stop.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use super::{ABI, StackCopy, Tracee};

#[derive(Debug, PartialEq)]
pub struct Blocked {
    /// `None` for a call that is not known here, and for a page fault that waits for a disk.
    pub call: Option<&'static str>,
    pub is_in_call: bool,
    pub first_argument: u64,
    /// Its frame pointer and link register are not known.
    pub stack: StackCopy,
}

/// Those that can sleep for long, and that each architecture has.
const CALLS: [(i64, &str); 40] = [
    (libc::SYS_nanosleep, "nanosleep"),
    (libc::SYS_clock_nanosleep, "clock_nanosleep"),
    (libc::SYS_rt_sigsuspend, "sigsuspend"),
    (libc::SYS_rt_sigtimedwait, "sigtimedwait"),
    (libc::SYS_futex, "futex"),
    (libc::SYS_flock, "flock"),
    (libc::SYS_fcntl, "fcntl"),
    (libc::SYS_semop, "semop"),
    (libc::SYS_semtimedop, "semtimedop"),
    (libc::SYS_wait4, "wait4"),
    (libc::SYS_waitid, "waitid"),
    (libc::SYS_clone, "clone"),
    (libc::SYS_clone3, "clone3"),
    (libc::SYS_read, "read"),
    (libc::SYS_readv, "readv"),
    (libc::SYS_pread64, "pread"),
    (libc::SYS_preadv, "preadv"),
    (libc::SYS_write, "write"),
    (libc::SYS_writev, "writev"),
    (libc::SYS_pwrite64, "pwrite"),
    (libc::SYS_pwritev, "pwritev"),
    (libc::SYS_fsync, "fsync"),
    (libc::SYS_fdatasync, "fdatasync"),
    (libc::SYS_ftruncate, "ftruncate"),
    (libc::SYS_close, "close"),
    (libc::SYS_getdents64, "getdents"),
    (libc::SYS_recvfrom, "recvfrom"),
    (libc::SYS_recvmsg, "recvmsg"),
    (libc::SYS_sendto, "sendto"),
    (libc::SYS_sendmsg, "sendmsg"),
    (libc::SYS_accept, "accept"),
    (libc::SYS_accept4, "accept"),
    (libc::SYS_connect, "connect"),
    (libc::SYS_openat, "open"),
    (libc::SYS_msync, "msync"),
    (libc::SYS_io_getevents, "io_getevents"),
    (libc::SYS_io_uring_enter, "io_uring_enter"),
    (libc::SYS_ppoll, "poll"),
    (libc::SYS_pselect6, "select"),
    (libc::SYS_epoll_pwait, "epoll_wait"),
];

impl Blocked {
    /// `None` if the thread runs again, or if we may not look. Up to `stack_bytes` of its stack are copied.
    pub fn of(thread: Tracee, stack_bytes: usize) -> Option<Self> {
        let mut found = Self::parse(&fs::read_to_string(thread.proc("syscall")).ok()?)?;
        let mut bytes = vec![0; stack_bytes];
        // The read ends where the stack does.
        let length = File::open(thread.proc("mem")).ok()?.read_at(&mut bytes, found.stack.stack_pointer).unwrap_or(0);
        bytes.truncate(length);
        found.stack.bytes = bytes;
        Some(found)
    }

    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_ascii_whitespace();
        let number: i64 = words.next()?.parse().ok()?;
        let values: Vec<u64> =
            words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect::<Option<_>>()?;
        let [.., stack_pointer, program_counter] = values[..] else { return None };
        let call = CALLS.iter().chain(ABI.calls.older_waits).find(|(known, _)| *known == number).map(|(_, name)| *name);
        let stack = StackCopy { program_counter, stack_pointer, ..StackCopy::default() };
        Some(Self { call, is_in_call: number >= 0, first_argument: values[0], stack })
    }
}

#[test]
fn a_running_thread_is_in_no_call_and_a_fault_has_only_its_place() {
    let read = Blocked::parse(&format!("{} 0x5 0x10 0x1 0x0 0x0 0x0 0x7ffc00 0x401000\n", libc::SYS_read)).unwrap();
    assert_eq!((read.call, read.first_argument, read.stack.program_counter), (Some("read"), 5, 0x40_1000));
    assert!(
        Blocked::parse("-1 0x7ffc00 0x401000\n")
            .is_some_and(|fault| !fault.is_in_call && fault.stack.stack_pointer == 0x7f_fc00)
    );
    assert_eq!(Blocked::parse("running\n"), None);
}
