//! Moves a stopped thread between an instruction's copy and its original.
//!
//! A signal handler sees the original, with the program's own registers, and so can unwind or `longjmp`. Each move is
//! written down, since it is flow that no counter sees.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

use super::library::Libraries;
use super::rewrite::{Rewritten, Slot, Step, Target, Version};
use super::slabs::Slab;
use super::space::{Installed, Space};
use crate::binary::ElfAddress;
use crate::process::{Registers, Tracee};

/// Changes to a thread, of which none is made unless its registers can still be set: a thread that is killed
/// meanwhile stops once more, where it was.
pub struct Transfer<'a> {
    tracee: Tracee,
    space: &'a Space,
    slab: &'a Slab,
    pub registers: Registers,
    slots: BTreeMap<Slot, u64>,
}

impl<'a> Transfer<'a> {
    pub fn new(tracee: Tracee, space: &'a Space, slab: &'a Slab) -> io::Result<Self> {
        Ok(Self { tracee, space, slab, registers: tracee.registers()?, slots: BTreeMap::new() })
    }

    /// Takes the thread out of a copy or a trampoline. Returns whether it is now at an instruction that only
    /// [`Self::enter`] can go on from.
    pub fn leave(&mut self, libraries: &mut Libraries) -> io::Result<bool> {
        let here = self.registers.program_counter();
        if let Some(installed) = self.space.in_original(here, libraries) {
            let rewritten = &libraries.list[installed.library].subjects[installed.subject].rewritten;
            let trampoline = rewritten.trampoline_before(ElfAddress(here.wrapping_sub(installed.bias)));
            self.registers.jump(trampoline.map_or(here, |trampoline| trampoline.0.wrapping_add(installed.bias)));
            return self.commit().map(|()| false);
        }
        let Some(installed) = self.space.in_copy(here, libraries) else { return Ok(false) };
        let subject = &mut libraries.list[installed.library].subjects[installed.subject];
        let Some(instruction) = self.finish_steps(&subject.rewritten, installed)? else {
            return self.commit().map(|()| false);
        };
        for loan in subject.rewritten.loans_at(instruction) {
            self.exchange(loan.register, loan.counter, loan.saved)?;
        }
        self.registers.jump(subject.rewritten.address_of(instruction).0.wrapping_add(installed.bias));
        self.commit()?;
        *subject.departures.entry(instruction).or_default() += 1;
        Ok(true)
    }

    /// Sends the thread on in the copy of the instruction that it is at. Returns whether there is one.
    pub fn enter(&mut self, libraries: &mut Libraries) -> io::Result<bool> {
        let here = self.registers.program_counter();
        let Some(installed) = self.space.in_original(here, libraries) else { return Ok(false) };
        let subject = &mut libraries.list[installed.library].subjects[installed.subject];
        let instruction = subject.rewritten.instruction_at(ElfAddress(here.wrapping_sub(installed.bias)));
        let Some((instruction, offset)) =
            instruction.and_then(|index| Some((index, subject.rewritten.offset_of(index, Version::Counting)?)))
        else {
            return Ok(false);
        };
        for loan in subject.rewritten.loans_at(instruction) {
            self.exchange(loan.register, loan.saved, loan.counter)?;
        }
        self.registers.jump(installed.copy + u64::from(offset));
        self.commit()?;
        *subject.departures.entry(instruction).or_default() -= 1;
        Ok(true)
    }

    /// Moves a thread that is in a copy to the same instruction of a version, if the function has that one.
    pub fn switch_to(&mut self, version: Version, libraries: &Libraries) -> io::Result<()> {
        let Some(installed) = self.space.in_copy(self.registers.program_counter(), libraries) else { return Ok(()) };
        let rewritten = &libraries.list[installed.library].subjects[installed.subject].rewritten;
        if rewritten.trace_map.is_none() {
            return Ok(());
        }
        if let Some(instruction) = self.finish_steps(rewritten, installed)? {
            let offset = rewritten.offset_of(instruction, version).ok_or(io::ErrorKind::InvalidData)?;
            self.registers.jump(installed.copy + u64::from(offset));
        }
        self.commit()
    }

    /// The sum of the thread's counters in the function that it is in, which each iteration of a loop adds to.
    /// It changes nothing.
    pub fn progress(mut self, libraries: &Libraries) -> io::Result<u64> {
        let Some(installed) = self.space.in_copy(self.registers.program_counter(), libraries) else { return Ok(0) };
        let rewritten = &libraries.list[installed.library].subjects[installed.subject].rewritten;
        let loans = self.finish_steps(rewritten, installed)?.map_or(&[][..], |index| rewritten.loans_at(index));
        loans.iter().for_each(|loan| self.save(loan.register, loan.counter));
        rewritten.slots().try_fold(0u64, |sum, slot| Ok(sum.wrapping_add(self.load(slot)?)))
    }

    /// Does what the copy would do before its next original instruction. `None` if it leaves the function first.
    fn finish_steps(&mut self, rewritten: &Rewritten, installed: Installed) -> io::Result<Option<usize>> {
        let mut steps = rewritten.steps_from((self.registers.program_counter() - installed.copy) as u32);
        loop {
            match steps.next().ok_or(io::ErrorKind::InvalidData)? {
                Step::Original(instruction) => return Ok(Some(instruction as usize)),
                Step::Restart(instruction, pushed) => {
                    self.registers.move_stack(pushed.into());
                    return Ok(Some(instruction as usize));
                }
                Step::Jump(Target::Offset(offset)) => steps = rewritten.steps_from(offset),
                Step::Jump(Target::Original(address)) => {
                    self.registers.jump(address.0.wrapping_add(installed.bias));
                    return Ok(None);
                }
                Step::Jump(Target::Label(_)) => return Err(io::ErrorKind::InvalidData.into()),
                Step::Locate => {}
                Step::Increment(slot) => self.store(slot, self.load(slot)?.wrapping_add(1)),
                Step::Load(register, slot) => *self.registers.general(register) = self.load(slot)?,
                Step::Store(register, slot) => self.save(register, slot),
                Step::Bump(register) => {
                    *self.registers.general(register) = self.registers.general(register).wrapping_add(1)
                }
                Step::Push(first, second) => {
                    self.registers.move_stack(-16);
                    let words = [first, second].map(|register| self.registers.general(register).to_le_bytes());
                    self.space.memory.write_all_at(words.as_flattened(), self.registers.stack_pointer())?;
                }
                Step::Pop(first, second) => {
                    let mut words = [[0; 8]; 2];
                    self.space.memory.read_exact_at(words.as_flattened_mut(), self.registers.stack_pointer())?;
                    *self.registers.general(first) = u64::from_le_bytes(words[0]);
                    *self.registers.general(second) = u64::from_le_bytes(words[1]);
                    self.registers.move_stack(16);
                }
            }
        }
    }

    fn load(&self, slot: Slot) -> io::Result<u64> {
        self.slots.get(&slot).map_or_else(|| self.slab.get(slot), |&value| Ok(value))
    }

    fn store(&mut self, slot: Slot, value: u64) {
        self.slots.insert(slot, value);
    }

    fn save(&mut self, register: u8, slot: Slot) {
        self.slots.insert(slot, *self.registers.general(register));
    }

    fn exchange(&mut self, register: u8, to: Slot, from: Slot) -> io::Result<()> {
        self.save(register, to);
        *self.registers.general(register) = self.load(from)?;
        Ok(())
    }

    fn commit(&mut self) -> io::Result<()> {
        self.tracee.set_registers(&self.registers)?;
        std::mem::take(&mut self.slots).into_iter().try_for_each(|(slot, value)| self.slab.set(slot, value))
    }
}
