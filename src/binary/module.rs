//! An executable or library, from which functions are extracted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dwarf::{Reader, Sections};
use super::elf::{DebugFiles, DebugSearch, ElfFile, Extent, Layout, Segment};
use super::extraction::Extraction;
use super::{Arch, BinaryError, DebugInfo, ElfAddress, FileOffset, FunctionCode, Gap, Graph, Name, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Lines,
    /// Reads no DWARF and decompresses nothing, but does use a debug file's symbols.
    SymbolsOnly,
}

/// The functions of one module that a run touched: all that is needed to analyse them without the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleCode {
    pub arch: Arch,
    pub segments: Vec<Segment>,
    /// In the order of their entries.
    pub functions: Vec<FunctionCode>,
    pub gaps: Vec<Gap>,
}

impl ModuleCode {
    pub fn address_of(&self, offset: FileOffset) -> Option<ElfAddress> {
        address_of(&self.segments, offset)
    }
}

fn address_of(segments: &[Segment], offset: FileOffset) -> Option<ElfAddress> {
    segments.iter().find_map(|segment| segment.address_of(offset))
}

pub fn build_id(file: &File) -> Option<Vec<u8>> {
    ElfFile::map(file).ok()?.build_id().map(<[u8]>::to_vec)
}

pub struct Module {
    file: ElfFile,
    places: DebugFiles,
    separate: OnceLock<Result<(PathBuf, ElfFile), Gap>>,
}

impl Module {
    /// `path` serves only to find debug files, so it may be gone by now.
    pub fn open(file: &File, path: &Path, search: &DebugSearch) -> Result<Self, BinaryError> {
        Self::new(ElfFile::map(file)?, DebugFiles::new(path, search))
    }

    /// For a module that is no file, such as the vDSO.
    pub fn from_bytes(bytes: Vec<u8>, name: &str) -> Result<Self, BinaryError> {
        Self::new(ElfFile::parse(bytes)?, DebugFiles::new(&Path::new("/").join(name), &DebugSearch::default()))
    }

    fn new(file: ElfFile, places: DebugFiles) -> Result<Self, BinaryError> {
        file.require_runnable()?;
        Ok(Self { file, places, separate: OnceLock::new() })
    }

    pub fn arch(&self) -> Arch {
        self.file.arch
    }

    /// The functions that hold these offsets.
    pub fn extract(&self, offsets: &[FileOffset], detail: Detail) -> ModuleCode {
        let layout = self.layout();
        let mut addresses: Vec<u64> =
            offsets.iter().filter_map(|&offset| Some(address_of(&self.file.segments, offset)?.0)).collect();
        addresses.sort_unstable();
        let mut extents: Vec<Extent> = Vec::new();
        for address in addresses {
            if !extents.last().is_some_and(|last| last.contains(address)) {
                extents.extend(layout.extent_at(address));
            }
        }
        extents.sort_by_key(|extent| extent.body.start);
        extents.dedup_by_key(|extent| extent.body.start);
        let (functions, gaps) =
            self.analyse(&layout, &extents, detail, &|_, _| true, &|_, _| {}, |function, _| function);
        ModuleCode { arch: self.arch(), segments: self.file.segments.clone(), functions, gaps }
    }

    /// Hands every wanted function to `each`, and returns the results in address order. A function without a name
    /// is offered to `wanted` under its address, as `0x1f3a0`.
    pub fn extract_all<T: Send>(
        &self,
        wanted: &(dyn Fn(&Name) -> bool + Sync),
        progress: &(dyn Fn(usize, usize) + Sync),
        each: impl Fn(FunctionCode, Graph) -> T + Sync,
    ) -> (Vec<T>, Vec<Gap>) {
        let layout = self.layout();
        let is_wanted = |extent: &Extent, debug: Option<&DebugInfo>| {
            let entry = ElfAddress(extent.body.start);
            wanted(
                &Name::of_function(&layout.symbol(entry.0), entry, debug)
                    .unwrap_or_else(|| Name::plain(entry.to_string())),
            )
        };
        // DWARF cannot change a mangled name, so the units of unwanted C++ and Rust functions need not be read.
        let is_settled = |extent: &Extent| layout.symbol(extent.body.start).is_mangled();
        let extents: Vec<Extent> =
            layout.extents().into_par_iter().filter(|extent| !is_settled(extent) || is_wanted(extent, None)).collect();
        let keep = |extent: &Extent, debug: Option<&DebugInfo>| is_settled(extent) || is_wanted(extent, debug);
        self.analyse(&layout, &extents, Detail::Lines, &keep, progress, each)
    }

    fn separate(&self) -> Option<&Result<(PathBuf, ElfFile), Gap>> {
        (!self.file.has_dwarf()).then(|| self.separate.get_or_init(|| self.places.separate(&self.file)))
    }

    fn layout(&self) -> Layout<'_> {
        Layout::read(&self.file, self.separate().and_then(|found| Some(&found.as_ref().ok()?.1)))
    }

    fn analyse<T: Send>(
        &self,
        layout: &Layout,
        extents: &[Extent],
        detail: Detail,
        keep: &(dyn Fn(&Extent, Option<&DebugInfo>) -> bool + Sync),
        progress: &(dyn Fn(usize, usize) + Sync),
        each: impl Fn(FunctionCode, Graph) -> T + Sync,
    ) -> (Vec<T>, Vec<Gap>) {
        let extraction = Extraction::new(layout);
        let done = AtomicUsize::new(0);
        let one = |extent: &Extent, debug: Option<DebugInfo>| {
            let result = keep(extent, debug.as_ref()).then(|| {
                let (function, graph, cold) = extraction.function(extent, debug);
                let unnamed = function.symbol == Symbol::None && layout.stripped;
                Outcome { entry: extent.body.start, cold, unnamed, result: each(function, graph) }
            });
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, extents.len());
            result
        };
        let mut gaps: BTreeSet<Gap> = self.file.damage.iter().cloned().map(Gap::Corrupt).collect();
        let mut outcomes = None;
        if detail == Detail::Lines && !extents.is_empty() {
            match self.with_dwarf(layout, |reader| by_unit(reader, extents, one)) {
                Ok(((found, unit_gaps), file_gaps)) => {
                    outcomes = Some(found);
                    gaps.extend(unit_gaps.into_iter().chain(file_gaps));
                }
                Err(gap) => gaps.extend([gap]),
            }
        }
        let mut outcomes =
            outcomes.unwrap_or_else(|| extents.par_iter().filter_map(|extent| one(extent, None)).collect());
        // A stripped function's cold part looks like a function until its body is found to jump into it.
        let cold: BTreeSet<u64> = outcomes.iter().flat_map(|outcome| outcome.cold.iter().copied()).collect();
        outcomes.retain(|outcome| !cold.contains(&outcome.entry));
        outcomes.sort_by_key(|outcome| outcome.entry);
        gaps.extend(outcomes.iter().any(|outcome| outcome.unnamed).then_some(Gap::NoSymbols));
        (outcomes.into_iter().map(|outcome| outcome.result).collect(), gaps.into_iter().collect())
    }

    /// Opens the files that hold the module's DWARF, and says which of them it had to do without.
    fn with_dwarf<T>(&self, layout: &Layout, read: impl FnOnce(&Reader) -> T) -> Result<(T, Vec<Gap>), Gap> {
        let (path, file) = match self.separate() {
            None => (None, &self.file),
            Some(Ok((path, file))) if file.has_dwarf() => (Some(path.as_path()), file),
            Some(Ok(_)) => return Err(Gap::NoDebugInfo),
            Some(Err(gap)) => return Err(gap.clone()),
        };
        let sections = Sections::load(file).map_err(Gap::Corrupt)?;
        let mut gaps = Vec::new();
        let supplement = self.places.supplement(file, path).and_then(|found| found.map_err(|gap| gaps.push(gap)).ok());
        let packages = self.places.packages();
        let mut intact = |loaded: Result<_, String>| loaded.map_err(|damage| gaps.push(Gap::Corrupt(damage))).ok();
        let supplement = supplement.as_ref().and_then(|file| intact(Sections::load(file)));
        let packages: Vec<Sections> = packages.iter().filter_map(|file| intact(Sections::load_split(file))).collect();
        let command_line = self.file.command_line().or_else(|| file.command_line());
        let reader = Reader::new(&sections, supplement.as_ref(), &packages, &self.places, layout, command_line);
        gaps.extend(reader.damage());
        Ok((read(&reader), gaps))
    }
}

struct Outcome<T> {
    entry: u64,
    /// The first address of each of the function's cold parts.
    cold: Vec<u64>,
    unnamed: bool,
    result: T,
}

/// Calls `one` on each function with its debug information, one unit's functions at a time on each thread.
fn by_unit<T: Send>(
    reader: &Reader,
    extents: &[Extent],
    one: impl Fn(&Extent, Option<DebugInfo>) -> Option<T> + Sync,
) -> (Vec<T>, Vec<Gap>) {
    let mut groups: BTreeMap<Option<usize>, Vec<&Extent>> = BTreeMap::new();
    for (extent, unit) in extents.iter().zip(reader.units_of(extents)) {
        groups.entry(unit).or_default().push(extent);
    }
    // A static program has DWARF from the C library even when its own code has none.
    let undescribed = groups.keys().all(Option::is_none).then_some(Gap::NoDebugInfo);
    let (results, gaps): (Vec<Vec<T>>, Vec<Option<Gap>>) = (Vec::from_iter(groups).into_par_iter().with_max_len(1))
        .map(|(unit, functions)| {
            let (infos, gap) =
                unit.map_or_else(|| (vec![None; functions.len()], None), |unit| reader.read(unit, &functions));
            (functions.into_par_iter().zip(infos).filter_map(|(extent, debug)| one(extent, debug)).collect(), gap)
        })
        .unzip();
    (results.into_iter().flatten().collect(), gaps.into_iter().flatten().chain(undescribed).collect())
}
