//! The effect of an x86-64 instruction.

use std::cell::RefCell;

use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic as M, OpAccess,
    OpKind, Register as R,
};

use super::memo::Memo;
use crate::binary::ElfAddress;
use crate::binary::isa::effect::{
    Effect, Location, Register, Role, STACK_POINTER, Sum, Usage, Value, Width, Work, mask,
};

pub const FRAME_POINTER: Register = 5;
const RAX: Register = 0;

pub fn effect(address: ElfAddress, bytes: &[u8]) -> Effect {
    thread_local!(static FACTORY: RefCell<InstructionInfoFactory> = RefCell::new(InstructionInfoFactory::new()));
    FACTORY.with_borrow_mut(|factory| describe(factory, &super::decoder(address, bytes).decode()))
}

#[inline]
pub fn usage(bytes: &[u8]) -> Usage {
    thread_local!(static KNOWN: RefCell<Memo<Usage>> = RefCell::new(Memo::new()));
    KNOWN.with_borrow_mut(|known| {
        known.recall(ElfAddress(0), bytes, |factory, decoded| describe(factory, decoded).into())
    })
}

fn describe(factory: &mut InstructionInfoFactory, decoded: &Instruction) -> Effect {
    let in_memory = |operand| decoded.op_kind(operand) == OpKind::Memory;
    let mut effect = Effect { sets_flags: decoded.rflags_modified() != 0, role: role(decoded), ..Effect::default() };
    if matches!(decoded.mnemonic(), M::Nop | M::INVALID) {
        return effect;
    }
    if (0..decoded.op_count()).any(in_memory) && decoded.mnemonic() != M::Lea {
        effect.addresses = memory(decoded).registers();
        effect.on_stack = effect.addresses == mask([STACK_POINTER]);
    }
    match decoded.flow_control() {
        FlowControl::Next => {}
        FlowControl::Call | FlowControl::IndirectCall => {
            return Effect { writes: mask([RAX]), sets_flags: true, ..effect };
        }
        _ => return effect,
    }

    let is_vector = |register: R| register.is_vector_register() || register.is_mm() || register.is_tmm();
    if registers(decoded).any(is_vector) {
        // Most of a numerical library comes this way, and needs no look at implied operands.
        effect.stores = in_memory(0);
        effect.loads = (1..decoded.op_count()).any(in_memory);
        effect.writes = mask(number(decoded.op0_register()));
        effect.reads = mask(registers(decoded).filter_map(number)) & !effect.writes;
        effect.work = vector_work(decoded, &effect);
        return effect;
    }

    let reads = |access| !matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::NoMemAccess);
    let writes = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
    let info = factory.info_options(decoded, InstructionInfoOptions::NONE);
    for used in info.used_registers() {
        let bit = mask(number(used.register()));
        effect.reads |= if reads(used.access()) { bit & !effect.addresses } else { 0 };
        effect.writes |= if writes(used.access()) { bit } else { 0 };
    }
    for used in info.used_memory() {
        effect.loads |= reads(used.access());
        effect.stores |= writes(used.access());
    }
    effect.on_stack |= decoded.is_stack_instruction();
    effect.assigns[0] = assignment(decoded);
    effect.work = integer_work(decoded, &effect);
    effect
}

pub(super) fn registers(decoded: &Instruction) -> impl Iterator<Item = R> {
    (0..decoded.op_count()).map(|operand| decoded.op_register(operand)).filter(|&register| register != R::None)
}

pub(super) fn number(register: R) -> Option<Register> {
    match register.full_register() {
        R::RSP => Some(STACK_POINTER),
        full => full.is_gpr64().then(|| full.number() as Register),
    }
}

fn memory(decoded: &Instruction) -> Sum {
    Sum {
        base: number(decoded.memory_base()),
        index: number(decoded.memory_index()),
        shift: decoded.memory_index_scale().trailing_zeros() as u8,
        index_width: None,
        offset: decoded.memory_displacement64(),
    }
}

fn place(decoded: &Instruction, operand: u32) -> Option<Location> {
    match decoded.op_kind(operand) {
        OpKind::Register => number(decoded.op_register(operand)).map(Location::Register),
        OpKind::Memory => Some(Location::Memory(memory(decoded))),
        _ => None,
    }
}

fn size(decoded: &Instruction, operand: u32) -> u8 {
    let in_memory = decoded.op_kind(operand) == OpKind::Memory;
    (if in_memory { decoded.memory_size().size() } else { decoded.op_register(operand).size() }) as u8
}

/// The second operand's value, at the first operand's width.
fn immediate(decoded: &Instruction) -> Option<u64> {
    let value = decoded.try_immediate(1).ok()?;
    Some(value & u64::MAX.checked_shr(64u32.checked_sub(8 * u32::from(size(decoded, 0)))?)?)
}

fn role(decoded: &Instruction) -> Role {
    let branch = |above, or_equal| Some(Role::BranchIf { above, or_equal });
    let role = match decoded.mnemonic() {
        M::Pause | M::Tpause | M::Umwait => Some(Role::Pause),
        M::Nop if decoded.len() == 1 => Some(Role::Nop),
        M::Pop | M::Leave => Some(Role::Epilogue),
        M::Add | M::Lea if decoded.op0_register() == R::RSP => Some(Role::Epilogue),
        M::Cmp | M::Sub => place(decoded, 0).zip(immediate(decoded)).map(|(place, value)| Role::Compare(place, value)),
        M::Jmp | M::Call => place(decoded, 0).map(|place| Role::JumpTo(Value::Copy(place, Width::FULL))),
        _ if decoded.is_jcc_short_or_near() => match decoded.condition_code() {
            ConditionCode::a => branch(true, false),
            ConditionCode::ae => branch(true, true),
            ConditionCode::b => branch(false, false),
            ConditionCode::be => branch(false, true),
            _ => None,
        },
        _ => None,
    };
    role.unwrap_or_default()
}

fn assignment(decoded: &Instruction) -> Option<(Location, Value)> {
    if decoded.mnemonic() == M::Cdqe {
        return Some((Location::Register(RAX), Value::Copy(Location::Register(RAX), Width { bytes: 4, signed: true })));
    }
    let copy = |signed| Some(Value::Copy(place(decoded, 1)?, Width { bytes: size(decoded, 1), signed }));
    let own = number(decoded.op0_register());
    let value = match (decoded.mnemonic(), immediate(decoded)) {
        (M::Mov, Some(value)) => Value::Sum(Sum::constant(value)),
        (M::Mov | M::Movzx, None) => copy(false)?,
        (M::Movsx | M::Movsxd, _) => copy(true)?,
        (M::Lea, _) => Value::Sum(memory(decoded)),
        (M::Add, Some(value)) => Value::Sum(Sum::offset_from(own?, value)),
        (M::Add, None) => Value::Sum(Sum { base: Some(own?), ..Sum::shifted(number(decoded.op1_register())?, 0) }),
        (M::Shl, Some(shift)) => Value::Sum(Sum::shifted(own?, shift as u8 & 63)),
        (M::And, Some(value)) => Value::AtMost(value),
        _ => return None,
    };
    Some((place(decoded, 0)?, value))
}

fn integer_work(decoded: &Instruction, effect: &Effect) -> Work {
    let touches_memory = effect.loads || effect.stores;
    match decoded.mnemonic() {
        M::Fxch => Work::None,
        M::Fld | M::Fst | M::Fstp | M::Fild | M::Fist | M::Fistp => Work::Scalar,
        _ if registers(decoded).any(R::is_st) => Work::Scalar,
        _ if registers(decoded).any(R::is_k) => Work::None,
        _ if effect.writes == 0 && !touches_memory => Work::None,
        M::Mov if !touches_memory => Work::None,
        M::Imul | M::Mul | M::Mulx | M::Div | M::Idiv | M::Rol | M::Ror | M::Rorx | M::Crc32 => Work::Integer,
        M::Xor if effect.reads != 0 => Work::Integer,
        _ => Work::Step,
    }
}

pub(super) fn vector_work(decoded: &Instruction, effect: &Effect) -> Work {
    let touches_memory = effect.loads || effect.stores;
    let is_wide = registers(decoded).any(|register| register.is_ymm() || register.is_zmm());
    let any_width = if is_wide { Work::Vector } else { Work::AnyWidth };
    let same_sources = decoded.op_count() > 1
        && decoded.op_register(decoded.op_count() - 1) == decoded.op_register(decoded.op_count() - 2);
    #[rustfmt::skip]
    let work = match decoded.mnemonic() {
        M::Movaps | M::Movapd | M::Movups | M::Movupd | M::Movdqa | M::Movdqu | M::Vmovaps | M::Vmovapd | M::Vmovups
        | M::Vmovupd | M::Vmovdqa | M::Vmovdqu | M::Vmovdqa32 | M::Vmovdqa64 | M::Vmovdqu8 | M::Vmovdqu16
        | M::Vmovdqu32 | M::Vmovdqu64 => match (touches_memory, effect.on_stack) {
            (false, _) => Work::None,
            (true, true) => any_width,
            (true, false) => Work::Vector,
        },
        M::Movss | M::Movsd | M::Vmovss | M::Vmovsd if !touches_memory => Work::None,
        M::Movq | M::Vmovq if touches_memory => Work::AnyWidth,
        M::Xorps | M::Xorpd | M::Pxor | M::Vxorps | M::Vxorpd | M::Vpxor | M::Vpxord | M::Vpxorq => {
            if same_sources { Work::None } else { any_width }
        }
        M::Andps | M::Andpd | M::Andnps | M::Andnpd | M::Orps | M::Orpd | M::Vandps | M::Vandpd | M::Vandnps
        | M::Vandnpd | M::Vorps | M::Vorpd | M::Blendvps | M::Blendvpd | M::Vblendvps | M::Vblendvpd | M::Vpternlogd
        | M::Vpternlogq => any_width,
        // These read one element from memory, or one at a time, and fill every lane.
        M::Vbroadcastss | M::Vpbroadcastb | M::Vpbroadcastw | M::Vpbroadcastd | M::Vpbroadcastq | M::Movddup
        | M::Vmovddup => Work::Vector,
        _ if is_wide || decoded.is_vsib() || decoded.is_broadcast() => Work::Vector,
        // The size is that of the form with a memory operand, also where this one has a register in its place.
        _ if !decoded.memory_size().is_packed() && (1..=8).contains(&decoded.memory_size().size()) => Work::Scalar,
        _ => Work::Vector,
    };
    work
}
