//! Words for changes that several rules propose, in a language and for a compiler.

use super::Case;
use crate::advise::toolchain::{Compiler, Language, Toolchain};
use crate::binary::{Arch, Kind};
use crate::store::Source;

/// What a reduction with this operation computes, and its clause for a directive.
pub fn reduction(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::FloatMultiply => ("product", " reduction(*:…)"),
        Kind::FloatExtreme => ("minimum or maximum", " reduction(min or max:…)"),
        _ => ("sum", " reduction(+:…)"),
    }
}

impl Case<'_> {
    /// A clause on the directive and on the flag that makes it count.
    pub(super) fn simd_directive(&self, clauses: &str) -> String {
        let toolchain = self.toolchain();
        let sentinel = if toolchain.language == Language::Fortran { "!$omp" } else { "#pragma omp" };
        let flag = if toolchain.compiler == Compiler::Intel { "-qopenmp-simd" } else { "-fopenmp-simd" };
        let has_flag = toolchain.flags().any(|own| own.starts_with(flag.trim_end_matches("-simd")));
        let place = match self.is_array_expression() {
            true => format!("write it as a `do` loop after `{sentinel} simd{clauses}`"),
            false => format!("put `{sentinel} simd{clauses}` before the loop"),
        };
        match (self.simd_line(), has_flag) {
            (None, false) => format!("{place} and build with {flag}"),
            (None, true) => place,
            (Some(line), _) if !clauses.is_empty() && !line.contains("reduction") => {
                format!("add `{}` to its `omp simd`", clauses.trim_start())
            }
            (Some(_), false) => format!("build with {flag}, without which its `omp simd` is ignored"),
            (Some(_), true) => "find out why the compiler did not follow its `omp simd`".to_owned(),
        }
    }

    fn simd_line(&self) -> Option<String> {
        self.opening_lines()?.into_iter().find(|line| {
            line.starts_with(['#', '!']) && line.contains("omp ") && line.contains(" simd") && !line.contains(" end ")
        })
    }

    /// Fortran's directives need a `do` statement, which may have a name or a label before it.
    fn is_array_expression(&self) -> bool {
        let opens =
            |line: &String| line.starts_with("!$") || line.split([' ', '\t', ':', ';']).any(|word| word == "do");
        self.toolchain().language == Language::Fortran
            && self.opening_lines().is_some_and(|lines| !lines.last().is_some_and(opens))
    }

    /// Its first line and the one before, in lower case: compilers count a directive as a loop's first line, or not at all.
    fn opening_lines(&self) -> Option<Vec<String>> {
        let at = self.row().shape.source.as_ref()?;
        let Source::Text(source) = self.profile.run.code.sources.get(&*at.file)? else { return None };
        let text = source.text();
        let near = text.lines().take(at.first_line as usize).skip((at.first_line as usize).saturating_sub(2));
        Some(near.map(|line| line.trim_start().to_lowercase()).collect())
    }
}

impl Toolchain<'_> {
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
