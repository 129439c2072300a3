//! Linux on AArch64.

use object::elf;

use super::{Abi, CallNumbers, PerfRegisters, RegisterLayout};
use crate::process::{Registers, Tracee};

/// At a stop for a system call it says which of the two that is.
const DIRECTION: usize = 7;
/// `svc #0`.
const SVC: u32 = 0xd400_0001;

pub const REGISTERS: RegisterLayout = RegisterLayout {
    words: 34,
    program_counter: 32,
    stack_pointer: 31,
    frame_pointer: 29,
    link: Some(30),
    flags: None,
    general: usize::from,
    number: 8,
    number_in_progress: 8,
    arguments: [0, 1, 2, 3, 4, 5],
    result: 0,
    borrowed_at_calls: Some(DIRECTION),
};

pub const ABI: Abi = Abi {
    elf_machines: [elf::EM_AARCH64, elf::EM_ARM],
    audit_arch: 0xc000_00b7,
    perf_registers: PerfRegisters { program_counter: 32, for_unwinding: 0b1111 << 29 },
    address_mask: (1 << 48) - 1,
    calls: CallNumbers {
        access: 48,
        sendfile: 71,
        renameat: 38,
        io_pgetevents: 292,
        getdents: None,
        epoll_wait: None,
        vfork: None,
        older_waits: &[],
    },
    call: &SVC.to_le_bytes(),
    call_length: 4,
    // mov x0, x3; svc #0; udf #0
    execute: b"\xe0\x03\x03\xaa\x01\0\0\xd4\0\0\0\0",
    handler_returns_as_call: true,
    is_entering_call: |registers| registers.0[DIRECTION] == 0,
    is_at_call: |tracee, registers| instructions_around(tracee, registers).contains(&SVC),
    is_at_fault: |_| None,
};

/// The last instruction and the next.
fn instructions_around(tracee: Tracee, registers: &Registers) -> [u32; 2] {
    let both = tracee.word_at(registers.program_counter().wrapping_sub(4)).unwrap_or(0);
    [both as u32, (both >> 32) as u32]
}
