//! Efficiency, and what the time that scaling lost went into.

use super::{Cell, Change, Comparison, Row, Scaling, Side};
use crate::profile::Merged;

/// Code that fewer threads than this run at a time, on average, is serial: threads may take turns at it.
const SERIAL_CONCURRENCY: f64 = 1.15;

/// So is code of which one thread does this share, unless the others are busy elsewhere meanwhile.
const SERIAL_SHARE: f64 = 0.95;

pub struct Efficiency {
    /// `None` without time in both runs.
    pub efficiency: Option<f64>,
    pub weighted_efficiency: Option<f64>,
    pub potential_speedup_pct: Option<f64>,
    /// Of the wall time and of the exclusive wall time, against what each would be at efficiency 1.
    pub losses: [Change; 2],
}

impl Efficiency {
    pub(super) fn of(cell: &Cell, reference: Option<&Cell>, ideal_speedup: f64, period_s: f64) -> Self {
        let ideal = |figure: fn(&Merged) -> f64| reference.map_or(0.0, |cell| cell.median(figure)) / ideal_speedup;
        let ratio = |figure| {
            let (ideal_s, own_s) = (ideal(figure), cell.median(figure));
            (ideal_s > 0.0 && own_s > 0.0).then(|| ideal_s / own_s)
        };
        let (before, now) =
            (reference.map(|cell| cell.measures(period_s)).unwrap_or_default(), cell.measures(period_s));
        let weighted_efficiency = ratio(|own| own.metrics.weighted_time_s);
        let coverage_pct = cell.median(|own| own.metrics.coverage_pct);
        Self {
            efficiency: ratio(|own| own.metrics.wall_s),
            weighted_efficiency,
            potential_speedup_pct: weighted_efficiency.map(|efficiency| coverage_pct * (1.0 - efficiency)),
            losses: [0, 1].map(|kind| Change::between(&before[kind].divided_by(ideal_speedup), &now[kind])),
        }
    }
}

/// Seconds that add up to a run's wall time less its ideal one. A part that beats the ideal is negative.
#[derive(Clone, Debug, Default)]
pub struct Loss {
    pub serial_s: f64,
    pub imbalance_s: f64,
    pub runtime_s: f64,
    pub slower_work_s: f64,
    pub off_cpu_s: f64,
}

impl Side<'_> {
    pub fn speedup(&self, reference: &Side) -> Option<f64> {
        (self.wall_s.median > 0.0).then(|| reference.wall_s.median / self.wall_s.median)
    }

    pub fn efficiency(&self) -> Option<f64> {
        self.scaling?.efficiency
    }

    pub fn lost_s(&self) -> Option<f64> {
        Some(self.scaling?.lost_s)
    }

    /// Medians of parts do not add up to the median of the whole. The parts of the median run do.
    fn of_middle(&self, figure: impl Fn(usize) -> f64) -> f64 {
        figure(self.middle[0]).midpoint(figure(self.middle[1]))
    }

    pub fn idle_s(&self) -> f64 {
        self.of_middle(|repeat| self.repeats[repeat].idle_s)
    }

    /// The wall time that its workers would have saved, had each always had a CPU.
    fn preempted_s(&self) -> f64 {
        let workers = |repeat: usize| self.repeats[repeat].threads.iter().filter(|thread| thread.worker);
        self.of_middle(|repeat| workers(repeat).map(|thread| thread.preempted_s).sum()) / self.workers as f64
    }
}

/// The exclusive wall time of one row in one run, divided.
#[derive(Default)]
struct Budget {
    /// What its work would take if all workers shared it evenly.
    even_s: f64,
    /// What it takes more.
    uneven_s: f64,
    waiting_s: f64,
    is_serial: bool,
    /// One thread does nearly all of it.
    is_lonely: bool,
}

impl Budget {
    fn of(row: &Row, index: usize, side: &Side) -> Self {
        let Some(cell) = &row.cells[index] else { return Self::default() };
        let middle = |figure: fn(&Merged) -> f64| side.of_middle(|repeat| figure(&cell.repeats[repeat]));
        let cpu_s = side.of_middle(|repeat| {
            cell.repeats[repeat].metrics.exclusive_coverage_pct / 100.0 * side.repeats[repeat].cpu_s
        });
        let (work_s, waiting_s) = (cpu_s - middle(|own| own.waiting_cpu_s), middle(|own| own.waiting_wall_s));
        let (wall_s, workers) = (middle(|own| own.metrics.exclusive_wall_s) - waiting_s, side.workers as f64);
        let is_lonely = middle(|own| own.metrics.max_exclusive_time_s) >= SERIAL_SHARE * cpu_s;
        let most_concurrency = if is_lonely { workers.midpoint(1.0) } else { SERIAL_CONCURRENCY };
        Self {
            even_s: work_s / workers,
            uneven_s: wall_s - work_s / workers,
            waiting_s,
            is_serial: side.workers > 1 && work_s < most_concurrency * wall_s,
            is_lonely,
        }
    }
}

pub fn split_losses(comparison: &mut Comparison) {
    for index in 0..comparison.sides.len() {
        comparison.sides[index].loss = loss(comparison, index);
    }
}

fn loss(comparison: &Comparison, index: usize) -> Option<Loss> {
    let side = &comparison.sides[index];
    let Scaling { baseline, ideal_speedup: speedup, .. } = side.scaling?;
    let reference = &comparison.sides[baseline];
    let mut loss = Loss { off_cpu_s: side.idle_s() - reference.idle_s() / speedup, ..Loss::default() };
    // Of the code that several threads run, but one at a time.
    let (mut turns_even_s, mut turns_uneven_s) = (0.0, 0.0);
    for row in &comparison.rows {
        let (before, now) = (Budget::of(row, baseline, reference), Budget::of(row, index, side));
        let (even_s, uneven_s) = (now.even_s - before.even_s / speedup, now.uneven_s - before.uneven_s / speedup);
        loss.runtime_s += now.waiting_s - before.waiting_s / speedup;
        if now.is_serial && !now.is_lonely {
            turns_even_s += even_s;
            turns_uneven_s += uneven_s;
        } else if now.is_serial || (before.is_serial && side.workers == 1) {
            // With fewer workers than the reference, it is there that serial code shows.
            loss.serial_s += even_s + uneven_s;
        } else {
            loss.slower_work_s += even_s;
            loss.imbalance_s += uneven_s;
        }
    }
    // Threads that share one CPU take turns too, but they wait for the CPU and not for each other.
    let preempted_s = side.preempted_s() - reference.preempted_s() / speedup;
    if turns_uneven_s > 0.0 && preempted_s - loss.imbalance_s.max(0.0) >= turns_uneven_s / 2.0 {
        loss.slower_work_s += turns_even_s;
        loss.imbalance_s += turns_uneven_s;
    } else {
        loss.serial_s += turns_even_s + turns_uneven_s;
    }
    // Four threads on two CPUs are never all at work, however well their work is balanced.
    let starved_s = preempted_s.min(loss.imbalance_s).max(0.0);
    loss.imbalance_s -= starved_s;
    loss.off_cpu_s += starved_s;
    Some(loss)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Metrics;

    fn cell(wall_s: f64, weighted_time_s: f64, coverage_pct: f64) -> Cell {
        let metrics = Metrics { wall_s, weighted_time_s, coverage_pct, ..Metrics::default() };
        Cell::of(vec![Merged { metrics, ..Merged::default() }])
    }

    #[test]
    fn the_weighted_figures_are_those_that_one_view_published_for_k_means() {
        let published =
            [(2.0, 6.41, 70.83, 0.71, 20.9), (4.0, 4.01, 44.32, 0.56, 19.3), (64.0, 0.43, 4.73, 0.33, 3.17)];
        for (threads, weighted_time_s, coverage_pct, efficiency, potential_pct) in published {
            let got = Efficiency::of(
                &cell(9.0, weighted_time_s, coverage_pct),
                Some(&cell(9.0, 9.04, 100.0)),
                threads,
                0.001,
            );
            assert!((got.weighted_efficiency.unwrap() - efficiency).abs() < 0.005, "{threads} threads");
            assert!((got.potential_speedup_pct.unwrap() / potential_pct - 1.0).abs() < 0.003, "{threads} threads");
        }
    }

    #[test]
    fn the_serial_k_means_loop_loses_nearly_all_its_time_on_64_threads() {
        let got = Efficiency::of(&cell(8.99, 0.43, 4.73), Some(&cell(9.04, 9.04, 100.0)), 64.0, 0.001);
        assert_eq!(format!("{:.3} {:.2}", got.efficiency.unwrap(), got.losses[0].seconds), "0.016 8.85");
    }

    #[test]
    fn code_that_the_reference_lacks_is_all_loss_and_has_no_efficiency() {
        let got = Efficiency::of(&cell(2.0, 2.0, 50.0), None, 4.0, 0.001);
        assert_eq!((got.efficiency, got.potential_speedup_pct, got.losses[0].seconds), (None, None, 2.0));
    }
}
