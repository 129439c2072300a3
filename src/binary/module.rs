//! An executable or library, from which functions are extracted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use object::elf;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dwarf::{Reader, Sections};
use super::elf::{DebugFiles, DebugSearch, ElfFile, Extent, Layout, Segment, Table, vector_maths};
use super::extraction::Extraction;
use super::{
    Arch, BinaryError, DebugInfo, ElfAddress, FileOffset, FunctionCode, Gap, Graph, Image, Language, Name, Symbol,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    Lines,
    /// Reads no DWARF and downloads nothing, but does use a debug file's symbols.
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
    /// For glibc's `libm`: the functions that have vector versions in its `libmvec`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector_maths: Option<BTreeSet<String>>,
    /// By entry. Extraction has built them, and the first report needs them next.
    #[serde(skip)]
    graphs: Arc<Mutex<BTreeMap<ElfAddress, Graph>>>,
}

impl ModuleCode {
    pub fn address_of(&self, offset: FileOffset) -> Option<ElfAddress> {
        address_of(&self.segments, offset)
    }

    /// Of one of its functions.
    pub fn graph(&self, function: &FunctionCode) -> Graph {
        let built = self.graphs.lock().unwrap_or_else(PoisonError::into_inner).remove(&function.code.entry);
        built.unwrap_or_else(|| Graph::build(self.arch, &function.code))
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
    downloaded: OnceLock<Option<Result<(PathBuf, ElfFile), Gap>>>,
    packed_symbols: OnceLock<Option<Result<ElfFile, String>>>,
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
        Ok(Self {
            file,
            places,
            separate: OnceLock::new(),
            downloaded: OnceLock::new(),
            packed_symbols: OnceLock::new(),
        })
    }

    pub fn arch(&self) -> Arch {
        self.file.arch
    }

    /// The functions that hold these offsets.
    pub fn extract(&self, offsets: &[FileOffset], detail: Detail) -> ModuleCode {
        let layout = self.layout(detail);
        let mut addresses: Vec<u64> =
            offsets.iter().filter_map(|&offset| Some(address_of(&self.file.segments, offset)?.0)).collect();
        addresses.sort_unstable();
        let mut extents: Vec<Extent> = Vec::new();
        for address in addresses {
            if !extents.last().is_some_and(|last| last.contains(address)) {
                extents.extend(layout.extent_at(address));
            }
        }
        extents.sort_by_cached_key(|extent| extent.body.start);
        extents.dedup_by_key(|extent| extent.body.start);
        let with_search = |function: FunctionCode, graph: Graph| (function.search_for_caller(&graph), function, graph);
        let (found, gaps) = self.analyse(&layout, &extents, detail, &|_, _| true, &|_, _| {}, with_search);
        let (searches, mut functions, graphs): (Vec<_>, Vec<_>, Vec<_>) = found.into_iter().collect();
        let graphs = Arc::new(Mutex::new(functions.iter().map(|function| function.code.entry).zip(graphs).collect()));
        let searches: Vec<_> =
            functions.iter_mut().zip(searches).filter_map(|(function, search)| Some((function, search?))).collect();
        if !searches.is_empty() {
            // Its gaps are those of the first reading.
            let _ = self.with_dwarf(&layout, |reader| {
                FunctionCode::find_callers(searches, |targets| self.callers_of(targets, &layout, reader));
            });
        }
        let vector_maths = vector_maths(&self.file, &self.places.module);
        ModuleCode { arch: self.arch(), segments: self.file.segments.clone(), functions, gaps, vector_maths, graphs }
    }

    /// The functions that may call one of the targets, directly or through the PLT.
    fn callers_of(
        &self,
        targets: &BTreeMap<ElfAddress, Symbol>,
        layout: &Layout,
        reader: &Reader,
    ) -> Vec<(FunctionCode, Graph)> {
        let names: BTreeSet<&str> = (targets.values())
            .filter_map(|symbol| if let Symbol::Plain(raw) = symbol { Some(raw.as_str()) } else { None })
            .collect();
        let is_wanted = |target: u64| {
            let name = || layout.function_at(ElfAddress(target))?.symbol;
            layout.is_code(target)
                && (targets.contains_key(&ElfAddress(target)) || name().is_some_and(|name| names.contains(name)))
        };
        let mut extents: Vec<Extent> = Vec::new();
        for span in self.file.code() {
            let calls =
                self.arch().possible_calls(ElfAddress(span.start), self.file.bytes_in(&span).unwrap_or_default());
            extents
                .extend(calls.filter(|&(_, target)| is_wanted(target)).filter_map(|(site, _)| layout.extent_at(site)));
        }
        extents.sort_by_cached_key(|extent| extent.body.start);
        extents.dedup_by_key(|extent| extent.body.start);
        let extraction = Extraction::new(layout);
        let read = |extent: &Extent, debug, reader: Option<&Reader>| {
            let (function, graph, _) = extraction.function(extent, debug, reader);
            Some((function, graph))
        };
        by_unit(reader, &extents, read).0
    }

    /// Hands every wanted function to `each`, and returns the results in address order. A function without a name
    /// is offered to `wanted` under its address, as `0x1f3a0`.
    pub fn extract_all<T: Send>(
        &self,
        wanted: &(dyn Fn(&Name) -> bool + Sync),
        progress: &(dyn Fn(usize, usize) + Sync),
        each: impl Fn(FunctionCode, Graph) -> T + Sync,
    ) -> (Vec<T>, Vec<Gap>) {
        let layout = self.layout(Detail::Lines);
        let is_wanted = |extent: &Extent, debug: Option<&DebugInfo>| {
            let entry = ElfAddress(extent.body.start);
            let own = Name::of_function(&layout.symbol(entry.0), entry, debug);
            wanted(&own.unwrap_or_else(|| Name::plain(entry.to_string())))
                || layout.folded_into(entry.0).iter().any(|raw| wanted(&Name::of_symbol(raw)))
        };
        // DWARF cannot change a mangled name, so the units of unwanted C++ and Rust functions need not be read.
        let is_settled = |extent: &Extent| layout.symbol(extent.body.start).is_mangled();
        let extents: Vec<Extent> =
            layout.extents().into_par_iter().filter(|extent| !is_settled(extent) || is_wanted(extent, None)).collect();
        let keep = |extent: &Extent, debug: Option<&DebugInfo>| is_settled(extent) || is_wanted(extent, debug);
        self.analyse(&layout, &extents, Detail::Lines, &keep, progress, each)
    }

    fn separate(&self, detail: Detail) -> Option<&Result<(PathBuf, ElfFile), Gap>> {
        let local = (!self.file.has_dwarf()).then(|| self.separate.get_or_init(|| self.places.separate(&self.file)))?;
        if detail == Detail::SymbolsOnly || local.as_ref().is_ok_and(|(_, file)| file.has_dwarf()) {
            return Some(local);
        }
        let downloaded = self.downloaded.get_or_init(|| self.places.download(self.file.build_id()?));
        downloaded.as_ref().filter(|found| found.is_ok()).or(Some(local))
    }

    /// By each function's entry, how many loops the functions before it have; and how many all have. It reads no DWARF.
    pub fn loops_before(&self) -> (BTreeMap<ElfAddress, usize>, usize) {
        let (layout, mut count) = (self.layout(Detail::Lines), 0);
        let of_function = |function: FunctionCode, graph: Graph| (function.code.entry, graph.loops.len());
        let (all, _) =
            self.analyse(&layout, &layout.extents(), Detail::SymbolsOnly, &|_, _| true, &|_, _| {}, of_function);
        let before = |(entry, loops): (ElfAddress, usize)| {
            count += loops;
            (entry, count - loops)
        };
        (all.into_iter().map(before).collect(), count)
    }

    pub(super) fn layout(&self, detail: Detail) -> Layout<'_> {
        Layout::read(&self.file, self.stripped_symbols(detail))
    }

    pub(super) fn symbol_tables(&self, detail: Detail) -> Vec<Table<'_>> {
        let files = [Some(&self.file), self.stripped_symbols(detail)].into_iter().flatten();
        let full = files.filter_map(|file| Table::in_section(file, elf::SHT_SYMTAB));
        full.chain(Table::in_section(&self.file, elf::SHT_DYNSYM)).collect()
    }

    /// The file that has the symbols that were stripped from this one.
    fn stripped_symbols(&self, detail: Detail) -> Option<&ElfFile> {
        let separate = self.separate(detail).and_then(|found| Some(&found.as_ref().ok()?.1));
        let packed = || self.packed_symbols.get_or_init(|| self.file.packed_symbols()).as_ref()?.as_ref().ok();
        separate.or_else(packed)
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
        let one = |extent: &Extent, debug: Option<DebugInfo>, reader: Option<&Reader>| {
            let result = keep(extent, debug.as_ref()).then(|| {
                let (function, graph, cold) = extraction.function(extent, debug, reader);
                let unnamed = function.symbol == Symbol::None && layout.stripped;
                let language = function.language();
                Outcome { entry: extent.body.start, cold, unnamed, language, result: each(function, graph) }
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
            outcomes.unwrap_or_else(|| extents.par_iter().filter_map(|extent| one(extent, None, None)).collect());
        // A stripped function's cold part looks like a function until its body is found to jump into it.
        let cold: BTreeSet<u64> = outcomes.iter().flat_map(|outcome| outcome.cold.iter().copied()).collect();
        outcomes.retain(|outcome| !cold.contains(&outcome.entry));
        outcomes.sort_by_cached_key(|outcome| outcome.entry);
        gaps.extend(outcomes.iter().any(|outcome| outcome.unnamed).then_some(Gap::NoSymbols));
        gaps.extend(self.downloaded.get().and_then(|found| found.as_ref()?.as_ref().err().cloned()));
        gaps.extend(
            self.packed_symbols.get().and_then(|found| found.as_ref()?.as_ref().err().cloned().map(Gap::Corrupt)),
        );
        if let Some(language) = other_language(&outcomes).filter(|_| gaps.remove(&Gap::NoDebugInfo)) {
            gaps.insert(Gap::NoDebugInfoIn(language));
        }
        (outcomes.into_iter().map(|outcome| outcome.result).collect(), gaps.into_iter().collect())
    }

    /// Opens the files that hold the module's DWARF, and says which of them it had to do without.
    pub(super) fn with_dwarf<T>(&self, layout: &Layout, read: impl FnOnce(&Reader) -> T) -> Result<(T, Vec<Gap>), Gap> {
        let (path, file) = match self.separate(Detail::Lines) {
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
    language: Language,
    result: T,
}

/// The language of most functions whose language is known, unless that takes a C compiler's flags.
fn other_language<T>(outcomes: &[Outcome<T>]) -> Option<Language> {
    let mut counts: BTreeMap<Language, usize> = BTreeMap::new();
    for outcome in outcomes.iter().filter(|outcome| outcome.language != Language::Unknown) {
        *counts.entry(outcome.language).or_default() += 1;
    }
    Some(counts.into_iter().max_by_key(|&(_, count)| count)?.0).filter(|language| !language.takes_c_flags())
}

/// Calls `one` on each function with its debug information, one unit's functions at a time on each thread.
pub(super) fn by_unit<T: Send>(
    reader: &Reader,
    extents: &[Extent],
    one: impl Fn(&Extent, Option<DebugInfo>, Option<&Reader>) -> Option<T> + Sync,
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
            (
                functions
                    .into_par_iter()
                    .zip(infos)
                    .filter_map(|(extent, debug)| one(extent, debug, Some(reader)))
                    .collect(),
                gap,
            )
        })
        .unzip();
    (results.into_iter().flatten().collect(), gaps.into_iter().flatten().chain(undescribed).collect())
}
