//! The language that a function was written in, with or without debug information.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{FunctionCode, SourcePath, Symbol, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Language {
    C,
    Cpp,
    Fortran,
    Cython,
    Rust,
    Go,
    Assembly,
    /// Known to be none of these, as Swift, Zig, D and Julia are.
    Other,
    Unknown,
}

impl Language {
    /// Whether a C, C++ or Fortran compiler makes its code, or may.
    pub fn takes_c_flags(self) -> bool {
        matches!(self, Self::C | Self::Cpp | Self::Fortran | Self::Cython | Self::Unknown)
    }

    /// A clause.
    pub fn how_to_get_lines(self) -> &'static str {
        match self {
            Self::Rust => "set `debug = true` in its Cargo profile, and do not strip it",
            Self::Go => "link it without -s and -w, which `go run` and `go test` pass",
            Self::Assembly | Self::Other => "build it with debug information, and do not strip it",
            _ => "build it with -g",
        }
    }

    /// `producer` is the compiler's name for itself, and `code` DWARF's number for the language.
    pub fn of(producer: &str, code: Option<u16>, file: &str, symbol: &str) -> Self {
        let extension = Path::new(file).extension().and_then(|text| text.to_str()).unwrap_or_default();
        let producer = producer.split(" -").next().unwrap_or_default().trim().to_lowercase();
        let by_code = code.map(gimli::DwLang).and_then(Self::of_code);
        let by_symbol = || names::language_of(symbol);
        match &*extension.to_lowercase() {
            _ if producer == super::jit::JIT_COMPILER.to_lowercase() => Self::Other,
            _ if names::is_cython(symbol) => Self::Cython,
            // Without DWARF the producer is that of the file, which may hold other languages too.
            "" if code.is_none() && by_symbol().is_some() => by_symbol().unwrap_or(Self::Unknown),
            _ if producer.contains("rustc") => Self::Rust,
            "s" | "asm" => Self::Assembly,
            _ if producer == "go" || producer.starts_with("go ") => Self::Go,
            "pyx" | "pxd" | "pxi" => Self::Cython,
            // These call themselves C in DWARF, or are compiled through it.
            "zig" | "nim" | "jl" | "odin" | "chpl" | "py" => Self::Other,
            _ if by_code.is_some() => by_code.unwrap_or(Self::Unknown),
            _ if producer.contains("fortran") || producer.contains("flang") => Self::Fortran,
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => Self::Fortran,
            "cpp" | "cc" | "cxx" | "hpp" | "hh" | "hxx" | "tcc" => Self::Cpp,
            _ if ["zig", "ldc", "swift", "ghc"].iter().any(|name| producer.starts_with(name)) => Self::Other,
            "c" | "h" => by_symbol().unwrap_or(Self::C),
            _ => by_symbol().unwrap_or(Self::Unknown),
        }
    }

    fn of_code(code: gimli::DwLang) -> Option<Self> {
        Some(match code.static_string()?.strip_prefix("DW_LANG_")? {
            "C" | "C89" | "C99" | "C11" | "C17" | "C23" | "UPC" | "ObjC" | "OpenCL" => Self::C,
            "Rust" => Self::Rust,
            "Go" => Self::Go,
            "Mips_Assembler" | "Assembly" => Self::Assembly,
            "HIP" | "SYCL" => Self::Cpp,
            name if name.contains("C_plus_plus") => Self::Cpp,
            name if name.starts_with("Fortran") => Self::Fortran,
            _ => Self::Other,
        })
    }
}

impl FunctionCode {
    /// The compiler, with its flags if it recorded them. Empty if nothing names it.
    pub fn producer(&self) -> &str {
        self.compilation_options().or(self.module_compiler.as_deref()).unwrap_or_default()
    }

    pub fn language(&self) -> Language {
        let symbol = if let Symbol::Plain(raw) = &self.symbol { raw.as_str() } else { "" };
        let (code, file) = (self.debug.as_ref().and_then(|debug| debug.language), self.declaration().map(|at| at.file));
        Language::of(self.producer(), code, file.as_deref().unwrap_or_default(), symbol)
    }

    /// Whether Cython made it without line directives, so that its lines are at best those of the generated C.
    pub fn lacks_cython_lines(&self) -> bool {
        let is_source =
            |file: &SourcePath| [".pyx", ".pxd", ".pxi", ".py"].iter().any(|end| file.display().ends_with(end));
        self.language() == Language::Cython && !self.source_files().any(is_source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dwarf_the_file_or_the_symbol_tells_the_language() {
        let of =
            |producer, code: Option<gimli::DwLang>, file| Language::of(producer, code.map(|code| code.0), file, "f");
        assert_eq!(of("GNU C17 12.2.0 -g", Some(gimli::DW_LANG_C11), "a.h"), Language::C);
        assert_eq!(of("Go cmd/compile go1.26.3; regabi", Some(gimli::DW_LANG_Go), "a.go"), Language::Go);
        assert_eq!(of("GNU AS 2.40", Some(gimli::DW_LANG_Mips_Assembler), "k.S"), Language::Assembly);
        assert_eq!(of("zig 0.13.0", Some(gimli::DW_LANG_C99), "a.zig"), Language::Other);
        assert_eq!(of("GNU D 12.2.0", Some(gimli::DW_LANG_D), "a.d"), Language::Other);
        assert_eq!(of("flang version 22.1.0", None, ""), Language::Fortran);
        assert_eq!(Language::of("rustc version 1.94.0", None, "", "_Z4stepd"), Language::Cpp);
        for (symbol, language) in [
            ("_ZN4wave4step17h0123456789abcdefE", Language::Rust),
            ("_Z4stepd", Language::Cpp),
            ("__heat_MOD_relax._omp_fn.0", Language::Fortran),
            ("__pyx_pw_4heat_1relax", Language::Cython),
            ("$s4main5heavyySdSiF", Language::Other),
            ("_D4main5heavyFlZd", Language::Other),
            ("julia_heavy_1234", Language::Other),
            ("julia_set", Language::Unknown),
        ] {
            assert_eq!(Language::of("", None, "", symbol), language, "{symbol}");
        }
    }
}
