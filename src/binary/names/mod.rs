//! Readable names from symbols: demangled, with clones and OpenMP regions under their source function's name.

mod cpp;
mod cython;
mod rust;
mod suffix;

pub use cpp::LAMBDA;
pub use suffix::outlined_from;

use super::{DebugInfo, ElfAddress, Language, Symbol};

/// The characters of another function's name that the name of a folded one quotes.
const LONGEST_QUOTED: usize = 60;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// With parameters but no return type: `assign(std::vector<Point> const&) [omp region 0]`.
    pub full: String,
    /// Without parameters and template arguments: `assign [omp region 0]`.
    pub short: String,
    /// The qualified name in the source, with no decoration: `assign`.
    pub base: String,
}

impl Name {
    pub(super) fn plain(text: String) -> Self {
        Self { full: text.clone(), short: text.clone(), base: text }
    }

    /// The full one, without the labels of clones and regions.
    pub(super) fn unlabelled(&self) -> &str {
        self.short.strip_prefix(&self.base).and_then(|labels| self.full.strip_suffix(labels)).unwrap_or(&self.full)
    }

    /// By its [`Self::short`] form.
    pub fn is_openmp_region(short: &str) -> bool {
        short.contains(&format!("[{}", suffix::REGION))
    }

    pub(super) fn of_function(symbol: &Symbol, entry: ElfAddress, debug: Option<&DebugInfo>) -> Option<Self> {
        let described = |raw: &str| {
            let (stem, labels) = suffix::split(raw);
            // Fortran's symbols omit the host of a contained procedure, and call every program `MAIN__`.
            let better = debug.filter(|debug| debug.is_fortran() || stem.is_empty());
            let source = better.and_then(|debug| debug.source_routine(0)?.name.as_deref());
            let name = Self::of_stem(source.map_or(stem, |name| suffix::split(name).0));
            // flang writes a program's name in capitals.
            let is_program = stem.starts_with("_QQmain") || stem.starts_with("_QFP");
            if is_program && source.is_some() { Self::plain(name.full.to_lowercase()) } else { name }.labelled(&labels)
        };
        Some(match symbol {
            Symbol::None => described(debug?.routine(0)?.name.as_deref()?),
            Symbol::Plain(raw) => described(raw),
            Symbol::PltStub(Some(raw)) => Self::of_symbol(raw).followed_by("@plt"),
            Symbol::PltStub(None) => Self::plain(".plt".into()).followed_by(&format!(" [{entry}]")),
            Symbol::IfuncResolver(raw) => Self::of_symbol(raw).followed_by(" [resolver]"),
            Symbol::IfuncVariant { ifunc, own: None } => {
                Self::of_symbol(ifunc).followed_by(&format!(" [ifunc {entry}]"))
            }
            Symbol::IfuncVariant { ifunc, own: Some(raw) } => {
                let ifunc = Self::of_symbol(ifunc);
                match raw.strip_prefix(&ifunc.base).and_then(|rest| rest.strip_prefix('.')) {
                    Some(target) => ifunc.followed_by(&format!(" [{target}]")),
                    None => Self { base: ifunc.base, ..described(raw) },
                }
            }
        })
    }

    pub(super) fn of_symbol(raw: &str) -> Self {
        let (stem, labels) = suffix::split(raw);
        Self::of_stem(stem).labelled(&labels)
    }

    /// Without the labels of clones and regions.
    pub(super) fn of_source(raw: &str) -> Self {
        Self::of_stem(suffix::split(raw).0)
    }

    /// Whether it is an instance of a template, or a member of one. With a lambda it has lines that others have not.
    pub(super) fn is_generic(&self) -> bool {
        let qualified = self.full.split('(').next().unwrap_or_default();
        qualified.matches('<').count() > self.base.matches('<').count()
            && !["{lambda", "$_", "{closure"].iter().any(|sign| self.full.contains(sign))
    }

    /// `others` has the raw names of some of the `count` functions that share its code.
    pub(super) fn folded_with(self, others: &[String], count: usize) -> Self {
        let quote = |raw: &String| {
            let other = Self::of_symbol(raw);
            let text = if other.short == self.short { other.full } else { other.short };
            match text.char_indices().nth(LONGEST_QUOTED) {
                Some((end, _)) => format!("{}…", &text[..end]),
                None => text,
            }
        };
        let more = match count.saturating_sub(others.len()) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let label = format!(" [folded with {}{more}]", Vec::from_iter(others.iter().map(quote)).join(", "));
        self.followed_by(&label)
    }

    fn of_stem(stem: &str) -> Self {
        let (full, short) = rust::demangle(stem).or_else(|| cpp::demangle(stem)).unwrap_or_else(|| {
            let text = module_procedure(stem).or_else(|| as_by_gfortran(stem)).unwrap_or_else(|| stem.to_owned());
            // DWARF spells out the template arguments of a function that has no mangled name.
            let short = if text.contains(['<', '{']) { cpp::shorten(&text) } else { text.clone() };
            (text, short)
        });
        // Compiled as C++, Cython's name is mangled once more.
        cython::demangle(&short).map_or_else(|| Self { full, base: short.clone(), short }, Self::plain)
    }

    fn labelled(self, labels: &[String]) -> Self {
        match (labels, self.full.is_empty()) {
            ([], _) => self,
            (_, true) => Self::plain(format!("[{}]", labels.join(", "))),
            (_, false) => self.followed_by(&format!(" [{}]", labels.join(", "))),
        }
    }

    fn followed_by(self, text: &str) -> Self {
        Self { full: self.full + text, short: self.short + text, base: self.base }
    }
}

/// Whether a symbol is that of a C++ lambda's body or of a Rust closure.
pub fn is_closure(raw: &str) -> bool {
    // Most are neither, and demangling is slow.
    ["Ul", "$_", "closure", "_RNC", LAMBDA].iter().any(|sign| raw.contains(sign)) && {
        let name = Name::of_symbol(raw).base;
        name.ends_with(LAMBDA) || name.rsplit("::").next().is_some_and(|last| last.contains("{closure"))
    }
}

pub fn is_cython(raw: &str) -> bool {
    raw.starts_with("__pyx_") || raw.starts_with("_Z") && raw.contains("__pyx_")
}

/// The language whose compiler makes symbols like this.
pub fn language_of(raw: &str) -> Option<Language> {
    let stem = suffix::split(raw).0;
    let is_numbered = |text: &str| text.starts_with(|letter: char| letter.is_ascii_digit());
    let is_julia =
        (stem.starts_with("julia_") || stem.starts_with("japi1_")) && stem.rsplit('_').next().is_some_and(is_numbered);
    let is_swift_or_d = stem.starts_with("$s") || stem.strip_prefix("_D").is_some_and(is_numbered);
    match stem {
        _ if rust::demangle(stem).is_some() => Some(Language::Rust),
        _ if stem.starts_with("_Z") => Some(Language::Cpp),
        _ if module_procedure(stem).is_some() || stem == "MAIN__" || stem == "_QQmain" => Some(Language::Fortran),
        _ => (is_julia || is_swift_or_d).then_some(Language::Other),
    }
}

/// A Fortran module procedure as gfortran, Intel's compilers or flang spell it. Fortran's own names are in lower case,
/// so the capitals cannot be part of one.
fn module_procedure(symbol: &str) -> Option<String> {
    let gfortran = || symbol.strip_prefix("__")?.split_once("_MOD_");
    let intel = || symbol.strip_suffix('_')?.split_once("_mp_");
    let flang = || symbol.strip_prefix("_QM")?.split_once('P');
    let (module, procedure) = gfortran().or_else(flang).or_else(intel)?;
    let is_name = |text: &str| !text.is_empty() && !text.contains(|letter: char| letter.is_ascii_uppercase());
    (is_name(module) && is_name(procedure) && !module.starts_with('_')).then(|| format!("{module}::{procedure}"))
}

/// For flang's symbol of a program or an internal procedure, the one that gfortran gives it.
fn as_by_gfortran(symbol: &str) -> Option<String> {
    let internal = || symbol.strip_prefix("_Q")?.split_once('F')?.1.rsplit_once('P').map(|(_, name)| name);
    if symbol == "_QQmain" { Some("MAIN__") } else { internal().filter(|name| !name.is_empty()) }.map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_names(raw: &str, full: &str, short: &str, base: &str) {
        assert_eq!(Name::of_symbol(raw), Name { full: full.into(), short: short.into(), base: base.into() });
    }

    #[test]
    fn regions_and_clones_stand_under_their_source_function() {
        assert_names("_Z6assignl._omp_fn.2", "assign(long) [omp region 2]", "assign [omp region 2]", "assign");
        assert_names("main.omp_outlined", "main [omp region 0]", "main [omp region 0]", "main");
        assert_names("main.omp_outlined_debug__.3", "main [omp region 3]", "main [omp region 3]", "main");
        assert_names("main.extracted.15", "main [omp region 15]", "main [omp region 15]", "main");
        assert_names(
            "_QMheatPrelax..omp_par.1",
            "heat::relax [omp region 1]",
            "heat::relax [omp region 1]",
            "heat::relax",
        );
        assert_names(".omp_outlined..4", "[omp region 4]", "[omp region 4]", "[omp region 4]");
        assert_names("f.constprop.0.isra.0", "f [constprop.0, isra.0]", "f [constprop.0, isra.0]", "f");
    }

    #[test]
    fn suffixes_that_only_keep_symbols_unique_are_dropped() {
        for raw in ["f.lto_priv.0", "f.llvm.1234567", "f.__uniq.99", "f.0", "f.localalias"] {
            assert_names(raw, "f", "f", "f");
        }
    }

    #[test]
    fn a_name_that_is_not_understood_is_left_alone() {
        for raw in ["runtime.mallocgc", "_Znot_mangled", "dgemm_", ".hidden", "_Rx", "é.<"] {
            assert_eq!(Name::of_symbol(raw).full, raw);
        }
    }

    #[test]
    fn fortran_module_procedures_are_qualified() {
        for raw in ["__heat_MOD_relax", "heat_mp_relax_", "_QMheatPrelax"] {
            assert_names(raw, "heat::relax", "heat::relax", "heat::relax");
        }
    }

    #[test]
    fn flang_and_gfortran_agree_on_programs_and_internal_procedures() {
        for (flang, gfortran) in [("_QQmain..omp_par", "MAIN__._omp_fn.0"), ("_QMheatFrelaxPrim", "rim.0")] {
            assert_eq!(Name::of_symbol(flang), Name::of_symbol(gfortran));
        }
    }

    #[test]
    fn cython_functions_have_the_names_of_their_source() {
        for (raw, name) in [
            ("__pyx_pf_7cy_loop_relax", "relax"),
            ("__pyx_pw_7cy_loop_1relax", "relax"),
            ("__pyx_f_3pkg_4core_relax_all", "relax_all"),
            ("__pyx_pw_3pkg_4core_5relax_all", "relax_all"),
            ("__pyx_pf_4core_4calc_sum", "calc_sum"),
            ("__pyx_pf_4core_4Grid_2relax", "Grid.relax"),
            ("__pyx_pf_4core_4Grid_6__init__", "Grid.__init__"),
            ("__pyx_gb_4core_5pairs_2generator", "pairs.generator"),
            ("__pyx_fuse_1_0__pyx_f_4core_relax", "relax"),
            ("_ZL20__pyx_pf_4core_relaxP7_objectl", "relax"),
            ("__pyx_pymod_exec_core", "__pyx_pymod_exec_core"),
            ("__pyx_pf_99core_relax", "__pyx_pf_99core_relax"),
        ] {
            assert_names(raw, name, name, name);
        }
    }

    #[test]
    fn rust_names_lose_their_hash() {
        assert_names("_ZN4wave4step17h0123456789abcdefE.llvm.42", "wave::step", "wave::step", "wave::step");
        let raw = "_ZN50_$LT$wave..Grid$LT$T$GT$$u20$as$u20$wave..Step$GT$4step17h0123456789abcdefE";
        let short = "<wave::Grid as wave::Step>::step";
        assert_names(raw, "<wave::Grid<T> as wave::Step>::step", short, short);
        assert_names("_RINvCs1234_4wave4stepdEB2_", "wave::step::<f64>", "wave::step", "wave::step");
    }

    #[test]
    fn default_template_arguments_are_left_out() {
        let update = "_Z6updateRKSt6vectorI5PointSaIS0_EERS2_";
        assert_names(update, "update(std::vector<Point> const&, std::vector<Point>&)", "update", "update");
        let count =
            "_Z5countRSt3mapINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEiSt4lessIS5_ESaISt4pairIKS5_iEEE";
        assert_names(count, "count(std::map<std::string, int>&)", "count", "count");
    }

    #[test]
    fn a_template_function_begins_with_its_name() {
        assert_names("_ZN2ns3sumIdEET_PKS1_i", "ns::sum<double>(double const*, int)", "ns::sum", "ns::sum");
    }

    #[test]
    fn operators_keep_their_brackets() {
        assert_names("_ZNK4GridIiEclEi", "Grid<int>::operator()(int) const", "Grid::operator()", "Grid::operator()");
        assert_names("_ZlsR4Gridi", "operator<<(Grid&, int)", "operator<<", "operator<<");
        assert_eq!(Name::of_symbol("_ZltIiEb4GridIT_ES2_").short, "operator<");
        assert_eq!(Name::of_symbol("_ZNK4GridIiEptEv").short, "Grid::operator->");
        assert_eq!(Name::of_symbol("_ZNK4GridcvbEv").short, "Grid::operator bool");
    }

    #[test]
    fn a_lambda_has_one_short_name_under_gcc_and_clang() {
        for raw in ["_ZZ4mainENKUliE_clEi", "_ZZ4mainENK3$_0clEi", "main::{lambda}::operator()"] {
            assert_eq!(Name::of_symbol(raw).short, "main::{lambda}");
        }
        assert_eq!(Name::of_symbol("_ZZNK4Grid3runEiENKUliE_clEi").short, "Grid::run::{lambda}");
    }
}
