//! What is worth trying, on this machine and for this program.

use std::collections::BTreeSet;

use regex_lite::Regex;

use super::recipe::Change;
use super::script::INNER_COMPILERS;
use crate::machine::Machine;
use crate::process::Program;

pub const OPTIMISE: Change = Change::Flags("-O3", None);
pub const THIS_CPU: Change = Change::Flags("-march=native", None);
/// A fused multiply-add rounds once, where the two operations round twice.
pub const NO_FUSING: Change = Change::Flags("-ffp-contract=off", None);
/// These change no result.
pub const NO_ERRNO: Change = Change::Flags("-fno-math-errno -fno-trapping-math", None);
pub const FAST_MATH: &str = "-ffast-math";

const KEEP_MEMORY: &[(&str, &str)] = &[("MALLOC_TRIM_THRESHOLD_", "4000000000"), ("MALLOC_MMAP_MAX_", "0")];
const HUGE_PAGES: &[(&str, &str)] = &[("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")];
const BINDING: &[(&str, &str)] = &[("OMP_PROC_BIND", "spread"), ("OMP_PLACES", "cores")];
const SPINNING: &[(&str, &str)] = &[("OMP_WAIT_POLICY", "active")];

/// The C, C++ and Fortran compilers on the program's `PATH`, by name, and gcc's inner ones.
pub fn compilers(program: &Program) -> anyhow::Result<Vec<String>> {
    let pattern =
        Regex::new(r"^(cc|c\+\+|gcc|g\+\+|gfortran|clang|clang\+\+|flang|flang-new|icx|icpx|ifx)(-[0-9.]+)?$")?;
    let search = program.variable("PATH").unwrap_or_default();
    let entries = std::env::split_paths(&search).filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| pattern.is_match(name));
    Ok(Vec::from_iter(names.chain(INNER_COMPILERS.map(str::to_owned)).collect::<BTreeSet<_>>()))
}

/// Those that keep IEEE results, beyond the basic ones. `used` are the compilers that the build calls.
pub fn further_flags(machine: &Machine, installed: &[String], used: &BTreeSet<String>) -> Vec<Change> {
    let mut all = vec![Change::Flags("-funroll-loops", None)];
    if machine.cpu_features.iter().any(|feature| feature == "avx512f") {
        all.push(Change::Flags("-mprefer-vector-width=512", None));
    }
    // Where the build names gcc by its full path, neither the compiler nor its link can be changed.
    if used.iter().all(|name| !INNER_COMPILERS.contains(&name.as_str())) {
        all.push(Change::Flags("-flto", None));
        all.extend(other_compilers(installed, used));
    }
    all
}

/// The newest of each other family. Fortran's modules and runtimes do not mix, so its compiler stays.
fn other_compilers(installed: &[String], used: &BTreeSet<String>) -> Vec<Change> {
    let version = |name: &str, family: &str| match name.strip_prefix(family)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('-')?.parse::<u32>().ok(),
    };
    let is_fortran = |name: &String| name.contains("fortran") || name.starts_with("flang") || name.starts_with("ifx");
    let newest = |[c, cpp, usual]: [&str; 3]| {
        let is_used = used.iter().any(|name| {
            [c, cpp].iter().any(|own| version(name, own).is_some()) || usual.split(' ').any(|own| own == name)
        });
        let (_, name) = installed.iter().filter_map(|name| Some((version(name, c)?, name))).max()?;
        let for_cpp = name.replacen(c, cpp, 1);
        (!is_used && installed.contains(&for_cpp)).then(|| Change::Compiler(name.clone(), for_cpp))
    };
    let families = [["gcc", "g++", "cc c++"], ["clang", "clang++", ""], ["icx", "icpx", ""]];
    families.into_iter().filter(|_| !used.iter().any(is_fortran)).filter_map(newest).collect()
}

/// None that the user has set.
pub fn variables(machine: &Machine, program: &Program, has_threads: bool) -> Vec<Change> {
    let all = [
        (KEEP_MEMORY, "so that the allocator keeps the memory that is freed", true),
        (HUGE_PAGES, "so that the allocator asks for huge pages", machine.huge_pages.as_deref() == Some("madvise")),
        (BINDING, "which binds each OpenMP thread to a core", has_threads),
        (SPINNING, "so that OpenMP's threads spin while they wait", has_threads),
    ];
    let is_free = |variables: &[(&str, &str)]| variables.iter().all(|(name, _)| program.variable(name).is_none());
    let wanted = all.into_iter().filter(|&(variables, _, applies)| applies && is_free(variables));
    wanted.map(|(variables, purpose, _)| Change::Variables(variables, purpose)).collect()
}

#[test]
fn another_compiler_is_the_newest_of_a_family_that_the_build_does_not_use() {
    let installed = ["cc", "gcc", "g++", "clang-9", "clang++-9", "clang-19", "clang++-19", "icx"].map(str::to_owned);
    let others = |used: &[&str]| other_compilers(&installed, &used.iter().map(|&name| name.to_owned()).collect());
    let compiler = |c: &str, cpp: &str| vec![Change::Compiler(c.to_owned(), cpp.to_owned())];
    assert_eq!(others(&["cc"]), compiler("clang-19", "clang++-19"));
    assert_eq!(others(&["clang++-9"]), compiler("gcc", "g++"));
    assert_eq!(others(&["gcc", "gfortran"]), []);
}
