//! The loops that reach a core's peaks. They are assembly, so that no build setting changes what they measure.
#![allow(unsafe_code)]

#[cfg_attr(target_arch = "x86_64", path = "x86.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod host;

use host::{BASELINE, wider};

/// Buffers come in multiples of this many bytes: two halves, each of 8 of the longest vectors that SVE allows.
pub const STRIDE: usize = 4096;

const COMPUTE_ROUNDS: usize = 10_000;
/// The additions in a round of [`tick`].
const CHAIN_LENGTH: usize = 64;

/// A kernel over memory: its start, the bytes in each of its two halves, and the number of passes.
type Sweep = unsafe fn(*mut u8, usize, usize);

/// Only this module makes one, and only for instructions that the CPU has.
#[derive(Clone, Copy)]
pub struct Kernels {
    pub name: &'static str,
    flops_per_round: usize,
    compute: unsafe fn(usize),
    load: Sweep,
    update: Sweep,
}

impl Kernels {
    pub fn widest() -> Self {
        wider().into_iter().flatten().next().unwrap_or(BASELINE)
    }

    /// Independent multiply-adds in double precision. Returns their FLOPs.
    pub fn compute(self) -> usize {
        // SAFETY: the CPU has the instructions, and they touch no memory.
        unsafe { (self.compute)(COMPUTE_ROUNDS) };
        COMPUTE_ROUNDS * self.flops_per_round
    }

    /// Reads the buffer. Returns the bytes loaded.
    pub fn load(self, buffer: &mut [u8], passes: usize) -> usize {
        2 * sweep(self.load, buffer, passes)
    }

    /// Reads both halves, and writes their exclusive or over the first. Returns the bytes loaded and stored.
    pub fn update(self, buffer: &mut [u8], passes: usize) -> usize {
        3 * sweep(self.update, buffer, passes)
    }
}

/// Additions of which each waits for the last. Returns their number, which is that of the cycles on any core.
pub fn tick() -> usize {
    host::dependent_additions();
    CHAIN_LENGTH * COMPUTE_ROUNDS
}

/// Returns the bytes of one half, times the passes.
fn sweep(kernel: Sweep, buffer: &mut [u8], passes: usize) -> usize {
    let half = buffer.len() / STRIDE * STRIDE / 2;
    if half > 0 && passes > 0 {
        // SAFETY: the CPU has the instructions. They go through both halves in steps that divide a half, at least
        // once, with accesses that need no alignment.
        unsafe { kernel(buffer.as_mut_ptr(), half, passes) };
    }
    half * passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_that_this_cpu_has_goes_over_each_byte_once_a_pass_and_no_further() {
        for kernels in wider().into_iter().flatten().chain([BASELINE]) {
            let mut buffer = [vec![1; STRIDE], vec![4; STRIDE], vec![8; 100]].concat();
            assert_eq!(kernels.update(&mut buffer, 3), 9 * STRIDE);
            assert_eq!(kernels.load(&mut buffer, 2), 4 * STRIDE);
            assert!(kernels.compute() > 0);
            assert!(buffer == [vec![5; STRIDE], vec![4; STRIDE], vec![8; 100]].concat(), "{}", kernels.name);
        }
    }
}
