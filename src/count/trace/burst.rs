//! One thread's burst while it is being recorded. The thread ends it by itself once its buffer is full.

use std::io;
use std::time::{Duration, Instant};

use crate::count::rewrite::{CURSOR, MINUS_END, ProbeId};
use crate::count::slabs::Slab;

/// Enough to fill a second-level cache.
const RECORDS: u64 = 1 << 18;
/// Each probe can write once more before the thread sees that the buffer is full.
const CAPACITY: u64 = RECORDS + ProbeId::MAX as u64 + 1;
pub const BUFFER_BYTES: u64 = 8 * CAPACITY;
/// Of a process.
pub const BUFFERS: u64 = 8;
/// A burst that lasts longer has left the traced code.
const LONGEST: Duration = Duration::from_millis(100);

pub struct Burst {
    buffer: Slab,
    pub began: Instant,
}

impl Burst {
    /// For a stopped thread with these counters.
    pub fn begin(counters: &Slab, buffer: Slab) -> io::Result<Self> {
        counters.set(CURSOR, buffer.address)?;
        counters.set(MINUS_END, (buffer.address + 8 * RECORDS).wrapping_neg())?;
        Ok(Self { buffer, began: Instant::now() })
    }

    pub fn end(counters: &Slab) -> io::Result<()> {
        counters.set(MINUS_END, 0)
    }

    pub fn has_ended(counters: &Slab) -> bool {
        counters.get(MINUS_END).is_ok_and(|end| end == 0)
    }

    pub fn is_overdue(&self) -> bool {
        self.began.elapsed() > LONGEST
    }

    /// Its records, and the buffer for another burst.
    pub fn take(self, counters: &Slab) -> io::Result<(Vec<u64>, Slab)> {
        Self::end(counters)?;
        let written = counters.get(CURSOR)?.wrapping_sub(self.buffer.address) / 8;
        Ok((self.buffer.words(written.min(CAPACITY) as usize)?, self.buffer))
    }
}
