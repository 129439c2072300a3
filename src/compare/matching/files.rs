//! Which source file of one run is which of another, and one numbering of its lines for all runs.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::alignment::{align, overlap};
use crate::binary::SourceLine;
use crate::store::{Run, Source, SourceText};

/// Files at different paths are versions of one file only if they share this much of their text.
const SAME_FILE: f64 = 0.5;

/// Each file that a run names, with a build that has code from it and the functions that are declared in it.
pub type Mentions<'a> = FxHashMap<Arc<str>, (u32, Vec<&'a str>)>;

/// A file, and a line in it that is the same in every run.
pub type Position = (u32, i64);

pub struct Files<'a> {
    files: Vec<File<'a>>,
    /// For each run, by path: the file, and the version of its text.
    paths: Vec<FxHashMap<Arc<str>, (u32, usize)>>,
}

struct File<'a> {
    path: Arc<str>,
    build: u32,
    /// Each distinct text, with the common number of each of its lines. The first has its own numbers.
    versions: Vec<(&'a SourceText, Vec<u32>)>,
    /// Whether every run that names it has its text.
    is_aligned: bool,
}

/// A text that was saved after the build may be that of a later build.
fn text<'a>(run: &'a Run, path: &str) -> Option<&'a SourceText> {
    match run.code.sources.get(path)? {
        Source::Text(text) if !text.newer_than_binary => Some(text),
        _ => None,
    }
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl<'a> Files<'a> {
    pub fn of(runs: &[(&'a Run, Mentions)]) -> Self {
        let mut this = Self { files: Vec::new(), paths: Vec::new() };
        let mut by_path: FxHashMap<&str, u32> = FxHashMap::default();
        // By its base name, and by the names of its functions, which find a file that was renamed.
        let mut by_name: FxHashMap<&str, Vec<u32>> = FxHashMap::default();
        for (run, mentions) in runs {
            let mut paths: Vec<&Arc<str>> = mentions.keys().collect();
            paths.sort_unstable();
            let names = |path| std::iter::once(base_name(path)).chain(mentions[path].1.iter().copied());
            let (mut found, mut taken) = (FxHashMap::<&str, u32>::default(), FxHashSet::default());
            for path in &paths {
                found.extend(by_path.get(&***path).filter(|&&file| taken.insert(file)).map(|&file| (&***path, file)));
            }
            let mut candidates = Vec::new();
            for path in paths.iter().map(|path| &***path).filter(|path| !found.contains_key(path)) {
                let known: FxHashSet<u32> =
                    names(path).filter_map(|name| by_name.get(name)).flatten().copied().collect();
                let scored = |file: u32| Some((this.files[file as usize].likeness(path, text(run, path))?, path, file));
                // Within one build, two paths are two files, however alike.
                let is_other_build = |file: &u32| this.files[*file as usize].build != mentions[path].0;
                candidates.extend(known.difference(&taken).copied().filter(is_other_build).filter_map(scored));
            }
            candidates.sort_by_key(|&(likeness, path, file)| (std::cmp::Reverse(likeness), path, file));
            for (_, path, file) in candidates {
                if !found.contains_key(path) && taken.insert(file) {
                    found.insert(path, file);
                }
            }

            let mut own = FxHashMap::default();
            for path in paths {
                let file = found.get(&**path).copied().unwrap_or_else(|| {
                    names(path).for_each(|name| by_name.entry(name).or_default().push(this.files.len() as u32));
                    this.files.push(File {
                        path: path.clone(),
                        build: mentions[path].0,
                        versions: Vec::new(),
                        is_aligned: true,
                    });
                    this.files.len() as u32 - 1
                });
                by_path.entry(path).or_insert(file);
                own.insert(path.clone(), (file, this.files[file as usize].version(text(run, path))));
            }
            this.paths.push(own);
        }
        this
    }

    /// Where a declaration stands. In a file that is not aligned the line is as the run has it.
    pub fn position(&self, run: usize, at: &SourceLine) -> Option<Position> {
        let &(number, version) = self.paths[run].get(&at.file)?;
        let file = &self.files[number as usize];
        let lines = file.versions.get(version).filter(|_| file.is_aligned).map(|(_, lines)| lines);
        let aligned = lines.and_then(|lines| lines.get((at.line as usize).checked_sub(1)?));
        Some((number, (*aligned.unwrap_or(&at.line)).into()))
    }

    /// Where a line of a function stands. Without the text, a function is taken to have moved as a whole.
    pub fn position_in(&self, run: usize, declaration: Option<&SourceLine>, at: &SourceLine) -> Option<Position> {
        let (file, line) = self.position(run, at)?;
        let start = declaration.filter(|declaration| !self.is_aligned(file) && declaration.file == at.file);
        Some((file, line - start.map_or(0, |declaration| i64::from(declaration.line))))
    }

    pub fn is_aligned(&self, file: u32) -> bool {
        self.files[file as usize].is_aligned
    }
}

impl<'a> File<'a> {
    /// The components that the paths end with in common, then the percentage of common text. `None` for another file.
    fn likeness(&self, path: &str, text: Option<&SourceText>) -> Option<(usize, u32)> {
        let common = path.rsplit('/').zip(self.path.rsplit('/')).take_while(|(a, b)| a == b).count();
        let shared = match text.zip(self.versions.first()) {
            Some((text, (known, _))) if text.bytes == known.bytes => 1.0,
            Some((text, (known, _))) => overlap(&text.text(), &known.text()),
            None if common > 0 => SAME_FILE,
            None => 0.0,
        };
        (shared >= SAME_FILE).then_some((common, (100.0 * shared) as u32))
    }

    fn version(&mut self, text: Option<&'a SourceText>) -> usize {
        self.is_aligned &= text.is_some();
        let Some(text) = text else { return 0 };
        self.versions.iter().position(|(known, _)| known.bytes == text.bytes).unwrap_or_else(|| {
            let lines = self.number(&text.text());
            self.versions.push((text, lines));
            self.versions.len() - 1
        })
    }

    /// A line has the number that it has in the earliest version with it, and a new line one that no file reaches.
    fn number(&self, text: &str) -> Vec<u32> {
        if self.versions.is_empty() {
            return Vec::new();
        }
        let mut numbers: Vec<Option<u32>> = vec![None; text.lines().count()];
        let mut taken = FxHashSet::default();
        for (known, known_numbers) in &self.versions {
            for (number, old) in numbers.iter_mut().zip(align(&known.text(), text)).filter(|(own, _)| own.is_none()) {
                let found = old.map(|old| known_numbers.get(old as usize).copied().unwrap_or(old + 1));
                *number = found.filter(|&found| taken.insert(found));
            }
        }
        let fresh = (self.versions.len() as u32) << 24;
        (fresh..).zip(numbers).map(|(fresh, number)| number.unwrap_or(fresh)).collect()
    }
}
