//! The effect of an A64 instruction, by the encoding groups of the Arm Architecture Reference Manual.

use super::Word;
use crate::binary::ElfAddress;
use crate::binary::isa::effect::{Effect, Location, Register, Role, STACK_POINTER, Sum, Value, Width, Work, mask};

/// The zero register shares its number with the stack pointer.
const ZERO: Register = STACK_POINTER;

pub fn effect(address: ElfAddress, bytes: &[u8]) -> Effect {
    let Some(word) = Word::read(bytes) else { return Effect::default() };
    let mut effect = match word.field(25, 4) {
        0b1000 | 0b1001 => with_immediate(address, word),
        0b1010 | 0b1011 => branch_or_system(word),
        0b0101 | 0b1101 => with_registers(word),
        0b0100 | 0b0110 | 0b1100 | 0b1110 => load_or_store(word),
        0b0111 | 0b1111 => neon_or_float(word),
        0b0010 => sve(word),
        // SME
        0b0000 if word.bit(31) => {
            Effect { work: Work::Vector, stores: word.is(0xfe20_0000, 0xe020_0000), ..Effect::default() }
        }
        _ => Effect::default(),
    };
    effect.writes &= !mask([ZERO]);
    if effect.writes == 0 && !effect.loads && !effect.stores && matches!(effect.work, Work::Step | Work::Integer) {
        effect.work = Work::None;
    }
    effect.on_stack = effect.addresses == mask([STACK_POINTER]);
    effect
}

fn computed(word: Word, reads: u32, value: Option<Value>, work: Work) -> Effect {
    let assigns = [value.filter(|_| word.rd() != ZERO).map(|value| (Location::Register(word.rd()), value)), None];
    Effect { reads, writes: mask([word.rd()]), assigns, work, ..Effect::default() }
}

fn register_width(word: Word) -> Width {
    Width { bytes: if word.bit(31) { 8 } else { 4 }, signed: false }
}

fn with_immediate(address: ElfAddress, word: Word) -> Effect {
    let (source, reads) = (word.rn(), mask([word.rn()]));
    let (rotation, top) = (word.field(16, 6), word.field(10, 6));
    let bits = 8 * u32::from(register_width(word).bytes);
    match (word.field(23, 3), word.field(29, 2)) {
        (0 | 1, _) => computed(word, 0, word.relative_address(address).map(Sum::constant).map(Value::Sum), Work::None),
        // add, adds, sub, subs
        (2, operation) => {
            let immediate = word.arithmetic_immediate();
            let offset = if operation < 2 { immediate } else { immediate.wrapping_neg() };
            let role = match operation {
                0 if word.rd() == STACK_POINTER => Role::Epilogue,
                3 => Role::Compare(Location::Register(source), immediate),
                _ => Role::Other,
            };
            let sum = Value::Sum(Sum::offset_from(source, offset));
            Effect { role, sets_flags: word.bit(29), ..computed(word, reads, Some(sum), Work::Step) }
        }
        // and, orr, eor, ands
        (4, operation) => {
            let keeps_low_bits =
                matches!(operation, 0 | 3) && rotation == 0 && word.bit(22) == word.bit(31) && top < 32;
            let value = keeps_low_bits.then(|| match top {
                7 | 15 | 31 => {
                    Value::Copy(Location::Register(source), Width { bytes: top as u8 / 8 + 1, signed: false })
                }
                _ => Value::AtMost((2 << top) - 1),
            });
            Effect { sets_flags: operation == 3, ..computed(word, reads, value, Work::Step) }
        }
        (5, _) => computed(word, 0, None, Work::None),
        // sbfm and ubfm, which spell extensions, shifts and bit fields
        (6, operation @ (0 | 2)) if rotation < bits => {
            let signed = operation == 0;
            let value = match (rotation, top) {
                (0, 7 | 15 | 31) => {
                    Some(Value::Copy(Location::Register(source), Width { bytes: top as u8 / 8 + 1, signed }))
                }
                _ if top < rotation => Some(Value::Sum(Sum::shifted(source, (bits - rotation) as u8))),
                _ => (!signed).then(|| Value::AtMost(u64::MAX >> (63 - (top - rotation)))),
            };
            computed(word, reads, value, Work::Step)
        }
        _ => computed(word, reads, None, Work::Step),
    }
}

fn extension(option: u32) -> Option<Width> {
    (option & 3 != 3).then_some(Width { bytes: 1 << (option & 3), signed: option & 4 != 0 })
}

fn with_registers(word: Word) -> Effect {
    let reads = mask([word.rn(), word.rm()]);
    let sum = |shift, index_width| {
        Some(Value::Sum(Sum { base: Some(word.rn()), index_width, ..Sum::shifted(word.rm(), shift as u8) }))
    };
    if word.is(0x7fe0_ffe0, 0x2a00_03e0) {
        let copy = Value::Copy(Location::Register(word.rm()), register_width(word));
        return computed(word, mask([word.rm()]), Some(copy), Work::None);
    }
    match word.field(24, 5) {
        // and, orr, eor, ands
        0b01010 => {
            let work = if word.field(29, 2) == 2 { Work::Integer } else { Work::Step };
            Effect { sets_flags: word.field(29, 2) == 3, ..computed(word, reads, None, work) }
        }
        // add, sub
        0b01011 => {
            let value = match (word.bit(30), word.field(21, 3)) {
                (false, 0) => sum(word.field(10, 6), None),
                (false, 1) => sum(word.field(10, 3), extension(word.field(13, 3))),
                _ => None,
            };
            Effect { sets_flags: word.bit(29), ..computed(word, reads, value, Work::Step) }
        }
        // Multiplication
        0b11011 => computed(word, reads | mask([word.field(10, 5) as Register]), None, Work::Integer),
        // ccmp, whose low bits are flags and no register
        _ if word.field(21, 3) == 2 => Effect { reads, sets_flags: true, ..Effect::default() },
        _ => {
            let divides = word.is(0x7fe0_f800, 0x1ac0_0800);
            let work = if divides { Work::Integer } else { Work::Step };
            Effect { sets_flags: word.bit(29), ..computed(word, reads, None, work) }
        }
    }
}

fn branch_or_system(word: Word) -> Effect {
    const NOP: u32 = 0xd503_201f;
    const YIELD: u32 = 0xd503_203f;
    const WFE: u32 = 0xd503_205f;
    let is_call = word.is(0xfc00_0000, 0x9400_0000) || word.is(0xfeff_0000, 0xd63f_0000);
    let is_isb = word.is(0xffff_f0ff, 0xd503_30df);
    let role = match word.0 {
        NOP => Role::Nop,
        YIELD | WFE => Role::Pause,
        _ if is_isb => Role::Pause,
        _ if word.is(0xfeff_0000, 0xd61f_0000) => Role::JumpTo(Value::Copy(Location::Register(word.rn()), Width::FULL)),
        _ if word.0 >> 24 == 0x54 => match word.field(0, 4) {
            0b1000 => Role::BranchIf { above: true, or_equal: false },
            0b0010 => Role::BranchIf { above: true, or_equal: true },
            0b0011 => Role::BranchIf { above: false, or_equal: false },
            0b1001 => Role::BranchIf { above: false, or_equal: true },
            _ => Role::Other,
        },
        _ => Role::Other,
    };
    let reads_system_register = word.is(0xffe0_0000, 0xd520_0000);
    let result = if is_call { Some(0) } else { reads_system_register.then(|| word.rd()) };
    Effect { role, writes: mask(result), sets_flags: is_call, ..Effect::default() }
}

fn load_or_store(word: Word) -> Effect {
    let (base, first, second) = (word.rn(), word.rd(), word.field(10, 5) as Register);
    let (size, operation, is_simd) = (word.field(30, 2), word.field(22, 2), word.bit(26));
    let at = |offset: i64| Some(Sum::offset_from(base, offset.cast_unsigned()));
    let mut access =
        Access { loads: word.bit(22), registers: [Some(first), None], address: None, scale: size, signed: false };
    let (mut addresses, mut atomic, mut role) = (mask([base]), false, Role::Other);
    let pops = if base == STACK_POINTER && word.bit(22) { Role::Epilogue } else { Role::Other };
    match word.field(28, 2) {
        // ld1 to ld4 and their stores: whole registers, one lane, or one element to every lane
        0 if is_simd => access.scale = if !word.bit(24) || word.field(14, 2) == 3 { 4 } else { 0 },
        // Exclusive, ordered, and compare-and-swap
        0 => atomic = word.bit(23) && word.bit(21),
        1 if word.bit(24) => access.loads = operation != 0,
        // From a literal
        1 if size == 3 && !is_simd => return Effect::default(),
        1 => (access.loads, access.scale, addresses) = (true, size + 2, 0),
        // Pairs
        2 => {
            access.scale = if is_simd { size + 2 } else { size / 2 + 2 };
            access.registers[1] = Some(second);
            match word.field(23, 2) {
                1 => role = pops,
                2 => access.address = at(word.signed(15, 7) << access.scale),
                _ => {}
            }
        }
        _ => {
            if is_simd {
                access.scale = if operation >= 2 { 4 } else { size };
            } else {
                (access.loads, access.signed) = (operation != 0, operation >= 2);
            }
            match (word.bit(24), word.bit(21), word.field(10, 2)) {
                (true, ..) => access.address = at(i64::from(word.field(10, 12)) << access.scale),
                (_, false, 0) => access.address = at(word.signed(12, 9)),
                (_, false, 1) => role = pops,
                (_, true, 0) => atomic = !word.is(0x0000_f000, 0x0000_c000),
                (_, true, 2) => {
                    let shift = if word.bit(12) { access.scale as u8 } else { 0 };
                    access.address = Some(Sum { base: Some(base), ..Sum::shifted(word.rm(), shift) });
                    addresses |= mask([word.rm()]);
                }
                _ => {}
            }
            let prefetches = !is_simd && size == 3 && operation == 2 && access.address.is_some();
            if prefetches {
                return Effect { addresses, ..Effect::default() };
            }
        }
    }
    let (loads, stores) = (access.loads || atomic, !access.loads || atomic);
    let writes_back = match word.field(28, 2) {
        0 => is_simd && word.bit(23),
        1 => false,
        2 => word.bit(23),
        _ => !word.bit(24) && word.bit(10) && (!word.bit(21) || word.bit(11)),
    };
    let effect = Effect { addresses, loads, stores, writes_back, role, ..Effect::default() };
    if is_simd {
        let work = match access.scale {
            4 if base != STACK_POINTER => Work::Vector,
            3 | 4 => Work::AnyWidth,
            _ => Work::Scalar,
        };
        return Effect { work, ..effect };
    }
    let moved = mask(access.registers.into_iter().flatten());
    let (reads, writes) = (if stores { moved } else { 0 }, if loads { moved } else { 0 });
    Effect { reads, writes, assigns: [access.assignment(0), access.assignment(1)], work: Work::Step, ..effect }
}

struct Access {
    loads: bool,
    registers: [Option<Register>; 2],
    /// Known only for the forms that leave the base register as it was.
    address: Option<Sum>,
    /// The logarithm of the bytes that each register moves.
    scale: u32,
    signed: bool,
}

impl Access {
    fn assignment(&self, position: usize) -> Option<(Location, Value)> {
        let (register, address) = (self.registers[position].filter(|&register| register != ZERO)?, self.address?);
        let offset = address.offset.wrapping_add((position as u64) << self.scale);
        let (register, memory) = (Location::Register(register), Location::Memory(Sum { offset, ..address }));
        let width = Width { bytes: 1 << self.scale, signed: self.signed };
        Some(if self.loads { (register, Value::Copy(memory, width)) } else { (memory, Value::Copy(register, width)) })
    }
}

fn neon_or_float(word: Word) -> Effect {
    let is_copy = word.is(0xff3f_fc00, 0x1e20_4000) || word.is(0xbfe0_fc00, 0x0ea0_1c00) && word.rn() == word.rm();
    let is_constant = word.is(0x9ff8_0400, 0x0f00_0400) || word.is(0xff20_1fe0, 0x1e20_1000);
    // smov, umov; ins
    let lane_to_integer = word.is(0xbfe0_ec00, 0x0e00_2c00);
    let to_lane = word.is(0xffe0_fc00, 0x4e00_1c00) || word.is(0xffe0_8400, 0x6e00_0400);
    let converts_to_integer = word.is(0x7f20_fc00, 0x1e20_0000) && !matches!(word.field(16, 3), 2 | 3 | 7);
    let is_crypto = word.0 >> 24 == 0x5e && word.is(0x0020_8c00, 0);
    let work = match word.0 {
        _ if is_copy || is_constant => Work::None,
        _ if word.bit(28) && !is_crypto || lane_to_integer || to_lane => Work::Scalar,
        // and, orr, eor, bsl and their kin
        _ if word.is(0x9f20_fc00, 0x0e20_1c00) => Work::AnyWidth,
        _ => Work::Vector,
    };
    // fcmp, fccmp
    let sets_flags = word.is(0xff20_3c00, 0x1e20_2000) || word.is(0xff20_0c00, 0x1e20_0400);
    let writes = mask((lane_to_integer || converts_to_integer).then(|| word.rd()));
    Effect { work, writes, sets_flags, ..Effect::default() }
}

fn sve(word: Word) -> Effect {
    use disarm64::InsnOpcode;

    let Some(opcode) = disarm64::decoder::decode(word.0) else { return Effect::default() };
    let name = opcode.definition().mnemonic;
    if word.bit(31) {
        let stores = name.starts_with("st");
        let work = if name.starts_with("prf") { Work::None } else { Work::Vector };
        return Effect {
            addresses: mask([word.rn()]),
            loads: name.starts_with("ld"),
            stores,
            work,
            ..Effect::default()
        };
    }
    // Counting elements and stepping by the vector's length are loop control, as is all work on predicates alone.
    let counts = ["cntb", "cnth", "cntw", "cntd", "cntp", "addvl", "addpl", "rdvl"].contains(&name)
        || ["inc", "dec"].iter().any(|stem| name.trim_start_matches(['s', 'u', 'q']).starts_with(stem));
    let on_predicates =
        word.is(0xff20_4000, 0x2500_4000) || word.is(0xff20_c000, 0x2520_0000) || word.is(0xff20_c000, 0x2520_4000);
    let is_copy = name == "movprfx" || word.is(0xffe0_fc00, 0x0460_3000) && word.rn() == word.rm();
    let work = if counts || on_predicates || is_copy { Work::None } else { Work::Vector };
    Effect { work, sets_flags: on_predicates, ..Effect::default() }
}
