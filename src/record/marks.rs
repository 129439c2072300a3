//! Takes the marks with which a program begins and ends its regions. The files in `markers/` write them.
//!
//! They find their file among the descriptors of the program's ancestors, so its environment stays as it is, and nothing
//! is left behind. A mark is one appended line: `begin` or `end`, the pid, `CLOCK_MONOTONIC` in nanoseconds, and the name.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use rustc_hash::FxHashMap;

use crate::store::{MOST_MARKS, Mark, Marks};

/// Programs are built with these two, so they never change.
const DESCRIPTOR: RawFd = 253;
const NAME: &str = "loopscope-marks";

/// A marker cuts a name at 200 bytes.
const LONGEST_LINE: usize = 256;

/// `None` if that descriptor is taken, or past the limit.
fn offer(file: impl AsFd) -> Option<OwnedFd> {
    let copy = fcntl(file, FcntlArg::F_DUPFD_CLOEXEC(DESCRIPTOR)).ok()?;
    // SAFETY: the descriptor has just been made, and has no other owner.
    Some(unsafe { OwnedFd::from_raw_fd(copy) }).filter(|copy| copy.as_raw_fd() == DESCRIPTOR)
}

/// Lets this process's children mark in the file of a recorder that is not their ancestor, while the result lasts.
pub fn pass_on(recorder: u32) -> Option<OwnedFd> {
    let path = format!("/proc/{recorder}/fd/{DESCRIPTOR}");
    let is_marks = std::fs::read_link(&path).ok()?.to_string_lossy().starts_with(&format!("/memfd:{NAME} "));
    offer(File::open(is_marks.then_some(path)?).ok()?)
}

pub struct MarkFile {
    file: File,
    /// What has been read of a line without its end.
    rest: Vec<u8>,
    names: FxHashMap<String, u32>,
    count: usize,
}

impl MarkFile {
    pub fn open() -> Option<Self> {
        let file = offer(memfd_create(NAME, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING).ok()?)?.into();
        Some(Self { file, rest: Vec::new(), names: FxHashMap::default(), count: 0 })
    }

    /// The marks that have come, with their times from `origin_ns`. `None` if there are none.
    pub fn take_new(&mut self, origin_ns: u64) -> Option<Marks> {
        if self.count > MOST_MARKS {
            return None;
        }
        let mut bytes = std::mem::take(&mut self.rest);
        let _ = (&self.file).take((MOST_MARKS * LONGEST_LINE) as u64).read_to_end(&mut bytes);
        self.rest = bytes.split_off(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        let mut new = Marks::default();
        for line in String::from_utf8_lossy(&bytes).lines() {
            let mark = self.parse(line, origin_ns, &mut new.names);
            new.marks.extend(mark);
        }
        self.count += new.marks.len();
        if self.count > MOST_MARKS {
            // From now on a mark fails, and takes no memory.
            let _ = fcntl(&self.file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_GROW));
            new = Marks { is_cut: true, ..Marks::default() };
        }
        Some(new).filter(|new| new.is_cut || !new.marks.is_empty())
    }

    fn parse(&mut self, line: &str, origin_ns: u64, new_names: &mut Vec<String>) -> Option<Mark> {
        let mut words = line.splitn(4, ' ');
        let is_begin = words.next().filter(|word| ["begin", "end"].contains(word))? == "begin";
        let (pid, time_ns): (u32, u64) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let (name, next) = (words.next().map(str::trim).filter(|name| !name.is_empty())?, self.names.len() as u32);
        let name = *self.names.entry(name.to_owned()).or_insert_with_key(|name| {
            new_names.push(name.clone());
            next
        });
        Some(Mark(time_ns.saturating_sub(origin_ns), pid, name, is_begin))
    }
}
