// The first screen: the runs, the code with most seconds at stake, and for a scaling study its plots.

import { changeCell, codeChanges, itemName, MARKS, sideName, timeCell } from "#comparison/cells";
import { lossByCause, lossByLoop } from "#comparison/loss-plots";
import { changeOf, letter } from "#comparison/model";
import { differs, settingsList } from "#comparison/setup-view";
import { speedupPlot } from "#comparison/speedup-plot";
import { FEW_SIDES } from "#comparison/table-columns";
import { el } from "#dom";
import { format, seconds } from "#format";
import { peak } from "#lists";
import { href } from "#shell";
import { choosing } from "#state";
import { bar, note, panel, plainTable, tag, warnings } from "#widgets";

/** @import { ComparisonPage, Side } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { Child } from "#dom" */
/** @import { View } from "#shell" */

const MOST_ROWS = 10;
/** In some run. */
const FEWEST_SAMPLES = 3;
/** Of the CPU time of some run. */
const LEAST_CATEGORY_PCT = 0.5;

/**
 * @param {Comparison} comparison
 * @returns {View}
 */
export function overview(comparison) {
  const { page } = comparison;
  const different = page.settings.filter(differs);
  const all = el("a", { href: href("setup") }, "All settings");
  const settings =
    page.sides.length > 1 &&
    panel(
      { title: "What differs", kind: "differences", aside: all },
      different.length > 0 ? settingsList(page, different) : note("The builds, commands and machines are the same."),
    );
  const scales = page.sides.slice(1).some((side) => side.loss !== null);
  const element = el(
    "div",
    "view comparison",
    el("h1", "unseen", page.name),
    warnings(page.warnings),
    el("div", "halves", runs(page), scales ? speedupPlot(page) : settings),
    scales && el("div", "halves", lossByCause(page), lossByLoop(comparison)),
    ranking(comparison, "Loops", comparison.loops),
    ranking(comparison, "Functions", comparison.functions),
    page.waits.length > 0 && waits(page),
    categories(page),
    scales && settings,
  );
  return { title: "Overview", tab: "", element };
}

/** @param {ComparisonPage} page */
function runs(page) {
  const { sides, scaling } = page;
  const [longest, repeated] = [peak(sides, (side) => side.wall_s), sides.some((side) => side.repeats.length > 1)];
  const spread = (/** @type {Side} */ { spread: [low, high], repeats }) =>
    `${format(low, "seconds").slice(0, -2)}–${seconds(high)} (${repeats.length})`;
  const inPercent = (/** @type {Side} */ { change }) => change && changeCell(change, { pct: true });
  const speedup = (/** @type {Side} */ side) =>
    `${side.change?.[3] === "noise" ? "~\u202f" : ""}${format(side.speedup, "ratio")}`;
  const rate = (/** @type {Side} */ { gflops }) => format(gflops?.[0] ?? null, "number", gflops?.[1]);
  /** @type {[shown: boolean, heading: string, kind: string, cell: (side: Side, at: number) => Child][]} */
  const columns = [
    [true, "Run", "wide", (_, at) => sideName(page, at)],
    [true, "Workers", "number", (side) => format(side.workers, "count")],
    [true, repeated ? "Median time" : "Wall time", "number share", (side) => timeCell(side.wall_s, longest)],
    [repeated, "Spread (runs)", "number muted", spread],
    [sides.length > 1 && !scaling, "Change", "number", (side) => side.change && changeCell(side.change)],
    [sides.length > 1 && !scaling, "In %", "number", inPercent],
    [!!scaling, "Speed-up", "number", speedup],
    [!!scaling, "Efficiency", "number", (side) => format(side.efficiency, "number")],
    [sides.some((side) => side.gflops), "GFLOP/s", "number", rate],
  ];
  const shown = columns.filter(([isShown]) => isShown);
  return panel(
    { title: "Runs", aside: sides.length > 1 && "A is the reference" },
    plainTable(
      shown.map(([, heading, kind]) => [heading, kind]),
      sides.map((side, at) => shown.map(([, , , cell]) => cell(side, at))),
    ),
    sides.some((side) => side.gflops?.[1]) &&
      note("Before GFLOP/s, ~ marks an estimate, and ? a count that may be partial."),
  );
}

/**
 * @param {Comparison} comparison
 * @param {"Loops" | "Functions"} noun
 * @param {Item[]} all
 */
function ranking(comparison, noun, all) {
  const { page } = comparison;
  const kind = { exclusive: noun === "Loops", loss: page.by_loss };
  const matters = (/** @type {Item} */ { row }) =>
    page.sides.some((_, side) => (comparison.value(row, side, "samples") ?? 0) >= FEWEST_SAMPLES);
  const items = (all.some(matters) ? all.filter(matters) : all).slice(0, MOST_ROWS);
  const over = (/** @type {(item: Item, side: number) => number | null} */ figure) =>
    peak(items, (item) => peak([...page.sides.keys()], (side) => Math.abs(figure(item, side) ?? 0)));
  const longest = over(({ row }, side) => comparison.time(row, side, kind.exclusive));
  const whole = over(({ row }, side) => changeOf(row, side, kind)?.[0] ?? null);

  /** @type {[heading: Child, cell: (item: Item) => Child][]} */
  const columns = [];
  for (const side of page.sides.keys()) {
    const few = page.sides.length <= FEW_SIDES;
    if (side === 0 || few) {
      columns.push([sideName(page, side), ({ row }) => timeCell(comparison.time(row, side, kind.exclusive), longest)]);
    }
    if (side === 0) continue;
    const heading = few ? `${kind.loss ? "Lost" : "Change"} in ${letter(side)}` : sideName(page, side);
    columns.push([heading, ({ row }) => changeCell(changeOf(row, side, kind), { whole, loss: kind.loss })]);
    if (few && !kind.loss) columns.push(["In %", ({ row }) => changeCell(changeOf(row, side, kind), { pct: true })]);
  }
  const order = page.sides.length === 1 ? "time" : kind.loss ? "time lost to scaling" : "time gained or lost";
  const link = el("a", { href: choosing(href("table"), { rows: noun.toLowerCase() }) }, `All ${noun.toLowerCase()}`);
  const table = plainTable(
    [
      [kind.exclusive ? "Loop, without the loops inside it" : "Function", "wide"],
      ...columns.map(([heading]) => /** @type {[Child, string]} */ ([heading, "number run"])),
    ],
    items.map((item) => [
      [el("div", "name-line", itemName(item, { alone: true })), codeChanges(item)],
      ...columns.map(([, cell]) => cell(item)),
    ]),
  );
  return panel(
    { title: `${noun} by ${order}`, aside: [page.sides.length > 1 && `${MARKS} · `, link] },
    items.length > 0 ? table : note(`No ${noun.toLowerCase()} were sampled.`),
  );
}

/** @param {ComparisonPage} page */
function waits(page) {
  const longest = peak(page.waits, ({ wall_s }) => peak(wall_s, (time) => time ?? 0));
  const rows = page.waits.map(({ name, wall_s }) => [name, ...wall_s.map((time) => timeCell(time, longest))]);
  const headings = page.sides.map((_, side) => /** @type {[Child, string]} */ ([sideName(page, side), "number run"]));
  const table = plainTable([["Function, and what it waits for", "wide"], ...headings], rows);
  return panel({ title: "Wall time in waits" }, table);
}

/** @param {ComparisonPage} page */
function categories(page) {
  const shown = page.categories.filter(({ pct }) => pct.some((part) => part >= LEAST_CATEGORY_PCT));
  const most = peak(shown, ({ cpu_s }) => peak(cpu_s, (time) => time));
  const rows = shown.map(({ name, waiting, pct, cpu_s }) => [
    [name, waiting && tag("waiting")],
    ...cpu_s.map((time, side) => {
      const cell = bar(seconds(time), time, most, waiting ? "waiting" : "");
      cell.title = `${format(pct[side] ?? null, "percent")} of the run's CPU time`;
      return cell;
    }),
  ]);
  const headings = page.sides.map((_, side) => /** @type {[Child, string]} */ ([sideName(page, side), "number run"]));
  return panel({ title: "CPU time by category" }, plainTable([["Category", "wide"], ...headings], rows));
}
