//! Gives each run the same bytes from a pipe, and takes from that pipe only those that a run has read.
//!
//! The rest belongs to whoever reads next, as a shell's `while read` loop. Nor can the pipe be read to its end first:
//! that would wait for ever on one that nobody closes, as a CI job's, and fill the disk from `yes`.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::source::{Source, unread};

/// What a pipe holds by default. The program's gets half of it, so that it fills up before the source runs dry.
const WINDOW: usize = 1 << 16;

const LONGEST_PAUSE_MS: u16 = 50;

pub struct Spool {
    shared: Arc<Shared>,
    /// The thread that feeds the latest run, and the pipe whose closing stops it.
    feeder: Option<(JoinHandle<()>, PipeWriter)>,
}

struct Shared {
    stream: Mutex<Stream>,
    failure: OnceLock<io::Error>,
}

/// Offsets count from the first byte of the input.
struct Stream {
    source: Source,
    copy: File,
    /// How far the copy goes.
    copied: u64,
    /// Where the source now starts.
    taken: u64,
}

impl Spool {
    pub fn new(source: File) -> io::Result<Self> {
        let stream = Stream { source: Source::new(source)?, copy: tempfile::tempfile()?, copied: 0, taken: 0 };
        Ok(Self { shared: Arc::new(Shared { stream: Mutex::new(stream), failure: OnceLock::new() }), feeder: None })
    }

    /// The input from its start. The run before gets no more.
    pub fn replay(&mut self) -> io::Result<PipeReader> {
        self.stop();
        let ((program, writer), (stop, stopper)) = (io::pipe()?, io::pipe()?);
        fcntl(&writer, FcntlArg::F_SETPIPE_SZ(WINDOW as i32 / 2))?;
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let (mut feeder, shared) = (Feeder { program: program.try_clone()?, stop, fed: 0 }, Arc::clone(&self.shared));
        let feed = move || {
            let mut stream = shared.stream.lock().unwrap_or_else(PoisonError::into_inner);
            let note = |done: io::Result<()>| done.unwrap_or_else(|cause| drop(shared.failure.set(cause)));
            note(feeder.feed(&mut stream, &writer));
            drop(writer);
            note(feeder.wait(None, PollTimeout::NONE).and_then(|_| stream.take_until(feeder.read()?)));
        };
        self.feeder = Some((std::thread::Builder::new().spawn(feed)?, stopper));
        Ok(program)
    }

    pub fn failure(&self) -> Option<&io::Error> {
        self.shared.failure.get()
    }

    fn stop(&mut self) {
        // A byte, and not the pipe's end: a child that was forked since may hold the pipe too.
        if let Some((feeder, mut stopper)) = self.feeder.take()
            && stopper.write_all(&[0]).is_ok()
        {
            let _ = feeder.join();
        }
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Stream {
    /// What is known of the input from `offset` on, without waiting.
    fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset == self.copied {
            let length = self.source.peek(buffer)?;
            let new = buffer[..length].get((self.copied - self.taken) as usize..).unwrap_or_default();
            self.copy.write_all_at(new, self.copied)?;
            self.copied += new.len() as u64;
        }
        self.copy.read_at(buffer, offset)
    }

    fn take_until(&mut self, offset: u64) -> io::Result<()> {
        self.source.discard(offset.saturating_sub(self.taken))?;
        self.taken = self.taken.max(offset);
        Ok(())
    }
}

struct Feeder {
    /// The program's end of its pipe.
    program: PipeReader,
    stop: PipeReader,
    fed: u64,
}

impl Feeder {
    /// Until the input ends or it is told to stop.
    fn feed(&mut self, stream: &mut Stream, mut writer: &PipeWriter) -> io::Result<()> {
        let (mut buffer, mut pause_ms) = (vec![0; WINDOW], 1);
        loop {
            let read = self.read()?;
            stream.take_until(read)?;
            let length = stream.read_at(&mut buffer, self.fed)?;
            let is_stopped = if length > 0 {
                match writer.write(&buffer[..length]) {
                    Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
                    written => (self.fed, pause_ms) = (self.fed + written? as u64, 1),
                }
                self.wait(Some((writer.as_fd(), PollFlags::POLLOUT)), PollTimeout::NONE)?
            } else if stream.source.ends_after(stream.copied - stream.taken)? {
                true
            } else if read == self.fed {
                self.wait(Some((stream.source.as_fd(), PollFlags::POLLIN)), PollTimeout::NONE)?
            } else {
                // Both pipes hold the same few bytes, and neither says when that changes.
                pause_ms = LONGEST_PAUSE_MS.min(pause_ms + pause_ms / 4 + 1);
                self.wait(None, (pause_ms - 1).into())?
            };
            if is_stopped {
                return Ok(());
            }
        }
    }

    /// How far the program has read.
    fn read(&self) -> io::Result<u64> {
        Ok(self.fed.saturating_sub(unread(self.program.as_fd())?))
    }

    /// Returns whether it has been told to stop.
    fn wait(&self, other: Option<(BorrowedFd, PollFlags)>, timeout: PollTimeout) -> io::Result<bool> {
        let all = [(self.stop.as_fd(), PollFlags::POLLIN)].into_iter().chain(other);
        let mut watched = Vec::from_iter(all.map(|(descriptor, events)| PollFd::new(descriptor, events)));
        match poll(&mut watched, timeout) {
            Ok(_) | Err(nix::errno::Errno::EINTR) => Ok(watched[0].any() == Some(true)),
            Err(cause) => Err(cause.into()),
        }
    }
}
