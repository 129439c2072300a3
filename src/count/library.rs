//! The modules whose functions are counted, and what has been counted so far in all processes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use super::rewrite::{
    self, ALIGNMENT, Departures, FIRST_COUNTER, Refusal, Rewritten, Slot, Surroundings, TraceOptions,
};
use super::trace::TracedFunction;
use crate::binary::{ElfAddress, FunctionCode, Loadable, MachineCode};
use crate::process::HOST;
use crate::store::{Counts, Doubt, FunctionCounts, ModuleRecord};

/// The functions to count in one module of a run.
pub struct Wanted<'run> {
    pub number: u32,
    pub record: &'run ModuleRecord,
    pub functions: Vec<&'run FunctionCode>,
    /// The entries of those that are to be traced too.
    pub traced: BTreeSet<ElfAddress>,
}

pub struct Libraries<'run> {
    pub list: Vec<Library<'run>>,
    /// By slot, over the threads that have ended. It grows as modules are first loaded.
    pub totals: Vec<u64>,
    /// How many slots each thread has room for.
    pub capacity: Slot,
    /// For the next function that gets probes.
    next_probes: TraceOptions,
    /// The functions that have got probes since this was last emptied.
    pub newly_traced: Vec<TracedFunction>,
}

pub const NOT_LOADED: &str = "its module was not loaded in the counting run";

/// An executable or a shared library.
pub struct Library<'run> {
    pub wanted: Wanted<'run>,
    /// In the order of their copies. Empty until the module is first loaded.
    pub subjects: Vec<Subject<'run>>,
    /// By their start, the parts of the subjects, each with its end and its subject.
    parts: BTreeMap<ElfAddress, (ElfAddress, usize)>,
    /// The functions that have no copy.
    refused: Vec<(ElfAddress, Refusal)>,
    /// Another build was found at its path.
    pub is_rebuilt: bool,
    /// How many of the processes that outlived the program had it loaded.
    pub survivors: u32,
}

pub struct Subject<'run> {
    pub code: &'run MachineCode,
    pub rewritten: Rewritten,
    /// Of its copy, among the module's.
    pub offset: u64,
    pub departures: Departures,
    pub subnormals: BTreeMap<ElfAddress, u32>,
    pub late_subnormals: BTreeMap<ElfAddress, u32>,
    /// How many bursts began in each of its loops, and outside them.
    pub bursts: BTreeMap<Option<usize>, u32>,
    /// Why some process ran it without counting.
    pub failure: Option<Refusal>,
}

impl<'run> Libraries<'run> {
    pub fn new(wanted: Vec<Wanted<'run>>, sve_bytes: u32) -> Self {
        let parts = wanted.iter().flat_map(|module| &module.functions).flat_map(|function| &function.code.parts);
        // A counter belongs to a branch or a way in, and either takes two bytes at least.
        let counters: usize = parts.map(|part| part.bytes.len() / 2 + 1).sum();
        let library = |wanted| Library {
            wanted,
            subjects: Vec::new(),
            parts: BTreeMap::new(),
            refused: Vec::new(),
            is_rebuilt: false,
            survivors: 0,
        };
        Self {
            list: wanted.into_iter().map(library).collect(),
            totals: vec![0; FIRST_COUNTER as usize],
            capacity: FIRST_COUNTER + counters.min(1 << 27) as Slot,
            next_probes: TraceOptions { first_id: 0, sve_bytes },
            newly_traced: Vec::new(),
        }
    }

    pub fn traces(&self) -> bool {
        self.list.iter().any(|library| !library.wanted.traced.is_empty())
    }

    /// The library that a mapped file is, ready to be installed. It may have been moved or copied since the timed run.
    pub fn identify(&mut self, path: &Path, file: &Loadable) -> Option<usize> {
        let same = self.list.iter().enumerate().filter(|(_, library)| library.is(path, file));
        let Some((index, _)) = same.min_by_key(|(_, library)| library.wanted.record.path() != path) else {
            self.list.iter_mut().for_each(|library| library.is_rebuilt |= library.wanted.record.path() == path);
            return None;
        };
        if !self.list[index].was_loaded() {
            let library = &mut self.list[index];
            let end = library.rewrite(file, self.totals.len() as Slot..self.capacity, &mut self.next_probes);
            self.totals.resize(end as usize, 0);
            self.newly_traced.extend(library.subjects.iter().filter_map(|subject| {
                let map = subject.rewritten.trace_map.clone()?;
                Some(TracedFunction { module: library.wanted.number, entry: subject.code.entry, map })
            }));
        }
        Some(index)
    }

    pub fn add_to(self, counts: &mut Counts) {
        for library in self.list {
            let missing = match (library.was_loaded(), library.is_rebuilt) {
                (true, _) => None,
                (false, false) => Some(NOT_LOADED),
                (false, true) => Some("its module was rebuilt after the timed run"),
            };
            if missing.is_some() && library.is_rebuilt {
                counts.doubts.push(Doubt::Rebuilt(library.wanted.record.name()));
            }
            let missing = library.wanted.functions.iter().filter_map(|function| Some((function.code.entry, missing?)));
            let refused = missing.chain(library.refused);
            let functions = counts.modules.entry(library.wanted.number).or_default();
            functions.extend(refused.map(|(entry, reason)| (entry, FunctionCounts::NotCounted(reason.to_owned()))));
            functions.extend(
                library
                    .subjects
                    .into_iter()
                    .map(|subject| (subject.code.entry, subject.counts(&self.totals, library.survivors))),
            );
        }
    }
}

impl<'run> Library<'run> {
    pub fn was_loaded(&self) -> bool {
        !self.subjects.is_empty() || !self.refused.is_empty()
    }

    /// The bytes that its copies take.
    pub fn size(&self) -> u64 {
        self.subjects.last().map_or(0, |last| last.offset + last.rewritten.size())
    }

    /// From the first subject's first byte to the last one's last.
    pub fn span(&self) -> Option<Range<u64>> {
        Some(self.parts.first_key_value()?.0.0..self.parts.last_key_value()?.1.0.0)
    }

    /// The subject whose original, with the padding that its trampolines may use, holds an address.
    pub fn subject_at(&self, address: ElfAddress) -> Option<usize> {
        let (_, &(end, subject)) = self.parts.range(..=address).next_back()?;
        (address < end).then_some(subject)
    }

    fn is(&self, path: &Path, file: &Loadable) -> bool {
        let record = self.wanted.record;
        let mut parts = self.wanted.functions.iter().flat_map(|function| &function.code.parts);
        let is_named = match &record.build_id {
            Some(id) => file.build_id() == Some(id),
            None => record.path().file_name() == path.file_name(),
        };
        is_named && parts.all(|part| file.bytes_at(part.address).starts_with(&part.bytes))
    }

    /// Returns the first slot that is left.
    fn rewrite(&mut self, file: &Loadable, mut slots: Range<Slot>, probes: &mut TraceOptions) -> Slot {
        let of_module = if file.has_text_relocations() {
            Err("the loader changes its module's code")
        } else if file.is_go() {
            Err("Go's runtime resumes code at any instruction")
        } else {
            Ok(())
        };
        let codes: Vec<&MachineCode> = self.wanted.functions.iter().map(|function| &function.code).collect();
        for (&code, targets) in codes.iter().zip(rewrite::jumps_into(HOST, &file.code(), &codes)) {
            let following = code.parts.iter().map(|part| file.bytes_at(part.end())).collect();
            let around =
                Surroundings { targets, following, trace: self.wanted.traced.contains(&code.entry).then_some(*probes) };
            match of_module.and_then(|()| self.add(code, Rewritten::of(HOST, code, &around, slots.start)?, slots.end)) {
                Ok(end) => slots.start = end,
                Err(reason) => self.refused.push((code.entry, reason)),
            }
            let map = self.subjects.last().and_then(|last| last.rewritten.trace_map.as_ref());
            probes.first_id = map.map_or(probes.first_id, |map| map.end_id());
        }
        slots.start
    }

    fn add(&mut self, code: &'run MachineCode, rewritten: Rewritten, capacity: Slot) -> Result<Slot, Refusal> {
        let end_slot = rewritten.end_slot();
        if end_slot > capacity {
            return Err("there are too many counters");
        }
        let overlaps = rewritten
            .originals()
            .iter()
            .any(|part| self.parts.range(..part.end()).next_back().is_some_and(|(_, &(end, _))| end > part.address));
        if overlaps {
            return Err("it shares code with another function");
        }
        self.parts.extend(rewritten.originals().iter().map(|part| (part.address, (part.end(), self.subjects.len()))));
        let offset = self.size().next_multiple_of(ALIGNMENT);
        let (departures, subnormals, late_subnormals, bursts) = Default::default();
        self.subjects.push(Subject {
            code,
            rewritten,
            offset,
            departures,
            subnormals,
            late_subnormals,
            bursts,
            failure: None,
        });
        Ok(end_slot)
    }
}

impl Subject<'_> {
    fn counts(self, totals: &[u64], survivors: u32) -> FunctionCounts {
        if let Some(reason) = self.failure {
            return FunctionCounts::NotCounted(reason.to_owned());
        }
        let mut executions = self.rewritten.executions(totals, &self.departures);
        executions.subnormals = self.subnormals.into_iter().collect();
        executions.late_subnormals = self.late_subnormals.into_iter().collect();
        if survivors > 0 {
            executions.doubt = Some(Doubt::Survivors(survivors));
        } else if executions.steps.iter().all(|&(_, count)| count == 0) {
            executions.doubt.get_or_insert(Doubt::NeverRan);
        }
        FunctionCounts::Counted(executions)
    }
}
