//! Programs put their code on huge pages by mapping other memory over it and copying the code there. The kernel then
//! names no file for it, just as for a JIT compiler's code that takes the addresses of an unloaded library.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use nix::unistd::Pid;

use super::modules::has_no_file;
use crate::binary::FileOffset;
use crate::process::{ProcessAddress, Region, Tracee};

/// So much of the code around an address is compared with the file.
const COMPARED_BYTES: usize = 256;

/// Anonymous memory, a memfd, or a deleted file as in hugetlbfs.
pub fn may_hold_copy(path: &Path) -> bool {
    let path = path.as_os_str().as_bytes();
    has_no_file(path) || path.ends_with(b" (deleted)")
}

/// Whether `file` is still loaded around `address`, and the code there is what it has at `offset`. `None` if the
/// process has ended or its memory has changed again.
pub fn is_copy_of(file: &File, offset: FileOffset, pid: u32, address: ProcessAddress) -> Option<bool> {
    let process = Tracee(Pid::from_raw(pid.cast_signed()));
    let (regions, inode) = (process.regions().ok()?, file.metadata().ok()?.ino());
    // overlayfs puts the layer in the high bits.
    let is_its = |region: &Region| region.inode as u32 == inode as u32;
    let at = regions.iter().position(|region| region.addresses.contains(&address.0))?;
    if is_its(&regions[at]) || !may_hold_copy(&regions[at].path) {
        return None;
    }
    let is_file = |region: &&Region| is_its(region) || !may_hold_copy(&region.path);
    let neighbours = [regions[..at].iter().rfind(is_file), regions[at..].iter().find(is_file)];
    if !neighbours.into_iter().flatten().any(is_its) {
        return Some(false);
    }
    let within = address.0 % COMPARED_BYTES as u64;
    let (mut running, mut stored) = ([0; COMPARED_BYTES], [0; COMPARED_BYTES]);
    // Yama may hide the memory of a process that we did not start. Then the file's other segments must do as evidence.
    let Ok(memory) = File::open(process.proc("mem")) else { return Some(true) };
    memory.read_exact_at(&mut running, address.0 - within).ok()?;
    Some(file.read_exact_at(&mut stored, offset.0.checked_sub(within)?).is_ok() && running == stored)
}

/// For code that was moved before the first look at `regions`: the mapping that it would have replaced, if it lies
/// between two of one file.
pub fn replaced_by(moved: &Region, regions: &[Region]) -> Option<Region> {
    let mut files = regions.iter().filter(|region| !may_hold_copy(&region.path));
    let before = files.clone().rfind(|region| region.addresses.end <= moved.addresses.start)?;
    let after = files.find(|region| region.addresses.start >= moved.addresses.end)?;
    // Offsets are sure to run on only within a segment.
    let known = if after.is_executable { after } else { before };
    let offset = known.offset.0.wrapping_add(moved.addresses.start).wrapping_sub(known.addresses.start);
    (may_hold_copy(&moved.path) && before.inode == after.inode && before.offset < after.offset).then(|| Region {
        addresses: moved.addresses.clone(),
        offset: FileOffset(offset),
        ..known.clone()
    })
}
