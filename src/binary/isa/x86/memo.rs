//! What was last found out about an encoding. Numerical code repeats a few thousand of them without end.

use std::rc::Rc;

use iced_x86::{Instruction, InstructionInfoFactory};

use crate::binary::ElfAddress;

const INDEX_BITS: u32 = 12;

/// Descriptions are large, so they are shared: the table then fits a cache, and nothing is copied.
pub struct Memo<T> {
    entries: Vec<Option<(u128, Rc<T>)>>,
    /// The decoder's scratch space.
    factory: InstructionInfoFactory,
}

impl<T> Memo<T> {
    pub fn new() -> Self {
        Self { entries: vec![None; 1 << INDEX_BITS], factory: InstructionInfoFactory::new() }
    }

    /// `bytes` are those of one instruction. Its description may use its address only for a memory operand.
    pub fn recall(
        &mut self,
        address: ElfAddress,
        bytes: &[u8],
        describe: impl FnOnce(&mut InstructionInfoFactory, &Instruction) -> T,
    ) -> Rc<T> {
        // An instruction has 15 bytes at most, so the leading 1 stays, and tells the length.
        let key = bytes.iter().fold(1, |key: u128, &byte| key << 8 | u128::from(byte));
        let hash = (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let entry = &mut self.entries[(hash >> (64 - INDEX_BITS)) as usize];
        if let Some((_, known)) = entry.as_ref().filter(|(stored, _)| *stored == key) {
            return Rc::clone(known);
        }
        let decoded = super::decoder(address, bytes).decode();
        let found = Rc::new(describe(&mut self.factory, &decoded));
        if !decoded.is_ip_rel_memory_operand() && bytes.len() < 16 {
            *entry = Some((key, Rc::clone(&found)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_the_same_at_any_address_is_remembered() {
        let mut memo = Memo::new();
        let mut twice =
            |bytes: &[u8]| [0x10, 0x20].map(|at| *memo.recall(ElfAddress(at), bytes, |_, decoded| decoded.ip()));
        // add %rax, %rbx; lea 0(%rip), %rax; jmp *0(%rip)
        assert_eq!(twice(&[0x48, 0x01, 0xc3]), [0x10, 0x10]);
        assert_eq!(twice(&[0x48, 0x8d, 0x05, 0, 0, 0, 0]), [0x10, 0x20]);
        assert_eq!(twice(&[0xff, 0x25, 0, 0, 0, 0]), [0x10, 0x20]);
    }
}
