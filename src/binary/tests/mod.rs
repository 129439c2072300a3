//! What the command line does not show, on files compiled from `tests/programs/binaries`.

mod damage;
mod source_lines;
mod symbols;
mod templates;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{DebugSearch, FunctionCode, Graph, Module};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

/// The file `app` that a script builds, where `$P` names the test programs.
struct Built(tempfile::TempDir);

impl Built {
    fn by(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let output = Command::new("sh").args(["-ec", script]).env("P", PROGRAMS).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        Self(folder)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("app")
    }

    fn functions(&self) -> Vec<(FunctionCode, Graph)> {
        all_functions(&open(&self.path()))
    }
}

fn open(path: &Path) -> Module {
    Module::open(&File::open(path).unwrap(), path, &DebugSearch::default()).unwrap()
}

fn all_functions(module: &Module) -> Vec<(FunctionCode, Graph)> {
    module.extract_all(&|_| true, &|_, _| {}, |function, graph| (function, graph)).0
}
