//! What is known before the program starts. Stored as JSON, so that a person can see what a folder holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
}

/// One node's recorder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub machine: Machine,
    pub environment: BTreeMap<String, String>,
    pub sampler: String,
    pub rate_hz: u32,
    /// If not, time in the kernel is known only from the samples that fail to come.
    pub kernel_sampled: bool,
    /// The zero of this host's event times, since 1970.
    pub started_ns: u64,
    /// The retired instructions between two samples of them, where they were sampled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instruction_period: Option<u64>,
}
