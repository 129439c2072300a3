//! The stored runs that a comparison is to show: those of some folders, or of one set.

use std::path::PathBuf;

use anyhow::ensure;

use super::load;
use super::progress::Progress;
use crate::store::{SetDirectory, SetManifest, StoredVariant};

pub const MOST_COLUMNS: usize = 20;

/// One column of a comparison.
pub struct Entry {
    /// `None` to go by the run's own name, or by its folder.
    pub name: Option<String>,
    /// Run directories.
    pub repeats: Vec<PathBuf>,
    /// The threads times the ranks that the plan asked for.
    pub asked_workers: Option<usize>,
    /// The command that an experiment built it with.
    pub build: Option<String>,
}

pub struct Study {
    pub name: String,
    /// The first is the reference.
    pub entries: Vec<Entry>,
    pub weak: bool,
    /// Shown as warnings.
    pub notes: Vec<String>,
    /// The runs that were planned and are not among the entries. The gate judges no study that has any.
    pub gaps: Vec<String>,
}

impl Study {
    /// The runs, and the variants of the sets, in these folders.
    pub fn of_folders(paths: &[PathBuf], progress: Progress) -> anyhow::Result<Self> {
        let mut all =
            Study { name: String::new(), entries: Vec::new(), weak: false, notes: Vec::new(), gaps: Vec::new() };
        for path in &Vec::from_iter(paths.iter().map(|path| load::locate(path, progress))) {
            if !SetDirectory::is_at(path) {
                all.entries.push(Entry { name: None, repeats: vec![path.clone()], asked_workers: None, build: None });
                continue;
            }
            let (directory, manifest) = SetDirectory::open(path)?;
            let set = Self::of_set(&directory, &manifest)?;
            if paths.len() == 1 {
                return Ok(set);
            }
            // The variants of two sets often have the same names.
            let folder = path.components().as_path().to_string_lossy();
            let name = |variant: Option<String>| match variant.filter(|_| manifest.variants.len() > 1) {
                Some(variant) => Some(format!("{folder}: {variant}")),
                None => Some(folder.to_string()),
            };
            all.entries.extend(set.entries.into_iter().map(|entry| Entry { name: name(entry.name.clone()), ..entry }));
            all.notes.extend(set.notes.iter().map(|note| format!("{folder}: {note}")));
            all.gaps.extend(set.gaps.iter().map(|gap| format!("{folder}: {gap}")));
            all.weak |= set.weak;
        }
        Ok(all)
    }

    pub fn of_set(directory: &SetDirectory, manifest: &SetManifest) -> anyhow::Result<Self> {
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
            notes.push(format!(
                "Only the first {MOST_COLUMNS} of {all} variants are shown. All are in {}.",
                runs.display()
            ));
            gaps.push(format!("Only {MOST_COLUMNS} of the {all} variants can be compared."));
            variants.truncate(MOST_COLUMNS);
        }
        let entry = |variant: &StoredVariant| Entry {
            name: Some(variant.name.clone()),
            repeats: directory.finished_runs(variant),
            asked_workers: variant.asked_workers,
            build: variant.build.clone(),
        };
        let entries = variants.into_iter().map(entry).collect();
        Ok(Study { name: manifest.name.clone(), entries, weak: manifest.weak, notes, gaps })
    }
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
        let new: Vec<String> = variant.notes.iter().filter(|note| !notes.contains(note)).cloned().collect();
        notes.extend(new);
    }
    notes
}
