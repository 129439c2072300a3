//! What is worth trying, on this machine and for this program.

use std::collections::BTreeSet;

use super::built::{Built, Family, Source, is_fortran};
use super::evidence::{Evidence, Sign};
use super::recipe::{Change, Files, Recipe, THE_LINK};
use crate::advise::this_cpu_flag;
use crate::machine::Machine;
use crate::process::{HOST, Program};

/// A fused multiply-add rounds once, where the two operations round twice.
pub const NO_FUSING: &str = "-ffp-contract=off";
pub const FAST_MATH: &str = "-ffast-math";
/// Each is tried for a file that the whole of it makes faster and wrong.
pub const PARTS_OF_FAST_MATH: [&str; 3] = [
    "-fassociative-math -fno-signed-zeros -fno-trapping-math",
    "-freciprocal-math",
    "-ffinite-math-only -fno-signed-zeros",
];
pub const LINK_TIME: &str = "-flto";
pub const THREADS: &str = "OMP_NUM_THREADS";

/// clang's loop optimiser. Before inlining and unrolling it recognises other nests than after them.
const POLLY: [&str; 2] =
    ["-mllvm -polly -mllvm -polly-position=early", "-mllvm -polly -mllvm -polly-vectorizer=stripmine"];

/// These change no result.
const NO_ERRNO: &str = "-fno-math-errno -fno-trapping-math";

/// `$here` is the script's folder.
const TRAIN: &str = r#"-fprofile-generate="$here/training" -fprofile-update=single"#;
const GUIDE_GCC: &str =
    r#"-fprofile-use="$here/profile" -fprofile-correction -Wno-missing-profile -Wno-error=coverage-mismatch"#;
const GUIDE_CLANG: &str =
    r#"-fprofile-use="$here/profile" -Wno-profile-instr-unprofiled -Wno-profile-instr-out-of-date"#;

pub struct Candidates {
    pub evidence: Evidence,
    /// The program as it is.
    pub built: Built,
    /// Whether its results would show that arithmetic has changed.
    pub can_compare: bool,
    pub has_wide_vectors: bool,
    /// The names of the programs on its `PATH`.
    pub installed: BTreeSet<String>,
    /// Changes to the environment.
    pub settings: Vec<Change>,
}

impl Candidates {
    pub fn new(evidence: Evidence, built: Built, program: &Program, can_compare: bool, threads: Option<usize>) -> Self {
        let (machine, search) = (Machine::describe(), program.variable("PATH").unwrap_or_default());
        let entries = std::env::split_paths(&search).filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        Self {
            installed: entries.filter_map(|entry| entry.file_name().into_string().ok()).collect(),
            has_wide_vectors: machine.cpu_features.iter().any(|feature| feature == "avx512f"),
            settings: settings(&evidence, &machine, program, threads, can_compare),
            evidence,
            built,
            can_compare,
        }
    }

    /// Whether any flag could gain.
    pub fn has_hot_files(&self) -> bool {
        !self.evidence.hot_files.is_empty()
            && (self.evidence.shows(Sign::Computes) || self.evidence.shows(Sign::CallsLibm))
    }

    pub fn files(&self, names: impl IntoIterator<Item = String>) -> Files {
        let names = BTreeSet::from_iter(names);
        if self.built.sources.keys().all(|name| names.contains(name)) { Files::All } else { Files::Only(names) }
    }

    /// The hot files that the build does not give these flags already.
    pub fn lacking(&self, flags: &str) -> Vec<String> {
        let lacks = |name: &&String| !flags.split(' ').all(|flag| self.built.sources[*name].has(flag));
        self.evidence.hot_files.iter().filter(lacks).cloned().collect()
    }

    /// `None` if they all have them.
    pub fn for_hot_files(&self, flags: &'static str) -> Option<Change> {
        Some(self.lacking(flags)).filter(|names| !names.is_empty()).map(|names| Change::Flags(flags, self.files(names)))
    }

    /// The first of these that is right goes along with each later candidate, since many flags gain only together with it.
    pub fn bases(&self) -> Vec<Vec<Change>> {
        let with = |all: &[&'static str]| Vec::from_iter(all.iter().filter_map(|flags| self.for_hot_files(flags)));
        let (this_cpu, plain) = (this_cpu_flag(HOST), with(&["-O3", NO_ERRNO]));
        if self.lacking(this_cpu).is_empty() {
            return vec![plain];
        }
        let fused = self.can_compare.then(|| with(&["-O3", this_cpu, NO_ERRNO]));
        fused.into_iter().chain([with(&["-O3", this_cpu, NO_FUSING, NO_ERRNO]), plain]).collect()
    }

    /// Those that gcc and clang both take, and that keep IEEE results. The flags of one list are tried together.
    pub fn portable_flags(&self) -> Vec<&'static [&'static str]> {
        let has_loops = self.evidence.shows(Sign::HasLoops);
        let all: [(&[&str], bool); 3] = [
            (&["-mprefer-vector-width=512"], has_loops && self.has_wide_vectors),
            (&["-funroll-loops", "-falign-loops=64"], has_loops),
            (&["-fno-tree-vectorize"], self.evidence.shows(Sign::HasVectors)),
        ];
        all.into_iter().filter_map(|(flags, applies)| applies.then_some(flags)).collect()
    }

    /// The newest of each other family. Fortran's modules and runtimes do not mix, so its compiler stays.
    pub fn other_compilers(&self) -> Vec<Change> {
        let families =
            [("gcc", "g++", Family::Gcc), ("clang", "clang++", Family::Clang), ("icx", "icpx", Family::Other)];
        let newest = |(c, cpp, family): (&str, &str, Family)| {
            let version = |name: &str| match name.strip_prefix(c)? {
                "" => Some(0),
                suffix => suffix.strip_prefix('-')?.parse::<u32>().ok(),
            };
            let (_, name) = self.installed.iter().filter_map(|name| Some((version(name)?, name))).max()?;
            let for_cpp = name.replacen(c, cpp, 1);
            let is_other = self.hot_sources().any(|(name, source)| !is_fortran(name) && source.family != family);
            (is_other && self.installed.contains(&for_cpp)).then(|| Change::Compiler(name.clone(), for_cpp))
        };
        families.into_iter().filter_map(newest).collect()
    }

    /// Those that only one family of compilers takes, for the hot files that it compiles in `recipe`. The changes of
    /// one list are alternatives.
    pub fn own_flags(&self, recipe: &Recipe) -> Vec<Vec<Change>> {
        let shows = |sign| self.evidence.shows(sign);
        let all: [(Family, bool, &[&str], bool); 4] = [
            (Family::Clang, false, &["-fveclib=libmvec"], shows(Sign::CallsLibm) && self.can_compare),
            (Family::Clang, false, &POLLY, shows(Sign::WalksBadly) || shows(Sign::HasDeepNests)),
            (Family::Gcc, false, &["-floop-nest-optimize"], shows(Sign::WalksBadly)),
            (Family::Gcc, true, &["-fstack-arrays"], shows(Sign::Allocates)),
        ];
        let for_files = |family: Family, only_fortran: bool, flags: &'static str| {
            let fits = |name: &String| self.family(recipe, name) == family && (is_fortran(name) || !only_fortran);
            let names = BTreeSet::from_iter(self.lacking(flags).into_iter().filter(fits));
            (!names.is_empty()).then_some(Change::Flags(flags, Files::Only(names)))
        };
        let alternatives = |(family, only_fortran, each, _): (Family, bool, &[&'static str], bool)| {
            Vec::from_iter(each.iter().filter_map(|flags| for_files(family, only_fortran, flags)))
        };
        all.into_iter().filter(|(.., applies)| *applies).map(alternatives).filter(|each| !each.is_empty()).collect()
    }

    /// It can speed up loops that call nothing, so no profile rules it out.
    /// A function is inlined only into one that is built for the same CPU, so that flag goes to every file.
    pub fn link_time(&self, recipe: &Recipe) -> Option<Vec<Change>> {
        let helps = self.built.sources.len() > 1 && !self.lacking(LINK_TIME).is_empty();
        let widened =
            [this_cpu_flag(HOST), NO_FUSING, NO_ERRNO].into_iter().filter(|flags| recipe.files_with(flags).is_some());
        helps.then(|| widened.chain([LINK_TIME]).map(|flags| Change::Flags(flags, Files::All)).collect())
    }

    /// The change that instruments the hot files of one family, and the one that uses their profile.
    pub fn guided(&self, recipe: &Recipe) -> Option<[Change; 2]> {
        let family = self.family(recipe, self.evidence.hot_files.first()?);
        let flags =
            [(Family::Gcc, GUIDE_GCC), (Family::Clang, GUIDE_CLANG)].into_iter().find(|known| known.0 == family)?.1;
        let names = || self.evidence.hot_files.iter().filter(|name| self.family(recipe, name) == family).cloned();
        let train = Change::Flags(TRAIN, Files::Only(names().chain([THE_LINK.to_owned()]).collect()));
        Some([train, Change::Guided(flags, self.files(names()))])
    }

    pub fn family(&self, recipe: &Recipe, name: &str) -> Family {
        let chosen =
            recipe.0.iter().find_map(|change| if let Change::Compiler(c, _) = change { Some(c) } else { None });
        match chosen.filter(|_| !is_fortran(name)) {
            Some(c) if c.starts_with("gcc") => Family::Gcc,
            Some(c) if c.starts_with("clang") => Family::Clang,
            Some(_) => Family::Other,
            None => self.built.sources[name].family,
        }
    }

    fn hot_sources(&self) -> impl Iterator<Item = (&String, &Source)> {
        self.evidence.hot_files.iter().map(|name| (name, &self.built.sources[name]))
    }
}

/// None that the user has set. `threads` is how many OpenMP starts, if the program keeps several CPUs busy.
fn settings(
    evidence: &Evidence,
    machine: &Machine,
    program: &Program,
    threads: Option<usize>,
    can_compare: bool,
) -> Vec<Change> {
    let fixed = |variables: &[(&'static str, &str)], purpose, applies: bool| {
        applies.then(|| (Vec::from_iter(variables.iter().map(|&(name, value)| (name, value.to_owned()))), purpose))
    };
    // Another number of threads takes a sum in another order.
    let fewer = threads
        .filter(|_| can_compare)
        .into_iter()
        .flat_map(|threads| [threads / 2, threads / 4])
        .filter(|&count| count > 0);
    let all = [
        fixed(
            &[("MALLOC_TRIM_THRESHOLD_", "4000000000"), ("MALLOC_MMAP_MAX_", "0")],
            "so that the allocator keeps the memory that is freed",
            evidence.shows(Sign::Allocates),
        ),
        fixed(
            &[("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")],
            "so that the allocator asks for huge pages",
            machine.huge_pages.as_deref() == Some("madvise"),
        ),
        fixed(
            &[("OMP_PROC_BIND", "spread"), ("OMP_PLACES", "cores")],
            "which binds each OpenMP thread to a core",
            threads.is_some(),
        ),
        fixed(&[("OMP_WAIT_POLICY", "active")], "so that OpenMP's threads spin while they wait", threads.is_some()),
    ];
    let fewer = fewer.map(|count| (vec![(THREADS, count.to_string())], "since more threads only slow it"));
    let is_free =
        |(variables, _): &(Vec<(&str, String)>, _)| variables.iter().all(|(name, _)| program.variable(name).is_none());
    all.into_iter()
        .flatten()
        .chain(fewer)
        .filter(is_free)
        .map(|(variables, purpose)| Change::Variables(variables, purpose))
        .collect()
}
