//! The operation of an x86-64 instruction. A vector instruction's mnemonic names its kind and its element.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::OnceLock;

use iced_x86::{
    EncodingKind, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic as M, OpAccess, OpKind,
    Register as R,
};

use super::effect::{number, registers, vector_work};
use super::memo::Memo;
use crate::binary::ElfAddress;
use crate::binary::isa::operation::{Access, Kind, Lanes, Linear, Operation, Slot};
use crate::binary::isa::{Effect, Work};

const X87_BYTES: u32 = 10;

pub fn operation(address: ElfAddress, bytes: &[u8]) -> Rc<Operation> {
    thread_local!(static KNOWN: RefCell<Memo<Rc<Operation>>> = RefCell::new(Memo::new()));
    KNOWN.with_borrow_mut(|known| known.recall(address, bytes, |factory, decoded| Rc::new(describe(factory, decoded))))
}

fn describe(factory: &mut InstructionInfoFactory, decoded: &Instruction) -> Operation {
    let Named { kind: named, element, addend, negates_key } = by_name(decoded.mnemonic());
    if named == Kind::Idle || decoded.is_stack_instruction() {
        return Operation { kind: Kind::Idle, ..Operation::default() };
    }
    let mut operation = operands(factory, decoded);
    operation.atomic = decoded.has_lock_prefix() || decoded.mnemonic() == M::Xchg && operation.access.is_some();
    if decoded.has_lock_prefix() || decoded.is_string_instruction() || named == Kind::Special {
        return operation;
    }
    if registers(decoded).any(R::is_vector_register) {
        (operation.kind, operation.element, operation.negates_key) = (named, element, negates_key);
        describe_vector(decoded, &mut operation);
        operation.key_operand = operand(decoded, addend.unwrap_or(decoded.op_count() - 1));
    } else if registers(decoded).any(R::is_k) {
        operation.kind = Kind::Idle;
    } else if element == X87_BYTES {
        operation = Operation { kind: named, lanes: Lanes::One, element, bytes: element, ..operation };
    } else {
        describe_integer(decoded, &mut operation);
    }
    operation
}

fn slot(register: R) -> Option<Slot> {
    match register {
        _ if register.is_vector_register() => Some(Operation::VECTORS + register.number() as Slot),
        _ if register.is_k() => Some(Operation::PREDICATES + register.number() as Slot),
        _ => number(register),
    }
}

fn operand(decoded: &Instruction, index: u32) -> Option<Slot> {
    match decoded.op_kind(index) {
        OpKind::Memory => Some(Operation::MEMORY),
        OpKind::Register => slot(decoded.op_register(index)),
        _ => None,
    }
}

fn bit(slot: Option<Slot>) -> u128 {
    slot.map_or(0, |slot| 1 << slot)
}

fn address(decoded: &Instruction) -> Linear {
    let term = |register, factor| slot(register).map_or((0, 0), |slot| (slot, factor));
    let terms = [term(decoded.memory_base(), 1), term(decoded.memory_index(), decoded.memory_index_scale().into())];
    Linear { terms, constant: decoded.memory_displacement64() as i64 }
}

/// What it reads and writes, and nothing else.
fn operands(factory: &mut InstructionInfoFactory, decoded: &Instruction) -> Operation {
    let reads = |access| !matches!(access, OpAccess::None | OpAccess::Write | OpAccess::NoMemAccess);
    let writes = |access| {
        matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
    };
    let info = factory.info_options(decoded, InstructionInfoOptions::NO_MEMORY_USAGE);
    let (mut operation, mut named) = (Operation::default(), 0);
    for index in 0..decoded.op_count() {
        let (own, access) = (bit(operand(decoded, index)), info.op_access(index));
        named |= if reads(access) { own } else { 0 };
        if decoded.op_kind(index) == OpKind::Memory && (reads(access) || writes(access)) {
            let (loads, stores) = (reads(access) && access != OpAccess::CondWrite, writes(access));
            let (address, bytes, gathers) = (address(decoded), decoded.memory_size().size() as u32, decoded.is_vsib());
            operation.access = Some(Access { address, bytes, loads, stores, gathers, ..Access::default() });
            operation.writes |= if stores { own } else { 0 };
        }
    }
    for used in info.used_registers() {
        operation.reads |= if reads(used.access()) { bit(slot(used.register())) } else { 0 };
        operation.writes |= if writes(used.access()) { bit(slot(used.register())) } else { 0 };
    }
    operation.reads = operation.reads & !operation.access.map_or(0, |access| access.address.slots()) | named;
    operation.reads |= u128::from(decoded.rflags_read() != 0) << Operation::FLAGS;
    operation.writes |= u128::from(decoded.rflags_modified() != 0) << Operation::FLAGS;
    operation
}

fn describe_vector(decoded: &Instruction, operation: &mut Operation) {
    let on_stack = decoded.memory_base() == R::RSP && decoded.memory_index() == R::None;
    let effect = Effect { loads: operation.access.is_some(), on_stack, ..Effect::default() };
    let widest = registers(decoded).filter(|register| register.is_vector_register()).map(R::size).max();
    let widest = widest.unwrap_or_default() as u32;
    let in_memory = decoded.memory_size().size() as u32;
    (operation.lanes, operation.bytes) = match vector_work(decoded, &effect) {
        Work::Vector => (Lanes::Many, widest),
        Work::Scalar => (Lanes::One, if operation.element > 0 { operation.element } else { in_memory }),
        Work::AnyWidth => (Lanes::Either, if in_memory > 0 { in_memory } else { widest }),
        _ => {
            operation.kind = Kind::Copy;
            (Lanes::Either, widest)
        }
    };
    operation.fixed_width = decoded.encoding() == EncodingKind::Legacy;
    let is_broadcast = operation.access.is_some() && decoded.op_count() == 2 && operation.kind == Kind::Shuffle;
    if is_broadcast && operation.reads & operation.writes == 0 {
        operation.kind = Kind::Copy;
    }
    if let Some(access) = operation.access.as_mut().filter(|access| access.gathers) {
        operation.element = access.bytes;
        access.bytes = widest;
        operation.reads &= !operation.writes;
    }
    // These keep the upper lanes of a register, which no scalar code uses.
    let merges = matches!(operation.kind, Kind::Convert | Kind::ChangePrecision | Kind::SquareRoot);
    if merges && operation.lanes == Lanes::One {
        operation.reads = bit(operand(decoded, decoded.op_count() - 1));
    }
    if operation.kind == Kind::Copy && operation.reads.count_ones() == 1 {
        operation.result = operand(decoded, 0).map(|to| (to, Linear::of(operation.reads.trailing_zeros() as Slot, 1)));
    } else if decoded.op_mask() == R::None {
        operation.result = operand(decoded, 0).zip(lane_sum(decoded));
    }
}

/// The value of each lane, for what forms the addresses of a gather.
fn lane_sum(decoded: &Instruction) -> Option<Linear> {
    let last = decoded.op_count().checked_sub(1)?;
    let value = |index, factor| Some(Linear::of(operand(decoded, index)?, factor));
    match decoded.mnemonic() {
        M::Vpbroadcastd | M::Vpbroadcastq | M::Vpmovsxdq | M::Vpmovzxdq => value(1, 1),
        // As for a scalar counter, an `or` adds.
        M::Vpaddd | M::Vpaddq | M::Vpor | M::Vpord | M::Vporq => Some(value(1, 1)?.plus(value(2, 1)?, 1)),
        M::Vpslld | M::Vpsllq => value(1, 1 << (decoded.try_immediate(last).ok()? & 63)),
        _ => None,
    }
}

fn describe_integer(decoded: &Instruction, operation: &mut Operation) {
    let immediate = |index| decoded.try_immediate(index).ok().map(|value| value as i64);
    // The decoder does not extend the sign of a 32-bit operation's immediate.
    let signed = |index| match decoded.op_kind(index) {
        OpKind::Immediate32 => immediate(index).map(|value| i64::from(value as i32)),
        _ => immediate(index),
    };
    let value = |index| signed(index).map(Linear::constant).or_else(|| Some(Linear::of(operand(decoded, index)?, 1)));
    let scaled = |index, factor| Some(Linear::default().plus(value(index)?, factor));
    let last = decoded.op_count().saturating_sub(1);
    let sum = || match decoded.mnemonic() {
        M::Mov | M::Movzx | M::Movsx | M::Movsxd => value(1),
        M::Lea => Some(address(decoded)),
        M::Add => Some(value(0)?.plus(value(1)?, 1)),
        M::Sub => Some(value(0)?.plus(value(1)?, -1)),
        // Compilers add so to a counter whose low bits they know to be 0.
        M::Or => Some(value(0)?.plus(Linear::constant(signed(1).filter(|bits| (1..256).contains(bits))?), 1)),
        M::Inc => Some(value(0)?.plus(Linear::constant(1), 1)),
        M::Dec => Some(value(0)?.plus(Linear::constant(1), -1)),
        M::Neg => scaled(0, -1),
        M::Shl | M::Sal => scaled(0, 1 << (signed(1)? & 63)),
        M::Imul if last == 2 => scaled(1, signed(2)?),
        M::Xor if operation.reads == 0 => Some(Linear::default()),
        _ => None,
    };
    operation.result = match decoded.mnemonic() {
        M::Cdqe => Some((0, Linear::of(0, 1))),
        _ => operand(decoded, 0).zip(sum()),
    };
    operation.kind = match decoded.mnemonic() {
        M::Mov | M::Movzx | M::Movsx | M::Movsxd => Kind::Copy,
        M::Imul | M::Mul | M::Mulx => Kind::IntegerMultiply,
        M::Div | M::Idiv => Kind::IntegerDivide,
        _ => Kind::Integer,
    };
    operation.element = operation.access.map_or(decoded.op0_register().size() as u32, |access| access.bytes);
    operation.bytes = operation.element;
    operation.key_operand = operand(decoded, last);
}

/// What a mnemonic says, were it that of a vector or x87 instruction.
#[derive(Clone, Copy, Default)]
struct Named {
    kind: Kind,
    element: u32,
    /// Which operand a fused multiply-add adds to.
    addend: Option<u32>,
    negates_key: bool,
}

fn by_name(mnemonic: M) -> Named {
    static KNOWN: OnceLock<Vec<Named>> = OnceLock::new();
    let classify_all = || M::values().map(|mnemonic| classify(&format!("{mnemonic:?}").to_lowercase())).collect();
    KNOWN.get_or_init(classify_all)[mnemonic as usize]
}

fn classify(mnemonic: &str) -> Named {
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let starts = |list: &str| list.split(' ').any(|start| name.starts_with(start));
    let has = |list: &str| list.split(' ').any(|part| name.contains(part));
    let float = match name.get(name.len().saturating_sub(2)..) {
        _ if name.starts_with('p') && !name.starts_with("perm") => None,
        Some("ph" | "sh") => Some(2),
        Some("ps" | "ss") => Some(4),
        Some("pd" | "sd") => Some(8),
        _ => None,
    };
    let of_size = |kind, element| Named { kind, element, ..Named::default() };
    let is_x87 = mnemonic.starts_with('f');
    let kind = match name {
        _ if starts("nop reservednop prefetch endbr zeroupper fxch") => Kind::Idle,
        _ if starts("invalid pause syscall cpuid rdtsc rdrand xchg ldmxcsr tile tdp") || has("fence") => Kind::Special,
        _ if is_x87 && starts("fld fst") => Kind::Copy,
        _ if is_x87 && starts("fadd fsub") => Kind::FloatAdd,
        _ if is_x87 && starts("fmul") => Kind::FloatMultiply,
        _ if is_x87 && starts("fdiv") => Kind::FloatDivide,
        "fsqrt" => Kind::SquareRoot,
        _ if is_x87 => Kind::FloatOther,
        "cvtss2sd" | "cvtsd2ss" | "cvtps2pd" | "cvtpd2ps" => return of_size(Kind::ChangePrecision, 8),
        _ if starts("cvt") => return of_size(Kind::Convert, if has("pd sd") { 8 } else { 4 }),
        _ if has("shuf perm unpck insert extract pinsr pextr pack align broadcast dup compress expand") => {
            Kind::Shuffle
        }
        _ if starts("movh movl pmov movmsk") => Kind::Shuffle,
        _ if starts("mov lddqu") || has("gather scatter maskmov") => Kind::Copy,
        _ if starts("pmul pmadd pdp psad") => Kind::VectorMultiply,
        _ if float.is_none() || starts("and or xor blend test") => Kind::VectorLogic,
        _ if starts("add sub hadd hsub") => Kind::FloatAdd,
        _ if starts("mul") => Kind::FloatMultiply,
        _ if starts("fm fnm dp") => Kind::Fma,
        _ if starts("div") => Kind::FloatDivide,
        _ if starts("sqrt") => Kind::SquareRoot,
        _ if starts("min max") => Kind::FloatExtreme,
        _ => Kind::FloatOther,
    };
    let integer = name.chars().last().and_then(|letter| "bwdq".find(letter)).filter(|_| !starts("pand"));
    let element = match kind {
        _ if is_x87 => X87_BYTES,
        // Compilers move and mask any type with the instructions for singles.
        Kind::Copy | Kind::VectorLogic if name.ends_with("ps") => 0,
        _ => float.or(integer.filter(|_| name.starts_with('p')).map(|log| 1 << log)).unwrap_or(0),
    };
    let addend = ["231 dpbf16", "132", "213"].into_iter().position(has).map(|index| index as u32);
    Named { kind, element, addend, negates_key: has("sub") }
}
