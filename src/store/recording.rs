//! A host's chunks, joined and checked: every number in a [`Recording`] that refers to something is in range.

use std::collections::BTreeMap;

use super::{Chunk, Ending, Host, ModuleRecord, Site, ThreadRecord, Track};

#[derive(Debug, Default)]
pub struct Recording {
    pub host: Host,
    pub modules: Vec<ModuleRecord>,
    pub sites: Vec<Site>,
    pub threads: Vec<ThreadRecord>,
    /// Each with its chunk's start, in the order of time.
    pub tracks: Vec<(u64, Track)>,
    pub end_ns: u64,
    pub samples: u64,
    pub lost: u64,
    /// Samples of retired instructions, by site.
    pub retired: BTreeMap<u32, u64>,
    /// Samples of call stacks, by thread and innermost site.
    pub stacks: BTreeMap<(u32, u32), u64>,
    /// `None` if the recording was cut short.
    pub ending: Option<Ending>,
}

impl Recording {
    pub fn new(host: Host) -> Self {
        Self { host, ..Self::default() }
    }

    pub fn append(&mut self, chunk: Chunk) -> Result<(), &'static str> {
        if chunk.start_ns != self.end_ns || chunk.end_ns < chunk.start_ns {
            return Err("a part is missing or out of order");
        }
        self.modules.extend(chunk.modules);
        for site in chunk.sites {
            if site.module as usize >= self.modules.len() || site.caller >= Some(self.sites.len() as u32) {
                return Err("an address refers to an unknown module or caller");
            }
            self.sites.push(site);
        }
        for thread in chunk.threads {
            let next = self.threads.len();
            match self.threads.get_mut(thread.id as usize) {
                Some(known) => *known = thread,
                None if thread.id as usize == next => self.threads.push(thread),
                None => return Err("a thread is missing"),
            }
        }
        for track in chunk.tracks {
            let ticks = track.tick_sites.len();
            if track.thread as usize >= self.threads.len()
                || (track.tick_gaps_us.len(), track.tick_running.len()) != (ticks, ticks)
                || track.stolen_ticks.iter().any(|&tick| tick as usize >= ticks)
                || track.tick_sites.iter().any(|&site| site as usize >= self.sites.len())
            {
                return Err("a sample refers to an unknown thread or address");
            }
            self.tracks.push((chunk.start_ns, track));
        }
        for (site, samples) in chunk.retired {
            if site as usize >= self.sites.len() {
                return Err("a sample refers to an unknown address");
            }
            *self.retired.entry(site).or_default() += u64::from(samples);
        }
        for (&thread, &site) in chunk.stacks.threads.iter().zip(&chunk.stacks.sites) {
            if thread as usize >= self.threads.len() || site as usize >= self.sites.len() {
                return Err("a call stack refers to an unknown thread or address");
            }
            *self.stacks.entry((thread, site)).or_default() += 1 << chunk.stacks.halvings.min(30);
        }
        self.end_ns = chunk.end_ns;
        self.samples = self.samples.saturating_add(chunk.samples);
        self.lost = self.lost.saturating_add(chunk.lost);
        self.ending = chunk.ending;
        Ok(())
    }
}
