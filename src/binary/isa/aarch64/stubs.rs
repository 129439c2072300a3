//! The addresses that AArch64 PLT stubs and ifunc resolvers refer to.

use std::ops::Range;

use super::Word;
use crate::binary::ElfAddress;

const BTI_C: Word = Word(0xd503_245f);
/// `stp x16, x30, [sp, #-16]!`, which only the PLT's header has.
const SAVE_FOR_RESOLVER: Word = Word(0xa9bf_7bf0);

fn words(address: ElfAddress, bytes: &[u8]) -> impl Iterator<Item = (ElfAddress, Word)> {
    let addresses = (0..).map(move |index: u64| ElfAddress(address.0.saturating_add(4 * index)));
    addresses.zip(bytes.chunks_exact(4).filter_map(Word::read))
}

/// A stub is `[bti c] adrp x16; ldr x17, [x16, #offset]; …; br x17`.
pub fn plt_stubs(address: ElfAddress, bytes: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)> {
    let mut stubs = Vec::new();
    let (mut start, mut page, mut slot, mut header) = (None, None, None, false);
    for (at, word) in words(address, bytes) {
        header |= word == SAVE_FOR_RESOLVER;
        if word == BTI_C {
            start = Some(at);
        } else if let Some(value) = word.relative_address(at) {
            start = start.or(Some(at));
            page = Some(value);
        } else if word.is(0xffc0_0000, 0xf940_0000) {
            slot = page.map(|page| ElfAddress(page.wrapping_add(8 * u64::from(word.field(10, 12)))));
        } else if word.is(0xfeff_0000, 0xd61f_0000) {
            if let (Some(start), Some(slot), false) = (start, slot, header) {
                stubs.push((start..ElfAddress(at.0.saturating_add(4)), slot));
            }
            (start, page, slot, header) = (None, None, None, false);
        }
    }
    stubs
}

pub fn addresses_formed(address: ElfAddress, bytes: &[u8]) -> Vec<ElfAddress> {
    let mut pages = [None; 32];
    let mut formed = Vec::new();
    for (at, word) in words(address, bytes) {
        match word.relative_address(at) {
            Some(page) if word.bit(31) => pages[usize::from(word.rd())] = Some(page),
            Some(value) => formed.push(ElfAddress(value)),
            None if word.is(0xff80_0000, 0x9100_0000) => {
                let page = pages[usize::from(word.rn())];
                formed.extend(page.map(|page| ElfAddress(page.wrapping_add(word.arithmetic_immediate()))));
                pages[usize::from(word.rd())] = None;
            }
            None => {}
        }
    }
    formed
}
