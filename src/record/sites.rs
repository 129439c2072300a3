//! From a process's address to a numbered [`Site`], through that process's mappings at the time.

use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::event::MapEvent;
use super::jit::Jit;
use super::looks::Interpreter;
use super::modules::{Modules, OpenFiles};
use super::moved_text;
use crate::binary::{FileOffset, JIT_CODE_AT, is_interpreter};
use crate::process::{AddressSpace, Mapping, ProcessAddress, StackCopy, unwind};
use crate::store::{Chunk, ModuleKind, Site};

/// Recursion makes new chains of calls without end. Past so many sites, a stack that needs another counts as cut.
const MOST_SITES: usize = 400_000;

/// Without its frame pointer, a stack is cut in the first function that needs that. Where it ends so early, so many of its
/// words are tried in its place.
const SHORT_STACK: usize = 3;
const MOST_GUESSES: usize = 16;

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
    /// Its files, each with the address that the file's start would have if all were mapped as its code is.
    files: Vec<(u32, u64)>,
    interpreter: Option<Interpreter>,
    jit: Jit,
}

impl Sites {
    pub fn new() -> Self {
        Self { modules: Modules::new(), spaces: FxHashMap::default(), numbers: FxHashMap::default(), unwritten: vec![] }
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        let mut space = self.spaces.get(&parent).cloned().unwrap_or_default();
        space.jit.forget_files();
        self.spaces.insert(child, space);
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
            let (start, name) =
                (map.start.0.wrapping_sub(map.offset.0), map.path.file_name().unwrap_or_default().to_string_lossy());
            if self.modules.file(module).is_some() && !space.files.contains(&(module, start)) {
                space.files.push((module, start));
            }
            space.jit.note_mapping(&map.path);
            if space.interpreter.is_none() && is_interpreter(&name) {
                space.interpreter = self.modules.interpreter(module, start);
            }
        }
    }

    pub fn interpreter(&self, pid: u32) -> Option<Interpreter> {
        self.spaces.get(&pid)?.interpreter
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
        if !self.modules.is_anonymous(module) {
            return Some((module, offset));
        }
        let descriptors =
            space.files.iter().filter_map(|&(file, start)| self.modules.jit_descriptor(file, start)).collect();
        let function = space.jit.find(pid, address.0, descriptors, |name, start, code, debug| {
            self.modules.add_jit(name, start, code, debug)
        });
        // Addresses in code that is not kept would only grow the table, without bound under a JIT compiler.
        Some(
            function.map_or((module, FileOffset(0)), |(module, start)| {
                (module, FileOffset(JIT_CODE_AT.0 + address.0 - start))
            }),
        )
    }

    fn unknown(&mut self) -> (u32, FileOffset) {
        (self.modules.fileless(ModuleKind::Unknown), FileOffset(0))
    }

    fn unwind(&mut self, pid: u32, copy: &StackCopy) -> (Vec<(u32, FileOffset)>, bool) {
        unwind(copy, |address| {
            let (module, offset) = self.resolve(pid, ProcessAddress(address))?;
            Some(((module, offset), self.modules.frame_rule(module, offset)))
        })
    }

    /// As [`Self::of_stack`], for a stack whose frame pointer is not known. A guess counts if it leads to the stack's end.
    pub fn of_sleeping(&mut self, pid: u32, copy: &StackCopy) -> Option<u32> {
        let (frames, is_whole) = self.unwind(pid, copy);
        if is_whole || frames.len() > SHORT_STACK {
            return self.of_stack(pid, copy);
        }
        let (words, mut guessed) =
            (Vec::from_iter(copy.bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word))), copy.clone());
        let is_code =
            |address| self.spaces.get(&pid).is_some_and(|space| space.code.at(ProcessAddress(address)).is_some());
        // A frame pointer points at its caller's, and the return address follows.
        let records = (copy.stack_pointer..).step_by(8).zip(words.windows(2)).filter(|(_, record)| is_code(record[1]));
        let guesses = Vec::from_iter(records.map(|(address, _)| address).take(MOST_GUESSES));
        let is_found = guesses.into_iter().any(|address| {
            guessed.frame_pointer = address;
            self.unwind(pid, &guessed).1
        });
        self.of_stack(pid, if is_found { &guessed } else { copy })
    }

    /// The innermost site of the stack's chain, or `None` if it is in no known code.
    pub fn of_stack(&mut self, pid: u32, copy: &StackCopy) -> Option<u32> {
        let (mut frames, is_whole) = self.unwind(pid, copy);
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
