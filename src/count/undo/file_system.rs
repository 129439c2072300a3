//! The kinds of file system that need other treatment than a local disk.

use std::fs::File;
use std::io;

use nix::sys::statfs::fstatfs;

/// The magic numbers of file systems that hold no user's files: proc, sysfs, devpts, cgroup and cgroup2, debugfs,
/// tracefs, securityfs, selinuxfs, resctrl, mqueue, hugetlbfs, pipefs, sockfs and anonymous inodes.
#[rustfmt::skip]
pub const OF_THE_KERNEL: [u32; 15] = [
    0x9fa0, 0x6265_6572, 0x1cd1, 0x0027_e0eb, 0x6367_7270, 0x6462_6720, 0x7472_6163, 0x7363_6673, 0xf97c_ff8c,
    0x0765_5821, 0x1980_0202, 0x9584_58f6, 0x5049_5045, 0x534f_434b, 0x0904_1934,
];

/// Those that other hosts can have too: NFS, Lustre, GPFS, BeeGFS, Ceph, PanFS, WekaFS, OrangeFS, GFS2, OCFS2, AFS (two),
/// CIFS, SMB2, 9P and FUSE.
#[rustfmt::skip]
pub const OF_THE_NETWORK: [u32; 16] = [
    0x6969, 0x0bd0_0bd0, 0x4750_4653, 0x1983_0326, 0x00c3_6400, 0xaad7_aaea, 0x1803_1977, 0x2003_0528, 0x0116_1970,
    0x7461_636f, 0x5346_414f, 0x6b41_4653, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x6573_5546,
];

pub fn kind_of(file: &File) -> io::Result<u32> {
    Ok(fstatfs(file)?.filesystem_type().0 as u32)
}
