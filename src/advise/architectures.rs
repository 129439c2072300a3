//! What compilers and libraries do differently on each architecture, as far as advice depends on it.

use crate::binary::Arch;

/// What gives vectors of more than 128 bits.
#[derive(Clone, Copy, PartialEq)]
pub enum WideVectors {
    Avx,
    Sve,
}

pub struct Practice {
    /// Of gcc and clang.
    pub this_cpu_flag: &'static str,
    pub wide_vectors: WideVectors,
    /// Wider vectors than this often lower the clock or are split in two, and compilers avoid them by choice.
    pub surely_faster_bits: Option<u32>,
    /// Unoptimised C sets up a frame pointer even in a function that calls none.
    pub always_sets_frame_pointer: bool,
    /// The functions that every version of libmvec has.
    pub always_in_libmvec: &'static [&'static str],
    /// The first version of LLVM that calls libmvec's version of a function, or 0 if any does.
    pub llvm_calls_libmvec_since: fn(&str) -> Option<u32>,
}

const FIRST_IN_LIBMVEC: &[&str] = &["sin", "cos", "exp", "log", "pow"];

impl Practice {
    pub fn on(arch: Arch) -> Self {
        match arch {
            Arch::X86_64 => Self {
                this_cpu_flag: "-march=native",
                wide_vectors: WideVectors::Avx,
                surely_faster_bits: Some(256),
                always_sets_frame_pointer: true,
                always_in_libmvec: FIRST_IN_LIBMVEC,
                llvm_calls_libmvec_since: |function| match function.trim_end_matches('f') {
                    "tan" => Some(19),
                    other => FIRST_IN_LIBMVEC.contains(&other).then_some(0),
                },
            },
            Arch::Aarch64 => Self {
                this_cpu_flag: "-mcpu=native",
                wide_vectors: WideVectors::Sve,
                surely_faster_bits: None,
                always_sets_frame_pointer: false,
                always_in_libmvec: &[],
                llvm_calls_libmvec_since: |_| Some(21),
            },
        }
    }
}

pub fn this_cpu_flag(arch: Arch) -> &'static str {
    Practice::on(arch).this_cpu_flag
}
