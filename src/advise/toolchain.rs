//! The language and the compiler of a function, so that a change can be put in their words.

use crate::advise::architectures::Practice;
use crate::binary::Arch;
pub use crate::binary::Language;
use crate::profile::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    /// With g++ and gfortran.
    Gcc,
    /// With the vendors' builds of it.
    Clang,
    /// LLVM's, and the classic one that AMD and Arm ship.
    Flang,
    Intel,
    /// nvc, nvc++ and nvfortran, and PGI's before them.
    Nvidia,
    Rustc,
    /// One whose flags are not known here.
    Other,
    /// Nothing names it, and the language is one that gcc compiles. It gets the flags that gcc and clang share.
    Unknown,
}

/// What a flag is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Optimise,
    ThisCpu,
    FastMath,
    /// Multiplying by the reciprocal in place of dividing.
    Reciprocal,
    NoErrno,
    /// Complex arithmetic without the checks for overflow and NaN.
    PlainComplex,
    FlushToZero,
    OpenMpSimd,
    LinkTimeInlining,
    WideVectors,
    /// Printing why a loop is not vectorised.
    Remarks,
    /// Printing where single and double precision mix.
    PrecisionWarnings,
}

#[derive(Clone, Copy, Debug)]
pub struct Toolchain<'run> {
    pub language: Language,
    pub compiler: Compiler,
    arch: Arch,
    /// The producer, with the flags if the compiler recorded them.
    options: &'run str,
}

impl<'run> Toolchain<'run> {
    pub fn of(function: &Function<'run>) -> Self {
        match &function.structure {
            Some(structure) => Self::new(structure.code.producer(), structure.code.language(), structure.arch),
            None => Self::new("", Language::Unknown, Arch::default()),
        }
    }

    fn new(options: &'run str, language: Language, arch: Arch) -> Self {
        let producer = options.split(" -").next().unwrap_or_default().trim().to_lowercase();
        let compiler = match producer {
            _ if language == Language::Rust => Compiler::Rustc,
            _ if !language.takes_c_flags() => Compiler::Other,
            _ if producer.is_empty() => Compiler::Unknown,
            _ if producer.contains("intel") => Compiler::Intel,
            _ if producer.starts_with("nv") || producer.starts_with("pg") => Compiler::Nvidia,
            _ if producer.contains("flang") => Compiler::Flang,
            // C that is linked with Rust has no signature of its own.
            _ if producer.contains("rustc") => Compiler::Unknown,
            _ if producer.contains("clang") => Compiler::Clang,
            _ if producer.starts_with("gnu") => Compiler::Gcc,
            _ => Compiler::Other,
        };
        Self { language, compiler, arch, options }
    }

    /// `None` if the compiler has no such flag, or none that is known here.
    pub fn flag(&self, purpose: Purpose) -> Option<&'static str> {
        use Compiler::{Clang, Flang, Gcc, Intel, Nvidia, Other, Rustc, Unknown};
        use Purpose as P;
        let is_fortran = self.language == Language::Fortran;
        Some(match (purpose, self.compiler) {
            (P::ThisCpu, Rustc) => "-C target-cpu=native",
            (P::Remarks, Rustc) => "-C remark=loop-vectorize",
            (_, Rustc | Other) => return None,
            (P::Optimise, _) => "-O3",

            (P::ThisCpu, Nvidia) => "-tp=native",
            (P::FastMath | P::Reciprocal, Nvidia) => "-Mfprelaxed",
            (P::FlushToZero, Nvidia) => "-Mflushz -Mdaz",
            (P::OpenMpSimd, Nvidia) => "-mp",
            (P::Remarks, Nvidia) => "-Minfo=vect",
            (_, Nvidia) => return None,

            (P::ThisCpu, Intel) => "-xHost",
            (P::FastMath | P::Reciprocal | P::PlainComplex, Intel) => "-fp-model fast=2",
            (P::NoErrno, Intel) if !is_fortran => "-fno-math-errno",
            (P::FlushToZero, Intel) => "-ftz",
            (P::OpenMpSimd, Intel) => "-qopenmp-simd",
            (P::LinkTimeInlining, Intel) => "-ipo",
            (P::Remarks, Intel) => "-qopt-report=2",
            (_, Intel) => return None,

            (P::ThisCpu, _) => Practice::on(self.arch).this_cpu_flag,
            // gcc's -freciprocal-math does not move a division out of a loop.
            (P::Reciprocal, Clang | Flang) => "-freciprocal-math",
            (P::PlainComplex, Gcc | Unknown) => "-fcx-limited-range",
            (P::PlainComplex, Clang) if self.is_since(18) => "-fcx-limited-range",
            (P::PlainComplex, Flang) if self.is_since(22) => "-fcomplex-arithmetic=basic",
            (P::PlainComplex | P::FlushToZero, Flang) => return None,
            (P::FastMath | P::Reciprocal | P::PlainComplex | P::FlushToZero, _) => "-ffast-math",
            (P::NoErrno, _) if is_fortran => return None,
            (P::NoErrno, _) => "-fno-math-errno",
            (P::OpenMpSimd, Flang) if !self.is_since(22) => "-fopenmp",
            (P::OpenMpSimd, _) => "-fopenmp-simd",
            (P::LinkTimeInlining, _) => "-flto",
            (P::WideVectors | P::PrecisionWarnings, Flang) | (P::Remarks, Unknown) => return None,
            (P::WideVectors, _) => "-mprefer-vector-width=256",
            (P::Remarks, Gcc) => "-fopt-info-vec-missed",
            (P::Remarks, _) => "-Rpass-analysis=loop-vectorize",
            (P::PrecisionWarnings, _) if is_fortran => "-Wconversion-extra",
            (P::PrecisionWarnings, _) => "-Wdouble-promotion",
        })
    }

    /// The flags for those of these that the code was not built for. `None` unless the compiler has one for each.
    pub fn missing_flags(&self, purposes: &[Purpose]) -> Option<Vec<&'static str>> {
        purposes.iter().filter(|&&purpose| !self.has(purpose)).map(|&purpose| self.flag(purpose)).collect()
    }

    fn has(&self, purpose: Purpose) -> bool {
        let cpu = || self.flags().rev().find_map(|flag| flag.strip_prefix("-march=").or(flag.strip_prefix("-mcpu=")));
        match purpose {
            Purpose::Optimise => matches!(self.optimisation(), Some("3" | "fast")),
            // gcc records the CPU that `native` stood for.
            Purpose::ThisCpu => {
                cpu().is_some_and(|cpu| !["x86-64", "armv", "generic"].iter().any(|any| cpu.starts_with(any)))
            }
            _ => self.flags().any(|flag| Some(flag) == self.flag(purpose)),
        }
    }

    /// The flag that makes it call libmvec's version of a function. LLVM has a list of those that it knows.
    pub fn libmvec_flag(&self, function: &str) -> Option<&'static str> {
        let since = (Practice::on(self.arch).llvm_calls_libmvec_since)(function);
        let is_listed = since.is_some_and(|major| major == 0 || self.is_since(major));
        match self.compiler {
            Compiler::Gcc => Some("-ffast-math"),
            Compiler::Clang if is_listed => Some("-fno-math-errno -fveclib=libmvec"),
            Compiler::Flang if is_listed && self.is_since(21) => Some("-fveclib=libmvec"),
            Compiler::Flang if is_listed && self.is_since(18) => Some("-fveclib=LIBMVEC"),
            _ => None,
        }
    }

    /// By the major version that clang and flang give.
    fn is_since(&self, major: u32) -> bool {
        let version = self.options.split_once("lang version ").and_then(|(_, rest)| rest.split('.').next());
        version.and_then(|version| version.parse::<u32>().ok()).is_some_and(|version| version >= major)
    }

    /// Empty where none were recorded, as by clang without `-grecord-command-line`.
    pub fn flags(&self) -> impl DoubleEndedIterator<Item = &'run str> + use<'run> {
        self.options.split_whitespace().filter(|word| word.starts_with('-'))
    }

    /// What follows the last `-O`, as "2" or "fast". `None` where no flags were recorded.
    pub fn optimisation(&self) -> Option<&'run str> {
        match self.flags().rev().find_map(|flag| flag.strip_prefix("-O")) {
            Some("") => Some("1"),
            Some(level) => Some(level),
            None => (self.compiler == Compiler::Gcc && self.flags().next().is_some()).then_some("0"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::binary::Arch::{Aarch64, X86_64};

    const PURPOSES: [Purpose; 12] = {
        use Purpose::*;
        [
            Optimise,
            ThisCpu,
            FastMath,
            Reciprocal,
            NoErrno,
            PlainComplex,
            FlushToZero,
            OpenMpSimd,
            LinkTimeInlining,
            WideVectors,
            Remarks,
            PrecisionWarnings,
        ]
    };

    fn advised(options: &str, language: Language) -> Vec<&'static str> {
        let toolchain = Toolchain::new(options, language, X86_64);
        PURPOSES
            .into_iter()
            .filter_map(|purpose| toolchain.flag(purpose))
            .chain(toolchain.libmvec_flag("exp"))
            .collect()
    }

    #[test]
    fn the_producer_names_the_compiler_and_the_level() {
        let of = |options, language| {
            let found = Toolchain::new(options, language, X86_64);
            (found.compiler, found.optimisation())
        };
        assert_eq!(of("GNU C17 12.2.0 -g -O3 -O1", Language::C), (Compiler::Gcc, Some("1")));
        assert_eq!(of("GNU Fortran2008 12.2.0 -g", Language::Fortran), (Compiler::Gcc, Some("0")));
        assert_eq!(of("Debian clang version 19.1.4", Language::Cpp), (Compiler::Clang, None));
        assert_eq!(of(" F90 Flang - 1.5 2017-05-01", Language::Fortran), (Compiler::Flang, None));
        assert_eq!(of(" NVC++ 23.3-0", Language::Cpp), (Compiler::Nvidia, None));
        assert_eq!(of("clang LLVM (rustc version 1.94.0)", Language::Rust), (Compiler::Rustc, None));
        assert_eq!(of("", Language::Unknown), (Compiler::Unknown, None));
    }

    #[test]
    fn no_compiler_gets_the_flags_of_another() {
        for language in [Language::Go, Language::Assembly, Language::Other] {
            assert_eq!(advised("", language), [""; 0]);
        }
        assert_eq!(advised("Cray Fortran : Version 17.0", Language::Fortran), [""; 0]);
        assert!(advised("", Language::Rust).iter().all(|flag| flag.starts_with("-C ")));
        assert!(!advised(" NVC++ 23.3-0", Language::Cpp).iter().any(|flag| flag.starts_with("-f")));
        let of_flang = advised("flang version 22.1.0", Language::Fortran).join(" ");
        for refused in ["-fno-math-errno", "-fcx-limited-range", "-Wconversion-extra", "-mprefer"] {
            assert!(!of_flang.contains(refused), "{of_flang}");
        }
        assert!(!advised("AMD clang version 16.0.3", Language::C).contains(&"-fcx-limited-range"));
    }

    #[test]
    fn clang_is_not_said_to_call_vector_functions_that_it_does_not_know() {
        let flag = |arch, function| Toolchain::new("clang version 19.1.7", Language::C, arch).libmvec_flag(function);
        assert!(flag(X86_64, "expf").is_some() && flag(X86_64, "tanh").is_none() && flag(Aarch64, "exp").is_none());
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    #[ignore = "needs gfortran and clang-19"]
    fn compilers_take_the_flags_that_they_are_advised() {
        for (compiler, producer, language, kind) in [
            ("gcc", "GNU C17 12.2.0", Language::C, "c"),
            ("gfortran", "GNU Fortran2008 12.2.0", Language::Fortran, "f77"),
            ("clang-19", "clang version 19.1.7", Language::C, "c"),
        ] {
            let flags = advised(producer, language).join(" ");
            let input = ["-Werror", "-S", "-o", "-", "-x", kind, "/dev/null"];
            let output = Command::new(compiler).args(flags.split(' ')).args(input).output().unwrap();
            assert!(output.status.success(), "{compiler} {flags}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
