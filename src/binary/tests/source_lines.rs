use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use super::{Built, PROGRAMS};
use crate::binary::LoopSource;

/// Each loop's lines by their sign, as the head of `loops.c` explains.
fn marks(text: &str) -> BTreeMap<&str, BTreeMap<char, u32>> {
    let mut marks: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    for (line, number) in text.lines().zip(1..) {
        let comment = ["   /* ", "   // ", "   ! "].iter().find_map(|opening| line.split_once(opening));
        for word in comment.map_or("", |(_, comment)| comment).split(' ') {
            if let Some(sign) = word.chars().find(|letter| "[]?@".contains(*letter)) {
                marks.entry(word.trim_matches(sign)).or_default().insert(sign, number);
            }
        }
    }
    marks
}

/// Every marked loop is found, and every loop found is a marked one: its test, its work and its owner.
fn check(compiler: &str, source: &str, marked: &str) {
    let path = format!("{PROGRAMS}/binaries/{marked}");
    let text = std::fs::read_to_string(&path).unwrap();
    let (marks, lines): (_, Vec<&str>) = (marks(&text), text.lines().collect());
    let functions = Built::by(&format!("{compiler} -g $P/binaries/{source} -o app")).functions();
    let sources = functions.iter().flat_map(|(function, graph)| function.locate(graph).loops).flatten();
    let mut found = BTreeSet::new();
    for source in sources.filter(|source| *source.file == *path) {
        let LoopSource { first_line: first, last_line: last, exit_line: exit, .. } = source;
        // A reduction ends in a compare-and-swap loop, which is the pragma's own.
        if first == last && lines[first as usize - 1].contains("reduction") {
            continue;
        }
        let Some((name, marked)) = marks.iter().find(|(_, marked)| marked[&'?'] == exit) else {
            panic!("{compiler}: {source:?}")
        };
        let holds_work = marked.get(&'@').is_none_or(|work| (first..=last).contains(work));
        assert!(marked[&'['] <= first && last <= marked[&']'] && holds_work, "{compiler}: {name}: {source:?}");
        let function = name.split('_').next().unwrap();
        let declared = lines[source.owner_declaration.as_ref().unwrap().line as usize - 1];
        assert!(source.owner.contains(function) && declared.contains(function), "{compiler}: {name}: {source:?}");
        found.insert(*name);
    }
    assert_eq!(found, marks.keys().copied().collect(), "{compiler}");
}

#[test]
fn c_loops_stand_at_their_own_lines_at_every_level() {
    for flags in ["-O0", "-O1", "-O2", "-O3", "-O3 -flto -shared -fPIC"] {
        check(&format!("cc {flags} -fopenmp"), "loops.c", "loops.c");
    }
    check("cc -O2", "loops.c", "loops.c");
}

#[test]
fn spills_without_a_line_do_not_move_an_inlined_loop_to_its_caller() {
    check("cc -O3 -shared -fPIC", "spills.c", "spills.c");
}

#[test]
fn rust_iterators_stand_at_the_users_line() {
    check("rustc -O", "loops.rs", "loops.rs");
}

#[test]
fn they_stand_there_with_line_tables_only_too() {
    let exit_lines = |debug: &str| -> BTreeSet<u32> {
        let functions = Built::by(&format!("rustc -O -C debuginfo={debug} $P/binaries/loops.rs -o app")).functions();
        let sources = functions.iter().flat_map(|(function, graph)| function.locate(graph).loops).flatten();
        sources.filter(|source| source.file.ends_with("binaries/loops.rs")).map(|source| source.exit_line).collect()
    };
    assert_eq!(exit_lines("line-tables-only"), BTreeSet::from([6, 13, 18]));
}

#[test]
#[ignore = "needs clang-19, libomp-19-dev and aarch64-linux-gnu-gcc"]
fn c_loops_stand_at_the_same_lines_under_clang_and_with_sve() {
    for compiler in ["clang-19 -O0", "clang-19 -O1", "clang-19 -O3", "aarch64-linux-gnu-gcc -O3 -march=armv8.2-a+sve"] {
        check(&format!("{compiler} -fopenmp"), "loops.c", "loops.c");
    }
}

#[test]
#[ignore = "needs g++, clang-19 and libomp-19-dev"]
fn library_loops_and_pragmas_in_headers_stand_at_the_users_line() {
    for compiler in ["g++ -O1", "g++ -O3", "clang++-19 -O1", "clang++-19 -O3"] {
        for marked in ["loops.cpp", "pragma.h"] {
            check(&format!("{compiler} -fopenmp"), "loops.cpp", marked);
        }
    }
}

#[test]
#[ignore = "needs gfortran"]
fn fortran_loops_stand_at_their_do() {
    for level in 1..=3 {
        check(&format!("gfortran -O{level} -fopenmp"), "loops.f90", "loops.f90");
    }
}

#[test]
#[ignore = "needs g++, clang-19 and llvm-19"]
fn frames_are_those_of_llvm_symbolizer() {
    for compiler in ["g++ -O2", "g++ -O2 -gdwarf-4", "clang++-19 -O2", "clang++-19 -O2 -gsplit-dwarf"] {
        let built = Built::by(&format!("{compiler} -g $P/clusters.cpp -o app"));
        let mut ours = Vec::new();
        for (function, graph) in built.functions().iter().filter(|(function, _)| function.debug.is_some()) {
            ours.extend(
                graph
                    .instructions
                    .iter()
                    .map(|instruction| (instruction.address, function.frames_at(instruction.address))),
            );
        }
        assert!(ours.iter().any(|(_, frames)| frames.len() > 4));
        let mut symbolizer = Command::new("llvm-symbolizer-19");
        symbolizer.args(["--output-style=JSON", "--obj"]).arg(built.path());
        let output = symbolizer.args(ours.iter().map(|(address, _)| address.to_string())).output().unwrap();
        let theirs: Vec<serde_json::Value> = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(theirs.len(), ours.len());
        for ((address, frames), answer) in ours.iter().zip(&theirs) {
            let places =
                frames.iter().map(|frame| frame.at.as_ref().map(|at| (at.file.rsplit('/').next(), u64::from(at.line))));
            let expected = answer["Symbol"].as_array().unwrap().iter();
            let expected = expected.map(|frame| {
                Some((
                    frame["FileName"].as_str()?.rsplit('/').next(),
                    frame["Line"].as_u64().filter(|&line| line != 0)?,
                ))
            });
            assert_eq!(places.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{compiler} at {address}");
        }
    }
}
