//! AArch64. No register is free, so the address of a thread's counters is kept in the second word of its thread
//! control block, which neither glibc nor musl uses. There is no red zone, so the stack can hold saved registers.

use std::ops::Range;

use super::Refusal;
use super::assembler::{Assembler, Field, Label, Step, Target};
use super::isa::{Exclusive, Facts, HOLDS_DATA, IMMOVABLE, Isa, MAKES_SYSTEM_CALLS, Slot};
use crate::binary::{Control, ElfAddress, Instruction};

pub struct Aarch64;

pub const BASE: u8 = 16;
pub const VALUE: u8 = 17;
const LINK: u32 = 30;
const B: u32 = 0x1400_0000;
const ADRP: u32 = 0x9000_0000;
pub const ADD: u32 = 0x9100_0000;
pub const LDR: u32 = 0xf940_0000;
pub const STR: u32 = 0xf900_0000;
const SVC: u32 = 0xd400_0001;
const JUMP_FIELD: Field = Field::Words(0, 26);

pub fn word_of(bytes: &[u8]) -> u32 {
    bytes.first_chunk().map_or(0, |&chunk| u32::from_le_bytes(chunk))
}

fn signed(word: u32, low: u8, width: u8) -> i64 {
    i64::from((word << (32 - low - width)).cast_signed() >> (32 - width))
}

/// The lowest bit and the width of a direct branch's distance.
fn distance_field(word: u32) -> Option<(u8, u8)> {
    match word >> 24 {
        0x14..=0x17 | 0x94..=0x97 => Some((0, 26)),
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Some((5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Some((5, 14)),
        0x74 | 0x75 | 0xf4 | 0xf5 => Some((5, 9)),
        _ => None,
    }
}

/// What `adr` or `adrp` gives, and whether it is `adrp`.
fn formed(address: ElfAddress, word: u32) -> Option<(ElfAddress, bool)> {
    let (offset, is_page) = (signed(word, 5, 19) * 4 + i64::from(word >> 29 & 3), word >> 31 == 1);
    let (base, scale) = if is_page { (address.0 & !0xfff, 4096) } else { (address.0, 1) };
    (word & 0x1f00_0000 == 0x1000_0000).then(|| (ElfAddress(base.wrapping_add_signed(offset * scale)), is_page))
}

pub fn emit(out: &mut Assembler, step: Step, word: u32) {
    out.emit(step, &word.to_le_bytes());
}

pub fn with_immediate(opcode: u32, register: u8, base: u8, immediate: u32) -> u32 {
    opcode | immediate << 10 | u32::from(base) << 5 | u32::from(register)
}

/// The first half of an original instruction: puts an address in a register.
fn form(out: &mut Assembler, register: u32, address: ElfAddress, is_page: bool) {
    out.append(&(ADRP | register).to_le_bytes());
    out.refer(4, Field::Page, Target::Original(address));
    if !is_page {
        emit(out, out.restart(0), ADD | register << 5 | register);
        out.refer(4, Field::WithinPage, Target::Original(address));
    }
}

/// Points [`BASE`] near a slot, and returns how many slots are left to go.
pub fn locate(out: &mut Assembler, slot: Slot) -> u32 {
    // mrs x16, tpidr_el0; ldr x16, [x16, 8]
    emit(out, Step::Locate, 0xd53b_d040 | u32::from(BASE));
    emit(out, Step::Locate, with_immediate(LDR, BASE, BASE, 1));
    let mut rest = slot;
    while rest > 0xfff {
        let pages = (rest / 512).min(0xfff);
        emit(out, Step::Locate, with_immediate(ADD | 1 << 22, BASE, BASE, pages));
        rest -= pages * 512;
    }
    rest
}

pub fn with_scratch(out: &mut Assembler, between: impl FnOnce(&mut Assembler)) {
    // stp x16, x17, [sp, -16]!; ldp x16, x17, [sp], 16
    emit(out, Step::Push(BASE, VALUE), 0xa9bf_47f0);
    between(out);
    emit(out, Step::Pop(BASE, VALUE), 0xa8c1_47f0);
}

impl Isa for Aarch64 {
    fn facts(&self, address: ElfAddress, bytes: &[u8]) -> Result<Facts, Refusal> {
        let word = word_of(bytes);
        let is = |mask: u32, pattern: u32| word & mask == pattern;
        // pacm, paciasppc, pacibsppc and their returns and checks sign with the instruction's own address.
        let signs_with_address = word == 0xd503_24ff || is(0xffff_8000, 0xdac1_8000) || word >> 24 == 0x55;
        // Whatever changes the thread pointer hides the counters.
        let moves_thread_pointer = is(0xffff_ffe0, 0xd51b_d040);
        if is(0xffe0_001f, SVC) {
            return Err(MAKES_SYSTEM_CALLS);
        } else if bytes.len() != 4 || is(0x3b00_0000, 0x1800_0000) {
            return Err(HOLDS_DATA);
        } else if signs_with_address || moves_thread_pointer {
            return Err(IMMOVABLE);
        }
        // Any field that could name a register is taken to, and casp and ld64b use the following ones too.
        let named = [0, 5, 10, 16].into_iter().fold(0u32, |all, low| all | 1 << (word >> low & 31));
        let is_ordered = is(0x3f00_0000, 0x0800_0000);
        let is_exclusive = is_ordered && !is(1 << 23, 1 << 23) && !is(0x8020_0000, 0x0020_0000);
        let kind = if is(1 << 22, 0) { Exclusive::Store } else { Exclusive::Load };
        Ok(Facts {
            registers: if is_ordered || is(0xffe0_8c00, 0xf820_8000) { u32::MAX } else { named },
            refers: formed(address, word).filter(|&(_, is_page)| !is_page),
            exclusive: is_exclusive.then_some(kind),
            // bti, paciasp, pacibsp
            guards: is(0xffff_ff3f, 0xd503_241f) || is(0xffff_ffbf, 0xd503_233f),
            padding: word == 0xd503_201f || word == 0,
            ..Facts::default()
        })
    }

    fn counting_flags(&self) -> u32 {
        0
    }

    fn comparing_flags(&self) -> u32 {
        0
    }

    fn lendable(&self) -> &'static [u8] {
        // Not x7, which a tracer cannot set at the end of a system call.
        &[28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 15, 14, 13, 12, 11, 10, 9, 8, 6, 5, 4, 3]
    }

    fn reach(&self) -> u64 {
        1 << 27
    }

    fn long_jumps(&self, address: u64, bytes: &[u8], starts: Range<usize>) -> Vec<(u64, u64)> {
        let jump = |start: usize| {
            let (word, here) = (word_of(&bytes[start..]), address + start as u64);
            let (low, width) = distance_field(word)?;
            Some((here, here.wrapping_add_signed(signed(word, low, width) * 4)))
        };
        starts.step_by(4).filter_map(jump).collect()
    }

    fn moved(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8]) {
        match formed(instruction.address, word_of(bytes)) {
            Some((address, is_page)) if word_of(bytes) & 31 != 31 => form(out, word_of(bytes) & 31, address, is_page),
            _ => out.append(bytes),
        }
    }

    fn branch(&self, out: &mut Assembler, bytes: &[u8], label: Label, span: usize) {
        let (low, width) = distance_field(word_of(bytes)).unwrap_or((5, 19));
        out.append(bytes);
        if out.distance_back(label).map_or(span, |back| back as usize) < 2 << width {
            return out.refer(4, Field::Words(low, width), Target::Label(label));
        }
        let (taken, past) = (out.label(), out.label());
        out.refer(4, Field::Words(low, width), Target::Label(taken));
        self.jump(out, Target::Label(past));
        out.bind(taken);
        self.jump(out, Target::Label(label));
        out.bind(past);
    }

    fn jump(&self, out: &mut Assembler, target: Target) {
        emit(out, Step::Jump(target), B);
        out.refer(4, JUMP_FIELD, target);
    }

    fn call(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8]) -> Result<(), Refusal> {
        let word = word_of(bytes);
        form(out, LINK, instruction.end(), false);
        match instruction.control {
            Control::Call(Some(callee)) => {
                emit(out, out.restart(0), B);
                out.refer(4, JUMP_FIELD, Target::Original(callee));
            }
            _ if word >> 5 & 31 == LINK || word & 31 == LINK => return Err(IMMOVABLE),
            // blr becomes br, and blraa becomes braa.
            _ => emit(out, out.restart(0), word & !(1 << 21)),
        }
        Ok(())
    }

    fn count(&self, out: &mut Assembler, slot: Slot, _keep_flags: bool) {
        with_scratch(out, |out| {
            let rest = locate(out, slot);
            emit(out, Step::Load(VALUE, slot), with_immediate(LDR, VALUE, BASE, rest));
            self.bump(out, VALUE);
            emit(out, Step::Store(VALUE, slot), with_immediate(STR, VALUE, BASE, rest));
        });
    }

    fn bump(&self, out: &mut Assembler, register: u8) {
        emit(out, Step::Bump(register), with_immediate(ADD, register, register, 1));
    }

    fn exchange(&self, out: &mut Assembler, register: u8, to: Slot, from: Slot) {
        with_scratch(out, |out| {
            let rest = locate(out, to);
            emit(out, Step::Store(register, to), with_immediate(STR, register, BASE, rest));
            let rest = if to.max(from) <= 0xfff { from } else { locate(out, from) };
            emit(out, Step::Load(register, from), with_immediate(LDR, register, BASE, rest));
        });
    }

    fn trap(&self) -> &'static [u8] {
        // brk 0
        &[0, 0, 0x20, 0xd4]
    }

    fn guard(&self) -> &'static [u8] {
        // bti jc
        &[0xdf, 0x24, 0x03, 0xd5]
    }

    fn jump_length(&self) -> usize {
        4
    }

    fn jump_between(&self, from: u64, to: u64) -> Option<Vec<u8>> {
        let mut jump = B.to_le_bytes().to_vec();
        JUMP_FIELD.fill(&mut jump, from, to)?;
        Some(jump)
    }

    fn short_jump(&self) -> Option<[u8; 2]> {
        None
    }

    fn system_call(&self) -> &'static [u8] {
        const { &SVC.to_le_bytes() }
    }

    fn stop_and_return(&self) -> Vec<u8> {
        let words: [u32; 10] = [
            0xa9be_07e0, // stp x0, x1, [sp, -32]!
            0xf900_0be8, // str x8, [sp, 16]
            0xd280_1648, // mov x8, gettid
            SVC,
            0xd280_0261, // mov x1, SIGSTOP
            0xd280_1048, // mov x8, tkill
            SVC,
            0xf940_0be8, // ldr x8, [sp, 16]
            0xa8c2_07e0, // ldp x0, x1, [sp], 32
            0xd65f_03c0, // ret
        ];
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}
