//! AArch64. disarm64 says what is an instruction; the few fields that analysis needs are read from the bits.

mod effect;
mod operands;
mod operation;
mod stubs;
mod text;
mod word;
mod work;

use std::ops::Range;
use std::rc::Rc;

use object::elf;

use super::{Effect, InstructionSet, InstructionWork, Operation, Properties, Relocations};
use crate::binary::{Control, ElfAddress, Instruction};
use word::Word;

pub struct Aarch64;

impl InstructionSet for Aarch64 {
    const PROPERTIES: &'static Properties = &Properties {
        name: "AArch64",
        llvm_triple: "aarch64-linux-gnu",
        elf_machine: elf::EM_AARCH64,
        relocations: Relocations {
            import: [elf::R_AARCH64_JUMP_SLOT, elf::R_AARCH64_GLOB_DAT],
            indirect: elf::R_AARCH64_IRELATIVE,
            relative: elf::R_AARCH64_RELATIVE,
        },
        instruction_length: Some(4),
        padding_bytes: &[0x00, 0x03, 0x1f, 0x20, 0xd4, 0xd5],
        // For the Cortex-A53.
        has_erratum_veneers: true,
        registers: 32,
        has_short_immediates: true,
        frame_pointer: 29,
        offsets_frame_pointer: true,
        dwarf_stack_pointer: gimli::AArch64::SP,
        dwarf_frame_pointer: gimli::AArch64::X29,
        has_link_register: true,
        has_scalable_vectors: true,
        vector_extensions: &[],
    };

    type Sweep<'a> = Sweep<'a>;

    fn sweep(address: ElfAddress, code: &[u8]) -> Sweep<'_> {
        Sweep { address, bytes: code }
    }

    fn text(address: ElfAddress, bytes: &[u8]) -> Option<String> {
        text::text(address, bytes).or_else(|| Some(format!(".inst {:#010x}", Word::read(bytes)?.0)))
    }

    fn ends_with_data_address(text: &str) -> bool {
        text.starts_with("adr") || text.starts_with("ldr") && !text.contains('[')
    }

    fn effect(address: ElfAddress, bytes: &[u8]) -> Effect {
        effect::effect(address, bytes)
    }

    fn operation(address: ElfAddress, bytes: &[u8], sve_bytes: u32) -> Rc<Operation> {
        let text = text::text(address, bytes);
        Rc::new(text.and_then(|text| operation::operation(&operands::Parsed::of(&text, sve_bytes))).unwrap_or_default())
    }

    fn work(bytes: &[u8], sve_bytes: Option<u32>) -> InstructionWork {
        // A damaged run may hold any number.
        let sve_bytes = sve_bytes.filter(|bytes| (16..=256).contains(bytes));
        let Some(text) = text::text(ElfAddress(0), bytes) else { return InstructionWork::default() };
        let parsed = operands::Parsed::of(&text, sve_bytes.unwrap_or(0));
        let is_sized = sve_bytes.is_some() || !parsed.registers.iter().any(operands::Register::is_scalable);
        is_sized.then(|| work::work(&parsed)).flatten().unwrap_or_default()
    }

    fn is_padding(bytes: &[u8]) -> bool {
        Word::read(bytes).is_none_or(|word| word == Word::NOP || word.0 == 0)
    }

    /// No jump or call reads its target from memory.
    fn got_slot(_: ElfAddress, _: &[u8]) -> Option<ElfAddress> {
        None
    }

    fn plt_stubs(address: ElfAddress, code: &[u8]) -> Vec<(Range<ElfAddress>, ElfAddress)> {
        stubs::plt_stubs(address, code)
    }

    fn addresses_formed(address: ElfAddress, code: &[u8]) -> Vec<ElfAddress> {
        stubs::addresses_formed(address, code)
    }

    /// Of `b` and `bl`.
    #[inline]
    fn call_distance(code: &[u8]) -> Option<i64> {
        Word::read(code).filter(|word| word.is(0x7c00_0000, 0x1400_0000)).map(|word| word.signed(0, 26) * 4)
    }
}

pub struct Sweep<'a> {
    address: ElfAddress,
    bytes: &'a [u8],
}

impl Iterator for Sweep<'_> {
    type Item = Instruction;

    #[inline]
    fn next(&mut self) -> Option<Instruction> {
        let length = self.bytes.len().min(4);
        if length == 0 {
            return None;
        }
        let control = Word::read(self.bytes).map_or(Control::Unknown, |word| control(self.address, word));
        let instruction = Instruction { address: self.address, length: length as u8, control };
        (self.address, self.bytes) = (instruction.end(), &self.bytes[length..]);
        Some(instruction)
    }
}

fn control(address: ElfAddress, word: Word) -> Control {
    let target = |low, width| ElfAddress(address.0.wrapping_add_signed(word.signed(low, width) * 4));
    match word.0 >> 24 {
        0x14..=0x17 => Control::Jump(target(0, 26)),
        0x94..=0x97 => Control::Call(Some(target(0, 26))),
        0x54 if word.field(0, 4) >= 14 => Control::Jump(target(5, 19)),
        // b.cond, cbz, cbnz
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Control::Branch(target(5, 19)),
        // tbz, tbnz
        0x36 | 0x37 | 0xb6 | 0xb7 => Control::Branch(target(5, 14)),
        // udf
        0x00 if word.0 >> 16 == 0 => Control::Trap,
        _ if disarm64::decoder::decode(word.0).is_none() => Control::Unknown,
        // Armv9.6's compare and branch
        0x74 | 0x75 | 0xf4 | 0xf5 => Control::Branch(target(5, 9)),
        // retaasppc, retabsppc
        0x55 => Control::Return,
        // brk, hlt
        0xd4 if matches!(word.field(21, 3), 1 | 2) => Control::Trap,
        0xd6 | 0xd7 => match word.field(21, 3) {
            0 => Control::IndirectJump,
            1 => Control::Call(None),
            _ => Control::Return,
        },
        _ => Control::Next,
    }
}
