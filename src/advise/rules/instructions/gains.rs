//! What less work for the core saves of a loop's time.

use super::hot_loop::{HotLoop, RARE, WORTHWHILE};
use crate::anatomy::{LoopInstruction, cost, traffic};
use crate::binary::Kind;

/// What memory gives one core in a cycle, alone and among many.
const MEMORY_BYTES: [f64; 2] = [5.0, 2.0];

/// With more threads than this, a core is among many.
const FEW_THREADS: usize = 4;

impl HotLoop<'_> {
    /// On a typical core, with each instruction done `times` times and the longest chain at `chain` cycles.
    pub fn speed_up(&self, times: impl Fn(&LoopInstruction) -> f64, chain: f64) -> f64 {
        self.code.typical_cycles() / cost::throughput(self.body(), times).max(chain).max(f64::MIN_POSITIVE)
    }

    /// With so many lanes. Vectors do both sides of a branch in every iteration.
    pub fn speed_up_by_vectors(&self, lanes: f64) -> f64 {
        let is_done =
            |instruction: &LoopInstruction| instruction.weight > RARE / 50.0 && instruction.kind() != Kind::Call;
        let times = |instruction: &LoopInstruction| match is_done(instruction) {
            true => instruction.weight.recip().max(1.0) / lanes,
            false => 0.0,
        };
        self.speed_up(times, self.code.longest_chain() / lanes)
    }

    /// The share of its time that a faster core saves, held to its account. `None` if that is not worth a change.
    pub fn saving(&self, speed_up: f64) -> Option<f64> {
        let saves = self.account.map_or(1.0 - 1.0 / speed_up, |account| account.saving_by_core(speed_up));
        (saves >= 1.0 - 1.0 / WORTHWHILE).then_some(saves)
    }

    /// The same for wider vectors, with a sentence on why if there is no figure. Unless the loop's traffic is known,
    /// there is one only if half of it would remain were all the data in memory.
    pub fn saving_by_vectors(&self, speed_up: f64) -> Option<(Option<f64>, &'static str)> {
        let bytes_a_cycle = MEMORY_BYTES[usize::from(self.row().metrics.threads > FEW_THREADS)];
        let room = self.code.typical_cycles() * bytes_a_cycle / traffic::most_bytes(self.code);
        let has_roof = self.timing.is_some_and(|timing| timing.roof.is_some() || timing.pace.limit.is_some());
        Some(match self.saving(speed_up)? {
            saves if has_roof || 1.0 - 1.0 / room >= saves / 2.0 => (Some(saves), ""),
            _ if self.timing.is_some() => (None, " Memory may limit it, so the gain is not known."),
            _ => (None, " Memory may limit it. Run with --explain to find out, and to get a gain."),
        })
    }
}
