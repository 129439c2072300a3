//! How far one probe's address moves from each execution to the next.

use super::path::Time;

/// Prefetchers follow no longer stride.
const LONGEST_FOLLOWED: u64 = 2048;

#[derive(Clone, Default)]
pub struct Strides {
    /// In this burst: when it last ran, its address then, and the step to there.
    last: Option<(Time, u64, i64)>,
    /// Its first address since its loop was last entered.
    start: Option<u64>,
    pub within: Steps,
    /// From one entry of its loop to the next.
    pub across: Steps,
}

/// The commonest steps, by the Misra-Gries method.
#[derive(Clone, Default)]
pub struct Steps {
    /// Each with how far it is ahead, and how often it was seen.
    candidates: [(i64, u64, u64); 3],
    pub count: u64,
}

impl Strides {
    pub fn begin_burst(&mut self) {
        (self.last, self.start) = (None, None);
    }

    /// `entered` is when the running loop was. Returns whether a prefetcher expects this step.
    pub fn add(&mut self, address: u64, now: Time, entered: Time) -> bool {
        let Some((then, before, last_step)) = self.last.replace((now, address, 0)) else { return false };
        let step = address.wrapping_sub(before).cast_signed();
        self.last = Some((now, address, step));
        if then >= entered {
            self.within.add(step);
        } else if let Some(start) = self.start.replace(address) {
            self.across.add(address.wrapping_sub(start).cast_signed());
        }
        step == last_step && step.unsigned_abs() <= LONGEST_FOLLOWED
    }
}

impl Steps {
    fn add(&mut self, step: i64) {
        self.count += 1;
        let same = self.candidates.iter().position(|candidate| candidate.0 == step);
        match same.or_else(|| self.candidates.iter().position(|candidate| candidate.1 == 0)) {
            Some(place) => {
                let (_, lead, seen) = self.candidates[place];
                self.candidates[place] = (step, lead + 1, if same.is_some() { seen + 1 } else { 1 });
            }
            None => self.candidates.iter_mut().for_each(|candidate| candidate.1 -= 1),
        }
    }

    /// With how often it was seen.
    pub fn commonest(&self) -> (i64, u64) {
        self.candidates.iter().map(|&(step, _, seen)| (step, seen)).max_by_key(|&(_, seen)| seen).unwrap_or_default()
    }

    /// The one that more than half of them took.
    pub fn usual(&self) -> Option<i64> {
        Some(self.commonest()).filter(|&(_, seen)| seen > 1 && 2 * seen > self.count).map(|(step, _)| step)
    }
}
