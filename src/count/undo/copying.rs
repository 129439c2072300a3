//! Copies of files and of their parts, in which holes take no room.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;

use nix::sys::stat::{Mode, SFlag, mknod};
use nix::unistd::{Whence, lseek};

const CHUNK: u64 = 1 << 20;

pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// The parts of the range that are no holes.
fn extents(file: &File, range: Range<u64>) -> Vec<Range<u64>> {
    let (mut extents, mut at) = (Vec::new(), range.start);
    while at < range.end {
        let start = match lseek(file, at as i64, Whence::SeekData) {
            Err(nix::Error::ENXIO) => break,
            start => start.map_or(at, |start| start as u64),
        };
        let hole = lseek(file, start as i64, Whence::SeekHole).ok().map(|hole| hole as u64);
        at = hole.filter(|&hole| hole > start).unwrap_or(range.end).min(range.end);
        extents.extend((start < at).then_some(start..at));
    }
    extents
}

/// Into a new file. Where the file system can, the two share their blocks.
pub fn copy_part(mut from: &File, range: Range<u64>, to: &Path) -> io::Result<()> {
    let mut to = create_private(to)?;
    for extent in extents(from, range.clone()) {
        from.seek(SeekFrom::Start(extent.start))?;
        to.seek(SeekFrom::Start(extent.start - range.start))?;
        io::copy(&mut from.take(extent.end - extent.start), &mut to)?;
    }
    to.set_len(range.end - range.start)?;
    force_to_disk(&to)?;
    // A network file system tells of a full disk only when a descriptor is closed.
    Ok(nix::unistd::close(to)?)
}

/// So that it outlasts a power failure, on a file system that can do that.
pub fn force_to_disk(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|cause| match cause.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Ok(()),
        _ => Err(cause),
    })
}

/// Makes `file` hold `copy` from `start` on, and writes only where it does not.
pub fn put_part_back(copy: &File, file: &File, start: u64) -> io::Result<()> {
    let length = copy.metadata()?.len();
    let in_copy = |extent: Range<u64>| extent.start - start..extent.end - start;
    let mut parts = Vec::from_iter(extents(file, start..start + length).into_iter().map(in_copy));
    parts.extend(extents(copy, 0..length));
    parts.sort_by_cached_key(|part| part.start);
    let (mut saved, mut found, mut at) = (Vec::new(), Vec::new(), 0);
    for part in parts {
        at = part.start.max(at);
        while at < part.end {
            let size = CHUNK.min(part.end - at);
            [&mut saved, &mut found].into_iter().for_each(|buffer| buffer.resize(size as usize, 0));
            copy.read_exact_at(&mut saved, at)?;
            if file.read_exact_at(&mut found, start + at).is_err() || found != saved {
                file.write_all_at(&saved, start + at)?;
            }
            at += size;
        }
    }
    Ok(())
}

/// Of anything but a folder, without its attributes.
pub fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    if metadata.is_file() {
        copy_part(&File::open(from)?, 0..metadata.len(), to)
    } else if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)
    } else {
        let kind = SFlag::from_bits_truncate(metadata.mode() & libc::S_IFMT);
        Ok(mknod(to, kind, Mode::S_IRUSR | Mode::S_IWUSR, metadata.rdev())?)
    }
}
