//! A seccomp filter that stops a traced thread at some system calls, and costs the others next to nothing.
//!
//! The stop is one of ptrace's, which no signal interrupts. With no tracer, such a call fails with ENOSYS.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::fs::FileExt;

use libc::{BPF_ABS, BPF_ALU, BPF_IMM, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_LSH, BPF_MISC};
use libc::{BPF_RET, BPF_W, BPF_X, sock_filter};
use nix::errno::Errno;

use super::{ABI, Tracee};

/// It is set in the number of a call of x32, and in no other that exists.
const X32: u32 = 1 << 30;

/// It stands for all higher descriptors too.
const LAST_BIT: u32 = u16::BITS - 1;
/// `BPF_TAX`, which copies the accumulator to the index register.
const TO_INDEX: u32 = 0;

/// Offsets in `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;

/// Before Linux 5.16 a filter also turns off speculation past stores, which slows the program.
const FLAGS: u64 = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;

/// Which calls of a number stop, by the low half of the argument with this index.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    HasAnyOf(u32, u32),
    Is(u32, u32),
    /// A descriptor whose [`Filter::bit_of`] is in the filter's tag.
    IsTagged(u32),
}

#[derive(Clone, Debug)]
pub struct Filter(Vec<sock_filter>);

/// A call that a thread is stopped before.
pub struct FilteredCall {
    /// `None` for a 32-bit call.
    pub number: Option<i64>,
    pub arguments: [u64; 6],
    /// Of the newest of the filters that stop at it.
    pub tag: u16,
}

impl FilteredCall {
    /// Takes the thread to the end of a call that does nothing, from where it will make this one again. The first
    /// argument must be a descriptor.
    pub fn put_off<T>(&self, tracee: Tracee, meanwhile: impl FnOnce() -> T) -> io::Result<T> {
        let mut registers = tracee.registers()?;
        let number = registers.call_in_progress().0;
        registers.set_argument(0, u64::MAX);
        tracee.set_registers(&registers)?;
        tracee.run_to_system_call()?;
        let outcome = meanwhile();
        registers = tracee.registers()?;
        registers.jump(registers.program_counter() - ABI.call_length);
        registers.prepare_call(number, &self.arguments);
        tracee.set_registers(&registers).map(|()| outcome)
    }

    /// From a `ptrace_syscall_info`.
    pub(super) fn of(info: [u64; 11]) -> Self {
        let [head, _, _, number, arguments @ .., tag] = info;
        let is_native = (head >> 32) as u32 == ABI.audit_arch && number as u32 & X32 == 0;
        Self { number: is_native.then_some(number.cast_signed()), arguments, tag: tag as u16 }
    }
}

impl Filter {
    /// It stops at every 32-bit call too. The `missing` calls fail as on a kernel that lacks them.
    pub fn new(stops: impl Iterator<Item = (i64, When)>, missing: &[i64], tag: u16) -> Self {
        let op = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
        let load = |offset| op(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
        let skip_unless = |test, value, count| op(BPF_JMP | test | BPF_K, value, 0, count);
        let answer = |action| op(BPF_RET | BPF_K, action, 0, 0);
        let (stop, allow) = (answer(libc::SECCOMP_RET_TRACE | u32::from(tag)), answer(libc::SECCOMP_RET_ALLOW));

        let mut code = vec![load(ARCH), op(BPF_JMP | BPF_JEQ | BPF_K, ABI.audit_arch, 1, 0), stop, load(NUMBER)];
        code.extend([skip_unless(BPF_JSET, 1 << 31, 1), allow, skip_unless(BPF_JSET, X32, 1), stop]);
        for &number in missing {
            code.extend([
                skip_unless(BPF_JEQ, number as u32, 1),
                answer(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
            ]);
        }
        for (number, when) in stops {
            let of_number = |count| skip_unless(BPF_JEQ, number as u32, count);
            let by_argument = |index: u32, test, value| {
                [of_number(4), load(ARGUMENTS + 8 * index), skip_unless(test, value, 1), stop, load(NUMBER)]
            };
            match when {
                When::Always => code.extend([of_number(1), stop]),
                When::HasAnyOf(index, bits) => code.extend(by_argument(index, BPF_JSET, bits)),
                When::Is(index, value) => code.extend(by_argument(index, BPF_JEQ, value)),
                When::IsTagged(index) => code.extend([
                    of_number(9),
                    load(ARGUMENTS + 8 * index),
                    skip_unless(BPF_JGT, LAST_BIT, 1),
                    op(BPF_LD | BPF_IMM, LAST_BIT, 0, 0),
                    op(BPF_MISC | TO_INDEX, 0, 0, 0),
                    op(BPF_LD | BPF_IMM, 1, 0, 0),
                    op(BPF_ALU | BPF_LSH | BPF_X, 0, 0, 0),
                    skip_unless(BPF_JSET, tag.into(), 1),
                    stop,
                    load(NUMBER),
                ]),
            }
        }
        code.push(allow);
        Self(code)
    }

    pub fn bit_of(descriptor: i32) -> u16 {
        1 << descriptor.cast_unsigned().min(LAST_BIT)
    }

    /// Whether this kernel, and any filter that we are under ourselves, allow one.
    pub fn check_support() -> io::Result<()> {
        let action = libc::SECCOMP_RET_TRACE;
        // SAFETY: the kernel reads the four bytes of `action`.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action) };
        Ok(Errno::result(result).map(drop)?)
    }

    /// On the calling thread and all that it starts, for good.
    pub(super) fn install(&self) -> io::Result<()> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // SAFETY: the kernel only reads `program` and the instructions that it points to.
        let install = || unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, FLAGS, &program) };
        let installed = match Errno::result(install()) {
            // An ordinary user must give up set-uid programs' rights, which a traced one does not get anyway.
            Err(Errno::EACCES) => nix::sys::prctl::set_no_new_privs().and_then(|()| Errno::result(install())),
            other => other,
        };
        Ok(installed.map(drop)?)
    }

    /// On all threads of a process, one of which is stopped at the end of a system call.
    pub fn install_in(&self, tracee: Tracee) -> io::Result<()> {
        const ROOM: u64 = 4096;
        let instruction = tracee.registers()?.program_counter() - ABI.call_length;
        let (rights, private) = (libc::PROT_READ as u64, (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64);
        let memory = tracee.memory()?;
        let address = tracee.call(instruction, libc::SYS_mmap, &[0, ROOM, rights, private, u64::MAX, 0])?;
        let word = |op: &sock_filter| {
            u64::from(op.code) | u64::from(op.jt) << 16 | u64::from(op.jf) << 24 | u64::from(op.k) << 32
        };
        let words = [self.0.len() as u64, address + 16].into_iter().chain(self.0.iter().map(word));
        let arguments = [libc::SECCOMP_SET_MODE_FILTER.into(), FLAGS | libc::SECCOMP_FILTER_FLAG_TSYNC, address];
        let installed = memory
            .write_all_at(&Vec::from_iter(words.flat_map(u64::to_le_bytes)), address)
            .and_then(|()| tracee.call(instruction, libc::SYS_seccomp, &arguments));
        tracee.call(instruction, libc::SYS_munmap, &[address, ROOM])?;
        match installed? {
            0 => Ok(()),
            thread => Err(io::Error::other(format!("thread {thread} has a filter of its own"))),
        }
    }
}
