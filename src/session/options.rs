//! How to sample a run, and how to analyse it.
//!
//! The ranks of an MPI job get these through `ranks/job.json`, which stays in the stored run: keep the fields' names.

use std::path::PathBuf;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::progress::Progress;
use crate::binary::{DebugSearch, Debuginfod};
use crate::capture::SourceMap;
use crate::process::{Launch, Program};
use crate::record::{Method, Request};
use crate::store::Settings;

pub const DEFAULT_RATE_HZ: u32 = 1000;

/// By default, on all CPUs together: one thread unwinds them all.
const STACKS_PER_SECOND: u32 = 3200;

/// By default, of a node's ranks together. Recording one takes a microsecond, and on a full node some rank waits for that.
const SAMPLES_PER_SECOND: u32 = 48_000;

#[derive(Default)]
pub struct RunOptions {
    /// In reports. `None` for the program's.
    pub name: Option<String>,
    pub destination: Destination,
    pub sampling: Sampling,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sampling {
    /// Samples for each second of a thread's CPU time. `None` for the usual rate, or less for a node full of ranks.
    pub rate: Option<u32>,
    /// Call stacks for each such second. `None` for a tenth of `rate`, or less on a large machine.
    pub stack_rate: Option<u32>,
    /// Whether a counting run follows the timed one.
    pub count: bool,
    /// Whether that run also traces the hot code.
    #[serde(default)]
    pub explain: bool,
    /// Whether to leave the hardware counter of instructions alone.
    pub no_estimate: bool,
    /// `None` for perf events where the machine allows them, and else ptrace.
    pub sampler: Option<Sampler>,
    /// Whether loops get the ids that `loops` gives them, which takes reading all of each hot file.
    #[serde(default)]
    pub ids_by_file: bool,
    pub analysis: Analysis,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Sampler {
    Perf,
    Ptrace,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Analysis {
    pub source_map: Vec<SourceMap>,
    /// Whether to leave the text of the sources out.
    pub no_source: bool,
    pub debug_files: DebugFiles,
    /// Functions to count as waiting. Ranks get them from the run's manifest.
    #[serde(skip)]
    pub waiting: Vec<Regex>,
    /// A category's name, and a pattern of module names.
    pub category: Vec<(String, String)>,
    /// The time range to show, in seconds from the run's start.
    pub from: Option<f64>,
    pub to: Option<f64>,
    /// The marked region to show.
    #[serde(default)]
    pub region: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DebugFiles {
    /// Folders to search, beside the usual ones.
    pub debug_dir: Vec<PathBuf>,
}

impl RunOptions {
    /// A job goes by its first program, not by its launcher.
    pub fn name_for(&self, program: &Program) -> String {
        let first = || Launch::of(program).and_then(|launch| Some(launch.program_of(launch.parts().ok()?.first()?)));
        self.name.clone().unwrap_or_else(|| first().as_ref().unwrap_or(program).name())
    }
}

impl Sampling {
    pub fn rate_hz(&self) -> u32 {
        self.rate.unwrap_or(DEFAULT_RATE_HZ)
    }

    /// For a job of so many ranks, on a node with so many CPUs.
    pub(super) fn for_ranks(&self, ranks: u32, cpus: usize) -> Self {
        let busy_cpus = ranks.min(cpus as u32).max(1);
        let rate = self.rate.unwrap_or(DEFAULT_RATE_HZ.min(SAMPLES_PER_SECOND.div_ceil(busy_cpus)));
        Self { rate: Some(rate), ..self.clone() }
    }

    pub(super) fn request(&self, progress: Progress) -> Request {
        let method = self.sampler.map(|sampler| match sampler {
            Sampler::Perf => Method::Perf,
            Sampler::Ptrace => Method::Ptrace,
        });
        let affordable_hz = STACKS_PER_SECOND.div_ceil(crate::machine::usable_cpus().len().max(1) as u32);
        let default_hz = self.rate_hz().div_ceil(10).min(affordable_hz);
        let stack_rate_hz = self.stack_rate.unwrap_or(default_hz);
        let request = Request {
            method,
            rate_hz: self.rate_hz(),
            stack_rate_hz,
            instructions: !self.no_estimate,
            misses: self.explain && !self.no_estimate,
        }
        .affordable();
        static TOLD: std::sync::Once = std::sync::Once::new();
        if request.rate_hz < self.rate_hz() {
            let note = format!(
                "sampling at {} Hz, because at {} Hz the samples would take over a tenth of the program's \
                 time on this machine",
                request.rate_hz,
                self.rate_hz()
            );
            TOLD.call_once(|| progress.note(&note));
        }
        request
    }
}

impl DebugFiles {
    pub fn search(&self) -> DebugSearch {
        DebugSearch { directories: self.debug_dir.clone(), debuginfod: Some(Debuginfod::from_environment()) }
    }
}

impl Analysis {
    /// Before a program runs for nothing.
    pub fn check(&self) -> anyhow::Result<()> {
        let is_empty = self.to.is_some_and(|to| to <= self.from.unwrap_or(0.0));
        anyhow::ensure!(!is_empty, "the time range holds nothing: --to must be later than --from");
        Ok(())
    }

    pub(super) fn selects_a_part(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.region.is_some()
    }

    /// These options, on top of those that a run was stored with.
    pub fn settings(&self, stored: &Settings) -> Settings {
        Settings {
            no_source: self.no_source || stored.no_source,
            waiting: self.waiting.iter().map(Regex::to_string).chain(stored.waiting.clone()).collect(),
            categories: [self.category.as_slice(), &stored.categories].concat(),
            from_s: self.from.or(stored.from_s),
            to_s: self.to.or(stored.to_s),
            region: self.region.clone().or_else(|| stored.region.clone()),
        }
    }
}

pub fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let plain = text.trim().parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    let with_unit = || humantime::parse_duration(text).ok().map(|time| time.as_secs_f64());
    plain.or_else(with_unit).ok_or("expected seconds, as in 2.5, or a time with its unit, as in 500ms or 2m")
}
