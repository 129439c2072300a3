//! Reads what is new in GDB's list of JIT objects, in a perf map and in a jitdump file.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::binary::functions_of_jit_object;

const MOST_OBJECTS: usize = 100_000;
const LARGEST_OBJECT: u64 = 256 << 20;

/// Of a jitdump file.
const HEADER_BYTES: u64 = 40;
const CODE_LOAD: u32 = 0;

#[derive(Debug, PartialEq)]
pub struct Announced {
    pub name: String,
    pub start: u64,
    pub size: u64,
}

#[derive(Clone, Default)]
pub struct Announcements {
    pub jitdump: Option<PathBuf>,
    /// The bytes that have been read, of that and of the perf map.
    jitdump_read: u64,
    map_read: u64,
    /// The address and the size of each object that has been read.
    objects: BTreeSet<[u64; 2]>,
}

impl Announcements {
    /// The oldest first.
    pub fn news(&mut self, pid: u32, descriptors: &[u64]) -> Vec<Announced> {
        let mut all =
            Vec::from_iter(descriptors.iter().filter_map(|&address| self.new_objects(pid, address)).flatten());
        if let Some(bytes) = rest_of(pid, format!("/tmp/perf-{pid}.map").as_ref(), self.map_read) {
            let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
            all.extend(String::from_utf8_lossy(&bytes[..whole]).lines().filter_map(of_map_line));
            self.map_read += whole as u64;
        }
        if let Some(bytes) = self.jitdump.as_ref().and_then(|path| rest_of(pid, path, HEADER_BYTES + self.jitdump_read))
        {
            self.jitdump_read += of_jitdump(&bytes, &mut all) as u64;
        }
        all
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
        let read = |[address, size]: [u64; 2]| {
            let mut bytes = vec![0; Some(size).filter(|&size| size <= LARGEST_OBJECT)? as usize];
            memory.read_exact_at(&mut bytes, address).ok().map(|()| functions_of_jit_object(&bytes))
        };
        let functions = new.into_iter().rev().filter_map(read).flatten();
        Some(functions.map(|(name, start, size)| Announced { name, start, size }).collect())
    }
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
    Some(Announced { start: number()?, size: number()?, name: words.next()?.to_owned() })
}

/// Returns the bytes of its whole records. One that loads code has its address at 32, its size at 40 and its name at 56.
fn of_jitdump(bytes: &[u8], found: &mut Vec<Announced>) -> usize {
    let half = |record: &[u8], at: usize| Some(u32::from_ne_bytes(*record.get(at..)?.first_chunk()?));
    let word = |record: &[u8], at: usize| Some(u64::from_ne_bytes(*record.get(at..)?.first_chunk()?));
    let mut rest = bytes;
    while let Some((record, after)) =
        half(rest, 4).filter(|&size| size >= 16).and_then(|size| rest.split_at_checked(size as usize))
    {
        let load = || {
            let name = record.get(56..)?.split(|&byte| byte == 0).next()?;
            Some(Announced {
                name: String::from_utf8_lossy(name).into(),
                start: word(record, 32)?,
                size: word(record, 40)?,
            })
        };
        found.extend(load().filter(|_| half(record, 0) == Some(CODE_LOAD)));
        rest = after;
    }
    bytes.len() - rest.len()
}

#[test]
fn a_record_that_is_half_written_is_left_for_the_next_reading() {
    let record = |kind: u32| {
        [
            &kind.to_ne_bytes()[..],
            &60_u32.to_ne_bytes(),
            &[0; 24],
            &0x1000_u64.to_ne_bytes(),
            &32_u64.to_ne_bytes(),
            &[0; 8],
            b"sum\0",
        ]
        .concat()
    };
    let (bytes, mut found) = ([record(2), record(CODE_LOAD), record(CODE_LOAD)].concat(), Vec::new());
    assert_eq!(of_jitdump(&bytes[..170], &mut found), 120);
    assert_eq!(found, Vec::from_iter(of_map_line("0x1000 20 sum")));
}
