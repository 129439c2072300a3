// Generated from src/report/comparison/page. To write it again:
// LOOPSCOPE_WRITE_TYPES=1 cargo test --bin loopscope page_types

import type { Excerpt, Instruction, Listing, Mark, Rounded, SourceFile, SourceState, Unit } from "./data.js";

export type CategoryBySide = { name: string, waiting: boolean, pct: Array<number>, cpu_s: Array<number>, };

export type Cause = { key: string, label: string, definition: string, };

/**
 * Seconds, per cent, the noise in seconds, the verdict, and the code that work moved to or from.
 */
export type Change = [Rounded, Rounded | null, Rounded, "faster" | "slower" | "noise" | "unmatched" | "moved", string | null];

export type Code = {
/**
 * By their index in the side's typical run.
 */
functions: { [key in number]: MachineFunction }, files: Array<SourceFile>, };

/**
 * A wait or a region in a comparison.
 */
export type ComparedTime = {
/**
 * As `load, I/O: read`.
 */
name: string,
/**
 * By side. Null for one that did not look for waits, or lacks the region.
 */
wall_s: Array<number | null>, };

export type ComparisonPage = { kind: "comparison", name: string,
/**
 * Null unless the workers differ, or were meant to.
 */
scaling: "strong" | "weak" | null,
/**
 * Whether rows rank by the time lost to scaling, and not by their change.
 */
by_loss: boolean,
/**
 * Whether the table opens on the symbols.
 */
by_symbol: boolean, warnings: Array<string>,
/**
 * The first is the reference. Every list "by side" has this order.
 */
sides: Array<Side>,
/**
 * What the marks before the sides' GFLOP/s mean.
 */
work_notes: Array<string>,
/**
 * Each run's first comes before any run's second.
 */
findings: Array<SharedFinding>, metrics: Array<Metric>, causes: Array<Cause>,
/**
 * Largest first.
 */
categories: Array<CategoryBySide>, regions: Array<ComparedTime>, waits: Array<ComparedTime>, settings: Array<Setting>,
/**
 * Source functions and source loops.
 */
source: Rows, symbols: Rows,
/**
 * By side. Empty for a single one, whose report has its code.
 */
code: Array<Code>,
/**
 * By side.
 */
reports: Array<RunReport>, };

export type Found = { message: string, change: string, gain_s: Rounded | null, };

export type MachineFunction = { name: string, options: string | null,
/**
 * The id, the id of the loop around it, and a label. Parents come first.
 */
loops: Array<[number, number | null, string]>, listing: Listing, };

export type Metric = { key: string, label: string, definition: string, unit: Unit, oneview: string | null, of_work: boolean, };

export type PageCell = {
/**
 * One for each of `metrics`.
 */
values: Array<Rounded | null>, mark?: Mark,
/**
 * The shortest and the longest wall time of the repeats: with the loops inside it, and without.
 */
spreads: [[Rounded, Rounded], [Rounded, Rounded]],
/**
 * Against ideal scaling: with the loops inside it, and without.
 */
losses: [Change, Change] | null,
/**
 * Hottest first: a key of the side's `code.functions` if the page holds its listing, a machine loop's id, a label
 * and the wall time.
 */
parts: Array<[number, number | null, string, Rounded]>, omitted_parts: number,
/**
 * For a loop that is faster or slower than the reference's: how its machine code differs, as "FMA lost".
 */
code_changes?: Array<string>,
/**
 * For a loop whose cause is not the reference's, as "memory latency → computation".
 */
cause_change?: string, };

export type PageRow = {
/**
 * For a loop, those of its function.
 */
name: string, full_name: string, module: string | null, place: string, loop: boolean,
/**
 * For a loop, the index of the loop around it or of its function.
 */
parent: number | null,
/**
 * Whether it holds several source loops that some build made into one.
 */
group: boolean, waiting: boolean,
/**
 * Whether it is no code, but the time in which no thread was on a CPU.
 */
idle: boolean,
/**
 * Whether it has next to no samples in any run.
 */
faint: boolean,
/**
 * By side. Null where no sampled code matches.
 */
cells: Array<PageCell | null>,
/**
 * By side, against the reference: with the loops inside it, and without.
 */
changes: Array<[Change, Change] | null>, };

export type Rows = {
/**
 * Those with the most seconds at stake first.
 */
rows: Array<PageRow>, omitted: number, };

export type RunReport = {
/**
 * Where the run is stored.
 */
folder: string,
/**
 * The JSON of its `RunPage`, gzipped and in Base64. Null if the page has no room for it.
 */
packed: string | null,
/**
 * How many of its first functions have a page.
 */
functions: number, };

export type Setting = { group: string, name: string,
/**
 * For each side. Null where it is not set or not known.
 */
values: Array<string | null>, };

/**
 * One rule at one place, in all runs.
 */
export type SharedFinding = { rule: string, place: string,
/**
 * An index into the rows of `source`.
 */
row: number | null,
/**
 * The side that ranks it highest.
 */
speaker: number,
/**
 * By side.
 */
found: Array<Found | null>, };

/**
 * With repeats, every figure is a median.
 */
export type Side = { name: string, workers: number,
/**
 * The wall time of each, in the order in which they ran.
 */
repeats: Array<number>,
/**
 * The repeat whose code, findings and report are shown.
 */
typical: number, wall_s: number,
/**
 * The shortest and the longest wall time.
 */
spread: [number, number], gflops: [number, Mark] | null, change: Change | null, speedup: number | null,
/**
 * The side of the same build that its scaling is measured from. Null where efficiency is withheld.
 */
baseline: number | null,
/**
 * Over the baseline.
 */
ideal_speedup: number | null, efficiency: number | null, lost_s: number | null,
/**
 * Seconds for each of `causes`. They add up to `lost_s`.
 */
loss: Array<number> | null, };
