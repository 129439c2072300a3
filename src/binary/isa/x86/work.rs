//! The work of an x86-64 instruction. Its mnemonic names the operation and the element, and its registers the width.

use std::cell::RefCell;

use iced_x86::{Instruction, InstructionInfoFactory, OpAccess, Register};

use crate::binary::ElfAddress;
use crate::binary::isa::work::{Arithmetic, InstructionWork, Precision, Traffic};

/// A branch may enter an instruction behind this prefix, which is then listed as an instruction of its own.
const LOCK: u8 = 0xf0;

/// AMX's tiles have their shape set at run time. The others are 3DNow! and XOP, which no current CPU has.
const UNKNOWN_ARITHMETIC: [&str; 11] =
    ["tdp", "tcmm", "pf", "pmacs", "pmadcs", "phaddb", "phaddu", "phaddwd", "phaddwq", "phadddq", "phsubbw"];

pub fn work(bytes: &[u8]) -> InstructionWork {
    thread_local!(static FACTORY: RefCell<InstructionInfoFactory> = RefCell::new(InstructionInfoFactory::new()));
    if bytes == [LOCK] {
        return InstructionWork {
            arithmetic: Some(Arithmetic::None),
            traffic: Some(Traffic::default()),
            masked: false,
        };
    }
    let decoded = super::decoder(ElfAddress(0), bytes).decode();
    if decoded.is_invalid() {
        return InstructionWork::default();
    }
    let mnemonic = format!("{:?}", decoded.mnemonic()).to_lowercase();
    let name = mnemonic.strip_prefix('v').unwrap_or(&mnemonic);
    // A gather needs a mask even to fetch every lane.
    let masked = !decoded.is_vsib() && (decoded.op_mask() != Register::None || name.contains("maskmov"));
    let traffic = FACTORY.with_borrow_mut(|factory| traffic(factory, &decoded));
    InstructionWork { arithmetic: arithmetic(&decoded, name), traffic, masked }
}

fn arithmetic(decoded: &Instruction, name: &str) -> Option<Arithmetic> {
    if UNKNOWN_ARITHMETIC.iter().any(|family| name.starts_with(family)) {
        return None;
    }
    let width = decoded.op0_register().size() as u32;
    let found = x87(name).or_else(|| float(name, width)).or_else(|| integer(name, width));
    Some(found.unwrap_or(Arithmetic::None))
}

fn x87(name: &str) -> Option<Arithmetic> {
    let operation = name.strip_prefix("fi").or(name.strip_prefix('f'))?.trim_end_matches(['p', 'r']);
    let flop = Arithmetic::Float { flops: 1, precision: Precision::Extended, vector: false };
    matches!(operation, "add" | "sub" | "mul" | "div" | "sqrt").then_some(flop)
}

fn float(name: &str, width: u32) -> Option<Arithmetic> {
    if name == "dpbf16ps" {
        return Some(Arithmetic::Float { flops: width, precision: Precision::Half, vector: true });
    }
    let (operation, suffix) = name.split_at_checked(name.len().checked_sub(2)?)?;
    let (precision, element) = match suffix {
        "ph" | "sh" => (Precision::Half, 2),
        "ps" | "ss" => (Precision::Single, 4),
        "pd" | "sd" => (Precision::Double, 8),
        _ => return None,
    };
    let vector = suffix.starts_with('p');
    let lanes = if vector { width / element } else { 1 };
    let complex_numbers = (lanes / 2).max(1);
    let flops = match operation.trim_end_matches(['1', '2', '3']) {
        "add" | "sub" | "mul" | "div" | "sqrt" | "addsub" | "hadd" | "hsub" => lanes,
        "fmadd" | "fmsub" | "fnmadd" | "fnmsub" | "fmaddsub" | "fmsubadd" => 2 * lanes,
        "4fmadd" | "4fnmadd" => 8 * lanes,
        // A dot product in each 128 bits.
        "dp" => 2 * lanes - width / 16,
        "fmulc" | "fcmulc" => 6 * complex_numbers,
        "fmaddc" | "fcmaddc" => 8 * complex_numbers,
        _ => return None,
    };
    Some(Arithmetic::Float { flops, precision, vector })
}

fn integer(name: &str, width: u32) -> Option<Arithmetic> {
    let is = |families: &[&str]| families.iter().any(|family| name.starts_with(family));
    let operations = match name {
        "pmullw" | "pmulhw" | "pmulhuw" | "pmulhrsw" => width / 2,
        "pmulld" => width / 4,
        "pmullq" | "pmuldq" | "pmuludq" => width / 8,
        "pmadd52luq" | "pmadd52huq" => width / 4,
        "mpsadbw" | "dbpsadbw" => 4 * width,
        // Two for each product or difference, of bytes and then of words.
        _ if is(&["pmaddubsw", "pdpb", "psadbw"]) => 2 * width,
        _ if is(&["pmaddwd", "pdpw"]) => width,
        _ if is(&["p4dpw"]) => 4 * width,
        _ if is(&["padd", "psub", "phadd", "phsub", "pavg"]) => width >> "bwdq".find(name.chars().last()?)?,
        _ => return None,
    };
    Some(Arithmetic::IntegerVector(operations))
}

fn traffic(factory: &mut InstructionInfoFactory, decoded: &Instruction) -> Option<Traffic> {
    let mut traffic = Traffic::default();
    for used in factory.info(decoded).used_memory() {
        let (loads, stores) = match used.access() {
            OpAccess::Read | OpAccess::CondRead => (true, false),
            OpAccess::Write | OpAccess::CondWrite => (false, true),
            OpAccess::ReadWrite | OpAccess::ReadCondWrite => (true, true),
            _ => continue,
        };
        // The decoder gives no size for repeated string instructions, tiles and saved states.
        let size = Some(used.memory_size().size() as u32).filter(|&size| size > 0)?;
        let elements = match used.vsib_size() {
            0 => 1,
            index_size => {
                let data = if stores { decoded.op1_register() } else { decoded.op0_register() };
                (used.index().size() as u32 / index_size).min(data.size() as u32 / size)
            }
        };
        traffic.loaded += if loads { size * elements } else { 0 };
        traffic.stored += if stores { size * elements } else { 0 };
    }
    Some(traffic)
}
