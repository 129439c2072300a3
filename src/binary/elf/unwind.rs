//! `.eh_frame`, which gives the range of every compiled function and survives stripping.

use gimli::{BaseAddresses, CallFrameInstruction as Rule, CieOrFde, EhFrame, EhFrameHdr, EhFrameOffset, UnwindSection};
use gimli::{EndianSlice, LittleEndian, Pointer};
use object::elf;

use super::{ElfFile, Span};

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::FrameDescriptionEntry<Slice<'a>>;

pub struct Unwind<'a> {
    section: EhFrame<Slice<'a>>,
    bases: BaseAddresses,
    /// Each entry's first address and place in the section, sorted. Entries are parsed only when asked for.
    index: Vec<(u64, usize)>,
}

impl<'a> Unwind<'a> {
    pub fn read(file: &'a ElfFile) -> Self {
        let mut unwind = Self::by_search_table(file).unwrap_or_else(|| Self::by_scan(file));
        unwind.index.sort_unstable();
        unwind
    }

    fn new(address: u64, bytes: &'a [u8]) -> Self {
        let mut section = EhFrame::new(bytes, LittleEndian);
        section.set_address_size(8);
        section.set_vendor(gimli::Vendor::AArch64);
        Self { section, bases: BaseAddresses::default().set_eh_frame(address), index: Vec::new() }
    }

    fn by_search_table(file: &'a ElfFile) -> Option<Self> {
        let span = file.program(elf::PT_GNU_EH_FRAME)?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(span.start);
        let header = EhFrameHdr::new(file.bytes_in(&span)?, LittleEndian).parse(&bases, 8).ok()?;
        let address = header.eh_frame_ptr().direct().ok()?;
        let mut unwind = Self::new(address, file.bytes_at(address)?);
        let table = header.table()?;
        let mut rows = table.iter(&bases);
        while let Some((start, entry)) = rows.next().ok()? {
            unwind.index.push((start.pointer(), entry.pointer().checked_sub(address)? as usize));
        }
        Some(unwind)
    }

    /// For static programs, which gcc links without the search table.
    fn by_scan(file: &'a ElfFile) -> Self {
        let Some(section) = file.section(".eh_frame") else { return Self::new(0, &[]) };
        let unwind = Self::new(section.span().start, file.raw(section));
        let mut index = Vec::new();
        let mut entries = unwind.section.entries(&unwind.bases);
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            {
                index.push((entry.initial_address(), entry.offset()));
            }
        }
        Self { index, ..unwind }
    }

    /// How many entries begin at or before an address.
    fn rank(&self, address: u64) -> usize {
        self.index.partition_point(|&(start, _)| start <= address)
    }

    /// The last entry that begins at or before an address, and its range, which stops where the next begins.
    fn preceding(&self, address: u64) -> Option<(Span, Entry<'a>)> {
        let rank = self.rank(address);
        let (start, offset) = self.index[rank.checked_sub(1)?];
        let entry = self.section.fde_from_offset(&self.bases, EhFrameOffset(offset), EhFrame::cie_from_offset).ok()?;
        let next = self.index.get(rank).map_or(u64::MAX, |&(next, _)| next);
        // glibc begins the entry of a signal's return a byte early, in the middle of the padding before it.
        let early = u64::from(entry.is_signal_trampoline() && start % 2 == 1);
        Some((start.saturating_add(early)..start.saturating_add(entry.len()).min(next), entry))
    }

    fn holding(&self, address: u64) -> Option<(Span, Entry<'a>)> {
        self.preceding(address).filter(|(span, _)| span.contains(&address))
    }

    pub fn span_at(&self, address: u64) -> Option<Span> {
        self.holding(address).map(|(span, _)| span)
    }

    pub fn starts_at(&self, address: u64) -> bool {
        self.index.binary_search_by_key(&address, |&(start, _)| start).is_ok()
    }

    /// The range between the entries on either side of an address that none holds.
    pub fn gap_around(&self, address: u64) -> Span {
        let rank = self.rank(address);
        let unreadable = || rank.checked_sub(1).map_or(0, |before| self.index[before].0);
        let start = self.preceding(address).map_or_else(unreadable, |(span, _)| span.end);
        start..self.index.get(rank).map_or(u64::MAX, |&(next, _)| next)
    }

    /// The start of the entry that holds an address, and the address of its exception table.
    pub fn exception_table(&self, address: u64) -> Option<(u64, u64)> {
        let (span, entry) = self.holding(address)?;
        match entry.lsda()? {
            Pointer::Direct(table) if table != 0 => Some((span.start, table)),
            _ => None,
        }
    }

    /// Whether the code here begins with a stack frame already built. No call can lead to such code.
    pub fn begins_within_a_frame(&self, address: u64) -> bool {
        let Some((_, entry)) = self.holding(address) else { return false };
        let mut rules = entry.instructions(&self.section, &self.bases);
        while let Ok(Some(rule)) = rules.next() {
            match rule {
                Rule::AdvanceLoc { delta: 1.. } | Rule::SetLoc { .. } => return false,
                Rule::Offset { .. } | Rule::OffsetExtendedSf { .. } | Rule::DefCfaExpression { .. } => return true,
                Rule::DefCfa { offset, .. } | Rule::DefCfaOffset { offset } if offset > 8 => return true,
                _ => {}
            }
        }
        false
    }
}
