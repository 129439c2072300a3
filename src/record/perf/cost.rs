//! What a sample costs the thread that it interrupts.
//!
//! The kernel counts the timer's interrupt as that thread's CPU time, and no sample falls in it, so nothing in a
//! recording tells it from the program's own. In a virtual machine it can be as long as the shortest period.

use std::time::{Duration, Instant};

use super::system;

const PERIOD: Duration = Duration::from_micros(250);
const PERIODS: usize = 41;

/// Samples this thread for 10 ms. `None` without perf events.
pub fn of_a_sample() -> Option<Duration> {
    let _event = system::open_on_this_thread(PERIOD.as_nanos() as u64).ok()?;
    let mut gaps: [Duration; PERIODS] = std::array::from_fn(|_| longest_gap());
    // The median leaves out the periods in which another thread had the CPU.
    Some(*gaps.select_nth_unstable(PERIODS / 2).1)
}

/// Between two readings of the clock, during one period.
fn longest_gap() -> Duration {
    let start = Instant::now();
    let (mut last, mut longest) = (start, Duration::ZERO);
    while last - start < PERIOD {
        let now = Instant::now();
        (longest, last) = (longest.max(now - last), now);
    }
    longest
}
