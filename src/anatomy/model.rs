//! What is known of one machine loop, as the reports read it. Nested loops are never included.

use serde::{Serialize, Serializer};

use super::{Account, Observed};

/// Digits past these are noise.
fn short<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((value * 1e3).round() / 1e3)
}

fn short_if_any<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(|value| (value * 1e3).round() / 1e3).serialize(serializer)
}

#[derive(Clone, Debug)]
pub struct LoopAnalysis {
    pub anatomy: Anatomy,
    /// `None` without `llvm-mca` or a model of the CPU, for a loop with calls or loops on its usual path, and for
    /// one that was measured to be faster.
    pub bound: Option<Bound>,
    /// `None` without counts.
    pub pace: Option<Pace>,
    /// `None` without counts, or with too few samples.
    pub account: Option<Account>,
    /// `None` without a trace.
    pub observed: Option<Observed>,
}

/// What the instructions say. In a run, each block is weighted by how often it ran.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Anatomy {
    pub role: Role,
    /// Copies of the source loop's body, each of `lanes` iterations. `None` if no stream shows it.
    pub unroll: Option<u32>,
    /// The source loop's iterations that one instruction does: 1 in a scalar loop. `None` for SVE of unknown length.
    pub lanes: Option<u32>,
    /// Of its widest operation on several lanes. `None` without one, and for SVE of unknown length.
    pub vector_bits: Option<u32>,
    /// The mean width of its data instructions, of the widest register's.
    pub vector_length_pct: Option<f64>,
    /// The share of its floating-point additions and multiplications that are fused.
    pub fma_pct: Option<f64>,
    pub array_efficiency_pct: Option<f64>,
    /// The ways through one iteration.
    pub paths: u64,
    pub mix: Mix,
    pub streams: Vec<Stream>,
    /// Longest first, without those of counters and pointers that only step.
    pub chains: Vec<Chain>,
}

/// Among the machine loops that a compiler made of one source loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Main,
    Peel,
    Remainder,
    /// It runs in place of the main loop, as when arrays overlap.
    Fallback,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Main => "main",
            Self::Peel => "peel",
            Self::Remainder => "remainder",
            Self::Fallback => "fallback",
        }
    }
}

/// Instructions in an iteration. One that loads and computes counts as both.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Mix {
    pub instructions: f64,
    pub loads: f64,
    pub stores: f64,
    /// The loads and stores, of those, at fixed places in the stack frame.
    pub spill_loads: f64,
    pub spill_stores: f64,
    pub float_adds: f64,
    pub float_multiplies: f64,
    pub fmas: f64,
    /// With square roots, and those of integers.
    pub divisions: f64,
    pub conversions: f64,
    pub shuffles: f64,
    /// Integer arithmetic, logic and comparisons in vector registers.
    pub other_vector: f64,
    pub scalar_integer: f64,
    /// A part of those.
    pub integer_multiplies: f64,
    pub branches: f64,
    pub calls: f64,
}

impl Mix {
    pub fn spills(&self) -> f64 {
        self.spill_loads + self.spill_stores
    }
}

/// The accesses that move through one array together.
#[derive(Clone, Debug, Serialize)]
pub struct Stream {
    pub stride: Stride,
    /// How far it moves in an iteration of the machine loop, where that is a constant.
    pub step_bytes: Option<i64>,
    /// The bytes that it touches in an iteration.
    pub used_bytes: u32,
    pub loads: bool,
    pub stores: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stride {
    Zero,
    Unit,
    Constant,
    Unknown,
    Indirect,
}

/// Instructions of which each waits for the last, from one iteration to the next.
#[derive(Clone, Debug, Serialize)]
pub struct Chain {
    pub kind: ChainKind,
    /// In an iteration, at typical latencies.
    pub cycles: f64,
    pub through_memory: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChainKind {
    /// A sum, product or extreme whose partial results nothing else uses.
    Reduction,
    Recurrence,
    /// Each load gives the next one's address.
    PointerChase,
}

/// What the core allows on the usual path, with all data in the first cache.
#[derive(Clone, Debug, Serialize)]
pub struct Bound {
    /// LLVM's name of the model.
    pub cpu: String,
    /// The model is that of another CPU, since LLVM has none of this one.
    pub stand_in: bool,
    pub cycles: f64,
    /// "dependency chain", "dispatch", or LLVM's name of an execution unit.
    pub limit: String,
    pub what_if: WhatIf,
}

impl Bound {
    pub const CHAIN: &str = "dependency chain";

    pub fn is_a_chain(&self) -> bool {
        self.limit == Self::CHAIN
    }
}

/// Speed-ups, of at least 1. Where memory is known to limit the loop, they stop at its roof.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct WhatIf {
    #[serde(serialize_with = "short")]
    pub no_scalar_integer: f64,
    #[serde(serialize_with = "short")]
    pub float_vectorized: f64,
    #[serde(serialize_with = "short")]
    pub fully_vectorized: f64,
    /// `None` for a loop without floating-point arithmetic.
    #[serde(serialize_with = "short_if_any")]
    pub float_only: Option<f64>,
}

/// The measured speed, against what the core and the memory allow.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Pace {
    /// Of one thread.
    #[serde(serialize_with = "short")]
    pub iteration_ns: f64,
    /// At the clock that was measured with the peaks.
    #[serde(serialize_with = "short_if_any")]
    pub cycles: Option<f64>,
    /// What its streams move at least, over all threads.
    #[serde(serialize_with = "short")]
    pub stream_gb_s: f64,
    /// `None` if neither explains its time.
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Core,
    /// The bandwidth of memory, or of a cache beyond the first.
    Memory,
}
