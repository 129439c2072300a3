//! What is known of the data in one process: its modules, its heap and its threads' stacks.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use super::allocator::Allocator;
use super::budget::ALL_CLASSES;
use super::files::Loaded;
use super::heap::Heap;
use crate::binary::Library;
use crate::count::loader::Mapped;
use crate::process::{Region, Registers, Tracee};

/// More than any guard below a thread's stack.
const LARGEST_GUARD: u64 = 1 << 20;

/// Stays empty in a run that only counts.
#[derive(Default)]
pub struct Data {
    pub(super) modules: Vec<Loaded>,
    pub(super) heap: Option<Heap>,
    /// Only the first is hooked, and only before it has run.
    has_c_library: bool,
    /// The stack pointer that each thread but the first began with.
    pub stack_tops: BTreeMap<Tracee, u64>,
}

impl Data {
    pub fn copy_for(&self, memory: &File) -> io::Result<Self> {
        let heap = self.heap.as_ref().map(|heap| heap.copy_for(memory)).transpose()?;
        Ok(Self { modules: self.modules.clone(), heap, has_c_library: self.has_c_library, stack_tops: BTreeMap::new() })
    }

    pub fn keep_modules(&mut self, code: &[Region]) {
        self.modules.retain(|loaded| loaded.code.is_among(code));
    }

    /// Returns whether it holds glibc's allocator. Others are left alone: they have more ways to release memory.
    pub fn add_module(&mut self, code: &Region, mapped: &Mapped, is_static: bool) -> bool {
        let is_first = self.modules.is_empty();
        self.modules.push(Loaded::of(code, mapped));
        let is_c_library = code.path.file_name().and_then(|name| Library::of(name.to_str()?)) == Some(Library::C);
        let is_glibc = is_c_library && mapped.file.function("__libc_malloc").is_some()
            || is_static && is_first && mapped.file.function("_int_malloc").is_some();
        is_glibc && !std::mem::replace(&mut self.has_c_library, true)
    }

    pub fn hook(&mut self, memory: &File, library: &Mapped, address: u64) -> io::Result<()> {
        self.heap = Allocator::install(memory, library, address)?.map(Heap::new);
        Ok(())
    }

    /// For a process with code that is counted. No other is ever stopped.
    pub fn watch_allocations(&mut self, memory: &File) -> io::Result<()> {
        self.heap.iter_mut().filter(|heap| !heap.is_open()).try_for_each(|heap| heap.watch_classes(memory, ALL_CLASSES))
    }

    /// Before a handler runs. Returns whether the registers must be set.
    pub fn step_aside(&mut self, thread: Tracee, memory: &File, registers: &mut Registers) -> io::Result<bool> {
        self.heap.as_mut().map_or(Ok(false), |heap| heap.allocator.step_aside(thread, memory, registers))
    }

    /// What holds an address that is in no module and no known allocation.
    pub(super) fn kind_at(&self, regions: &[Region], address: u64) -> Option<&'static str> {
        let index = regions.partition_point(|region| region.addresses.end <= address);
        let region = regions.get(index).filter(|region| region.addresses.contains(&address))?;
        let path = region.path.to_string_lossy();
        // Without a guard, the region may reach down over other memory.
        let has_guard = regions[..index].last().is_some_and(|below| {
            let Region { addresses, inode, .. } = below;
            *inode == 0 && addresses.end == region.addresses.start && addresses.end - addresses.start <= LARGEST_GUARD
        });
        let is_below_top = self.stack_tops.values().any(|top| (address..region.addresses.end).contains(top));
        if path == "[stack]" || region.inode == 0 && path != "[heap]" && has_guard && is_below_top {
            Some("an array on the stack")
        } else {
            // The kernel shows shared memory as a deleted file.
            (region.inode != 0 && !path.ends_with(" (deleted)")).then_some("a mapped file")
        }
    }
}
