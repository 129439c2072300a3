//! Standard input, the same for every run.

mod source;
mod spool;

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::Arc;

use anyhow::{Context, bail};

use crate::process::Program;
use spool::Spool;

pub enum StandardInput {
    /// A terminal or another device, or there is only one run.
    Inherited,
    File {
        file: File,
        start: u64,
    },
    Stream(Spool),
}

impl StandardInput {
    pub fn for_runs<'a>(runs: usize, programs: impl IntoIterator<Item = &'a Program>) -> anyhow::Result<Self> {
        let mut words = programs.into_iter().filter(|_| runs > 1).flat_map(Program::words);
        if let Some(pipe) = words.find_map(|word| substituted_pipe(&word)) {
            bail!("{pipe} is a pipe, which only the first run could read. Give it as a file, or on standard input");
        }
        let Ok(mut file) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return Ok(Self::Inherited) };
        let kind = file.metadata().context("cannot look at standard input")?.file_type();
        Ok(if runs > 1 && kind.is_file() {
            Self::File { start: file.stream_position()?, file }
        } else if runs > 1 && (kind.is_fifo() || kind.is_socket()) {
            Self::Stream(Spool::new(file).context("cannot make a temporary file to keep standard input in")?)
        } else {
            Self::Inherited
        })
    }

    /// What the next run reads, if not our own standard input.
    pub fn rewound(&mut self) -> io::Result<Option<Arc<OwnedFd>>> {
        match self {
            Self::Inherited => Ok(None),
            Self::File { file, start } => file.seek(SeekFrom::Start(*start)).map(|_| None),
            Self::Stream(spool) => Ok(Some(Arc::new(spool.replay()?.into()))),
        }
    }

    /// Fails if a run may have seen its input end early.
    pub fn check(&self) -> anyhow::Result<()> {
        if let Self::Stream(spool) = self
            && let Some(cause) = spool.failure()
        {
            bail!("cannot keep standard input for the next run: {cause}. Redirect it from a file");
        }
        Ok(())
    }
}

/// The path that a shell put into an argument for `<(command)`.
fn substituted_pipe(word: &str) -> Option<String> {
    let (_, number) = word.rsplit_once("/dev/fd/").or_else(|| word.rsplit_once("/proc/self/fd/"))?;
    let path = format!("/dev/fd/{}", number.parse::<u32>().ok().filter(|&number| number > 0)?);
    // The link's own mode says how the descriptor was opened.
    let is_for_reading = fs::symlink_metadata(&path).ok()?.mode() & 0o200 == 0;
    (is_for_reading && fs::metadata(&path).ok()?.file_type().is_fifo()).then_some(path)
}
