//! Reuse distances: how many other lines were used since a line last was.

use super::path::Time;

/// A line that was used this recently keeps its old place, which moves no distance by more than that.
const RECENT: Time = 32;

/// A Fenwick tree over time, with a mark at each line's last use.
pub struct Reuse {
    tree: Vec<i32>,
    /// By line.
    marks: Vec<Time>,
}

impl Reuse {
    pub fn new(records: usize) -> Self {
        Self { tree: vec![0; records + 1], marks: Vec::new() }
    }

    /// `None` for a line that is new. Lines are numbered in the order of their first use.
    pub fn distance(&self, line: usize) -> Option<u64> {
        let (mut place, mut earlier) = (*self.marks.get(line)? as usize + 1, 0);
        while place > 0 {
            earlier += self.tree[place];
            place &= place - 1;
        }
        Some(self.marks.len() as u64 - earlier as u64)
    }

    /// About when the line was last used.
    pub fn last_use(&self, line: usize) -> Option<Time> {
        self.marks.get(line).copied()
    }

    pub fn touch(&mut self, line: usize, now: Time) {
        match self.last_use(line) {
            Some(then) if now - then < RECENT => return,
            Some(then) => {
                self.add(then, -1);
                self.marks[line] = now;
            }
            None => self.marks.push(now),
        }
        self.add(now, 1);
    }

    fn add(&mut self, time: Time, change: i32) {
        let mut place = time as usize + 1;
        while let Some(sum) = self.tree.get_mut(place) {
            *sum += change;
            place += place & place.wrapping_neg();
        }
    }
}
