//! A few instructions in the tracee that make a step, add up its count and give the program its registers back.
//!
//! A tracer that is there does all that itself, at the end of the step. These are for when it has let go or was killed
//! meanwhile. They stand in the unused end of the vDSO, of which the process gets its own copy, and what they need is
//! on the thread's stack, where a signal's frame would be.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod host;

use std::io;
use std::sync::LazyLock;

use super::Call;
use super::memory::Memory;
use super::rest::Step;
use crate::process::{Registers, own_vdso};

const ROOM: usize = 160;
const RED_ZONE: u64 = 128;
/// In the frame, by their offsets: 0 the count so far, 8 the address that a count is added to, 16 the count that the
/// second call follows on, 24 that call, 80 the program's call, 136 its return address, 144 its flags, 152 a count
/// that is of no use.
const FRAME: u64 = 160;
const MOST_DATA: u64 = 160;
const DEPTH: u64 = RED_ZONE + MOST_DATA + FRAME;

// SAFETY: it is defined in `host`, with this size, and never changes.
unsafe extern "C" {
    safe static LOOPSCOPE_STUB: [u8; ROOM];
}

/// Where a step's data go, for a thread with the program's `registers`.
pub fn data_address(registers: &Registers) -> u64 {
    registers.stack_pointer().wrapping_sub(RED_ZONE + MOST_DATA)
}

/// Writes what `step` needs, and points `registers` at the stub. They are left as they are for a step that is the
/// program's `call` again, and where the stub has no room: the program's own instruction then makes the step.
pub fn prepare(memory: &Memory, registers: &mut Registers, call: Call, step: &Step) -> io::Result<()> {
    if step.call == call {
        return Ok(());
    }
    let address = registers.stack_pointer().wrapping_sub(DEPTH);
    let (count, then) = step.then.unwrap_or((0, call));
    let counter = if step.inquiry.is_some() { address + FRAME - 8 } else { step.counter.unwrap_or(address) };
    let mut frame = vec![step.base.cast_unsigned(), counter, count];
    for Call { number, arguments } in [then, call] {
        frame.extend([number.cast_unsigned()].into_iter().chain(arguments));
    }
    frame.extend([registers.program_counter(), registers.flags(), 0]);
    frame.extend(&step.data);
    memory.write(address, &Vec::from_iter(frame.into_iter().flat_map(u64::to_le_bytes)))?;
    if let Some(stub) = install(memory) {
        registers.jump(stub);
        registers.move_stack(-DEPTH.cast_signed());
    }
    Ok(())
}

fn install(memory: &Memory) -> Option<u64> {
    static VDSO: LazyLock<Option<Vec<u8>>> = LazyLock::new(own_vdso);
    let (image, start) = (VDSO.as_ref()?, memory.vdso?);
    let address = start + (image.len() - ROOM) as u64;
    let found = memory.bytes(address, ROOM)?;
    let is_free = || found == [0; ROOM] && memory.bytes(start, 64).as_deref() == image.get(..64);
    (found == LOOPSCOPE_STUB || (is_free() && memory.write(address, &LOOPSCOPE_STUB).is_ok())).then_some(address)
}
