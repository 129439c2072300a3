//! The executables and libraries that hold data or made allocations. Each stays mapped until the names are read.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::binary::{self, DebugSearch, ElfAddress, FileOffset, FrameRule, FrameRules, Library, Module};
use crate::count::loader::{self, Mapped};
use crate::process::{self, Region, StackCopy, Tracee};

/// Enough for a container's own calls in unoptimised code, and some of the user's.
const MOST_FRAMES: usize = 32;

/// A file by its number, and an address in it.
pub type Address = (u32, ElfAddress);

/// A module in a process.
#[derive(Clone)]
pub struct Loaded {
    pub code: Region,
    /// With its data.
    pub addresses: Range<u64>,
    pub bias: u64,
    pub since: Instant,
    build_id: Option<Vec<u8>>,
}

impl Loaded {
    pub fn of(code: &Region, Mapped { file, bias }: &Mapped) -> Self {
        let span = file.span();
        let addresses = span.start.wrapping_add(*bias)..span.end.wrapping_add(*bias);
        let build_id = file.build_id().map(<[u8]>::to_vec);
        Self { code: code.clone(), addresses, bias: *bias, since: Instant::now(), build_id }
    }
}

pub struct Opened {
    pub module: Module,
    rules: FrameRules,
    /// It came with the system or is a known runtime, so none of its lines is the user's.
    pub is_library: bool,
}

#[derive(Default)]
pub struct Files {
    pub list: Vec<Opened>,
    /// By inode, since a path may be given another file.
    numbers: FxHashMap<u64, Vec<(PathBuf, Option<u32>)>>,
    rules: FxHashMap<Address, Option<FrameRule>>,
}

impl Files {
    pub fn address(&mut self, thread: Tracee, loaded: &Loaded, address: u64) -> Option<Address> {
        let known = self.numbers.entry(loaded.code.inode).or_default();
        let number = known.iter().find(|(path, _)| *path == loaded.code.path).map(|&(_, number)| number);
        let number = number.unwrap_or_else(|| {
            let number = open(thread, loaded).map(|opened| {
                self.list.push(opened);
                self.list.len() as u32 - 1
            });
            known.push((loaded.code.path.clone(), number));
            number
        });
        Some((number?, ElfAddress(address.wrapping_sub(loaded.bias))))
    }

    /// An address in each call that led to the function that the stack is in, innermost first.
    pub fn callers(&mut self, thread: Tracee, modules: &[Loaded], stack: &StackCopy) -> Vec<Address> {
        let mut allowance = 0..=MOST_FRAMES;
        let (frames, _) = process::unwind(stack, |address| {
            allowance.next()?;
            let loaded = modules.iter().find(|loaded| loaded.code.addresses.contains(&address))?;
            let frame = self.address(thread, loaded, address)?;
            let offset = FileOffset(loaded.code.offset.0 + (address - loaded.code.addresses.start));
            Some((frame, *self.rules.entry(frame).or_insert_with(|| self.list[frame.0 as usize].rules.at(offset))))
        });
        frames.into_iter().skip(1).collect()
    }
}

fn open(thread: Tracee, loaded: &Loaded) -> Option<Opened> {
    let path = &loaded.code.path;
    // The thread may have ended.
    let file = loader::file_of(thread, &loaded.code).or_else(|| File::open(path.is_file().then_some(path)?).ok());
    let file = file.filter(|file| binary::build_id(file) == loaded.build_id)?;
    let is_library = Library::of(&path.file_name()?.to_string_lossy()).is_some()
        || ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|folder| path.starts_with(folder));
    let module = Module::open(&file, path, &DebugSearch::default()).ok()?;
    Some(Opened { module, rules: FrameRules::open(&file)?, is_library })
}
