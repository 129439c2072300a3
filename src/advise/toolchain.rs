//! The language and the compiler of a function, so that a change can be put in their words.

use std::path::Path;

use crate::profile::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Rust,
    Assembly,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    /// With g++ and gfortran.
    Gcc,
    /// With flang and the vendors' builds of LLVM.
    Clang,
    Intel,
    Rustc,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Toolchain<'run> {
    pub language: Language,
    pub compiler: Compiler,
    /// The producer, with the flags if the compiler recorded them.
    options: &'run str,
}

impl<'run> Toolchain<'run> {
    pub fn of(function: &Function<'run>) -> Self {
        let file = function.declaration().map(|at| at.file);
        Self::new(function.compilation_options().unwrap_or_default(), file.as_deref(), &function.name)
    }

    fn new(options: &'run str, file: Option<&str>, name: &str) -> Self {
        let producer = options.split(" -").next().unwrap_or_default();
        let compiler = match producer {
            _ if producer.contains("rustc") => Compiler::Rustc,
            _ if producer.contains("Intel") => Compiler::Intel,
            _ if producer.contains("clang") || producer.contains("flang") => Compiler::Clang,
            _ if producer.starts_with("GNU") && !producer.starts_with("GNU AS") => Compiler::Gcc,
            _ => Compiler::Unknown,
        };
        let extension = file.and_then(|file| Path::new(file).extension()?.to_str()).unwrap_or_default();
        let language = match &*extension.to_lowercase() {
            _ if compiler == Compiler::Rustc => Language::Rust,
            _ if producer.contains("Fortran") || producer.contains("flang") => Language::Fortran,
            _ if producer.starts_with("GNU C++") => Language::Cpp,
            _ if producer.starts_with("GNU C") => Language::C,
            "s" | "asm" => Language::Assembly,
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => Language::Fortran,
            "cpp" | "cc" | "cxx" | "hpp" | "hh" | "hxx" | "tcc" => Language::Cpp,
            _ if name.contains("::") || name.contains('(') => Language::Cpp,
            "c" | "h" => Language::C,
            _ => Language::Unknown,
        };
        Self { language, compiler, options }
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
    use super::*;

    #[test]
    fn the_producer_and_the_file_name_the_language_the_compiler_and_the_level() {
        let of = |options, file, name| {
            let found = Toolchain::new(options, file, name);
            (found.language, found.compiler, found.optimisation())
        };
        assert_eq!(of("GNU C17 12.2.0 -g -O3 -O1", Some("a.h"), "f"), (Language::C, Compiler::Gcc, Some("1")));
        assert_eq!(of("GNU Fortran2008 12.2.0 -g", None, "m::f"), (Language::Fortran, Compiler::Gcc, Some("0")));
        assert_eq!(of("Debian clang version 19.1.4", Some("a.h"), "f(int)"), (Language::Cpp, Compiler::Clang, None));
        assert_eq!(of("clang LLVM (rustc version 1.94.0)", None, "a::f"), (Language::Rust, Compiler::Rustc, None));
        assert_eq!(of("GNU AS 2.40", Some("k.S"), "f"), (Language::Assembly, Compiler::Unknown, None));
        assert_eq!(of("", None, "f"), (Language::Unknown, Compiler::Unknown, None));
    }
}
