//! The files that a process maps, and the place where its dynamic loader tells debuggers of a change to them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::rewrite::{self, Isa};
use crate::binary::{CodePart, Control, ElfAddress, Graph, Loadable, MachineCode};
use crate::process::{HOST, Region, Tracee};

/// Below this the kernel maps nothing.
const LOWEST_ADDRESS: u64 = 1 << 16;
/// A multiple of every page size.
pub const GRAIN: u64 = 1 << 16;

/// An ELF file in a process.
pub struct Mapped {
    pub file: Loadable,
    /// What was added to its addresses.
    pub bias: u64,
}

impl Mapped {
    pub fn open(tracee: Tracee, region: &Region) -> Option<Self> {
        let file = Loadable::open(&file_of(tracee, region)?).ok()?;
        let end = region.offset.0 + (region.addresses.end - region.addresses.start);
        let segment = (file.segments().iter()).find(|segment| {
            segment.executable && segment.offset.0 < end && region.offset.0 < segment.offset.0 + segment.size
        })?;
        let start = region.addresses.start.wrapping_add(segment.offset.0).wrapping_sub(region.offset.0);
        Some(Self { bias: start.wrapping_sub(segment.address.0), file })
    }

    /// The bytes that a jump replaces, in the empty function that the loader calls when it has mapped or unmapped
    /// libraries and has not yet run their constructors. At their address in the process.
    pub fn notifier(&self, isa: &dyn Isa) -> Option<CodePart> {
        let entry = self.file.function("_dl_debug_state")?;
        let bytes = self.file.bytes_at(entry);
        let part = CodePart { address: entry, bytes: bytes[..bytes.len().min(32)].to_vec() };
        let graph = Graph::build(HOST, &MachineCode { entry, parts: vec![part], ..MachineCode::default() });
        let last = graph.instructions.iter().find(|instruction| instruction.control != Control::Next)?;
        let room =
            (last.end().0 - entry.0) as usize + rewrite::padding(isa, last.end(), self.file.bytes_at(last.end())).len();
        let guard = if isa.facts(entry, bytes.get(..isa.jump_length())?).is_ok_and(|facts| facts.guards) {
            isa.guard().len()
        } else {
            0
        };
        let replaced =
            bytes.get(..room).filter(|_| last.control == Control::Return)?.get(guard..guard + isa.jump_length())?;
        Some(CodePart { address: ElfAddress(entry.0.wrapping_add(self.bias) + guard as u64), bytes: replaced.to_vec() })
    }
}

/// In `r_debug`: the first `link_map`, and what the loader is about to do.
const FIRST_LINK_AT: u64 = 8;
const STATE_AT: u64 = 24;
const ADDING: u32 = 1;

/// In a `link_map`: the library's dynamic section, and the next `link_map`.
const DYNAMIC_SECTION_AT: u64 = 16;
const NEXT_LINK_AT: u64 = 24;

/// The loader's list of libraries, to whose end it adds.
#[derive(Clone, Copy)]
pub struct LibraryList {
    r_debug: u64,
    was_adding: bool,
    /// Where the address of the next new `link_map` will be.
    end: u64,
}

/// What a stop in the notifier says. One comes before each change, and one after it.
pub enum Notice {
    WillAdd,
    /// With an address in the highest of the new libraries.
    Added(u64),
    /// Libraries may have come or gone anywhere.
    Other,
}

impl LibraryList {
    pub fn at(r_debug: u64) -> Self {
        Self { r_debug, was_adding: false, end: r_debug.wrapping_add(FIRST_LINK_AT) }
    }

    pub fn notice(&mut self, memory: &File) -> io::Result<Notice> {
        let is_adding = u32::from_ne_bytes(read(memory, self.r_debug, STATE_AT)?) == ADDING;
        Ok(match (std::mem::replace(&mut self.was_adding, is_adding), is_adding) {
            (_, true) => Notice::WillAdd,
            (true, false) => Notice::Added(self.top_of_new(memory).unwrap_or(u64::MAX)),
            (false, false) => {
                *self = Self::at(self.r_debug);
                Notice::Other
            }
        })
    }

    fn top_of_new(&mut self, memory: &File) -> Option<u64> {
        let word = |base, offset| read(memory, base, offset).ok().map(u64::from_ne_bytes);
        let mut top = None;
        while let link @ 1.. = word(self.end, 0)? {
            top = top.max(Some(word(link, DYNAMIC_SECTION_AT)?));
            self.end = link.wrapping_add(NEXT_LINK_AT);
        }
        top
    }
}

fn read<const BYTES: usize>(memory: &File, base: u64, offset: u64) -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    memory.read_exact_at(&mut bytes, base.wrapping_add(offset)).map(|()| bytes)
}

/// Through `/proc`, since the process may see another file system than ours.
pub fn file_of(tracee: Tracee, region: &Region) -> Option<File> {
    let by_path = tracee.proc("root").join(region.path.strip_prefix("/").ok()?);
    let is_executable = tracee.proc("exe").read_link().is_ok_and(|path| path == region.path);
    let path = if is_executable { tracee.proc("exe") } else { by_path };
    path.metadata().ok().filter(|found| found.is_file() && found.size() > region.offset.0)?;
    File::open(path).ok()
}

/// Free addresses for `size` bytes, all within `reach` of all of `code`; the best first.
///
/// Below the code is best, since above an executable are its data and its heap. Each is at the top of its gap, to
/// leave a heap room to grow, and none is under the stack, which grows too.
pub fn places_near(regions: &[Region], code: &Range<u64>, size: u64, reach: u64) -> Vec<u64> {
    let (lowest, highest) = (code.end.saturating_sub(reach - GRAIN), code.start.saturating_add(reach - GRAIN));
    let ends = [LOWEST_ADDRESS].into_iter().chain(regions.iter().map(|region| region.addresses.end));
    let gaps = ends.zip(regions).filter(|(_, above)| above.path.as_os_str() != "[stack]");
    let mut places: Vec<u64> = gaps
        .filter_map(|(start, above)| {
            let place = above.addresses.start.min(highest).checked_sub(size)? / GRAIN * GRAIN;
            (place >= start.max(lowest)).then_some(place)
        })
        .collect();
    places.sort_by_key(|&place| (place > code.start, place.abs_diff(code.start)));
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_go_below_their_module_or_far_above_its_heap() {
        let region = |addresses, path: &str| Region {
            addresses,
            is_code: false,
            is_executable: false,
            offset: Default::default(),
            inode: 0,
            path: path.into(),
        };
        let regions = [region(0x40_0000..0x50_0000, "/app"), region(0x7f00_0000_0000..0x7f00_0001_0000, "/lib")];
        let near = |size| places_near(&regions, &(0x40_1000..0x40_2000), size, 1 << 27);
        assert_eq!(near(GRAIN), [0x3f_0000, 0x83e_0000]);
        assert_eq!(near(0x40_0000), [0x7ff_0000]);
        assert!(near(1 << 27).is_empty());
    }
}
