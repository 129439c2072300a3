//! What a tracee's descriptor is open on, and the settings that decide how long a call on it waits.

use std::cell::OnceCell;
use std::io::ErrorKind;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::question::{self, Answer, Answers, Question, Topic};
use crate::process::Tracee;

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

pub struct Descriptor<'a> {
    tracee: Tracee,
    number: i32,
    pub object: Object,
    copy: OnceCell<Option<OwnedFd>>,
    answers: &'a Answers,
}

impl<'a> Descriptor<'a> {
    pub fn of(tracee: Tracee, argument: u64, answers: &'a Answers) -> Option<Self> {
        let unknown = Self { tracee, number: argument as i32, object: Object::File, copy: OnceCell::new(), answers };
        let (mode, device) = match tracee.proc(&format!("fd/{}", unknown.number)).metadata() {
            Ok(found) => (found.mode(), found.rdev()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return None,
            Err(_) => {
                let status = unknown.ask(Topic::Status)?;
                (
                    status.field(offset_of!(libc::stat, st_mode), 4) as u32,
                    status.field(offset_of!(libc::stat, st_rdev), 8),
                )
            }
        };
        let object = match (mode & libc::S_IFMT, (libc::major(device), libc::minor(device))) {
            (libc::S_IFIFO, _) => Object::Pipe,
            (libc::S_IFSOCK, _) => Object::Socket,
            (libc::S_IFCHR, (MEMORY_DEVICES, _)) => Object::MemoryDevice,
            (libc::S_IFCHR, TERMINAL_MASTER) => Object::TerminalMaster,
            (libc::S_IFCHR, _) => Object::OtherDevice,
            _ => Object::File,
        };
        Some(Self { object, ..unknown })
    }

    pub fn information(&self) -> Option<String> {
        std::fs::read_to_string(self.tracee.proc(&format!("fdinfo/{}", self.number))).ok()
    }

    pub fn is_blocking(&self) -> bool {
        let flags = |line: &str| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok();
        let listed = self.information().and_then(|text| text.lines().find_map(flags));
        listed
            .or_else(|| Some(self.ask(Topic::Flags)?.result as i32))
            .is_some_and(|flags| flags & libc::O_NONBLOCK == 0)
    }

    pub fn is_local_socket(&self) -> bool {
        self.socket_number(libc::SO_DOMAIN) == Some(libc::AF_UNIX)
    }

    /// SCTP has that type too, and yet ends a read with each message.
    pub fn is_stream(&self) -> bool {
        self.socket_number(libc::SO_TYPE) == Some(libc::SOCK_STREAM)
            && self.socket_number(libc::SO_PROTOCOL) != Some(libc::IPPROTO_SCTP)
    }

    /// `SO_SNDTIMEO` or `SO_RCVTIMEO`.
    pub fn timeout(&self, is_sending: bool) -> Option<Duration> {
        let time = self.socket_option(if is_sending { libc::SO_SNDTIMEO } else { libc::SO_RCVTIMEO })?;
        let time = Duration::from_secs(time.field(0, 8)).checked_add(Duration::from_micros(time.field(8, 8)))?;
        (!time.is_zero()).then_some(time)
    }

    /// The bytes that a read waits for: `SO_RCVLOWAT`, or a terminal's `VMIN`.
    pub fn least_read(&self) -> Option<u64> {
        if self.object == Object::Socket {
            return self.socket_number(libc::SO_RCVLOWAT)?.try_into().ok();
        }
        let settings = self.ask(Topic::Terminal)?;
        let character = |index| settings.field(offset_of!(libc::termios, c_cc) + index, 1);
        let is_by_line = settings.field(offset_of!(libc::termios, c_lflag), 4) as u32 & libc::ICANON != 0;
        (!is_by_line && character(libc::VTIME) == 0).then(|| character(libc::VMIN))
    }

    fn socket_number(&self, name: i32) -> Option<i32> {
        Some(self.socket_option(name)?.field(0, 4) as i32)
    }

    fn socket_option(&self, name: i32) -> Option<Answer> {
        (self.object == Object::Socket).then(|| self.ask(Topic::SocketOption(name)))?
    }

    fn ask(&self, topic: Topic) -> Option<Answer> {
        let question = Question { descriptor: self.number, topic };
        match self.copy.get_or_init(|| question::copy_of(self.tracee, self.number)) {
            Some(copy) => question.put_to(copy),
            None => self.answers.to(question),
        }
    }
}
