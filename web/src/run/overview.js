// The first screen: whether the run can be trusted, where its time went, why, and what to do first. Then its hot code.

import { cut, cutTable, restLabel } from "#cut";
import { el } from "#dom";
import { counted, format, seconds, share } from "#format";
import { sum } from "#lists";
import { firstSteps } from "#run/findings";
import { hotLoops } from "#run/hot-loops";
import { codeHref, traits } from "#run/model";
import { findingAbout, hotspotOf, whereTheTimeWent, why } from "#run/summary";
import { busyRows, timeline } from "#run/timeline";
import { trustVerdict } from "#run/trust";
import { href } from "#shell";
import { symbol } from "#symbol";
import { bar, figureStrip, panel, swatch, tag, warnings } from "#widgets";

/** @import { Category } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { View } from "#shell" */

const MOST_FIGURES = 8;
const MOST_FUNCTIONS = 12;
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
  const [hotspot, [first]] = [hotspotOf(run), page.advice.findings];
  const isExplained = hotspot !== undefined && "code" in hotspot && findingAbout(run, hotspot.code) === first;
  const element = el(
    "div",
    "view overview",
    el(
      "div",
      "headline",
      el("h1", { title: page.command }, el("code", {}, page.command)),
      page.excerpt !== null && el("strong", "tag", page.excerpt),
      el("span", "muted", counted(run.threadCount, "thread")),
    ),
    trustVerdict(page.trust),
    warnings(page.warnings),
    el(
      "div",
      "answers",
      el("div", "stack", whereTheTimeWent(run, hotspot), why(run, hotspot)),
      firstSteps(run, isExplained),
    ),
    figureStrip(page.globals.slice(0, MOST_FIGURES)),
    el("p", "work-notes muted", run.workNotes),
    el("div", "hot", hotLoops(run), el("div", "stack", hotFunctions(run), categories(page.categories))),
    timeline(run, busyRows(page), 132),
  );
  return { title: "Overview", tab: "", element };
}

/** @param {Run} run */
function hotFunctions(run) {
  const { wall_s, idle_s, omitted_functions: omitted } = run.page;
  const entries = run.functions.filter((code) => run.value(code, "cpu_s")).map((code) => {
    function name() {
      const link = el("a", { href: codeHref(code) }, symbol(code.func.short_name));
      // A name in brackets, as `[libgomp.so.1+0x1f5e0]`, already says where it is.
      const module = !code.func.short_name.startsWith("[") && el("span", "muted detail", run.moduleName(code));
      return el("div", "name-line", swatch(run.colourOf(code)), link, traits(code).map(tag), module);
    }
    return { name, wall: run.value(code, "wall_s") ?? 0 };
  });
  // Without this row, the shares of a program that mostly sleeps would not add up.
  if (idle_s > LEAST_IDLE * wall_s) {
    const label = run.page.waits.lines.length > 0 ? el("a", { href: href("waits") }, IDLE) : IDLE;
    entries.push({ name: () => el("div", "name-line muted", swatch("unfilled"), label), wall: idle_s });
  }
  const figures = (/** @type {number} */ wall) => [bar(share(wall, wall_s), wall, wall_s), seconds(wall)];
  const table = cutTable(
    [["Function", "wide"], ["Of the run", "number share"], ["Wall time", "number"]],
    entries.sort((a, b) => b.wall - a.wall),
    {
      most: MOST_FUNCTIONS,
      noun: "function",
      href: href("tree"),
      omitted: omitted.count,
      row: ({ name, wall }) => [name(), ...figures(wall)],
      sums: (rest) => figures(sum(rest, ({ wall }) => wall) + omitted.wall_s),
    },
  );
  return panel({ title: "Hottest functions", aside: el("a", { href: href("tree") }, "All functions") }, table);
}

/** @param {Category[]} all */
function categories(all) {
  const how = { most: MOST_CATEGORIES, noun: "category", href: href("run") };
  const [shown, rest] = cut(all, how);
  /** @type {(name: HTMLElement, pct: number, waiting?: boolean) => HTMLElement} */
  const item = (name, pct, waiting) =>
    el("li", {}, name, bar(format(pct, "percent"), pct, 100, waiting ? "waiting" : ""));
  const items = shown.map(({ name, pct, waiting }) =>
    item(el("span", "name-line", symbol(name), waiting && tag("waiting")), pct, waiting),
  );
  if (rest.length > 0) items.push(item(restLabel(rest.length, how), sum(rest, ({ pct }) => pct)));
  return panel({ title: "Categories", kind: "categories", aside: "Share of CPU time" }, el("ul", {}, items));
}
