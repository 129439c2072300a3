//! The work of an A64 instruction: the mnemonic names the operation, and each register its lanes.

use super::operands::{Parsed, Register, element_bytes, is, starts};
use crate::binary::isa::work::{Arithmetic, InstructionWork, Precision, Traffic};

/// Which lanes a family's operations are counted by.
#[derive(Clone, Copy)]
enum Per {
    Result(u32),
    /// Of the second register, which has more lanes than the result or fewer.
    Source(u32),
    /// Of the last register, less so many: a sum of n lanes takes n - 1 additions.
    Summed(u32),
}

/// Mnemonics, less the `2`, `b` or `t` that picks a half of a widened operand.
const FLOAT: [(&str, Per); 8] = [
    ("fadd fsub fsubr fmul fmulx fnmul fdiv fdivr fsqrt fabd faddp fcadd ftsmul", Per::Result(1)),
    ("fmla fmls fnmla fnmls fmad fmsb fnmad fnmsb fmadd fmsub fnmadd fnmsub fcmla", Per::Result(2)),
    ("frecps frsqrts ftmad fmlal fmlsl bfmlal", Per::Result(2)),
    ("bfdot", Per::Source(2)),
    ("fmmla", Per::Result(4)),
    ("bfmmla", Per::Result(8)),
    ("faddv", Per::Summed(1)),
    ("fadda", Per::Summed(0)),
];

const INTEGER: [(&str, Per); 6] = [
    (
        "add sub subr addp mul smulh umulh smull umull sqdmulh sqrdmulh sqdmull sqadd uqadd sqsub uqsub sqsubr uqsubr \
         suqadd usqadd shadd uhadd srhadd urhadd shsub uhsub shsubr uhsubr saddl uaddl ssubl usubl saddw uaddw ssubw \
         usubw saddlp uaddlp sabd uabd sabdl uabdl ssra usra srsra ursra cadd sqcadd adcl sbcl inch incw incd dech \
         decw decd",
        Per::Result(1),
    ),
    (
        "mla mls mad msb smlal umlal smlsl umlsl sqdmlal sqdmlsl sqrdmlah sqrdmlsh cmla sqrdcmlah saba uaba sabal \
         uabal sadalp uadalp",
        Per::Result(2),
    ),
    ("addhn raddhn subhn rsubhn", Per::Source(1)),
    ("sdot udot usdot sudot cdot", Per::Source(2)),
    ("smmla ummla usmmla", Per::Result(16)),
    ("addv saddv uaddv saddlv uaddlv", Per::Summed(1)),
];

/// What follows the `ld` or `st`.
const ATOMIC: &str = "add clr eor set smax smin umax umin";
const PAIRS: &str = "ldp ldpsw ldnp ldxp ldaxp stp stnp stxp stlxp casp caspa caspl caspal";
/// Memory tags, and 64-byte transfers to devices.
const UNKNOWN_TRAFFIC: &str = "ldg ldgm stg stgm stgp stzg stzgm st2g stz2g ld64b st64b st64bv st64bv0";

/// `None` for what the disassembler does not know, and for SME, whose vectors have another length than was recorded.
pub fn work(parsed: &Parsed) -> Option<InstructionWork> {
    if matches!(parsed.mnemonic, ".inst" | "smstart") || parsed.uses_tiles() {
        return None;
    }
    Some(InstructionWork {
        arithmetic: Some(arithmetic(parsed.mnemonic, &parsed.registers).unwrap_or(Arithmetic::None)),
        traffic: traffic(parsed),
        masked: is_predicated(&parsed.registers),
    })
}

fn is_predicated(registers: &[Register]) -> bool {
    registers.iter().skip(1).any(Register::is_predicate)
}

fn family(table: &[(&str, Per)], name: &str) -> Option<Per> {
    let mut stems = ["", "2", "b", "t", "bt", "tb"].into_iter().filter_map(|half| name.strip_suffix(half));
    stems.find_map(|stem| table.iter().find(|(list, _)| is(stem, list)).map(|(_, per)| *per))
}

fn arithmetic(name: &str, registers: &[Register]) -> Option<Arithmetic> {
    let last = registers.last()?;
    let vector = registers.iter().any(|register| register.lanes() > 1);
    let count = |per| match per {
        Per::Result(each) => Some(each * registers.first()?.lanes()),
        Per::Source(each) => Some(each * registers.get(1)?.lanes()),
        Per::Summed(less) => last.lanes().checked_sub(less),
    };
    if name.starts_with('f') || name.starts_with("bf") {
        // With an immediate, the last register of an SVE instruction is still a vector.
        let precision = match last.element {
            2 => Precision::Half,
            4 => Precision::Single,
            _ => Precision::Double,
        };
        return Some(Arithmetic::Float { flops: count(family(&FLOAT, name)?)?, precision, vector });
    }
    if !vector {
        return None;
    }
    count(family(&INTEGER, name)?).map(Arithmetic::IntegerVector)
}

pub fn traffic(parsed: &Parsed) -> Option<Traffic> {
    let (name, registers) = (parsed.mnemonic, &parsed.registers);
    if parsed.accesses_block() || is(name, UNKNOWN_TRAFFIC) {
        return None;
    }
    let (loads, stores) = (name.starts_with("ld"), name.starts_with("st"));
    let swaps = name.starts_with("cas") || name.starts_with("swp");
    if !(loads || stores || swaps) {
        return Some(Traffic::default());
    }
    let both = swaps || starts(&name[2..], ATOMIC);
    let bytes = match parsed.starts_with_list() {
        true => list_bytes(name, &registers[..registers.len() - usize::from(is_predicated(registers))])?,
        false => single_bytes(name, registers.last()?, parsed.sve_bytes) * if is(name, PAIRS) { 2 } else { 1 },
    };
    Some(Traffic { loaded: if loads || both { bytes } else { 0 }, stored: if stores || both { bytes } else { 0 } })
}

fn single_bytes(name: &str, register: &Register, sve_bytes: u32) -> u32 {
    match name.as_bytes() {
        b"ldrab" => 8,
        [.., b'b'] => 1,
        [.., b'h'] => 2,
        [.., b's', b'w'] => 4,
        // A predicate has a bit for each byte of a vector.
        _ if register.is_predicate() => sve_bytes / 8,
        _ => register.bytes,
    }
}

/// For `ld1` to `st4` in all their forms.
fn list_bytes(name: &str, list: &[Register]) -> Option<u32> {
    let (first, count) = (list.first()?, list.len() as u32);
    let form = name.split(['1', '2', '3', '4']).nth(1)?;
    // SVE names the element in memory, which may be narrower than a lane.
    let element = match (first.letter, form.chars().last()) {
        ('z', Some('w')) => 4,
        ('z', letter) => element_bytes(letter?)?,
        _ => first.element,
    };
    Some(match form.as_bytes() {
        [b'r', b'q', _] => 16,
        [b'r', b'o', _] => 32,
        [b'r', ..] => count * element,
        _ => count * element * first.lanes(),
    })
}
