//! From a process's address to a numbered [`Site`], through that process's mappings at the time.

use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::event::MapEvent;
use super::modules::{Modules, OpenFiles};
use super::moved_text;
use crate::binary::FileOffset;
use crate::process::{AddressSpace, Mapping, ProcessAddress, StackCopy, unwind};
use crate::store::{Chunk, ModuleKind, Site};

/// Recursion makes new chains of calls without end. Past so many sites, a stack that needs another counts as cut.
const MOST_SITES: usize = 400_000;

pub struct Sites {
    modules: Modules,
    /// A process has none between an `exec` and its first mapping, which is that of the executable.
    spaces: FxHashMap<u32, Space>,
    numbers: FxHashMap<Site, u32>,
    unwritten: Vec<Site>,
}

#[derive(Clone, Default)]
struct Space {
    code: AddressSpace,
    /// The same without what may be a copy of the code that it replaced, until a sample there has settled that.
    originals: AddressSpace,
    executable: u32,
}

impl Sites {
    pub fn new() -> Self {
        Self { modules: Modules::new(), spaces: FxHashMap::default(), numbers: FxHashMap::default(), unwritten: vec![] }
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        self.spaces.insert(child, self.spaces.get(&parent).cloned().unwrap_or_default());
    }

    /// After an `exec` or an exit.
    pub fn forget(&mut self, pid: u32) {
        self.spaces.remove(&pid);
    }

    pub fn map(&mut self, pid: u32, map: &MapEvent, when: SystemTime) {
        let is_first = !self.spaces.contains_key(&pid);
        let kind = if is_first { ModuleKind::Executable } else { ModuleKind::Library };
        let module = self.modules.mapped(pid, map, kind, when);
        // An executable stack is announced before the executable is.
        if !is_first || !self.modules.is_anonymous(module) {
            let end = ProcessAddress(map.start.0.saturating_add(map.length));
            let mapping = Mapping { start: map.start, end, offset: map.offset, module };
            let space = self.spaces.entry(pid).or_insert_with(|| Space { executable: module, ..Space::default() });
            space.code.insert(mapping);
            if is_first || !moved_text::may_hold_copy(&map.path) {
                space.originals.insert(mapping);
            }
        }
    }

    pub fn in_user_code(&mut self, pid: u32, address: ProcessAddress) -> u32 {
        let (module, offset) = self.resolve(pid, address).unwrap_or_else(|| self.unknown());
        self.number(Site { module, offset, caller: None })
    }

    fn resolve(&mut self, pid: u32, address: ProcessAddress) -> Option<(u32, FileOffset)> {
        let space = self.spaces.get_mut(&pid)?;
        let mut mapping = space.code.at(address)?;
        if let Some(original) = space.originals.at(address).filter(|original| original.module != mapping.module) {
            let file = self.modules.file(original.module);
            let seen = file.and_then(|file| moved_text::is_copy_of(file, original.offset_of(address), pid, address));
            // Only the executable is sure not to have been unloaded.
            let is_copy = seen.unwrap_or(original.module == space.executable);
            mapping = if is_copy { original.within(&mapping) } else { mapping.within(&original) };
            space.code.insert(mapping);
            space.originals.insert(mapping);
        }
        let (module, offset) = (mapping.module, mapping.offset_of(address));
        // Addresses in code that is not kept would only grow the table, without bound under a JIT compiler.
        Some((module, if self.modules.is_anonymous(module) { FileOffset(0) } else { offset }))
    }

    fn unknown(&mut self) -> (u32, FileOffset) {
        (self.modules.fileless(ModuleKind::Unknown), FileOffset(0))
    }

    /// The innermost site of the stack's chain, or `None` if it is in no known code.
    pub fn of_stack(&mut self, pid: u32, copy: &StackCopy) -> Option<u32> {
        let (mut frames, is_whole) = unwind(copy, |address| {
            let (module, offset) = self.resolve(pid, ProcessAddress(address))?;
            Some(((module, offset), self.modules.frame_rule(module, offset)))
        });
        let innermost = *frames.first()?;
        if !is_whole {
            frames.push(self.unknown());
        }
        let known = |caller, &(module, offset)| self.numbers.get(&Site { module, offset, caller }).copied().map(Some);
        if self.numbers.len() >= MOST_SITES && frames.iter().rev().try_fold(None, known).is_none() {
            frames = vec![innermost, self.unknown()];
        }
        if copy.in_kernel {
            frames.insert(0, (self.modules.fileless(ModuleKind::Kernel), FileOffset(0)));
        }
        frames
            .into_iter()
            .rev()
            .fold(None, |caller, (module, offset)| Some(self.number(Site { module, offset, caller })))
    }

    pub fn in_kernel(&mut self, pid: u32, entered_from: Option<ProcessAddress>) -> u32 {
        // During an `exec` the address is still one of the old program's.
        let known = entered_from.filter(|&at| self.spaces.get(&pid).and_then(|s| s.code.at(at)).is_some());
        let caller = known.map(|address| self.in_user_code(pid, address));
        let module = self.modules.fileless(ModuleKind::Kernel);
        self.number(Site { module, offset: FileOffset(0), caller })
    }

    fn number(&mut self, site: Site) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(site).or_insert_with(|| {
            self.unwritten.push(site);
            next
        })
    }

    pub fn write_new(&mut self, chunk: &mut Chunk) {
        chunk.modules = self.modules.take_unwritten();
        chunk.sites = std::mem::take(&mut self.unwritten);
    }

    pub fn into_open_files(self) -> OpenFiles {
        self.modules.into_open_files()
    }
}
