//! What every recording does in each round: it takes the sampler's events, looks at the threads and writes chunks.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use super::event::Event;
use super::looks::Looker;
use super::marks::MarkFile;
use super::modules::OpenFiles;
use super::sampler::Sampler;
use super::switching::Switching;
use super::tracker::Tracker;
use crate::store::{Chunk, Ending, EventWriter, StoreError};

/// A record gets its time a moment before it shows in its ring, so the latest ones wait for the next round.
const REORDER_NS: u64 = 5_000_000;

pub(super) struct Recorder {
    pub tracker: Tracker,
    output: Output,
    waiting: Vec<Event>,
    looker: Looker,
    switching: Switching,
}

impl Recorder {
    /// `past` is what happened before the sampler's own events begin.
    pub fn new(tracker: Tracker, output: Output, origin_ns: u64, past: Vec<Event>) -> Self {
        Self { tracker, output, waiting: past, looker: Looker::new(origin_ns), switching: Switching::new(origin_ns) }
    }

    /// Returns the milliseconds until the next round is due at the latest.
    pub fn round(&mut self, sampler: &mut dyn Sampler) -> nix::Result<u64> {
        self.take_events(sampler, REORDER_NS)?;
        self.waiting.extend(self.looker.look(&self.tracker, monotonic_ns()?));
        self.output.write(self.tracker.take_chunks(), sampler.lost(false));
        monotonic_ns().map(|now_ns| self.looker.due_in_ms(now_ns).min(self.switching.due_in_ms(now_ns)))
    }

    fn take_events(&mut self, sampler: &mut dyn Sampler, held_back_ns: u64) -> nix::Result<()> {
        let now_ns = monotonic_ns()?;
        self.switching.drain(sampler, &self.tracker, &mut self.waiting, now_ns);
        self.tracker.observe_until(&mut self.waiting, now_ns - held_back_ns);
        Ok(())
    }

    /// Ends the recording of the programs `pids`. Without an ending, it counts as cut short.
    pub fn finish(
        mut self,
        sampler: &mut dyn Sampler,
        pids: impl Iterator<Item = u32>,
        ending: Option<Ending>,
    ) -> nix::Result<(Output, OpenFiles)> {
        self.take_events(sampler, 0)?;
        self.tracker.set_totals(sampler.totals());
        let (chunks, files) = self.tracker.finish_all(pids, ending);
        self.output.write(chunks, sampler.lost(true));
        Ok((self.output, files))
    }
}

/// Stops at the first failure: a later chunk would refer to one that is missing.
pub(super) struct Output {
    pub writer: Option<EventWriter>,
    pub failure: Option<StoreError>,
    lost_written: u64,
    /// With the zero of the recording.
    marks: Option<(MarkFile, u64)>,
}

impl Output {
    pub fn new(writer: Result<EventWriter, StoreError>, marks: Option<(MarkFile, u64)>) -> Self {
        let (writer, failure) = writer.map_or_else(|failure| (None, Some(failure)), |writer| (Some(writer), None));
        Self { writer, failure, lost_written: 0, marks }
    }

    pub fn write(&mut self, mut chunks: Vec<Chunk>, lost_so_far: u64) {
        if let (Some(chunk), Some((marks, origin_ns))) = (chunks.last_mut(), &mut self.marks) {
            chunk.marks = marks.take_new(*origin_ns);
        }
        for mut chunk in chunks {
            chunk.lost = lost_so_far - std::mem::replace(&mut self.lost_written, lost_so_far);
            if let (Some(writer), None) = (&mut self.writer, &self.failure) {
                self.failure = writer.append(&chunk).err();
            }
        }
    }
}

pub(super) fn monotonic_ns() -> nix::Result<u64> {
    Ok(Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?).as_nanos() as u64)
}
