//! The hooks on glibc's allocator in one process, and what a thread that stops in one is doing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use crate::binary::{CodePart, ElfAddress};
use crate::count::loader::{GRAIN, Mapped};
use crate::count::rewrite::{Condition, HASH_BITS, Hooked, Hooks, KEPT_BELOW, RETURN_BELOW, WayOut, hook_isa, slot_of};
use crate::process::{HOST, Registers, StackCopy, Tracee};

/// After the hooks' code: a byte for each class of sizes, one for unmapping, and the table of pointers.
const CLASSES_AT: u64 = GRAIN / 2;
const UNMAPPING_AT: u64 = CLASSES_AT + 4096;
const POINTERS_AT: u64 = GRAIN;
pub const HOOK_BYTES: u64 = POINTERS_AT + (8 << HASH_BITS);
const STACK_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Function {
    /// With the argument that is its size.
    Allocate(usize),
    Calloc,
    Realloc,
    PosixMemalign,
    Mmap,
    Free,
    Unmap,
}

/// `operator new`, Fortran's `ALLOCATE` and Rust's allocator all call these.
const FUNCTIONS: [(&str, Function); 11] = [
    ("malloc", Function::Allocate(0)),
    ("valloc", Function::Allocate(0)),
    ("memalign", Function::Allocate(1)),
    ("aligned_alloc", Function::Allocate(1)),
    ("calloc", Function::Calloc),
    ("realloc", Function::Realloc),
    ("posix_memalign", Function::PosixMemalign),
    ("mmap", Function::Mmap),
    ("free", Function::Free),
    ("munmap", Function::Unmap),
    ("mremap", Function::Unmap),
];

/// A call that is about to be made.
#[derive(Default)]
pub struct Call {
    /// The bytes that it asks for.
    pub size: Option<u64>,
    pub is_mapping: bool,
    /// It maps a file or a stack.
    pub is_no_array: bool,
    pub frees: Option<u64>,
    /// An address and a number of bytes.
    pub unmaps: Option<(u64, u64)>,
    /// Where it stores the pointer, if it does not return it.
    result_at: Option<u64>,
    entry: u64,
}

pub enum Stop {
    Before(Call),
    /// After an awaited call.
    After,
}

/// A call whose return address leads to a stop.
#[derive(Clone)]
struct Awaited<Note> {
    /// `None` once a handler has come between: it may never return.
    thread: Option<Tracee>,
    /// After the return.
    stack_pointer: u64,
    returns_to: u64,
    result_at: Option<u64>,
    note: Note,
}

#[derive(Clone)]
pub struct Allocator<Note> {
    address: u64,
    hooks: Rc<Hooks>,
    /// In the order of the hooks' entries.
    functions: Vec<Function>,
    awaited: Vec<Awaited<Note>>,
}

fn word(memory: &File, address: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    memory.read_exact_at(&mut bytes, address).map(|()| u64::from_le_bytes(bytes))
}

/// The first argument, the result, the fourth argument, and one more register.
fn kept(memory: &File, registers: &Registers) -> io::Result<[u64; 4]> {
    let mut words = [[0; 8]; 4];
    memory.read_exact_at(words.as_flattened_mut(), registers.stack_pointer() - u64::from(KEPT_BELOW))?;
    Ok(words.map(u64::from_le_bytes))
}

impl Function {
    fn conditions(self, address: u64) -> Vec<Condition> {
        let size = |argument, times| Condition::Size { bytes: address + CLASSES_AT, argument, times };
        match self {
            Self::Allocate(argument) => vec![size(argument, None)],
            Self::Calloc => vec![size(0, Some(1))],
            Self::Realloc => vec![Condition::Listed(address + POINTERS_AT), size(1, None)],
            Self::PosixMemalign => vec![size(2, None)],
            Self::Mmap => vec![size(1, None)],
            Self::Free => vec![Condition::Listed(address + POINTERS_AT)],
            Self::Unmap => vec![Condition::Set(address + UNMAPPING_AT)],
        }
    }

    fn call(self, arguments: [u64; 4]) -> Call {
        let [first, second, third, flags] = arguments;
        let of = |size| Call { size, ..Call::default() };
        match self {
            Self::Allocate(argument) => of(Some(arguments[argument])),
            Self::Calloc => of(Some(first.wrapping_mul(second))),
            Self::Realloc => Call { frees: Some(first), ..of(Some(second)) },
            Self::PosixMemalign => Call { result_at: Some(first), ..of(Some(third)) },
            Self::Mmap => {
                let is_array = flags as i32 & (libc::MAP_ANONYMOUS | libc::MAP_STACK) == libc::MAP_ANONYMOUS;
                Call { is_mapping: true, is_no_array: !is_array, ..of(Some(second)) }
            }
            Self::Free => Call { frees: Some(first), ..of(None) },
            Self::Unmap => Call { unmaps: Some((first, second)), ..of(None) },
        }
    }

    fn releases(self) -> bool {
        matches!(self, Self::Realloc | Self::Free | Self::Unmap)
    }
}

impl Call {
    /// An address and a number of bytes, of which any block is given up.
    pub fn released(&self) -> Option<(u64, u64)> {
        self.unmaps.or(self.frees.map(|pointer| (pointer, 1)))
    }
}

impl<Note: Clone> Allocator<Note> {
    /// For a C library that no thread has run yet, with [`HOOK_BYTES`] of executable memory at `address`.
    /// It changes nothing unless every way to give memory up can be hooked.
    pub fn install(memory: &File, library: &Mapped, address: u64) -> io::Result<Option<Self>> {
        let (mut functions, mut hooked) = (Vec::new(), Vec::<Hooked>::new());
        for (name, function) in FUNCTIONS {
            let Some(CodePart { address: entry, bytes }) = library.file.function_code(name) else { continue };
            let original = CodePart { address: ElfAddress(entry.0.wrapping_add(library.bias)), bytes };
            if hooked.iter().all(|alias| alias.original.address != original.address) {
                let mut start = vec![0; original.bytes.len().min(32)];
                memory.read_exact_at(&mut start, original.address.0)?;
                hooked.push(Hooked { original, start, conditions: function.conditions(address) });
                functions.push(function);
            }
        }
        let hooks = Hooks::of(HOST, address, &hooked);
        let misses_release = functions.iter().zip(&hooks.entries).any(|(kind, hook)| kind.releases() && hook.is_none());
        if misses_release || !functions.contains(&Function::Free) {
            return Ok(None);
        }
        memory.write_all_at(&hooks.code, address)?;
        // Or `free(NULL)` would find itself there.
        memory.write_all_at(&[1], address + POINTERS_AT)?;
        for (jump, _) in hooks.entries.iter().flatten() {
            memory.write_all_at(&jump.bytes, jump.address.0)?;
        }
        Ok(Some(Self { address, hooks: Rc::new(hooks), functions, awaited: Vec::new() }))
    }

    /// MPI libraries put hooks of their own on `munmap`.
    pub fn sees_releases(&self, memory: &File, of_mappings: bool) -> bool {
        let hooks = self.functions.iter().zip(&self.hooks.entries);
        let hooks = hooks.filter(|(kind, _)| kind.releases() && (**kind == Function::Unmap) == of_mappings);
        hooks.flat_map(|(_, hook)| hook).all(|(jump, _)| {
            !word(memory, jump.address.0).is_ok_and(|found| !found.to_le_bytes().starts_with(&jump.bytes))
        })
    }

    /// A bit for each class of sizes, by the size's highest bit.
    pub fn watch_classes(&self, memory: &File, classes: u64) -> io::Result<()> {
        let bytes: [u8; 64] = std::array::from_fn(|class| (classes >> class & 1) as u8);
        memory.write_all_at(&bytes, self.address + CLASSES_AT)
    }

    pub fn watch_unmapping(&self, memory: &File, watches: bool) -> io::Result<()> {
        memory.write_all_at(&[watches.into()], self.address + UNMAPPING_AT)
    }

    /// The pointer whose release stops a thread, of all that share this one's slot. 0 if there is none, and 1 if the
    /// slot cannot be used.
    pub fn watched(&self, memory: &File, pointer: u64) -> io::Result<u64> {
        word(memory, self.address + POINTERS_AT + 8 * slot_of(pointer))
    }

    pub fn watch_pointer(&self, memory: &File, pointer: u64, watches: bool) -> io::Result<()> {
        let value = if watches { pointer } else { 0 };
        memory.write_all_at(&value.to_le_bytes(), self.address + POINTERS_AT + 8 * slot_of(pointer))
    }

    /// For a thread that the filter has stopped. `None` if the call is the program's own.
    pub fn stop(&self, memory: &File, registers: &Registers) -> io::Result<Option<Stop>> {
        let here = registers.program_counter();
        let mut hooks = self.functions.iter().zip(&self.hooks.entries);
        let found = hooks.find_map(|(kind, hook)| Some((kind, &hook.as_ref().filter(|(_, stop)| *stop == here)?.0)));
        let Some((function, jump)) = found else { return Ok((here == self.hooks.way_back.1).then_some(Stop::After)) };
        let [first, _, fourth, _] = kept(memory, registers)?;
        let call = function.call([first, registers.argument(1), registers.argument(2), fourth]);
        Ok(Some(Stop::Before(Call { entry: jump.address.0, ..call })))
    }

    /// Whether the thread is in an awaited call, so that another is the allocator's own.
    pub fn is_awaiting(&self, thread: Tracee) -> bool {
        self.awaited.iter().any(|awaited| awaited.thread == Some(thread))
    }

    /// Has the thread stop again when its call returns.
    pub fn await_result(&mut self, thread: Tracee, memory: &File, call: &Call, note: Note) -> io::Result<()> {
        let (mut registers, way_back) = (thread.registers()?, self.hooks.way_back.0);
        let top = registers.stack_pointer();
        let (stack_pointer, returns_to) = match hook_isa(HOST).link() {
            Some(link) => (top, std::mem::replace(registers.general(link), way_back)),
            None => (top + 8, word(memory, top)?),
        };
        // It is the last act of a call that still leads there.
        if returns_to == way_back {
            return Ok(());
        }
        match hook_isa(HOST).link() {
            Some(_) => thread.set_registers(&registers)?,
            None => memory.write_all_at(&way_back.to_le_bytes(), top)?,
        }
        self.awaited.retain(|earlier| earlier.stack_pointer != stack_pointer);
        self.awaited.push(Awaited { thread: Some(thread), stack_pointer, returns_to, result_at: call.result_at, note });
        Ok(())
    }

    /// At [`Stop::After`]: sends the thread back to its caller, and gives the pointer that it got.
    pub fn result(&mut self, memory: &File, registers: &Registers) -> io::Result<Option<(u64, Note)>> {
        let awaited = self.take_awaited(registers).ok_or(io::ErrorKind::InvalidData)?;
        memory.write_all_at(&awaited.returns_to.to_le_bytes(), registers.stack_pointer() - u64::from(RETURN_BELOW))?;
        let [_, result, ..] = kept(memory, registers)?;
        let pointer = match awaited.result_at {
            Some(place) if result as u32 == 0 => word(memory, place)?,
            Some(_) => 0,
            None => result,
        };
        Ok((awaited.thread.is_some() && ![0, u64::MAX].contains(&pointer)).then_some((pointer, awaited.note)))
    }

    fn take_awaited(&mut self, registers: &Registers) -> Option<Awaited<Note>> {
        let index = self.awaited.iter().position(|awaited| awaited.stack_pointer == registers.stack_pointer())?;
        Some(self.awaited.swap_remove(index))
    }

    /// Before a handler runs, which may unwind the stack: takes the thread out of any hook, and gives an awaited call
    /// its own return address.
    pub fn step_aside(&mut self, thread: Tracee, memory: &File, registers: &mut Registers) -> io::Result<bool> {
        let (isa, here) = (hook_isa(HOST), registers.program_counter());
        let way = self.hooks.way_out(here);
        if let Some((_, true)) = way {
            let values = kept(memory, registers)?;
            isa.kept().into_iter().zip(values).for_each(|(register, value)| *registers.general(register) = value);
        }
        match way.map_or(WayOut::None, |(way, _)| way) {
            WayOut::Again(entry, pushed) => {
                registers.move_stack(pushed.into());
                registers.jump(entry);
            }
            WayOut::Onward(target) => registers.jump(target),
            WayOut::Return => {
                let target = match self.take_awaited(registers) {
                    Some(awaited) => awaited.returns_to,
                    None => word(memory, registers.stack_pointer() - u64::from(RETURN_BELOW))?,
                };
                isa.link().into_iter().for_each(|link| *registers.general(link) = target);
                registers.jump(target);
            }
            WayOut::None => {}
        }
        let Some(awaited) = self.awaited.iter_mut().find(|awaited| awaited.thread == Some(thread)) else {
            return Ok(way.is_some());
        };
        // It stays listed, since a return address that has been signed cannot be found.
        awaited.thread = None;
        let way_back = self.hooks.way_back.0;
        if let Some(link) = isa.link().filter(|&link| *registers.general(link) == way_back) {
            *registers.general(link) = awaited.returns_to;
        }
        let frames = registers.stack_pointer()..awaited.stack_pointer;
        for place in frames.step_by(8).take(STACK_BYTES / 8) {
            if word(memory, place).is_ok_and(|found| found == way_back) {
                memory.write_all_at(&awaited.returns_to.to_le_bytes(), place)?;
            }
        }
        Ok(true)
    }
}

/// Of a thread at [`Stop::Before`], as it was at the function's entry.
pub fn stack_of(memory: &File, registers: &Registers, call: &Call) -> StackCopy {
    let (stack_pointer, (frame_pointer, link_register)) =
        (registers.stack_pointer(), registers.frame_pointer_and_link());
    let mut bytes = vec![0; STACK_BYTES];
    let length = memory.read_at(&mut bytes, stack_pointer).unwrap_or(0);
    bytes.truncate(length);
    StackCopy { program_counter: call.entry, stack_pointer, frame_pointer, link_register, in_kernel: false, bytes }
}
