//! Standard input, the same for every run.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, bail};

pub enum Input {
    /// A terminal or another device, or there is only one run.
    Inherited,
    File {
        file: File,
        start: u64,
    },
    Stream(Arc<Spool>),
}

/// What a pipe has given so far. It is read only as a program asks for more: reading it to its end first would wait
/// for ever on one that nobody closes, as a CI job's, and fill the disk from `yes`.
pub struct Spool {
    source: Mutex<File>,
    copy: File,
    failure: OnceLock<io::Error>,
}

impl Input {
    pub fn for_runs(runs: usize) -> anyhow::Result<Self> {
        let Ok(mut file) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return Ok(Self::Inherited) };
        let kind = file.metadata().context("cannot look at standard input")?.file_type();
        Ok(if runs > 1 && kind.is_file() {
            Self::File { start: file.stream_position()?, file }
        } else if runs > 1 && (kind.is_fifo() || kind.is_socket()) {
            let copy = tempfile::tempfile().context("cannot make a temporary file to keep standard input in")?;
            Self::Stream(Arc::new(Spool { source: Mutex::new(file), copy, failure: OnceLock::new() }))
        } else {
            Self::Inherited
        })
    }

    /// What the next run reads, if not our own standard input.
    pub fn rewound(&mut self) -> io::Result<Option<Arc<OwnedFd>>> {
        match self {
            Self::Inherited => Ok(None),
            Self::File { file, start } => file.seek(SeekFrom::Start(*start)).map(|_| None),
            Self::Stream(spool) => {
                let ((reader, writer), spool) = (io::pipe()?, Arc::clone(spool));
                std::thread::Builder::new().spawn(move || spool.feed(writer))?;
                Ok(Some(Arc::new(reader.into())))
            }
        }
    }

    /// Fails if a run may have seen its input end early.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Self::Stream(spool) = self
            && let Some(cause) = spool.failure.get()
        {
            bail!("cannot keep standard input for the next run: {cause}. Redirect it from a file");
        }
        Ok(())
    }
}

impl Spool {
    fn feed(&self, mut program: PipeWriter) {
        let (mut buffer, mut offset) = (vec![0; 1 << 16], 0);
        loop {
            match self.read_at(&mut buffer, offset) {
                Ok(length) if length > 0 && program.write_all(&buffer[..length]).is_ok() => offset += length as u64,
                Ok(_) => return,
                Err(cause) => return drop(self.failure.set(cause)),
            }
        }
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        // Without the lock first: an earlier run's feeder may hold it, waiting for input that never comes.
        if let length @ 1.. = self.copy.read_at(buffer, offset)? {
            return Ok(length);
        }
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        if let length @ 1.. = self.copy.read_at(buffer, offset)? {
            return Ok(length);
        }
        let length = source.read(buffer)?;
        self.copy.write_all_at(&buffer[..length], offset).map(|()| length)
    }
}
