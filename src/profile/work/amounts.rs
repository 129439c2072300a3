//! Amounts of work that add up, and the figures that follow from them.

use super::counters::Sampled;
use crate::binary::{Arithmetic, InstructionWork, Precision};
use crate::profile::{Metrics, Misses, Profile};

/// With fewer samples, a time or an estimate is uncertain by more than a third.
const FEWEST_SAMPLES: f64 = 10.0;

/// Floats, which are exact up to 9·10¹⁵ and cannot overflow.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Work {
    /// FLOPs, by precision.
    pub half: f64,
    pub single: f64,
    pub double: f64,
    pub extended: f64,
    /// The FLOPs of vector instructions.
    pub vector: f64,
    pub int_ops: f64,
    pub loaded: f64,
    pub stored: f64,
    /// It ran an instruction whose operations, or whose bytes, the instruction alone does not give.
    pub unknown_arithmetic: bool,
    pub unknown_traffic: bool,
    /// It has lanes that a mask may have switched off.
    pub masked: bool,
    pub partial: bool,
    /// `None` where it is not known: only some subnormal operands are caught.
    pub subnormals: Option<bool>,
    pub estimate: Option<Estimate>,
    /// `None` for code that was not traced. Read it with [`Self::misses`].
    pub misses: Option<Box<Misses>>,
    pub sampled: Sampled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// Of retired instructions.
    pub samples: f64,
    /// The FLOPs if each loop always took its poorest path, or its richest.
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trips {
    pub iterations: f64,
    pub entries: Option<f64>,
}

impl From<InstructionWork> for Work {
    fn from(instruction: InstructionWork) -> Self {
        let traffic = instruction.traffic.unwrap_or_default();
        let mut work = Self {
            loaded: traffic.loaded.into(),
            stored: traffic.stored.into(),
            unknown_arithmetic: instruction.arithmetic.is_none(),
            unknown_traffic: instruction.traffic.is_none(),
            ..Self::default()
        };
        match instruction.arithmetic {
            Some(Arithmetic::Float { flops, precision, vector }) => {
                *match precision {
                    Precision::Half => &mut work.half,
                    Precision::Single => &mut work.single,
                    Precision::Double => &mut work.double,
                    Precision::Extended => &mut work.extended,
                } = flops.into();
                work.vector = if vector { flops.into() } else { 0.0 };
            }
            Some(Arithmetic::IntegerVector(operations)) => work.int_ops = operations.into(),
            Some(Arithmetic::None) | None => {}
        }
        work.masked = instruction.masked && work.all_flops() + work.int_ops + work.loaded + work.stored > 0.0;
        work
    }
}

impl Work {
    pub fn add(&mut self, other: &Self, times: f64) {
        self.half += times * other.half;
        self.single += times * other.single;
        self.double += times * other.double;
        self.extended += times * other.extended;
        self.vector += times * other.vector;
        self.int_ops += times * other.int_ops;
        self.loaded += times * other.loaded;
        self.stored += times * other.stored;
        self.unknown_arithmetic |= other.unknown_arithmetic;
        self.unknown_traffic |= other.unknown_traffic;
        self.masked |= other.masked;
        self.partial |= other.partial;
        // A run that can rule subnormals out does so for all its code, so no sum has `None` beside `Some(false)`.
        self.subnormals = self.subnormals.max(other.subnormals);
        self.sampled.add(other.sampled, times);
        if let Some(other) = &other.misses {
            self.misses.get_or_insert_default().add(other, times);
        }
        if let Some(other) = other.estimate {
            let sum = self.estimate.get_or_insert_default();
            (sum.samples, sum.low, sum.high) =
                (sum.samples + other.samples, sum.low + other.low, sum.high + other.high);
        }
    }

    /// No code does a part of an operation.
    pub(super) fn round(&mut self) {
        let Self { half, single, double, extended, vector, int_ops, loaded, stored, .. } = self;
        for amount in [half, single, double, extended, vector, int_ops, loaded, stored] {
            *amount = amount.round();
        }
    }

    pub(super) fn all_flops(&self) -> f64 {
        self.half + self.single + self.double + self.extended
    }

    fn has_basis(&self) -> bool {
        self.estimate.is_none_or(|estimate| estimate.samples >= FEWEST_SAMPLES)
    }

    /// Itself, if its operations are known.
    pub fn arithmetic(&self) -> Option<&Self> {
        Some(self).filter(|_| self.has_basis() && !self.unknown_arithmetic)
    }

    /// Itself, if its bytes are known.
    pub fn traffic(&self) -> Option<&Self> {
        Some(self).filter(|_| self.has_basis() && !self.unknown_traffic)
    }

    /// `None` unless nearly all of it was traced.
    pub fn misses(&self) -> Option<&Misses> {
        self.misses.as_deref().filter(|misses| misses.is_known())
    }

    pub fn flops(&self) -> Option<f64> {
        self.arithmetic().map(Self::all_flops)
    }

    /// `None` also for an estimate, and for a count that may be partial.
    pub fn exact_flops(&self) -> Option<f64> {
        self.flops().filter(|_| self.estimate.is_none() && !self.partial)
    }

    pub fn scalar_flops(&self) -> Option<f64> {
        Some((self.flops()? - self.vector).max(0.0))
    }

    /// FLOPs for each byte that is loaded or stored.
    pub fn intensity(&self) -> Option<f64> {
        ratio(self.flops()?, self.traffic()?.loaded + self.stored)
    }
}

impl Trips {
    /// `None` for no loops. Those that were not counted are left out.
    pub fn sum(all: impl Iterator<Item = Self>) -> Option<Self> {
        all.reduce(|a, b| Self {
            iterations: a.iterations + b.iterations,
            entries: a.entries.zip(b.entries).map(|(a, b)| a + b),
        })
    }

    pub fn mean(&self) -> Option<f64> {
        ratio(self.iterations, self.entries?)
    }
}

impl Metrics {
    pub fn gflops(&self) -> Option<f64> {
        self.gflops_over(self.active_s)
    }

    pub fn weighted_gflops(&self) -> Option<f64> {
        self.gflops_over(self.weighted_time_s)
    }

    pub fn iteration_s(&self) -> Option<f64> {
        ratio(self.timed(self.cpu_s)?, self.trips?.iterations)
    }

    fn gflops_over(&self, seconds: f64) -> Option<f64> {
        ratio(self.work.as_ref()?.flops()? * 1e-9, self.timed(seconds)?)
    }

    fn timed(&self, seconds: f64) -> Option<f64> {
        (self.samples as f64 >= FEWEST_SAMPLES).then_some(seconds)
    }
}

impl Profile<'_> {
    /// The work of the code that was counted or estimated.
    pub fn work(&self) -> Option<&Work> {
        self.total.as_ref().ok().map(|total| &total.work)
    }

    /// Its FLOPs over the run's wall time.
    pub fn gflops(&self) -> Option<f64> {
        ratio(self.work()?.flops()? * 1e-9, self.wall_s)
    }
}

fn ratio(amount: f64, per: f64) -> Option<f64> {
    (per > 0.0).then(|| amount / per)
}
