//! A recorder's chunks, joined and checked: every number in a [`Recording`] that refers to something is in range.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::limits::{self, Limit};
use super::regions::{Regions, Unpaired};
use super::selection::SelectedChunk;
use super::{Chunk, Ending, Host, ModuleRecord, Rank, Selection, Site, Stacks, ThreadHistory, ThreadRecord, Track};
use super::{EventSamples, INSTRUCTIONS, PythonLine, RecordedEvent, SampleSum, WaitSite};
use crate::binary::FileOffset;

/// Of one recorder, or of all of a run. Times are those of its [`Selection`].
#[derive(Debug, Default)]
pub struct Recording {
    /// The first recorder's.
    pub host: Host,
    /// In the order of their threads.
    pub recorders: Vec<RecordedHost>,
    pub modules: Vec<ModuleRecord>,
    pub sites: Vec<Site>,
    /// For each site.
    pub site_ticks: Vec<SiteTicks>,
    pub threads: Vec<ThreadRecord>,
    /// For each thread.
    pub histories: Vec<ThreadHistory>,
    /// Those of an MPI job that had a wrapper, in order.
    pub ranks: Vec<Rank>,
    pub end_ns: u64,
    pub samples: u64,
    pub lost: u64,
    /// See [`Chunk::unswitched_ns`]. Of the recorder that has the most.
    pub unswitched_ns: u64,
    /// The events other than CPU time, by name. Figures come from [`Self::event`].
    pub events: BTreeMap<String, RecordedEvent>,
    /// The number of call stacks of CPU time, by thread and innermost site.
    pub stacks: BTreeMap<(u32, u32), u64>,
    /// What the threads' spans refer to.
    pub wait_sites: Vec<WaitSite>,
    pub python_lines: Vec<PythonLine>,
    pub regions: Regions,
    /// Then there are no regions, since each might lack a part.
    pub has_too_many_marks: bool,
    /// `None` if any recording was cut short.
    pub ending: Option<Ending>,
    /// Whether the histories have fewer ticks than were stored.
    pub is_thinned: bool,
    /// The whole run's length.
    pub whole_ns: u64,
    pub selection: Selection,
    pub progress: Progress,
}

/// What one folder of `hosts/` gave.
#[derive(Clone, Debug, Default)]
pub struct RecordedHost {
    pub host: Host,
    pub threads: Range<usize>,
    /// The looks that found none of them ready to run.
    pub idle_us: Vec<Range<u64>>,
    /// The most that its processes held in memory together. 0 if that is not known.
    pub resident_bytes: u64,
}

/// Stored ticks, inside the selection's time range and outside it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SiteTicks {
    pub shown: u64,
    pub hidden: u64,
}

/// What [`Recording::append`] must remember.
#[derive(Debug, Default)]
pub struct Progress {
    /// By the recorder's own clock.
    next_ns: u64,
    ticks: usize,
    stacks: usize,
    grain_s: f32,
    hidden_cpu_ns: f64,
    pub(super) unpaired: Unpaired,
}

#[derive(Debug, PartialEq)]
pub enum Flaw {
    Damaged(&'static str),
    Past(&'static Limit),
}

impl Recording {
    pub fn new(mut host: Host, selection: Selection) -> Self {
        host.events.extend(host.old_instruction_period.map(|period| (INSTRUCTIONS.to_owned(), period)));
        let events = host.events.keys().map(|name| (name.clone(), RecordedEvent::default())).collect();
        Self {
            recorders: vec![RecordedHost { host: host.clone(), ..RecordedHost::default() }],
            host,
            events,
            selection,
            ..Self::default()
        }
    }

    /// `None` unless every recorder sampled it, since the threads of one that did not would seem to have none of it.
    pub fn event(&self, name: &str) -> Option<&RecordedEvent> {
        self.events.get(name).filter(|_| self.recorders.iter().all(|recorder| recorder.host.events.contains_key(name)))
    }

    pub fn host_of(&self, thread: usize) -> &Host {
        &self.recorders[self.recorders.partition_point(|recorder| recorder.threads.end <= thread)].host
    }

    /// Where a module has samples of its own, of any event, and is not merely on a call stack.
    pub fn sampled_offsets(&self, module: u32) -> impl Iterator<Item = FileOffset> {
        let sites =
            (0..).zip(self.sites.iter().zip(&self.site_ticks)).filter(move |(_, (site, _))| site.module == module);
        let has_event = |site: &u32| self.events.values().any(|event| event.by_site.contains_key(site));
        let sampled = sites.filter(move |(index, (_, ticks))| ticks.shown + ticks.hidden > 0 || has_event(index));
        sampled.map(|(_, (site, _))| site.offset)
    }

    /// Over the whole run.
    pub fn ticks_by_module(&self) -> Vec<u64> {
        let mut ticks = vec![0; self.modules.len()];
        for (site, of_site) in self.sites.iter().zip(&self.site_ticks) {
            ticks[site.module as usize] += of_site.shown + of_site.hidden;
        }
        ticks
    }

    /// Whether only a part of the run is shown.
    pub fn is_excerpt(&self) -> bool {
        self.end_ns < self.whole_ns
    }

    pub fn append(&mut self, mut chunk: Chunk) -> Result<(), Flaw> {
        if chunk.start_ns != self.progress.next_ns || chunk.end_ns < chunk.start_ns {
            return Err(Flaw::Damaged("a part is missing or out of order"));
        }
        if let Some(period) = self.host.old_instruction_period {
            chunk.convert_instruction_samples(period);
        }
        self.progress.next_ns = chunk.end_ns;
        self.whole_ns = chunk.end_ns.saturating_add(self.selection.shift_ns);
        self.end_ns = self.selection.shown_ns(chunk.end_ns);
        let selected = self.selection.of_chunk(chunk.start_ns, chunk.end_ns);

        self.modules.extend(chunk.modules);
        self.add_sites(chunk.sites)?;
        let ends = FxHashMap::from_iter(chunk.threads.iter().filter_map(|thread| Some((thread.id, thread.ended_ns?))));
        self.add_threads(chunk.threads)?;
        self.check_size().map_err(Flaw::Past)?;
        let share = self.add_tracks(chunk.tracks, &selected, &ends)?;
        self.add_stacks(&chunk.stacks, &selected)?;
        for (name, samples) in chunk.events {
            self.add_event(name, samples, &selected)?;
        }
        chunk.looks.into_iter().try_for_each(|looks| self.add_looks(looks))?;
        chunk.marks.into_iter().try_for_each(|marks| self.add_marks(marks))?;
        self.samples = self.samples.saturating_add((chunk.samples as f64 * share).round() as u64);
        self.unswitched_ns = self.unswitched_ns.saturating_add((chunk.unswitched_ns as f64 * selected.share) as u64);
        self.lost = self.lost.saturating_add((chunk.lost as f64 * selected.share).ceil() as u64);
        let less_hidden = |cpu_ns: u64| cpu_ns.saturating_sub(self.progress.hidden_cpu_ns as u64);
        self.ending = chunk.ending.map(|ending| Ending { cpu_ns: less_hidden(ending.cpu_ns), ..ending });
        Ok(())
    }

    pub(super) fn check_size(&self) -> Result<(), &'static Limit> {
        limits::DAYS.check(self.whole_ns.div_ceil(86_400_000_000_000) as usize)?;
        limits::THREADS.check(self.threads.len())?;
        limits::SITES.check(self.sites.len())
    }

    fn add_sites(&mut self, sites: Vec<Site>) -> Result<(), Flaw> {
        for site in sites {
            if site.module as usize >= self.modules.len() || site.caller >= Some(self.sites.len() as u32) {
                return Err(Flaw::Damaged("an address refers to an unknown module or caller"));
            }
            self.sites.push(site);
        }
        self.site_ticks.resize(self.sites.len(), SiteTicks::default());
        Ok(())
    }

    fn add_threads(&mut self, threads: Vec<ThreadRecord>) -> Result<(), Flaw> {
        for mut thread in threads {
            self.progress.unpaired.note_thread(&thread, thread.id as usize == self.threads.len());
            thread.started_ns = self.selection.shown_ns(thread.started_ns);
            thread.ended_ns = thread.ended_ns.map(|ended_ns| self.selection.shown_ns(ended_ns));
            let next = self.threads.len();
            match self.threads.get_mut(thread.id as usize) {
                Some(known) => *known = thread,
                None if thread.id as usize == next => self.threads.push(thread),
                None => return Err(Flaw::Damaged("a thread is missing")),
            }
        }
        self.progress.unpaired.end_chunk();
        self.histories.resize_with(self.threads.len(), ThreadHistory::default);
        self.recorders[0].threads.end = self.threads.len();
        Ok(())
    }

    /// Returns the share of their ticks that is shown. `ends_ns` has the threads that end in the chunk.
    fn add_tracks(
        &mut self,
        tracks: Vec<Track>,
        selected: &SelectedChunk,
        ends_ns: &FxHashMap<u32, u64>,
    ) -> Result<f64, Flaw> {
        let (mut stored, mut shown) = (0.0, 0.0);
        for track in tracks {
            let (ticks, cpu_ns) = (track.tick_sites.len(), track.cpu_ns as f64);
            let is_whole = (track.tick_gaps_us.len(), track.tick_running.len()) == (ticks, ticks)
                && track.tick_sites.iter().all(|&site| (site as usize) < self.sites.len());
            let Some(history) = self.histories.get_mut(track.thread as usize).filter(|_| is_whole) else {
                return Err(Flaw::Damaged("a sample refers to an unknown thread or address"));
            };
            let before = history.ticks.len();
            let until_its_end = ends_ns.get(&track.thread).map(|&end_ns| selected.until(end_ns));
            let share = history.add(
                track,
                until_its_end.as_ref().unwrap_or(selected),
                self.progress.grain_s,
                |site, is_shown| {
                    let SiteTicks { shown, hidden } = &mut self.site_ticks[site as usize];
                    *(if is_shown { shown } else { hidden }) += 1;
                },
            );
            self.progress.ticks += history.ticks.len() - before;
            self.progress.hidden_cpu_ns += cpu_ns * (1.0 - share);
            (stored, shown) = (stored + ticks as f64, shown + ticks as f64 * share);
        }
        // No thinning takes a thread's last tick.
        if self.progress.ticks > self.selection.most_ticks + 2 * self.histories.len() {
            self.thin();
        }
        Ok(if stored > 0.0 { shown / stored } else { selected.share })
    }

    /// Leaves about half of the ticks.
    fn thin(&mut self) {
        let cpu_s: f64 =
            self.histories.iter().flat_map(|history| &history.ticks).map(|tick| f64::from(tick.cpu_s)).sum();
        self.progress.grain_s = (1.5 * cpu_s / self.progress.ticks as f64) as f32;
        self.histories.iter_mut().for_each(|history| history.thin(self.progress.grain_s));
        self.progress.ticks = self.histories.iter().map(|history| history.ticks.len()).sum();
        self.is_thinned = true;
    }

    fn add_stacks(&mut self, stacks: &Stacks, selected: &SelectedChunk) -> Result<(), Flaw> {
        for StackSample { thread, site, time_us, sum } in self.unpack(stacks, selected)? {
            let Some(time_us) = time_us else { continue };
            *self.stacks.entry((thread, site)).or_default() += sum.samples;
            self.progress.stacks += 1;
            if self.progress.stacks <= self.selection.most_ticks / 4 {
                self.histories[thread as usize].stacks.push((time_us, site));
            }
        }
        Ok(())
    }

    fn add_event(&mut self, name: String, samples: EventSamples, selected: &SelectedChunk) -> Result<(), Flaw> {
        if samples.sites.keys().any(|&site| site as usize >= self.sites.len()) {
            return Err(Flaw::Damaged("a sample refers to an unknown address"));
        }
        let stacks = self.unpack(&samples.stacks, selected)?;
        let event = self.events.entry(name).or_default();
        for (site, sum) in samples.sites.into_iter().chain(stacks.iter().map(|stack| (stack.site, stack.sum))) {
            event.by_site.entry(site).or_default().add(sum);
        }
        for stack in stacks.iter().filter(|stack| stack.time_us.is_some()) {
            event.stacks.entry((stack.thread, stack.site)).or_default().add(stack.sum);
        }
        event.totals = samples.totals;
        Ok(())
    }

    fn unpack(&self, stacks: &Stacks, selected: &SelectedChunk) -> Result<Vec<StackSample>, Flaw> {
        let mut since_start_us = 0;
        let weights = stacks.weights.iter().copied().chain(std::iter::repeat(1));
        let stored = stacks.threads.iter().zip(&stacks.sites).zip(&stacks.gaps_us).zip(weights);
        let unpacked = stored.map(|(((&thread, &site), &gap_us), weight)| {
            if thread as usize >= self.threads.len() || site as usize >= self.sites.len() {
                return Err(Flaw::Damaged("a call stack refers to an unknown thread or address"));
            }
            since_start_us += u64::from(gap_us);
            let sum = SampleSum::of(1 << stacks.halvings.min(20), weight);
            Ok(StackSample { thread, site, time_us: selected.time_us(since_start_us), sum })
        });
        unpacked.collect()
    }
}

/// One stored call stack.
struct StackSample {
    thread: u32,
    site: u32,
    /// `None` outside the time range.
    time_us: Option<u64>,
    /// With the stacks that were left out for it.
    sum: SampleSum,
}
