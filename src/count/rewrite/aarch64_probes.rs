//! The probes of AArch64. They borrow x14 to x17, which wait on the stack meanwhile.

use super::aarch64::{ADD, Aarch64, BASE, LDR, STR, VALUE, emit, locate, with_immediate, with_scratch, word_of};
use super::assembler::{Assembler, Field, Label, Step, Target};
use super::isa::{CURSOR, Isa, MINUS_END};
use super::probes::{ProbeId, ProbeIsa, Probed, Touch};
use crate::binary::{Instruction, Linear, Operation};

const PLACE: u8 = 15;
const SUB: u32 = 0xd100_0000;
const ADD_EXTENDED: u32 = 0x8b20_0000;
/// Of `add` with an extended register: all 64 bits.
const UXTX: u32 = 3;
/// What the borrowed registers take of the stack.
const PUSHED_BYTES: i64 = 32;

/// An instruction that a stopped thread can do without.
fn plain(out: &mut Assembler, word: u32) {
    emit(out, Step::Locate, word);
}

fn with_more_scratch(out: &mut Assembler, between: impl FnOnce(&mut Assembler)) {
    with_scratch(out, |out| {
        // stp x14, x15, [sp, -16]!; ldp x14, x15, [sp], 16
        emit(out, Step::Push(14, PLACE), 0xa9bf_3fee);
        between(out);
        emit(out, Step::Pop(14, PLACE), 0xa8c1_3fee);
    });
}

fn pop(out: &mut Assembler) {
    emit(out, Step::Pop(BASE, VALUE), 0xa8c1_47f0);
}

/// Appends [`VALUE`] to the trace.
fn write_record(out: &mut Assembler, id: ProbeId) {
    // movk x17, id, lsl 48
    plain(out, 0xf2e0_0000 | u32::from(id) << 5 | u32::from(VALUE));
    locate(out, CURSOR);
    plain(out, with_immediate(LDR, PLACE, BASE, CURSOR));
    // str x17, [x15], 8
    plain(out, 0xf800_8400 | u32::from(PLACE) << 5 | u32::from(VALUE));
    plain(out, with_immediate(STR, PLACE, BASE, CURSOR));
}

/// The address and the access of an atomic or ordered instruction, of which its operation says nothing.
fn atomic(word: u32) -> Option<(Linear, Touch)> {
    let (is_update, is_ordered) = (word & 0x3f20_0c00 == 0x3820_0000, word & 0x3f80_0000 == 0x0880_0000);
    let is_ldapr = word & 0x3fff_fc00 == 0x38bf_c000;
    let (swaps, loads) = (word >> 21 & 1 == 1 && !is_ldapr, word >> 22 & 1 == 1 || is_ldapr);
    let touch = Touch { bytes: 1 << (word >> 30), loads: swaps || loads, stores: swaps || !loads };
    let address = Linear { terms: [((word >> 5 & 31) as u8, 1), (0, 0)], constant: 0 };
    (is_update || is_ordered).then_some((address, touch))
}

fn access(word: u32, operation: &Operation) -> Option<(Linear, Touch)> {
    let usual = operation
        .access
        .map(|access| (access.address, Touch { bytes: access.bytes, loads: access.loads, stores: access.stores }));
    atomic(word).or(usual)
}

impl ProbeIsa for Aarch64 {
    fn probed(&self, bytes: &[u8], operation: &Operation) -> Probed {
        let Some((address, touch)) = access(word_of(bytes), operation) else { return Probed::Nothing };
        let is_general = address.used().all(|(slot, factor)| slot < Operation::VECTORS && (1..=16).contains(&factor));
        match () {
            () if address.slots() == 1 << Operation::STACK_POINTER => Probed::Nothing,
            () if is_general && address.terms[0].1 == 1 && touch.bytes > 0 => Probed::Access(touch, 1),
            () => Probed::Untraceable,
        }
    }

    fn record(&self, out: &mut Assembler, _: &Instruction, bytes: &[u8], operation: &Operation, id: ProbeId) {
        let word = word_of(bytes);
        let Some((Linear { terms: [(base, _), (index, factor)], constant }, _)) = access(word, operation) else {
            return;
        };
        with_more_scratch(out, |out| {
            if factor == 0 {
                plain(out, with_immediate(ADD, VALUE, base, 0));
            } else {
                let extends = if word & 0x3b20_0c00 == 0x3820_0800 { word >> 13 & 7 } else { UXTX };
                let operand = u32::from(index) << 6 | extends << 3 | factor.trailing_zeros();
                plain(out, with_immediate(ADD_EXTENDED, VALUE, base, operand));
            }
            let constant = constant + if base == Operation::STACK_POINTER { PUSHED_BYTES } else { 0 };
            let (opcode, size) = (if constant < 0 { SUB } else { ADD }, constant.unsigned_abs() as u32);
            for (shifted, part) in [(0, size & 0xfff), (1 << 22, size >> 12 & 0xfff)] {
                if part != 0 {
                    plain(out, with_immediate(opcode | shifted, VALUE, VALUE, part));
                }
            }
            write_record(out, id);
        });
    }

    fn mark(&self, out: &mut Assembler, id: ProbeId) {
        with_more_scratch(out, |out| write_record(out, id));
    }

    fn check_room(&self, out: &mut Assembler, counting: Label) {
        let has_room = out.label();
        with_scratch(out, |out| {
            locate(out, CURSOR);
            plain(out, with_immediate(LDR, VALUE, BASE, CURSOR));
            plain(out, with_immediate(LDR, BASE, BASE, MINUS_END));
            plain(out, with_immediate(ADD_EXTENDED, VALUE, VALUE, u32::from(BASE) << 6 | UXTX << 3));
            // tbnz x17, 63: their sum is negative until the cursor has reached the end.
            plain(out, 0xb7f8_0000 | u32::from(VALUE));
            out.refer(4, Field::Words(5, 14), Target::Label(has_room));
            locate(out, MINUS_END);
            // Register 31 is zero here.
            plain(out, with_immediate(STR, 31, BASE, MINUS_END));
            pop(out);
            self.jump(out, Target::Label(counting));
            out.bind(has_room);
        });
    }

    fn dispatch(&self, out: &mut Assembler, _keep_flags: bool, counting: Label, tracing: Label) {
        let is_tracing = out.label();
        with_scratch(out, |out| {
            locate(out, MINUS_END);
            plain(out, with_immediate(LDR, VALUE, BASE, MINUS_END));
            // cbnz x17
            plain(out, 0xb500_0000 | u32::from(VALUE));
            out.refer(4, Field::Words(5, 19), Target::Label(is_tracing));
            pop(out);
            self.jump(out, Target::Label(counting));
            out.bind(is_tracing);
        });
        self.jump(out, Target::Label(tracing));
    }
}

#[test]
fn an_ordered_load_is_no_store() {
    // ldapr, ldar, stlr, ldadd, cas
    let touches = [0x38bf_c020, 0xc8df_fc20, 0xc89f_fc20, 0xf820_0041, 0xc8a0_7c41].map(atomic);
    let kinds = touches.map(|found| found.map(|(_, touch)| (touch.loads, touch.stores)));
    assert_eq!(kinds, [(true, false), (true, false), (false, true), (true, true), (true, true)].map(Some));
}
