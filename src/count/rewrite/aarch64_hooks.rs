//! The hooks of AArch64. They work in `x16` and `x17`. There is no red zone, but no handler runs while a thread is
//! in a stop, so what it keeps below the stack pointer is safe.

use super::aarch64::{Aarch64, word_of};
use super::assembler::{Assembler, Field, Label, Target};
use super::hooks::{Condition, HASH_BITS, HASH_FACTOR, HookIsa, RETURN_BELOW, STOP_CALL};
use crate::binary::ElfAddress;

const LINK: u8 = 30;
/// Of `x16`.
const IF_ZERO: u32 = 0xb400_0010;
const IF_NOT_ZERO: u32 = 0xb500_0010;

fn words(out: &mut Assembler, words: &[u32]) {
    words.iter().for_each(|word| out.append(&word.to_le_bytes()));
}

/// `adrp x17, page`
fn point_at(out: &mut Assembler, page: u64) {
    words(out, &[0x9000_0011]);
    out.refer(4, Field::Page, Target::Original(ElfAddress(page)));
}

fn below_stack(out: &mut Assembler, opcode: u32, register: u8, below: u8) {
    words(out, &[opcode | (512 - u32::from(below)) << 12 | 31 << 5 | u32::from(register)]);
}

impl HookIsa for Aarch64 {
    fn kept(&self) -> [u8; 4] {
        [0, 0, 3, 8]
    }

    fn link(&self) -> Option<u8> {
        Some(LINK)
    }

    fn jump_if(&self, out: &mut Assembler, condition: Condition, label: Label) {
        match condition {
            Condition::Size { bytes, argument, times } => {
                words(out, &[0xaa00_03f0 | (argument as u32) << 16]); // mov x16, argument
                if let Some(times) = times {
                    words(out, &[0x9b00_7e10 | (times as u32) << 16]); // mul x16, x16, times
                }
                // orr x16, x16, 1; clz x16, x16; eor x16, x16, 63
                words(out, &[0xb240_0210, 0xdac0_1210, 0xd240_1610]);
                point_at(out, bytes);
                words(out, &[0x3870_6a30, IF_NOT_ZERO]); // ldrb w16, [x17, x16]
            }
            Condition::Listed(table) => {
                // mov w16, factor; mul w16, w16, w0; lsr w16, w16, bits
                words(out, &[0x5280_0010 | (HASH_FACTOR & 0xffff) << 5, 0x72a0_0010 | (HASH_FACTOR >> 16) << 5]);
                words(out, &[0x1b00_7e10, 0x5300_7e10 | u32::from(32 - HASH_BITS) << 16]);
                point_at(out, table);
                words(out, &[0xf870_7a30, 0xca00_0210, IF_ZERO]); // ldr x16, [x17, x16, lsl 3]; eor x16, x16, x0
            }
            Condition::Set(byte) => {
                point_at(out, byte);
                words(out, &[0x3940_0230, IF_NOT_ZERO]); // ldrb w16, [x17]
            }
        }
        out.refer(4, Field::Words(5, 19), Target::Label(label));
    }

    fn keep(&self, out: &mut Assembler, register: u8, below: u8) {
        below_stack(out, 0xf800_0000, register, below);
    }

    fn restore(&self, out: &mut Assembler, register: u8, below: u8) {
        below_stack(out, 0xf840_0000, register, below);
    }

    fn stop(&self, out: &mut Assembler) {
        // mov x0, -1; mov x8, call; svc 0
        words(out, &[0x9280_0000, 0xd280_0008 | STOP_CALL << 5, 0xd400_0001]);
    }

    fn go_back(&self, out: &mut Assembler) {
        self.restore(out, LINK, RETURN_BELOW);
        words(out, &[0xd65f_03c0]);
    }

    fn pushes(&self, bytes: &[u8]) -> Option<u8> {
        // bti
        (word_of(bytes) & 0xffff_ff3f == 0xd503_241f).then_some(0)
    }
}
