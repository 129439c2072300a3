//! Makes one recording, and one body of code, of those of a run's recorders.
//!
//! Counts refer to the modules by the numbers that they get here, so these must never change: the first recorder's
//! modules keep theirs, and each later one's new modules follow in their order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;
use serde_bytes::ByteBuf;

use super::recording::SiteTicks;
use super::{Code, Ending, FileStamp, KeptModule, ModuleKind, ModuleRecord, RecordedHost, Recording, ThreadHistory};
use super::{RecordedEvent, Site, Source, ThreadRecord};
use crate::binary::ModuleCode;

/// What makes the modules of two recorders the same one. A job may copy its program to each node's own disk.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Build(ModuleKind, ByteBuf),
    File(ModuleKind, ByteBuf, Option<FileStamp>, Option<ByteBuf>),
}

impl Identity {
    fn of(module: &ModuleRecord) -> Self {
        match &module.build_id {
            Some(id) => Self::Build(module.kind, id.clone()),
            None => Self::File(module.kind, module.path.clone(), module.stamp, module.image.clone()),
        }
    }
}

#[derive(Default)]
pub struct Merger {
    pub recording: Recording,
    pub code: Code,
    modules: FxHashMap<Identity, u32>,
    sites: FxHashMap<Site, u32>,
}

impl Merger {
    pub fn add(&mut self, mut added: Recording, code: Code) {
        let modules = self.add_modules(std::mem::take(&mut added.modules));
        let sites = self.add_sites(&added, &modules);
        self.add_totals(&added);
        self.add_regions(&mut added);
        self.recording.take_looks_of(&mut added, &sites);
        let (events, is_first) = (std::mem::take(&mut added.events), self.recording.recorders.is_empty());
        let threads = self.add_threads(added, &sites);
        self.add_events(events, is_first, &sites, &threads);
        self.add_code(code, &modules);
    }

    /// This and [`Self::add_sites`] return the new number of each.
    fn add_modules(&mut self, added: Vec<ModuleRecord>) -> Vec<u32> {
        let (all, is_first) = (&mut self.recording.modules, self.recording.recorders.is_empty());
        let number = |module: ModuleRecord| {
            let next = all.len() as u32;
            let known = *self.modules.entry(Identity::of(&module)).or_insert(next);
            let number = if is_first { next } else { known };
            all.extend((number == next).then_some(module));
            number
        };
        added.into_iter().map(number).collect()
    }

    fn add_sites(&mut self, added: &Recording, modules: &[u32]) -> Vec<u32> {
        let all = &mut self.recording;
        let mut numbers: Vec<u32> = Vec::with_capacity(added.sites.len());
        for (site, ticks) in added.sites.iter().zip(&added.site_ticks) {
            let caller = site.caller.map(|caller| numbers[caller as usize]);
            let site = Site { module: modules[site.module as usize], offset: site.offset, caller };
            let number = *self.sites.entry(site).or_insert_with(|| {
                all.sites.push(site);
                all.site_ticks.push(SiteTicks::default());
                all.sites.len() as u32 - 1
            });
            let total = &mut all.site_ticks[number as usize];
            *total = SiteTicks { shown: total.shown + ticks.shown, hidden: total.hidden + ticks.hidden };
            numbers.push(number);
        }
        numbers
    }

    fn add_totals(&mut self, added: &Recording) {
        let all = &mut self.recording;
        if all.recorders.is_empty() {
            (all.host, all.selection, all.ending) = (added.host.clone(), added.selection.clone(), added.ending);
        } else {
            all.ending = all.ending.zip(added.ending).map(|(so_far, next)| join_endings(so_far, next));
        }
        (all.end_ns, all.whole_ns) = (all.end_ns.max(added.end_ns), all.whole_ns.max(added.whole_ns));
        (all.samples, all.lost) = (all.samples.saturating_add(added.samples), all.lost.saturating_add(added.lost));
        all.unswitched_ns = all.unswitched_ns.max(added.unswitched_ns);
        all.is_thinned |= added.is_thinned;
    }

    fn add_regions(&mut self, added: &mut Recording) {
        added.pair_marks();
        let all = &mut self.recording;
        for (name, stretches) in std::mem::take(&mut added.regions) {
            all.regions.entry(name).or_default().extend(stretches);
        }
        all.has_too_many_marks |= added.has_too_many_marks;
        if all.has_too_many_marks {
            all.regions.clear();
        }
    }

    /// Leaves out those that lived only outside the time range. Returns the new number of each.
    fn add_threads(&mut self, added: Recording, sites: &[u32]) -> Vec<Option<u32>> {
        let (all, is_excerpt) = (&mut self.recording, added.is_excerpt());
        let first = all.threads.len();
        let mut numbers = Vec::with_capacity(added.threads.len());
        for (thread, history) in added.threads.into_iter().zip(added.histories) {
            let lived = thread.ended_ns.unwrap_or(added.end_ns) > thread.started_ns;
            let id = (lived || !is_excerpt || !history.ticks.is_empty()).then_some(all.threads.len() as u32);
            numbers.push(id);
            if let Some(id) = id {
                all.threads.push(ThreadRecord { id, ..thread });
                all.histories.push(renumbered(history, sites));
            }
        }
        for ((thread, site), count) in added.stacks {
            if let Some(thread) = numbers[thread as usize] {
                *all.stacks.entry((thread, sites[site as usize])).or_default() += count;
            }
        }
        let threads = first..all.threads.len();
        all.recorders
            .extend(added.recorders.into_iter().map(|recorder| RecordedHost { threads: threads.clone(), ..recorder }));
        numbers
    }

    fn add_events(
        &mut self,
        events: BTreeMap<String, RecordedEvent>,
        is_first: bool,
        sites: &[u32],
        threads: &[Option<u32>],
    ) {
        for (name, event) in events {
            let all = self.recording.events.entry(name).or_default();
            all.totals = if is_first { event.totals } else { all.totals.zip(event.totals).map(|(a, b)| a.plus(b)) };
            for (site, sum) in event.by_site {
                all.by_site.entry(sites[site as usize]).or_default().add(sum);
            }
            for ((thread, site), sum) in event.stacks {
                if let Some(thread) = threads[thread as usize] {
                    all.stacks.entry((thread, sites[site as usize])).or_default().add(sum);
                }
            }
        }
    }

    fn add_code(&mut self, added: Code, modules: &[u32]) {
        for (path, functions) in added.loops_before {
            self.code.loops_before.entry(path).or_default().extend(functions);
        }
        for (number, kept) in added.modules {
            let Some(&number) = modules.get(number as usize) else { continue };
            match (self.code.modules.entry(number), kept) {
                (Entry::Vacant(entry), kept) => drop(entry.insert(kept)),
                (Entry::Occupied(entry), KeptModule::Code(more)) => match entry.into_mut() {
                    KeptModule::Code(known) => join_functions(known, more),
                    lacking => *lacking = KeptModule::Code(more),
                },
                _ => {}
            }
        }
        for (path, source) in added.sources {
            if !matches!(self.code.sources.get(&path), Some(Source::Text(_))) {
                self.code.sources.insert(path, source);
            }
        }
    }
}

fn renumbered(mut history: ThreadHistory, sites: &[u32]) -> ThreadHistory {
    history.ticks.iter_mut().for_each(|tick| tick.site = sites[tick.site as usize]);
    history.ticks.shrink_to_fit();
    history.stacks.iter_mut().for_each(|(_, site)| *site = sites[*site as usize]);
    for (site, time) in std::mem::take(&mut history.by_site) {
        history.by_site.entry(sites[site as usize]).or_default().add(time);
    }
    history
}

/// A recorder to which a library mattered less may have kept its functions without their lines.
fn join_functions(known: &mut ModuleCode, more: ModuleCode) {
    known.functions.extend(more.functions);
    known.functions.sort_by_key(|function| (function.code.entry, function.debug.is_none()));
    known.functions.dedup_by_key(|function| function.code.entry);
    let new_gaps: Vec<_> = more.gaps.into_iter().filter(|gap| !known.gaps.contains(gap)).collect();
    known.gaps.extend(new_gaps);
}

/// The first failure is the job's.
fn join_endings(a: Ending, b: Ending) -> Ending {
    Ending { cpu_ns: a.cpu_ns.saturating_add(b.cpu_ns), ..if a.exit_code == Some(0) { b } else { a } }
}
