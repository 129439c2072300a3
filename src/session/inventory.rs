//! The loops of a binary that is not run.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, ensure};
use regex_lite::Regex;

use super::progress::{Event, Progress};
use crate::anatomy::Survey;
use crate::binary::{DebugSearch, Module, Name};
use crate::profile::{Outline, Structure, Warning};
use crate::report::Inventory;

/// `file` is where the result is to go.
pub fn open(path: &Path, file: Option<&Path>, search: &DebugSearch) -> anyhow::Result<Module> {
    let cannot_read = || format!("cannot read {}", path.display());
    let metadata = path.metadata().with_context(cannot_read)?;
    // Opening a named pipe would wait for ever.
    ensure!(metadata.is_file(), "{} is not a file: give an executable or a shared library", path.display());
    let is_the_binary = |output: std::fs::Metadata| (output.dev(), output.ino()) == (metadata.dev(), metadata.ino());
    ensure!(!file.is_some_and(|file| file.metadata().is_ok_and(is_the_binary)), "-o names the binary itself");
    Module::open(&File::open(path).with_context(cannot_read)?, path, search).with_context(cannot_read)
}

/// Of the functions that match `pattern`, in the `module` that was opened at `path`.
pub fn list(module: &Module, path: &Path, pattern: Option<&Regex>, progress: Progress) -> anyhow::Result<Inventory> {
    let name: String = path.file_name().unwrap_or_default().to_string_lossy().into();
    let survey = Survey::default();
    let (functions, gaps) = module.extract_all(
        &|function: &Name| {
            pattern.is_none_or(|pattern| pattern.is_match(&function.full) || pattern.is_match(&function.short))
        },
        &|done, all| progress.send(Event::Advanced(&format!("Finding loops: function {done} of {all}"))),
        |code, graph| {
            let (structure, loops) = Structure::new(module.arch(), &code, graph);
            let anatomies = survey.of(&structure, &loops);
            (Outline::of(&name, &structure, loops), anatomies)
        },
    );
    let (functions, anatomies): (Vec<_>, Vec<_>) = functions.into_iter().unzip();
    if let Some(pattern) = pattern {
        ensure!(!functions.is_empty(), "no function of {name} matches {pattern}");
    }
    let mut warnings: Vec<String> = gaps.iter().map(ToString::to_string).collect();
    let undecoded = functions.iter().filter(|function| function.unknown_instructions > 0);
    let undecoded: Vec<String> = undecoded.map(|function| function.short_name.clone()).collect();
    if !undecoded.is_empty() {
        warnings.push(Warning::UnknownInstructions(undecoded).to_string());
    }

    // The process is about to end, which frees its millions of pieces at once.
    std::mem::forget(survey);
    Ok(Inventory { module: name, arch: module.arch(), functions, anatomies, warnings })
}
