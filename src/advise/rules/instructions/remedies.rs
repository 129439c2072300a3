//! Words for changes that several rules propose, in a language and for a compiler.

use crate::advise::toolchain::{Compiler, Language, Toolchain};
use crate::binary::{Arch, Kind};

/// What a reduction with this operation computes, and its clause for a directive.
pub fn reduction(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::FloatMultiply => ("product", " reduction(*:…)"),
        Kind::FloatExtreme => ("minimum or maximum", " reduction(min or max:…)"),
        _ => ("sum", " reduction(+:…)"),
    }
}

impl Toolchain<'_> {
    /// The directive with its clauses, and the flag that makes it count.
    pub(super) fn simd_directive(&self, clauses: &str) -> String {
        let sentinel = if self.language == Language::Fortran { "!$omp" } else { "#pragma omp" };
        let flag = if self.compiler == Compiler::Intel { "-qopenmp-simd" } else { "-fopenmp-simd" };
        format!("put `{sentinel} simd{clauses}` before the loop and build with {flag}")
    }

    /// A sentence.
    pub(super) fn ask_why(&self) -> &'static str {
        match self.compiler {
            Compiler::Gcc => "-fopt-info-vec-missed prints the compiler's reason.",
            Compiler::Clang => "-Rpass-analysis=loop-vectorize prints the compiler's reason.",
            Compiler::Intel => "-qopt-report=2 gives the compiler's reason.",
            Compiler::Rustc => "-C remark=loop-vectorize prints the compiler's reason.",
            Compiler::Unknown => "The compiler's optimisation report gives its reason.",
        }
    }

    pub fn for_this_cpu(&self, arch: Arch) -> &'static str {
        match (self.compiler, arch) {
            (Compiler::Rustc, _) => "-C target-cpu=native",
            (Compiler::Intel, _) => "-xHost",
            (_, Arch::X86_64) => "-march=native",
            (_, Arch::Aarch64) => "-mcpu=native",
        }
    }

    /// A clause on promising that arrays do not overlap.
    pub(super) fn no_overlap(&self) -> &'static str {
        match self.language {
            Language::C => "declare the pointers `restrict`",
            Language::Fortran => "use allocatable or `contiguous` arrays in place of pointers",
            Language::Rust => "iterate over the slices with `zip`",
            _ => "declare the pointers `__restrict`",
        }
    }
}
