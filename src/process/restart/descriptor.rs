//! What a tracee's descriptor is open on, and the settings that decide how long a call on it waits.
#![allow(unsafe_code)]

use std::cell::OnceCell;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::time::Duration;

use nix::sys::socket::{getsockopt, sockopt};

use crate::process::{Tracee, relative};

const MEMORY_DEVICES: u32 = 1;
/// `/dev/ptmx`, which tells the settings of its other end.
const TERMINAL_MASTER: (u32, u32) = (5, 2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Object {
    Pipe,
    Socket,
    /// `/dev/zero`, `/dev/urandom` and their like, which never run dry.
    MemoryDevice,
    TerminalMaster,
    OtherDevice,
    /// Only a fatal signal cuts a plain read or write of it.
    File,
}

pub struct Descriptor {
    tracee: Tracee,
    number: i32,
    inode: u64,
    pub object: Object,
    copy: OnceCell<Option<OwnedFd>>,
}

impl Descriptor {
    pub fn of(tracee: Tracee, argument: u64) -> Option<Self> {
        let number = argument as i32;
        let found = tracee.proc(&format!("fd/{number}")).metadata().ok()?;
        let object = match (found.file_type(), (libc::major(found.rdev()), libc::minor(found.rdev()))) {
            (kind, _) if kind.is_fifo() => Object::Pipe,
            (kind, _) if kind.is_socket() => Object::Socket,
            (kind, _) if !kind.is_char_device() => Object::File,
            (_, (MEMORY_DEVICES, _)) => Object::MemoryDevice,
            (_, TERMINAL_MASTER) => Object::TerminalMaster,
            _ => Object::OtherDevice,
        };
        Some(Self { tracee, number, inode: found.ino(), object, copy: OnceCell::new() })
    }

    pub fn information(&self) -> String {
        std::fs::read_to_string(self.tracee.proc(&format!("fdinfo/{}", self.number))).unwrap_or_default()
    }

    pub fn is_blocking(&self) -> bool {
        let flags = |line: &str| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok();
        self.information().lines().find_map(flags).is_some_and(|flags| flags & libc::O_NONBLOCK == 0)
    }

    /// Read from `/proc`, so that it is known also where [`Self::copy`] is refused.
    fn protocol(&self) -> Vec<u8> {
        self.tracee.attribute(&format!("fd/{}", self.number), c"system.sockprotoname").unwrap_or_default()
    }

    pub fn is_local_socket(&self) -> bool {
        self.protocol().starts_with(b"UNIX")
    }

    pub fn is_stream(&self) -> bool {
        match &self.protocol()[..] {
            // Before Linux 5.15, every type of local socket has this name.
            b"UNIX\0" => {
                let sockets = std::fs::read(self.tracee.proc("net/unix")).unwrap_or_default();
                let wanted = ["0001", &self.inode.to_string()];
                let is_listed = |line: &str| line.split_ascii_whitespace().skip(4).step_by(2).take(2).eq(wanted);
                String::from_utf8_lossy(&sockets).lines().any(is_listed)
            }
            name => [&b"TCP"[..], b"MPTCP", b"UNIX-STREAM"].iter().any(|stream| name.starts_with(stream)),
        }
    }

    /// `SO_SNDTIMEO` or `SO_RCVTIMEO`.
    pub fn timeout(&self, is_sending: bool) -> Option<Duration> {
        let socket = (self.object == Object::Socket).then(|| self.copy())??;
        let time = if is_sending {
            getsockopt(socket, sockopt::SendTimeout)
        } else {
            getsockopt(socket, sockopt::ReceiveTimeout)
        };
        let time = time.ok()?;
        Some(Duration::new(time.tv_sec() as u64, time.tv_usec() as u32 * 1000)).filter(|time| !time.is_zero())
    }

    /// The bytes that a read waits for: `SO_RCVLOWAT`, or a terminal's `VMIN`.
    pub fn least_read(&self) -> Option<u64> {
        let copy = self.copy()?.as_raw_fd();
        if self.object == Object::Socket {
            let (mut least, mut length) = (0_i32, size_of::<i32>() as libc::socklen_t);
            // SAFETY: both pointers are to live locals, and `length` is the size of the first.
            unsafe {
                libc::getsockopt(copy, libc::SOL_SOCKET, libc::SO_RCVLOWAT, (&raw mut least).cast(), &mut length)
            };
            return u64::try_from(least).ok();
        }
        // SAFETY: `termios` holds only integers, for which zero is valid, and the pointer is to that live local.
        let settings = unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            (libc::tcgetattr(copy, &mut settings) == 0).then_some(settings)?
        };
        (settings.c_lflag & libc::ICANON == 0 && settings.c_cc[libc::VTIME] == 0)
            .then(|| settings.c_cc[libc::VMIN].into())
    }

    /// The same open file, in this process. It needs Linux 5.6, and some containers refuse it.
    fn copy(&self) -> Option<&OwnedFd> {
        let call = |number, first: i32, second: i32| {
            // SAFETY: neither call takes a pointer, and each returns a new descriptor, which nothing else owns.
            unsafe {
                let new = libc::syscall(number, first, second, 0);
                (new >= 0).then(|| OwnedFd::from_raw_fd(new as i32))
            }
        };
        let fetch = || {
            let process = call(libc::SYS_pidfd_open, relative(self.tracee.0, "Tgid:")?.as_raw(), 0)?;
            call(libc::SYS_pidfd_getfd, process.as_raw_fd(), self.number)
        };
        self.copy.get_or_init(fetch).as_ref()
    }
}
