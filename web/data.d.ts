// The data that `src/report/page` embeds in the HTML file. Times are seconds, `_pct` is 0 to 100, and
// what was not measured is null. Every string is the user's text: it must never become markup.

export interface RunPage {
  kind: "run";
  version: string;
  name: string;
  /** Quoted for a shell. */
  command: string;
  wall_s: number;
  idle_s: number;
  /** The stretch of the run that is shown, unless that is all of it. */
  excerpt: string | null;
  samples: number;
  /** False if the recording was cut short. */
  complete: boolean;
  /** Each is a sentence that names its remedy. */
  warnings: string[];
  /** Figures of the whole run, the most important first. */
  globals: Figure[];
  advice: Advice;
  /** Sentences on how the FLOPs are known, or on how to get them. */
  work_notes: string[];
  /** Null without peaks, which are measured only for runs with FLOPs. */
  roofline: Roofline | null;
  /** Null without call stacks. */
  calls: Calls | null;
  /** Shares of CPU time, largest first. */
  categories: Category[];
  columns: Column[];
  /** Hottest first. */
  functions: PageFunction[];
  /** What is left of `functions` when there are too many to show. */
  omitted_functions: { count: number; wall_s: number };
  /** The loops with the most wall time of their own (nested loops left out), hottest first. */
  hot_loops: LoopKey[];
  modules: Module[];
  files: SourceFile[];
  /** Sorted by host, process and thread. */
  threads: Thread[];
  /** The least busy threads, when there are too many to list. */
  omitted_threads: { count: number; time_s: number };
  timeline: Timeline;
  /** Label and value: folder, start, exit status, sampler, rate, lost samples. */
  facts: Fact[];
  hosts: Host[];
  /** Null for a run without MPI ranks. */
  job: Job | null;
  compilers: Compiler[];
}

export type Fact = [label: string, value: string];

/** An index into `functions`, and a loop's `id`. */
export type LoopKey = [func: number, loop: number];

export type Unit = "seconds" | "percent" | "count" | "ratio" | "number" | "amount" | "instant" | "flag";

/** Stands before a figure of work: "~" if that is an estimate, and "?" if it may be partial. */
export type Mark = "" | "~" | "?";

export interface Advice {
  /** Largest gain first. */
  findings: Finding[];
  /** The places of the findings that have a gain, the largest first. */
  stages: Stage[];
  /** What-if speed-ups of the whole program, each with the fewest loops that give 80 % of its gain. */
  prospects: (Figure & { loops: number })[];
  /** What llvm-mca would add, if it is missing. */
  without_mca: string | null;
}

export interface Finding {
  rule: string;
  place: Place;
  message: string;
  evidence: string;
  change: string;
  gain_s: number | null;
  /** Addresses, as in the function's listing. */
  instructions: string[];
}

export interface Place {
  label: string;
  func: number | null;
  loop: number | null;
}

export interface Stage {
  place: Place;
  /** With this stage and all before it. */
  speedup: number;
}

export interface Calls {
  /** How many stacks there are, and how much time has no whole one. */
  note: string;
  cpu_s: number;
  labels: CallLabel[];
  /** Two flame graphs, each with parents first and without its smallest boxes. */
  functions: FlameBox[];
  with_loops: FlameBox[];
  /** For each of the page's functions, the largest ones. */
  callers: Caller[][];
  mpi: { call: string; from: Caller }[];
}

export interface CallLabel {
  name: string;
  kind: "user" | "loop" | "runtime" | "system" | "unknown" | "all";
  func: number | null;
  loop: number | null;
}

export type FlameBox = [parent: number | null, label: number, total_s: number, own_s: number, stacks: number];

export interface Caller {
  name: string;
  func: number | null;
  /** As "stream.c:210", or empty. */
  place: string;
  /** With callees. Null with too few stacks. */
  cpu_s: number | null;
  stacks: number;
}

export interface Roofline {
  /** What the peaks were measured with, as "AVX2". */
  instructions: string;
  warning: string | null;
  /** Hottest first. `loop` is an `id`, and a loop without a verdict has no roofs. */
  loops: { loop: number; verdict: string; roofs: Roofs | null }[];
}

/** For one loop's precision and cores. */
export interface Roofs {
  cores: number;
  peak_gflops: number;
  /** From the nearest cache to memory. */
  bandwidths: [name: string, gb_s: number][];
  /** The lowest roof that the loop does not exceed: an index into `bandwidths`, or null for the peak. */
  nearest: number | null;
}

export interface Figure {
  label: string;
  definition: string;
  unit: Unit;
  value: number | null;
  mark?: Mark;
}

export interface Category {
  name: string;
  pct: number;
  /** MPI, OMP, TBB and Pthread. */
  waiting: boolean;
}

export interface Column {
  /** The name in the JSON and CSV. */
  key: string;
  label: string;
  definition: string;
  unit: Unit;
  /** MAQAO ONE View's heading, for the columns that it has. */
  oneview: string | null;
  /** Shown by default. */
  leads: boolean;
  /** Whether it carries its row's `mark`. */
  of_work: boolean;
  /** Whether it is always marked as one. */
  estimate: boolean;
}

/** One value for each of `columns`. A run's page leaves out the nulls at the end. */
export type Values = (number | null)[];

/** Pairs of an index into `threads` and that thread's CPU time. Threads with none are left out. */
export type ThreadTimes = [thread: number, time_s: number][];

export interface PageFunction {
  /** Without parameters or template arguments, where that is unambiguous. */
  short_name: string;
  name: string;
  module: number;
  file: number | null;
  line: number | null;
  /** An index into `compilers`. */
  compiler: number | null;
  /** The category with most of its time. */
  category: string;
  /** Whether most of its time is waiting for other threads. */
  waiting: boolean;
  values: Values;
  mark?: Mark;
  /** Why it was not counted, or why its counts may be partial. */
  caveat?: string;
  /** In address order. */
  loops: PageLoop[];
  /** Null for code too cold to be worth its size in the page, and for rows without code, as `[kernel]`. */
  listing: Listing | null;
  /** Null for cold code. */
  thread_times: ThreadTimes | null;
}

export interface PageLoop {
  /** Unique in the run. Shown as `Loop 7 - stream.c:346-348 - exec`. */
  id: number;
  /** The header block's address in the ELF file, as "0x11a0". */
  header: string;
  /** "stream.c:346-348", perhaps with " [...]"; or the header's address where there are no lines. */
  place: string;
  /** The source function that holds the loop: after inlining or OpenMP outlining, not the machine function. */
  owner: string | null;
  file: number | null;
  first_line: number | null;
  last_line: number | null;
  /** The line of the loop's exit test: usually the `for` statement. */
  line: number | null;
  level: "single" | "outermost" | "in-between" | "innermost";
  /** A cycle with several ways in. */
  irreducible: boolean;
  /** Whether it only waits for another thread. */
  spins: boolean;
  /** Null for a loop without a sample: its times are zero, and it is folded away by default. */
  values: Values | null;
  /** In their place, for a loop without a sample that was counted. */
  counts?: Values;
  /** For a hot loop: what its instructions say. */
  analysis?: Fact[];
  mark?: Mark;
  thread_times: ThreadTimes | null;
  loops: PageLoop[];
}

export interface Listing {
  /** In address order. Of a long function, only its sampled loops and blocks. */
  instructions: Instruction[];
  /** Whether instructions were left out. */
  partial: boolean;
  /** Chains of inlined calls, innermost first: "operator[] at stl_vector.h:1124", "assign at clusters.cpp:18". */
  inlined: string[][];
}

export type Instruction = [
  address: string,
  text: string,
  /** CPU time over all threads. A timer sample lands one instruction late, so it is credited to the one before. */
  time_s: number,
  /** The `id` of its innermost loop. */
  loop: number | null,
  /** Its line in the owner of its loop, or outside loops in the function. */
  file: number | null,
  line: number | null,
  /** An index into `inlined`. */
  inlined: number | null,
  /** Whether it begins a basic block. */
  leader: 0 | 1,
];

export interface SourceFile {
  path: string;
  /** The parts of the file that the listings need. Empty if the run does not hold the file. */
  excerpts: { first_line: number; lines: string[] }[];
}

export interface Module {
  name: string;
  path: string;
  coverage_pct: number;
}

export interface Thread {
  /** An index into `hosts`. */
  host: number;
  rank: number | null;
  pid: number;
  tid: number;
  name: string;
  process: string;
  /** Has at least 5 % of the busiest thread's CPU time, or is in an OpenMP team. */
  worker: boolean;
  /** CPU time. */
  time_s: number;
  /** The part of `time_s` spent in the kernel. */
  kernel_s: number;
  /** The part of `time_s` spent waiting for other threads. */
  waiting_s: number;
  /** Off the CPU but ready to run. */
  preempted_s: number;
  /** Off the CPU and asleep. */
  blocked_s: number;
  switches: number;
  /** As "0-3,8". */
  cpus: string;
}

export interface Timeline {
  bins: number;
  bin_s: number;
  /** What the colours stand for: up to six hot loops or functions, then other work, the kernel and waiting. */
  series: Series[];
  /** At most 256. */
  rows: TimelineRow[];
}

export interface Series {
  label: string;
  kind: "code" | "other" | "kernel" | "waiting";
  func: number | null;
  loop: number | null;
}

export interface TimelineRow {
  /** An index into `threads`, or null for the mean of the threads that have no row of their own. */
  thread: number | null;
  /** For each series, the percentage of each bin spent in it; or empty if none. The rest is off the CPU. */
  shares: number[][];
}

export interface Job {
  /** The longest working time of a rank, over their mean. Null without two ranks. */
  rank_imbalance: number | null;
  /** Every rank that was sampled, in order, with the sums of all its threads. */
  ranks: { rank: number; host: string; workers: number; working_s: number; waiting_s: number }[];
}

export interface Host {
  name: string;
  /** CPU, architecture, cores, caches, memory, kernel and so on. */
  facts: Fact[];
  /** Only the variables that bear on performance. */
  environment: Fact[];
}

export interface Compiler {
  options: string;
  modules: string[];
  coverage_pct: number;
}
