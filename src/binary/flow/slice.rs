//! Follows an indirect jump's target backwards, through reaching definitions, to the table that it was read from.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::blocks::{Adjacency, edges};
use super::{Block, Image, MachineCode};
use crate::binary::isa::{Effect, Location, Register, Role, STACK_POINTER, Sum, Value, Width};
use crate::binary::{Arch, ElfAddress, Instruction};

/// The longest chain of definitions that is followed. Unoptimised code needs six.
const DEPTH: u8 = 8;

/// Where an indirect jump finds its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Label(ElfAddress),
    /// One pointer at a fixed address, such as a GOT slot.
    Slot,
    Table(Table),
}

/// Entry `i` leads to `base + (entries[i] << shift)`, or without a base is itself an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Table {
    pub address: u64,
    pub width: Width,
    pub base: Option<u64>,
    pub shift: u8,
    /// The register that holds `i` before the given instruction.
    pub index: Option<(Register, usize)>,
}

/// What is done to a value between here and the jump.
#[derive(Clone, Copy)]
struct Use {
    base: Option<u64>,
    shift: u8,
    width: Width,
    depth: u8,
}

impl Use {
    fn narrowed(self, width: Width) -> Self {
        Self { width: if self.width.bytes <= width.bytes { self.width } else { width }, ..self }
    }
}

/// The effects of a function's instructions, decoded when first asked for.
pub struct EffectCache<'a> {
    code: &'a MachineCode,
    pub instructions: &'a [Instruction],
    arch: Arch,
    known: Vec<Option<Box<Effect>>>,
}

impl<'a> EffectCache<'a> {
    pub fn new(arch: Arch, code: &'a MachineCode, instructions: &'a [Instruction]) -> Self {
        Self { code, instructions, arch, known: vec![None; instructions.len()] }
    }

    pub fn at(&mut self, index: usize) -> &Effect {
        let instruction = &self.instructions[index];
        self.known[index]
            .get_or_insert_with(|| self.arch.effect(instruction.address, self.code.bytes_of(instruction)).into())
    }

    /// A slot of the stack frame keeps its identity while pushes for a call move the stack pointer and move it back.
    fn is_frame_slot(&self, address: Sum) -> bool {
        address.index.is_none()
            && [Some(STACK_POINTER), Some(self.arch.properties().frame_pointer)].contains(&address.base)
    }

    /// What an instruction does to a location.
    pub fn change(&mut self, index: usize, location: Location) -> Change {
        let depends_on = match location {
            Location::Register(register) => 1 << register,
            Location::Memory(address) if self.is_frame_slot(address) => 0,
            Location::Memory(address) => address.registers(),
        };
        let effect = self.at(index);
        match effect.assigns.iter().flatten().find(|(assigned, _)| *assigned == location) {
            Some(&(_, value)) => Change::To(value),
            None if effect.writes & depends_on != 0 => Change::Unknown,
            None => Change::None,
        }
    }
}

pub enum Change {
    None,
    To(Value),
    Unknown,
}

pub struct Slicer<'a, 'b> {
    image: &'b dyn Image,
    pub effects: &'b mut EffectCache<'a>,
    pub blocks: &'b [Block],
    pub predecessors: Adjacency,
    /// How many more instructions may be looked at for this jump. It keeps hostile code from taking exponential time.
    fuel: usize,
}

impl<'a, 'b> Slicer<'a, 'b> {
    pub fn new(image: &'b dyn Image, effects: &'b mut EffectCache<'a>, blocks: &'b [Block]) -> Self {
        let predecessors = Adjacency::new(blocks.len(), edges(blocks).map(|(from, to)| (to, from)));
        Self { image, effects, blocks, predecessors, fuel: 0 }
    }

    pub fn block_of(&self, instruction: usize) -> usize {
        self.blocks.partition_point(|block| block.instructions.end <= instruction)
    }

    /// There can be several: gcc merges the jumps of an interpreter's handlers into one.
    pub fn sources(&mut self, jump: usize) -> Vec<Source> {
        self.fuel = 1000 + 8 * self.effects.instructions.len();
        let mut sources = Vec::new();
        if let Role::JumpTo(value) = self.effects.at(jump).role {
            self.follow(value, jump, Use { base: None, shift: 0, width: Width::FULL, depth: DEPTH }, &mut sources);
        }
        sources
    }

    /// The fixed address from which every path loads the register that an instruction calls.
    pub fn only_slot(&mut self, call: usize) -> Option<ElfAddress> {
        self.fuel = 8 * self.effects.instructions.len();
        let Role::JumpTo(Value::Copy(register @ Location::Register(_), _)) = self.effects.at(call).role else {
            return None;
        };
        let mut slot = None;
        let differs = self.first_change(register, call, |_, change, _| match change {
            Change::To(Value::Copy(Location::Memory(from), Width::FULL)) if from.registers() == 0 => {
                (*slot.get_or_insert(from.offset) != from.offset).then_some(())
            }
            _ => Some(()),
        });
        slot.filter(|_| differs.is_none() && self.fuel > 0).map(ElfAddress)
    }

    fn follow(&mut self, value: Value, at: usize, usage: Use, sources: &mut Vec<Source>) {
        let Some(depth) = usage.depth.checked_sub(1) else { return };
        let usage = Use { depth, ..usage };
        let (location, usage) = match value {
            Value::Copy(Location::Memory(address), _) if address.registers() == 0 => return sources.push(Source::Slot),
            Value::Copy(Location::Memory(address), width) if !self.effects.is_frame_slot(address) => {
                let Use { base, shift, width, .. } = usage.narrowed(width);
                let table = self.table(address, at, width.bytes.trailing_zeros() as u8, depth);
                return sources
                    .extend(table.map(|(address, index)| Source::Table(Table { address, width, base, shift, index })));
            }
            Value::Copy(location, width) => (location, usage.narrowed(width)),
            Value::Sum(Sum { base: None, index: None, offset, .. }) => {
                return sources.extend(usage.base.is_none().then_some(Source::Label(ElfAddress(offset))));
            }
            Value::Sum(sum) => {
                let Some((constant, variable, shift)) = self.split(sum, at, depth) else { return };
                let Some(shift) = shift.checked_add(usage.shift).filter(|&shift| shift < 8) else { return };
                let base = match (usage.base, constant) {
                    (base, 0) => base,
                    (None, constant) => Some(constant),
                    _ => return,
                };
                let width = sum.index_width.unwrap_or(Width::FULL);
                (Location::Register(variable), Use { base, shift, ..usage }.narrowed(width))
            }
            Value::AtMost(_) => return,
        };
        self.first_definition(location, at, |slicer, value, at| {
            slicer.follow(value, at, usage, sources);
            None::<()>
        });
    }

    /// A sum as a constant and one variable register with its shift.
    fn split(&mut self, sum: Sum, at: usize, depth: u8) -> Option<(u64, Register, u8)> {
        let (constant, variable, shift) = match (sum.base, sum.index) {
            (None, None) => return None,
            (Some(base), None) => (0, base, 0),
            (None, Some(index)) => (0, index, sum.shift),
            (Some(base), Some(index)) => match self.constant(Location::Register(base), at, depth) {
                Some(constant) => (constant, index, sum.shift),
                None if sum.shift == 0 => (self.constant(Location::Register(index), at, depth)?, base, 0),
                None => return None,
            },
        };
        Some((constant.wrapping_add(sum.offset), variable, shift))
    }

    /// The start and index of the table that an address points into, for entries of `1 << scale` bytes.
    fn table(&mut self, address: Sum, at: usize, scale: u8, depth: u8) -> Option<(u64, Option<(Register, usize)>)> {
        let depth = depth.checked_sub(1)?;
        let (start, variable, shift) = self.split(address, at, depth)?;
        if address.index.is_some() && shift == scale {
            return Some((start, Some((variable, at))));
        }
        if shift != 0 {
            return None;
        }
        // The index was scaled, and perhaps added to the start, by an earlier instruction.
        let earlier = self.first_definition(Location::Register(variable), at, |slicer, value, at| match value {
            Value::Sum(sum) => slicer.table(Sum { offset: sum.offset.wrapping_add(start), ..sum }, at, scale, depth),
            _ => None,
        });
        earlier.or(address.index.map(|_| (start, None)))
    }

    /// The nearest definition that is a constant. The others are not held against it: the compiler would not use a
    /// table's address that only some paths set, so they come by edges that cannot be taken.
    fn constant(&mut self, location: Location, at: usize, depth: u8) -> Option<u64> {
        let depth = depth.checked_sub(1)?;
        self.first_definition(location, at, |slicer, value, at| match value {
            Value::Sum(sum) => slicer.constant_sum(sum, at, depth),
            Value::Copy(Location::Memory(address), Width::FULL) if !slicer.effects.is_frame_slot(address) => {
                let slot = slicer.constant_sum(address, at, depth)?;
                slicer.image.pointer_at(ElfAddress(slot)).map(|pointer| pointer.0)
            }
            Value::Copy(location, Width::FULL) => slicer.constant(location, at, depth),
            _ => None,
        })
    }

    fn constant_sum(&mut self, sum: Sum, at: usize, depth: u8) -> Option<u64> {
        match (sum.base, sum.index) {
            (None, None) => Some(sum.offset),
            (Some(base), None) => Some(self.constant(Location::Register(base), at, depth)?.wrapping_add(sum.offset)),
            _ => None,
        }
    }

    /// Offers the definitions of a location that reach an instruction, nearest first, until one is accepted.
    fn first_definition<T>(
        &mut self,
        location: Location,
        at: usize,
        mut accept: impl FnMut(&mut Self, Value, usize) -> Option<T>,
    ) -> Option<T> {
        self.first_change(location, at, |slicer, change, at| match change {
            Change::To(value) => accept(slicer, value, at),
            _ => None,
        })
    }

    /// The same with the changes that are not known, of which the function's entry is one.
    fn first_change<T>(
        &mut self,
        location: Location,
        at: usize,
        mut accept: impl FnMut(&mut Self, Change, usize) -> Option<T>,
    ) -> Option<T> {
        let mut seen = FxHashSet::default();
        let mut pending = VecDeque::from([(self.block_of(at), at)]);
        'paths: while let Some((block, end)) = pending.pop_front() {
            for index in (self.blocks[block].instructions.start..end).rev() {
                self.fuel = self.fuel.checked_sub(1)?;
                let change = match self.effects.change(index, location) {
                    Change::None if self.effects.instructions[index].address != self.effects.code.entry => continue,
                    Change::None => Change::Unknown,
                    change => change,
                };
                match accept(self, change, index) {
                    None => continue 'paths,
                    accepted => return accepted,
                }
            }
            let unseen = self.predecessors.of(block).iter().filter(|&&before| seen.insert(before));
            pending.extend(unseen.map(|&before| (before, self.blocks[before].instructions.end)));
        }
        None
    }
}
