// The first screen: the run's key figures, its top findings, its hottest code, its categories and its timeline.

import { el } from "#dom";
import { counted, format, seconds, share } from "#format";
import { sum } from "#lists";
import { topFindings } from "#run/findings";
import { hotLoops } from "#run/hot-loops";
import { codeHref, traits } from "#run/model";
import { busyRows, timeline } from "#run/timeline";
import { href } from "#shell";
import { symbol } from "#symbol";
import { bar, figureStrip, panel, plainTable, swatch, tag, warnings } from "#widgets";

/** @import { Category } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { View } from "#shell" */

const MOST_FIGURES = 8;
const MOST_FUNCTIONS = 20;
const MOST_CATEGORIES = 6;
/** Of the wall time. */
const LEAST_IDLE = 0.02;
const IDLE = "No thread on a CPU";

/**
 * @param {Run} run
 * @returns {View}
 */
export function overview(run) {
  const { page } = run;
  const summary = `${counted(run.threadCount, "thread")} · ${counted(page.samples, "sample")}`;
  const element = el(
    "div",
    "view overview",
    el(
      "div",
      "headline",
      el("h1", { title: page.command }, el("code", {}, page.command)),
      !page.complete && el("strong", "tag alert", "Incomplete recording"),
      page.excerpt !== null && el("strong", "tag", page.excerpt),
      el("span", "muted", summary),
    ),
    figureStrip(page.globals.slice(0, MOST_FIGURES)),
    el("p", "work-notes muted", wallClock(page.wall_clock), run.workNotes),
    warnings(page.warnings),
    topFindings(run),
    el("div", "hot", hotLoops(run), el("div", "side", hotFunctions(run), categories(page.categories))),
    timeline(run, busyRows(page), 132),
  );
  return { title: "Overview", tab: "", element };
}

/** @param {Run} run */
function hotFunctions(run) {
  const { wall_s, idle_s } = run.page;
  const entries = run.functions.slice(0, MOST_FUNCTIONS).filter((code) => run.value(code, "cpu_s")).map((code) => {
    const link = el("a", { href: codeHref(code), title: code.func.name }, symbol(code.func.short_name));
    // A name in brackets, as `[libgomp.so.1+0x1f5e0]`, already says where it is.
    const module = !code.func.short_name.startsWith("[") && el("span", "muted detail", run.moduleName(code));
    const name = el("div", "name-line", swatch(run.colourOf(code)), link, traits(code).map(tag), module);
    return { name, wall: run.value(code, "wall_s") };
  });
  // Without this row, the shares of a program that mostly sleeps would not add up.
  if (idle_s > LEAST_IDLE * wall_s) {
    const label = run.page.waits.length > 0 ? el("a", { href: href("waits") }, IDLE) : IDLE;
    entries.push({ name: el("div", "name-line muted", swatch("unfilled"), label), wall: idle_s });
  }
  const rows = entries
    .sort((a, b) => (b.wall ?? 0) - (a.wall ?? 0))
    .map(({ name, wall }) => [name, seconds(wall), bar(share(wall, wall_s), wall, wall_s)]);
  return panel(
    { title: "Hottest functions", kind: "hot-functions", aside: el("a", { href: href("tree") }, "All functions") },
    plainTable([["Function", "wide"], ["Wall time", "number"], ["Of the run", "number share"]], rows),
  );
}

/** @param {Category[]} all */
function categories(all) {
  const shown = all.length > MOST_CATEGORIES ? all.slice(0, MOST_CATEGORIES - 1) : all;
  const rest = all.slice(shown.length);
  /** @type {(name: HTMLElement, pct: number, waiting?: boolean) => HTMLElement} */
  const item = (name, pct, waiting) =>
    el("li", {}, name, bar(format(pct, "percent"), pct, 100, waiting ? "waiting" : ""));
  const items = shown.map(({ name, pct, waiting }) =>
    item(el("span", { title: name }, name, waiting && tag("waiting")), pct, waiting),
  );
  const more = el("a", { href: href("run") }, `${rest.length} more`);
  if (rest.length > 0) items.push(item(more, sum(rest, ({ pct }) => pct)));
  return panel({ title: "Categories", kind: "categories", aside: "Share of CPU time" }, el("ul", {}, items));
}

/** @param {string | null} parts */
function wallClock(parts) {
  return parts && el("strong", "wall-clock", `Wall time: ${parts}. `);
}
