//! Words for changes that several rules propose, in a language and for a compiler.

use super::HotLoop;
use crate::advise::toolchain::{Compiler, Language, Purpose, Toolchain};
use crate::binary::Kind;
use crate::store::Source;

/// What a reduction with this operation computes, and its clause for a directive.
pub fn reduction(kind: Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::FloatMultiply => ("product", " reduction(*:…)"),
        Kind::FloatExtreme => ("minimum or maximum", " reduction(min or max:…)"),
        _ => ("sum", " reduction(+:…)"),
    }
}

impl HotLoop<'_> {
    /// A clause on the directive and on the flag that makes it count. `None` for a language without OpenMP.
    pub(super) fn simd_directive(&self, clauses: &str) -> Option<String> {
        let toolchain = Some(self.toolchain()).filter(Toolchain::has_openmp)?;
        let sentinel = if toolchain.language == Language::Fortran { "!$omp" } else { "#pragma omp" };
        let flag = toolchain.flag(Purpose::OpenMpSimd).unwrap_or("OpenMP");
        let has_flag = toolchain.flags().any(|given| given.starts_with(flag.trim_end_matches("-simd")));
        let place = match self.is_array_expression() {
            true => format!("write it as a `do` loop after `{sentinel} simd{clauses}`"),
            false => format!("put `{sentinel} simd{clauses}` before the loop"),
        };
        Some(match (self.simd_line(), has_flag) {
            (None, false) => format!("{place} and build with {flag}"),
            (None, true) => place,
            (Some(line), _) if !clauses.is_empty() && !line.contains("reduction") => {
                format!("add `{}` to its `omp simd`", clauses.trim_start())
            }
            (Some(_), false) => format!("build with {flag}, without which its `omp simd` is ignored"),
            (Some(_), true) => "find out why the compiler did not follow its `omp simd`".to_owned(),
        })
    }

    /// A clause that starts with "build", if its flags are known to keep the compiler from vectorising.
    pub(super) fn flags_for_vectors(&self) -> Option<String> {
        let toolchain = self.toolchain();
        let is_too_low = |level: &&str| {
            matches!(*level, "1" | "s" | "z" | "g")
                || *level == "2"
                    && toolchain.compiler == Compiler::Gcc
                    && toolchain.flags().all(|flag| flag != "-ftree-vectorize")
        };
        let switched_off = toolchain
            .flags()
            .find(|flag| matches!(*flag, "-fno-tree-vectorize" | "-fno-vectorize" | "-fno-tree-loop-vectorize"));
        let level = toolchain.optimisation().filter(is_too_low);
        let changes = [
            switched_off.map(|flag| format!("without {flag}")),
            level.map(|level| format!("{} in place of -O{level}", toolchain.optimised())),
        ];
        changes
            .into_iter()
            .flatten()
            .reduce(|first, second| format!("{first}, and {second}"))
            .map(|how| format!("build {how}"))
    }

    /// Not if its function has `restrict` already.
    pub(super) fn could_promise_no_overlap(&self) -> bool {
        let has_restrict = || {
            let (at, declared) = (self.row().shape.source.as_ref()?, self.function.declaration()?);
            let Source::Text(source) = self.profile.run.code.sources.get(&*at.file)? else { return None };
            let text = source.text();
            let mut before = text.lines().take(at.first_line as usize).skip(declared.line.saturating_sub(1) as usize);
            Some(declared.file == at.file && before.any(|line| line.contains("restrict")))
        };
        has_restrict() != Some(true)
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
    /// Whether its source can have OpenMP's directives.
    pub fn has_openmp(&self) -> bool {
        self.language.takes_c_flags() && self.language != Language::Cython
    }

    /// A sentence.
    pub(super) fn ask_why(&self) -> String {
        match self.flag(Purpose::Remarks) {
            Some(flag) => format!("{flag} prints the compiler's reason."),
            None => "The compiler's optimisation report gives its reason.".to_owned(),
        }
    }

    /// What follows "Build".
    pub fn for_this_cpu(&self) -> String {
        self.flag(Purpose::ThisCpu).map_or("for this kind of CPU".to_owned(), |flag| format!("with {flag}"))
    }

    /// What follows "Build".
    pub fn optimised(&self) -> String {
        self.optimised_and("").unwrap_or("with full optimisation".to_owned())
    }

    /// The same with further flags. It has none that the code was built with, and is `None` if that leaves none.
    pub(super) fn optimised_and(&self, further: &str) -> Option<String> {
        let basic = self.missing_flags(&[Purpose::Optimise, Purpose::ThisCpu]).unwrap_or(vec!["full optimisation"]);
        let is_given =
            |flag: &str| self.flags().any(|given| given == flag || (given, flag) == ("-Ofast", "-ffast-math"));
        let all = Vec::from_iter(basic.into_iter().chain(further.split_whitespace().filter(|flag| !is_given(flag))));
        (!all.is_empty()).then(|| format!("with {}", all.join(" ")))
    }

    /// A clause that offers a flag in place of a change to the source, or nothing.
    pub(super) fn or_build_with(&self, purpose: Purpose) -> String {
        self.flag(purpose).map(|flag| format!(", or build with {flag}")).unwrap_or_default()
    }

    /// A clause on promising that arrays do not overlap.
    pub(super) fn no_overlap(&self) -> &'static str {
        match self.language {
            Language::C => "declare the pointers `restrict`",
            Language::Cpp | Language::Unknown => "declare the pointers `__restrict`",
            Language::Fortran => "use allocatable or `contiguous` arrays in place of pointers",
            Language::Rust => "iterate over the slices with `zip`",
            Language::Cython => "declare the memoryviews contiguous, as `double[::1]`, and turn `boundscheck` off",
            Language::Go | Language::Assembly | Language::Other => "tell the compiler that the arrays do not overlap",
        }
    }
}
