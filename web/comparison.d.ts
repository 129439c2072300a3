// The data that `src/report/comparison/page` embeds in the HTML file, under the rules of `data.d.ts`.

import type { Column, Listing, Mark, SourceFile, Values } from "./data.js";

export interface ComparisonPage {
  kind: "comparison";
  name: string;
  /** Null unless the workers differ, or were meant to. */
  scaling: "strong" | "weak" | null;
  /** Whether rows rank by the time lost to scaling, and not by their change. */
  by_loss: boolean;
  /** Whether the table opens on the symbols. */
  by_symbol: boolean;
  warnings: string[];
  /** The first is the reference. Every list "by side" has this order. */
  sides: Side[];
  metrics: Metric[];
  causes: { key: string; label: string; definition: string }[];
  /** Largest first, with figures by side. */
  categories: { name: string; waiting: boolean; pct: number[]; cpu_s: number[] }[];
  settings: Setting[];
  /** Source functions and source loops. */
  source: Rows;
  symbols: Rows;
  /** By side. */
  code: { functions: Record<number, MachineFunction>; files: SourceFile[] }[];
}

export type Metric = Omit<Column, "leads" | "estimate">;

/** With repeats, every figure is a median. */
export interface Side {
  name: string;
  workers: number;
  repeats: number;
  wall_s: number;
  spread: [min_s: number, max_s: number];
  gflops: [rate: number, mark: Mark] | null;
  change: Change | null;
  speedup: number | null;
  /** Null where efficiency is withheld. */
  ideal_speedup: number | null;
  efficiency: number | null;
  lost_s: number | null;
  /** Seconds for each of `causes`. They add up to `lost_s`. */
  loss: number[] | null;
}

export type Verdict = "faster" | "slower" | "noise" | "unmatched" | "moved";

export type Change = [seconds: number, pct: number | null, noise_s: number, verdict: Verdict, moved_with: string | null];

export type Changes = [inclusive: Change, exclusive: Change];

export interface Setting {
  group: string;
  name: string;
  /** By side. */
  values: (string | null)[];
}

export interface Rows {
  /** Those with the most seconds at stake first. */
  rows: PageRow[];
  omitted: number;
}

export interface PageRow {
  /** For a loop, those of its function. */
  name: string;
  full_name: string;
  module: string | null;
  place: string;
  loop: boolean;
  /** For a loop, the index of the loop around it or of its function. */
  parent: number | null;
  /** Whether it holds several source loops that some build made into one. */
  group: boolean;
  waiting: boolean;
  /** By side. Null where no sampled code matches. */
  cells: (Cell | null)[];
  /** By side, against the reference. */
  changes: (Changes | null)[];
}

export interface Cell {
  /** One for each of `metrics`. */
  values: Values;
  mark?: Mark;
  /** Of the wall time, over the repeats. */
  spread: [min_s: number, max_s: number];
  /** Against ideal scaling. */
  losses: Changes | null;
  /** Hottest first. */
  parts: Part[];
  omitted_parts: number;
  /** For a loop that is faster or slower than the reference's: how its machine code differs, as "FMA lost". */
  code_changes?: string[];
}

/** `func` is a key of its side's `code.functions`, if the page holds its listing. */
export type Part = [func: number, loop: number | null, label: string, wall_s: number];

export interface MachineFunction {
  name: string;
  options: string | null;
  /** Parents first. */
  loops: [id: number, parent: number | null, label: string][];
  listing: Listing;
}
