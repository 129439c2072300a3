//! The source files that the page names, and the parts of them that it shows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::store::Source;

/// Lines shown around each one that has code. Two excerpts closer than this again are joined.
const CONTEXT_LINES: u32 = 12;

/// Generated sources can hold a megabyte in a line.
const LONGEST_LINE: usize = 400;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct SourceFile {
    path: Arc<str>,
    /// The parts of the file that the listings need. Empty if the run does not hold the file.
    excerpts: Vec<Excerpt>,
    state: SourceState,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Excerpt {
    first_line: u32,
    lines: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
enum SourceState {
    Held,
    /// Held, but saved after the build.
    Newer,
    Changed,
    Missing,
    TooLarge,
    /// By `--no-source`.
    Withheld,
    /// A system header.
    NotKept,
}

#[derive(Default)]
pub struct Files {
    indices: FxHashMap<Arc<str>, usize>,
    files: Vec<(Arc<str>, BTreeSet<u32>)>,
}

impl Files {
    pub fn index(&mut self, path: &Arc<str>) -> usize {
        *self.indices.entry(path.clone()).or_insert_with(|| {
            self.files.push((path.clone(), BTreeSet::new()));
            self.files.len() - 1
        })
    }

    /// Like [`Self::index`], for a line whose text is wanted.
    pub fn show(&mut self, path: &Arc<str>, line: u32) -> usize {
        let index = self.index(path);
        self.files[index].1.insert(line);
        index
    }

    pub fn excerpts(&self, sources: &BTreeMap<String, Source>) -> Vec<SourceFile> {
        let describe = |(path, wanted): &(Arc<str>, BTreeSet<u32>)| {
            let text = match sources.get(&**path) {
                Some(Source::Text(source)) if !wanted.is_empty() => source.text(),
                _ => "".into(),
            };
            let lines: Vec<&str> = text.lines().collect();
            let excerpts = ranges(wanted).into_iter().filter_map(|range| {
                let shown = lines.get(*range.start() as usize - 1..lines.len().min(*range.end() as usize))?;
                let cut = |line: &&str| line[..line.floor_char_boundary(LONGEST_LINE)].to_owned();
                (!shown.is_empty())
                    .then(|| Excerpt { first_line: *range.start(), lines: shown.iter().map(cut).collect() })
            });
            let state = match sources.get(&**path) {
                Some(Source::Text(source)) if source.newer_than_binary => SourceState::Newer,
                Some(Source::Text(_)) => SourceState::Held,
                Some(Source::Changed) => SourceState::Changed,
                Some(Source::Missing) => SourceState::Missing,
                Some(Source::TooLarge) => SourceState::TooLarge,
                None if sources.is_empty() => SourceState::Withheld,
                None => SourceState::NotKept,
            };
            SourceFile { path: path.clone(), excerpts: excerpts.collect(), state }
        };
        self.files.iter().map(describe).collect()
    }
}

fn ranges(wanted: &BTreeSet<u32>) -> Vec<RangeInclusive<u32>> {
    let wanted: Vec<u32> = wanted.iter().copied().collect();
    let around = |near: &[u32]| {
        near[0].saturating_sub(CONTEXT_LINES).max(1)..=near[near.len() - 1].saturating_add(CONTEXT_LINES)
    };
    wanted.chunk_by(|a, b| b - a <= 3 * CONTEXT_LINES).map(around).collect()
}
