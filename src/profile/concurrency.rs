//! Concurrency: what the other threads do while one thread is in some code.
//!
//! Threads are never sampled at one instant, but some ticks of two threads come close. Each tick is paired with the
//! nearest sample of another thread, and the closest pairs show how often the others do the same at the same time.

use super::ticks::Tick;

/// The fewest pairs that say anything.
const ENOUGH_PAIRS: u32 = 30;

/// Ticks with the same time still are about this far apart.
const JITTER_US: f64 = 0.5;

/// Pairs further apart than this never count as close.
const CLOSE_US: u64 = 32;

/// Where a thread stays in the code for so many ticks, distant samples are as good as close ones, and there are many
/// more. Short phases whose cycle is near the period look like stays too, but seldom like longer ones than this.
const LONG_STAY_TICKS: u32 = 40;

/// From here on only such a cycle can make close pairs differ from distant ones, and it makes them differ by far.
const STAY_TICKS: u32 = 3;

const BUCKETS: usize = CLOSE_US.ilog2() as usize + 2;

/// The ticks of other threads around `index`, nearest first, as far as half a period. `ticks` is sorted by time.
pub fn nearest_samples(ticks: &[Tick], index: usize) -> impl Iterator<Item = &Tick> {
    let tick = &ticks[index];
    let lag = |other: &&Tick| other.time_us.abs_diff(tick.time_us);
    let (mut before, mut after) = (ticks[..index].iter().rev().peekable(), ticks[index + 1..].iter().peekable());
    std::iter::from_fn(move || match (before.peek().map(lag), after.peek().map(lag)) {
        (Some(back), forth) if forth.is_none_or(|forth| back <= forth) => before.next(),
        _ => after.next(),
    })
    .take_while(move |other| tick.running > 1 && lag(other) <= tick.period_us() / 2)
    .filter(|other| other.thread != tick.thread)
}

#[derive(Clone, Copy, Default)]
struct Pairs {
    count: u32,
    agreeing: u32,
    lag_us: f32,
}

impl Pairs {
    fn and(self, more: Self) -> Self {
        Self {
            count: self.count + more.count,
            agreeing: self.agreeing + more.agreeing,
            lag_us: self.lag_us + more.lag_us,
        }
    }

    fn share(&self) -> f64 {
        f64::from(self.agreeing) / f64::from(self.count)
    }

    fn mean_lag_us(&self) -> f64 {
        f64::from(self.lag_us) / f64::from(self.count) + JITTER_US
    }

    /// The standard deviation of their share, were `chance` the truth.
    fn noise(&self, chance: f64) -> f64 {
        (chance * (1.0 - chance) / f64::from(self.count)).sqrt()
    }
}

#[derive(Clone, Default)]
pub struct Concurrency {
    /// Pairs by their distance: up to 1 µs, 2, 4 and so on to [`CLOSE_US`], and further.
    buckets: [Pairs; BUCKETS],
    ticks: u32,
    /// Ticks whose thread was elsewhere a tick before.
    arrivals: u32,
}

impl Concurrency {
    /// Counts a tick in the code.
    pub fn visit(&mut self, has_stayed: bool) {
        self.ticks += 1;
        self.arrivals += u32::from(!has_stayed);
    }

    pub fn observe(&mut self, tick: &Tick, nearest: &Tick, agrees: bool) {
        let lag_us = tick.time_us.abs_diff(nearest.time_us);
        let bucket = &mut self.buckets[(lag_us.next_power_of_two().ilog2() as usize).min(BUCKETS - 1)];
        *bucket = bucket.and(Pairs { count: 1, agreeing: agrees.into(), lag_us: lag_us as f32 });
    }

    /// The pairs up to each distance that has any.
    fn within(&self) -> impl Iterator<Item = Pairs> {
        let sums = self.buckets.iter().scan(Pairs::default(), |sum, &bucket| {
            *sum = sum.and(bucket);
            Some(*sum)
        });
        sums.filter(|pairs| pairs.count > 0)
    }

    /// The chance that another running thread agrees at the same instant. `None` without a pair.
    pub fn chance(&self) -> Option<f64> {
        let all = self.within().last()?;
        let deviations = match self.ticks.checked_div(self.arrivals) {
            Some(LONG_STAY_TICKS..) => return Some(all.share()),
            Some(STAY_TICKS..) => 4.5,
            _ => 2.5,
        };
        let nearer = || self.within().filter(|pairs| pairs.count < all.count);
        let differs = |pairs: Pairs| (pairs.share() - all.share()).abs() > deviations * pairs.noise(all.share());
        let close = nearer().find(|pairs| pairs.count >= ENOUGH_PAIRS).or_else(|| nearer().last());
        let Some(close) = close.filter(|_| nearer().any(differs)) else { return Some(all.share()) };
        // Distance blurs every share towards that of all pairs, the close pairs' too. So the truth lies beyond theirs.
        let sharper = close.share() - all.share();
        let to_no_lag = (close.mean_lag_us() / (all.mean_lag_us() - close.mean_lag_us())).min(1.0);
        let beyond = (sharper.abs() * to_no_lag + 2.0 * close.noise(close.share())).min(sharper.abs());
        Some((close.share() + beyond.copysign(sharper)).clamp(0.0, 1.0))
    }

    /// The least chance that the closest pairs leave room for.
    pub fn least_chance(&self) -> Option<f64> {
        let close = self.within().find(|pairs| pairs.count >= ENOUGH_PAIRS).or(self.within().last())?;
        Some((close.share() - 2.0 * close.noise(close.share())).max(0.0))
    }
}

/// The mean of 1 / (1 + the threads that join in), when each of the other running threads does so with this chance.
pub fn share_of_instant(chance: f64, running: u16) -> f64 {
    let expected = chance * f64::from(running);
    if expected < 1e-9 { 1.0 } else { (1.0 - (1.0 - chance).powi(running.into())) / expected }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 47 close pairs `agreeing` do, and three quarters of 600 distant ones.
    fn chance(agreeing: u32, arrivals: u32) -> f64 {
        let mut buckets = [Pairs::default(); BUCKETS];
        buckets[BUCKETS - 2] = Pairs { count: 47, agreeing, lag_us: 47.0 * 16.0 };
        buckets[BUCKETS - 1] = Pairs { count: 600, agreeing: 450, lag_us: 600.0 * 250.0 };
        Concurrency { buckets, ticks: 647, arrivals }.chance().unwrap()
    }

    #[test]
    fn a_few_odd_close_pairs_do_not_outvote_the_others_where_phases_last_several_ticks() {
        assert!((chance(26, 100) - 0.74).abs() < 0.01);
        assert!(chance(26, 400) < 0.55, "short phases");
        assert!(chance(5, 100) < 0.1, "a cycle near the period");
    }

    #[test]
    fn a_thread_owns_an_instant_alone_and_shares_it_with_concurrent_threads() {
        assert_eq!(share_of_instant(0.0, 64), 1.0);
        assert_eq!(share_of_instant(1.0, 64), 1.0 / 64.0);
        assert_eq!(share_of_instant(0.5, 2), 0.75);
        assert_eq!(share_of_instant(0.5, 1), 1.0);
    }
}
