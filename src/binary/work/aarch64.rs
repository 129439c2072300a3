//! The work of an A64 instruction, from its text: the mnemonic names the operation, and each register its lanes.

use super::{Arithmetic, InstructionWork, Precision, Traffic};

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

const ATOMIC: [&str; 8] = ["add", "clr", "eor", "set", "smax", "smin", "umax", "umin"];
const PAIRS: &str = "ldp ldpsw ldnp ldxp ldaxp stp stnp stxp stlxp casp caspa caspl caspal";
/// Memory tags, and 64-byte transfers to devices.
const UNKNOWN_TRAFFIC: &str = "ldg ldgm stg stgm stgp stzg stzgm st2g stz2g ld64b st64b st64bv st64bv0";

#[derive(Clone, Copy)]
struct Register {
    /// The first letter of its name.
    kind: char,
    element: u32,
    lanes: u32,
}

/// `None` for what the disassembler does not know, for SME, whose vectors have another length than was recorded,
/// and for SVE without a length.
pub fn work(text: &str, sve_bytes: Option<u32>) -> Option<InstructionWork> {
    let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
    if matches!(name, ".inst" | "smstart") || operands.contains("za") {
        return None;
    }
    let data = operands.split(", [").next().unwrap_or_default();
    let words = || data.split([',', ' ', '{', '}']).filter(|word| is_register(word));
    let registers: Vec<Register> = words().map(|word| register(word, sve_bytes)).collect::<Option<_>>()?;
    let masked = registers.iter().skip(1).any(|register| register.kind == 'p');
    let traffic = traffic(name, operands, &registers, masked);
    Some(InstructionWork {
        arithmetic: Some(arithmetic(name, &registers).unwrap_or(Arithmetic::None)),
        traffic,
        masked,
    })
}

fn is_register(word: &str) -> bool {
    matches!(word.as_bytes(), [b'b' | b'h' | b's' | b'd' | b'q' | b'w' | b'x' | b'v' | b'z' | b'p', b'0'..=b'9', ..])
        || matches!(word, "wzr" | "xzr" | "fp" | "lr")
}

fn size(letter: char) -> Option<u32> {
    Some(match letter {
        'b' => 1,
        'h' => 2,
        's' | 'w' => 4,
        'd' | 'x' => 8,
        'q' => 16,
        _ => return None,
    })
}

/// As `d0`, `v1.4s`, `v2.s[1]`, `z3.d` or `p0/m`.
fn register(word: &str, sve_bytes: Option<u32>) -> Option<Register> {
    let kind = word.chars().next()?;
    let arrangement = word.split(['.', '[']).nth(1).unwrap_or_default();
    let element = arrangement.chars().last().and_then(size).unwrap_or(1);
    let (element, lanes) = match kind {
        'v' => (element, arrangement.trim_end_matches(char::is_alphabetic).parse().unwrap_or(1)),
        'z' => (element, sve_bytes? / element),
        'p' => (1, sve_bytes? / 8),
        _ => (size(kind).unwrap_or(8), 1),
    };
    Some(Register { kind, element, lanes })
}

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn family(table: &[(&str, Per)], name: &str) -> Option<Per> {
    let mut stems = ["", "2", "b", "t", "bt", "tb"].into_iter().filter_map(|half| name.strip_suffix(half));
    stems.find_map(|stem| table.iter().find(|(list, _)| lists(list, stem)).map(|(_, per)| *per))
}

fn arithmetic(name: &str, registers: &[Register]) -> Option<Arithmetic> {
    let last = registers.last()?;
    let vector = registers.iter().any(|register| register.lanes > 1 && register.kind != 'p');
    let count = |per| match per {
        Per::Result(each) => Some(each * registers.first()?.lanes),
        Per::Source(each) => Some(each * registers.get(1)?.lanes),
        Per::Summed(less) => last.lanes.checked_sub(less),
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

fn traffic(name: &str, operands: &str, registers: &[Register], predicated: bool) -> Option<Traffic> {
    // `dc zva` clears a block whose size the CPU chooses, and `cpyp` and `setp` take a length in a register.
    if (name == "dc" && operands.starts_with("zva")) || operands.starts_with('[') || lists(UNKNOWN_TRAFFIC, name) {
        return None;
    }
    let (loads, stores) = (name.starts_with("ld"), name.starts_with("st"));
    let swaps = name.starts_with("cas") || name.starts_with("swp");
    if !(loads || stores || swaps) {
        return Some(Traffic::default());
    }
    let both = swaps || ATOMIC.iter().any(|operation| name[2..].starts_with(operation));
    let bytes = match operands.starts_with('{') {
        true => list_bytes(name, &registers[..registers.len() - usize::from(predicated)])?,
        false => single_bytes(name, registers.last()?) * if lists(PAIRS, name) { 2 } else { 1 },
    };
    Some(Traffic { loaded: if loads || both { bytes } else { 0 }, stored: if stores || both { bytes } else { 0 } })
}

fn single_bytes(name: &str, register: &Register) -> u32 {
    match name.as_bytes() {
        b"ldrab" => 8,
        [.., b'b'] => 1,
        [.., b'h'] => 2,
        [.., b's', b'w'] => 4,
        _ => register.element * register.lanes,
    }
}

/// For `ld1` to `st4` in all their forms.
fn list_bytes(name: &str, list: &[Register]) -> Option<u32> {
    let (first, count) = (list.first()?, list.len() as u32);
    let form = name.split(['1', '2', '3', '4']).nth(1)?;
    // SVE names the element in memory, which may be narrower than a lane.
    let element = if first.kind == 'z' { size(form.chars().last()?)? } else { first.element };
    Some(match form.as_bytes() {
        [b'r', b'q', _] => 16,
        [b'r', b'o', _] => 32,
        [b'r', ..] => count * element,
        _ => count * element * first.lanes,
    })
}
