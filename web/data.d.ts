// Generated from src/report/page. To write it again:
// LOOPSCOPE_WRITE_TYPES=1 cargo test --bin loopscope page_types

export type Account = {
/**
 * The name of one of `causes`.
 */
cause: string,
/**
 * As "memory bandwidth, at its limit".
 */
verdict: string, at_limit: boolean,
/**
 * Of an iteration, without nested loops and callees.
 */
cycles: Rounded,
/**
 * Causes' names with their cycles, largest first.
 */
parts: Array<[string, Rounded]>, };

/**
 * A part of the wall time.
 */
export type ActivityTime = {
/**
 * As in the JSON. `theme.css` has a colour for each.
 */
key: string, name: string, wall_s: number, };

export type Advice = {
/**
 * Largest gain first.
 */
findings: Array<Finding>,
/**
 * The places of the findings that have a gain, the largest first.
 */
stages: Array<Stage>, prospects: Array<Prospect>,
/**
 * What llvm-mca would add, if it is missing.
 */
without_mca: string | null,
/**
 * What to say in place of findings, if the time is in an installed library.
 */
of_installed_library: string | null, };

export type CallKind = "user" | "loop" | "runtime" | "system" | "unknown";

export type CallLabel = { name: string, kind: CallKind, func: number | null, loop: number | null, };

export type Caller = { name: string, func: number | null,
/**
 * As "stream.c:210", or empty.
 */
place: string,
/**
 * With callees. Null with too few stacks.
 */
cpu_s: Rounded | null, stacks: number, };

export type Calls = {
/**
 * How many stacks there are, and how much time has no whole one.
 */
note: string, cpu_s: number, labels: Array<CallLabel>,
/**
 * Two flame graphs, each with parents first and without its smallest boxes.
 */
functions: Array<FlameBox>, with_loops: Array<FlameBox>,
/**
 * For each of the page's functions, the largest first.
 */
callers: Array<Array<Caller>>, mpi: Array<MpiCall>, };

export type Category = { name: string, pct: Rounded,
/**
 * MPI, OMP, TBB and Pthread.
 */
waiting: boolean, };

export type Check = { topic: string, grade: Grade,
/**
 * In a few words, as "4.2 s long".
 */
brief: string,
/**
 * What that means for the figures, and for a doubt its remedy.
 */
detail: string, };

/**
 * Its function and loop are null where the page has none to lead to.
 */
export type CodeLink = {
/**
 * All of it in words, for where the page has no code to name it by.
 */
label: string,
/**
 * As "stream.c:346-348".
 */
lines: string | null, func: number | null, loop: number | null, };

export type Column = {
/**
 * Its name in JSON and CSV, and for `--columns`.
 */
key: string, label: string, definition: string, unit: Unit,
/**
 * Its heading in MAQAO ONE View.
 */
oneview: string | null,
/**
 * Null for a figure that is no part of the run, as a deviation or a share of instructions.
 */
part_of: Whole | null,
/**
 * Whether every format shows it by default.
 */
by_default: boolean,
/**
 * Whether the page's tree shows it by default too.
 */
in_tree: boolean,
/**
 * Whether a function's or loop's page shows it at the top too, where it is known.
 */
in_headline: boolean,
/**
 * Its position among the further columns of the page's hottest loops.
 */
in_hot_loops: number | null,
/**
 * For a flag: the word beside the name of code for which it is set.
 */
tag: string | null,
/**
 * Whether it rests on counts or an estimate, and so carries its row's mark.
 */
of_work: boolean,
/**
 * Whether it is always marked as an estimate.
 */
estimate: boolean,
/**
 * Whether it is marked as an estimate in a row that has misses from a trace.
 */
of_trace: boolean, };

export type Compiler = { options: string, modules: Array<string>, coverage_pct: number, };

export type Cpu = { id: number,
/**
 * The lowest-numbered CPU of its core.
 */
core: number | null, socket: number | null, numa_node: number | null,
/**
 * Whether the program is known not to have been allowed on it.
 */
barred: boolean,
/**
 * The part of the wall time in which the program ran on it. Null if the run has no times by CPU.
 */
busy_pct: Rounded | null,
/**
 * Those with most time on it: an index into `threads`, and that time.
 */
threads: Array<[number, Rounded | null]>, thread_count: number, };

export type Excerpt = { first_line: number, lines: Array<string>, };

export type Figure = { label: string, definition: string, unit: Unit, value: number | null, mark: Mark, };

export type Finding = { rule: string, place: CodeLink, message: string, evidence: string, change: string, gain_s: Rounded | null,
/**
 * Addresses, as in the function's listing.
 */
instructions: Array<string>, };

/**
 * Its parent, an index into `labels`, its CPU time with callees and without, and its stacks.
 */
export type FlameBox = [number | null, number, Rounded, Rounded, number];

/**
 * The later one is the worse.
 */
export type Grade = "unknown" | "good" | "doubtful" | "poor";

export type Host = { name: string,
/**
 * CPU, architecture, cores, caches, memory, kernel and so on.
 */
facts: Array<[string, string]>,
/**
 * Only the variables that bear on performance.
 */
environment: Array<[string, string]>,
/**
 * Null for the later nodes of a large job.
 */
topology: Topology | null, };

/**
 * An array, since a page holds tens of thousands. In order:
 * the address and the text;
 * the CPU time over all threads;
 * the `id` of its innermost loop;
 * the file and line in the owner of its loop, or outside loops in the function;
 * an index into `inlined`;
 * and 1 if it begins a basic block.
 */
export type Instruction = [string, string, Rounded, number | null, number | null, number | null, number | null, number];

export type Job = {
/**
 * The longest working time of a rank, over their mean. Null without two ranks.
 */
rank_imbalance: number | null,
/**
 * Every rank that was sampled, in order.
 */
ranks: Array<Rank>, };

export type Listing = {
/**
 * In address order. Of a long function, only its sampled loops and blocks.
 */
instructions: Array<Instruction>,
/**
 * Whether instructions were left out.
 */
partial: boolean,
/**
 * Chains of inlined calls, innermost first: "operator[] at stl_vector.h:1124", "assign at clusters.cpp:18".
 */
inlined: Array<Array<string>>,
/**
 * For each traced instruction that has any: its index into `instructions`, and estimates of its L1 misses, L2
 * misses and mispredictions in the whole run.
 */
misses?: Array<[number, [number, number, number]]>, };

export type LoopCause = {
/**
 * As in the JSON. `theme.css` has a colour for each.
 */
name: string, label: string, definition: string, };

/**
 * The later one is the greater doubt.
 */
export type Mark = "" | "?" | "~";

export type Module = { name: string, path: string, coverage_pct: number, };

export type MpiCall = { call: string, from: Caller, };

/**
 * The rest of a list that is cut.
 */
export type Omitted = { count: number, wall_s: Rounded, };

export type OmittedThreads = { count: number, time_s: Rounded, };

export type PageArray = { name: string,
/**
 * As "mesh.c:40", unless the name says that.
 */
place: string | null, access: string,
/**
 * Null for irregular addresses.
 */
stride_bytes: number | null, footprint_bytes: number | null, line_use_pct: Rounded | null,
/**
 * In an iteration.
 */
l1_misses: Rounded, l2_misses: Rounded, };

export type PageFunction = {
/**
 * Without parameters or template arguments, where that is unambiguous.
 */
short_name: string, name: string,
/**
 * An index into `modules`.
 */
module: number,
/**
 * An index into `files`.
 */
file: number | null, line: number | null,
/**
 * An index into `compilers`.
 */
compiler: number | null,
/**
 * The category with most of its time.
 */
category: string,
/**
 * Whether most of its time is waiting for other threads.
 */
waiting: boolean,
/**
 * Whether the user can change its source and flags.
 */
can_change: boolean,
/**
 * Why it was not counted, or why its counts may be partial.
 */
caveat?: string, mark?: Mark,
/**
 * One for each of `columns`, less the nulls at the end.
 */
values: Array<Rounded | null>,
/**
 * In address order.
 */
loops: Array<PageLoop>,
/**
 * Null for code too cold to be worth its size in the page, and for rows without code, as `[kernel]`.
 */
listing: Listing | null,
/**
 * Pairs of an index into `threads` and CPU time, less the threads with none. Null for cold code.
 */
thread_times: Array<[number, Rounded]> | null, };

export type PageLoop = {
/**
 * Unique in the run.
 */
id: number,
/**
 * The header block's address in the ELF file, as "0x11a0".
 */
header: string,
/**
 * "stream.c:346-348", perhaps with " [...]"; or the header's address where there are no lines.
 */
place: string,
/**
 * The source function that holds the loop: after inlining or OpenMP outlining, not the machine function.
 */
owner: string | null, file: number | null, first_line: number | null, last_line: number | null,
/**
 * The line of the loop's exit test: usually the `for` statement.
 */
line: number | null, level: string,
/**
 * A cycle with several ways in.
 */
irreducible: boolean,
/**
 * Whether it only waits for another thread.
 */
spins: boolean, mark?: Mark,
/**
 * Null for a loop without a sample, which is folded away by default.
 */
values: Array<Rounded | null> | null,
/**
 * In their place: each index at which its values are not the page's `unsampled_values`, and its own there.
 */
own_values?: Array<[number, Rounded | null]>,
/**
 * For a hot loop: what its instructions say.
 */
analysis?: Array<[string, string]>,
/**
 * For a hot loop that was counted.
 */
account?: Account,
/**
 * For a hot loop that was traced.
 */
trace?: Trace, thread_times: Array<[number, Rounded]> | null, loops: Array<PageLoop>, };

/**
 * A what-if speed-up of the whole program.
 */
export type Prospect = {
/**
 * The fewest that give 80 % of its gain.
 */
loops: number, label: string, definition: string, unit: Unit, value: number | null, mark: Mark, };

export type Rank = { rank: number, host: string, workers: number,
/**
 * Of all its threads.
 */
working_s: Rounded, };

export type Roofline = {
/**
 * What the peaks were measured with, as "AVX2".
 */
instructions: string, warning: string | null,
/**
 * Hottest first.
 */
loops: Array<RooflineLoop>, };

export type RooflineLoop = { loop: number, verdict: string,
/**
 * Null for a loop without a verdict.
 */
roofs: Roofs | null, };

/**
 * For one loop's precision and cores.
 */
export type Roofs = { cores: number, peak_gflops: Rounded,
/**
 * Names and GB/s, from the nearest cache to memory.
 */
bandwidths: Array<[string, Rounded]>,
/**
 * The lowest roof that the loop does not exceed: an index into `bandwidths`, or null for the peak.
 */
nearest: number | null,
/**
 * For a traced loop, one for each of `bandwidths`.
 */
traffic: Array<Traffic>, };

/**
 * A number with no more digits than the page shows.
 */
export type Rounded = number;

export type RunPage = { kind: "run", version: string, name: string,
/**
 * Quoted for a shell.
 */
command: string, wall_s: number, cpu_s: number, idle_s: number,
/**
 * The stretch of the run that is shown, unless that is all of it.
 */
excerpt: string | null, samples: number,
/**
 * False if the recording was cut short.
 */
complete: boolean,
/**
 * Each is a sentence that names its remedy.
 */
warnings: Array<string>, trust: Trust,
/**
 * Figures of the whole run, the most important first.
 */
globals: Array<Figure>,
/**
 * Where the wall time went, the largest part first. Empty without samples.
 */
wall_clock: Array<ActivityTime>, regions: TimedLines, waits: TimedLines, wait_stacks: WaitStacks, python: TimedLines, advice: Advice,
/**
 * All that a loop's cycles can be put down to.
 */
causes: Array<LoopCause>,
/**
 * For a run without a trace that leaves much unexplained.
 */
explain_hint: string | null,
/**
 * Sentences on how the FLOPs are known, or on how to get them.
 */
work_notes: Array<string>,
/**
 * Null without peaks, which are measured only for runs with FLOPs.
 */
roofline: Roofline | null,
/**
 * Null without call stacks.
 */
calls: Calls | null,
/**
 * Shares of CPU time, largest first.
 */
categories: Array<Category>, columns: Array<Column>,
/**
 * The values of a loop that has none of its own, since it had no sample.
 */
unsampled_values: Array<Rounded | null>,
/**
 * The loops with the most wall time outside their nested loops: an index into `functions`, and the loop's `id`.
 */
hot_loops: Array<[number, number]>, modules: Array<Module>, compilers: Array<Compiler>, files: Array<SourceFile>,
/**
 * Sorted by rank, process and thread.
 */
threads: Array<Thread>,
/**
 * The least busy threads, when there are too many to list.
 */
omitted_threads: OmittedThreads, timeline: Timeline,
/**
 * Label and value: folder, start, exit status, sampler, rate, lost samples.
 */
facts: Array<[string, string]>, hosts: Array<Host>,
/**
 * Null for a run without MPI ranks.
 */
job: Job | null,
/**
 * Hottest first.
 */
functions: Array<PageFunction>,
/**
 * What is left of `functions` when there are too many to show.
 */
omitted_functions: Omitted, };

export type Series = { label: string, kind: SeriesKind, func: number | null, loop: number | null, };

export type SeriesKind = "code" | "other" | "kernel" | "waiting" | "io" | "asleep";

export type SharedCache = { level: number, bytes: number, cpus: Array<number>, };

export type SourceFile = { path: string,
/**
 * The parts of the file that the listings need. Empty if the run does not hold the file.
 */
excerpts: Array<Excerpt>, state: SourceState, };

export type SourceState = "held" | "newer" | "changed" | "missing" | "too_large" | "withheld" | "not_kept";

export type Stage = { place: CodeLink,
/**
 * With this stage and all before it.
 */
speedup: Rounded, };

export type Thread = {
/**
 * An index into `hosts`.
 */
host: number, rank: number | null, pid: number, tid: number, name: string, process: string,
/**
 * Its chain has at least 5 % of the busiest one's CPU time, or is in an OpenMP team.
 */
worker: boolean,
/**
 * The same for threads that ran one after another, which count as one.
 */
chain: number,
/**
 * CPU time.
 */
time_s: Rounded,
/**
 * The part of `time_s` spent in the kernel.
 */
kernel_s: Rounded,
/**
 * The part of `time_s` spent waiting for other threads.
 */
waiting_s: Rounded,
/**
 * Off the CPU but ready to run.
 */
preempted_s: Rounded,
/**
 * Off the CPU and asleep.
 */
blocked_s: Rounded, switches: number,
/**
 * As "0-3,8".
 */
cpus: string, };

/**
 * A row of the regions, of the waits or of Python's lines, as a person reads it.
 */
export type TimedLine = {
/**
 * As `io.c:12 in load`.
 */
place: string, detail: string, wall_s: number,
/**
 * Only of a wait.
 */
blocked_s: number | null, };

export type TimedLines = {
/**
 * The costliest first.
 */
lines: Array<TimedLine>, omitted: Omitted, };

export type Timeline = {
/**
 * On the run's clock: not 0 where a later stretch of the run is shown. A region has a clock of its own.
 */
start_s: number, bins: number, bin_s: number,
/**
 * What the colours stand for: up to six hot loops or functions, then other work, the kernel, waiting and being blocked.
 */
series: Array<Series>, rows: Array<TimelineRow>, };

export type TimelineRow = {
/**
 * An index into `threads`, or null for the mean of the threads that have no row of their own.
 */
thread: number | null,
/**
 * For each series, the percentage of each bin spent in it; or empty if none. The rest is off the CPU.
 */
shares: Array<Array<number>>, };

export type Topology = { cpus: Array<Cpu>,
/**
 * Empty if the run does not say which CPUs share them.
 */
caches: Array<SharedCache>, };

export type Trace = {
/**
 * Most misses first.
 */
arrays: Array<PageArray>,
/**
 * Clauses. Empty where they were not looked for.
 */
dependences: Array<string>, };

/**
 * What passes through one level.
 */
export type Traffic = {
/**
 * FLOPs for each of its bytes. Null without any.
 */
intensity: Rounded | null, gb_s: Rounded,
/**
 * Of the level's bandwidth.
 */
pct: Rounded, };

export type Trust = {
/**
 * The worst of the checks'.
 */
grade: Grade, checks: Array<Check>, };

export type Unit = "seconds" | "percent" | "count" | "ratio" | "number" | "amount" | "instant" | "flag";

/**
 * A flame graph of the idle time, by the stacks of the waits that it went into.
 */
export type WaitStacks = { labels: Array<CallLabel>, boxes: Array<FlameBox>, };

/**
 * What a column's figure is a part of. The page draws it as a bar that is full there.
 */
export type Whole = "wall_time" | "cpu_time" | "hundred";
