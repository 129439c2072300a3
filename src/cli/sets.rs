//! A stored set of runs, as a comparison.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::arguments::Analysis;
use super::compare::{self, Entry, MOST_COLUMNS, Study};
use super::format::Format;
use super::{loading, output};
use crate::advise::Advice;
use crate::profile::{Profile, Rules};
use crate::report::text::Terminal;
use crate::report::{export, page, printable, text};
use crate::store::{RunDirectory, SetDirectory, SetManifest, SetWriter, StoredVariant};

/// The runs, and the variants of the sets, in these folders.
pub fn gather(paths: &[PathBuf]) -> anyhow::Result<Study> {
    let mut all = Study { name: String::new(), entries: Vec::new(), weak: false, notes: Vec::new(), gaps: Vec::new() };
    for path in paths {
        if !SetDirectory::is_at(path) {
            all.entries.push(Entry { name: None, repeats: vec![path.clone()], asked_workers: None });
            continue;
        }
        let (directory, manifest) = SetDirectory::open(path)?;
        let own = study(&directory, &manifest)?;
        if paths.len() == 1 {
            return Ok(own);
        }
        // The variants of two sets often have the same names.
        let folder = path.components().as_path().to_string_lossy();
        let name = |variant: Option<String>| match variant.filter(|_| manifest.variants.len() > 1) {
            Some(variant) => Some(format!("{folder}: {variant}")),
            None => Some(folder.to_string()),
        };
        all.entries.extend(own.entries.into_iter().map(|entry| Entry { name: name(entry.name.clone()), ..entry }));
        all.notes.extend(own.notes.iter().map(|note| format!("{folder}: {note}")));
        all.gaps.extend(own.gaps.iter().map(|gap| format!("{folder}: {gap}")));
        all.weak |= own.weak;
    }
    Ok(all)
}

/// Whether writing to `file` would destroy a part of the run or set in `folder`.
pub fn needs(folder: &Path, file: &Path) -> bool {
    RunDirectory::open(folder).is_ok_and(|(run, _)| run.needs(file))
        || SetDirectory::open(folder).is_ok_and(|(set, _)| set.needs(file))
}

pub fn study(directory: &SetDirectory, manifest: &SetManifest) -> anyhow::Result<Study> {
    let mut variants: Vec<&StoredVariant> = manifest.variants.iter().collect();
    variants[..=manifest.reference].rotate_right(1);
    let mut notes = notes(manifest);
    let mut gaps: Vec<String> = variants.iter().filter_map(|variant| gap(variant, manifest.repeats)).collect();
    let reference = variants[0];
    variants.retain(|variant| variant.finished > 0);
    ensure!(!variants.is_empty(), "{} holds no finished run. {}", directory.path().display(), notes.join(" "));
    if reference.finished == 0 {
        notes.push(format!("The reference is {}, since {} has no run.", variants[0].name, reference.name));
    }
    if variants.len() > MOST_COLUMNS {
        let (all, runs) = (variants.len(), directory.path().join("runs"));
        notes
            .push(format!("Only the first {MOST_COLUMNS} of {all} variants are shown. All are in {}.", runs.display()));
        gaps.push(format!("Only {MOST_COLUMNS} of the {all} variants can be compared."));
        variants.truncate(MOST_COLUMNS);
    }
    let entry = |variant: &StoredVariant| Entry {
        name: Some(variant.name.clone()),
        repeats: directory.finished_runs(variant),
        asked_workers: variant.asked_workers,
    };
    let entries = variants.into_iter().map(entry).collect();
    Ok(Study { name: manifest.name.clone(), entries, weak: manifest.weak, notes, gaps })
}

/// Why a variant lacks some of its runs, if it does.
fn gap(variant: &StoredVariant, repeats: usize) -> Option<String> {
    let StoredVariant { name, finished, .. } = variant;
    match &variant.failure {
        Some(reason) if *finished == 0 => Some(format!("{name} failed: {reason}.")),
        Some(reason) => Some(format!("{name} failed after {finished} of its runs: {reason}.")),
        None => (*finished < repeats)
            .then(|| format!("{name} has {finished} of its {repeats} runs: the set is unfinished.")),
    }
}

fn notes(manifest: &SetManifest) -> Vec<String> {
    let mut notes = Vec::new();
    for (index, variant) in manifest.variants.iter().enumerate() {
        let name = &variant.name;
        notes.extend(gap(variant, manifest.repeats));
        let is_twin = |other: &&StoredVariant| {
            (&other.launch, &other.binaries) == (&variant.launch, &variant.binaries)
                && other.definition != variant.definition
        };
        if let Some(twin) = manifest.variants[..index].iter().find(is_twin).filter(|_| !variant.binaries.is_empty()) {
            notes.push(format!("{name} ran the same binaries as {}: its build changed nothing.", twin.name));
        }
        let own: Vec<String> = variant.notes.iter().filter(|note| !notes.contains(note)).cloned().collect();
        notes.extend(own);
    }
    notes
}

/// The run that a set is shown as, if it is not a comparison.
pub fn only_run(directory: &SetDirectory, manifest: &SetManifest) -> Option<PathBuf> {
    directory.finished_runs(manifest.variants.first().filter(|_| manifest.single_run)?).pop()
}

/// Writes the set's page, and returns the text for a terminal.
pub fn conclude(set: &SetWriter, terminal: Terminal) -> anyhow::Result<String> {
    let _progress = output::progress("Writing the report");
    if let Some(path) = only_run(&set.directory, &set.manifest) {
        let (_, run) = loading::load(&path, &Analysis::default())?;
        let profile = Profile::of(&run, &Rules::new(&run.manifest.settings)?);
        let advice = Advice::of(&profile);
        set.write_page(page::run(&profile, &advice)?.as_bytes())?;
        return Ok(text::summary(&profile, &advice, Some(&set.directory.page()), terminal));
    }
    let mut rendered =
        compare::render(&study(&set.directory, &set.manifest)?, &[Format::Text, Format::Html], terminal)?;
    set.write_page(&rendered.pop().context("the comparison has no page")?)?;
    let page = set.directory.page();
    Ok(format!("\n{}\nReport: {}\n", String::from_utf8(rendered.concat())?, printable(&page.to_string_lossy())))
}

/// Of the set's one run, or of its comparison.
pub fn workbook(set: &SetWriter) -> anyhow::Result<Vec<u8>> {
    if let Some(path) = only_run(&set.directory, &set.manifest) {
        let (_, run) = loading::load(&path, &Analysis::default())?;
        let profile = Profile::of(&run, &Rules::new(&run.manifest.settings)?);
        return export::xlsx::run(&profile, &Advice::of(&profile));
    }
    Ok(compare::render(&study(&set.directory, &set.manifest)?, &[Format::Xlsx], output::terminal(None))?.concat())
}
