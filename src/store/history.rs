//! One thread over a whole recording, in memory that does not grow with the recording's length.

use rustc_hash::FxHashMap;

use super::Track;
use super::selection::SelectedChunk;

#[derive(Debug, Default)]
pub struct ThreadHistory {
    pub cpu_s: f64,
    /// Its wall time, were each instant shared equally among its recorder's threads that are on a CPU.
    pub share_s: f64,
    pub preempted_s: f64,
    pub blocked_s: f64,
    pub switches: u64,
    /// Sorted.
    pub cpus: Vec<u32>,
    /// Its time on each of them.
    pub on_cpus_s: Vec<f32>,
    /// Whether those times are only even shares, as in older runs.
    pub lacks_times_by_cpu: bool,
    /// Those of the last chunk in which it ran.
    pub last_cpus: Vec<u32>,
    /// In the order of time. In a large run each stands for several stored ones.
    pub ticks: Vec<Tick>,
    /// Every stored tick, but for stolen ones.
    pub by_site: FxHashMap<u32, SiteTime>,
    /// The time and innermost site of its call stacks; in a large run, of the first ones only.
    pub stacks: Vec<(u64, u32)>,
    /// Where looks found it asleep or in Python, in the order of time.
    pub spans: Vec<super::Span>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub time_us: u64,
    pub site: u32,
    /// The CPU time that ends at it.
    pub cpu_s: f32,
    /// How many of its recorder's threads were on a CPU.
    pub running: u16,
    /// See [`Track::stolen_ticks`].
    pub stolen: bool,
}

/// Packed, since a large run has ten million of them.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub struct SiteTime {
    pub cpu_s: f64,
    pub ticks: u32,
}

impl SiteTime {
    pub(super) fn add(&mut self, more: Self) {
        *self = Self { cpu_s: self.cpu_s + more.cpu_s, ticks: self.ticks.saturating_add(more.ticks) };
    }
}

impl ThreadHistory {
    /// Adds what `selected` shows of a track, in ticks of at least `grain_s`. `seen` gets each stored tick's site, and
    /// whether it is shown. Returns the share of the track that is.
    pub(super) fn add(
        &mut self,
        track: Track,
        selected: &SelectedChunk,
        grain_s: f32,
        mut seen: impl FnMut(u32, bool),
    ) -> f64 {
        let count = track.tick_sites.len();
        let cpu_s = track.ticked_ns as f64 * 1e-9 / count as f64;
        let mut stolen = track.stolen_ticks.iter().peekable();
        let (mut since_start_us, mut shown, mut wall, mut shown_wall) = (0, 0, 0.0, 0.0);
        for (index, &site) in track.tick_sites.iter().enumerate() {
            since_start_us += u64::from(track.tick_gaps_us[index]);
            let (running, stolen) = (track.tick_running[index].max(1), stolen.next_if_eq(&&(index as u32)).is_some());
            let time_us = selected.time_us(since_start_us);
            seen(site, time_us.is_some());
            wall += 1.0 / f64::from(running);
            let Some(time_us) = time_us else { continue };
            (shown, shown_wall) = (shown + 1, shown_wall + 1.0 / f64::from(running));
            if !stolen {
                self.by_site.entry(site).or_default().add(SiteTime { cpu_s, ticks: 1 });
            }
            self.push(Tick { time_us, site, cpu_s: cpu_s as f32, running, stolen }, grain_s);
        }

        let (share, wall_share) = if count == 0 {
            (selected.share, selected.share)
        } else {
            (f64::from(shown) / count as f64, shown_wall / wall)
        };
        self.cpu_s += track.cpu_ns as f64 * 1e-9 * share;
        self.share_s += track.share_ns as f64 * 1e-9 * wall_share;
        let pauses_ns = track.preempted_ns.saturating_add(track.blocked_ns);
        let of_pauses = selected.share_of_pauses(pauses_ns, track.cpu_ns, track.cpu_ns as f64 * share);
        // A thread waits for a CPU between its turns on one.
        let shown_ns = pauses_ns as f64 * of_pauses;
        let preempted_ns = (track.preempted_ns as f64 * share).min(shown_ns);
        self.preempted_s += preempted_ns * 1e-9;
        self.blocked_s += (shown_ns - preempted_ns).min(track.blocked_ns as f64) * 1e-9;
        self.switches = self.switches.saturating_add((track.switches as f64 * share) as u64);
        if share > 0.0 && !track.cpus.is_empty() {
            self.add_cpus(&track, share);
            self.last_cpus = track.cpus;
        }
        share
    }

    fn add_cpus(&mut self, track: &Track, share: f64) {
        // Older runs say only which CPUs a chunk had. A thread's first has those from before it was bound, too.
        let even_ns = if self.cpus.is_empty() { 0 } else { track.cpu_ns / track.cpus.len() as u64 };
        self.lacks_times_by_cpu |= track.on_cpus_ns.is_empty();
        for (index, &cpu) in track.cpus.iter().enumerate() {
            let at = self.cpus.binary_search(&cpu).unwrap_or_else(|at| {
                self.cpus.insert(at, cpu);
                self.on_cpus_s.insert(at, 0.0);
                at
            });
            self.on_cpus_s[at] += (*track.on_cpus_ns.get(index).unwrap_or(&even_ns) as f64 * 1e-9 * share) as f32;
        }
    }

    /// A tick that is too small gives its time to the next one. Which ticks stay thus does not depend on their sites.
    fn push(&mut self, tick: Tick, grain_s: f32) {
        match self.ticks.last_mut().filter(|last| last.cpu_s < grain_s) {
            Some(last) => *last = Tick { cpu_s: last.cpu_s + tick.cpu_s, ..tick },
            None => self.ticks.push(tick),
        }
    }

    pub(super) fn thin(&mut self, grain_s: f32) {
        std::mem::take(&mut self.ticks).into_iter().for_each(|tick| self.push(tick, grain_s));
    }
}
