//! A stopped thread's general registers, in the kernel's order for this machine.

use crate::binary::Arch;

pub const HOST: Arch = if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 };

struct Layout {
    words: usize,
    program_counter: usize,
    stack_pointer: usize,
    frame_pointer: usize,
    link: Option<usize>,
    /// Of a system call.
    number: usize,
    arguments: [usize; 6],
    result: usize,
}

const LAYOUT: Layout = match HOST {
    Arch::X86_64 => Layout {
        words: 27,
        program_counter: 16,
        stack_pointer: 19,
        frame_pointer: 4,
        link: None,
        number: 10,
        arguments: [14, 13, 12, 7, 9, 8],
        result: 10,
    },
    Arch::Aarch64 => Layout {
        words: 34,
        program_counter: 32,
        stack_pointer: 31,
        frame_pointer: 29,
        link: Some(30),
        number: 8,
        arguments: [0, 1, 2, 3, 4, 5],
        result: 0,
    },
};

/// By a register's number in the encoding.
const X86_GENERAL: [usize; 16] = [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0];
const X86_CALL_IN_PROGRESS: usize = 15;
const X86_FLAGS: usize = 18;
const X86_GS_BASE: usize = 22;
/// The CPU sets it in the flags that it saves at a fault.
const X86_RESUME_FLAG: u64 = 1 << 16;
/// All its results for a call that may start again.
const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;

#[derive(Clone, Copy)]
pub struct Registers(pub(super) [u64; LAYOUT.words]);

impl Default for Registers {
    fn default() -> Self {
        Self([0; LAYOUT.words])
    }
}

impl Registers {
    pub fn program_counter(&self) -> u64 {
        self.0[LAYOUT.program_counter]
    }

    pub fn jump(&mut self, address: u64) {
        self.0[LAYOUT.program_counter] = address;
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0[LAYOUT.stack_pointer]
    }

    /// x86-64 has no link register, and gives 0.
    pub fn frame_pointer_and_link(&self) -> (u64, u64) {
        (self.0[LAYOUT.frame_pointer], LAYOUT.link.map_or(0, |link| self.0[link]))
    }

    pub fn move_stack(&mut self, bytes: i64) {
        self.0[LAYOUT.stack_pointer] = self.stack_pointer().wrapping_add_signed(bytes);
    }

    /// By its number in the encoding.
    pub fn general(&mut self, number: u8) -> &mut u64 {
        &mut self.0[if HOST == Arch::X86_64 { X86_GENERAL[usize::from(number)] } else { number.into() }]
    }

    /// On x86-64 only.
    pub fn gs_base(&mut self) -> &mut u64 {
        &mut self.0[X86_GS_BASE]
    }

    pub fn prepare_call(&mut self, number: i64, arguments: &[u64]) {
        self.0[LAYOUT.number] = number.cast_unsigned();
        LAYOUT.arguments.iter().zip(arguments).for_each(|(&register, &argument)| self.0[register] = argument);
    }

    /// The number and the first argument of the system call that the thread is in the middle of.
    pub fn call_in_progress(&self) -> (i64, u64) {
        let number = if HOST == Arch::X86_64 { X86_CALL_IN_PROGRESS } else { LAYOUT.number };
        (self.0[number].cast_signed(), self.0[LAYOUT.arguments[0]])
    }

    pub fn result(&self) -> i64 {
        self.0[LAYOUT.result].cast_signed()
    }

    /// Whether a signal or a stop broke the call that has just ended.
    pub fn was_interrupted(&self) -> bool {
        self.result() == -i64::from(libc::EINTR) || RESTARTS.contains(&self.result())
    }

    pub fn set_result(&mut self, result: i64) {
        self.0[LAYOUT.result] = result.cast_unsigned();
    }

    /// Whether the thread entered the kernel by a fault, and not by an interrupt. Only x86-64 tells.
    pub fn is_at_fault(&self) -> Option<bool> {
        (HOST == Arch::X86_64).then(|| self.0[X86_FLAGS] & X86_RESUME_FLAG != 0)
    }

    /// Of a system call, from 0.
    pub fn argument(&self, index: usize) -> u64 {
        self.0[LAYOUT.arguments[index]]
    }
}
