//! How far one probe's address moves from each execution to the next.

use super::path::Time;

/// Prefetchers follow no longer stride.
const LONGEST_FOLLOWED: u64 = 2048;

#[derive(Clone, Default)]
pub struct Strides {
    /// In this burst: when it last ran, its address then, and the step to there.
    last: Option<(Time, u64, i64)>,
    /// The commonest steps, by the Misra-Gries method. Each has how far it is ahead, and how often it was seen.
    candidates: [(i64, u64, u64); 3],
    pub steps: u64,
}

impl Strides {
    pub fn begin_burst(&mut self) {
        self.last = None;
    }

    /// A step counts if the running loop was `entered` before it began. Returns whether a prefetcher expects it.
    pub fn add(&mut self, address: u64, now: Time, entered: Time) -> bool {
        let Some((then, before, last_step)) = self.last.replace((now, address, 0)) else { return false };
        let step = address.wrapping_sub(before).cast_signed();
        self.last = Some((now, address, step));
        if then >= entered {
            self.steps += 1;
            let same = self.candidates.iter().position(|candidate| candidate.0 == step);
            match same.or_else(|| self.candidates.iter().position(|candidate| candidate.1 == 0)) {
                Some(place) => {
                    let (_, lead, seen) = self.candidates[place];
                    self.candidates[place] = (step, lead + 1, if same.is_some() { seen + 1 } else { 1 });
                }
                None => self.candidates.iter_mut().for_each(|candidate| candidate.1 -= 1),
            }
        }
        step == last_step && step.unsigned_abs() <= LONGEST_FOLLOWED
    }

    /// With how often it was seen.
    pub fn commonest(&self) -> (i64, u64) {
        self.candidates.iter().map(|&(step, _, seen)| (step, seen)).max_by_key(|&(_, seen)| seen).unwrap_or_default()
    }
}
