//! Readable names from symbols: demangled, with clones and OpenMP regions under their source function's name.

mod cpp;
mod rust;
mod suffix;

pub use cpp::LAMBDA;
pub use suffix::outlined_from;

use super::{DebugInfo, ElfAddress, Symbol};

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
            Self::of_stem(source.map_or(stem, |name| suffix::split(name).0)).labelled(&labels)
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

    fn of_stem(stem: &str) -> Self {
        let (full, short) = rust::demangle(stem).or_else(|| cpp::demangle(stem)).unwrap_or_else(|| {
            let text = module_procedure(stem).unwrap_or_else(|| stem.to_owned());
            // DWARF spells out the template arguments of a function that has no mangled name.
            let short = if text.contains(['<', '{']) { cpp::shorten(&text) } else { text.clone() };
            (text, short)
        });
        Self { full, base: short.clone(), short }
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
