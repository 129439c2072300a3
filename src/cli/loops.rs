//! `loopscope loops`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, ensure};

use super::arguments::{LoopsArguments, LoopsFormat};
use super::output;
use crate::advise::Survey;
use crate::binary::{Module, Name};
use crate::profile::{Outline, Structure, Warning};
use crate::report::{Inventory, csv, json, text};

pub fn loops(arguments: &LoopsArguments) -> anyhow::Result<()> {
    let (path, file) = (arguments.binary.as_path(), arguments.output.as_deref());
    let cannot_read = || format!("cannot read {}", path.display());
    let metadata = path.metadata().with_context(cannot_read)?;
    // Opening a named pipe would wait for ever.
    ensure!(metadata.is_file(), "{} is not a file: give an executable or a shared library", path.display());
    let is_the_binary = |output: std::fs::Metadata| (output.dev(), output.ino()) == (metadata.dev(), metadata.ino());
    ensure!(!file.is_some_and(|file| file.metadata().is_ok_and(is_the_binary)), "-o names the binary itself");
    let module = Module::open(&File::open(path).with_context(cannot_read)?, path, &arguments.debug_files.search())
        .with_context(cannot_read)?;

    let progress = output::progress("Reading the binary");
    let name: String = path.file_name().unwrap_or_default().to_string_lossy().into();
    let (pattern, survey) = (arguments.function.as_ref(), Survey::default());
    let (functions, gaps) = module.extract_all(
        &|function: &Name| {
            pattern.is_none_or(|pattern| pattern.is_match(&function.full) || pattern.is_match(&function.short))
        },
        &|done, all| progress.set_message(format!("Finding loops: function {done} of {all}")),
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

    let inventory = Inventory { module: name, arch: module.arch(), functions, anatomies, warnings };
    let bytes = match arguments.format {
        LoopsFormat::Text => text::inventory(&inventory, output::terminal_for(file)).into(),
        LoopsFormat::Json => json::inventory(&inventory)?,
        LoopsFormat::Csv => csv::inventory(&inventory)?,
    };
    drop(progress);
    // The process ends now, which frees its millions of pieces at once.
    std::mem::forget((inventory, survey));
    output::deliver(&bytes, file)
}
