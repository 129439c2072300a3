//! Code that a function's entry is sent through, and that stops the thread for some arguments.
//!
//! A hook keeps the stack pointer and uses only registers that a call may change. It stops by a system call that the
//! undo log's filter stops at and that changes nothing, since a signal of ours could cross one of the program's.

use super::assembler::{Assembler, Label, Target};
use super::isa::{hook_isa, isa};
use crate::binary::{Arch, CodePart, Control, ElfAddress, Graph, Instruction, MachineCode};

/// Made with -1 for a descriptor.
pub const STOP_CALL: u32 = libc::SYS_fchmod as u32;
/// So far below the stack pointer, a stop keeps the registers of [`HookIsa::kept`].
pub const KEPT_BELOW: u8 = 32;
/// Where [`Hooks::way_back`] finds the true return address.
pub const RETURN_BELOW: u8 = 40;
pub const HASH_FACTOR: u32 = 0x9e37_79b1;
pub const HASH_BITS: u8 = 16;

/// Of a table of pointers.
pub fn slot_of(pointer: u64) -> u64 {
    ((pointer as u32).wrapping_mul(HASH_FACTOR) >> (32 - HASH_BITS)).into()
}

/// When a hook stops. Each reads at an address that starts a page. Arguments count from 0.
#[derive(Clone, Copy)]
pub enum Condition {
    /// The byte for the highest bit of a size is set: the size is an argument, or its product with a second one.
    Size { bytes: u64, argument: usize, times: Option<usize> },
    /// The first argument is in its slot of this table.
    Listed(u64),
    /// This byte is set.
    Set(u64),
}

pub trait HookIsa {
    /// The first argument, the result, the fourth argument, and one more that a stop changes.
    fn kept(&self) -> [u8; 4];
    /// Where a call leaves its return address, unless on the stack.
    fn link(&self) -> Option<u8>;
    fn jump_if(&self, out: &mut Assembler, condition: Condition, label: Label);
    /// Between a register and the word so far below the stack pointer.
    fn keep(&self, out: &mut Assembler, register: u8, below: u8);
    fn restore(&self, out: &mut Assembler, register: u8, below: u8);
    fn stop(&self, out: &mut Assembler);
    /// To the address at [`RETURN_BELOW`].
    fn go_back(&self, out: &mut Assembler);
    /// The bytes that an instruction pushes, if running it twice is otherwise harmless.
    fn pushes(&self, bytes: &[u8]) -> Option<u8>;
}

/// How a thread gets out of a hook, so that a signal's handler sees only the program's own addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WayOut {
    /// To the function's entry, with so many bytes popped.
    Again(u64, u8),
    Onward(u64),
    /// To the true return address.
    Return,
    None,
}

#[derive(Default)]
pub struct Hooks {
    pub code: Vec<u8>,
    /// By function: the jump for its entry, and the address at which it stops. `None` if there is no room for the jump.
    pub entries: Vec<Option<(CodePart, u64)>>,
    /// What a return address is replaced by, for a stop after the call, and the address of that stop.
    pub way_back: (u64, u64),
    /// From each address on: the way out, and whether the kept registers must be restored first.
    ways_out: Vec<(u64, WayOut, bool)>,
}

/// A function at its address in a process.
pub struct Hooked {
    /// As its file has it.
    pub original: CodePart,
    /// Its first bytes as they are now: they may lead to a copy.
    pub start: Vec<u8>,
    pub conditions: Vec<Condition>,
}

impl Hooks {
    /// For code at `address`.
    pub fn of(arch: Arch, address: u64, functions: &[Hooked]) -> Self {
        let (mut hooks, mut out) = (Self::default(), Assembler::default());
        hooks.way_back = (address, hooks.stop(arch, &mut out, address, WayOut::Return));
        hook_isa(arch).go_back(&mut out);
        hooks.code = out.finish().bytes;
        for function in functions {
            let known = hooks.ways_out.len();
            let entry = hooks.add(arch, address + hooks.code.len() as u64, function);
            if entry.is_none() {
                hooks.ways_out.truncate(known);
            }
            hooks.entries.push(entry);
        }
        hooks
    }

    pub fn way_out(&self, address: u64) -> Option<(WayOut, bool)> {
        let before = &self.ways_out[..self.ways_out.partition_point(|&(start, ..)| start <= address)];
        let &(_, way, restores) = before.last().filter(|_| address < self.way_back.0 + self.code.len() as u64)?;
        Some((way, restores))
    }

    fn add(&mut self, arch: Arch, address: u64, function: &Hooked) -> Option<(CodePart, u64)> {
        let (isa, entry) = (isa(arch), function.original.address);
        let (guard, displaced) = displaced(arch, function)?;
        let mut out = Assembler::default();
        let (stop, go_on) = (out.label(), out.label());
        self.mark(address, WayOut::Again(entry.0, 0));
        function.conditions.iter().for_each(|&condition| hook_isa(arch).jump_if(&mut out, condition, stop));
        out.bind(go_on);
        let (mut pushed, mut exits) = (Some(0), Vec::new());
        for instruction in &displaced {
            let bytes = &function.start[(instruction.address.0 - entry.0) as usize..][..instruction.length.into()];
            self.mark(address + u64::from(out.here()), pushed.map_or(WayOut::None, |sum| WayOut::Again(entry.0, sum)));
            match instruction.control {
                Control::Jump(target) => isa.jump(&mut out, Target::Original(target)),
                Control::Branch(target) => {
                    let label = out.label();
                    isa.branch(&mut out, bytes, label, 0);
                    exits.push((label, target));
                }
                _ => isa.moved(&mut out, instruction, bytes),
            }
            pushed = pushed.zip(hook_isa(arch).pushes(bytes)).map(|(before, more)| before + more);
        }
        exits.insert(0, (out.label(), displaced.last()?.end()));
        for (label, target) in exits {
            out.bind(label);
            self.mark(address + u64::from(out.here()), WayOut::Onward(target.0));
            isa.jump(&mut out, Target::Original(target));
        }
        out.bind(stop);
        let stops_at = self.stop(arch, &mut out, address, WayOut::Again(entry.0, 0));
        isa.jump(&mut out, Target::Label(go_on));
        let bytes = [guard, &isa.jump_between(entry.0 + guard.len() as u64, address)?].concat();
        self.code.extend(out.finish().link(address, 0)?);
        Some((CodePart { address: entry, bytes }, stops_at))
    }

    /// Returns the program counter at the stop.
    fn stop(&mut self, arch: Arch, out: &mut Assembler, address: u64, way: WayOut) -> u64 {
        let isa = hook_isa(arch);
        let kept = || isa.kept().into_iter().zip((0..=KEPT_BELOW).rev().step_by(8));
        self.mark(address + u64::from(out.here()), way);
        kept().for_each(|(register, below)| isa.keep(out, register, below));
        self.ways_out.push((address + u64::from(out.here()), way, true));
        isa.stop(out);
        let stops_at = address + u64::from(out.here());
        kept().for_each(|(register, below)| isa.restore(out, register, below));
        stops_at
    }

    fn mark(&mut self, address: u64, way: WayOut) {
        self.ways_out.push((address, way, false));
    }
}

/// What must come before the jump at a function's entry, and the instructions that the two replace.
fn displaced(arch: Arch, function: &Hooked) -> Option<(&'static [u8], Vec<Instruction>)> {
    let (isa, entry) = (isa(arch), function.original.address);
    let decode = |bytes: &[u8]| {
        let parts = vec![CodePart { address: entry, bytes: bytes.to_vec() }];
        Graph::build(arch, &MachineCode { entry, parts, ..MachineCode::default() }).instructions
    };
    let facts = |instruction: &Instruction| {
        let bytes = function.start.get((instruction.address.0 - entry.0) as usize..)?;
        isa.facts(instruction.address, bytes.get(..instruction.length.into())?).ok()
    };
    let mut first = decode(&function.start);
    let guard = if facts(first.first()?)?.guards { isa.guard() } else { &[] };
    let end = ElfAddress(entry.0 + (guard.len() + isa.jump_length()) as u64);
    first.retain(|instruction| instruction.address < end);
    let (last, others) = first.split_last()?;
    let goes_on = |instruction: &Instruction| matches!(instruction.control, Control::Next | Control::Branch(_));
    let mut targets = decode(&function.original.bytes).into_iter().filter_map(|found| found.control.target());
    let fits = (end..=function.original.end()).contains(&last.end())
        && others.iter().all(goes_on)
        && (goes_on(last) || matches!(last.control, Control::Jump(_)))
        && first.iter().all(|instruction| facts(instruction).is_some())
        && !targets.any(|target| entry < target && target < end);
    fits.then_some((guard, first))
}
