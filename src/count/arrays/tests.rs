use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use crate::binary::{DebugSearch, Detail, FileOffset, Loadable, Module};
use crate::count::tests::{PROGRAMS, count, count_command, files_of, shell, whole};
use crate::store::{ArrayName, FunctionCounts, ModuleKind, ModuleRecord};

const OTHERS: [&str; 2] = ["a mapped file", "an array on the stack"];

fn names(build: &str, source: &str) -> BTreeSet<ArrayName> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    shell(&folder, &format!("{build} $PROGRAMS/arrays/{source} -o app"));
    let (record, mut functions) = whole(&folder.join("app"));
    functions.retain(|function| source == "names.f90" || function.name().is_some_and(|name| name.base == "read_all"));
    let (counts, _) = count(&folder, "./app", &[(record, functions)]);
    // Where `read_all` keeps its own variables depends on the compiler.
    counts.trace.unwrap().arrays.into_iter().filter(|array| source == "names.c" || array.name != OTHERS[1]).collect()
}

/// A line that ends in `@` allocates an array, and one that ends in `=name` declares one.
fn marked(source: &str, others: &[&str]) -> BTreeSet<ArrayName> {
    let file = format!("{PROGRAMS}/arrays/{source}");
    let text = std::fs::read_to_string(&file).unwrap();
    let lines = text.lines().zip(1..).filter_map(|(text, line)| {
        let name = match text.trim_end_matches(" */").rsplit(' ').next()? {
            "@" => format!("the array allocated at {source}:{line}"),
            mark => mark.strip_prefix('=')?.to_owned(),
        };
        Some(ArrayName { name, file: Some(file.clone()), line: Some(line) })
    });
    lines.chain(others.iter().map(|&name| ArrayName { name: name.to_owned(), file: None, line: None })).collect()
}

#[test]
fn arrays_are_named_by_their_symbol_or_their_allocation_and_never_by_an_earlier_one() {
    assert_eq!(names("cc -g -O2 -pthread -DTEMPORARIES", "names.c"), marked("names.c", &OTHERS));
}

#[test]
fn without_lines_an_allocation_is_named_by_its_function() {
    let found: Vec<String> = names("cc -O2 -pthread", "names.c").into_iter().map(|array| array.name).collect();
    let allocated = ["checked", "main", "make_pair"].map(|name| format!("an array allocated in {name}"));
    assert_eq!(found[1..4], allocated);
    assert_eq!(found[4..], [OTHERS[1], "steps", "table", "wave"]);
}

#[test]
#[ignore = "needs g++, clang-19, gfortran and a static C library"]
fn arrays_are_named_in_every_language_and_kind_of_build() {
    for build in ["cc -g -O0 -static", "clang-19 -g -gsplit-dwarf -O2 -fno-plt"] {
        assert_eq!(names(&format!("{build} -pthread"), "names.c"), marked("names.c", &OTHERS), "{build}");
    }
    for (build, source) in
        [("g++ -g -O0", "names.cpp"), ("clang++-19 -g -O2", "names.cpp"), ("gfortran -w -g -O0", "names.f90")]
    {
        assert_eq!(names(build, source), marked(source, &[]), "{build}");
    }
}

#[test]
fn handlers_unwind_through_the_allocator_and_its_counts_stay_exact() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().canonicalize().unwrap();
    let expected = shell(&folder, "cc -O2 -pthread $PROGRAMS/arrays/signals.c -o app; ./app");
    assert!(expected.ends_with("lost 0 0\n"));
    let files = files_of(&format!("{}/app", folder.display()));
    let (file, path) = (File::open(&files[1]).unwrap(), files[1].as_os_str().as_bytes().to_vec().into());
    let library = Loadable::open(&file).unwrap();
    let [free, realloc] = ["free", "realloc"].map(|name| library.function(name).unwrap());
    let code = library.segments().iter().find(|segment| segment.executable).unwrap();
    let offsets = [free, realloc].map(|entry| FileOffset(entry.0 - code.address.0 + code.offset.0));
    let module = Module::open(&file, &files[1], &DebugSearch::default()).unwrap();
    let functions = offsets.iter().flat_map(|&offset| module.extract(&[offset], Detail::SymbolsOnly).functions);
    let record = ModuleRecord { path, ..ModuleRecord::without_file(ModuleKind::Library, "") };
    let modules = [whole(&files[0]), (record, functions.collect())];

    // Without a shell, whose own calls of `realloc` depend on the environment.
    let (counts, printed) = count_command(&folder, &["./app"], &modules);
    assert_eq!(printed, expected);
    let Some(FunctionCounts::Counted(executions)) = counts.function(1, realloc) else { panic!("{counts:?}") };
    assert_eq!(executions.at(realloc), 4 * 300_000);
}
