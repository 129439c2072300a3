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
        (estimate as u64).min(self.likely_extent(self.spans.iter().map(|span| span.1 - span.0 + 1).sum()))
    }

    /// A few bursts at random places of an array reach only a part of the way to its ends.
    fn likely_extent(&self, seen: u64) -> u64 {
        let bursts = u64::from(self.samples().max(2));
        seen * (bursts + 1) / (bursts - 1)
    }

    /// The most that these accesses touch together. It bounds the footprint of their loop, whose own span also has
    /// all that lies between their arrays.
    pub fn most_of<'a>(accesses: impl Iterator<Item = &'a Self>) -> u64 {
        let range = |access: &Self| access.spans.iter().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let mut all = Vec::from_iter(accesses.filter_map(|access| Some((range(access)?, access))));
        all.sort_unstable_by_key(|(range, _)| *range);
        // Accesses whose ranges overlap are in one array.
        let mut arrays = Vec::<((u64, u64), Vec<&Self>)>::new();
        for ((start, end), access) in all {
            match arrays.last_mut().filter(|(range, _)| start <= range.1) {
                Some((range, members)) => {
                    range.1 = range.1.max(end);
                    members.push(access);
                }
                None => arrays.push(((start, end), vec![access])),
            }
        }
        let of_array = |((start, end), members): &((u64, u64), Vec<&Self>)| {
            let extents = members.iter().map(|access| access.likely_extent(end - start + 1));
            extents.fold(members.iter().map(|access| access.lines()).sum(), u64::min)
        };
        arrays.iter().map(of_array).sum()
    }
}
