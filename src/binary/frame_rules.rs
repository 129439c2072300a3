//! From `.eh_frame` or Go's table: how to get from a frame to its caller's, given the stack pointer and the frame pointer.

use std::fs::File;

use gimli::{BaseAddresses, CfaRule, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, EndianSlice, LittleEndian};
use gimli::{Reader, Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection};
use object::elf;

use super::FileOffset;
use super::elf::{ElfFile, GoFrame, GoTable};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// `DW_OP_breg0` and `DW_OP_deref`.
const REGISTER_PLUS: u8 = 0x70;
const LOAD: u8 = 0x06;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    StackPointer,
    FramePointer,
    /// The canonical frame address: the caller's stack pointer.
    Frame,
}

/// An address on the stack.
pub type StackPlace = (Base, i32);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FrameRule {
    /// The entry of a program or a thread.
    Outermost,
    Step {
        frame: StackPlace,
        /// The frame's address is stored in that slot, as when a function realigns the stack.
        frame_is_stored: bool,
        /// Each is `None` while it is still in its register.
        return_address: Option<StackPlace>,
        frame_pointer: Option<StackPlace>,
        /// The caller made no call: a signal interrupted it.
        interrupted: bool,
    },
}

pub struct FrameRules {
    file: ElfFile,
    /// Each entry's first address and place in the section, sorted. Only for a file without a search table.
    index: Vec<(u64, usize)>,
    go: Option<GoTable>,
}

impl FrameRules {
    pub fn open(file: &File) -> Option<Self> {
        ElfFile::map(file).ok().map(Self::new)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Option<Self> {
        ElfFile::parse(bytes).ok().map(Self::new)
    }

    fn new(file: ElfFile) -> Self {
        let mut index = Vec::new();
        if let (None, Some(found)) = (file.program(elf::PT_GNU_EH_FRAME), file.section(".eh_frame")) {
            let (section, bases) = section(found.span().start, file.raw(found));
            let mut entries = section.entries(&bases);
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry {
                    let entry = partial.parse(EhFrame::cie_from_offset).ok();
                    index.extend(entry.map(|entry| (entry.initial_address(), entry.offset())));
                }
            }
            index.sort_unstable();
        }
        Self { go: GoTable::find(&file), file, index }
    }

    /// `None` for code without an entry, or with one that needs another register. Nothing is guessed.
    pub fn at(&self, offset: FileOffset) -> Option<FrameRule> {
        let address = self.file.segments.iter().find_map(|segment| segment.address_of(offset))?.0;
        if let Some(frame) = self.go.and_then(|table| table.frame_at(&self.file, address)) {
            return self.of_go(frame);
        }
        let (start, place) = self.find(address)?;
        let (section, bases) = section(start, self.file.bytes_at(start)?);
        let entry = section.fde_from_offset(&bases, EhFrameOffset(place), EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&section, &bases, &mut context, address).ok()?;
        let properties = self.file.arch.properties();
        let (stack_pointer, frame_pointer) = (properties.dwarf_stack_pointer, properties.dwarf_frame_pointer);
        let slot = |register: Register, offset: i64| {
            let bases = [(stack_pointer, Base::StackPointer), (frame_pointer, Base::FramePointer)];
            Some((bases.into_iter().find(|(known, _)| *known == register)?.1, i32::try_from(offset).ok()?))
        };
        // A register plus a constant, and the operations that follow.
        let split = |expression: &UnwindExpression<usize>| {
            let mut bytes = expression.get(&section).ok()?.0;
            let register = Register(bytes.read_u8().ok()?.checked_sub(REGISTER_PLUS)?.into());
            Some((slot(register, bytes.read_sleb128().ok()?)?, bytes.slice()))
        };
        let saved = |register: Register| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(None),
            Some(RegisterRule::Offset(offset)) => Some(Some((Base::Frame, offset.try_into().ok()?))),
            Some(RegisterRule::Expression(expression)) => {
                split(&expression).filter(|(_, rest)| rest.is_empty()).map(|(slot, _)| Some(slot))
            }
            Some(_) => None,
        };
        let return_register = entry.cie().return_address_register();
        if row.register(return_register) == Some(RegisterRule::Undefined) {
            return Some(FrameRule::Outermost);
        }
        let (frame, frame_is_stored) = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => (slot(*register, *offset)?, false),
            CfaRule::Expression(expression) => match split(expression)? {
                (slot, []) => (slot, false),
                (slot, [LOAD]) => (slot, true),
                // The PLT of x86-64: 8 more from a certain byte of each 16-byte stub on, where it has pushed.
                ((base, offset), [0x80, 0, 0x3f, 0x1a, from @ 0x30..=0x3f, 0x2a, 0x33, 0x24, 0x22]) => {
                    ((base, offset.checked_add(8 * i32::from(address as u8 & 15 >= from & 15))?), false)
                }
                _ => return None,
            },
        };
        Some(FrameRule::Step {
            frame,
            frame_is_stored,
            return_address: saved(return_register)?,
            frame_pointer: saved(frame_pointer)?,
            interrupted: entry.is_signal_trampoline(),
        })
    }

    fn of_go(&self, frame: GoFrame) -> Option<FrameRule> {
        let GoFrame::Depth(depth) = frame else { return Some(FrameRule::Outermost) };
        let (size, return_address) = if self.file.arch.properties().has_link_register {
            (depth, (depth != 0).then_some((Base::StackPointer, 0)))
        } else {
            (depth.checked_add(8)?, Some((Base::Frame, -8)))
        };
        let frame = (Base::StackPointer, size);
        Some(FrameRule::Step { frame, frame_is_stored: false, return_address, frame_pointer: None, interrupted: false })
    }

    /// The section's address, and the place in it of the last entry that begins at or before `address`.
    fn find(&self, address: u64) -> Option<(u64, usize)> {
        let Some(span) = self.file.program(elf::PT_GNU_EH_FRAME) else {
            let rank = self.index.partition_point(|&(start, _)| start <= address);
            return Some((self.file.section(".eh_frame")?.span().start, self.index[rank.checked_sub(1)?].1));
        };
        let bases = BaseAddresses::default().set_eh_frame_hdr(span.start);
        let header = EhFrameHdr::new(self.file.bytes_in(&span)?, LittleEndian).parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok()?;
        Some((start, header.table()?.lookup(address, &bases).ok()?.pointer().checked_sub(start)? as usize))
    }
}

fn section(address: u64, bytes: &[u8]) -> (EhFrame<Slice<'_>>, BaseAddresses) {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_address_size(8);
    // Or every function that signs its return address would be unreadable.
    section.set_vendor(gimli::Vendor::AArch64);
    (section, BaseAddresses::default().set_eh_frame(address))
}
