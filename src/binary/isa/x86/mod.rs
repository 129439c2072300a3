//! x86-64, through iced-x86.

mod effect;
mod memo;
mod operation;
mod stubs;
mod sweep;
mod work;

use std::ops::Range;
use std::rc::Rc;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Mnemonic, OpKind};
use object::elf;

use super::{Effect, InstructionSet, InstructionWork, Operation, Properties, Relocations, Usage};
use crate::binary::ElfAddress;

pub struct X86;

impl InstructionSet for X86 {
    const PROPERTIES: &'static Properties = &Properties {
        name: "x86-64",
        llvm_triple: "x86_64-linux-gnu",
        elf_machine: elf::EM_X86_64,
        relocations: Relocations {
            import: [elf::R_X86_64_JUMP_SLOT, elf::R_X86_64_GLOB_DAT],
            indirect: elf::R_X86_64_IRELATIVE,
            relative: elf::R_X86_64_RELATIVE,
        },
        instruction_length: None,
        padding_bytes: &[0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc],
        has_erratum_veneers: false,
        registers: 16,
        has_short_immediates: false,
        frame_pointer: effect::FRAME_POINTER,
        offsets_frame_pointer: false,
        dwarf_stack_pointer: gimli::X86_64::RSP,
        dwarf_frame_pointer: gimli::X86_64::RBP,
        has_link_register: false,
        has_scalable_vectors: false,
        vector_extensions: &[("avx512f", 64), ("avx2", 32)],
    };

    type Sweep<'a> = Box<sweep::Sweep<'a>>;

    fn sweep(address: ElfAddress, code: &[u8]) -> Self::Sweep<'_> {
        Box::new(sweep::Sweep::new(address, code))
    }

    /// In AT&T syntax.
    fn text(address: ElfAddress, bytes: &[u8]) -> Option<String> {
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

    /// Its data are shown by their distance from `%rip`.
    fn ends_with_data_address(_: &str) -> bool {
        false
    }

    fn effect(address: ElfAddress, bytes: &[u8]) -> Effect {
        effect::effect(address, bytes)
    }

    #[inline]
    fn usage(bytes: &[u8]) -> Usage {
        effect::usage(bytes)
    }

    fn operation(address: ElfAddress, bytes: &[u8], _: u32) -> Rc<Operation> {
        operation::operation(address, bytes)
    }

    fn work(bytes: &[u8], _: Option<u32>) -> InstructionWork {
        work::work(bytes)
    }

    fn is_padding(bytes: &[u8]) -> bool {
        let has_opcode = bytes.iter().any(|byte| matches!(byte, 0x0f | 0x90 | 0xcc));
        bytes.iter().all(|&byte| byte == 0)
            || has_opcode && matches!(decoder(ElfAddress(0), bytes).decode().mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
    }

    fn got_slot(address: ElfAddress, bytes: &[u8]) -> Option<ElfAddress> {
        slot_of(&decoder(address, bytes).decode())
    }

    fn plt_stubs(address: ElfAddress, code: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)> {
        stubs::plt_stubs(address, code)
    }

    fn addresses_formed(address: ElfAddress, code: &[u8]) -> Vec<ElfAddress> {
        stubs::addresses_formed(address, code)
    }

    #[inline]
    fn call_distance(code: &[u8]) -> Option<i64> {
        match *code {
            [0xe8 | 0xe9, a, b, c, d, ..] => Some(i64::from(i32::from_le_bytes([a, b, c, d])) + 5),
            [0x0f, 0x80..=0x8f, a, b, c, d, ..] => Some(i64::from(i32::from_le_bytes([a, b, c, d])) + 6),
            [0xeb, a, ..] => Some(i64::from(a as i8) + 2),
            _ => None,
        }
    }
}

fn decoder(address: ElfAddress, bytes: &[u8]) -> Decoder<'_> {
    Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE)
}

fn slot_of(decoded: &iced_x86::Instruction) -> Option<ElfAddress> {
    let indirect = decoded.is_jmp_near_indirect() || decoded.is_call_near_indirect();
    (indirect && decoded.op0_kind() == OpKind::Memory && decoded.is_ip_rel_memory_operand())
        .then(|| ElfAddress(decoded.ip_rel_memory_address()))
}
