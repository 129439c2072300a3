//! A model of this machine's first two caches, with sets and least-recently-used replacement.

use super::lines::{Lines, Piece, scramble};
use super::path::Time;
use super::reuse::Reuse;
use crate::machine::Cache;
use crate::store::AccessTrace;

/// The size and the ways of each level, where the machine does not tell.
const TYPICAL: [(u64, u32); 2] = [(32 << 10, 8), (1 << 20, 8)];
const PAGE_SHIFT: u32 = 12;
/// A miss is a conflict if the lines that were used since fill less than this share of the cache.
const CONFLICT_SHARE: f64 = 0.5;
/// A prefetcher follows a stream whose neighbouring line was used within so many records.
const STREAM_RECORDS: Time = 1024;

#[derive(Clone, Copy)]
pub struct Geometry {
    /// A line has `1 << shift` bytes.
    pub shift: u32,
    /// The size and the ways of each level.
    pub levels: [(u64, u32); 2],
}

impl Geometry {
    pub fn of(caches: &[Cache]) -> Self {
        let line_bytes = caches.first().and_then(|cache| cache.line_bytes).unwrap_or(0).clamp(64, 256);
        let level = |index: usize| {
            let cache = caches.iter().find(|cache| cache.level as usize == index + 1 && cache.bytes >= 4096);
            let ways = cache.and_then(|cache| cache.ways).filter(|ways| (1..=32).contains(ways));
            (cache.map_or(TYPICAL[index].0, |cache| cache.bytes), ways.unwrap_or(TYPICAL[index].1))
        };
        Self { shift: line_bytes.ilog2(), levels: [level(0), level(1)] }
    }
}

#[derive(Clone, Copy, Default)]
struct Way {
    /// The line's number plus one, or 0 for an empty way.
    tag: u32,
    /// The probe that brought it in.
    probe: u16,
    is_dirty: bool,
    used: u64,
}

struct Level {
    /// Set after set, each from its most recently used way.
    all: Vec<Way>,
    ways: usize,
    sets: u64,
}

impl Level {
    fn new((bytes, ways): (u64, u32), shift: u32) -> Self {
        let sets = ((bytes >> shift) / u64::from(ways)).max(1);
        Self { all: vec![Way::default(); sets as usize * ways as usize], ways: ways as usize, sets }
    }

    /// Makes the line its set's first way, and returns that. On a miss also returns what has left.
    fn touch(&mut self, address: u64, line: usize) -> (&mut Way, Option<Way>) {
        let index = if self.sets.is_power_of_two() { address & (self.sets - 1) } else { address % self.sets };
        let (set, tag) = (&mut self.all[index as usize * self.ways..][..self.ways], line as u32 + 1);
        let found = set.iter().position(|way| way.tag == tag);
        let place = found.unwrap_or(set.len() - 1);
        let old = set[place];
        if found != Some(0) {
            set.copy_within(..place, 1);
            set[0] = if found.is_some() { old } else { Way { tag, ..Way::default() } };
        }
        (&mut set[0], found.is_none().then_some(old))
    }

    fn is_conflict(&self, distance: u64) -> bool {
        (distance as f64) < CONFLICT_SHARE * self.all.len() as f64
    }
}

/// For one burst.
pub struct Caches {
    shift: u32,
    first: Level,
    second: Level,
    reuse: Reuse,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub probe: usize,
    pub now: Time,
    pub stores: bool,
    /// Whether the caches have had time to fill, so that a miss counts.
    pub is_warm: bool,
    /// Whether it goes on with a short stride that its instruction has kept.
    pub keeps_stride: bool,
}

impl Caches {
    pub fn new(geometry: Geometry, records: usize) -> Self {
        let [first, second] = geometry.levels.map(|level| Level::new(level, geometry.shift));
        Self { shift: geometry.shift, first, second, reuse: Reuse::new(records) }
    }

    /// `sums` has one entry for each probe.
    pub fn touch(&mut self, access: Access, piece: Piece, lines: &Lines, sums: &mut [AccessTrace]) {
        let (way, left) = self.first.touch(piece.address, piece.line);
        way.used |= piece.mask;
        way.is_dirty |= access.stores;
        if let Some(left) = left {
            way.probe = access.probe as u16;
            if left.tag != 0 {
                let bringer = &mut sums[usize::from(left.probe)];
                bringer.evicted += 1;
                bringer.used_bytes += u64::from(left.used.count_ones()) << (self.shift - 6);
                bringer.dirty += u64::from(left.is_dirty);
            }
            self.miss(access, piece, lines, &mut sums[access.probe]);
        }
        self.reuse.touch(piece.line, access.now);
    }

    fn miss(&mut self, access: Access, piece: Piece, lines: &Lines, sum: &mut AccessTrace) {
        // The second cache goes by physical addresses, in which pages lie anywhere.
        let within = PAGE_SHIFT - self.shift;
        let physical = scramble(piece.address >> within) << within | piece.address & ((1 << within) - 1);
        let is_hit = self.second.touch(physical, piece.line).1.is_none();
        if !access.is_warm {
            return;
        }
        let distance = self.reuse.distance(piece.line);
        let (misses, is_conflict) = match distance {
            None => (&mut sum.first_touches, false),
            Some(distance) if is_hit => (&mut sum.l2_hits, self.first.is_conflict(distance)),
            Some(distance) => (&mut sum.l2_misses, self.second.is_conflict(distance)),
        };
        let is_recent = |address: u64| {
            let last_use = lines.find(address).and_then(|line| self.reuse.last_use(line));
            last_use.is_some_and(|then| access.now - then < STREAM_RECORDS)
        };
        let is_foreseen =
            access.keeps_stride || is_recent(piece.address.wrapping_sub(1)) || is_recent(piece.address + 1);
        misses.all += 1;
        misses.unprefetched += u64::from(!is_foreseen);
        misses.conflicts += u64::from(is_conflict);
        sum.reuse_lines += distance.unwrap_or(0);
    }
}
