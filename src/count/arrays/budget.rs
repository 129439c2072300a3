//! How many allocations may stop a thread. Each power of two has its own allowance, so that a stream of temporaries
//! does not hide the arrays of other sizes.

use std::time::{Duration, Instant};

/// Those of less than 1 KiB are never looked at.
pub const ALL_CLASSES: u64 = u64::MAX << 10;
/// It is that of no allocation, and stands for unmapping.
pub const UNMAPPING: u32 = 0;
const FIRST: u32 = 256;
/// More come in lumps, so that all the temporaries of a time step are seen together.
const LUMP: u32 = 64;
/// From the last time that an allowance ran out, so that the program runs freely for this long however slow a stop is.
const PAUSE: Duration = Duration::from_millis(500);

pub struct Budget {
    /// By the highest bit of the size.
    left: [u32; 64],
    ran_out: Option<Instant>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { left: [FIRST; 64], ran_out: None }
    }
}

impl Budget {
    /// Returns whether it was allowed.
    pub fn spend(&mut self, class: u32) -> bool {
        let Some(left) = self.left[class as usize].checked_sub(1) else { return false };
        self.left[class as usize] = left;
        if left == 0 {
            self.ran_out = Some(Instant::now());
        }
        true
    }

    pub fn renew(&mut self) {
        if self.ran_out.take_if(|time| time.elapsed() >= PAUSE).is_some() {
            self.left.iter_mut().for_each(|left| *left = LUMP.max(*left));
        }
    }

    /// A bit for each that has something left.
    pub fn classes(&self) -> u64 {
        ALL_CLASSES & self.left.iter().rev().fold(0, |bits, &left| bits << 1 | u64::from(left > 0))
    }
}
