//! The addresses that x86-64 PLT stubs and ifunc resolvers refer to.

use std::ops::Range;

use iced_x86::{FlowControl, Mnemonic};

use crate::binary::ElfAddress;

/// Every linker aligns its stubs to 8 or 16 bytes. A lazy stub goes on, after its jump, with `push` and `jmp`.
pub fn plt_stubs(address: ElfAddress, bytes: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)> {
    let mut stubs = Vec::new();
    let mut start = None;
    let mut pushed = false;
    for decoded in super::decoder(address, bytes) {
        if matches!(decoded.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) {
            continue;
        }
        let first = *start.get_or_insert(decoded.ip());
        pushed |= decoded.mnemonic() == Mnemonic::Push;
        if decoded.flow_control() == FlowControl::Next {
            continue;
        }
        let end = ElfAddress(decoded.next_ip().saturating_add(7) & !7);
        match (super::slot_of(&decoded), stubs.last_mut()) {
            // Only the header pushes before it jumps through a slot, and that slot holds the lazy resolver.
            (Some(slot), _) if !pushed => stubs.push((ElfAddress(first)..end, slot)),
            (None, Some((stub, _))) if pushed && ElfAddress(first) < stub.end => stub.end = end,
            _ => {}
        }
        (start, pushed) = (None, false);
    }
    stubs
}

pub fn addresses_formed(address: ElfAddress, bytes: &[u8]) -> Vec<ElfAddress> {
    super::decoder(address, bytes)
        .into_iter()
        .filter(|decoded| decoded.mnemonic() == Mnemonic::Lea && decoded.is_ip_rel_memory_operand())
        .map(|decoded| ElfAddress(decoded.ip_rel_memory_address()))
        .collect()
}
