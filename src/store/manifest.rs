//! What is known before the program starts. Stored as JSON, so that a person can see what a folder holds.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::selection::WHOLE;
use crate::machine::Machine;

pub const FORMAT: u32 = 1;

/// A sample costs the program a few microseconds, and ticks are stored to the microsecond.
pub const MOST_RATE_HZ: u32 = 20_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The release that wrote it.
    pub loopscope: String,
    pub name: String,
    #[serde(deserialize_with = "crate::secrets::stored::command")]
    pub command: Vec<String>,
    pub directory: String,
    pub settings: Settings,
}

/// The options of `run` that later reports must follow too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub no_source: bool,
    /// Patterns of function names.
    pub waiting: Vec<String>,
    /// A category's name, and a pattern of module names.
    pub categories: Vec<(String, String)>,
    /// The stretch of the run that reports show, from its start. All of it is recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_s: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_s: Option<f64>,
    /// Of that stretch, they show only this marked region.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

impl Settings {
    pub(super) fn range_ns(&self) -> Range<u64> {
        let in_ns = |seconds: f64| (seconds * 1e9) as u64;
        let start = self.from_s.map_or(WHOLE.start, in_ns);
        start..self.to_s.map_or(WHOLE.end, in_ns).max(start)
    }
}

/// One node's recorder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub machine: Machine,
    #[serde(deserialize_with = "crate::secrets::stored::variables")]
    pub environment: BTreeMap<String, String>,
    pub sampler: String,
    pub rate_hz: u32,
    /// If not, time in the kernel is known only from the samples that fail to come.
    pub kernel_sampled: bool,
    /// The zero of this host's event times, since 1970.
    pub started_ns: u64,
    /// The events that were sampled beside CPU time, each with its period.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub events: BTreeMap<String, u64>,
    /// Only in older runs, in place of `events`.
    #[serde(default, rename = "instruction_period", skip_serializing_if = "Option::is_none")]
    pub old_instruction_period: Option<u64>,
    /// Why call stacks were not sampled, if they were not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_stacks: Option<String>,
    /// What must be added to this host's calendar clock to get the one that the job goes by.
    #[serde(default)]
    pub clock_offset_ns: i64,
    /// How far that may be off. `None` if it was not measured.
    #[serde(default)]
    pub clock_error_ns: Option<u64>,
    /// For a rank that recorded itself, and no other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// For a node's recorder, the rank that started it. Its sampling periods depend on that.
    #[serde(default)]
    pub first_rank: u32,
    /// Whether it looked for waits and for lines of Python.
    #[serde(default)]
    pub looks: bool,
}

impl Host {
    /// From the offset and its error, if they were measured.
    pub fn set_clock(&mut self, measured: Option<(i64, u64)>) {
        (self.clock_offset_ns, self.clock_error_ns) =
            measured.map_or((0, None), |(offset, error)| (offset, Some(error)));
    }

    pub(super) fn aligned_start_ns(&self) -> u64 {
        self.started_ns.saturating_add_signed(self.clock_offset_ns)
    }
}
