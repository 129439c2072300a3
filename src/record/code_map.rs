//! A process's executable mappings by `/proc`, where no event announces them.

use std::os::unix::ffi::OsStrExt;

use super::event::{EventKind, FileIdentity, MapEvent};
use super::moved_text;
use crate::process::{ProcessAddress, Region, Tracee};

/// The list is read again when its age is the process's age then, within these bounds: a library can be on the stack, or
/// worth a note, without ever being sampled.
const LIFETIME_NS: (u64, u64) = (2_000_000, 1_000_000_000);

#[derive(Clone)]
pub struct CodeMap {
    regions: Vec<Region>,
    /// Of the executable, which stays where it is.
    own_inode: u64,
    born_ns: u64,
    read_ns: u64,
    /// The start of the region that was last found unchanged, and when.
    checked: (u64, u64),
}

impl CodeMap {
    pub fn new(now_ns: u64) -> Self {
        Self { regions: Vec::new(), own_inode: 0, born_ns: now_ns, read_ns: now_ns, checked: (0, 0) }
    }

    /// The mappings that are new, with the executable's first. `thread` is any of the process's that lives.
    pub fn read(&mut self, thread: Tracee, now_ns: u64) -> Vec<EventKind> {
        let all = thread.regions().unwrap_or_default();
        let regions: Vec<Region> = all.iter().filter(|region| region.is_executable).cloned().collect();
        self.read_ns = now_ns;
        if regions.is_empty() {
            return Vec::new();
        }
        if self.regions.is_empty() {
            let executable = std::fs::read_link(thread.proc("exe")).unwrap_or_default();
            self.own_inode = all.iter().find(|region| region.path == executable).map_or(0, |region| region.inode);
        }
        let is_new = |region: &&Region| !self.find(region.addresses.start).is_some_and(|old| is_same(old, region));
        let with_replaced = |region: &Region| {
            let unseen = Some(region).filter(|region| self.find(region.addresses.start).is_none());
            unseen.and_then(|region| moved_text::replaced_by(region, &all)).into_iter().chain([region.clone()])
        };
        let mut new: Vec<Region> = regions.iter().filter(is_new).flat_map(with_replaced).collect();
        new.sort_by_cached_key(|region| region.inode != self.own_inode);
        let events = new.iter().map(announce).collect();
        self.regions = regions;
        events
    }

    /// The same, but only if `address` may not be what it was. Samples of one round have one `now_ns`.
    pub fn check(&mut self, thread: Tracee, address: u64, now_ns: u64) -> Vec<EventKind> {
        let fresh = self.find(address).filter(|_| self.is_fresh(now_ns));
        let Some(region) = fresh else { return self.read(thread, now_ns) };
        let (start, end) = (region.addresses.start, region.addresses.end);
        // Another library may have taken its place. The link costs far less than the list.
        let is_unchanged = [0, self.own_inode].contains(&region.inode)
            || self.checked == (start, now_ns)
            || std::fs::read_link(thread.proc(&format!("map_files/{start:x}-{end:x}")))
                .is_ok_and(|is| is == region.path);
        self.checked = (start, now_ns);
        if is_unchanged { Vec::new() } else { self.read(thread, now_ns) }
    }

    /// The same, but only if the list is old.
    pub fn renew(&mut self, thread: Tracee, now_ns: u64) -> Vec<EventKind> {
        if self.is_fresh(now_ns) { Vec::new() } else { self.read(thread, now_ns) }
    }

    fn is_fresh(&self, now_ns: u64) -> bool {
        now_ns < self.read_ns + self.read_ns.saturating_sub(self.born_ns).clamp(LIFETIME_NS.0, LIFETIME_NS.1)
    }

    fn find(&self, address: u64) -> Option<&Region> {
        let index = self.regions.partition_point(|region| region.addresses.end <= address);
        self.regions.get(index).filter(|region| region.addresses.contains(&address))
    }
}

fn is_same(old: &Region, new: &Region) -> bool {
    let (old_path, new_path) = (old.path.as_os_str().as_bytes(), new.path.as_os_str().as_bytes());
    (&old.addresses, old.offset, old.inode) == (&new.addresses, new.offset, new.inode)
        && (new_path == old_path || new_path.ends_with(b" (deleted)"))
}

fn announce(region: &Region) -> EventKind {
    EventKind::Map(Box::new(MapEvent {
        start: ProcessAddress(region.addresses.start),
        length: region.addresses.end - region.addresses.start,
        offset: region.offset,
        path: region.path.clone(),
        identity: FileIdentity::Inode(region.inode),
    }))
}
