//! A recorder's chunks, joined and checked: every number in a [`Recording`] that refers to something is in range.

use std::collections::BTreeMap;
use std::ops::Range;

use super::limits::{self, Limit};
use super::view::Part;
use super::{Chunk, Ending, Host, Lane, ModuleRecord, Rank, Site, Stacks, ThreadRecord, Track, View};
use crate::binary::FileOffset;

/// Of one recorder, or of all of a run. Times are those of its [`View`].
#[derive(Debug, Default)]
pub struct Recording {
    /// The first recorder's.
    pub host: Host,
    /// In the order of their threads.
    pub recorders: Vec<Recorder>,
    pub modules: Vec<ModuleRecord>,
    pub sites: Vec<Site>,
    /// For each site.
    pub site_ticks: Vec<SiteTicks>,
    pub threads: Vec<ThreadRecord>,
    /// For each thread.
    pub lanes: Vec<Lane>,
    /// Those of an MPI job that had a wrapper, in order.
    pub ranks: Vec<Rank>,
    pub end_ns: u64,
    pub samples: u64,
    pub lost: u64,
    /// Samples of retired instructions, by site, over the whole run.
    pub retired: BTreeMap<u32, u64>,
    /// Samples of call stacks, by thread and innermost site.
    pub stacks: BTreeMap<(u32, u32), u64>,
    /// `None` if any recording was cut short.
    pub ending: Option<Ending>,
    /// Whether the lanes have fewer ticks than were stored.
    pub is_thinned: bool,
    /// The whole run's length.
    pub whole_ns: u64,
    pub view: View,
    pub progress: Progress,
}

/// What one folder of `hosts/` gave.
#[derive(Clone, Debug, Default)]
pub struct Recorder {
    pub host: Host,
    pub threads: Range<usize>,
}

/// Stored ticks, inside the view's time range and outside it.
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
}

#[derive(Debug, PartialEq)]
pub enum Flaw {
    Damaged(&'static str),
    Past(&'static Limit),
}

impl Recording {
    pub fn new(host: Host, view: View) -> Self {
        Self { recorders: vec![Recorder { host: host.clone(), threads: 0..0 }], host, view, ..Self::default() }
    }

    pub fn host_of(&self, thread: usize) -> &Host {
        &self.recorders[self.recorders.partition_point(|recorder| recorder.threads.end <= thread)].host
    }

    /// Where a module has samples of its own, of time or of instructions, and is not merely on a call stack.
    pub fn sampled_offsets(&self, module: u32) -> impl Iterator<Item = FileOffset> {
        let sites =
            (0..).zip(self.sites.iter().zip(&self.site_ticks)).filter(move |(_, (site, _))| site.module == module);
        let sampled =
            sites.filter(|(index, (_, ticks))| ticks.shown + ticks.hidden > 0 || self.retired.contains_key(index));
        sampled.map(|(_, (site, _))| site.offset)
    }

    /// Over the whole run.
    pub fn ticks_by_module(&self) -> Vec<u64> {
        let mut ticks = vec![0; self.modules.len()];
        for (site, own) in self.sites.iter().zip(&self.site_ticks) {
            ticks[site.module as usize] += own.shown + own.hidden;
        }
        ticks
    }

    /// What is shown, from the run's start, unless that is all of it.
    pub fn excerpt_ns(&self) -> Option<Range<u64>> {
        (self.end_ns < self.whole_ns).then(|| self.view.range_ns.start..self.view.range_ns.start + self.end_ns)
    }

    pub fn append(&mut self, chunk: Chunk) -> Result<(), Flaw> {
        if chunk.start_ns != self.progress.next_ns || chunk.end_ns < chunk.start_ns {
            return Err(Flaw::Damaged("a part is missing or out of order"));
        }
        self.progress.next_ns = chunk.end_ns;
        self.whole_ns = chunk.end_ns.saturating_add(self.view.shift_ns);
        self.end_ns = self.view.shown_ns(chunk.end_ns);
        let part = self.view.part(chunk.start_ns, chunk.end_ns);

        self.modules.extend(chunk.modules);
        self.add_sites(chunk.sites)?;
        self.add_threads(chunk.threads)?;
        self.check_size().map_err(Flaw::Past)?;
        let share = self.add_tracks(chunk.tracks, &part)?;
        self.add_stacks(&chunk.stacks, &part)?;
        for (site, samples) in chunk.retired {
            if site as usize >= self.sites.len() {
                return Err(Flaw::Damaged("a sample refers to an unknown address"));
            }
            *self.retired.entry(site).or_default() += u64::from(samples);
        }
        self.samples = self.samples.saturating_add((chunk.samples as f64 * share).round() as u64);
        self.lost = self.lost.saturating_add((chunk.lost as f64 * part.share).ceil() as u64);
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
            thread.started_ns = self.view.shown_ns(thread.started_ns);
            thread.ended_ns = thread.ended_ns.map(|ended_ns| self.view.shown_ns(ended_ns));
            let next = self.threads.len();
            match self.threads.get_mut(thread.id as usize) {
                Some(known) => *known = thread,
                None if thread.id as usize == next => self.threads.push(thread),
                None => return Err(Flaw::Damaged("a thread is missing")),
            }
        }
        self.lanes.resize_with(self.threads.len(), Lane::default);
        self.recorders[0].threads.end = self.threads.len();
        Ok(())
    }

    /// Returns the share of their ticks that is shown.
    fn add_tracks(&mut self, tracks: Vec<Track>, part: &Part) -> Result<f64, Flaw> {
        let (mut stored, mut shown) = (0.0, 0.0);
        for track in tracks {
            let (ticks, cpu_ns) = (track.tick_sites.len(), track.cpu_ns as f64);
            let is_whole = (track.tick_gaps_us.len(), track.tick_running.len()) == (ticks, ticks)
                && track.tick_sites.iter().all(|&site| (site as usize) < self.sites.len());
            let Some(lane) = self.lanes.get_mut(track.thread as usize).filter(|_| is_whole) else {
                return Err(Flaw::Damaged("a sample refers to an unknown thread or address"));
            };
            let before = lane.ticks.len();
            let share = lane.add(track, part, self.progress.grain_s, |site, is_shown| {
                let SiteTicks { shown, hidden } = &mut self.site_ticks[site as usize];
                *(if is_shown { shown } else { hidden }) += 1;
            });
            self.progress.ticks += lane.ticks.len() - before;
            self.progress.hidden_cpu_ns += cpu_ns * (1.0 - share);
            (stored, shown) = (stored + ticks as f64, shown + ticks as f64 * share);
        }
        // No thinning takes a thread's last tick.
        if self.progress.ticks > self.view.most_ticks + 2 * self.lanes.len() {
            self.thin();
        }
        Ok(if stored > 0.0 { shown / stored } else { part.share })
    }

    /// Leaves about half of the ticks.
    fn thin(&mut self) {
        let cpu_s: f64 = self.lanes.iter().flat_map(|lane| &lane.ticks).map(|tick| f64::from(tick.cpu_s)).sum();
        self.progress.grain_s = (1.5 * cpu_s / self.progress.ticks as f64) as f32;
        self.lanes.iter_mut().for_each(|lane| lane.thin(self.progress.grain_s));
        self.progress.ticks = self.lanes.iter().map(|lane| lane.ticks.len()).sum();
        self.is_thinned = true;
    }

    fn add_stacks(&mut self, stacks: &Stacks, part: &Part) -> Result<(), Flaw> {
        let mut since_start_us = 0;
        for ((&thread, &site), &gap_us) in stacks.threads.iter().zip(&stacks.sites).zip(&stacks.gaps_us) {
            if thread as usize >= self.threads.len() || site as usize >= self.sites.len() {
                return Err(Flaw::Damaged("a call stack refers to an unknown thread or address"));
            }
            since_start_us += u64::from(gap_us);
            if let Some(time_us) = part.time_us(since_start_us) {
                *self.stacks.entry((thread, site)).or_default() += 1 << stacks.halvings.min(20);
                self.progress.stacks += 1;
                if self.progress.stacks <= self.view.most_ticks / 4 {
                    self.lanes[thread as usize].stacks.push((time_us, site));
                }
            }
        }
        Ok(())
    }
}
