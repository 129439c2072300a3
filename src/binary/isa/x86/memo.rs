//! What was last found out about an encoding. Numerical code repeats a few thousand of them without end.

use iced_x86::{Instruction, InstructionInfoFactory};

use crate::binary::ElfAddress;

const INDEX_BITS: u32 = 12;

type Key = [u64; 2];
type Describe<T> = fn(&mut InstructionInfoFactory, &Instruction) -> T;

/// A description must be small or shared, so that the table fits a cache.
pub struct Memo<T> {
    entries: Vec<Option<(Key, T)>>,
    /// The decoder's scratch space.
    factory: InstructionInfoFactory,
}

impl<T: Clone> Memo<T> {
    pub fn new() -> Self {
        Self { entries: vec![None; 1 << INDEX_BITS], factory: InstructionInfoFactory::new() }
    }

    /// `bytes` are those of one instruction. Its description may use its address only for a memory operand.
    #[inline]
    pub fn recall(&mut self, address: ElfAddress, bytes: &[u8], describe: Describe<T>) -> T {
        let key = key(bytes);
        let hash = (key[0] ^ key[1].rotate_left(8)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let index = (hash >> (64 - INDEX_BITS)) as usize;
        match &self.entries[index] {
            Some((stored, known)) if *stored == key => known.clone(),
            _ => self.learn(index, address, bytes, describe),
        }
    }

    #[inline(never)]
    fn learn(&mut self, index: usize, address: ElfAddress, bytes: &[u8], describe: Describe<T>) -> T {
        let decoded = super::decoder(address, bytes).decode();
        let found = describe(&mut self.factory, &decoded);
        if !decoded.is_ip_rel_memory_operand() && bytes.len() < 16 {
            self.entries[index] = Some((key(bytes), found.clone()));
        }
        found
    }
}

/// All of up to 15 bytes, and their number. Loads that overlap spare a loop whose end the CPU could not predict.
#[inline]
fn key(bytes: &[u8]) -> Key {
    let length = (bytes.len() as u64) << 56;
    if let (Some(&first), Some(&last)) = (bytes.first_chunk::<8>(), bytes.last_chunk::<8>()) {
        return [u64::from_le_bytes(first), u64::from_le_bytes(last) >> 8 | length];
    }
    if let (Some(&first), Some(&last)) = (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
        return [u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << 32, length];
    }
    [bytes.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)), length]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_length_and_each_byte_change_the_key() {
        let with_one = |length| (0..=length).map(move |set| Vec::from_iter((0..length).map(|at| u8::from(at == set))));
        let all = Vec::from_iter((0..16).flat_map(with_one));
        assert_eq!(rustc_hash::FxHashSet::from_iter(all.iter().map(|bytes| key(bytes))).len(), all.len());
    }

    #[test]
    fn only_what_is_the_same_at_any_address_is_remembered() {
        let mut memo = Memo::new();
        let mut twice =
            |bytes: &[u8]| [0x10, 0x20].map(|at| memo.recall(ElfAddress(at), bytes, |_, decoded| decoded.ip()));
        // add %rax, %rbx; lea 0(%rip), %rax; jmp *0(%rip)
        assert_eq!(twice(&[0x48, 0x01, 0xc3]), [0x10, 0x10]);
        assert_eq!(twice(&[0x48, 0x8d, 0x05, 0, 0, 0, 0]), [0x10, 0x20]);
        assert_eq!(twice(&[0xff, 0x25, 0, 0, 0, 0]), [0x10, 0x20]);
    }
}
