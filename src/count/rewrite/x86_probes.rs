//! The probes of x86-64. They borrow `rcx`, which `jrcxz` tests without flags, and `r11`.

use iced_x86::{Instruction as Decoded, Register};

use super::assembler::{Assembler, Label, Step, Target};
use super::isa::{CURSOR, INDICES, Isa, MINUS_END, SCRATCH, SECOND_SCRATCH, Slot};
use super::probes::{ProbeId, ProbeIsa, Probed, Touch};
use super::x86::{R11, X86, decode, displacement, load, on_slot, store};
use crate::binary::{ElfAddress, Instruction, Operation};

const RCX: u8 = 1;
const LEA: u8 = 0x8d;
const JRCXZ: u8 = 0xe3;
/// Of a load from a slot and a long jump.
const LOAD_AND_JUMP_BYTES: u8 = 9 + 5;

/// An operation on a slot that a stopped thread can do without.
fn on_trace_slot(out: &mut Assembler, opcode: u8, register: u8, slot: Slot) {
    on_slot(out, Step::Locate, opcode, register, slot);
}

fn with_scratch(out: &mut Assembler, between: impl FnOnce(&mut Assembler)) {
    store(out, R11, SCRATCH);
    store(out, RCX, SECOND_SCRATCH);
    between(out);
    load(out, RCX, SECOND_SCRATCH);
    load(out, R11, SCRATCH);
}

/// Appends `r11` to the trace.
fn write_record(out: &mut Assembler, id: ProbeId) {
    on_trace_slot(out, 0x8b, RCX, CURSOR);
    // mov %r11, (%rcx); movw $id, 6(%rcx); lea 8(%rcx), %rcx
    out.append(&[0x4c, 0x89, 0x19, 0x66, 0xc7, 0x41, 6]);
    out.append(&id.to_le_bytes());
    out.append(&[0x48, LEA, 0x49, 8]);
    on_trace_slot(out, 0x89, RCX, CURSOR);
}

fn number(register: Register) -> Option<u8> {
    register.is_gpr64().then(|| register.number() as u8)
}

/// Puts the operand's address into `r11`, with this index register in place of its own.
fn form_address(out: &mut Assembler, decoded: &Decoded, index: Option<u8>) {
    let (base, scale) = (number(decoded.memory_base()), decoded.memory_index_scale().ilog2() as u8);
    if decoded.is_ip_rel_memory_operand() {
        out.append(&[0x4c, LEA, 0x1d]);
        return displacement(out, Target::Original(ElfAddress(decoded.ip_rel_memory_address())));
    }
    // An index of 4 means none, and so does a base of 5 in the mode without one.
    let (mode, base, index) = (if base.is_some() { 0x9c } else { 0x1c }, base.unwrap_or(5), index.unwrap_or(4));
    out.append(&[0x4c | (index >> 3) << 1 | base >> 3, LEA, mode, scale << 6 | (index & 7) << 3 | base & 7]);
    out.append(&decoded.memory_displacement32().to_le_bytes());
    if decoded.segment_prefix() == Register::FS {
        // mov %fs:0, %rcx; lea (%r11,%rcx), %r11
        out.append(&[0x64, 0x48, 0x8b, 0x0c, 0x25, 0, 0, 0, 0, 0x4d, LEA, 0x1c, 0x0b]);
    }
}

/// Of a gather or scatter: the bytes of an index, and the lanes.
fn index_lanes(decoded: &Decoded) -> (u32, u32) {
    let index_bytes = if decoded.is_vsib64() { 8 } else { 4 };
    let data = (0..decoded.op_count()).map(|operand| decoded.op_register(operand));
    let data_bytes = data.filter(|register| register.is_vector_register()).map(Register::size).max().unwrap_or(0);
    let elements = data_bytes.checked_div(decoded.memory_size().size()).unwrap_or(0) as u32;
    (index_bytes, elements.min(decoded.memory_index().size() as u32 / index_bytes))
}

/// vmovdqu %index, %gs:INDICES
fn store_indices(out: &mut Assembler, index: Register) {
    let (number, length) = (index.number() as u8, (index.size() / 16).ilog2() as u8);
    let not_bit = |bit: u8| !number >> bit & 1;
    match (length, number) {
        (0..=1, 0..=15) => out.append(&[0x65, 0xc5, not_bit(3) << 7 | 0x7a | length << 2]),
        _ => out.append(&[0x65, 0x62, not_bit(3) << 7 | 0x61 | not_bit(4) << 4, 0x7e, length << 5 | 8]),
    }
    out.append(&[0x7f, (number & 7) << 3 | 4, 0x25]);
    out.append(&(INDICES * 8).to_le_bytes());
}

impl ProbeIsa for X86 {
    fn probed(&self, bytes: &[u8], operation: &Operation) -> Probed {
        let (decoded, _) = decode(ElfAddress(0), bytes);
        let (base, index) = (decoded.memory_base(), decoded.memory_index());
        if decoded.is_string_instruction() {
            return Probed::Untraceable;
        }
        let Some(access) = operation.access.filter(|_| base != Register::RSP || index != Register::None) else {
            return Probed::Nothing;
        };
        let is_short = [base, index].iter().any(|register| register.is_gpr() && !register.is_gpr64());
        let is_far = base == Register::None && i32::try_from(decoded.memory_displacement64().cast_signed()).is_err();
        let touch = Touch { bytes: decoded.memory_size().size() as u32, loads: access.loads, stores: access.stores };
        match () {
            () if is_short || is_far || touch.bytes == 0 => Probed::Untraceable,
            () if decoded.is_vsib() => Probed::Access(touch, index_lanes(&decoded).1),
            () => Probed::Access(touch, 1),
        }
    }

    fn record(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8], _: &Operation, id: ProbeId) {
        let (decoded, _) = decode(instruction.address, bytes);
        if !decoded.is_vsib() {
            return with_scratch(out, |out| {
                form_address(out, &decoded, number(decoded.memory_index()));
                write_record(out, id);
            });
        }
        store_indices(out, decoded.memory_index());
        let (index_bytes, lanes) = index_lanes(&decoded);
        let index = if decoded.memory_base() == Register::RCX { R11 } else { RCX };
        for lane in 0..lanes {
            with_scratch(out, |out| {
                // mov or movslq
                let opcode = if index_bytes == 8 { 0x8b } else { 0x63 };
                out.append(&[0x65, 0x48 | (index >> 3) << 2, opcode, (index & 7) << 3 | 4, 0x25]);
                out.append(&(INDICES * 8 + lane * index_bytes).to_le_bytes());
                form_address(out, &decoded, Some(index));
                write_record(out, id + lane as ProbeId);
            });
        }
    }

    fn mark(&self, out: &mut Assembler, id: ProbeId) {
        with_scratch(out, |out| write_record(out, id));
    }

    fn check_room(&self, out: &mut Assembler, counting: Label) {
        let past = out.label();
        store(out, R11, SCRATCH);
        store(out, RCX, SECOND_SCRATCH);
        on_trace_slot(out, 0x8b, RCX, CURSOR);
        on_trace_slot(out, 0x8b, R11, MINUS_END);
        // The top byte of their sum is 0 once the cursor has reached the end: lea (%rcx,%r11), %rcx; bswap; movzbl
        out.append(&[0x4a, LEA, 0x0c, 0x19, 0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9]);
        load(out, R11, SCRATCH);
        out.append(&[JRCXZ, LOAD_AND_JUMP_BYTES]);
        load(out, RCX, SECOND_SCRATCH);
        self.jump(out, Target::Label(past));
        on_trace_slot(out, 0x89, RCX, MINUS_END);
        load(out, RCX, SECOND_SCRATCH);
        self.jump(out, Target::Label(counting));
        out.bind(past);
    }

    fn dispatch(&self, out: &mut Assembler, keep_flags: bool, counting: Label, tracing: Label) {
        if keep_flags {
            store(out, RCX, SECOND_SCRATCH);
            on_trace_slot(out, 0x8b, RCX, MINUS_END);
            out.append(&[JRCXZ, LOAD_AND_JUMP_BYTES]);
            for copy in [tracing, counting] {
                load(out, RCX, SECOND_SCRATCH);
                self.jump(out, Target::Label(copy));
            }
        } else {
            // cmpq $0, %gs:MINUS_END; je
            on_trace_slot(out, 0x83, 7, MINUS_END);
            out.append(&[0, 0x0f, 0x84]);
            displacement(out, Target::Label(counting));
            self.jump(out, Target::Label(tracing));
        }
    }
}
