//! The system calls that can change a file, and what each is about to change.

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod host;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW};

use super::lookup::Name;
use crate::process::{ABI, Filter, Tracee, When};

/// These have the same number on all machines, and the C library may not know them.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;

/// A ring's operations pass no filter. Programs fall back to plain calls, as they must in most containers.
const IO_URING: [i64; 3] = [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];

const MAY_CHANGE: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
const FICLONE: u32 = 0x4004_9409;
const FICLONERANGE: u32 = 0x4020_940d;
/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`.
const SET_FLAGS: [u32; 2] = [0x4008_6602, 0x401c_5820];
const IOCB_WRITES: [u16; 2] = [1, 8];
const RWF_NOAPPEND: u64 = 0x20;

pub enum Change {
    Open {
        name: Name,
        flags: i32,
    },
    Write {
        descriptor: i32,
        bytes: Bytes,
    },
    Truncate {
        name: Name,
        length: u64,
    },
    /// The file gets another descriptor: `to`, or else the call's result.
    Duplicate {
        descriptor: i32,
        to: Option<i32>,
    },
    Create(Name),
    Link {
        from: Name,
        to: Name,
    },
    Remove(Name),
    Rename {
        from: Name,
        to: Name,
        flags: u32,
    },
    Attributes(Name),
    /// Those of `chattr`, for this descriptor.
    Flags(i32),
    /// What cannot be undone, as a clause.
    Unsupported(&'static str),
}

/// Those of a file that a call may change.
pub enum Bytes {
    /// So many are written, at an offset or else at the descriptor's. With `O_APPEND`, they go to the end.
    Written {
        offset: Option<u64>,
        count: u64,
        source: Source,
    },
    Within(Range<u64>),
}

/// Where they are in the program's memory: the address and the length of each part.
pub type Source = Vec<(u64, u64)>;

type Decoder = fn(&Call) -> io::Result<Vec<Change>>;

/// Only what an open may do is looked at here, so a program that makes its files anew never stops at a write.
#[rustfmt::skip]
const BY_NAME: &[(i64, When, Decoder)] = &[
    (libc::SYS_openat, When::HasAnyOf(2, MAY_CHANGE), |call| open(call.name_at(0)?, call.int(2))),
    (libc::SYS_openat2, When::Always, openat2),
    (libc::SYS_open_by_handle_at, When::HasAnyOf(2, MAY_CHANGE), |_| one(Change::Unsupported("it opens a file by its handle"))),
    (libc::SYS_truncate, When::Always, |call| one(Change::Truncate { name: call.name(0)?.followed(true), length: call.arguments[1] })),
    (libc::SYS_mkdirat, When::Always, |call| one(Change::Create(call.name_at(0)?))),
    (libc::SYS_mknodat, When::Always, |call| one(Change::Create(call.name_at(0)?))),
    (libc::SYS_symlinkat, When::Always, |call| one(Change::Create(call.name_at(1)?))),
    (libc::SYS_bind, When::Always, bind),
    (libc::SYS_linkat, When::Always, |call| one(Change::Link { from: call.name_at(0)?.followed(call.int(4) & AT_SYMLINK_FOLLOW != 0), to: call.name_at(2)? })),
    (libc::SYS_unlinkat, When::Always, |call| one(Change::Remove(call.name_at(0)?))),
    (RENAMEAT, When::Always, |call| one(Change::Rename { from: call.name_at(0)?, to: call.name_at(2)?, flags: 0 })),
    (libc::SYS_renameat2, When::Always, |call| one(Change::Rename { from: call.name_at(0)?, to: call.name_at(2)?, flags: call.int(4) as u32 })),
    (libc::SYS_fchmodat, When::Always, |call| attributes_at(call, 0)),
    (FCHMODAT2, When::Always, |call| attributes_at(call, call.int(3))),
    (libc::SYS_fchownat, When::Always, |call| attributes_at(call, call.int(4))),
    (libc::SYS_utimensat, When::Always, |call| attributes_at(call, call.int(3))),
    (SETXATTRAT, When::Always, |call| attributes_at(call, call.int(2))),
    (REMOVEXATTRAT, When::Always, |call| attributes_at(call, call.int(2))),
    (libc::SYS_setxattr, When::Always, attributes),
    (libc::SYS_removexattr, When::Always, attributes),
    (libc::SYS_lsetxattr, When::Always, attributes_of_link),
    (libc::SYS_lremovexattr, When::Always, attributes_of_link),
    (libc::SYS_fchmod, When::Always, attributes_of_descriptor),
    (libc::SYS_fchown, When::Always, attributes_of_descriptor),
    (libc::SYS_fsetxattr, When::Always, attributes_of_descriptor),
    (libc::SYS_fremovexattr, When::Always, attributes_of_descriptor),
    (libc::SYS_ioctl, When::Is(1, SET_FLAGS[0]), ioctl),
    (libc::SYS_ioctl, When::Is(1, SET_FLAGS[1]), ioctl),
];

const RENAMEAT: i64 = ABI.calls.renameat;

/// For a process that has a file open for writing which is not saved whole. The filter's tag has its descriptor.
#[rustfmt::skip]
const BY_DESCRIPTOR: &[(i64, When, Decoder)] = &[
    (libc::SYS_write, When::IsTagged(0), |call| write(call, None)),
    (libc::SYS_pwrite64, When::IsTagged(0), |call| write(call, Some(call.arguments[3]))),
    (libc::SYS_writev, When::IsTagged(0), |call| writev(call, None)),
    (libc::SYS_pwritev, When::IsTagged(0), |call| writev(call, Some(call.arguments[3]))),
    (libc::SYS_pwritev2, When::IsTagged(0), pwritev2),
    (SENDFILE, When::IsTagged(0), |call| written(call.int(0), None, call.arguments[3], Source::new())),
    (libc::SYS_splice, When::IsTagged(2), copy),
    (libc::SYS_copy_file_range, When::IsTagged(2), copy),
    (libc::SYS_io_submit, When::Always, io_submit),
    (libc::SYS_ftruncate, When::IsTagged(0), |call| one(Change::Truncate { name: Name::of_descriptor(call.int(0)), length: call.arguments[1] })),
    (libc::SYS_fallocate, When::IsTagged(0), fallocate),
    // `mprotect` and `mremap` can later make a mapping writable, and longer.
    (libc::SYS_mmap, When::HasAnyOf(3, libc::MAP_SHARED as u32), |call| within(call.int(4), call.arguments[5]..u64::MAX)),
    (libc::SYS_ioctl, When::Is(1, FICLONE), ioctl),
    (libc::SYS_ioctl, When::Is(1, FICLONERANGE), ioctl),
    (libc::SYS_sendmsg, When::Always, |call| sent_along(call, call.arguments[1])),
    (libc::SYS_sendmmsg, When::Always, sendmmsg),
    (libc::SYS_dup, When::IsTagged(0), |call| duplicate(call, None)),
    (libc::SYS_fcntl, When::Is(1, libc::F_DUPFD as u32), |call| duplicate(call, None)),
    (libc::SYS_fcntl, When::Is(1, libc::F_DUPFD_CLOEXEC as u32), |call| duplicate(call, None)),
    (libc::SYS_dup3, When::IsTagged(0), |call| duplicate(call, Some(call.int(1)))),
];

const SENDFILE: i64 = ABI.calls.sendfile;

fn by_name() -> impl Iterator<Item = &'static (i64, When, Decoder)> {
    BY_NAME.iter().chain(host::BY_NAME)
}

fn by_descriptor() -> impl Iterator<Item = &'static (i64, When, Decoder)> {
    BY_DESCRIPTOR.iter().chain(host::BY_DESCRIPTOR)
}

/// `descriptors` has the [`Filter::bit_of`] each whose writes are to stop.
pub fn filter(descriptors: u16) -> Filter {
    let rows = by_name().chain(by_descriptor().filter(|_| descriptors != 0));
    Filter::new(rows.map(|&(number, when, _)| (number, when)), &IO_URING, descriptors)
}

/// What a call of the stopped thread is about to change.
pub fn changes(tracee: Tracee, number: Option<i64>, arguments: [u64; 6]) -> io::Result<Vec<Change>> {
    let Some(number) = number else { return one(Change::Unsupported("it makes 32-bit system calls")) };
    let row = by_descriptor().chain(by_name()).find(|row| row.0 == number);
    match row.map(|(.., decode)| decode(&Call { tracee, arguments })) {
        // The call has a bad address, and will fail.
        Some(Err(cause)) if matches!(cause.raw_os_error(), Some(libc::EIO | libc::EINVAL)) => Ok(Vec::new()),
        changes => changes.unwrap_or(Ok(Vec::new())),
    }
}

struct Call {
    tracee: Tracee,
    arguments: [u64; 6],
}

impl Call {
    fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    fn bytes(&self, address: u64, most: usize) -> io::Result<Vec<u8>> {
        bytes_at(self.tracee, address, most)
    }

    fn words<const COUNT: usize>(&self, address: u64) -> io::Result<[u64; COUNT]> {
        let words = Vec::from_iter(words(&self.bytes(address, 8 * COUNT)?));
        words.try_into().map_err(|_| io::Error::from_raw_os_error(libc::EIO))
    }

    fn name(&self, index: usize) -> io::Result<Name> {
        let address = self.arguments[index];
        let path = if address == 0 { Vec::new() } else { self.bytes(address, libc::PATH_MAX as usize)? };
        Ok(Name::new(AT_FDCWD, &path))
    }

    /// From a folder's descriptor and the path after it.
    fn name_at(&self, index: usize) -> io::Result<Name> {
        Ok(Name { folder: self.int(index), ..self.name(index + 1)? })
    }
}

/// The first `most` of them. `None` if there are none, or one is not there: the call then fails.
pub fn bytes_of(tracee: Tracee, source: &Source, most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for &(address, length) in source {
        let wanted = length.min(most - bytes.len() as u64) as usize;
        if wanted > 0 {
            bytes.extend(bytes_at(tracee, address, wanted).ok()?);
        }
    }
    (!bytes.is_empty()).then_some(bytes)
}

/// Fewer, if its memory ends before.
fn bytes_at(tracee: Tracee, address: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; most];
    // AArch64 ignores an address's top byte.
    let length = File::open(tracee.proc("mem"))?.read_at(&mut bytes, address << 8 >> 8)?;
    bytes.truncate(length);
    Ok(bytes)
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

fn one(change: Change) -> io::Result<Vec<Change>> {
    Ok(vec![change])
}

/// Such an open fails if anything has the name.
pub fn is_exclusive(flags: i32) -> bool {
    flags & (libc::O_CREAT | libc::O_EXCL) == libc::O_CREAT | libc::O_EXCL
}

fn open(name: Name, flags: i32) -> io::Result<Vec<Change>> {
    match flags {
        _ if flags as u32 & MAY_CHANGE == 0 || flags & (libc::O_PATH | libc::O_DIRECTORY) != 0 => Ok(Vec::new()),
        _ => one(Change::Open { name: name.followed(flags & libc::O_NOFOLLOW == 0 && !is_exclusive(flags)), flags }),
    }
}

fn openat2(call: &Call) -> io::Result<Vec<Change>> {
    let [flags, _, resolve] = call.words(call.arguments[2])?;
    open(Name { is_in_root: resolve & libc::RESOLVE_IN_ROOT != 0, ..call.name_at(0)? }, flags as i32)
}

fn bind(call: &Call) -> io::Result<Vec<Change>> {
    let address = call.bytes(call.arguments[1], (call.int(2) as usize).min(size_of::<libc::sockaddr_un>()))?;
    let path = address.strip_prefix(&(libc::AF_UNIX as u16).to_le_bytes());
    Ok(Vec::from_iter(path.map(|path| Change::Create(Name::new(AT_FDCWD, path)))))
}

fn attributes(call: &Call) -> io::Result<Vec<Change>> {
    one(Change::Attributes(call.name(0)?.followed(true)))
}

fn attributes_of_link(call: &Call) -> io::Result<Vec<Change>> {
    one(Change::Attributes(call.name(0)?))
}

fn attributes_of_descriptor(call: &Call) -> io::Result<Vec<Change>> {
    one(Change::Attributes(Name::of_descriptor(call.int(0))))
}

fn attributes_at(call: &Call, flags: i32) -> io::Result<Vec<Change>> {
    one(Change::Attributes(call.name_at(0)?.followed(flags & AT_SYMLINK_NOFOLLOW == 0)))
}

fn written(descriptor: i32, offset: Option<u64>, count: u64, source: Source) -> io::Result<Vec<Change>> {
    one(Change::Write { descriptor, bytes: Bytes::Written { offset, count, source } })
}

fn write(call: &Call, offset: Option<u64>) -> io::Result<Vec<Change>> {
    written(call.int(0), offset, call.arguments[2], vec![(call.arguments[1], call.arguments[2])])
}

fn writev(call: &Call, offset: Option<u64>) -> io::Result<Vec<Change>> {
    let parts = call.bytes(call.arguments[1], 16 * call.int(2).clamp(0, libc::UIO_MAXIOV) as usize)?;
    let parts = Vec::from_iter(words(&parts).step_by(2).zip(words(&parts).skip(1).step_by(2)));
    let count = parts.iter().map(|part| part.1).fold(0, u64::saturating_add);
    written(call.int(0), offset, count, parts)
}

fn within(descriptor: i32, range: Range<u64>) -> io::Result<Vec<Change>> {
    one(Change::Write { descriptor, bytes: Bytes::Within(range) })
}

fn ioctl(call: &Call) -> io::Result<Vec<Change>> {
    match SET_FLAGS.contains(&call.int(1).cast_unsigned()) {
        true => one(Change::Flags(call.int(0))),
        false => within(call.int(0), 0..u64::MAX),
    }
}

fn duplicate(call: &Call, to: Option<i32>) -> io::Result<Vec<Change>> {
    one(Change::Duplicate { descriptor: call.int(0), to })
}

fn pwritev2(call: &Call) -> io::Result<Vec<Change>> {
    match call.arguments[5] & RWF_NOAPPEND {
        0 => writev(call, Some(call.arguments[3]).filter(|&offset| offset != u64::MAX)),
        _ => within(call.int(0), 0..u64::MAX),
    }
}

fn copy(call: &Call) -> io::Result<Vec<Change>> {
    let offset = if call.arguments[3] == 0 { None } else { Some(call.words::<1>(call.arguments[3])?[0]) };
    written(call.int(2), offset, call.arguments[4], Source::new())
}

fn fallocate(call: &Call) -> io::Result<Vec<Change>> {
    let [_, _, start, length, ..] = call.arguments;
    match call.int(1) & !libc::FALLOC_FL_KEEP_SIZE {
        0 => within(call.int(0), start..start),
        libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_ZERO_RANGE => {
            within(call.int(0), start..start.saturating_add(length))
        }
        _ => within(call.int(0), start..u64::MAX),
    }
}

fn io_submit(call: &Call) -> io::Result<Vec<Change>> {
    let mut changes = Vec::new();
    for block in words(&call.bytes(call.arguments[2], 8 * call.arguments[1].min(1 << 16) as usize)?) {
        let Ok([_, _, operation, _, count, offset]) = call.words(block) else { break };
        if IOCB_WRITES.contains(&(operation as u16)) {
            let end = if operation as u16 == IOCB_WRITES[0] { offset.saturating_add(count) } else { u64::MAX };
            changes.extend(within((operation >> 32) as i32, offset..end)?);
        }
    }
    Ok(changes)
}

fn sendmmsg(call: &Call) -> io::Result<Vec<Change>> {
    let count = u64::from(call.int(2).cast_unsigned()).min(libc::UIO_MAXIOV as u64);
    let headers = (0..count).map(|index| call.arguments[1].wrapping_add(index * size_of::<libc::mmsghdr>() as u64));
    Ok(headers.map_while(|header| sent_along(call, header).ok()).flatten().collect())
}

/// A descriptor may go to a process whose writes are not watched.
fn sent_along(call: &Call, header: u64) -> io::Result<Vec<Change>> {
    let [.., address, length] = call.words::<6>(header)?;
    let (control, mut changes) = (call.bytes(address, length.min(1 << 16) as usize)?, Vec::new());
    let mut rest = &control[..];
    while let [length, kind] = Vec::from_iter(words(rest).take(2))[..]
        && let Some(data) = rest.get(16..length as usize)
    {
        if (kind as i32, (kind >> 32) as i32) == (libc::SOL_SOCKET, libc::SCM_RIGHTS) {
            for &descriptor in data.as_chunks().0 {
                changes.extend(within(i32::from_le_bytes(descriptor), 0..u64::MAX)?);
            }
        }
        rest = rest.get((length as usize).next_multiple_of(8)..).unwrap_or_default();
    }
    Ok(changes)
}
