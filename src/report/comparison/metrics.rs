//! The columns of a cell: those of a single run, and those of scaling.

use serde::Serialize;

use crate::compare::{self, Cell, Efficiency, Loss};
use crate::report::columns::{COLUMNS, Column, Row, Unit};
use crate::report::labels::figure;
use crate::report::mark::Mark;

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Metric {
    pub key: &'static str,
    pub label: &'static str,
    pub definition: &'static str,
    pub unit: Unit,
    pub oneview: Option<&'static str>,
    pub of_work: bool,
    #[serde(skip)]
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Run(&'static Column),
    Scaling(fn(&Efficiency) -> Option<f64>),
}

const SCALING: [Metric; 5] = [
    Metric {
        key: "efficiency",
        label: "Efficiency",
        definition: "The wall time in the first run of the same build over that in this run, divided by the ratio of \
                     their workers. Weak scaling leaves that ratio out. Serial code gets 0.5 on twice the workers.",
        unit: Unit::Number,
        oneview: None,
        of_work: false,
        source: Source::Scaling(|scaling| scaling.efficiency),
    },
    Metric {
        key: "lost_s",
        label: "Lost time",
        definition: "Its wall time, less what that would be at efficiency 1.",
        unit: Unit::Seconds,
        oneview: None,
        of_work: false,
        source: Source::Scaling(|scaling| Some(scaling.losses[0].seconds)),
    },
    Metric {
        key: "exclusive_lost_s",
        label: "Own lost time",
        definition: "Lost time less that of the loops inside it.",
        unit: Unit::Seconds,
        oneview: None,
        of_work: false,
        source: Source::Scaling(|scaling| Some(scaling.losses[1].seconds)),
    },
    Metric {
        key: "weighted_efficiency",
        label: "Weighted efficiency",
        definition: "Efficiency by weighted time, which averages over threads. Serial code looks efficient here, \
                     because the threads that wait for it lower its weight.",
        unit: Unit::Number,
        oneview: Some("Efficiency"),
        of_work: false,
        source: Source::Scaling(|scaling| scaling.weighted_efficiency),
    },
    Metric {
        key: "potential_speedup_pct",
        label: "Potential speed-up",
        definition: "Its coverage, times what its weighted efficiency lacks of 1.",
        unit: Unit::Percent,
        oneview: Some("Potential Speed-Up"),
        of_work: false,
        source: Source::Scaling(|scaling| scaling.potential_speedup_pct),
    },
];

impl Metric {
    /// Scaling's come first, since the CSV has them in this order and a run's columns may grow.
    pub fn all() -> impl Iterator<Item = Self> {
        let of_run = |column: &'static Column| {
            let Column { key, label, definition, unit, oneview, of_work, .. } = *column;
            Self { key, label, definition, unit, oneview, of_work, source: Source::Run(column) }
        };
        SCALING.into_iter().chain(COLUMNS.iter().filter(|column| !column.of_analysis).map(of_run))
    }

    pub fn find(key: &str) -> Result<Self, String> {
        let known = || Self::all().map(|metric| metric.key).collect::<Vec<_>>().join(", ");
        Self::all().find(|metric| metric.key == key).ok_or_else(|| format!("no column {key:?}; there are {}", known()))
    }

    pub(super) fn is_of_scaling(&self) -> bool {
        matches!(self.source, Source::Scaling(_))
    }

    pub(super) fn loops_only(&self) -> bool {
        matches!(self.source, Source::Run(column) if column.loops_only)
    }

    /// Idle time has a wall time and what follows from that, and no code to have other figures.
    pub(super) fn in_row(&self, row: &compare::Row, side: usize) -> Option<f64> {
        let key = if row.is_idle { self.key.trim_start_matches("exclusive_") } else { self.key };
        let cell = row.cells[side].as_ref()?;
        match key {
            _ if !row.is_idle => self.of(cell),
            "wall_s" => Some(cell.wall_s().median),
            "lost_s" => Some(row.loss(side)?.seconds),
            _ => None,
        }
    }

    pub(super) fn text(&self, row: &compare::Row, side: usize) -> String {
        let (cell, value) = (row.cells[side].as_ref(), self.in_row(row, side));
        format!(
            "{}{}",
            cell.filter(|_| self.of_work && value.is_some()).map_or(Mark::Exact, mark),
            figure(value, self.unit)
        )
    }

    /// The median of the repeats that measured it.
    pub(super) fn of(&self, cell: &Cell) -> Option<f64> {
        match self.source {
            Source::Scaling(value) => value(cell.efficiency.as_ref()?),
            Source::Run(column) => {
                let shape = cell.shape.as_deref();
                let spread = cell.spread(|metrics| (column.value)(Row { metrics, shape, analysis: None }))?;
                Some(if column.unit == Unit::Flag { spread.max } else { spread.median })
            }
        }
    }
}

/// What stands before a cell's figures of work, if those of any repeat are not exact.
pub(super) fn mark(cell: &Cell) -> Mark {
    cell.repeats.iter().map(|repeat| Row::from(&repeat.metrics).mark()).max().unwrap_or_default()
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Cause {
    pub key: &'static str,
    pub label: &'static str,
    pub definition: &'static str,
    #[serde(skip)]
    pub seconds: fn(&Loss) -> f64,
}

/// What the time lost to scaling went into.
pub const CAUSES: [Cause; 5] = [
    Cause {
        key: "serial_s",
        label: "Serial code",
        definition: "All that is lost in code that one thread runs at a time while the others wait.",
        seconds: |loss| loss.serial_s,
    },
    Cause {
        key: "imbalance_s",
        label: "Imbalance",
        definition: "What parallel code takes more than it would if all workers shared its CPU time evenly.",
        seconds: |loss| loss.imbalance_s,
    },
    Cause {
        key: "runtime_s",
        label: "Runtime overhead",
        definition: "Time in which every running thread was in MPI, OpenMP, TBB, pthreads or a spin loop.",
        seconds: |loss| loss.runtime_s,
    },
    Cause {
        key: "slower_work_s",
        label: "Slower work",
        definition: "The CPU time that parallel code takes more, shared among the workers: memory bandwidth, shared \
                     caches, a lower clock, or work that every worker repeats.",
        seconds: |loss| loss.slower_work_s,
    },
    Cause {
        key: "off_cpu_s",
        label: "Off the CPU",
        definition: "Time in which all threads slept or waited for input and output, or workers waited for a free CPU.",
        seconds: |loss| loss.off_cpu_s,
    },
];
