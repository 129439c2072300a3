//! Linux on x86-64.

use object::elf;

use super::{Abi, CallNumbers, PerfRegisters, RegisterLayout};
use crate::process::{Registers, Tracee};

/// By a register's number in the encoding.
const GENERAL: [usize; 16] = [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0];
const RCX: usize = GENERAL[1];
const FLAGS: usize = 18;
const GS_BASE: usize = 22;
/// The CPU sets it in the flags that it saves at a fault.
const RESUME_FLAG: u64 = 1 << 16;
/// The numbers of `int 0x80` are others.
const SYSCALL: u16 = 0x050f;

pub const REGISTERS: RegisterLayout = RegisterLayout {
    words: 27,
    program_counter: 16,
    stack_pointer: 19,
    frame_pointer: 4,
    link: None,
    flags: Some(FLAGS),
    general: |number| GENERAL[usize::from(number)],
    number: 10,
    number_in_progress: 15,
    arguments: [14, 13, 12, 7, 9, 8],
    result: 10,
    borrowed_at_calls: None,
};

pub const ABI: Abi = Abi {
    elf_machines: [elf::EM_X86_64, elf::EM_386],
    audit_arch: 0xc000_003e,
    perf_registers: PerfRegisters { program_counter: 8, for_unwinding: 0b111 << 6 },
    address_mask: u64::MAX,
    calls: CallNumbers {
        access: 21,
        sendfile: 40,
        renameat: 264,
        io_pgetevents: 333,
        getdents: Some(78),
        epoll_wait: Some(232),
        vfork: Some(58),
        older_waits: &[(2, "open"), (7, "poll"), (23, "select"), (34, "pause"), (58, "vfork"), (232, "epoll_wait")],
    },
    call: &SYSCALL.to_le_bytes(),
    call_length: 2,
    // mov $SYS_execve, %eax; syscall; ud2
    execute: b"\xb8\x3b\0\0\0\x0f\x05\x0f\x0b",
    handler_returns_as_call: false,
    is_entering_call: |registers| registers.result() == -i64::from(libc::ENOSYS),
    is_at_call,
    is_at_fault: |registers| Some(registers.0[FLAGS] & RESUME_FLAG != 0),
};

fn is_at_call(_: Tracee, registers: &Registers) -> bool {
    // An interrupt that was held back during the call comes at its return address, which `syscall` leaves in `rcx`.
    registers.call_in_progress().0 >= 0 || registers.0[RCX] == registers.program_counter()
}

impl Registers {
    /// On x86-64 only.
    pub fn gs_base(&mut self) -> &mut u64 {
        &mut self.0[GS_BASE]
    }
}
