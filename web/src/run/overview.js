// The first screen: the run's key figures, its hottest code, its categories and its timeline.

import { el } from "#dom";
import { counted, format, seconds, share } from "#format";
import { hotLoops } from "#run/hot-loops";
import { codeHref, traits } from "#run/model";
import { timeline } from "#run/timeline";
import { href } from "#shell";
import { bar, figureStrip, note, panel, plainTable, swatch, tag } from "#widgets";

/** @import { RunPage } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { View } from "#shell" */

const MOST_FIGURES = 8;
const MOST_FUNCTIONS = 20;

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
      el("span", "muted", summary),
    ),
    figureStrip(page.globals.slice(0, MOST_FIGURES)),
    warnings(page.warnings),
    el("div", "hot", hotLoops(run), el("div", "side", hotFunctions(run), categories(page))),
    timeline(run, 132),
  );
  return { title: "Overview", tab: "", element };
}

/**
 * One line until it is opened.
 * @param {string[]} texts
 */
function warnings([first, ...others]) {
  if (first === undefined) return null;
  return el(
    "details",
    "warnings",
    el("summary", {}, el("strong", {}, counted(others.length + 1, "warning")), first),
    others.map((text) => el("p", {}, text)),
  );
}

/** @param {Run} run */
function hotFunctions(run) {
  const rows = run.functions.slice(0, MOST_FUNCTIONS).map((code) => {
    const wall = run.value(code, "wall_s");
    const link = el("a", { href: codeHref(code), title: code.func.name }, code.func.short_name);
    return [
      [swatch(run.colourOf(code)), link, ...traits(code).map(tag), el("span", "muted detail", run.moduleName(code))],
      seconds(wall),
      bar(share(wall, run.page.wall_s), wall, run.page.wall_s),
    ];
  });
  return panel(
    { title: "Hottest functions", kind: "hot-functions", aside: el("a", { href: href("tree") }, "All functions") },
    rows.length > 0
      ? plainTable([["Function", "wide"], ["Wall time", "number"], ["Of the run", "number share"]], rows)
      : note("The run has no samples. Profile a longer run, or raise ", el("code", {}, "--rate"), "."),
  );
}

/** @param {RunPage} page */
function categories(page) {
  const items = page.categories
    .filter(({ pct }) => pct > 0)
    .map(({ name, pct, waiting }) =>
      el(
        "li",
        {},
        el("span", { title: name }, name, waiting && tag("waiting")),
        bar(format(pct, "percent"), pct, 100, waiting ? "waiting" : ""),
      ),
    );
  return panel({ title: "Categories", kind: "categories", aside: "Share of CPU time" }, el("ul", {}, items));
}
