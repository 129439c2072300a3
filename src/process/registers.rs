//! A stopped thread's general registers, in the kernel's order for this machine.

use super::host::{ABI, REGISTERS};

/// All the kernel's results for a call that may start again.
const RESTARTS: std::ops::RangeInclusive<i64> = -516..=-512;

#[derive(Clone, Copy)]
pub struct Registers(pub(super) [u64; REGISTERS.words]);

impl Default for Registers {
    fn default() -> Self {
        Self([0; REGISTERS.words])
    }
}

impl Registers {
    pub fn program_counter(&self) -> u64 {
        self.0[REGISTERS.program_counter]
    }

    pub fn jump(&mut self, address: u64) {
        self.0[REGISTERS.program_counter] = address;
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0[REGISTERS.stack_pointer]
    }

    /// The second is 0 where there is no link register.
    pub fn frame_pointer_and_link(&self) -> (u64, u64) {
        (self.0[REGISTERS.frame_pointer], REGISTERS.link.map_or(0, |link| self.0[link]))
    }

    pub fn move_stack(&mut self, bytes: i64) {
        self.0[REGISTERS.stack_pointer] = self.stack_pointer().wrapping_add_signed(bytes);
    }

    /// By its number in the encoding.
    pub fn general(&mut self, number: u8) -> &mut u64 {
        &mut self.0[(REGISTERS.general)(number)]
    }

    pub fn prepare_call(&mut self, number: i64, arguments: &[u64]) {
        self.0[REGISTERS.number] = number.cast_unsigned();
        REGISTERS.arguments.iter().zip(arguments).for_each(|(&register, &argument)| self.0[register] = argument);
    }

    /// The number and the first argument of the system call that the thread is in the middle of.
    pub fn call_in_progress(&self) -> (i64, u64) {
        (self.0[REGISTERS.number_in_progress].cast_signed(), self.0[REGISTERS.arguments[0]])
    }

    /// At a stop for a system call: whether it is the one at its start.
    pub fn is_entering_call(&self) -> bool {
        (ABI.is_entering_call)(self)
    }

    /// These, to be set at the stop where the thread has `current`.
    pub fn in_place_of(mut self, current: Self) -> Self {
        if let Some(borrowed) = REGISTERS.borrowed_at_calls {
            self.0[borrowed] = current.0[borrowed];
        }
        self
    }

    /// 0 where nothing of ours changes them.
    pub fn flags(&self) -> u64 {
        REGISTERS.flags.map_or(0, |flags| self.0[flags])
    }

    pub fn result(&self) -> i64 {
        self.0[REGISTERS.result].cast_signed()
    }

    /// Whether a signal or a stop broke the call that has just ended.
    pub fn was_interrupted(&self) -> bool {
        self.result() == -i64::from(libc::EINTR) || RESTARTS.contains(&self.result())
    }

    pub fn set_result(&mut self, result: i64) {
        self.0[REGISTERS.result] = result.cast_unsigned();
    }

    /// Whether the thread entered the kernel by a fault, and not by an interrupt. Only x86-64 tells.
    pub fn is_at_fault(&self) -> Option<bool> {
        (ABI.is_at_fault)(self)
    }

    /// Of a system call, from 0.
    pub fn argument(&self, index: usize) -> u64 {
        self.0[REGISTERS.arguments[index]]
    }

    pub fn set_argument(&mut self, index: usize, argument: u64) {
        self.0[REGISTERS.arguments[index]] = argument;
    }
}
