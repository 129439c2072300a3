//! The conversation of a rank's wrapper with its node's recorder: a line of JSON each way before the rank starts, and
//! one to the recorder when it has ended. The last wrapper then gets what there is to print.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::{Pid, geteuid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::machine;
use crate::process::Exit;
use crate::record::marks;
use crate::store::Ending;

/// A recorder that is this slow to answer is given up.
const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_LINE: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// `program` waits before its `exec`.
    Join {
        rank: u32,
        wrapper: i32,
        program: i32,
        /// Those of its cpuset, ascending.
        cpus: Vec<u32>,
    },
    Ended(Ending),
}

/// A recorder's answer to a rank that wants to join.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Answer {
    /// It samples the program from its `exec` on.
    Taken {
        recorder: u32,
    },
    /// It has too few descriptors left, as it had for so many ranks before.
    Full {
        turned_away: u32,
    },
    Refused,
}

/// A name in the kernel and no file, so that nothing is left of it however its owner dies. Such a name has no
/// permissions: each end asks the kernel whose process the other is, and talks only to this user's.
pub struct NodeSocket(SocketAddr);

impl NodeSocket {
    pub fn new(name: &str) -> io::Result<Self> {
        SocketAddr::from_abstract_name(format!("loopscope/{}/{name}", geteuid())).map(Self)
    }

    /// Only one process of the node succeeds.
    pub fn listen(&self) -> io::Result<UnixListener> {
        UnixListener::bind_addr(&self.0)
    }

    pub fn connect(&self) -> io::Result<Link> {
        Link::new(UnixStream::connect_addr(&self.0)?)
    }
}

pub struct Link {
    stream: BufReader<UnixStream>,
    /// The other end's process, as this one's PID namespace numbers it.
    pub(super) peer: i32,
    /// In a wrapper that has joined, the recorder's file of marks.
    marks: Option<OwnedFd>,
}

impl Link {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        let peer = getsockopt(&stream, sockopt::PeerCredentials)?;
        if peer.uid() != geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { stream: BufReader::new(stream), peer: peer.pid(), marks: None })
    }

    pub fn join(&mut self, rank: u32, program: Pid) -> io::Result<Answer> {
        let (wrapper, program, cpus) = (std::process::id() as i32, program.as_raw(), machine::usable_cpus());
        self.send(&Message::Join { rank, wrapper, program, cpus })?;
        let answer = self.receive()?;
        if let Answer::Taken { recorder } = answer {
            self.marks = marks::pass_on(recorder);
        }
        Ok(answer)
    }

    /// Returns what the recorder has to say. The node's last rank waits here until all is stored, since a launcher
    /// may kill what its ranks leave behind.
    pub fn leave(mut self, exit: Exit) -> io::Result<String> {
        let (exit_code, signal, cpu_ns) = (exit.status.code(), exit.status.signal(), exit.cpu_time.as_nanos() as u64);
        self.send(&Message::Ended(Ending { exit_code, signal, cpu_ns, ..Ending::default() }))?;
        self.stream.get_ref().set_read_timeout(None)?;
        io::read_to_string(self.stream)
    }

    /// The recorder's answer to [`Self::leave`].
    pub fn part_with(mut self, text: &str) {
        let _ = self.stream.get_mut().write_all(text.as_bytes());
    }

    pub(super) fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.stream.get_mut().write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }

    pub(super) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        (&mut self.stream).take(LONGEST_LINE).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.get_ref().as_fd()
    }
}
