//! Holds `loopscope loops` against the loops that clang says it emitted.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Each loop's header, and its parent's.
type Parents = BTreeMap<u64, Option<u64>>;

fn output(command: &mut Command) -> Vec<u8> {
    let done = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    done.stdout
}

fn gather(node: &Value, parent: Option<u64>, parents: &mut Parents) {
    for inner in node["loops"].as_array().expect("a list of loops") {
        let header = inner["header"].as_u64().expect("an address");
        parents.insert(header, parent);
        gather(inner, Some(header), parents);
    }
}

fn recovered(library: &Path) -> Parents {
    let json = output(
        Command::new(env!("CARGO_BIN_EXE_loopscope"))
            .env_remove("DEBUGINFOD_URLS")
            .arg("loops")
            .arg(library)
            .args(["--format", "json"]),
    );
    let document: Value = serde_json::from_slice(&json).expect("JSON");
    let mut parents = Parents::new();
    for function in document["functions"].as_array().expect("a list of functions") {
        gather(function, None, &mut parents);
    }
    parents
}

fn hold_against_clang(target: &str) {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let folder = tempfile::tempdir().expect("a temporary folder");
    let library = folder.path().join("fixture.so");
    for source in ["switches.c", "exits.c"] {
        for level in ["-O0", "-O2", "-Os"] {
            output(
                Command::new("python3")
                    .args([&tests.join("tools/loop_oracle.py"), &tests.join("programs/flow").join(source), &library])
                    .args(["--target", target, level, "-fexceptions"]),
            );
            let answer = std::fs::read(library.with_extension("so.loops.json")).expect("the oracle's answer");
            let emitted: Parents = serde_json::from_slice(&answer).expect("JSON");
            assert!(emitted.values().any(Option::is_some), "{source} {level} has no nested loop");
            assert_eq!(recovered(&library), emitted, "{source} {level}");
            output(Command::new("llvm-strip-19").arg(&library));
            assert_eq!(recovered(&library), emitted, "{source} {level}, stripped");
        }
    }
}

#[test]
#[ignore = "needs clang-19, lld-19, llvm-19 and python3"]
fn loops_are_the_compilers_own_on_x86_64() {
    hold_against_clang("x86_64-linux-gnu");
}

#[test]
#[ignore = "needs clang-19, lld-19, llvm-19, python3 and gcc-aarch64-linux-gnu"]
fn loops_are_the_compilers_own_on_aarch64() {
    hold_against_clang("aarch64-linux-gnu");
}
