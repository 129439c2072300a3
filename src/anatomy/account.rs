//! The one account of a loop's measured cycles, which every rule and every gain is held to.
//!
//! The core, a chain and each level's bandwidth work at the same time, so only the largest of their needs counts in
//! full. What is left is divided among claims, each in proportion to its likely cost and up to its greatest. Time that
//! nothing can claim stays unknown.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::cause::Cause;

/// A loop has a cause if no more of its time than this is unknown.
const MOST_UNKNOWN: f64 = 0.5;

/// Every loop computes. A stall with this share of its time says more about why it is slow.
const TELLING_STALL: f64 = 1.0 / 3.0;

/// A loop is at its limit if its largest need is this share of its time.
const AT_THE_LIMIT: f64 = 0.8;

/// No loop reaches its needs. It is likely to take so much of each more, and can take as much again.
const LIKELY_SLACK: f64 = 0.3;

/// Cycles of an iteration that a cause may have cost.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub cause: Cause,
    pub likely: f64,
    pub most: f64,
}

#[derive(Clone, Debug)]
pub struct Account {
    /// Of one iteration, without nested loops and callees.
    pub cycles: f64,
    /// In the order of [`Cause::ALL`]. They add up to `cycles`.
    parts: [f64; Cause::ALL.len()],
    /// The least cycles that each of the overlapping causes would take alone.
    needs: Vec<(Cause, f64)>,
    pub cause: Cause,
}

impl Account {
    pub fn of(cycles: f64, needs: Vec<(Cause, f64)>, mut claims: Vec<Claim>) -> Self {
        let mut parts = [0.0; Cause::ALL.len()];
        // Of equal needs the first leads.
        let (lead, need) =
            needs.iter().copied().rev().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((Cause::Unknown, 0.0));
        parts[lead as usize] = need.min(cycles);
        claims.extend(needs.iter().map(|&(cause, own)| {
            // A need that is far smaller is hidden behind the largest.
            let most = if cause == lead { own } else { own * own / need.max(f64::MIN_POSITIVE) };
            Claim { cause, likely: LIKELY_SLACK * most, most }
        }));
        claims.retain(|claim| claim.likely > 0.0);
        claims.sort_by(|a, b| (a.most / a.likely).total_cmp(&(b.most / b.likely)));
        let (mut left, mut likely) = (cycles - need.min(cycles), claims.iter().map(|claim| claim.likely).sum::<f64>());
        for claim in claims {
            let part = (left * (claim.likely / likely).min(1.0)).min(claim.most);
            parts[claim.cause as usize] += part;
            (left, likely) = (left - part, (likely - claim.likely).max(f64::MIN_POSITIVE));
        }
        parts[Cause::Unknown as usize] += left;
        let largest_of =
            |causes: &[Cause]| causes.iter().copied().max_by(|&a, &b| parts[a as usize].total_cmp(&parts[b as usize]));
        let stall = largest_of(&Cause::STALLS).filter(|&cause| parts[cause as usize] >= TELLING_STALL * cycles);
        let largest = largest_of(&Cause::ALL[..Cause::Unknown as usize]);
        let largest = stall.filter(|_| largest == Some(Cause::Compute)).or(largest);
        let cause = largest.filter(|_| left <= MOST_UNKNOWN * cycles).unwrap_or(Cause::Unknown);
        Self { cycles, parts, needs, cause }
    }

    /// The causes that have any cycles, with them, largest first.
    pub fn parts(&self) -> Vec<(Cause, f64)> {
        let mut parts = Vec::from_iter(Cause::ALL.into_iter().zip(self.parts).filter(|&(_, cycles)| cycles > 0.0));
        parts.sort_by_cached_key(|part| Reverse(OrderedFloat(part.1)));
        parts
    }

    /// From 0 to 1.
    pub fn share(&self, causes: &[Cause]) -> f64 {
        causes.iter().map(|&cause| self.parts[cause as usize]).sum::<f64>() / self.cycles
    }

    /// The largest that these causes have, in cycles.
    pub fn need(&self, causes: &[Cause]) -> f64 {
        self.needs.iter().filter(|(cause, _)| causes.contains(cause)).map(|need| need.1).fold(0.0, f64::max)
    }

    /// Whether it runs about as fast as its instructions, or the bandwidth for its data, allow.
    pub fn is_at_its_limit(&self) -> bool {
        self.cause != Cause::Unknown && self.need(&[self.cause]) >= AT_THE_LIMIT * self.cycles
    }

    /// The share of the time that is saved if the core needs so many times less. It stops where bandwidth takes over.
    pub fn saving_by_core(&self, speed_up: f64) -> f64 {
        let (core, bandwidth) = (self.share(&Cause::CORE), self.share(&Cause::BANDWIDTH));
        let floor = (1.0 + LIKELY_SLACK / 2.0) * self.need(&Cause::BANDWIDTH) / self.cycles;
        (core + bandwidth - (core / speed_up + bandwidth).max(floor)).max(0.0)
    }

    /// The share that is saved if this `fraction` of these causes' time goes. It stops where another need takes over.
    pub fn saving_without(&self, causes: &[Cause], fraction: f64) -> f64 {
        let others = self.needs.iter().filter(|(cause, _)| !causes.contains(cause)).map(|need| need.1);
        let floor = (1.0 + LIKELY_SLACK / 2.0) * others.fold(0.0, f64::max) / self.cycles;
        (fraction * self.share(causes)).min(1.0 - floor).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(cause: Cause, likely: f64, most: f64) -> Claim {
        Claim { cause, likely, most }
    }

    #[test]
    fn a_divider_that_needs_a_quarter_of_the_time_is_not_the_cause() {
        let needs = || vec![(Cause::Compute, 36.0)];
        assert_eq!(Account::of(40.0, needs(), Vec::new()).cause, Cause::Compute);
        assert_eq!(Account::of(150.0, needs(), Vec::new()).cause, Cause::Unknown);
        let account = Account::of(150.0, needs(), vec![claim(Cause::MemoryLatency, 80.0, 400.0)]);
        assert_eq!(account.cause, Cause::MemoryLatency);
        assert!((account.share(&Cause::ALL) - 1.0).abs() < 1e-9 && account.share(&[Cause::Unknown]) < 1e-9);
    }

    #[test]
    fn no_cause_gets_more_than_it_can_cost_or_than_was_measured() {
        let account = Account::of(100.0, vec![(Cause::Compute, 10.0)], vec![claim(Cause::Branches, 2.0, 5.0)]);
        assert_eq!(account.parts(), [(Cause::Unknown, 75.0), (Cause::Compute, 20.0), (Cause::Branches, 5.0)]);
        assert_eq!(Account::of(8.0, vec![(Cause::Compute, 10.0)], Vec::new()).parts(), [(Cause::Compute, 8.0)]);
    }

    #[test]
    fn a_stall_of_a_third_is_the_cause_of_a_loop_that_otherwise_computes() {
        let cause =
            |cycles| Account::of(cycles, vec![(Cause::Compute, 10.0)], vec![claim(Cause::Branches, 1e3, 1e3)]).cause;
        assert_eq!([cause(14.0), cause(16.0)], [Cause::Compute, Cause::Branches]);
    }

    #[test]
    fn vectors_gain_nothing_at_the_memory_roof_and_only_up_to_it_below() {
        let saving = |memory| {
            Account::of(10.0, vec![(Cause::Compute, 8.0), (Cause::MemoryBandwidth, memory)], Vec::new())
                .saving_by_core(4.0)
        };
        assert!(saving(9.5) < 0.01 && (0.3..0.5).contains(&saving(5.0)) && saving(0.0) == 0.75);
    }
}
