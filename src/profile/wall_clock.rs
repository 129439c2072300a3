//! Where the whole wall clock went, and how well a parallel run used its workers.

use super::metrics::{max, percent};
use super::places::Places;
use super::ticks::Tick;
use super::{Category, Profile, Thread, Wait, Worker};
use crate::store::{Recording, WaitKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Computing,
    Memory,
    WaitingForThreads,
    Mpi,
    Io,
    Kernel,
    /// No thread ran, for another reason than I/O or a lock.
    Idle,
}

impl Activity {
    pub const ALL: [Self; 7] =
        [Self::Computing, Self::Memory, Self::WaitingForThreads, Self::Mpi, Self::Io, Self::Kernel, Self::Idle];
}

/// Seconds, in the order of [`Activity::ALL`]. They add up to the run's wall time.
pub type WallClock = [f64; Activity::ALL.len()];

/// Those of the POP centre of excellence, in percent. The first is the product of the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Efficiencies {
    pub parallel_pct: f64,
    pub load_balance_pct: f64,
    pub communication_pct: f64,
}

pub(super) fn of(
    recording: &Recording,
    places: &Places,
    ticks: &[Tick],
    threads: &[Thread],
    waits: &[Wait],
    idle_s: f64,
) -> WallClock {
    let mut times = WallClock::default();
    for tick in ticks {
        let site = &places.sites[tick.site as usize];
        let entry = recording.sites[tick.site as usize].caller.filter(|_| site.in_kernel);
        let entered_for_io = entry.is_some_and(|entry| places.sites[entry as usize].kind.category == Category::Io);
        let activity = match places.sites[tick.counts_as as usize].kind.category {
            Category::Mpi => Activity::Mpi,
            _ if tick.waiting => Activity::WaitingForThreads,
            Category::Io => Activity::Io,
            _ if entered_for_io => Activity::Io,
            _ if site.in_kernel => Activity::Kernel,
            Category::Memory | Category::String => Activity::Memory,
            _ => Activity::Computing,
        };
        times[activity as usize] += f64::from(tick.wall_s);
    }
    times[Activity::Computing as usize] += threads.iter().map(|thread| thread.unsampled_wall_s).sum::<f64>();
    let of_kind =
        |kind: WaitKind| waits.iter().filter(|wait| wait.place.kind == kind).map(|wait| wait.wall_s).sum::<f64>();
    let (io_s, lock_s) = (of_kind(WaitKind::Io), of_kind(WaitKind::Lock));
    times[Activity::Io as usize] += io_s;
    times[Activity::WaitingForThreads as usize] += lock_s;
    times[Activity::Idle as usize] = (idle_s - io_s - lock_s).max(0.0);
    times
}

impl Profile<'_> {
    /// Whether the waits that were seen have nearly all of the wall time, so that samples and load say little.
    pub fn only_waits(&self) -> bool {
        const LEAST_SHARE: f64 = 0.9;
        let seen = self.waits.iter().flatten().filter(|wait| wait.place.call != super::UNSEEN);
        seen.map(|wait| wait.wall_s).sum::<f64>() > LEAST_SHARE * self.wall_s
    }

    /// `None` for a serial run. Useful time is CPU time outside the runtimes and spin-waits.
    pub fn efficiencies(&self) -> Option<Efficiencies> {
        let useful = || self.workers.iter().map(Worker::working_s);
        let (most_s, mean_s) = (max(useful()), useful().sum::<f64>() / self.workers() as f64);
        (self.workers() > 1 && most_s > 0.0).then(|| Efficiencies {
            parallel_pct: percent(mean_s, self.wall_s.max(most_s)),
            load_balance_pct: percent(mean_s, most_s),
            communication_pct: percent(most_s, self.wall_s.max(most_s)),
        })
    }
}
