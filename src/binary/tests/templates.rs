//! Loops of template libraries that are installed where no path gives them away.

use std::collections::BTreeSet;

use super::{Built, PROGRAMS, open};
use crate::binary::{Detail, FileOffset, Graph, LoopSource};

/// The loops in the files of `tests/programs/templates`, as a run that sampled everything would have them.
fn loops(script: &str) -> Vec<LoopSource> {
    let built = Built::by(&format!("T=$P/templates; {script} -o app"));
    let offsets: Vec<_> = (0..built.path().metadata().unwrap().len()).step_by(8).map(FileOffset).collect();
    let functions = open(&built.path()).extract(&offsets, Detail::Lines).functions;
    let sources = functions
        .iter()
        .flat_map(|function| function.locate(&Graph::build(function.arch, &function.code)).loops)
        .flatten();
    sources.filter(|source| source.file.contains("/programs/templates/")).collect()
}

fn check(script: &str, files: &[&str]) {
    let folder = format!("{PROGRAMS}/templates/");
    let place = |source: &LoopSource| format!("{}:{}", source.file.trim_start_matches(&folder), source.exit_line);
    let mut marked = BTreeSet::new();
    for file in files {
        let text = std::fs::read_to_string(folder.clone() + file).unwrap();
        let lines = text.lines().zip(1..).filter(|(line, _)| line.ends_with("// loop"));
        marked.extend(lines.map(|(_, number)| format!("{file}:{number}")));
    }
    assert_eq!(loops(script).iter().map(place).collect::<BTreeSet<_>>(), marked, "{script}");
}

#[test]
#[ignore = "needs g++, clang-19, libomp-19-dev and aarch64-linux-gnu-g++"]
fn a_librarys_loops_stand_at_the_users_lines_and_kernels_in_headers_stay() {
    for compiler in [
        "g++ -O2",
        "g++ -O3 -fopenmp -DPLACED=noinline -shared -fPIC",
        "clang++-19 -O2 -DPLACED=noinline",
        "clang++-19 -O3 -fopenmp",
        "aarch64-linux-gnu-g++ -O2 -DPLACED=noinline",
    ] {
        let files = ["drivers.cpp", "include/kernels.hpp", "prefix/library.hpp"];
        check(&format!("{compiler} -g -I$T/prefix -I$T/include $T/drivers.cpp"), &files);
    }
}

#[test]
fn a_vendored_crates_loops_stand_at_the_users_closures() {
    let library = "rustc -O -g --edition 2021 --crate-type lib $T/prefix/library.rs";
    check(
        &format!(
            "{library}; rustc -O -g -C prefer-dynamic --edition 2021 --extern library=liblibrary.rlib $T/src/main.rs"
        ),
        &["src/main.rs"],
    );
}

#[test]
#[ignore = "needs g++"]
fn an_expression_that_two_lines_share_stands_at_neither() {
    let twice = "sed 's/^    library::product.*/    c.set(a + b);/' $T/drivers.cpp >twice.cpp";
    let found = loops(&format!("{twice}; g++ -g -O2 -DPLACED=noinline -I$T/prefix -I$T/include twice.cpp"));
    let shared: Vec<_> = found
        .iter()
        .filter(|source| source.shares_librarys_line())
        .filter_map(|source| Some((&*source.owner, source.expression()?)))
        .collect();
    assert!(matches!(shared[..], [("library::detail::assign", name)] if !name.contains("Over")), "{shared:?}");
}
