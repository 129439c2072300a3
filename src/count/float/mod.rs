//! A thread's floating-point status. Its flags are sticky: they say that something happened, not where.

mod search;

use std::io;

use super::host::{CONVENTIONS, FloatLayout};
use crate::process::{HOST, RegisterSet, Tracee};
use crate::store::FloatingPoint;
pub use search::{Found, Search};

const LAYOUT: FloatLayout = CONVENTIONS.float;

pub struct Status([u64; LAYOUT.words]);

impl Status {
    pub fn of(tracee: Tracee) -> io::Result<Self> {
        let mut status = Self([0; _]);
        tracee.read(RegisterSet::FloatingPoint, &mut status.0)?;
        Ok(status)
    }

    fn has(&self, bits: u64) -> bool {
        self.0[LAYOUT.status] & bits == bits
    }

    pub fn add_to(&self, seen: &mut FloatingPoint) {
        seen.underflow |= self.has(LAYOUT.underflow);
        seen.flush_to_zero |= self.has(LAYOUT.flush_to_zero);
        seen.operands_as_zero |= self.has(LAYOUT.operands_as_zero);
        if let Some((flag, _)) = LAYOUT.subnormal_operand {
            *seen.subnormal_operands.get_or_insert(false) |= self.has(flag);
        }
    }

    fn set(mut self, tracee: Tracee, bits: u64, are_set: bool) -> io::Result<()> {
        self.0[LAYOUT.status] = self.0[LAYOUT.status] & !bits | if are_set { bits } else { 0 };
        tracee.write(RegisterSet::FloatingPoint, &self.0)
    }
}

/// The length of the thread's SVE vectors.
pub fn sve_bytes(tracee: Tracee) -> Option<u32> {
    let mut header = [0; 2];
    (HOST.properties().has_scalable_vectors && tracee.read(RegisterSet::Sve, &mut header).is_ok())
        .then_some(u32::from(header[1] as u16))
}
