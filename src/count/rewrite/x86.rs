//! x86-64. A thread's counters are at its GS base, which Linux programs leave unused. No counter touches the stack,
//! so the red zone is safe.

use std::ops::Range;

use iced_x86::{
    ConditionCode, ConstantOffsets, Decoder, DecoderOptions, InstructionInfoFactory, Mnemonic, OpKind, Register,
    RflagsBits,
};

use super::Refusal;
use super::assembler::{Assembler, Field, Label, Step, Target};
use super::isa::{Facts, IMMOVABLE, Isa, JUMPS_INTO_INSTRUCTION, MAKES_SYSTEM_CALLS, SCRATCH, Slot};
use crate::binary::{Control, ElfAddress, Instruction};

pub struct X86;

pub const R11: u8 = 11;
const JUMP: u8 = 0xe9;
const SHORT_JUMP: u8 = 0xeb;
const CALL: u8 = 0xe8;

pub fn decode(address: ElfAddress, bytes: &[u8]) -> (iced_x86::Instruction, ConstantOffsets) {
    let mut decoder = Decoder::with_ip(64, bytes, address.0, DecoderOptions::NONE);
    let decoded = decoder.decode();
    (decoded, decoder.get_constant_offsets(&decoded))
}

/// A 64-bit operation on `%gs:slot`, with a register or an opcode's extension.
pub fn on_slot(out: &mut Assembler, step: Step, opcode: u8, register: u8, slot: Slot) {
    out.emit(step, &[0x65, 0x48 | (register >> 3) << 2, opcode, (register & 7) << 3 | 4, 0x25]);
    out.append(&(slot * 8).to_le_bytes());
}

pub fn load(out: &mut Assembler, register: u8, slot: Slot) {
    on_slot(out, Step::Load(register, slot), 0x8b, register, slot);
}

pub fn store(out: &mut Assembler, register: u8, slot: Slot) {
    on_slot(out, Step::Store(register, slot), 0x89, register, slot);
}

pub fn displacement(out: &mut Assembler, target: Target) {
    out.append(&[0; 4]);
    out.refer(4, Field::Displacement(0), target);
}

/// Keeps the operand of the instruction that was just emitted where it was, if it is relative to the instruction.
fn keep_operand(out: &mut Assembler, decoded: &iced_x86::Instruction, constants: &ConstantOffsets) {
    if decoded.is_ip_rel_memory_operand() {
        let back = decoded.len() - constants.displacement_offset();
        let target = Target::Original(ElfAddress(decoded.ip_rel_memory_address()));
        out.refer(back, Field::Displacement(back as u8 - 4), target);
    }
}

/// The jump that goes where an indirect call does, once the return address has been pushed.
fn as_jump(decoded: &iced_x86::Instruction, bytes: &[u8]) -> Option<Vec<u8>> {
    // No prefix has the opcode's value.
    let operand = bytes.iter().position(|&byte| byte == 0xff)? + 1;
    let mut jump = bytes.to_vec();
    jump[operand] = jump[operand] & 0xc7 | 4 << 3;
    if decoded.memory_base() == Register::RSP {
        let offset = i32::try_from(decoded.memory_displacement64().cast_signed()).ok().filter(|&offset| offset >= 0)?;
        jump[operand] = jump[operand] & 0x3f | 0x80;
        jump.truncate(operand + 2);
        jump.extend(offset.checked_add(8)?.to_le_bytes());
    }
    Some(jump)
}

impl Isa for X86 {
    fn facts(&self, address: ElfAddress, bytes: &[u8]) -> Result<Facts, Refusal> {
        let (decoded, _) = decode(address, bytes);
        match decoded.mnemonic() {
            // It was whole when the function was decoded, and a jump past its prefix has cut it.
            Mnemonic::INVALID => return Err(JUMPS_INTO_INSTRUCTION),
            Mnemonic::Syscall | Mnemonic::Sysenter | Mnemonic::Int => return Err(MAKES_SYSTEM_CALLS),
            Mnemonic::Xbegin | Mnemonic::Wrgsbase | Mnemonic::Rdgsbase | Mnemonic::Iretq | Mnemonic::Retf => {
                return Err(IMMOVABLE);
            }
            _ if decoded.is_call_far_indirect() || decoded.is_jmp_far_indirect() => return Err(IMMOVABLE),
            _ if decoded.memory_base() == Register::EIP => return Err(IMMOVABLE),
            _ if decoded.segment_prefix() == Register::GS => return Err("it uses the GS register"),
            _ => {}
        }
        let mut factory = InstructionInfoFactory::new();
        let used = factory.info(&decoded).used_registers().iter().map(|used| used.register().full_register());
        // A shift by zero and a repetition of none leave the flags as they were.
        let by_count = (0..decoded.op_count()).any(|operand| {
            decoded.op_kind(operand) == OpKind::Register && decoded.op_register(operand) == Register::CL
        });
        let may_keep_flags = by_count || decoded.is_string_instruction();
        let operand = ElfAddress(decoded.ip_rel_memory_address());
        Ok(Facts {
            registers: used.filter(|register| register.is_gpr64()).fold(0, |all, used| all | 1 << used.number()),
            reads_flags: decoded.rflags_read(),
            kills_flags: if may_keep_flags { 0 } else { decoded.rflags_modified() },
            refers: decoded.is_ip_rel_memory_operand().then_some((operand, decoded.mnemonic() != Mnemonic::Lea)),
            padding: matches!(decoded.mnemonic(), Mnemonic::Nop | Mnemonic::Int3),
            ..Facts::default()
        })
    }

    fn counting_flags(&self) -> u32 {
        // `inc` spares the carry flag.
        RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::PF
    }

    fn comparing_flags(&self) -> u32 {
        self.counting_flags() | RflagsBits::CF
    }

    fn lendable(&self) -> &'static [u8] {
        // Without rsp, and without r12, which takes a longer encoding.
        &[15, 14, 11, 10, 9, 8, 3, 13, 5, 7, 6, 2, 1, 0]
    }

    fn reach(&self) -> u64 {
        1 << 31
    }

    fn long_jumps(&self, address: u64, bytes: &[u8], starts: Range<usize>) -> Vec<(u64, u64)> {
        let jump = |start: usize| {
            let end = match bytes[start..] {
                [CALL | JUMP, ..] => start + 5,
                [0x0f, 0x80..=0x8f, ..] => start + 6,
                _ => return None,
            };
            let distance = i32::from_le_bytes(*bytes.get(..end)?.last_chunk()?);
            Some((address + start as u64, (address + end as u64).wrapping_add_signed(distance.into())))
        };
        starts.filter_map(jump).collect()
    }

    fn moved(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8]) {
        let (decoded, constants) = decode(instruction.address, bytes);
        out.append(bytes);
        keep_operand(out, &decoded, &constants);
    }

    fn branch(&self, out: &mut Assembler, bytes: &[u8], label: Label, _span: usize) {
        let (decoded, _) = decode(ElfAddress(0), bytes);
        if !decoded.is_jcc_short_or_near() {
            // `loop` and `jrcxz` have only a short form, which here skips the jump that stands for falling through.
            let past = out.label();
            out.append(&bytes[..bytes.len() - 1]);
            out.append(&[2]);
            out.emit(Step::Jump(Target::Label(past)), &[SHORT_JUMP, 5]);
            out.emit(Step::Jump(Target::Label(label)), &[JUMP]);
            displacement(out, Target::Label(label));
            return out.bind(past);
        }
        let condition = decoded.condition_code() as u8 - ConditionCode::o as u8;
        match out.distance_back(label).filter(|&back| back <= 126) {
            Some(back) => out.append(&[0x70 | condition, (back as u8 + 2).wrapping_neg()]),
            None => {
                out.append(&[0x0f, 0x80 | condition]);
                displacement(out, Target::Label(label));
            }
        }
    }

    fn jump(&self, out: &mut Assembler, target: Target) {
        out.emit(Step::Jump(target), &[JUMP]);
        displacement(out, target);
    }

    fn call(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8]) -> Result<(), Refusal> {
        // A real call, whose return address is then replaced. With only a push, the CPU's own stack of return
        // addresses would be one short, and it would mispredict the return of every caller too.
        out.append(&[CALL, 8, 0, 0, 0]);
        out.append(&[0; 8]);
        out.refer(8, Field::Absolute, Target::Original(instruction.end()));
        // lea 8(%rsp), %rsp; push -19(%rip)
        out.emit(out.restart(8), &[0x48, 0x8d, 0x64, 0x24, 8]);
        out.emit(out.restart(0), &[0xff, 0x35, 0xed, 0xff, 0xff, 0xff]);
        if let Control::Call(Some(callee)) = instruction.control {
            out.emit(out.restart(8), &[JUMP]);
            displacement(out, Target::Original(callee));
        } else {
            let (decoded, constants) = decode(instruction.address, bytes);
            out.emit(out.restart(8), &as_jump(&decoded, bytes).ok_or(IMMOVABLE)?);
            keep_operand(out, &decoded, &constants);
        }
        Ok(())
    }

    fn count(&self, out: &mut Assembler, slot: Slot, keep_flags: bool) {
        if keep_flags {
            self.exchange(out, R11, SCRATCH, slot);
            self.bump(out, R11);
            self.exchange(out, R11, slot, SCRATCH);
        } else {
            on_slot(out, Step::Increment(slot), 0xff, 0, slot);
        }
    }

    fn bump(&self, out: &mut Assembler, register: u8) {
        // lea 1(%register), %register
        let (high, low) = (register >> 3, register & 7);
        out.emit(Step::Bump(register), &[0x48 | high << 2 | high, 0x8d, 0x40 | low << 3 | low, 1]);
    }

    fn exchange(&self, out: &mut Assembler, register: u8, to: Slot, from: Slot) {
        store(out, register, to);
        load(out, register, from);
    }

    fn trap(&self) -> &'static [u8] {
        &[0xcc]
    }

    fn guard(&self) -> &'static [u8] {
        &[]
    }

    fn jump_length(&self) -> usize {
        5
    }

    fn jump_between(&self, from: u64, to: u64) -> Option<Vec<u8>> {
        let mut jump = vec![JUMP, 0, 0, 0, 0];
        Field::Displacement(0).fill(&mut jump[1..], from + 1, to)?;
        Some(jump)
    }

    fn short_jump(&self) -> Option<[u8; 2]> {
        Some([SHORT_JUMP, JUMP])
    }

    fn system_call(&self) -> &'static [u8] {
        &[0x0f, 0x05]
    }

    fn stop_and_return(&self) -> Vec<u8> {
        let instructions: [&[u8]; 6] = [
            &[0x50, 0x51, 0x56, 0x57, 0x41, 0x53], // push rax, rcx, rsi, rdi, r11
            &[0xb8, 186, 0, 0, 0, 0x0f, 0x05],     // gettid()
            &[0x89, 0xc7, 0xbe, 19, 0, 0, 0],      // mov %eax, %edi; mov $SIGSTOP, %esi
            &[0xb8, 200, 0, 0, 0, 0x0f, 0x05],     // tkill()
            &[0x41, 0x5b, 0x5f, 0x5e, 0x59, 0x58], // pop
            &[0xc3],
        ];
        instructions.concat()
    }
}
