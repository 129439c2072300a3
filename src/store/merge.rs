//! Makes one recording, and one body of code, of those of a run's recorders.
//!
//! Counts refer to the modules by the numbers that they get here, so these must never change: the first recorder's
//! modules keep theirs, and each later one's new modules follow in their order.

use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;
use serde_bytes::ByteBuf;

use super::recording::SiteTicks;
use super::{Code, Ending, FileStamp, KeptModule, Lane, ModuleKind, ModuleRecord, Recorder, Recording, Retired};
use super::{Site, Source, ThreadRecord};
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
    pub fn add(&mut self, mut own: Recording, code: Code) {
        let modules = self.add_modules(std::mem::take(&mut own.modules));
        let sites = self.add_sites(&own, &modules);
        self.add_totals(&own);
        for (&site, samples) in &own.retired {
            *self.recording.retired.entry(sites[site as usize]).or_default() += samples;
        }
        self.add_threads(own, &sites);
        self.add_code(code, &modules);
    }

    /// This and [`Self::add_sites`] return the new number of each.
    fn add_modules(&mut self, own: Vec<ModuleRecord>) -> Vec<u32> {
        let (all, is_first) = (&mut self.recording.modules, self.recording.recorders.is_empty());
        let number = |module: ModuleRecord| {
            let next = all.len() as u32;
            let known = *self.modules.entry(Identity::of(&module)).or_insert(next);
            let number = if is_first { next } else { known };
            all.extend((number == next).then_some(module));
            number
        };
        own.into_iter().map(number).collect()
    }

    fn add_sites(&mut self, own: &Recording, modules: &[u32]) -> Vec<u32> {
        let all = &mut self.recording;
        let mut numbers: Vec<u32> = Vec::with_capacity(own.sites.len());
        for (site, ticks) in own.sites.iter().zip(&own.site_ticks) {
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

    fn add_totals(&mut self, own: &Recording) {
        let all = &mut self.recording;
        if all.recorders.is_empty() {
            (all.host, all.view, all.ending) = (own.host.clone(), own.view.clone(), own.ending);
        } else {
            all.ending = all.ending.zip(own.ending).map(|(so_far, own)| join_endings(so_far, own));
        }
        // Samples of instructions add up only if they weigh the same everywhere.
        if (all.host.instruction_period, all.host.machine.sve_bits)
            != (own.host.instruction_period, own.host.machine.sve_bits)
        {
            all.host.instruction_period = None;
        }
        (all.end_ns, all.whole_ns) = (all.end_ns.max(own.end_ns), all.whole_ns.max(own.whole_ns));
        (all.samples, all.lost) = (all.samples.saturating_add(own.samples), all.lost.saturating_add(own.lost));
        all.is_thinned |= own.is_thinned;
    }

    /// Leaves out those that lived only outside the time range.
    fn add_threads(&mut self, own: Recording, sites: &[u32]) {
        let (all, is_excerpt) = (&mut self.recording, own.excerpt_ns().is_some());
        let first = all.threads.len();
        let mut numbers = Vec::with_capacity(own.threads.len());
        for (thread, lane) in own.threads.into_iter().zip(own.lanes) {
            let lived = thread.ended_ns.unwrap_or(own.end_ns) > thread.started_ns;
            let id = (lived || !is_excerpt || !lane.ticks.is_empty()).then_some(all.threads.len() as u32);
            numbers.push(id);
            if let Some(id) = id {
                all.threads.push(ThreadRecord { id, ..thread });
                all.lanes.push(renumbered(lane, sites));
            }
        }
        for ((thread, site), count) in own.stacks {
            if let Some(thread) = numbers[thread as usize] {
                *all.stacks.entry((thread, sites[site as usize])).or_default() += count;
            }
        }
        let threads = first..all.threads.len();
        all.recorders.extend(own.recorders.into_iter().map(|own| Recorder { threads: threads.clone(), ..own }));
    }

    fn add_code(&mut self, own: Code, modules: &[u32]) {
        for (number, kept) in own.modules {
            let Some(&number) = modules.get(number as usize) else { continue };
            match (self.code.modules.entry(number), kept) {
                (Entry::Vacant(place), kept) => drop(place.insert(kept)),
                (Entry::Occupied(place), KeptModule::Code(more)) => match place.into_mut() {
                    KeptModule::Code(known) => join_functions(known, more),
                    lacking => *lacking = KeptModule::Code(more),
                },
                _ => {}
            }
        }
        for (path, source) in own.sources {
            if !matches!(self.code.sources.get(&path), Some(Source::Text(_))) {
                self.code.sources.insert(path, source);
            }
        }
    }
}

fn renumbered(mut lane: Lane, sites: &[u32]) -> Lane {
    lane.ticks.iter_mut().for_each(|tick| tick.site = sites[tick.site as usize]);
    lane.ticks.shrink_to_fit();
    lane.stacks.iter_mut().for_each(|(_, site)| *site = sites[*site as usize]);
    for (site, time) in std::mem::take(&mut lane.by_site) {
        lane.by_site.entry(sites[site as usize]).or_default().add(time);
    }
    lane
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
    let retired = a.retired.zip(b.retired).map(|(a, b)| Retired {
        instructions: a.instructions.saturating_add(b.instructions),
        counting_ns: a.counting_ns.saturating_add(b.counting_ns),
        throttled: a.throttled || b.throttled,
    });
    Ending { cpu_ns: a.cpu_ns.saturating_add(b.cpu_ns), retired, ..if a.exit_code == Some(0) { b } else { a } }
}
