//! The system calls that tell of a tracee's descriptor. They are made on a copy of it. Where the kernel refuses that
//! copy, the thread makes them itself, as steps before the rest of its call.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use super::Call;
use super::memory::Memory;
use crate::process::{Tracee, relative};

/// The data of a question: room for a `stat`, which is the largest answer, and the length that `getsockopt` takes.
const ROOM_WORDS: usize = 18;
const ROOM: u64 = 8 * ROOM_WORDS as u64;
const _: () = assert!(size_of::<libc::stat>() as u64 <= ROOM);
const LONGEST_OPTION: u64 = size_of::<libc::timeval>() as u64;

#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Status,
    Flags,
    SocketOption(i32),
    Terminal,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Question {
    pub descriptor: i32,
    pub topic: Topic,
}

#[derive(Clone, Copy)]
pub struct Answer {
    pub result: i64,
    words: [u64; ROOM_WORDS],
}

impl Answer {
    /// The number that has `size` bytes at this offset, within one word.
    pub fn field(&self, offset: usize, size: usize) -> u64 {
        self.words[offset / 8] >> (offset % 8 * 8) & u64::MAX >> (64 - 8 * size)
    }
}

impl Question {
    /// With the data that must be at `address`.
    pub fn call(self, address: u64) -> (Call, Vec<u64>) {
        let (number, [second, third, fourth, fifth]) = match self.topic {
            Topic::Status => (libc::SYS_fstat, [address, 0, 0, 0]),
            Topic::Flags => (libc::SYS_fcntl, [libc::F_GETFL as u64, 0, 0, 0]),
            Topic::SocketOption(name) => {
                (libc::SYS_getsockopt, [libc::SOL_SOCKET as u64, name as u64, address, address + ROOM])
            }
            Topic::Terminal => (libc::SYS_ioctl, [u64::from(libc::TCGETS as u32), address, 0, 0]),
        };
        let call = Call { number, arguments: [self.descriptor as u64, second, third, fourth, fifth, 0] };
        (call, [&[0; ROOM_WORDS][..], &[LONGEST_OPTION]].concat())
    }

    /// Of our own `copy` of the descriptor. `None` if the call fails.
    pub fn put_to(self, copy: &OwnedFd) -> Option<Answer> {
        let own = Self { descriptor: copy.as_raw_fd(), ..self };
        let mut data = own.call(0).1;
        let (Call { number, arguments: [a, b, c, d, e, _] }, _) =
            own.call(data.as_mut_ptr().expose_provenance() as u64);
        // SAFETY: each of these calls writes only to `data`, which has room for its answer.
        let result = unsafe { libc::syscall(number, a, b, c, d, e) };
        (result >= 0).then_some(Answer { result, words: *data.first_chunk()? })
    }
}

/// The same open file, in this process. It needs Linux 5.6, a dumpable process, and a container that allows it.
pub fn copy_of(tracee: Tracee, descriptor: i32) -> Option<OwnedFd> {
    let call = |number, first: i32, second: i32| {
        // SAFETY: neither call takes a pointer, and each returns a new descriptor, which nothing else owns.
        unsafe {
            let new = libc::syscall(number, first, second, 0);
            (new >= 0).then(|| OwnedFd::from_raw_fd(new as i32))
        }
    };
    let process = call(libc::SYS_pidfd_open, relative(tracee.0, "Tgid:")?.as_raw(), 0)?;
    call(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor)
}

/// What the thread has answered during one call of the program's.
#[derive(Default)]
pub struct Answers {
    given: Vec<(Question, Option<Answer>)>,
    missing: Cell<Option<Question>>,
}

impl Answers {
    /// `None` if the call failed, or is yet to be made. Whatever is concluded from the latter must be dropped.
    pub fn to(&self, question: Question) -> Option<Answer> {
        let given = self.given.iter().find(|(asked, _)| *asked == question);
        if given.is_none() {
            self.missing.set(self.missing.get().or(Some(question)));
        }
        given?.1
    }

    /// The first that was wanted since the last time.
    pub fn take_missing(&self) -> Option<Question> {
        self.missing.take()
    }

    pub fn add(&mut self, question: Question, result: i64, memory: &Memory, address: u64) {
        let words = memory.array(address).filter(|_| result >= 0);
        self.given.push((question, words.map(|words| Answer { result, words })));
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }
}
