//! What the run appends to a file is noted write by write, so that the lines which others append meanwhile can stay.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// A write is looked for by its first bytes, and known by a checksum of more.
const HEAD: usize = 48;
pub const MOST_CHECKED: u64 = 1 << 20;
/// How much others may have appended while the thread was stopped before its write.
const MOST_BETWEEN: u64 = 1 << 16;
/// Each write that is nowhere costs a search of the whole file.
const MOST_MISSING: u32 = 16;
/// For another undo's lock. Our own caller may hold one for good.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Append {
    /// The file's length just before.
    pub earliest: u64,
    /// Of the file's last bytes then. It tells whether another counting run's undo has moved them since.
    checksum_before: Option<u32>,
    count: u64,
    #[serde(with = "serde_bytes")]
    head: Vec<u8>,
    checksum: u32,
}

impl Append {
    /// `bytes` are the write's first [`MOST_CHECKED`].
    pub fn to(file: &File, count: u64, bytes: &[u8]) -> io::Result<Self> {
        let (earliest, head) = (file.metadata()?.len(), bytes[..HEAD.min(bytes.len())].to_vec());
        let (checksum_before, checksum) = (checksum_before(file, earliest), crc32fast::hash(bytes));
        Ok(Self { earliest, checksum_before, count, head, checksum })
    }

    pub fn note_in(&self, mut list: &File) -> io::Result<()> {
        list.write_all(&rmp_serde::to_vec(self).map_err(io::Error::other)?)
    }

    pub fn read_all(list: &Path) -> io::Result<Vec<Self>> {
        let mut list = io::BufReader::new(File::open(list)?);
        Ok(std::iter::from_fn(|| rmp_serde::from_read(&mut list).ok()).collect())
    }
}

fn checksum_before(file: &File, end: u64) -> Option<u32> {
    let mut bytes = vec![0; end.min(HEAD as u64) as usize];
    let start = end - bytes.len() as u64;
    file.read_exact_at(&mut bytes, start).ok().map(|()| crc32fast::hash(&bytes))
}

/// Finds the writes in a file.
struct Search<'a> {
    file: &'a File,
    end: u64,
    /// The start and the end of each that was found.
    found: BTreeMap<u64, u64>,
    /// How far down the last one had been moved.
    shift: u64,
    missing: u32,
}

impl Search<'_> {
    fn where_written(&mut self, append: &Append) -> io::Result<bool> {
        for reach in [1, 1 << 10, MOST_BETWEEN] {
            let bytes = self.read(append.earliest, reach + HEAD as u64)?;
            for at in (0..bytes.len()).filter(|&at| bytes[at..].starts_with(&append.head)) {
                if self.take(append, append.earliest + at as u64, true)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn further_down(&mut self, append: &Append) -> io::Result<bool> {
        let likely = append.earliest.saturating_sub(self.shift);
        for starts in [likely..likely + 1, likely.saturating_sub(1 << 10)..likely, 0..self.end.min(append.earliest)] {
            for step in (0..(starts.end - starts.start).div_ceil(MOST_BETWEEN)).rev() {
                let first = starts.start + step * MOST_BETWEEN;
                let size = MOST_BETWEEN.min(starts.end - first);
                let bytes = self.read(first, size + HEAD as u64)?;
                for at in (0..bytes.len().min(size as usize)).rev() {
                    if bytes[at..].starts_with(&append.head) && self.take(append, first + at as u64, false)? {
                        self.shift = append.earliest - first - at as u64;
                        return Ok(true);
                    }
                }
            }
        }
        self.missing += 1;
        Ok(false)
    }

    /// A kill or a full disk can cut the file's last write short.
    fn take(&mut self, append: &Append, start: u64, may_be_cut: bool) -> io::Result<bool> {
        let end = start.saturating_add(append.count);
        let is_free = self.found.range(..end).next_back().is_none_or(|(_, &other)| other <= start);
        let is_it = is_free
            && match end > self.end {
                true => may_be_cut && start == append.earliest,
                false => crc32fast::hash(&self.read(start, append.count.min(MOST_CHECKED))?) == append.checksum,
            };
        self.found.extend(is_it.then_some((start, end.min(self.end))));
        Ok(is_it)
    }

    fn read(&self, start: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; most.min(self.end.saturating_sub(start)) as usize];
        self.file.read_exact_at(&mut bytes, start).map(|()| bytes)
    }
}

/// Takes the writes out of a file that had `length` bytes before them. Returns whether others have changed it too.
///
/// After a kill, some may not have been made, or be out already. What looks like them further down is then the timed
/// run's.
pub fn take_out(file: &File, length: u64, mut appends: Vec<Append>, was_killed: bool) -> io::Result<bool> {
    let began = Instant::now();
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && began.elapsed() < PATIENCE {
        std::thread::sleep(PATIENCE / 100);
    }
    let end = file.metadata()?.len();
    if file.read_at(&mut [0], 0).is_err() {
        // We may only write it.
        let is_ours = end.checked_sub(length) == Some(appends.iter().map(|append| append.count).sum());
        return if is_ours {
            file.set_len(length).map(|()| false)
        } else {
            Err(io::ErrorKind::PermissionDenied.into())
        };
    }
    appends.sort_by_cached_key(|append| append.earliest);
    let mut search = Search { file, end, found: BTreeMap::new(), shift: 0, missing: 0 };
    for append in &appends {
        let may_have_moved = !was_killed && search.missing < MOST_MISSING;
        let has_moved = may_have_moved && checksum_before(file, append.earliest) != append.checksum_before;
        if !(has_moved && search.further_down(append)?) {
            search.where_written(append)?;
        }
    }
    let Some(&first) = search.found.keys().next() else { return Ok(end != length) };
    let (mut from, mut to, mut buffer) = (first, first, vec![0; MOST_BETWEEN as usize]);
    for (start, next) in search.found {
        to += move_down(file, from..start, to, &mut buffer)?;
        from = next;
    }
    // Whatever has come since is moved too.
    to += move_down(file, from..u64::MAX, to, &mut buffer)?;
    file.set_len(to).map(|()| to != length || first != length)
}

fn move_down(file: &File, part: Range<u64>, to: u64, buffer: &mut [u8]) -> io::Result<u64> {
    let mut moved = 0;
    loop {
        let size = (buffer.len() as u64).min(part.end - part.start - moved) as usize;
        match file.read_at(&mut buffer[..size], part.start + moved)? {
            0 => return Ok(moved),
            read => file.write_all_at(&buffer[..read], to + moved).map(|()| moved += read as u64)?,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Notes each of `ours` at the end of its text, and takes them out of what the file `became`.
    fn left(ours: &[(&str, &str)], became: &str, was_killed: bool) -> String {
        let file = tempfile::tempfile().unwrap();
        let set = |text: &str| file.set_len(0).and_then(|()| file.write_all_at(text.as_bytes(), 0)).unwrap();
        let note = |&(before, line): &(&str, &str)| {
            set(before);
            Append::to(&file, line.len() as u64, line.as_bytes()).unwrap()
        };
        let appends = ours.iter().map(note).collect();
        set(became);
        take_out(&file, ours[0].0.len() as u64, appends, was_killed).unwrap();
        io::read_to_string(&file).unwrap()
    }

    #[test]
    fn a_write_that_was_not_made_takes_nothing_of_others() {
        assert_eq!(left(&[("ours.", "ours.")], "ours.its.", false), "ours.its.");
    }

    #[test]
    fn writes_are_found_where_another_undo_has_moved_them() {
        let ours = [("old.a.", "b1."), ("old.a.b1.a.", "b2.")];
        assert_eq!(left(&ours, "old.b1.b2.c.", false), "old.c.");
    }

    #[test]
    fn an_undo_that_is_made_again_leaves_the_timed_runs_lines() {
        assert_eq!(left(&[("1.2.", "1."), ("1.2.1.", "2.")], "1.2.", true), "1.2.");
    }
}
