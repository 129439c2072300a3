//! A profile, as the reports read it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::merging::Samples;
use super::warnings::Warning;
use super::{
    Calls, Category, Caveat, Globals, LoopShape, Metrics, Nesting, NoEstimate, PythonRow, Structure, Timeline, Total,
    Traced, Wait, WallClock, Worker,
};
use crate::binary::SourceLine;
use crate::machine::Peaks;
use crate::store::{ModuleRecord, Run, ThreadRecord};

pub struct Profile<'run> {
    pub run: &'run Run,
    pub wall_s: f64,
    /// The CPU time of the busiest chain of threads.
    pub profiled_s: f64,
    pub cpu_s: f64,
    pub idle_s: f64,
    /// In the order of their start.
    pub threads: Vec<Thread<'run>>,
    pub workers: Vec<Worker>,
    /// Percentages of CPU time, largest first.
    pub categories: Vec<(Category, f64)>,
    /// Hottest first.
    pub functions: Vec<Function<'run>>,
    pub calls: Calls<'run>,
    /// The costliest first. `None` for a run that did not look for them.
    pub waits: Option<Vec<Wait>>,
    pub python: Vec<PythonRow<'run>>,
    pub regions: Vec<super::Region>,
    pub wall_clock: WallClock,
    pub globals: Globals,
    pub timeline: Timeline,
    /// An error if the run has neither counts nor an estimate.
    pub total: Result<Total, NoEstimate>,
    pub peaks: Option<Peaks>,
    pub warnings: Vec<Warning>,
    pub(super) samples: Samples,
}

pub struct Thread<'run> {
    pub record: &'run ThreadRecord,
    pub time_s: f64,
    /// Parts of `time_s`.
    pub kernel_s: f64,
    pub waiting_s: f64,
    pub runtime_s: f64,
    pub unsampled_s: f64,
    /// Its wall time, were each instant shared among all threads on a CPU, waiting or not.
    pub share_s: f64,
    /// The part of `share_s` that goes with `unsampled_s`.
    pub unsampled_wall_s: f64,
    pub preempted_s: f64,
    pub blocked_s: f64,
    pub switches: u64,
    /// The same for the threads of one host.
    pub node: u32,
    /// Sorted.
    pub cpus: Vec<u32>,
    /// Whether it ran an OpenMP region or runtime.
    pub in_team: bool,
    /// The same for threads that ran one after another: the index of one of them.
    pub chain: u32,
    /// The CPU time of them all.
    pub chain_s: f64,
    /// Whether its chain is a worker.
    pub worker: bool,
}

/// Pairs of an index into [`Profile::threads`] and CPU time, sorted by thread.
pub type ThreadTimes = Vec<(u32, f64)>;

pub struct Function<'run> {
    pub name: String,
    pub short_name: String,
    /// The name in the source, without the marks of a clone or an OpenMP region. Empty without a symbol.
    pub base_name: String,
    /// `None` for time that is in no module.
    pub module: Option<&'run ModuleRecord>,
    /// Its index among the recording's modules.
    pub module_id: Option<u32>,
    /// `None` for a row without code, as `[kernel]`.
    pub structure: Option<Structure<'run>>,
    /// Percentages of its own time, largest first.
    pub categories: Vec<(Category, f64)>,
    /// Whether most of its time is waiting for other threads.
    pub waiting: bool,
    /// In the executable or a library that is neither a runtime nor the system's.
    pub user_code: bool,
    /// Only in a run with counts.
    pub caveat: Option<Caveat>,
    pub metrics: Metrics,
    pub thread_times: ThreadTimes,
    /// In the order of its graph's loops: parents before children.
    pub loops: Vec<Loop>,
    /// CPU time by index into its graph's instructions, corrected for the timer's lateness.
    pub instruction_times: BTreeMap<usize, f64>,
    /// `None` unless the counting run traced it.
    pub traced: Option<Traced<'run>>,
    /// The instructions that often have a subnormal operand.
    pub subnormals: Vec<usize>,
}

pub struct Loop {
    /// Unique in the run.
    pub id: usize,
    pub shape: LoopShape,
    pub metrics: Metrics,
    pub thread_times: ThreadTimes,
}

impl Profile<'_> {
    pub fn is_complete(&self) -> bool {
        self.run.recording.ending.is_some()
    }

    /// Samples for each second of CPU time. Sampling by ptrace reaches only what the program can afford.
    pub fn rate_hz(&self) -> f64 {
        let (recording, asked_hz) = (&self.run.recording, f64::from(self.run.recording.host.rate_hz));
        let reached_hz =
            if recording.host.sampler == "ptrace" { recording.samples as f64 / self.cpu_s } else { asked_hz };
        reached_hz.min(asked_hz).max(1.0)
    }

    /// Pairs of indices, of a function and of one of its loops, by the wall time of the loop less its nested loops.
    /// A runtime's spin loops are left out: they are nobody's to tune, and their functions show the waiting.
    pub fn hot_loops(&self) -> Vec<(usize, usize)> {
        let own_s =
            |&(function, index): &(usize, usize)| self.functions[function].loops[index].metrics.exclusive_wall_s;
        let all =
            self.functions.iter().enumerate().flat_map(|(f, function)| (0..function.loops.len()).map(move |l| (f, l)));
        let is_tunable = |function: &Function| function.user_code || !function.waiting;
        let mut hot: Vec<(usize, usize)> =
            all.filter(|key| own_s(key) > 0.0 && is_tunable(&self.functions[key.0])).collect();
        hot.sort_by_cached_key(|row| Reverse(OrderedFloat(own_s(row))));
        hot
    }
}

impl<'run> Function<'run> {
    pub fn module_name(&self) -> Option<String> {
        self.module.map(ModuleRecord::name)
    }

    /// That of most of its time.
    pub fn category(&self) -> &Category {
        self.categories.first().map_or(&Category::Others, |(category, _)| category)
    }

    pub fn nesting(&self) -> Nesting {
        Nesting::of(self.loops.iter().map(|found| &found.shape))
    }

    pub fn declaration(&self) -> Option<SourceLine> {
        self.structure.as_ref()?.code.declaration()
    }

    pub fn compilation_options(&self) -> Option<&'run str> {
        self.structure.as_ref()?.code.compilation_options()
    }
}
