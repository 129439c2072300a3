//! False sharing: a line that a thread uses while another writes other bytes of it.

use std::collections::VecDeque;
use std::time::Duration;

use rustc_hash::FxHashMap;

/// Bursts that are further apart may be of different phases of the program.
const SAME_TIME: Duration = Duration::from_millis(30);
const MOST_PEERS: usize = 4;

/// What a burst did to a line. The masks have a bit for each 64th of it.
#[derive(Clone, Copy, Default)]
pub struct LineUse {
    pub used: u64,
    pub written: u64,
    pub touches: u32,
}

struct Peer {
    thread: i32,
    at: Duration,
    /// By line.
    written: FxHashMap<u64, u64>,
}

/// The latest bursts of one process.
#[derive(Default)]
pub struct Peers(VecDeque<Peer>);

impl Peers {
    /// For each line, whether it is falsely shared. `None` if no other thread has a burst from the same time.
    pub fn compare(&mut self, thread: i32, at: Duration, lines: &[u64], uses: &[LineUse]) -> Option<Vec<bool>> {
        self.0.retain(|peer| peer.thread != thread && at.saturating_sub(peer.at) <= SAME_TIME);
        let is_false = |(line, own): (&u64, &LineUse)| {
            self.0.iter().any(|peer| peer.written.get(line).is_some_and(|theirs| theirs & own.used == 0))
        };
        let found = (!self.0.is_empty()).then(|| lines.iter().zip(uses).map(is_false).collect());
        let written = lines.iter().zip(uses).filter(|(_, own)| own.written != 0);
        self.0.truncate(MOST_PEERS - 1);
        self.0.push_front(Peer { thread, at, written: written.map(|(&line, own)| (line, own.written)).collect() });
        found
    }
}
