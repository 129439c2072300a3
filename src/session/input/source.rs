//! A pipe or socket whose bytes can be looked at before they are taken.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{MsgFlags, recv};

pub struct Source {
    stream: File,
    /// What a pipe holds is copied into this one to be read.
    mirror: Option<(PipeReader, PipeWriter)>,
}

impl Source {
    pub fn new(stream: File) -> io::Result<Self> {
        let mirror = stream.metadata()?.file_type().is_fifo().then(io::pipe).transpose()?;
        Ok(Self { stream, mirror })
    }

    /// Copies its first bytes, and leaves them in it. Does not wait for any.
    pub fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let stream = self.stream.as_raw_fd();
        let length = match &self.mirror {
            Some((_, mirror)) => {
                // SAFETY: both descriptors are open, and the call touches no memory of ours.
                let copied = unsafe { libc::tee(stream, mirror.as_raw_fd(), buffer.len(), libc::SPLICE_F_NONBLOCK) };
                Errno::result(copied).map(|copied| copied as usize)
            }
            None => recv(stream, buffer, MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT),
        };
        let length = length.or_else(|cause| if cause == Errno::EAGAIN { Ok(0) } else { Err(cause) })?;
        if let Some(mut mirror) = self.mirror.as_ref().map(|(reader, _)| reader) {
            mirror.read_exact(&mut buffer[..length])?;
        }
        Ok(length)
    }

    /// Does not wait, even if another reader has taken the bytes.
    pub fn discard(&self, length: u64) -> io::Result<()> {
        io::copy(&mut (&self.stream).take(length.min(unread(self.as_fd())?)), &mut io::sink()).map(drop)
    }

    /// Whether no byte will ever follow the first `length`.
    pub fn ends_after(&self, length: u64) -> io::Result<bool> {
        let mut watched = [PollFd::new(self.as_fd(), PollFlags::from_bits_retain(libc::POLLRDHUP))];
        Ok(poll(&mut watched, 0u8)? > 0 && unread(self.as_fd())? <= length)
    }
}

impl AsFd for Source {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

/// The bytes that wait in a pipe or socket.
pub fn unread(stream: BorrowedFd) -> io::Result<u64> {
    let mut length: libc::c_int = 0;
    // SAFETY: the descriptor is open, and FIONREAD writes one int.
    Errno::result(unsafe { libc::ioctl(stream.as_raw_fd(), libc::FIONREAD, &raw mut length) })?;
    Ok(length as u64)
}
