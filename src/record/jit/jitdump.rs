//! The records of a jitdump file. Each begins with its kind, its size and a time, in 16 bytes.

use std::path::{Path, PathBuf};

use super::announcements::{Announced, Lines};
use crate::binary::JitLine;

const HEADER_BYTES: u64 = 40;

/// It has the code's address at 32, its size at 40 and its name at 56.
const CODE_LOAD: u32 = 0;
/// It comes before its code's record, and has that code's address at 16 and the lines from 32.
const DEBUG_INFO: u32 = 2;

/// V8 and LLVM have added the size of an ELF header to each line's address, since `perf inject` once needed that.
const ELF_HEADER_BYTES: u64 = 64;

#[derive(Clone, Default)]
pub struct Jitdump {
    pub path: Option<PathBuf>,
    /// Of the records.
    bytes_read: u64,
    /// The lines of the code that is to come at this address.
    coming: (u64, Vec<JitLine>),
    /// Whether a line has lain nearer to its function's start than an ELF header is long.
    has_true_addresses: bool,
}

fn half(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn word(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The text up to a NUL, and what follows that.
fn text(bytes: &[u8], at: usize) -> Option<(String, &[u8])> {
    let text = std::ffi::CStr::from_bytes_until_nul(bytes.get(at..)?).ok()?;
    Some((text.to_string_lossy().into(), &bytes[at + text.count_bytes() + 1..]))
}

impl Jitdump {
    pub fn follow(&mut self, path: &Path) {
        if self.path.as_deref() != Some(path) {
            (self.path, self.bytes_read) = (Some(path.to_owned()), 0);
        }
    }

    pub fn next_at(&self) -> u64 {
        HEADER_BYTES + self.bytes_read
    }

    /// Takes the whole records of the bytes from [`Self::next_at`].
    pub fn read(&mut self, mut rest: &[u8]) -> Vec<Announced> {
        let mut found = Vec::new();
        while let Some((record, after)) =
            half(rest, 4).filter(|&size| size >= 16).and_then(|size| rest.split_at_checked(size as usize))
        {
            match half(record, 0) {
                Some(CODE_LOAD) => found.extend(self.code(record)),
                Some(DEBUG_INFO) => self.coming = lines(record).unwrap_or_default(),
                _ => {}
            }
            (self.bytes_read, rest) = (self.bytes_read + record.len() as u64, after);
        }
        found
    }

    fn code(&mut self, record: &[u8]) -> Option<Announced> {
        let (start, (meant_for, lines)) = (word(record, 32)?, std::mem::take(&mut self.coming));
        let lines = if meant_for == start { lines } else { Vec::new() };
        self.has_true_addresses |= lines.iter().any(|line| line.address.wrapping_sub(start) < ELF_HEADER_BYTES);
        Some(Announced { name: text(record, 56)?.0, start, size: word(record, 40)?, lines: Lines::Dumped(lines) })
    }

    pub fn true_lines(&self, lines: Vec<JitLine>) -> Vec<JitLine> {
        let added = if self.has_true_addresses { 0 } else { ELF_HEADER_BYTES };
        lines.into_iter().map(|line| JitLine { address: line.address.wrapping_sub(added), ..line }).collect()
    }
}

/// Each has its address at 0, its number at 8 and its file at 16.
fn lines(record: &[u8]) -> Option<(u64, Vec<JitLine>)> {
    let (mut rest, mut lines) = (record.get(32..)?, Vec::new());
    for _ in 0..word(record, 24)? {
        let (file, after) = text(rest, 16)?;
        lines.push(JitLine { address: word(rest, 0)?, line: half(rest, 8)?, file });
        rest = after;
    }
    Some((word(record, 16)?, lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, words: &[u64], text: &str) -> Vec<u8> {
        let body = Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()).chain(text.bytes()).chain([0]));
        [&kind.to_ne_bytes()[..], &(16 + body.len() as u32).to_ne_bytes(), &[0; 8], &body].concat()
    }

    fn function(line_at: u64) -> Vec<u8> {
        [record(DEBUG_INFO, &[0x1000, 1, line_at, 7], "a.js"), record(CODE_LOAD, &[0, 0, 0x1000, 200, 0], "sum")]
            .concat()
    }

    #[test]
    fn a_record_that_is_half_written_is_left_for_the_next_reading() {
        let (bytes, mut dump) = (function(0x1000), Jitdump::default());
        assert_eq!(dump.read(&bytes[..bytes.len() - 1]), []);
        let lines = Lines::Dumped(vec![JitLine { address: 0x1000, file: "a.js".into(), line: 7 }]);
        let found = dump.read(&bytes[(dump.next_at() - HEADER_BYTES) as usize..]);
        assert_eq!(found, [Announced { name: "sum".into(), start: 0x1000, size: 200, lines }]);
    }

    #[test]
    fn lines_are_moved_back_only_for_a_compiler_that_never_has_one_at_a_functions_start() {
        let (line, mut dump) = (JitLine { address: 0x1050, file: "a.js".into(), line: 7 }, Jitdump::default());
        dump.read(&function(0x1040));
        assert_eq!(dump.true_lines(vec![line.clone()])[0].address, 0x1010);
        dump.read(&function(0x1008));
        assert_eq!(dump.true_lines(vec![line])[0].address, 0x1050);
    }
}
