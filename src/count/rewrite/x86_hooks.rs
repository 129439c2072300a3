//! The hooks of x86-64. They work in `r10` and `r11`.

use iced_x86::{FlowControl, Mnemonic};

use super::assembler::{Assembler, Label, Target};
use super::hooks::{Condition, HASH_BITS, HASH_FACTOR, HookIsa, RETURN_BELOW, STOP_CALL};
use super::x86::{X86, decode, displacement};
use crate::binary::ElfAddress;

/// `rdi`, `rsi` and `rdx`.
const ARGUMENTS: [u8; 3] = [7, 6, 2];
const IF_EQUAL: u8 = 0x84;
const IF_NOT_EQUAL: u8 = 0x85;

fn below_stack(out: &mut Assembler, opcode: u8, register: u8, below: u8) {
    out.append(&[0x48, opcode, 0x44 | register << 3, 0x24, below.wrapping_neg()]);
}

impl HookIsa for X86 {
    fn kept(&self) -> [u8; 4] {
        // `rdi`, `rax` and `rcx`, which are all that a stop changes.
        [7, 0, 1, 1]
    }

    fn link(&self) -> Option<u8> {
        None
    }

    fn jump_if(&self, out: &mut Assembler, condition: Condition, label: Label) {
        let (Condition::Size { bytes: table, .. } | Condition::Listed(table) | Condition::Set(table)) = condition;
        out.append(&[0x4c, 0x8d, 0x1d]); // lea table(%rip), %r11
        displacement(out, Target::Original(ElfAddress(table)));
        match condition {
            Condition::Size { argument, times, .. } => {
                out.append(&[0x49, 0x89, 0xc2 | ARGUMENTS[argument] << 3]); // mov %argument, %r10
                if let Some(times) = times {
                    out.append(&[0x4c, 0x0f, 0xaf, 0xd0 | ARGUMENTS[times]]); // imul %times, %r10
                }
                out.append(&[0x49, 0x83, 0xca, 1]); // or $1, %r10
                out.append(&[0x4d, 0x0f, 0xbd, 0xd2]); // bsr %r10, %r10
                out.append(&[0x43, 0x80, 0x3c, 0x13, 0, 0x0f, IF_NOT_EQUAL]); // cmpb $0, (%r11, %r10)
            }
            Condition::Listed(_) => {
                out.append(&[0x44, 0x69, 0xd7]); // imul $factor, %edi, %r10d
                out.append(&HASH_FACTOR.to_le_bytes());
                out.append(&[0x41, 0xc1, 0xea, 32 - HASH_BITS]); // shr $bits, %r10d
                out.append(&[0x4b, 0x39, 0x3c, 0xd3, 0x0f, IF_EQUAL]); // cmp %rdi, (%r11, %r10, 8)
            }
            Condition::Set(_) => out.append(&[0x41, 0x80, 0x3b, 0, 0x0f, IF_NOT_EQUAL]), // cmpb $0, (%r11)
        }
        displacement(out, Target::Label(label));
    }

    fn keep(&self, out: &mut Assembler, register: u8, below: u8) {
        below_stack(out, 0x89, register, below);
    }

    fn restore(&self, out: &mut Assembler, register: u8, below: u8) {
        below_stack(out, 0x8b, register, below);
    }

    fn stop(&self, out: &mut Assembler) {
        out.append(&[0xbf, 0xff, 0xff, 0xff, 0xff, 0xb8]); // mov $-1, %edi; mov $call, %eax
        out.append(&STOP_CALL.to_le_bytes());
        out.append(&[0x0f, 0x05]);
    }

    fn go_back(&self, out: &mut Assembler) {
        out.append(&[0xff, 0x64, 0x24, RETURN_BELOW.wrapping_neg()]);
    }

    fn pushes(&self, bytes: &[u8]) -> Option<u8> {
        let (decoded, _) = decode(ElfAddress(0), bytes);
        match decoded.mnemonic() {
            Mnemonic::Push => Some(8),
            Mnemonic::Test | Mnemonic::Cmp | Mnemonic::Endbr64 | Mnemonic::Nop => Some(0),
            _ => (decoded.flow_control() == FlowControl::ConditionalBranch).then_some(0),
        }
    }
}
