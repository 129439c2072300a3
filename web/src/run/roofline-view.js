// The hot loops under the machine's peaks: a chart, and a list that chooses whose roofs it shows.

import { restLabel } from "#cut";
import { clamp, el, fill, indexAt } from "#dom";
import { format, share } from "#format";
import { listKeys, onKeys } from "#keys";
import { codeLine } from "#run/code-line";
import { ALL_LOOPS, codeHref, codeName, isNest } from "#run/model";
import { rooflinePlot } from "#run/roofline-plot";
import { recall, remember } from "#state";
import { bar, note, panel, plainTable, swatch, tag, warnings } from "#widgets";

/** @import { Roofline, Roofs } from "../../data.js" */
/** @import { Run } from "#run/model" */
/** @import { View } from "#shell" */

const READING =
  "A loop cannot rise above the roof of the level that serves its data, nor above the flat one. Far below its " +
  "lowest roof, it waits for something else: dependencies, divisions, branches or scattered accesses. The roofs are " +
  "for the chosen loop's precision and for the cores that it kept busy; hollow points ran on another number of cores.";
const TRAFFIC =
  "This loop was traced, so each level has a diamond at the FLOPs per byte that pass through it, with a line up to " +
  "that level's own roof. The shortest line is the nearest limit. A level with next to no traffic has no diamond.";

/**
 * @param {Run} run
 * @param {Roofline} roofline
 * @returns {View}
 */
export function rooflineView(run, roofline) {
  const entries = roofline.loops.flatMap((entry) => {
    const code = run.loops.get(entry.loop);
    if (!code) return [];
    // Its work is counted with the loops inside it, so its time is too.
    const line = codeLine(code, { before: swatch(run.colourOf(code)), after: isNest(code) && tag("with inner loops") });
    return [{ ...entry, code, line, link: line.querySelector("a") ?? line }];
  });
  const points = entries.flatMap(({ code, roofs }, index) => {
    const [intensity, gflops] = [run.value(code, "intensity"), run.value(code, "gflops")];
    const part = (run.value(code, "wall_s") ?? 0) / run.page.wall_s;
    const look = { label: codeName(code), href: codeHref(code), colour: run.colourOf(code) };
    return roofs && intensity && gflops ? [{ index, ...look, intensity, gflops, share: part, roofs }] : [];
  });
  const table = plainTable(
    [["Loop", "wide"], ["Of the run", "number"], ["GFLOP/s", "number"], ["FLOPs per byte", "number"]],
    entries.map(({ code, line, verdict }) => [
      [line, el("div", "verdict muted", verdict)],
      share(run.value(code, "wall_s"), run.page.wall_s),
      run.text(code, "gflops"),
      run.text(code, "intensity"),
    ]),
  );
  const rows = [...table.querySelectorAll("tbody tr")];
  const others = run.loopsBeside(entries.map(({ code }) => code)).length;
  const rest = others > 0 && el("p", "rest", restLabel(others, { noun: "loop", href: ALL_LOOPS }));
  const chart = el("div", {}, note("No hot loop has both FLOPs and bytes to place it by."));
  let chosen = -1;

  /** @param {number | null | undefined} index */
  function choose(index) {
    const point = points.find((candidate) => candidate.index === index);
    if (!point || point.index === chosen) return;
    chosen = point.index;
    remember("loop", point === points[0] ? null : (entries[chosen]?.loop ?? null));
    rows.forEach((row, at) => row.classList.toggle("chosen", at === chosen));
    fill(chart, rooflinePlot(points, point), trafficTable(point.roofs));
  }

  entries.forEach(({ link }, index) => {
    rows[index]?.setAttribute("data-index", String(index));
    link.addEventListener("focus", () => choose(index));
    onKeys(link, listKeys((step) => entries[clamp(index + step, 0, entries.length - 1)]?.link.focus()));
  });
  const wanted = recall("loop");
  choose(points[0]?.index);
  choose(entries.findIndex(({ loop }) => String(loop) === wanted));

  const element = el(
    "div",
    "view roofline",
    warnings(roofline.warning ? [roofline.warning] : []),
    el(
      "div",
      "chart-and-list",
      panel({ title: "Roofline", aside: `Peaks measured with ${roofline.instructions} kernels` }, chart, note(READING)),
      panel({ title: "Loops" }, table, rest, note(run.workNotes)),
    ),
  );
  element.addEventListener("pointerover", (event) => choose(indexAt(event)));
  return { title: "Roofline", tab: "roofline", element };
}

/** @param {Roofs} roofs */
function trafficTable({ bandwidths, traffic }) {
  if (traffic.length === 0) return null;
  const rows = traffic.map(({ intensity, gb_s, pct }, level) => [
    bandwidths[level]?.[0],
    format(intensity, Number(intensity) < 1e4 ? "number" : "amount", "~"),
    format(gb_s, "number", "~"),
    bar(format(pct, "percent", "~"), pct, 100),
  ]);
  const table = plainTable(
    [["Level", "label"], ["FLOPs per byte", "number"], ["GB/s", "number"], ["Of its roof", "number share"]],
    rows,
  );
  return el("div", "traffic-table", table, note(TRAFFIC));
}
