// The first screen: the runs, the code with most seconds at stake, the findings, and for a scaling study its plots.

import { changeCell, marked, rangeText, sideLink, timeCell } from "#comparison/cells";
import { topFindings } from "#comparison/findings";
import { lossByCause, lossByLoop, scaledSides } from "#comparison/loss-plots";
import { letter } from "#comparison/model";
import { ranking } from "#comparison/ranking";
import { differs, ordered, settingsList } from "#comparison/setup-view";
import { sideColumn, sideTable } from "#comparison/side-table";
import { speedupPlot } from "#comparison/speedup-plot";
import { el } from "#dom";
import { DASH, format, seconds } from "#format";
import { peak, sum } from "#lists";
import { href } from "#shell";
import { bar, note, panel, plainTable, tag, warnings } from "#widgets";

/** @import { CategoryBySide, ComparedTime, ComparisonPage, Side } from "../../comparison.js" */
/** @import { Comparison } from "#comparison/model" */
/** @import { SideColumn } from "#comparison/side-table" */
/** @import { Child } from "#dom" */
/** @import { View } from "#shell" */

const MOST_ROWS = 6;
const WAITS = {
  title: "Wall time in waits",
  aside: "Those with over 1 % of a run",
  heading: "Function, and what it waits for",
  noun: "wait",
};

/**
 * @param {Comparison} comparison
 * @returns {View}
 */
export function overview(comparison) {
  const { page } = comparison;
  const scales = scaledSides(page).length > 0;
  const element = el(
    "div",
    { class: "view comparison", style: `--sides: ${page.sides.length}` },
    el("h1", "unseen", page.name),
    warnings(page.warnings),
    el("div", "pair", runs(page), scales ? speedupPlot(comparison) : differences(page)),
    scales && el("div", "pair", lossByCause(comparison), lossByLoop(comparison)),
    ranking(comparison, "loop", comparison.loops),
    topFindings(comparison),
    ranking(comparison, "function", comparison.functions),
    times(comparison, page.regions, { title: "Wall time in regions", heading: "Region", noun: "region" }),
    times(comparison, page.waits, WAITS),
    categories(comparison),
    scales && differences(page),
  );
  return { title: "Overview", tab: "", element };
}

/** @param {ComparisonPage} page */
function runs(page) {
  const { sides, scaling } = page;
  const [longest, repeated] = [peak(sides, (side) => side.wall_s), sides.some((side) => side.repeats.length > 1)];
  const inPercent = (/** @type {Side} */ { change }) => change && changeCell(change, { pct: true });
  const rate = (/** @type {Side} */ { gflops }) => format(gflops?.[0] ?? null, "number", gflops?.[1]);
  const hasOwnBaselines = sides.some(({ baseline }) => baseline);
  const efficiencyText = (/** @type {Side} */ { efficiency, baseline }) =>
    baseline === null ? DASH : `${format(efficiency, "number")}${hasOwnBaselines ? ` vs ${letter(baseline)}` : ""}`;
  const spreadText = (/** @type {Side} */ { spread, repeats }) =>
    repeats.length > 1 ? `${rangeText(spread)}, n = ${repeats.length}` : DASH;
  /** @type {[shown: boolean, heading: string, kind: string, cell: (side: Side, at: number) => Child][]} */
  const columns = [
    [true, "Run, and its report", "wraps run-names", (_, at) => sideLink(page, at)],
    [true, repeated ? "Median time" : "Wall time", "number share", (side) => timeCell(side.wall_s, longest)],
    [!scaling, "Change", "number keep", inPercent],
    [!!scaling, "Speed-up", "number keep", (side) => marked(format(side.speedup, "ratio"), side.change)],
    [sides.some(({ baseline }) => baseline !== null), "Efficiency", "number", efficiencyText],
    [sides.some((side) => side.gflops), "GFLOP/s", "number", rate],
    [repeated, "Spread of repeats", "number muted", spreadText],
    [!scaling, "In seconds", "number", (side) => side.change && changeCell(side.change)],
    [true, "Workers", "number", (side) => format(side.workers, "count")],
  ];
  const shown = columns.filter(([isShown]) => isShown);
  const baselines = hasOwnBaselines ? ["Efficiency is measured from the first run of the same build."] : [];
  return panel(
    { title: "Runs", aside: "A is the reference" },
    plainTable(
      shown.map(([, heading, kind]) => [heading, kind]),
      sides.map((side, at) => shown.map(([, , , cell]) => cell(side, at))),
    ),
    [...baselines, ...page.work_notes].map((text) => note(text)),
  );
}

/** @param {ComparisonPage} page */
function differences(page) {
  const different = ordered(page.settings.filter(differs));
  return panel(
    { title: "What differs", kind: "differences", aside: el("a", { href: href("setup") }, "All settings") },
    different.length > 0
      ? settingsList(page, different)
      : note("The compilers, options, commands and machines are the same."),
  );
}

/**
 * @param {Comparison} comparison
 * @param {ComparedTime[]} all
 * @param {{title: string, aside?: string, heading: string, noun: string}} words
 */
function times(comparison, all, { title, aside, heading, noun }) {
  if (all.length === 0) return null;
  const longest = peak(all, ({ wall_s }) => peak(wall_s, (time) => time));
  /** @type {SideColumn<ComparedTime>[]} */
  const columns = comparison.sides.map((side) =>
    sideColumn(comparison, side, {
      cell: ({ wall_s }) => timeCell(wall_s[side] ?? null, longest),
      sum: (rest) => timeCell(sum(rest, ({ wall_s }) => wall_s[side] ?? null), longest),
    }),
  );
  const cell = (/** @type {ComparedTime} */ { name }) => el("div", "long-name", name);
  return panel({ title, aside }, sideTable({ heading, cell }, columns, all, { most: MOST_ROWS, noun }));
}

/** @param {Comparison} comparison */
function categories(comparison) {
  const all = comparison.page.categories.filter(({ pct }) => pct.some((part) => part > 0));
  const most = peak(all, ({ cpu_s }) => peak(cpu_s, (time) => time));
  /** @type {SideColumn<CategoryBySide>[]} */
  const columns = comparison.sides.map((side) =>
    sideColumn(comparison, side, {
      cell({ waiting, pct, cpu_s }) {
        const cell = bar(seconds(cpu_s[side] ?? null), cpu_s[side] ?? null, most, waiting ? "waiting" : "");
        cell.title = `${format(pct[side] ?? null, "percent")} of the run's CPU time`;
        return cell;
      },
      sum: (rest) => timeCell(sum(rest, ({ cpu_s }) => cpu_s[side] ?? null), most),
    }),
  );
  const label = (/** @type {CategoryBySide} */ { name, waiting }) => [name, waiting && tag("waiting")];
  const table = sideTable({ heading: "Category", cell: label }, columns, all, { most: MOST_ROWS, noun: "kind" });
  return panel({ title: "CPU time by category" }, table);
}
