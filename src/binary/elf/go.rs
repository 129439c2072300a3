//! The table of functions that Go's runtime needs, and that stripping therefore leaves: `.gopclntab`, since Go 1.18.

use super::dynamic::Dynamic;
use super::{ElfFile, Span};

const MAGIC_1_18: u32 = 0xffff_fff0;
const MAGIC_1_20: u32 = 0xffff_fff1;

/// Places in the table's header.
const STEP_AT: u64 = 6;
const COUNT_AT: u64 = 8;
const TEXT_AT: u64 = 24;
const NAMES_AT: u64 = 32;
const VALUES_AT: u64 = 56;
const FUNCTIONS_AT: u64 = 64;

/// Since Go 1.26 the start of the code is only here, in the section `.go.module`.
const TEXT_IN_MODULE_AT: u64 = 176;

/// Places in a function's record.
const NAME_AT: u64 = 4;
const STACK_DEPTHS_AT: u64 = 16;

/// A function's flags.
const IS_OUTERMOST: u8 = 1;
const SWITCHES_STACKS: u8 = 2;

/// The addresses of the table's parts.
#[derive(Clone, Copy)]
pub struct GoTable {
    text: u64,
    names: u64,
    values: u64,
    functions: u64,
    count: u64,
    /// The unit of a distance in the code.
    step: u64,
    flags_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GoFrame {
    Outermost,
    /// How far the stack pointer has moved since the function was entered.
    Depth(i32),
}

impl GoTable {
    pub fn find(file: &ElfFile) -> Option<Self> {
        file.section(".go.buildinfo")?;
        // The system's linker merges the table of a position-independent program into another section.
        let own = file.sections.iter().find(|section| section.name.ends_with(".gopclntab"));
        let span = own.or_else(|| file.section(".data.rel.ro"))?.span();
        file.bytes_in(&span)?;
        span.step_by(8).find_map(|header| Self::at(file, header))
    }

    fn at(file: &ElfFile, header: u64) -> Option<Self> {
        let flags_at = match (word(file, header)?, file.bytes_at(header)?.get(4..8)?) {
            (MAGIC_1_18, [0, 0, 1 | 4, 8]) => 37,
            (MAGIC_1_20, [0, 0, 1 | 4, 8]) => 41,
            _ => return None,
        };
        let dynamic = Dynamic::read(file);
        let part = |at| header.checked_add(word(file, header + at)?.into());
        let in_module = || dynamic.pointer_at(file.section(".go.module")?.span().start.checked_add(TEXT_IN_MODULE_AT)?);
        let text = dynamic.pointer_at(header + TEXT_AT).filter(|&text| text != 0).or_else(in_module)?;
        let (functions, count) = (part(FUNCTIONS_AT)?, u64::from(word(file, header + COUNT_AT)?));
        file.bytes_at(text).and(file.bytes_in(&(functions..functions + 8 * count + 4)))?;
        let step = (*file.bytes_at(header + STEP_AT)?.first()?).into();
        Some(Self { text, names: part(NAMES_AT)?, values: part(VALUES_AT)?, functions, count, step, flags_at })
    }

    /// Each function's code, with the bytes from its name on.
    pub fn functions(self, file: &ElfFile) -> impl Iterator<Item = (Span, &[u8])> {
        (0..self.count).filter_map(move |index| {
            let (start, next) = (self.entry(file, index)?, self.entry(file, index + 1)?);
            // What lies between its last instruction and the next function is padding.
            let end = self.depths(file, index).last().map_or(next, |(end, _)| end.min(next));
            let name = word(file, self.record(file, index)? + NAME_AT)?;
            Some((start..end, file.bytes_at(self.names + u64::from(name))?))
        })
    }

    /// All of Go's code. That of C, if the program has any, lies outside.
    pub fn code(&self, file: &ElfFile) -> Option<Span> {
        Some(self.entry(file, 0)?..self.entry(file, self.count)?)
    }

    /// `None` outside Go's code, and in a function that may be on another stack than its caller.
    pub fn frame_at(&self, file: &ElfFile, address: u64) -> Option<GoFrame> {
        self.code(file).filter(|code| code.contains(&address))?;
        let (mut index, mut after) = (0, self.count);
        while after - index > 1 {
            let middle = index.midpoint(after);
            if self.entry(file, middle)? <= address { index = middle } else { after = middle }
        }
        match *file.bytes_at(self.record(file, index)? + self.flags_at)?.first()? {
            flags if flags & IS_OUTERMOST != 0 => Some(GoFrame::Outermost),
            flags if flags & SWITCHES_STACKS != 0 => None,
            _ => self.depths(file, index).find(|&(end, _)| address < end).map(|(_, depth)| GoFrame::Depth(depth)),
        }
    }

    fn entry(&self, file: &ElfFile, index: u64) -> Option<u64> {
        Some(self.text + u64::from(word(file, self.functions + 8 * index)?))
    }

    fn record(&self, file: &ElfFile, index: u64) -> Option<u64> {
        Some(self.functions + u64::from(word(file, self.functions + 8 * index + 4)?))
    }

    /// Each depth of a function's stack, after the address up to which it holds.
    fn depths<'a>(&self, file: &'a ElfFile, index: u64) -> impl Iterator<Item = (u64, i32)> + use<'a> {
        let place = self.record(file, index).and_then(|record| word(file, record + STACK_DEPTHS_AT));
        let bytes = place.filter(|&place| place != 0).and_then(|place| file.bytes_at(self.values + u64::from(place)));
        let mut bytes = gimli::EndianSlice::new(bytes.unwrap_or_default(), gimli::LittleEndian);
        let mut number = move || gimli::leb128::read::unsigned(&mut bytes).ok();
        let (mut end, mut depth, step) = (self.entry(file, index), -1_i32, self.step);
        std::iter::from_fn(move || {
            // The sign is the lowest bit.
            let change = number().filter(|&change| change != 0)? as u32;
            depth = depth.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end?.checked_add(number()?.checked_mul(step)?);
            Some((end?, depth))
        })
    }
}

fn word(file: &ElfFile, address: u64) -> Option<u32> {
    file.bytes_at(address)?.first_chunk().copied().map(u32::from_le_bytes)
}
