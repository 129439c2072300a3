//! The call stacks that allocated, and the one line of each that names its arrays.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::files::{Address, Files};
use crate::binary::{ElfAddress, Frame, SourceLine};
use crate::store::ArrayName;

const MOST_SITES: usize = 1 << 14;

struct Site {
    /// Innermost first.
    calls: Vec<Address>,
    is_mapping: bool,
    /// The calls that first released one of its blocks.
    released_by: Option<Vec<Address>>,
}

#[derive(Default)]
pub struct Sites {
    list: Vec<Site>,
    numbers: FxHashMap<Vec<Address>, u32>,
}

/// A call in the user's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Line(SourceLine),
    Function(String),
}

impl Sites {
    pub fn number(&mut self, calls: Vec<Address>, is_mapping: bool) -> Option<u32> {
        if self.list.len() < MOST_SITES && !self.numbers.contains_key(&calls) {
            self.numbers.insert(calls.clone(), self.list.len() as u32);
            self.list.push(Site { calls: calls.clone(), is_mapping, released_by: None });
        }
        self.numbers.get(&calls).copied()
    }

    pub fn note_release(&mut self, site: u32, calls: impl FnOnce() -> Vec<Address>) {
        self.list[site as usize].released_by.get_or_insert_with(calls);
    }

    pub fn names(&self, wanted: &[u32], files: &Files) -> Vec<Option<ArrayName>> {
        if wanted.is_empty() {
            return Vec::new();
        }
        let frames = self.frames(files);
        let stack = |site: &Site| {
            // What an allocator maps, it divides among arrays that are not its caller's.
            let direct = site.calls.first().and_then(|call| frames.get(call)?.first()?.as_ref()?.at.as_ref());
            if site.is_mapping && direct.is_none() { Vec::new() } else { places(&site.calls, &frames) }
        };
        let stacks: Vec<Vec<Place>> = self.list.iter().map(stack).collect();
        let distinct = Vec::from_iter(BTreeSet::from_iter(stacks.iter().map(Vec::as_slice)));
        let name = |&site: &u32| {
            let own = &stacks[site as usize];
            let release = places(self.list[site as usize].released_by.as_deref().unwrap_or_default(), &frames);
            // A call within which the memory is released too has not returned it.
            let outlived = own.iter().skip(1).take_while(|place| !release.contains(place)).count();
            Some(match telling_place(own.get(..=outlived)?, &distinct) {
                Place::Line(SourceLine { file, line }) => ArrayName {
                    name: format!("the array allocated at {}:{line}", file.rsplit('/').next()?),
                    file: Some(file.to_string()),
                    line: Some(*line),
                },
                Place::Function(name) => {
                    ArrayName { name: format!("an array allocated in {name}"), file: None, line: None }
                }
            })
        };
        wanted.iter().map(name).collect()
    }

    /// Of every call outside the libraries.
    fn frames(&self, files: &Files) -> BTreeMap<Address, Vec<Option<Frame>>> {
        let calls = self.list.iter().flat_map(|site| site.calls.iter().chain(site.released_by.iter().flatten()));
        let calls = Vec::from_iter(BTreeSet::from_iter(calls.filter(|call| !files.list[call.0 as usize].is_library)));
        let of_file = |calls: &[&Address]| {
            let addresses: Vec<ElfAddress> = calls.iter().map(|call| call.1).collect();
            files.list[calls[0].0 as usize].module.own_frames_at(&addresses)
        };
        calls.iter().map(|&&call| call).zip(calls.chunk_by(|a, b| a.0 == b.0).flat_map(of_file)).collect()
    }
}

/// The user's lines in a stack, or where it has none the user's functions.
fn places(calls: &[Address], frames: &BTreeMap<Address, Vec<Option<Frame>>>) -> Vec<Place> {
    let own = || calls.iter().filter_map(|call| frames.get(call)).flatten().flatten();
    let lines: Vec<Place> = own().filter_map(|frame| frame.at.clone().map(Place::Line)).collect();
    if lines.is_empty() {
        own().filter_map(|frame| frame.function.clone().map(Place::Function)).collect()
    } else {
        lines
    }
}

/// The innermost place, unless it is a wrapper's: it was reached from several callers, and this caller allocates in no
/// other way. A constructor of several arrays is no wrapper, since its caller's line would not tell them apart.
fn telling_place<'a>(own: &'a [Place], all: &[&[Place]]) -> &'a Place {
    let mut chosen = 0;
    for depth in 1..own.len() {
        let (inner, caller) = (&own[..depth], &own[depth]);
        let calls_another = |other: &&[Place]| other.contains(caller) && !other.starts_with(inner);
        if all.iter().any(calls_another) {
            break;
        }
        if all.iter().any(|other| other.starts_with(inner) && other.get(depth).is_some_and(|other| other != caller)) {
            chosen = depth;
        }
    }
    &own[chosen]
}
