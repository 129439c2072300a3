//! What Linux does differently on each architecture: one [`Abi`] a file. Each is compiled on any host.

mod aarch64;
mod x86;

use object::elf;

use super::{Registers, Tracee};
use crate::binary::Arch;

#[cfg(target_arch = "x86_64")]
pub const HOST: Arch = Arch::X86_64;
#[cfg(target_arch = "aarch64")]
pub const HOST: Arch = Arch::Aarch64;

pub const ABI: Abi = match HOST {
    Arch::X86_64 => x86::ABI,
    Arch::Aarch64 => aarch64::ABI,
};

/// Apart from [`ABI`], whose functions take the [`Registers`] that have their size from this.
pub const REGISTERS: RegisterLayout = match HOST {
    Arch::X86_64 => x86::REGISTERS,
    Arch::Aarch64 => aarch64::REGISTERS,
};

pub struct Abi {
    /// Of the programs that the kernel may run: its own kind, and the 32-bit one.
    pub elf_machines: [elf::Machine; 2],
    /// Its `AUDIT_ARCH_*`.
    pub(super) audit_arch: u32,
    pub perf_registers: PerfRegisters,
    /// Above these bits a return address may carry a signature.
    pub address_mask: u64,
    pub calls: CallNumbers,
    /// The instruction that makes a system call, and its length.
    pub(super) call: &'static [u8],
    pub(super) call_length: u64,
    /// Code that makes an `execve` at the end of another, which overwrites the register of its result. The path is in
    /// the first argument and again in the fourth.
    pub(super) execute: &'static [u8],
    /// At a stop, the return from a signal's handler looks like that from the call which the signal interrupted.
    pub(super) handler_returns_as_call: bool,

    /// At a stop for a system call: whether it is the one at its start.
    pub(super) is_entering_call: fn(&Registers) -> bool,
    /// Whether a stopped thread is on its way out of a system call, or was set back to make it again.
    pub(super) is_at_call: fn(Tracee, &Registers) -> bool,
    /// Whether the thread entered the kernel by a fault, and not by an interrupt. `None` if its registers do not tell.
    pub(super) is_at_fault: fn(&Registers) -> Option<bool>,
}

/// Indices into the words that ptrace gives.
pub struct RegisterLayout {
    pub words: usize,
    pub program_counter: usize,
    pub stack_pointer: usize,
    pub frame_pointer: usize,
    pub link: Option<usize>,
    /// The flags, where the instructions of the restart stub change them.
    pub flags: Option<usize>,
    /// From a register's number in the encoding.
    pub general: fn(u8) -> usize,
    /// Of a system call that is about to be made, and of one that is under way.
    pub number: usize,
    pub number_in_progress: usize,
    pub arguments: [usize; 6],
    pub result: usize,
    /// At a stop for a system call the kernel uses this one, and the thread's own value is out of reach.
    pub borrowed_at_calls: Option<usize>,
}

/// By the numbers of the kernel's `perf_regs.h`.
pub struct PerfRegisters {
    pub program_counter: u32,
    /// A bit each for the frame pointer, any link register, the stack pointer and the program counter, in this order.
    pub for_unwinding: u64,
}

/// The system calls that the libc crate lacks on some architecture. `None` where the kernel does too.
pub struct CallNumbers {
    /// What the C library's `access` calls.
    pub access: i64,
    pub sendfile: i64,
    pub renameat: i64,
    pub io_pgetevents: i64,
    pub getdents: Option<i64>,
    pub epoll_wait: Option<i64>,
    pub vfork: Option<i64>,
    /// Calls that can sleep and that newer architectures lack, with their names.
    pub older_waits: &'static [(i64, &'static str)],
}
