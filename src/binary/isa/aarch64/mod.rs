//! AArch64. disarm64 says what is an instruction; the few fields that analysis needs are read from the bits.

mod effect;
mod operands;
mod operation;
mod stubs;
mod text;
mod word;

pub use effect::{FRAME_POINTER, effect};
pub use operation::operation;
pub use stubs::{addresses_formed, plt_stubs};
pub use text::text;
use word::Word;

use crate::binary::{Control, ElfAddress, Instruction};

pub struct Sweep<'a> {
    address: ElfAddress,
    bytes: &'a [u8],
}

impl<'a> Sweep<'a> {
    pub fn new(address: ElfAddress, bytes: &'a [u8]) -> Self {
        Self { address, bytes }
    }

    #[inline]
    pub fn next(&mut self) -> Option<Instruction> {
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

pub fn is_padding(bytes: &[u8]) -> bool {
    Word::read(bytes).is_none_or(|word| word == Word::NOP || word.0 == 0)
}
