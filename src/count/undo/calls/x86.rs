//! The older system calls that x86-64 still has.

use super::{Change, Decoder, MAY_CHANGE, When, attributes, attributes_at, attributes_of_link, duplicate, one, open};

#[rustfmt::skip]
pub(super) const BY_NAME: &[(i64, When, Decoder)] = &[
    (libc::SYS_open, When::HasAnyOf(1, MAY_CHANGE), |call| open(call.name(0)?, call.int(1))),
    (libc::SYS_creat, When::Always, |call| open(call.name(0)?, libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC)),
    (libc::SYS_mkdir, When::Always, |call| one(Change::Create(call.name(0)?))),
    (libc::SYS_mknod, When::Always, |call| one(Change::Create(call.name(0)?))),
    (libc::SYS_symlink, When::Always, |call| one(Change::Create(call.name(1)?))),
    (libc::SYS_link, When::Always, |call| one(Change::Link { from: call.name(0)?, to: call.name(1)? })),
    (libc::SYS_unlink, When::Always, |call| one(Change::Remove(call.name(0)?))),
    (libc::SYS_rmdir, When::Always, |call| one(Change::Remove(call.name(0)?))),
    (libc::SYS_rename, When::Always, |call| one(Change::Rename { from: call.name(0)?, to: call.name(1)?, flags: 0 })),
    (libc::SYS_chmod, When::Always, attributes),
    (libc::SYS_chown, When::Always, attributes),
    (libc::SYS_lchown, When::Always, attributes_of_link),
    (libc::SYS_utime, When::Always, attributes),
    (libc::SYS_utimes, When::Always, attributes),
    (libc::SYS_futimesat, When::Always, |call| attributes_at(call, 0)),
];

#[rustfmt::skip]
pub(super) const BY_DESCRIPTOR: &[(i64, When, Decoder)] = &[
    (libc::SYS_dup2, When::IsTagged(0), |call| duplicate(call, Some(call.int(1)))),
];
