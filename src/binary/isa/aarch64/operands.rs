//! The one reader of the text of an A64 instruction. Its operation and its work are both derived from [`Parsed`].

use crate::binary::isa::operation::{Access, Linear, Operation, Slot};

pub struct Parsed<'a> {
    pub mnemonic: &'a str,
    /// Those before any address.
    pub operands: Vec<Operand>,
    /// The registers among them.
    pub registers: Vec<Register>,
    /// The address in brackets, with what it writes back.
    pub access: Option<Access>,
    pub sve_bytes: u32,
    /// All that follows the mnemonic.
    text: &'a str,
}

impl<'a> Parsed<'a> {
    pub fn of(instruction: &'a str, sve_bytes: u32) -> Self {
        let (mnemonic, text) = instruction.split_once(' ').unwrap_or((instruction, ""));
        let (operands, access) = parse(text, sve_bytes);
        let registers = operands.iter().filter_map(Operand::register).collect();
        Self { mnemonic, operands, registers, access, sve_bytes, text }
    }

    /// Whether it names SME's array of tiles.
    pub fn uses_tiles(&self) -> bool {
        self.text.contains("za")
    }

    /// Whether the lanes that its predicate switches off keep their values.
    pub fn merges(&self) -> bool {
        self.text.contains("/m")
    }

    pub fn starts_with_list(&self) -> bool {
        self.text.starts_with('{')
    }

    /// `dc zva` clears a block whose size the CPU chooses, and `cpyp` and `setp` take a length in a register.
    pub fn accesses_block(&self) -> bool {
        self.mnemonic == "dc" && self.text.starts_with("zva") || self.text.starts_with('[')
    }

    /// For `cntb`, `incw` and their kin: how many whole vectors they count. `None` for a part of one.
    pub fn vectors_counted(&self) -> Option<i64> {
        let is_whole = !self.text.contains(',') || self.text.contains("all");
        self.text.split_once("mul #").map_or(Some(1), |(_, times)| number(times)).filter(|_| is_whole)
    }
}

/// The bytes of the element that a letter names.
pub fn element_bytes(letter: char) -> Option<u32> {
    "bhsdq".find(letter).map(|log| 1 << log)
}

/// Whether a list of words, with spaces between them, has this one.
pub fn is(mnemonic: &str, list: &str) -> bool {
    list.split(' ').any(|listed| mnemonic == listed)
}

/// Whether it starts with one of the words of such a list.
pub fn starts(mnemonic: &str, list: &str) -> bool {
    list.split(' ').any(|start| mnemonic.starts_with(start))
}

#[derive(Clone, Copy)]
pub struct Register {
    /// The first of its name.
    pub letter: char,
    /// `None` for the zero register.
    pub slot: Option<Slot>,
    pub element: u32,
    pub bytes: u32,
    /// One lane of a vector is meant.
    pub is_lane: bool,
}

#[derive(Clone, Copy)]
pub enum Operand {
    /// With the factor of a shift that follows it, or `None` after a shift that is no multiplication.
    Register(Register, Option<i64>),
    Number(i64),
}

impl Register {
    pub fn bit(&self) -> u128 {
        self.slot.map_or(0, |slot| 1 << slot)
    }

    pub fn is_vector(&self) -> bool {
        self.slot.is_some_and(|slot| (Operation::VECTORS..Operation::PREDICATES).contains(&slot))
    }

    pub fn is_predicate(&self) -> bool {
        self.letter == 'p'
    }

    pub fn is_scalable(&self) -> bool {
        self.letter == 'z' || self.is_predicate()
    }

    /// An SVE vector that names no element counts as one of bytes.
    pub fn lanes(&self) -> u32 {
        self.bytes / self.element.max(1)
    }

    /// As `x1`, `d0`, `v1.4s`, `v2.s[1]`, `z3.d` or `p0/m`.
    fn parse(word: &str, sve_bytes: u32) -> Option<Self> {
        let name = word.split(['.', '/', '[']).next()?;
        let (letter, slot) = match name {
            "sp" | "wsp" => ('x', Some(Operation::STACK_POINTER)),
            "fp" => ('x', Some(29)),
            "lr" => ('x', Some(30)),
            "xzr" | "wzr" => (name.chars().next()?, None),
            _ => {
                let (letter, number) = (name.chars().next()?, name.get(1..)?.parse().ok().filter(|n: &u8| *n < 32)?);
                let first = match letter {
                    'w' | 'x' => 0,
                    'p' if number < 16 => Operation::PREDICATES,
                    'b' | 'h' | 's' | 'd' | 'q' | 'v' | 'z' => Operation::VECTORS,
                    _ => return None,
                };
                (letter, Some(first + number))
            }
        };
        let arrangement = word.split(['.', '[']).nth(1).unwrap_or_default();
        let element = arrangement.chars().last().and_then(element_bytes);
        let lanes: Option<u32> = arrangement.trim_end_matches(char::is_alphabetic).parse().ok();
        let (element, bytes) = match letter {
            'v' => (element?, element? * lanes.unwrap_or(1)),
            'z' => (element.unwrap_or(0), sve_bytes),
            'w' => (4, 4),
            _ => (element_bytes(letter).unwrap_or(8), element_bytes(letter).unwrap_or(8)),
        };
        Some(Self { letter, slot, element, bytes, is_lane: letter == 'v' && lanes.is_none() })
    }
}

impl Operand {
    fn register(&self) -> Option<Register> {
        match self {
            Self::Register(register, _) => Some(*register),
            Self::Number(_) => None,
        }
    }

    pub fn value(&self) -> Option<Linear> {
        match *self {
            Self::Register(register, factor) => {
                Some(register.slot.map_or(Linear::default(), |slot| Linear::of(slot, 1)))
                    .zip(factor)
                    .map(|(value, factor)| Linear::default().plus(value, factor))
            }
            Self::Number(number) => Some(Linear::constant(number)),
        }
    }
}

fn number(word: &str) -> Option<i64> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let size = digits.strip_prefix("0x").map_or_else(|| digits.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok());
    Some((size? as i64).wrapping_mul(sign))
}

fn list(text: &str, sve_bytes: u32) -> Vec<Operand> {
    let mut operands = Vec::new();
    for word in text.split(',').map(|word| word.trim_matches([' ', '{', '}'])) {
        let (modifier, amount) = word.split_once(" #").unwrap_or((word, "0"));
        let multiplies = modifier == "lsl" || modifier.starts_with("sxt") || modifier.starts_with("uxt");
        let factor = number(amount).filter(|_| multiplies).map(|shift| 1 << (shift & 63));
        match operands.last_mut() {
            Some(Operand::Register(_, scale)) if multiplies || matches!(modifier, "lsr" | "asr" | "ror") => {
                *scale = factor
            }
            Some(Operand::Number(value)) if multiplies => *value = value.wrapping_mul(factor.unwrap_or(1)),
            _ => {
                let register = Register::parse(word.split([' ', '}']).next().unwrap_or(word), sve_bytes);
                let immediate = || word.strip_prefix('#').and_then(number).map(Operand::Number);
                operands.extend(register.map(|register| Operand::Register(register, Some(1))).or_else(immediate));
            }
        }
    }
    operands
}

/// Those before any address, and the address with what it writes back.
fn parse(text: &str, sve_bytes: u32) -> (Vec<Operand>, Option<Access>) {
    let Some((data, rest)) = text.split_once(", [") else { return (list(text, sve_bytes), None) };
    let (inside, after) = rest.split_once(']').unwrap_or((rest, ""));
    let total = |operands: &[Operand]| {
        operands.iter().filter_map(Operand::value).fold(Linear::default(), |sum, value| sum.plus(value, 1))
    };
    let (data, parts) = (list(data, sve_bytes), list(inside, sve_bytes));
    let mut address = total(&parts);
    if inside.ends_with("mul vl") {
        address.constant *= i64::from(sve_bytes);
    }
    let write_back = match after {
        "" => None,
        "!" => Some(address),
        _ => Some(address.plus(total(&list(after, sve_bytes)), 1)),
    };
    let gathers = parts.iter().filter_map(Operand::register).any(|register| register.is_vector());
    (data, Some(Access { address, write_back, gathers, ..Access::default() }))
}
