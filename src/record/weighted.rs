//! Gathers a chunk's samples of events other than CPU time.

use std::collections::BTreeMap;

use super::stacks::StackLog;
use crate::store::{Chunk, CounterTotals, EventSamples, SampleSum};

/// One event's.
#[derive(Default)]
pub struct EventLog {
    pub stacks: StackLog,
    pub totals: Option<CounterTotals>,
    sites: BTreeMap<u32, SampleSum>,
}

impl EventLog {
    /// A sample without a call stack.
    pub fn add(&mut self, site: u32, weight: u64) {
        self.sites.entry(site).or_default().add(SampleSum::of(1, weight));
    }

    /// The chunk must have its end.
    pub fn write_new(&mut self, name: &str, chunk: &mut Chunk) {
        let (sites, stacks) = (std::mem::take(&mut self.sites), self.stacks.take(chunk.end_ns));
        chunk.events.insert(name.to_owned(), EventSamples { sites, stacks, totals: self.totals.take() });
    }
}
