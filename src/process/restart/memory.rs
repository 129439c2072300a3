//! A tracee's memory, opened when it is first needed: most calls turn out whole without it.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::process::Tracee;

pub struct Memory(Tracee, OnceCell<Option<File>>);

impl Memory {
    pub fn of(tracee: Tracee) -> Self {
        Self(tracee, OnceCell::new())
    }

    fn file(&self) -> io::Result<&File> {
        self.1.get_or_init(|| self.0.memory().ok()).as_ref().ok_or(io::ErrorKind::PermissionDenied.into())
    }

    pub fn bytes(&self, address: u64, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file().ok()?.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub fn words(&self, address: u64, count: usize) -> Option<Vec<u64>> {
        Some(self.bytes(address, count * 8)?.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    pub fn array<const WORDS: usize>(&self, address: u64) -> Option<[u64; WORDS]> {
        self.words(address, WORDS)?.try_into().ok()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, address)
    }
}
