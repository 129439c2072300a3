//! Data flows one way: a layer imports only the layers that are listed for it.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::path::Path;

const LAYERS: [(&str, &[&str]); 17] = [
    ("secrets", &[]),
    ("binary", &["secrets"]),
    ("machine", &[]),
    ("process", &["binary"]),
    ("store", &["secrets", "binary", "machine"]),
    ("record", &["secrets", "binary", "machine", "process", "store"]),
    ("count", &["binary", "machine", "process", "store"]),
    ("capture", &["binary", "store"]),
    ("profile", &["binary", "machine", "process", "store"]),
    ("anatomy", &["binary", "machine", "store", "profile"]),
    ("advise", &["binary", "machine", "store", "profile", "anatomy"]),
    ("compare", &["binary", "store", "profile", "anatomy"]),
    ("report", &["binary", "machine", "store", "profile", "anatomy", "advise", "compare"]),
    (
        "session",
        &[
            "secrets", "binary", "machine", "process", "store", "record", "count", "capture", "profile", "anatomy",
            "advise", "compare", "report",
        ],
    ),
    (
        "experiment",
        &[
            "secrets", "binary", "machine", "process", "store", "record", "capture", "profile", "anatomy", "advise",
            "report", "session",
        ],
    ),
    (
        "tune",
        &[
            "secrets", "binary", "machine", "process", "store", "profile", "anatomy", "advise", "compare", "report",
            "session",
        ],
    ),
    (
        "cli",
        &[
            "machine",
            "process",
            "store",
            "record",
            "capture",
            "profile",
            "anatomy",
            "advise",
            "compare",
            "report",
            "session",
            "experiment",
            "tune",
        ],
    ),
];

/// The words that follow `crate::` anywhere under `path`, with each name of a `crate::{a, b}`.
fn imports(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| imports(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let names = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    names.map(|name| name.trim_start().chars().take_while(char::is_ascii_lowercase).collect()).collect()
}

#[test]
fn imports_point_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in source.read_dir().unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        // The simulation is a test of several layers together.
        if name == "main.rs" || name == "simulation" {
            continue;
        }
        let rank = LAYERS
            .iter()
            .position(|(layer, _)| *layer == name)
            .unwrap_or_else(|| panic!("{name} is not a listed layer"));
        let allowed = LAYERS[rank].1;
        assert!(
            allowed.iter().all(|used| LAYERS[..rank].iter().any(|(below, _)| below == used)),
            "{name} looks upward"
        );
        let stray: Vec<String> =
            imports(&entry.path()).into_iter().filter(|used| *used != name && !allowed.contains(&&**used)).collect();
        assert!(stray.is_empty(), "{name} imports {stray:?}");
    }
}

/// The files under these folders of `src/` whose text has one of the `words`.
fn files_with(folders: &[&str], words: &[&str]) -> Vec<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut paths, mut found) = (Vec::from_iter(folders.iter().map(|folder| source.join(folder))), Vec::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        // A build's output is sent to that descriptor, and nothing is written to it.
        let text = std::fs::read_to_string(&path).unwrap().replace("stderr().as_fd()", "");
        if words.iter().any(|word| text.contains(word)) {
            found.push(path.strip_prefix(&source).unwrap().display().to_string());
        }
    }
    found
}

#[test]
fn sessions_and_experiments_know_no_command_line_and_no_terminal() {
    let words = ["clap::", "console::", "indicatif::", "print!", "println!", "stdout()", "stderr()", "is_terminal"];
    assert_eq!(files_with(&["session", "experiment", "tune"], &words), [""; 0]);
}

#[test]
fn commands_get_a_profile_and_its_advice_in_one_place() {
    assert_eq!(files_with(&["session", "experiment", "cli"], &["Profile::of", "Advice::of"]), ["session/load.rs"]);
}

/// Each holds one layer's choice among the architectures, so a new one is added in these files.
const NAME_ARCHITECTURES: [&str; 7] = [
    "binary/isa/mod.rs",
    "process/host/mod.rs",
    "count/host.rs",
    "count/rewrite/isa.rs",
    "anatomy/mca/models.rs",
    "advise/architectures.rs",
    "oneview/uarch.rs",
];

/// Each line of code under `path`, with its file. Tests are left out.
fn product_lines(path: &Path) -> Vec<(std::path::PathBuf, String)> {
    if path.file_stem().is_some_and(|stem| stem == "tests" || stem == "simulation") {
        return Vec::new();
    }
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| product_lines(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().map(|line| (path.to_owned(), line.trim().to_owned())).collect()
}

#[test]
fn architectures_are_named_only_in_each_layers_table_and_never_as_the_other_case() {
    let mut stray = product_lines(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    stray.retain(|(file, line)| {
        let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
        let chooses_module = line.starts_with("#[cfg_attr(target_arch") && line.contains("path = ");
        let is_listed = NAME_ARCHITECTURES.iter().any(|listed| file.ends_with(listed));
        has(&["== Arch::", "!= Arch::", "cfg!(target_arch", "not(target_arch"])
            || has(&["Arch::X86_64", "Arch::Aarch64", "Arch::{", "target_arch"]) && !is_listed && !chooses_module
    });
    assert!(stray.is_empty(), "ask the `Arch` or the host's `ABI` instead: {stray:#?}");
}
