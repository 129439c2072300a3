//! Gathers a chunk's call stacks, and keeps fewer of them as a run grows long.

use crate::store::Stacks;

/// After each so many stored stacks, half as many are kept.
const HALVING_STACKS: u64 = 250_000;

#[derive(Default)]
pub struct StackLog {
    stacks: Stacks,
    last_us: u64,
    stored: u64,
}

impl StackLog {
    /// By a hash of its time: taking every other one could take one thread's and leave another's.
    pub fn wants(&self, now_ns: u64) -> bool {
        now_ns.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= self.stacks.halvings.into()
    }

    /// Either every stack of a log has a weight, or none has.
    pub fn add(&mut self, thread: u32, now_ns: u64, site: u32, weight: Option<u64>) {
        self.stacks.weights.extend(weight);
        self.stacks.threads.push(thread);
        self.stacks.gaps_us.push((now_ns / 1000).saturating_sub(self.last_us) as u32);
        self.stacks.sites.push(site);
        self.last_us = now_ns / 1000;
    }

    /// The stacks of the chunk that ends at `end_ns`.
    pub fn take(&mut self, end_ns: u64) -> Stacks {
        self.stored += self.stacks.sites.len() as u64;
        self.last_us = end_ns / 1000;
        let next = Stacks { halvings: (self.stored / HALVING_STACKS) as u8, ..Stacks::default() };
        std::mem::replace(&mut self.stacks, next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_stores_fewer_stacks_that_stand_for_as_many() {
        let (mut log, mut stored, mut weight) = (StackLog::default(), 0, 0);
        for second in 0..20 {
            for now_ns in (0..50_000).map(|index| second * 1_000_000_000 + index * 19_997) {
                if log.wants(now_ns) {
                    log.add(0, now_ns, 0, None);
                }
            }
            let stacks = log.take((second + 1) * 1_000_000_000);
            assert!(stacks.gaps_us.iter().sum::<u32>() < 1_000_000);
            stored += stacks.sites.len();
            weight += stacks.sites.len() << stacks.halvings;
        }
        assert!(stored < 600_000 && weight.abs_diff(1_000_000) < 10_000, "{stored} for {weight}");
    }
}
