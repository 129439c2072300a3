//! Every column of every format: its name, its meaning and where its value comes from.

use serde::Serialize;

use super::findings::SCENARIOS;
use super::labels::figure;
use super::mark::Mark;
use crate::advise::Advice;
use crate::anatomy::{Anatomy, LoopAnalysis, Observed};
use crate::profile::{Function, Loop, LoopShape, Metrics, Work};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Seconds,
    Percent,
    Count,
    Ratio,
    Number,
    /// A count that may run into billions.
    Amount,
    /// Seconds, of which there may be a billionth.
    Instant,
    /// 0 or 1.
    Flag,
}

/// What a column's figure is a part of. The page draws it as a bar that is full there.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum Whole {
    WallTime,
    CpuTime,
    /// The figure is a percentage of the run already.
    Hundred,
}

/// A function or a loop.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub metrics: &'a Metrics,
    pub shape: Option<&'a LoopShape>,
    /// Only a hot loop has one.
    pub analysis: Option<&'a LoopAnalysis>,
}

impl<'a> Row<'a> {
    pub fn of_loop(found: &'a Loop, advice: &'a Advice) -> Self {
        Self { analysis: advice.analysis(found), ..found.into() }
    }

    fn anatomy(self) -> Option<&'a Anatomy> {
        Some(&self.analysis?.anatomy)
    }

    fn observed(self) -> Option<&'a Observed> {
        self.analysis?.observed.as_ref()
    }

    fn what_if(self, scenario: usize) -> Option<f64> {
        (SCENARIOS[scenario].of_loop)(&self.analysis?.bound.as_ref()?.what_if)
    }

    pub fn mark(self) -> Mark {
        self.work().map_or(Mark::Exact, Mark::from)
    }

    fn work(self) -> Option<&'a Work> {
        self.metrics.work.as_deref()
    }

    fn arithmetic(self) -> Option<&'a Work> {
        self.work()?.arithmetic()
    }
}

impl<'a> From<&'a Metrics> for Row<'a> {
    fn from(metrics: &'a Metrics) -> Self {
        Self { metrics, shape: None, analysis: None }
    }
}

impl<'a> From<&'a Function<'_>> for Row<'a> {
    fn from(function: &'a Function) -> Self {
        Self::from(&function.metrics)
    }
}

impl<'a> From<&'a Loop> for Row<'a> {
    fn from(found: &'a Loop) -> Self {
        Self { metrics: &found.metrics, shape: Some(&found.shape), analysis: None }
    }
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Column {
    /// Its name in JSON and CSV, and for `--columns`.
    pub key: &'static str,
    pub label: &'static str,
    pub definition: &'static str,
    pub unit: Unit,
    /// Its heading in MAQAO ONE View.
    pub oneview: Option<&'static str>,
    /// Null for a figure that is no part of the run, as a deviation or a share of instructions.
    pub part_of: Option<Whole>,
    /// Whether every format shows it by default.
    pub by_default: bool,
    /// Whether the page's tree shows it by default too.
    pub in_tree: bool,
    /// Whether a function's or loop's page shows it at the top too, where it is known.
    pub in_headline: bool,
    /// Its position among the further columns of the page's hottest loops.
    pub in_hot_loops: Option<u8>,
    /// For a flag: the word beside the name of code for which it is set.
    pub tag: Option<&'static str>,
    /// Whether it rests on counts or an estimate, and so carries its row's mark.
    pub of_work: bool,
    /// Whether it is always marked as an estimate.
    pub estimate: bool,
    /// Whether it is marked as an estimate in a row that has misses from a trace.
    pub of_trace: bool,
    /// Whether it says nothing of a run with one worker.
    #[serde(skip)]
    pub needs_threads: bool,
    #[serde(skip)]
    pub loops_only: bool,
    /// The JSON has it in a loop's `analysis`, and a comparison does without it.
    #[serde(skip)]
    pub of_analysis: bool,
    #[serde(skip)]
    pub value: fn(Row) -> Option<f64>,
}

impl Column {
    const fn new(key: &'static str, label: &'static str, unit: Unit, value: fn(Row) -> Option<f64>) -> Self {
        Self {
            key,
            label,
            definition: "",
            unit,
            oneview: None,
            part_of: None,
            by_default: false,
            in_tree: false,
            in_headline: false,
            in_hot_loops: None,
            tag: None,
            needs_threads: false,
            of_work: false,
            estimate: false,
            of_trace: false,
            loops_only: false,
            of_analysis: false,
            value,
        }
    }

    const fn of_work(key: &'static str, label: &'static str, unit: Unit, value: fn(Row) -> Option<f64>) -> Self {
        Self { of_work: true, ..Self::new(key, label, unit, value) }
    }

    const fn of_analysis(key: &'static str, label: &'static str, unit: Unit, value: fn(Row) -> Option<f64>) -> Self {
        Self { of_analysis: true, ..Self::new(key, label, unit, value).loops_only() }
    }

    const fn what_if(scenario: usize, value: fn(Row) -> Option<f64>) -> Self {
        let scenario = &SCENARIOS[scenario];
        Self::of_analysis(scenario.key, scenario.label, Unit::Ratio, value).means(scenario.definition).estimate()
    }

    const fn estimate(self) -> Self {
        Self { estimate: true, ..self }
    }

    const fn of_trace(self) -> Self {
        Self { of_trace: true, ..self }
    }

    const fn means(self, definition: &'static str) -> Self {
        Self { definition, ..self }
    }

    const fn oneview(self, heading: &'static str) -> Self {
        Self { oneview: Some(heading), ..self }
    }

    const fn part_of(self, whole: Whole) -> Self {
        Self { part_of: Some(whole), ..self }
    }

    const fn by_default(self) -> Self {
        Self { by_default: true, ..self }
    }

    const fn in_tree(self) -> Self {
        Self { in_tree: true, ..self }
    }

    const fn in_headline(self) -> Self {
        Self { in_headline: true, ..self }
    }

    const fn in_hot_loops(self, position: u8) -> Self {
        Self { in_hot_loops: Some(position), ..self }
    }

    const fn tag(self, word: &'static str) -> Self {
        Self { tag: Some(word), ..self }
    }

    const fn needs_threads(self) -> Self {
        Self { needs_threads: true, ..self }
    }

    const fn loops_only(self) -> Self {
        Self { loops_only: true, ..self }
    }

    pub fn text(&self, row: Row) -> String {
        let value = (self.value)(row);
        let mark = match value {
            Some(_) if self.estimate => Mark::Estimate,
            Some(_) if self.of_trace && row.work().and_then(Work::misses).is_some() => Mark::Estimate,
            Some(_) if self.of_work => row.mark(),
            _ => Mark::Exact,
        };
        format!("{mark}{}", figure(value, self.unit))
    }

    pub fn find(key: &str) -> Option<&'static Self> {
        COLUMNS.iter().find(|column| column.key == key)
    }
}

pub fn flag(is_set: bool) -> Option<f64> {
    Some(is_set.into())
}

/// The CSV has them in this order, so a new one goes last.
pub static COLUMNS: &[Column] = &[
    Column::new("wall_s", "Wall time", Unit::Seconds, |row| Some(row.metrics.wall_s)).by_default().part_of(Whole::WallTime).means(
        "The wall time that this code is responsible for. Each instant is shared equally among the threads that do \
         useful work in it; waiting gets an instant only when no thread works. Estimated from samples.",
    ),
    Column::new("exclusive_wall_s", "Own wall time", Unit::Seconds, |row| Some(row.metrics.exclusive_wall_s))
        .by_default()
        .part_of(Whole::WallTime)
        .means("Wall time less that of the loops inside it."),
    Column::new("active_s", "Active time", Unit::Seconds, |row| Some(row.metrics.active_s))
        .part_of(Whole::WallTime)
        .means("The wall time during which any thread was in this code. Estimated from samples."),
    Column::new("cpu_s", "CPU time", Unit::Seconds, |row| Some(row.metrics.cpu_s))
        .part_of(Whole::CpuTime)
        .means("The CPU time of all threads in this code, with its nested loops but not the functions that it calls."),
    Column::new("coverage_pct", "Coverage", Unit::Percent, |row| Some(row.metrics.coverage_pct))
        .by_default()
        .oneview("Coverage")
        .part_of(Whole::Hundred)
        .means("Its share of all threads' CPU time. Serial code looks small here: see its wall time."),
    Column::new("exclusive_coverage_pct", "Own coverage", Unit::Percent, |row| Some(row.metrics.exclusive_coverage_pct))
        .oneview("Coverage Excluding Loops")
        .part_of(Whole::Hundred)
        .means("Coverage less that of the loops inside it."),
    Column::new("max_thread_pct", "Max thread share", Unit::Percent, |row| Some(row.metrics.max_thread_pct))
        .oneview("Max Thread Time / Walltime")
        .part_of(Whole::Hundred)
        .means("The longest CPU time of any one thread in it, as a share of the run's wall time."),
    Column::new("max_time_s", "Max thread time", Unit::Seconds, |row| Some(row.metrics.max_time_s))
        .oneview("Max Inclusive Time Over Threads")
        .part_of(Whole::WallTime)
        .means("The longest CPU time of any one thread in it."),
    Column::new("max_exclusive_time_s", "Max own time", Unit::Seconds, |row| Some(row.metrics.max_exclusive_time_s))
        .oneview("Max Exclusive Time Over Threads")
        .part_of(Whole::WallTime)
        .means("The longest CPU time of any one thread in it, outside the loops inside it."),
    Column::new("weighted_time_s", "Weighted time", Unit::Seconds, |row| Some(row.metrics.weighted_time_s))
        .oneview("Inclusive Time w.r.t. Wall Time")
        .part_of(Whole::WallTime)
        .means("Its coverage times the CPU time of the busiest thread."),
    Column::new("weighted_exclusive_time_s", "Weighted own time", Unit::Seconds, |row| {
        Some(row.metrics.weighted_exclusive_time_s)
    })
    .oneview("Exclusive Time w.r.t. Wall Time")
    .part_of(Whole::WallTime)
    .means("Its own coverage times the CPU time of the busiest thread."),
    Column::new("threads", "Threads", Unit::Count, |row| Some(row.metrics.threads as f64))
        .by_default()
        .oneview("Nb Threads")
        .in_hot_loops(1)
        .needs_threads()
        .means("The threads with a sample in it or in a loop inside it."),
    Column::new("deviation_coverage", "Coverage deviation", Unit::Number, |row| Some(row.metrics.deviation_coverage))
        .oneview("Deviation (coverage)")
        .means("The standard deviation, over the threads that ran it, of its share of each one's CPU time, in points."),
    Column::new("deviation_time_s", "Time deviation", Unit::Seconds, |row| Some(row.metrics.deviation_time_s))
        .oneview("Deviation (walltime)")
        .means("The standard deviation of its CPU time, over the threads that ran it."),
    Column::new("imbalance", "Imbalance", Unit::Ratio, |row| row.metrics.imbalance).by_default().in_hot_loops(2).needs_threads().means(
        "The longest time of a worker thread in it, over the mean of all the run's workers. 1 is perfect balance, and \
         serial code gets the number of workers.",
    ),
    Column::new("samples", "Samples", Unit::Count, |row| Some(row.metrics.samples as f64))
        .means("The samples behind its figures. With n of them, its time is uncertain by about 1 / √n of itself."),
    Column::new("vectorized_pct", "Vectorised", Unit::Percent, |row| row.shape?.vectorized_pct).by_default().loops_only().in_hot_loops(3).means(
        "The share of the loop's data instructions (arithmetic, loads and stores, but not loop control or addressing) \
         that work on several lanes. Each instruction counts once, however often it runs.",
    ),
    Column::of_work("flops", "FLOPs", Unit::Amount, |row| row.work()?.flops()).means(
        "Adds, subtracts, multiplies, divides and square roots, one for each lane, over all threads. A fused \
         multiply-add is two.",
    ),
    Column::of_work("int_ops", "Integer vector operations", Unit::Amount, |row| Some(row.arithmetic()?.int_ops))
        .means("Multiplies and adds on integer vectors, one for each lane, over all threads."),
    Column::of_work("gflops", "GFLOP/s", Unit::Number, |row| row.metrics.gflops())
        .by_default()
        .in_hot_loops(0)
        .means("FLOPs over active time: the rate that was really reached. Not given below 10 samples."),
    Column::of_work("weighted_gflops", "Weighted GFLOP/s", Unit::Number, |row| row.metrics.weighted_gflops())
        .oneview("GFLOPS")
        .means("FLOPs over weighted time. Serial code looks many times faster here than it is."),
    Column::of_work("iterations", "Iterations", Unit::Amount, |row| Some(row.metrics.trips?.iterations))
        .loops_only()
        .means("Executions of the machine loop's header. One of a vectorised loop does several of the source loop."),
    Column::of_work("entries", "Entries", Unit::Amount, |row| row.metrics.trips?.entries)
        .loops_only()
        .means("Iterations that came from outside the loop."),
    Column::of_work("trip_count", "Mean trip count", Unit::Number, |row| row.metrics.trips?.mean())
        .loops_only()
        .in_headline()
        .means("Iterations for each entry."),
    Column::of_work("iteration_s", "Time per iteration", Unit::Instant, |row| row.metrics.iteration_s())
        .loops_only()
        .in_headline()
        .means("CPU time over iterations, with its nested loops but not the functions that it calls."),
    Column::of_work("half_flops", "Half FLOPs", Unit::Amount, |row| Some(row.arithmetic()?.half))
        .means("FLOPs in half precision or bfloat16."),
    Column::of_work("single_flops", "Single FLOPs", Unit::Amount, |row| Some(row.arithmetic()?.single))
        .means("FLOPs in single precision."),
    Column::of_work("double_flops", "Double FLOPs", Unit::Amount, |row| Some(row.arithmetic()?.double))
        .means("FLOPs in double precision. Those of the x87 unit are in no precision's column."),
    Column::of_work("scalar_flops", "Scalar FLOPs", Unit::Amount, |row| row.work()?.scalar_flops())
        .means("The FLOPs of instructions that work on one lane."),
    Column::of_work("vector_flops", "Vector FLOPs", Unit::Amount, |row| Some(row.arithmetic()?.vector))
        .means("The FLOPs of instructions that work on several lanes."),
    Column::of_work("loaded_bytes", "Bytes loaded", Unit::Amount, |row| Some(row.work()?.traffic()?.loaded))
        .means("What its instructions read, from a cache or from memory, the stack included."),
    Column::of_work("stored_bytes", "Bytes stored", Unit::Amount, |row| Some(row.work()?.traffic()?.stored))
        .means("What its instructions write, the stack included."),
    Column::of_work("intensity", "FLOPs per byte", Unit::Number, |row| row.work()?.intensity())
        .in_headline()
        .means("Arithmetic intensity: FLOPs over the bytes loaded and stored."),
    Column::of_work("roof_pct", "Of its roof", Unit::Percent, |row| row.shape.and(row.metrics.roof_pct))
        .of_trace()
        .loops_only()
        .means("Its GFLOP/s, as a share of the lowest roof that it does not exceed, for the cores that it kept busy."),
    Column::of_work("flops_low", "FLOPs at least", Unit::Amount, |row| Some(row.arithmetic()?.estimate?.low))
        .means("For an estimate: the FLOPs if each loop always took the path with the fewest for its instructions."),
    Column::of_work("flops_high", "FLOPs at most", Unit::Amount, |row| Some(row.arithmetic()?.estimate?.high))
        .means("For an estimate: the FLOPs if each loop always took the path with the most for its instructions."),
    Column::new("estimated", "Estimated", Unit::Flag, |row| flag(row.work()?.estimate.is_some()))
        .means("Whether its operations and bytes come from samples of instructions. Such figures are marked with ~."),
    Column::new("partial", "Partial", Unit::Flag, |row| flag(row.work()?.partial))
        .means("Whether the counting run may have done other work than the timed run. Such figures are marked with ?."),
    Column::new("masked", "Masked lanes", Unit::Flag, |row| flag(row.work()?.masked))
        .tag("masked lanes count in full")
        .means("Whether it uses masks or predicates. Their lanes count at full width, even where they are off."),
    Column::new("subnormals", "Subnormals", Unit::Flag, |row| flag(row.work()?.subnormals?))
        .tag("subnormals")
        .means("Whether it was caught with a subnormal operand. It is no only if the whole run had none."),
    Column::new("rank_imbalance", "Rank imbalance", Unit::Ratio, |row| row.metrics.rank_imbalance)
        .means("The longest CPU time of any MPI rank in it, over the mean of all ranks, those that never came too."),
    Column::new("cpu_with_callees_s", "CPU with callees", Unit::Seconds, |row| Some(row.metrics.with_callees?.cpu_s))
        .part_of(Whole::CpuTime)
        .in_headline()
        .means("Its CPU time and that of all that it calls, with recursion counted once. Estimated from call stacks, \
         and not given below 10 of them. A stack that is cut counts only for the callers that it reaches."),
    Column::new("coverage_with_callees_pct", "Coverage with callees", Unit::Percent, |row| {
        Some(row.metrics.with_callees?.coverage_pct)
    })
    .part_of(Whole::Hundred)
    .in_tree()
    .means("Its CPU time with callees, as a share of all threads' CPU time. Estimated from call stacks."),
    Column::of_analysis("lanes", "Lanes", Unit::Count, |row| Some(row.anatomy()?.lanes?.into()))
        .means("The source loop's iterations that one instruction does: 1 in a scalar loop."),
    Column::of_analysis("unroll", "Unroll factor", Unit::Count, |row| Some(row.anatomy()?.unroll?.into()))
        .means("The copies of the source loop's body in one iteration, each with all its lanes."),
    Column::of_analysis("vector_length_pct", "Vector length use", Unit::Percent, |row| row.anatomy()?.vector_length_pct)
        .means("The mean width of its data instructions, as a share of the CPU's widest register."),
    Column::of_analysis("fma_pct", "FMA use", Unit::Percent, |row| row.anatomy()?.fma_pct)
        .means("The share of its floating-point additions and multiplications that are fused."),
    Column::of_analysis("array_efficiency_pct", "Array access efficiency", Unit::Percent, |row| {
        row.anatomy()?.array_efficiency_pct
    })
    .means("The mean over its streams of 100 (stride 0 or 1), 75 (another constant), 50 (unknown) and 0 (indirect)."),
    Column::of_analysis("spills", "Spills", Unit::Number, |row| Some(row.anatomy()?.mix.spills()))
        .means("The loads and stores at fixed places in the stack frame, in an iteration."),
    Column::of_analysis("paths", "Paths", Unit::Amount, |row| Some(row.anatomy()?.paths as f64))
        .means("The ways through one iteration."),
    Column::of_analysis("bound_cycles", "Cycles at best", Unit::Number, |row| Some(row.analysis?.bound.as_ref()?.cycles))
        .estimate()
        .means("Estimated by llvm-mca for an iteration on its usual path, with all data in the first cache."),
    Column::of_analysis("iteration_cycles", "Cycles taken", Unit::Number, |row| row.analysis?.pace?.cycles)
        .estimate()
        .means("The measured time of an iteration, at the clock rate that the measured peak implies."),
    Column::what_if(0, |row| row.what_if(0)),
    Column::what_if(1, |row| row.what_if(1)),
    Column::what_if(2, |row| row.what_if(2)),
    Column::what_if(3, |row| row.what_if(3)),
    Column::of_work("l1_misses", "L1 misses", Unit::Amount, |row| Some(row.work()?.misses()?.l1().round()))
        .estimate()
        .means("The lines that its loads and stores brought into the first cache. Estimated from a trace, with a model of this machine's caches."),
    Column::of_work("l2_misses", "L2 misses", Unit::Amount, |row| Some(row.work()?.misses()?.l2().round()))
        .estimate()
        .means("Those of its L1 misses that the second cache lacked too. A line that a prefetcher brings counts as a miss."),
    Column::of_work("memory_bytes", "Bytes from memory", Unit::Amount, |row| Some(row.work()?.misses()?.memory_bytes().round()))
        .estimate()
        .means("What it moved from and to memory, had it the last cache to itself. Estimated from the sizes of its data."),
    Column::of_work("mispredictions", "Mispredictions", Unit::Amount, |row| Some(row.work()?.misses()?.mispredictions.round()))
        .estimate()
        .means("Of its conditional branches and switches. Estimated from a trace, with a model of a branch predictor."),
    Column::of_work("pmu_l1_load_misses", "L1 load misses (PMU)", Unit::Amount, |row| row.work()?.sampled.l1_load_misses)
        .estimate()
        .means("From samples of the CPU's own counter in the timed run, with --explain on a machine that has one."),
    Column::of_work("pmu_branch_misses", "Branch misses (PMU)", Unit::Amount, |row| row.work()?.sampled.branch_misses)
        .estimate()
        .means("From samples of the CPU's own counter in the timed run, with --explain on a machine that has one."),
    Column::of_analysis("footprint_bytes", "Footprint in bytes", Unit::Amount, |row| Some(row.observed()?.footprint_bytes? as f64))
        .estimate()
        .in_headline()
        .means("The memory that it touches in the whole run, with its nested loops and callees. Estimated from a trace."),
    Column::of_analysis("dependence_distance", "Dependence distance", Unit::Count, |row| Some(row.observed()?.dependence_distance()?.into()))
        .means("In iterations of the source loop, the shortest dependence through memory that forbids vectors. 0 means that the trace saw none."),
    Column::new("page_faults", "Page faults", Unit::Amount, |row| row.metrics.kernel?.page_faults)
        .estimate()
        .means("Those that its own instructions took, with its nested loops. Estimated from samples."),
    Column::new("kernel_wall_s", "Wall time in the kernel", Unit::Seconds, |row| Some(row.metrics.kernel?.wall_s))
        .estimate()
        .means("What the row [kernel] has on its behalf, for its page faults and system calls. It is no part of its own wall time."),
];

/// The columns that have a value in some row: an empty one is only in the way of a reader.
pub fn measured<'a>(functions: &'a [Function], advice: &'a Advice) -> impl Iterator<Item = &'static Column> + 'a {
    let of_loop = |found| Row::of_loop(found, advice);
    let rows =
        move || functions.iter().flat_map(move |function| function.loops.iter().map(of_loop).chain([function.into()]));
    COLUMNS
        .iter()
        .filter(move |column| (column.by_default && !column.of_work) || rows().any(|row| (column.value)(row).is_some()))
}

/// Digits past a millionth of a value are the noise of summing floats.
pub fn rounded(value: f64, digits: usize) -> f64 {
    if value.fract() == 0.0 {
        return value + 0.0;
    }
    // Powers of ten up to 22 are exact, so the quotient is the float nearest to the decimal.
    match digits as f64 - 1.0 - value.abs().log10().floor() {
        places @ 0.0..=22.0 => (value * 10_f64.powi(places as i32)).round() / 10_f64.powi(places as i32),
        _ => format!("{value:.*e}", digits - 1).parse().unwrap_or(value),
    }
}
