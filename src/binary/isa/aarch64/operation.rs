//! The operation of an A64 instruction, from its text.

use super::operands::{Parsed, Register, is, starts};
use crate::binary::isa::operation::{Access, Kind, Lanes, Linear, Operation};

const FLAGS: u128 = 1 << Operation::FLAGS;
const MEMORY: u128 = 1 << Operation::MEMORY;

/// The starts of mnemonics, of which the first that matches counts.
const FLOAT: [(&str, Kind); 9] = [
    ("fmov", Kind::Copy),
    ("fadd fsub fabd fcadd", Kind::FloatAdd),
    ("fmul fnmul", Kind::FloatMultiply),
    ("fmax fmin", Kind::FloatExtreme),
    ("fm fnm fcmla bfdot bfm frecps frsqrts", Kind::Fma),
    ("fdiv", Kind::FloatDivide),
    ("fsqrt", Kind::SquareRoot),
    ("fcvt scvtf ucvtf bfcvt", Kind::Convert),
    ("f", Kind::FloatOther),
];
const SHUFFLES: &str = "dup ins umov smov zip uzp trn ext tbl tbx rev xtn sqxt uqxt sxtl uxtl sshll ushll sunpk uunpk \
                        splice compact last clast";
const MULTIPLIES: &str = "mul madd msub mneg mla mls mad msb smul umul smadd umadd smsub umsub smla umla smls umls \
                          sqdm sqrdm sdot udot usdot sudot smmla ummla usmmla";
/// They read the register that they write.
const ACCUMULATORS: &str = "fmla fmls fnmla fnmls fcmla bfdot bfm fmmla mla mls smla umla smls umls sdot udot usdot \
                            sudot smmla ummla usmmla movk bfi bfxil bsl bit bif inc dec ssra usra sadalp uadalp saba \
                            uaba sli sri tbx";
const ATOMIC: &str = "ldx ldax stx stlx cas swp ldadd stadd ldset ldclr ldeor";
const SPECIAL: &str = ".inst ldar stlr dmb dsb isb yield wfe svc mrs msr dc";

pub fn operation(parsed: &Parsed) -> Option<Operation> {
    let (name, registers) = (parsed.mnemonic, &parsed.registers[..]);
    if starts(name, "nop prf bti hint pac aut") {
        return Some(Operation { kind: Kind::Idle, ..Operation::default() });
    }
    let mut operation = widths(registers);
    if starts(name, ATOMIC) || starts(name, SPECIAL) || parsed.uses_tiles() {
        let (writes, atomic) = (registers.first().map_or(0, Register::bit), starts(name, ATOMIC));
        return Some(Operation { writes, atomic, ..Operation::default() });
    }
    if starts(name, "ld st") {
        let traffic = super::work::traffic(parsed)?;
        let size = traffic.loaded.max(traffic.stored);
        let access = Access { bytes: size, loads: name.starts_with("ld"), ..parsed.access.unwrap_or_default() };
        return Some(transfer(Access { stores: !access.loads, ..access }, registers, operation));
    }

    let compares = is(name, "cmp cmn tst ccmp ccmn fcmp fcmpe fccmp fccmpe ptest cbz cbnz tbz tbnz br ret");
    let (written, read) = registers.split_at(usize::from(!compares).min(registers.len()));
    let destructive = is(name, "fmad fmsb fnmad fnmsb mad msb") || (name == "mov" && parsed.merges());
    let accumulates = starts(name, ACCUMULATORS) || destructive || written.iter().any(|first| first.is_lane);
    operation.writes = written.iter().map(Register::bit).sum();
    operation.reads =
        read.iter().fold(if accumulates { operation.writes } else { 0 }, |all, register| all | register.bit());
    if is(name, "adds subs ands bics negs adcs sbcs")
        || starts(name, "while")
        || (compares && name.contains(['m', 's']))
    {
        operation.writes |= FLAGS;
    }
    if starts(name, "b. csel cset csinc csinv csneg cinc cinv cneg fcsel ccm fccm adc sbc") {
        operation.reads |= FLAGS;
    }
    operation.kind = kind(name, registers, operation.lanes);
    operation.ordered = name == "fadda";
    let is_reversed = name.ends_with("subr") || name.ends_with("divr");
    let key_is_first = operation.kind == Kind::Fma && starts(name, ACCUMULATORS) || is_reversed;
    operation.key_operand =
        (if key_is_first { registers.first() } else { registers.last() }).and_then(|register| register.slot);
    operation.negates_key = starts(name, "fsub sub fabd") || operation.kind == Kind::Fma && name.starts_with("fnm");
    // A gather's addresses are formed lane by lane.
    let forms_lanes = operation.scalable && registers.iter().all(|register| !register.is_predicate());
    if operation.lanes == Lanes::None || forms_lanes || operation.kind == Kind::Copy && !accumulates {
        operation.result = written.first().and_then(|to| to.slot).zip(sum(parsed));
    }
    if operation.kind == Kind::Copy && operation.lanes == Lanes::Many {
        operation.lanes = Lanes::Either;
    }
    Some(operation)
}

fn widths(registers: &[Register]) -> Operation {
    let vectors = || registers.iter().filter(|register| register.is_vector());
    let Some(widest) = vectors().max_by_key(|register| (register.bytes, register.element)) else {
        let bytes = registers.first().map_or(0, |register| register.bytes);
        return Operation { element: bytes, bytes, ..Operation::default() };
    };
    let scalable = widest.letter == 'z';
    let lanes = if widest.bytes > widest.element { Lanes::Many } else { Lanes::One };
    Operation {
        lanes,
        element: widest.element,
        bytes: widest.bytes,
        scalable,
        fixed_width: !scalable,
        ..Operation::default()
    }
}

fn kind(name: &str, registers: &[Register], lanes: Lanes) -> Kind {
    if registers.first().is_some_and(|first| first.is_predicate()) && lanes == Lanes::None {
        return Kind::Idle;
    }
    let float = FLOAT.iter().find(|(list, _)| starts(name, list)).map(|(_, kind)| *kind);
    let has = |element| registers.iter().any(|register| register.is_vector() && register.element == element);
    let mixes = registers.iter().any(|register| register.is_lane || !register.is_vector() && !register.is_predicate());
    match (float, lanes) {
        _ if is(name, "fcvt fcvtl fcvtl2 fcvtlt fcvtn fcvtn2 fcvtnt") && has(4) && has(8) => Kind::ChangePrecision,
        (Some(kind), _) => kind,
        _ if is(name, "sdiv udiv sdivr udivr") => Kind::IntegerDivide,
        (_, Lanes::None) if name == "mov" => Kind::Copy,
        (_, Lanes::None) if starts(name, MULTIPLIES) => Kind::IntegerMultiply,
        (_, Lanes::None) => Kind::Integer,
        _ if starts(name, SHUFFLES) || (name == "mov" && mixes) => Kind::Shuffle,
        _ if is(name, "mov movi mvni movprfx") => Kind::Copy,
        _ if starts(name, MULTIPLIES) => Kind::VectorMultiply,
        _ => Kind::VectorLogic,
    }
}

fn transfer(mut access: Access, registers: &[Register], mut operation: Operation) -> Operation {
    let data: Vec<&Register> = registers
        .iter()
        .enumerate()
        .filter(|(at, register)| *at == 0 || !register.is_predicate())
        .map(|(_, register)| register)
        .collect();
    let all = data.iter().fold(0, |all, register| all | register.bit());
    let first = data.first().and_then(|register| register.slot);
    access.second = data.get(1).filter(|_| data.len() == 2).and_then(|register| register.slot);
    let merges = data.iter().any(|register| register.is_lane);
    if access.loads {
        (operation.reads, operation.writes) = (MEMORY | if merges { all } else { 0 }, all);
        operation.result = first.filter(|_| !merges).map(|to| (to, Linear::of(Operation::MEMORY, 1)));
    } else {
        (operation.reads, operation.writes) = (all, MEMORY);
        operation.result = Some((Operation::MEMORY, first.map_or(Linear::default(), |from| Linear::of(from, 1))));
    }
    match data.first().map(|register| register.letter) {
        Some('q') => (operation.lanes, operation.element) = (Lanes::Many, 0),
        // One double, or two singles.
        Some('d') => operation.lanes = Lanes::Either,
        Some('w' | 'x') => [operation.element, operation.bytes] = [access.bytes / data.len() as u32; 2],
        _ => {}
    }
    Operation { kind: Kind::Copy, access: Some(access), ..operation }
}

/// The value of the first operand.
fn sum(parsed: &Parsed) -> Option<Linear> {
    let Parsed { mnemonic: name, ref operands, sve_bytes, .. } = *parsed;
    let value = |index: usize| operands.get(index)?.value();
    let number = |index: usize| value(index).filter(|value| value.slots() == 0).map(|value| value.constant);
    let scaled = |index, factor| Some(Linear::default().plus(value(index)?, factor));
    let vectors = |index| Some(Linear::constant(number(index)? * i64::from(sve_bytes)));
    let lanes =
        || Some(Linear::constant(i64::from(sve_bytes >> "bhwd".find(name.get(3..)?)?) * parsed.vectors_counted()?));
    match name {
        "mov" | "fmov" | "movprfx" | "sxtw" | "uxtw" => value(1),
        "add" | "adds" => Some(value(1)?.plus(value(2)?, 1)),
        "sub" | "subs" => Some(value(1)?.plus(value(2)?, -1)),
        // Compilers add so to a counter whose low bits they know to be 0.
        "orr" => Some(value(1)?.plus(Linear::constant(number(2).filter(|bits| (1..256).contains(bits))?), 1)),
        "neg" => scaled(1, -1),
        "lsl" | "sbfiz" | "ubfiz" => scaled(1, 1 << (number(2)? & 63)),
        "addvl" => Some(value(1)?.plus(vectors(2)?, 1)),
        "rdvl" => vectors(1),
        "cntb" | "cnth" | "cntw" | "cntd" => lanes(),
        "incb" | "inch" | "incw" | "incd" => Some(value(0)?.plus(lanes()?, 1)),
        "decb" | "dech" | "decw" | "decd" => Some(value(0)?.plus(lanes()?, -1)),
        _ => None,
    }
}
