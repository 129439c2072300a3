//! x86-64, through iced-x86.

mod effect;
mod memo;
mod operation;
mod stubs;
mod sweep;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Mnemonic, OpKind};

pub use effect::{FRAME_POINTER, effect};
pub use operation::operation;
pub use stubs::{addresses_formed, plt_stubs};
pub use sweep::Sweep;

use crate::binary::ElfAddress;

fn decoder(address: ElfAddress, bytes: &[u8]) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE)
}

pub fn is_padding(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
        || matches!(decoder(ElfAddress(0), bytes).decode().mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

pub fn slot(address: ElfAddress, bytes: &[u8]) -> Option<ElfAddress> {
    slot_of(&decoder(address, bytes).decode())
}

fn slot_of(decoded: &iced_x86::Instruction) -> Option<ElfAddress> {
    let indirect = decoded.is_jmp_near_indirect() || decoded.is_call_near_indirect();
    (indirect && decoded.op0_kind() == OpKind::Memory && decoded.is_ip_rel_memory_operand())
        .then(|| ElfAddress(decoded.ip_rel_memory_address()))
}

pub fn text(address: ElfAddress, bytes: &[u8]) -> Option<String> {
    let decoded = decoder(address, bytes).decode();
    if decoded.is_invalid() {
        return None;
    }
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    options.set_rip_relative_addresses(true);
    let mut text = String::new();
    formatter.format(&decoded, &mut text);
    Some(text)
}
