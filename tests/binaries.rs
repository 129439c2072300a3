//! `loopscope loops` on the same few sources, built in every way that changes how a file describes its code.

#![cfg(test)]

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

/// A folder to build in, where `$P` names the test programs.
struct Workshop(tempfile::TempDir);

impl Workshop {
    fn with(script: &str) -> Self {
        let workshop = Self(tempfile::tempdir().unwrap());
        workshop.sh(script);
        workshop
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn sh(&self, script: &str) {
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");
        let output = Command::new("sh").args(["-ec", script]).env("P", programs).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn run(&self, arguments: &[&str]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_loopscope"));
        command.env_remove("DEBUGINFOD_URLS");
        command.args(["loops", "--format", "json"]).args(arguments).current_dir(&self.0).output().unwrap()
    }

    fn loops(&self, arguments: &[&str]) -> Value {
        let output = self.run(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }
}

fn list<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().unwrap()
}

fn named<'a>(document: &'a Value, name: &str) -> Vec<&'a Value> {
    list(document, "functions").iter().filter(|function| function["name"] == name).collect()
}

/// The loops within a function or loop as nested brackets: `(()())` is one loop that holds two.
fn shape(node: &Value) -> String {
    list(node, "loops").iter().map(|inner| format!("({})", shape(inner))).collect()
}

#[track_caller]
fn assert_warns(document: &Value, words: &str) {
    assert!(document["warnings"].to_string().contains(words), "{}", document["warnings"]);
}

/// `heavy` in shares.c is declared on line 10, and its loop is on line 11.
#[track_caller]
fn assert_heavy_has_lines(document: &Value, way: &str) {
    let is_heavy = |function: &&Value| function["name"].as_str().unwrap().starts_with("heavy");
    let heavy = list(document, "functions").iter().find(is_heavy).unwrap();
    assert!(heavy["file"].as_str().is_some_and(|file| file.ends_with("/shares.c")), "{way}: {heavy}");
    assert_eq!(heavy["line"], 10, "{way}");
    assert!(!list(heavy, "loops").is_empty(), "{way}");
    for inner in list(heavy, "loops") {
        assert_eq!((&inner["first_line"], &inner["last_line"]), (&11.into(), &11.into()), "{way}");
    }
}

fn check_ways(ways: &[&str]) {
    for way in ways {
        let workshop = Workshop::with(&format!("{way} -O2 -pthread $P/shares.c -o app"));
        let document = workshop.loops(&["app", "--function", "^heavy"]);
        assert_heavy_has_lines(&document, way);
        assert_eq!(list(&document, "warnings").len(), 0, "{way}: {}", document["warnings"]);
        let options = document["functions"][0]["compilation_options"].as_str().unwrap();
        assert!(options.contains("-O2") || (way.contains("clang") && !way.contains("record")), "{way}: {options}");
        assert!(!options.contains("GIMPLE"), "{way}: {options}");
    }
}

const SEPARATED: &str = "objcopy --only-keep-debug app app.dbg; strip app; objcopy --add-gnu-debuglink=app.dbg app";

#[test]
fn every_way_of_building_with_gcc_gives_the_same_lines() {
    check_ways(&[
        "cc -g -no-pie",
        "cc -g -static",
        "cc -g -shared -fPIC",
        "cc -g -flto",
        "cc -gdwarf-4",
        "cc -gdwarf-4 -gsplit-dwarf",
        "cc -g -gsplit-dwarf",
        "cc -g -gz",
        "cc -g -Wl,--compress-debug-sections=zlib-gnu",
        "cc -g -ffunction-sections -Wl,--gc-sections",
    ]);
}

#[test]
#[ignore = "needs clang-19, lld-19, mold and aarch64-linux-gnu-gcc"]
fn other_compilers_and_linkers_give_the_same_lines() {
    check_ways(&[
        "gcc -g -fuse-ld=mold -ffunction-sections -Wl,--gc-sections",
        "aarch64-linux-gnu-gcc -g",
        "aarch64-linux-gnu-gcc -g -static",
        "clang-19 -g -ffunction-sections -Wl,--gc-sections",
        "clang-19 -g -ffunction-sections -Wl,--gc-sections -fuse-ld=lld-19",
        "clang-19 -g -fuse-ld=lld-19 -Wl,--compress-debug-sections=zstd",
        "clang-19 -g -fuse-ld=lld-19 -flto",
        "clang-19 -g -gsplit-dwarf",
        "clang-19 -g -frecord-gcc-switches",
        "clang-19 -g -grecord-command-line",
    ]);
}

#[test]
fn a_debug_file_is_found_by_link_by_folder_and_by_build_id() {
    let workshop =
        Workshop::with(&format!("cc -g -O2 -pthread -Wl,--build-id=0xabcdef01 $P/shares.c -o app; {SEPARATED}"));
    assert_heavy_has_lines(&workshop.loops(&["app"]), "beside it");
    workshop.sh("mkdir away; mv app.dbg away");
    assert_warns(&workshop.loops(&["app"]), "app.dbg was not found");
    assert_heavy_has_lines(&workshop.loops(&["app", "--debug-dir", "away"]), "in a folder");
    workshop.sh("mkdir -p away/.build-id/ab; mv away/app.dbg away/.build-id/ab/cdef01.debug");
    assert_heavy_has_lines(&workshop.loops(&["app", "--debug-dir", "away"]), "by build id");
}

#[test]
fn another_builds_debug_file_is_never_used() {
    for id in ["sha1", "none"] {
        let build = format!("cc -g -pthread -Wl,--build-id={id} $P/shares.c");
        let workshop = Workshop::with(&format!("{build} -O2 -o app; {SEPARATED}"));
        assert_heavy_has_lines(&workshop.loops(&["app"]), id);
        workshop.sh(&format!("{build} -O1 -o other; objcopy --only-keep-debug other app.dbg"));
        let document = workshop.loops(&["app"]);
        assert_warns(&document, "app.dbg belongs to another build");
        assert!(list(&document, "functions").iter().all(|function| function["file"].is_null()));
    }
}

#[test]
fn a_missing_or_stale_dwo_is_named_and_costs_no_lines() {
    let compile = "cc -g -gsplit-dwarf -c $P/shares.c";
    let workshop =
        Workshop::with(&format!("{compile} -O2; cc -pthread shares.o -o app; mkdir away; mv shares.dwo away"));
    let document = workshop.loops(&["app"]);
    assert_warns(&document, "shares.dwo was not found");
    assert_eq!(named(&document, "heavy")[0]["loops"][0]["first_line"], 11);
    assert!(list(&workshop.loops(&["app", "--debug-dir", "away"]), "warnings").is_empty());
    workshop.sh(&format!("{compile} -O0"));
    assert_warns(&workshop.loops(&["app"]), "shares.dwo belongs to another build");
}

#[test]
#[ignore = "needs clang-19 and llvm-19"]
fn a_dwp_package_stands_in_for_its_dwo_files() {
    for version in [4, 5] {
        let compile = format!("clang-19 -gdwarf-{version} -gsplit-dwarf -O2 -c $P/shares.c");
        let workshop = Workshop::with(&format!(
            "{compile}; cc -pthread shares.o -o app; llvm-dwp-19 shares.dwo -o app.dwp; rm *.dwo"
        ));
        let document = workshop.loops(&["app"]);
        assert_heavy_has_lines(&document, &compile);
        assert!(list(&document, "warnings").is_empty(), "{}", document["warnings"]);
    }
}

#[test]
#[ignore = "needs dwz and g++"]
fn dwz_changes_nothing_and_its_missing_file_is_named() {
    let workshop = Workshop::with("g++ -g -O2 $P/binaries/loops.cpp -o original");
    let expected = workshop.loops(&["original"]).to_string().replace("original", "app");
    for flags in ["", "--dwarf-5"] {
        workshop.sh(&format!("cp original app; cp original other; dwz {flags} -m common.debug app other"));
        assert_eq!(workshop.loops(&["app"]).to_string(), expected, "{flags}");
        workshop.sh("rm common.debug");
        assert_warns(&workshop.loops(&["app"]), "common.debug was not found");
    }
}

#[test]
fn stripping_keeps_the_loops_through_cold_parts_of_namesakes() {
    let workshop = Workshop::with(
        "for side in left right; do cc -O2 -fPIC -freorder-blocks-and-partition -DENTRY=$side -c $P/binaries/twin.c -o $side.o; done
         cc -shared left.o right.o -o named; strip named -o stripped",
    );
    // A file without section headers: e_shoff, then e_shnum and e_shstrndx, are zero.
    let mut bytes = fs::read(workshop.path("stripped")).unwrap();
    bytes[40..48].fill(0);
    bytes[60..64].fill(0);
    fs::write(workshop.path("bare"), bytes).unwrap();

    let original = workshop.loops(&["named"]);
    assert_warns(&original, "build it with -g");
    assert!(named(&original, "scan [cold]").is_empty());
    let scans = named(&original, "scan");
    assert_eq!(scans.iter().map(|scan| shape(scan)).collect::<Vec<_>>(), ["(())", "(())"]);
    for file in ["stripped", "bare"] {
        let document = workshop.loops(&[file]);
        assert_warns(&document, "it is stripped");
        assert_eq!((named(&document, "left").len(), named(&document, "scan").len()), (1, 0), "{file}");
        let with_loops = list(&document, "functions").iter().filter(|function| !shape(function).is_empty());
        let outline = |function: &Value| (function["address"].clone(), shape(function));
        assert_eq!(
            with_loops.map(outline).collect::<Vec<_>>(),
            scans.iter().copied().map(outline).collect::<Vec<_>>(),
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn overloads_and_templates_are_readable_and_landing_pads_close_loops() {
    for compiler in ["g++", "clang++-19"] {
        let document =
            Workshop::with(&format!("{compiler} -O2 -shared -fPIC $P/binaries/names.cpp -o app")).loops(&["app"]);
        let count = "table::count<std::vector<int>>(std::map<std::string, std::vector<int>> const&)";
        for name in ["area(double)", "area(std::vector<Point> const&)", count] {
            assert_eq!(named(&document, name).len(), 1, "{compiler}: {name}");
        }
        assert_eq!(shape(named(&document, "retry()")[0]), "()", "{compiler}");
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_module_procedures_have_one_name_with_and_without_dwarf() {
    for flags in ["-g", ""] {
        let document = Workshop::with(&format!("gfortran {flags} -O1 $P/binaries/loops.f90 -o app")).loops(&["app"]);
        assert_eq!(shape(named(&document, "grid::relax")[0]), "(())");
    }
}

#[test]
fn what_is_no_program_is_refused_with_the_reason() {
    let workshop = Workshop::with(
        "cc -g -c $P/shares.c; ar rc lib.a shares.o; cc -pthread shares.o -o app; objcopy --only-keep-debug app app.dbg
         : > empty; echo '#!/bin/sh' > script; echo hello > text; head -c 3000 app > short; head -c 20 app > stub",
    );
    for (name, at, value) in [("narrow", 4, 1), ("foreign", 18, 243)] {
        let mut bytes = fs::read(workshop.path("app")).unwrap();
        bytes[at] = value;
        fs::write(workshop.path(name), bytes).unwrap();
    }
    for (name, reason) in [
        ("shares.o", "relocatable object"),
        ("lib.a", "static archive"),
        ("app.dbg", "no machine code"),
        ("empty", "is empty"),
        ("script", "is a script"),
        ("text", "not an ELF file"),
        ("short", "truncated"),
        ("stub", "truncated"),
        ("narrow", "32-bit"),
        ("foreign", "RISC-V"),
    ] {
        let output = workshop.run(&[name]);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(reason), "{name}: {message}");
    }
}

#[test]
fn a_nest_is_cut_off_after_fifty_levels() {
    let heads = String::from_iter((0..53).map(|level| format!("for (v[{level}] = 0; v[{level}] < 2; v[{level}]++)\n")));
    let workshop =
        Workshop::with(&format!("echo 'volatile int v[54]; int main() {{\n{heads}v[53]++; }}' | cc -g -xc - -o nest"));
    let loops = workshop.loops(&["nest", "--function", "^main$"]);
    let nest = std::iter::successors(Some(named(&loops, "main")[0]), |outer| list(outer, "loops").first());
    let lines = Vec::from_iter(nest.skip(1).map(|found| found["first_line"].as_u64()));
    assert_eq!(lines, Vec::from_iter((2..=51).map(Some)));
}
