//! Reads what is new in GDB's list of JIT objects, in a perf map and in a jitdump file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::jitdump::Jitdump;
use crate::binary::{self, DebugSections, JitLine, functions_of_jit_object};

const MOST_OBJECTS: usize = 100_000;
const LARGEST_OBJECT: u64 = 256 << 20;

#[derive(Debug, PartialEq)]
pub struct Announced {
    pub name: String,
    pub start: u64,
    pub size: u64,
    pub lines: Lines,
}

/// Where a function's lines are. Most functions are never sampled, and so theirs are never needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Lines {
    #[default]
    Unknown,
    /// In the object of this address and size.
    InObject([u64; 2]),
    Dumped(Vec<JitLine>),
}

#[derive(Clone, Default)]
pub struct Announcements {
    pub jitdump: Jitdump,
    /// The bytes that have been read of the perf map.
    map_read: u64,
    /// The address and the size of each object that has been read.
    objects: BTreeSet<[u64; 2]>,
}

impl Announcements {
    pub fn forget_files(&mut self) {
        (self.jitdump.path, self.map_read) = (None, 0);
    }

    /// The oldest first.
    pub fn news(&mut self, pid: u32, descriptors: &[u64]) -> Vec<Announced> {
        let mut all =
            Vec::from_iter(descriptors.iter().filter_map(|&address| self.new_objects(pid, address)).flatten());
        if let Some(bytes) = rest_of(pid, format!("/tmp/perf-{pid}.map").as_ref(), self.map_read) {
            let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            all.extend(String::from_utf8_lossy(&bytes[..whole]).lines().filter_map(of_map_line));
            self.map_read += whole as u64;
        }
        if let Some(bytes) = self.jitdump.path.as_ref().and_then(|path| rest_of(pid, path, self.jitdump.next_at())) {
            all.extend(self.jitdump.read(&bytes));
        }
        all
    }

    pub fn debug_sections(&self, memory: &File, name: &str, code: Range<u64>, lines: Lines) -> Option<DebugSections> {
        match lines {
            Lines::Unknown => None,
            Lines::InObject(object) => binary::debug_sections_of_jit_object(&read_object(memory, object)?),
            Lines::Dumped(lines) => binary::debug_sections_of_lines(name, code, &self.jitdump.true_lines(lines)),
        }
    }

    /// A descriptor has the first entry at 16. An entry has the next one at 0, its object at 16 and that one's size at 24.
    fn new_objects(&mut self, pid: u32, descriptor: u64) -> Option<Vec<Announced>> {
        let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
        let word = |base: u64, offset: u64| {
            let mut bytes = [0; 8];
            memory.read_exact_at(&mut bytes, base.checked_add(offset)?).ok()?;
            Some(u64::from_ne_bytes(bytes)).filter(|&word| word != 0)
        };
        // New entries go to the front.
        let entries = std::iter::successors(word(descriptor, 16), |&entry| word(entry, 0)).take(MOST_OBJECTS);
        let objects = entries.map_while(|entry| Some([word(entry, 16)?, word(entry, 24)?]));
        let new = Vec::from_iter(objects.take_while(|&object| self.objects.insert(object)));
        let announce = |object: [u64; 2]| {
            let functions = functions_of_jit_object(&read_object(&memory, object).unwrap_or_default()).into_iter();
            functions.map(move |(name, start, size)| Announced { name, start, size, lines: Lines::InObject(object) })
        };
        Some(new.into_iter().rev().flat_map(announce).collect())
    }
}

fn read_object(memory: &File, [address, size]: [u64; 2]) -> Option<Vec<u8>> {
    let mut bytes = vec![0; Some(size).filter(|&size| size <= LARGEST_OBJECT)? as usize];
    memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
}

/// Only of a regular file that the process's own user owns: anyone can put one in `/tmp`.
fn rest_of(pid: u32, path: &Path, start: u64) -> Option<Vec<u8>> {
    let (process, mut bytes) = (PathBuf::from(format!("/proc/{pid}")), Vec::new());
    let path = process.join("root").join(path.strip_prefix("/").ok()?);
    path.metadata()
        .ok()
        .filter(|file| file.is_file() && process.metadata().is_ok_and(|own| own.uid() == file.uid()))?;
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).ok().map(|_| bytes)
}

fn of_map_line(line: &str) -> Option<Announced> {
    let mut words = line.splitn(3, ' ');
    let mut number = || u64::from_str_radix(words.next()?.trim_start_matches("0x"), 16).ok();
    Some(Announced { start: number()?, size: number()?, name: words.next()?.to_owned(), lines: Lines::Unknown })
}
