//! The functions that a JIT compiler has made in a process, from the ways in which such compilers announce them.

mod announcements;
mod jitdump;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use crate::binary::DebugSections;
use announcements::{Announced, Announcements, Lines};

/// Between two readings of the announcements: for an address in no known function, and for one in a function, whose
/// place another may have taken.
const SOON: Duration = Duration::from_millis(2);
const LATER: Duration = Duration::from_millis(100);

const LARGEST_FUNCTION: u64 = 16 << 20;

#[derive(Clone, Default)]
pub struct Jit {
    /// By their starts.
    functions: BTreeMap<u64, Function>,
    announcements: Announcements,
    /// When they were last read, and how long that took.
    read: Option<(Instant, Duration)>,
}

#[derive(Clone)]
struct Function {
    end: u64,
    name: String,
    lines: Lines,
    /// Once it has been sampled.
    module: Option<u32>,
}

impl Jit {
    /// The child of a `fork` has its parent's code, and files of its own.
    pub fn forget_files(&mut self) {
        self.announcements.forget_files();
    }

    /// A compiler that writes a jitdump file maps it, so that profilers see it.
    pub fn note_mapping(&mut self, path: &std::path::Path) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("jit-") && name.ends_with(".dump") {
            self.announcements.jitdump.follow(path);
        }
    }

    /// The module of the function at an address, and its start. `descriptors` gives the addresses of the process's
    /// `__jit_debug_descriptor`s, and `add` makes a module of a function's name, start, code and DWARF.
    pub fn find(
        &mut self,
        pid: u32,
        address: u64,
        descriptors: Vec<u64>,
        add: impl FnOnce(&str, u64, &[u8], &DebugSections) -> u32,
    ) -> Option<(u32, u64)> {
        let age = if self.at(address).is_some() { LATER } else { SOON };
        if self.read.is_none_or(|(then, took)| then.elapsed() >= age.max(50 * took)) {
            let began = Instant::now();
            self.announcements.news(pid, &descriptors).into_iter().for_each(|new| self.insert(new));
            self.read = Some((Instant::now(), began.elapsed().min(LATER / 10)));
        }
        let start = *self.at(address)?.0;
        let function = self.functions.get_mut(&start)?;
        if function.module.is_none() {
            let (memory, mut code) =
                (File::open(format!("/proc/{pid}/mem")).ok()?, vec![0; (function.end - start) as usize]);
            memory.read_exact_at(&mut code, start).ok()?;
            let lines = std::mem::take(&mut function.lines);
            let debug = self.announcements.debug_sections(&memory, &function.name, start..function.end, lines);
            function.module = Some(add(&function.name, start, &code, &debug.unwrap_or_default()));
        }
        Some((function.module?, start))
    }

    fn at(&self, address: u64) -> Option<(&u64, &Function)> {
        self.functions.range(..=address).next_back().filter(|(_, function)| address < function.end)
    }

    fn insert(&mut self, Announced { name, start, size, lines }: Announced) {
        let Some(end) = start.checked_add(size).filter(|_| (1..=LARGEST_FUNCTION).contains(&size)) else { return };
        let first = self.at(start).map_or(start, |(&first, _)| first);
        self.functions.extract_if(first..end, |_, _| true).for_each(drop);
        self.functions.insert(start, Function { end, name, lines, module: None });
    }
}
