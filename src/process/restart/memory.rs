//! A tracee's memory. It is opened at the process's start, since that is refused once it has made itself non-dumpable.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::process::Tracee;

pub struct Memory {
    file: File,
    pub vdso: Option<u64>,
}

impl Memory {
    pub fn of(tracee: Tracee) -> io::Result<Self> {
        Ok(Self { file: tracee.memory()?, vdso: tracee.auxiliary_value(libc::AT_SYSINFO_EHDR) })
    }

    pub fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn words(&self, address: u64, count: usize) -> Option<Vec<u64>> {
        Some(self.bytes(address, count * 8)?.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    pub fn array<const WORDS: usize>(&self, address: u64) -> Option<[u64; WORDS]> {
        self.words(address, WORDS)?.try_into().ok()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, address)
    }
}
