//! The kernels for x86-64: SSE2, AVX2 and AVX-512.

use std::arch::asm;

use super::{CHAIN_LENGTH, COMPUTE_ROUNDS, Kernels};

/// They add a register, since some cores fold the addition of a constant away.
pub fn dependent_additions() {
    // SAFETY: it changes only the registers that are declared.
    unsafe {
        asm!(
            "2:", ".rept {length}", "add {sum}, {rounds}", ".endr", "dec {rounds}", "jnz 2b",
            length = const CHAIN_LENGTH, sum = inout(reg) 0usize => _, rounds = inout(reg) COMPUTE_ROUNDS => _,
            options(nostack, nomem),
        );
    }
}

/// `$zero` clears register `\r`, and `$compute` is one round. `$end` spares later SSE code a penalty.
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

pub const BASELINE: Kernels = kernels!(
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
pub fn wider() -> [Option<Kernels>; 2] {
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
