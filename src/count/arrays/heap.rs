//! The allocations of one process that were seen to be made, and whose release will be seen.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::time::Instant;

use super::allocator::Allocator;

#[derive(Clone, Copy)]
pub struct Request {
    pub site: u32,
    pub size: u64,
    pub is_mapping: bool,
}

#[derive(Clone)]
pub struct Heap {
    pub allocator: Allocator<Request>,
    /// By their start, with the time from which they have been there. None overlaps another.
    blocks: BTreeMap<u64, (Request, Instant)>,
    mappings: usize,
    /// The classes of sizes that its hooks stop for. `None` until the process has code that is counted.
    classes: Option<u64>,
}

impl Heap {
    pub fn new(allocator: Allocator<Request>) -> Self {
        Self { allocator, blocks: BTreeMap::new(), mappings: 0, classes: None }
    }

    /// For the child of a `fork`, whose memory is somewhat older than what is known of its parent's.
    pub fn copy_for(&self, memory: &File) -> io::Result<Self> {
        let mut copy = Self { mappings: 0, ..self.clone() };
        copy.blocks.retain(|&start, (request, _)| {
            !request.is_mapping && self.allocator.watched(memory, start).is_ok_and(|watched| watched == start)
        });
        copy.allocator.watch_unmapping(memory, false)?;
        copy.allocator.watch_classes(memory, self.classes.unwrap_or(0)).map(|()| copy)
    }

    pub fn is_open(&self) -> bool {
        self.classes.is_some()
    }

    pub fn watch_classes(&mut self, memory: &File, classes: u64) -> io::Result<()> {
        let is_same = self.classes.replace(classes) == Some(classes);
        if is_same { Ok(()) } else { self.allocator.watch_classes(memory, classes) }
    }

    /// The site of the block that has held an address ever since some time.
    pub fn site_at(&self, address: u64, since: Instant) -> Option<u32> {
        let (start, (request, made)) = self.blocks.range(..=address).next_back()?;
        (address - start < request.size && *made <= since).then_some(request.site)
    }

    pub fn insert(&mut self, memory: &File, start: u64, request: Request) -> io::Result<()> {
        self.release(memory, start, request.size)?;
        if request.is_mapping {
            self.mappings += 1;
            self.allocator.watch_unmapping(memory, true)?;
        } else {
            // Of two that share a slot, the larger matters more.
            let rival = self.allocator.watched(memory, start)?;
            if rival == 1 || self.blocks.get(&rival).is_some_and(|(other, _)| other.size >= request.size) {
                return Ok(());
            }
            self.blocks.remove(&rival);
            self.allocator.watch_pointer(memory, start, true)?;
        }
        self.blocks.insert(start, (request, Instant::now()));
        Ok(())
    }

    pub fn overlapping(&self, start: u64, size: u64) -> impl Iterator<Item = (u64, Request)> {
        let before = self.blocks.range(..start.saturating_add(size)).rev();
        before.map(|(&from, &(request, _))| (from, request)).take_while(move |(from, found)| from + found.size > start)
    }

    /// Forgets every block with one of these bytes.
    pub fn release(&mut self, memory: &File, start: u64, size: u64) -> io::Result<()> {
        let blocks: Vec<_> = self.overlapping(start, size).collect();
        blocks.into_iter().try_for_each(|(start, _)| self.forget(memory, start))
    }

    /// The pointer need not be a block's.
    pub fn forget(&mut self, memory: &File, pointer: u64) -> io::Result<()> {
        if self.blocks.remove(&pointer).is_some_and(|(request, _)| request.is_mapping) {
            self.mappings -= 1;
            return self.allocator.watch_unmapping(memory, self.mappings > 0);
        }
        let is_watched = pointer != 0 && self.allocator.watched(memory, pointer)? == pointer;
        if is_watched { self.allocator.watch_pointer(memory, pointer, false) } else { Ok(()) }
    }

    pub fn forget_all(&mut self, memory: &File, mappings: bool) -> io::Result<()> {
        let blocks: Vec<_> = self.overlapping(0, u64::MAX).filter(|(_, found)| found.is_mapping == mappings).collect();
        blocks.into_iter().try_for_each(|(start, _)| self.forget(memory, start))
    }

    /// Forgets the blocks whose release would go unseen, since the program has replaced a hook.
    pub fn check_hooks(&mut self, memory: &File) -> io::Result<()> {
        for (mappings, count) in [(true, self.mappings), (false, self.blocks.len() - self.mappings)] {
            if count > 0 && !self.allocator.sees_releases(memory, mappings) {
                self.forget_all(memory, mappings)?;
            }
        }
        Ok(())
    }
}
