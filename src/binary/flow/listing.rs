//! A function's instructions in address order, kept in step with its branches where data lies among the code.

use std::collections::BTreeSet;
use std::ops::Range;

use super::MachineCode;
use crate::binary::{Arch, Control, ElfAddress, Instruction};

/// Covers every byte of every part.
pub fn decode(arch: Arch, code: &MachineCode) -> Vec<Instruction> {
    linear(arch, code).unwrap_or_else(|| resynchronised(arch, code))
}

/// The index of the instruction that begins at an address.
pub fn starting_at(instructions: &[Instruction], address: ElfAddress) -> Option<usize> {
    instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
}

/// The indices of the instructions that begin in a range.
pub fn within(instructions: &[Instruction], range: &Range<ElfAddress>) -> Range<usize> {
    let before = |address| instructions.partition_point(|instruction| instruction.address < address);
    before(range.start)..before(range.end.max(range.start))
}

/// The parts that keep addresses rising. A corrupt file or run may give others.
fn ordered_parts(code: &MachineCode) -> impl Iterator<Item = &super::CodePart> {
    let mut end = ElfAddress(0);
    code.parts.iter().filter(move |part| {
        let rises = part.address >= end;
        end = end.max(part.end());
        rises
    })
}

/// One sweep, which is enough for compiled code; none if some way in is not at the start of an instruction.
pub fn linear(arch: Arch, code: &MachineCode) -> Option<Vec<Instruction>> {
    let mut instructions = Vec::with_capacity(code.parts.iter().map(|part| part.bytes.len() * 2 / 7 + 4).sum());
    for part in ordered_parts(code) {
        arch.sweep(part.address, &part.bytes).for_each(|instruction| instructions.push(instruction));
    }
    (arch.properties().instruction_length.is_some() || is_in_step(code, &instructions)).then_some(instructions)
}

fn entries(code: &MachineCode) -> impl Iterator<Item = ElfAddress> {
    let cases = code.jump_tables.iter().flat_map(|table| table.targets.iter().copied());
    cases.chain(code.landing_pads.iter().map(|landing| landing.pad)).chain([code.entry])
}

fn is_in_step(code: &MachineCode, instructions: &[Instruction]) -> bool {
    let targets = instructions.iter().filter_map(|instruction| instruction.control.target());
    targets.chain(entries(code)).all(|target| starting_at(instructions, target).is_some() || !code.contains(target))
}

/// A sweep that is cut short wherever it would run across the start of a reachable instruction.
pub fn resynchronised(arch: Arch, code: &MachineCode) -> Vec<Instruction> {
    let starts = reachable_starts(arch, code);
    let mut instructions = Vec::new();
    for part in ordered_parts(code) {
        let mut sweep = arch.sweep(part.address, &part.bytes);
        while let Some(mut instruction) = sweep.next() {
            if let Some(&start) = starts.range(ElfAddress(instruction.address.0 + 1)..instruction.end()).next() {
                // Both can be real: `je` over a `lock` prefix enters an instruction at its second byte.
                let real = starts.contains(&instruction.address) && instruction.control == Control::Next;
                instruction.length = (start.0 - instruction.address.0) as u8;
                instruction.control = if real { Control::Next } else { Control::Unknown };
                sweep = arch.sweep(start, &part.bytes[(start.0 - part.address.0) as usize..]);
            }
            instructions.push(instruction);
        }
    }
    instructions
}

fn reachable_starts(arch: Arch, code: &MachineCode) -> BTreeSet<ElfAddress> {
    let dead_ends: BTreeSet<_> = code.dead_ends.iter().collect();
    let mut starts = BTreeSet::new();
    let mut pending: Vec<_> = entries(code).collect();
    while let Some(address) = pending.pop() {
        for instruction in arch.sweep(address, code.bytes_from(address)) {
            if !starts.insert(instruction.address) {
                break;
            }
            pending.extend(instruction.control.target());
            if !instruction.control.falls_through() || dead_ends.contains(&instruction.address) {
                break;
            }
        }
    }
    starts
}
