//! The cache lines of one burst, numbered, so that the analyses can keep what they know of each in a vector.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Lines {
    numbers: FxHashMap<u64, u32>,
    /// By number, the line's address over its size.
    pub addresses: Vec<u64>,
}

/// The part of an access that lies in one line.
#[derive(Clone, Copy)]
pub struct Piece {
    /// Its line's number in the burst.
    pub line: usize,
    /// The line's address over its size.
    pub address: u64,
    /// A bit for each 64th of the line.
    pub mask: u64,
}

impl Lines {
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.addresses.clear();
    }

    pub fn find(&self, address: u64) -> Option<usize> {
        self.numbers.get(&address).map(|&number| number as usize)
    }

    pub fn number(&mut self, address: u64) -> usize {
        *self.numbers.entry(address).or_insert_with(|| {
            self.addresses.push(address);
            self.addresses.len() as u32 - 1
        }) as usize
    }
}

/// Each line of an access, as its address over its size, with the mask. A line has `1 << shift` bytes, 64 at least.
pub fn split(start: u64, bytes: u32, shift: u32) -> impl Iterator<Item = (u64, u64)> {
    let (first, last) = (start >> (shift - 6), (start + u64::from(bytes) - 1) >> (shift - 6));
    (first >> 6..(last >> 6) + 1).map(move |line| {
        let from = if line == first >> 6 { u64::MAX << (first & 63) } else { u64::MAX };
        (line, if line == last >> 6 { from & u64::MAX >> (63 - (last & 63)) } else { from })
    })
}

/// Spreads the bits of a line's or a page's number evenly.
pub fn scramble(number: u64) -> u64 {
    let mixed = (number ^ number >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed ^ mixed >> 32
}
