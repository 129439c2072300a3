//! Which file is behind an address of a process.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::binary::FileOffset;

/// An address in a running process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProcessAddress(pub u64);

#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub start: ProcessAddress,
    pub end: ProcessAddress,
    pub offset: FileOffset,
    pub module: u32,
}

impl Mapping {
    pub fn offset_of(&self, address: ProcessAddress) -> FileOffset {
        FileOffset(self.offset.0.wrapping_add(address.0 - self.start.0))
    }

    /// The part of it that has the addresses of `other`.
    pub fn within(&self, other: &Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, end: self.end.min(other.end), offset: self.offset_of(start), module: self.module }
    }
}

/// The executable mappings of one process. The kernel reports no unmapping, so a new mapping evicts what it covers.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace {
    by_start: BTreeMap<ProcessAddress, Mapping>,
}

impl AddressSpace {
    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        let before_its_end = self.by_start.range(..new.end).rev().map(|(_, old)| *old);
        let covered: Vec<Mapping> = before_its_end.take_while(|old| old.end > new.start).collect();
        for old in covered {
            self.by_start.remove(&old.start);
            if old.start < new.start {
                self.by_start.insert(old.start, Mapping { end: new.start, ..old });
            }
            if old.end > new.end {
                self.by_start.insert(new.end, Mapping { start: new.end, offset: old.offset_of(new.end), ..old });
            }
        }
        self.by_start.insert(new.start, new);
    }

    pub fn at(&self, address: ProcessAddress) -> Option<Mapping> {
        let (_, mapping) = self.by_start.range(..=address).next_back()?;
        (address < mapping.end).then_some(*mapping)
    }
}

/// The vDSO is in no file, but the kernel gives every 64-bit process the same one.
pub fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let (start, end) = maps.lines().find(|line| line.ends_with("[vdso]"))?.split(' ').next()?.split_once('-')?;
    let (start, end) = (u64::from_str_radix(start, 16).ok()?, u64::from_str_radix(end, 16).ok()?);
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut image, start).ok()?;
    Some(image)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_evicts_only_what_it_covers() {
        let mapping = |start, end, offset, module| Mapping {
            start: ProcessAddress(start),
            end: ProcessAddress(end),
            offset: FileOffset(offset),
            module,
        };
        let mut space = AddressSpace::default();
        space.insert(mapping(0x1000, 0x5000, 0x100, 1));
        space.insert(mapping(0x2000, 0x3000, 0, 2));
        let at = |address| {
            space.at(ProcessAddress(address)).map(|found| (found.module, found.offset_of(ProcessAddress(address))))
        };
        assert_eq!(at(0xfff), None);
        assert_eq!(at(0x1fff), Some((1, FileOffset(0x10ff))));
        assert_eq!(at(0x2000), Some((2, FileOffset(0))));
        assert_eq!(at(0x3000), Some((1, FileOffset(0x2100))));
        assert_eq!(at(0x5000), None);
    }
}
