//! The loops that reach a core's peaks. They are assembly, so that no build setting changes what they measure.
#![allow(unsafe_code)]

use std::arch::asm;

/// Buffers come in multiples of this many bytes: two halves, each of 8 of the longest vectors that SVE allows.
pub const STRIDE: usize = 4096;

const COMPUTE_ROUNDS: usize = 10_000;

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
    const LENGTH: usize = 64;
    // They add a register, since some cores fold the addition of a constant away.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it changes only the registers that are declared.
    unsafe {
        asm!(
            "2:", ".rept {length}", "add {sum}, {rounds}", ".endr", "dec {rounds}", "jnz 2b",
            length = const LENGTH, sum = inout(reg) 0usize => _, rounds = inout(reg) COMPUTE_ROUNDS => _,
            options(nostack, nomem),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it changes only the registers that are declared.
    unsafe {
        asm!(
            "2:", ".rept {length}", "add {sum}, {sum}, {rounds}", ".endr", "subs {rounds}, {rounds}, #1", "b.ne 2b",
            length = const LENGTH, sum = inout(reg) 0usize => _, rounds = inout(reg) COMPUTE_ROUNDS => _,
            options(nostack, nomem),
        );
    }
    LENGTH * COMPUTE_ROUNDS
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

/// `$zero` clears register `\r`, and `$compute` is one round. `$end` spares later SSE code a penalty.
#[cfg(target_arch = "x86_64")]
macro_rules! kernels {
    ($name:literal, $bytes:literal, $flops:expr, $zero:literal, $compute:literal, $load:literal, $update:literal, $end:literal) => {{
        unsafe fn compute(rounds: usize) {
            // SAFETY: every register that it changes is declared.
            unsafe {
                asm!(
                    ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15", $zero, ".endr",
                    ".p2align 6", "2:", $compute, "dec rdi", "jnz 2b", $end,
                    inout("rdi") rounds => _, clobber_abi("C"), options(nostack, nomem),
                );
            }
        }
        Kernels {
            name: $name,
            flops_per_round: $flops,
            compute,
            load: sweep!($bytes, $load, $end),
            update: sweep!($bytes, $update, $end),
        }
    }};
}

/// `$body` handles vector `\r` of four at `rax`, in the first half, and at `rcx`, in the second.
#[cfg(target_arch = "x86_64")]
macro_rules! sweep {
    ($bytes:literal, $body:literal, $end:literal) => {{
        unsafe fn sweep(start: *mut u8, half: usize, passes: usize) {
            // SAFETY: the caller gives two halves, and every register that it changes is declared.
            unsafe {
                asm!(
                    "2:", "mov rax, rdi", "mov rcx, rsi",
                    ".p2align 6", "3:", ".irp r,0,1,2,3", $body, ".endr",
                    "add rax, {step}", "add rcx, {step}", "cmp rax, rsi", "jb 3b", "dec rdx", "jnz 2b", $end,
                    step = const 4 * $bytes, in("rdi") start, in("rsi") start.add(half), inout("rdx") passes => _,
                    out("rax") _, out("rcx") _, clobber_abi("C"), options(nostack),
                );
            }
        }
        sweep
    }};
}

#[cfg(target_arch = "x86_64")]
const BASELINE: Kernels = kernels!(
    "SSE2",
    16,
    14 * 2,
    "xorps xmm\\r, xmm\\r",
    ".irp r,0,1,2,3,4,5,6,7\n mulpd xmm\\r, xmm15\n .endr\n .irp r,8,9,10,11,12,13\n addpd xmm\\r, xmm15\n .endr",
    "movups xmm0, [rax + 16*\\r]\n movups xmm1, [rcx + 16*\\r]",
    "movups xmm0, [rax + 16*\\r]\n movups xmm1, [rcx + 16*\\r]\n xorps xmm0, xmm1\n movups [rax + 16*\\r], xmm0",
    ""
);

/// Widest first.
#[cfg(target_arch = "x86_64")]
fn wider() -> [Option<Kernels>; 2] {
    let avx512 = kernels!(
        "AVX-512",
        64,
        14 * 16,
        "vxorps xmm\\r, xmm\\r, xmm\\r",
        ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n vfmadd231pd zmm\\r, zmm14, zmm15\n .endr",
        "vmovups zmm0, [rax + 64*\\r]\n vmovups zmm1, [rcx + 64*\\r]",
        "vmovups zmm0, [rax + 64*\\r]\n vpxord zmm0, zmm0, [rcx + 64*\\r]\n vmovups [rax + 64*\\r], zmm0",
        "vzeroupper"
    );
    let avx2 = kernels!(
        "AVX2",
        32,
        14 * 8,
        "vxorps xmm\\r, xmm\\r, xmm\\r",
        ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13\n vfmadd231pd ymm\\r, ymm14, ymm15\n .endr",
        "vmovups ymm0, [rax + 32*\\r]\n vmovups ymm1, [rcx + 32*\\r]",
        "vmovups ymm0, [rax + 32*\\r]\n vpxor ymm0, ymm0, [rcx + 32*\\r]\n vmovups [rax + 32*\\r], ymm0",
        "vzeroupper"
    );
    [
        is_x86_feature_detected!("avx512f").then_some(avx512),
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(avx2),
    ]
}

/// `$compute` is repeated for 24 sums as `\r`, which hides the latency of 9 cycles that an A64FX has on two pipes.
#[cfg(target_arch = "aarch64")]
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
#[cfg(target_arch = "aarch64")]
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

#[cfg(target_arch = "aarch64")]
const BASELINE: Kernels = kernels!(
    "NEON",
    24 * 4,
    "fmla v\\r\\().2d, v0.2d, v0.2d",
    "ldr q0, [x3, #16*\\r]\n ldr q1, [x4, #16*\\r]",
    "ldr q0, [x3, #16*\\r]\n ldr q1, [x4, #16*\\r]\n eor v0.16b, v0.16b, v1.16b\n str q0, [x3, #16*\\r]",
    "add x3, x3, #64\n add x4, x4, #64"
);

/// SVE, where its vectors are longer than NEON's. Only a power of two divides [`STRIDE`].
#[cfg(target_arch = "aarch64")]
fn wider() -> [Option<Kernels>; 1] {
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
