//! A thread's floating-point status, and a trap for the instructions that meet subnormal operands.
//!
//! The status flags are sticky: they say that it happened, not where. They are never cleared, since the program may
//! read them. On x86-64 the exception is unmasked instead, until the thread's next signal. A system call sees it
//! masked, and the signal mask as the program set it.

use std::io;

use nix::sys::signal::Signal;

use crate::binary::Arch;
use crate::process::{self, HOST, RegisterSet, Tracee};
use crate::store::FloatingPoint;

/// Bits of MXCSR, which is in the low half of this word of the registers.
const MXCSR: usize = 3;
const SUBNORMAL_OPERAND: u64 = 1 << 1;
const UNDERFLOW: u64 = 1 << 4;
const OPERANDS_AS_ZERO: u64 = 1 << 6;
const SUBNORMAL_MASKED: u64 = 1 << 8;
const FLUSH_TO_ZERO: u64 = 1 << 15;

/// Bits of FPSR and FPCR, which share this word.
const FPSR_AND_FPCR: usize = 64;
const ARM_UNDERFLOW: u64 = 1 << 3;
const ARM_FLUSH_TO_ZERO: u64 = 1 << (32 + 24);

/// Each costs two stops, so a trap that catches nothing is given up after so many.
const MOST_CALLS: u8 = 16;

const SIGFPE: u64 = 1 << (libc::SIGFPE - 1);

pub struct Status([u64; if matches!(HOST, Arch::X86_64) { 64 } else { 66 }]);

impl Status {
    pub fn of(tracee: Tracee) -> io::Result<Self> {
        let mut status = Self([0; _]);
        tracee.read(RegisterSet::FloatingPoint, &mut status.0)?;
        Ok(status)
    }

    fn has(&self, bits: u64) -> bool {
        self.0[if HOST == Arch::X86_64 { MXCSR } else { FPSR_AND_FPCR }] & bits == bits
    }

    pub fn add_to(&self, seen: &mut FloatingPoint) {
        let [underflow, flush_to_zero, operands_as_zero] = match HOST {
            Arch::X86_64 => [UNDERFLOW, FLUSH_TO_ZERO, OPERANDS_AS_ZERO],
            Arch::Aarch64 => [ARM_UNDERFLOW, ARM_FLUSH_TO_ZERO, ARM_FLUSH_TO_ZERO],
        };
        seen.underflow |= self.has(underflow);
        seen.flush_to_zero |= self.has(flush_to_zero);
        seen.operands_as_zero |= self.has(operands_as_zero);
        if HOST == Arch::X86_64 {
            *seen.subnormal_operands.get_or_insert(false) |= self.has(SUBNORMAL_OPERAND);
        }
    }

    fn mask(mut self, tracee: Tracee, is_masked: bool) -> io::Result<()> {
        self.0[MXCSR] = self.0[MXCSR] & !SUBNORMAL_MASKED | if is_masked { SUBNORMAL_MASKED } else { 0 };
        tracee.write(RegisterSet::FloatingPoint, &self.0)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Trap {
    /// While it is set, the signals that the thread had blocked.
    blocked: Option<u64>,
    /// The program can save its control register while the trap is set, and load it again later.
    was_ever_set: bool,
    /// After how many more system calls it is set again.
    calls_left: u8,
}

impl Trap {
    /// Whether the thread must stop at its system calls.
    pub fn is_watching(&self) -> bool {
        self.blocked.is_some() || self.calls_left > 0
    }

    /// Only in a thread that has met a subnormal operand, and that does not trap them itself.
    pub fn start(&mut self, tracee: Tracee, status: Status) -> io::Result<()> {
        self.set(tracee, status)?;
        self.calls_left = if self.blocked.is_some() { MOST_CALLS } else { 0 };
        Ok(())
    }

    /// At the end of a system call. A call that a signal broke may still have a mask of its own in force.
    pub fn after_call(&mut self, tracee: Tracee) -> io::Result<()> {
        let calls_left = std::mem::take(&mut self.calls_left);
        if calls_left > 0 && !tracee.registers()?.was_interrupted() {
            self.set(tracee, Status::of(tracee)?)?;
            self.calls_left = if self.blocked.is_some() { calls_left - 1 } else { 0 };
        }
        Ok(())
    }

    fn set(&mut self, tracee: Tracee, status: Status) -> io::Result<()> {
        // The kernel would reset the handler of a SIGFPE that is ignored or blocked.
        let is_ignored = || process::is_listed(&tracee.0.to_string(), "SigIgn:", Signal::SIGFPE as i32);
        let is_due = HOST == Arch::X86_64 && self.blocked.is_none() && status.has(SUBNORMAL_OPERAND | SUBNORMAL_MASKED);
        if is_due && !is_ignored() {
            let blocked = tracee.blocked_signals()?;
            if blocked & SIGFPE != 0 {
                tracee.block_signals(blocked & !SIGFPE)?;
            }
            (self.blocked, self.was_ever_set) = (Some(blocked), true);
            status.mask(tracee, false)?;
        }
        Ok(())
    }

    /// Like [`Self::lift`], but no system call's end sets it again.
    pub fn clear(&mut self, tracee: Tracee) -> io::Result<bool> {
        self.calls_left = 0;
        self.lift(tracee)
    }

    /// Returns whether the exception was unmasked. An exception of the program's own then comes again.
    pub fn lift(&mut self, tracee: Tracee) -> io::Result<bool> {
        if let Some(blocked) = self.blocked.take().filter(|blocked| blocked & SIGFPE != 0) {
            tracee.block_signals(blocked)?;
        }
        if !self.was_ever_set {
            return Ok(false);
        }
        let status = Status::of(tracee)?;
        let was_unmasked = !status.has(SUBNORMAL_MASKED);
        if was_unmasked {
            status.mask(tracee, true)?;
        }
        Ok(was_unmasked)
    }
}

/// The length of the thread's SVE vectors.
pub fn sve_bytes(tracee: Tracee) -> Option<u32> {
    let mut header = [0; 2];
    (HOST == Arch::Aarch64 && tracee.read(RegisterSet::Sve, &mut header).is_ok()).then_some(u32::from(header[1] as u16))
}
