//! What the other threads do while one thread is in some code.
//!
//! Threads are never sampled at one instant, but some ticks of two threads come close. Each tick's nearest tick of
//! another thread is its witness, and the closest pairs show how often the others do the same at the same time.

use super::ticks::Tick;

/// The fewest pairs that say anything.
const ENOUGH_PAIRS: u32 = 30;

/// Pairs further apart than this never count as close.
const CLOSE_US: u64 = 32;

const RUNGS: usize = CLOSE_US.ilog2() as usize + 2;

/// The ticks of other threads around `index`, nearest first, as far as half a period. `ticks` is sorted by time.
pub fn witnesses(ticks: &[Tick], index: usize) -> impl Iterator<Item = &Tick> {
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

/// Pairs and agreeing pairs by their distance: up to 1 µs, 2, 4 and so on to [`CLOSE_US`], and further.
#[derive(Clone, Default)]
pub struct Company([(u32, u32); RUNGS]);

impl Company {
    pub fn observe(&mut self, tick: &Tick, witness: &Tick, agrees: bool) {
        let lag_us = tick.time_us.abs_diff(witness.time_us);
        let rung = &mut self.0[(lag_us.next_power_of_two().ilog2() as usize).min(RUNGS - 1)];
        *rung = (rung.0 + 1, rung.1 + u32::from(agrees));
    }

    /// The share of agreeing pairs at any distance. Right if phases last many periods.
    pub fn loosely(&self) -> Option<f64> {
        let (pairs, agreeing) = self.0.iter().fold((0, 0), |sum, rung| (sum.0 + rung.0, sum.1 + rung.1));
        (pairs > 0).then(|| f64::from(agreeing) / f64::from(pairs))
    }

    /// The chance that another running thread agrees at the same instant. `None` without a witness.
    pub fn chance(&self) -> Option<f64> {
        let loose = self.loosely()?;
        let (mut pairs, mut agreeing) = (0, 0);
        for rung in &self.0[..RUNGS - 1] {
            if pairs < ENOUGH_PAIRS {
                (pairs, agreeing) = (pairs + rung.0, agreeing + rung.1);
            }
        }
        let close = f64::from(agreeing) / f64::from(pairs.max(1));
        let margin = |share: f64| 2.0 * (share * (1.0 - share) / f64::from(pairs)).sqrt();
        if pairs == 0 || (close - loose).abs() <= margin(loose) {
            return Some(loose);
        }
        // Distance blurs every share towards the loose one, the close pairs' too. So the truth lies beyond theirs.
        Some((close + margin(close).copysign(close - loose)).clamp(0.0, 1.0))
    }
}

/// The mean of 1 / (1 + the threads that join in), when each of the other running threads does so with this chance.
pub fn own_part(chance: f64, running: u16) -> f64 {
    let expected = chance * f64::from(running);
    if expected < 1e-9 { 1.0 } else { (1.0 - (1.0 - chance).powi(running.into())) / expected }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_owns_an_instant_alone_and_shares_it_in_company() {
        assert_eq!(own_part(0.0, 64), 1.0);
        assert_eq!(own_part(1.0, 64), 1.0 / 64.0);
        assert_eq!(own_part(0.5, 2), 0.75);
        assert_eq!(own_part(0.5, 1), 1.0);
    }
}
