//! Data flows one way: a layer imports only the layers that are listed for it.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::path::Path;

const LAYERS: [(&str, &[&str]); 12] = [
    ("binary", &[]),
    ("machine", &[]),
    ("process", &["binary"]),
    ("store", &["binary", "machine"]),
    ("record", &["binary", "machine", "process", "store"]),
    ("count", &["binary", "process", "store"]),
    ("capture", &["binary", "store"]),
    ("profile", &["binary", "machine", "store"]),
    ("advise", &["binary", "machine", "store", "profile"]),
    ("compare", &["binary", "store", "profile", "advise"]),
    ("report", &["binary", "machine", "store", "profile", "advise", "compare"]),
    (
        "cli",
        &[
            "binary", "machine", "process", "store", "record", "count", "capture", "profile", "advise", "compare",
            "report",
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
