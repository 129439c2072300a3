//! The kernels for AArch64: NEON and SVE.

use std::arch::asm;

use super::{CHAIN_LENGTH, COMPUTE_ROUNDS, Kernels};

/// They add a register, since some cores fold the addition of a constant away.
pub fn dependent_additions() {
    // SAFETY: it changes only the registers that are declared.
    unsafe {
        asm!(
            "2:", ".rept {length}", "add {sum}, {sum}, {rounds}", ".endr", "subs {rounds}, {rounds}, #1", "b.ne 2b",
            length = const CHAIN_LENGTH, sum = inout(reg) 0usize => _, rounds = inout(reg) COMPUTE_ROUNDS => _,
            options(nostack, nomem),
        );
    }
}

/// `$compute` is repeated for 24 sums as `\r`, which hides the latency of 9 cycles that an A64FX has on two pipes.
macro_rules! kernels {
    ($name:literal, $flops:expr, $compute:literal, $load:literal, $update:literal, $step:literal) => {{
        unsafe fn compute(rounds: usize) {
            // SAFETY: every register that it changes is declared.
            unsafe {
                asm!(
                    ".arch_extension sve",
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24", "movi v\\r\\().2d, #0", ".endr",
                    ".p2align 6", "2:",
                    ".irp r,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24", $compute, ".endr",
                    "subs x0, x0, #1", "b.ne 2b",
                    inout("x0") rounds => _, clobber_abi("C"), options(nostack, nomem),
                );
            }
        }
        Kernels { name: $name, flops_per_round: $flops, compute, load: sweep!($load, $step), update: sweep!($update, $step) }
    }};
}

/// `$body` handles vector `\r` of four at `x3`, in the first half, and at `x4`, in the second.
macro_rules! sweep {
    ($body:literal, $step:literal) => {{
        unsafe fn sweep(start: *mut u8, half: usize, passes: usize) {
            // SAFETY: the caller gives two halves, and every register that it changes is declared.
            unsafe {
                asm!(
                    ".arch_extension sve", "2:", "mov x3, x0", "mov x4, x1",
                    ".p2align 6", "3:", ".irp r,0,1,2,3", $body, ".endr",
                    $step, "cmp x3, x1", "b.lo 3b", "subs x2, x2, #1", "b.ne 2b",
                    in("x0") start, in("x1") start.add(half), inout("x2") passes => _, out("x3") _, out("x4") _,
                    clobber_abi("C"), options(nostack),
                );
            }
        }
        sweep
    }};
}

pub const BASELINE: Kernels = kernels!(
    "NEON",
    24 * 4,
    "fmla v\\r\\().2d, v0.2d, v0.2d",
    "ldr q0, [x3, #16*\\r]\n ldr q1, [x4, #16*\\r]",
    "ldr q0, [x3, #16*\\r]\n ldr q1, [x4, #16*\\r]\n eor v0.16b, v0.16b, v1.16b\n str q0, [x3, #16*\\r]",
    "add x3, x3, #64\n add x4, x4, #64"
);

/// SVE, where its vectors are longer than NEON's. Only a power of two divides [`super::STRIDE`].
pub fn wider() -> [Option<Kernels>; 1] {
    let mut bytes: usize = 0;
    if std::arch::is_aarch64_feature_detected!("sve") {
        // SAFETY: the CPU has SVE, and the instruction only sets its result.
        unsafe { asm!(".arch_extension sve", "rdvl {}, #1", out(reg) bytes, options(nostack, nomem)) };
    }
    let sve = kernels!(
        "SVE",
        24 * bytes / 4,
        "fmla z\\r\\().d, z0.d, z0.d[0]",
        "ldr z0, [x3, #\\r, mul vl]\n ldr z1, [x4, #\\r, mul vl]",
        "ldr z0, [x3, #\\r, mul vl]\n ldr z1, [x4, #\\r, mul vl]\n eor z0.d, z0.d, z1.d\n str z0, [x3, #\\r, mul vl]",
        "addvl x3, x3, #4\n addvl x4, x4, #4"
    );
    [(bytes > 16 && bytes.is_power_of_two()).then_some(sve)]
}
