//! How much data some code touches over the whole run, from the little that the bursts see.
//!
//! It is capture and recapture, by Chao's estimator: if most of a burst's lines were seen in no other burst, then
//! there are many more that no burst saw. Lines are sampled by a hash, so that every burst picks the same ones.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

/// In lines. No one array has so wide a gap between the parts that bursts see.
const APART: u64 = 1 << 24;

#[derive(Clone, Copy)]
struct Sightings {
    first_burst: u32,
    last_burst: u32,
    bursts: u32,
}

pub struct Footprint {
    capacity: usize,
    /// A line is sampled if its hash ends in so many zeros.
    level: u32,
    /// By hash.
    lines: FxHashMap<u64, Sightings>,
    /// The lowest line and the highest, in each of the areas that it uses, as the heap and the mappings.
    spans: Vec<(u64, u64)>,
    all: Option<Sightings>,
}

impl Sightings {
    fn new(burst: u32) -> Self {
        Self { first_burst: burst, last_burst: burst, bursts: 1 }
    }

    fn add(&mut self, burst: u32) {
        self.bursts += u32::from(std::mem::replace(&mut self.last_burst, burst) != burst);
    }
}

impl Footprint {
    /// It keeps so many lines at most.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, level: 0, lines: FxHashMap::default(), spans: Vec::new(), all: None }
    }

    #[inline]
    pub fn add(&mut self, line: u64, hash: u64, burst: u32) {
        match self.spans.iter_mut().find(|span| span.0 <= line + APART && line <= span.1 + APART) {
            Some(span) => *span = (span.0.min(line), span.1.max(line)),
            None => self.spans.push((line, line)),
        }
        self.all.get_or_insert(Sightings::new(burst)).add(burst);
        if hash.trailing_zeros() >= self.level {
            self.lines.entry(hash).or_insert(Sightings::new(burst)).add(burst);
            if self.lines.len() > self.capacity {
                self.level += 1;
                self.lines.retain(|hash, _| hash.trailing_zeros() >= self.level);
            }
        }
    }

    /// The bursts from its first to its last.
    pub fn bursts(&self) -> Option<RangeInclusive<u32>> {
        self.all.map(|all| all.first_burst..=all.last_burst)
    }

    /// How many bursts saw it.
    pub fn samples(&self) -> u32 {
        self.all.map_or(0, |all| all.bursts)
    }

    pub fn lines(&self) -> u64 {
        self.lines_during(&(0..=u32::MAX))
    }

    /// Those that were in use at some time during these bursts.
    pub fn lines_during(&self, bursts: &RangeInclusive<u32>) -> u64 {
        let Some(all) = self.all else { return 0 };
        let during = || {
            self.lines.values().filter(|seen| seen.first_burst <= *bursts.end() && seen.last_burst >= *bursts.start())
        };
        let seen_in = |bursts: u32| during().filter(|seen| seen.bursts == bursts).count() as f64;
        let (once, twice, samples) = (seen_in(1), seen_in(2), f64::from(all.bursts));
        let unseen = (samples - 1.0) / samples * once * (once - 1.0).max(0.0) / (2.0 * (twice + 1.0));
        let estimate = (during().count() as f64 + unseen) * f64::from(self.level).exp2();
        (estimate as u64).min(self.spans.iter().map(|span| span.1 - span.0 + 1).sum())
    }
}
