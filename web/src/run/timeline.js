// What each thread did over time, with a legend and a read-out for the pointer and the arrow keys.

import { clamp, el } from "#dom";
import { counted, format, seconds } from "#format";
import { onKeys } from "#keys";
import { sum } from "#lists";
import { AXIS, captions, heightOf, layOut, paint } from "#run/lanes";
import { codeHref } from "#run/model";
import { href } from "#shell";
import { hideTooltip, showTooltip } from "#tooltip";
import { note, panel, swatch } from "#widgets";

/** @import { RunPage, TimelineRow } from "../../data.js" */
/** @import { Lane } from "#run/lanes" */
/** @import { Run } from "#run/model" */

const OFF_CPU = "Off the CPU";
/** Of the CPU time. */
const LEAST_HELP = 0.05;

/**
 * The timeline's rows, less those of helper threads if together they did next to nothing.
 * @param {RunPage} page
 */
export function busyRows({ threads, timeline: { rows } }) {
  const helping = sum(threads, (thread) => (thread.worker ? 0 : thread.time_s));
  if (helping > LEAST_HELP * sum(threads, (thread) => thread.time_s)) return rows;
  return rows.filter(({ thread }) => threads[thread ?? -1]?.worker ?? true);
}

/**
 * @param {Run} run
 * @param {TimelineRow[]} rows Any that are left out must be helpers'.
 * @param {number} room The most height that the lanes may take.
 */
export function timeline(run, rows, room) {
  const { bins, rows: all } = run.page.timeline;
  const heading = { title: "Timeline", kind: "timeline" };
  if (rows.length === 0 || bins === 0) return panel(heading, note("No thread ran long enough to be drawn."));

  const lanes = layOut(run, rows, room);
  const labels = captions(lanes).map(({ label, top, height }) => {
    const element = el("span", { title: label }, label);
    Object.assign(element.style, { top: `${top}px`, lineHeight: `${height / label.split("\n").length}px` });
    return element;
  });
  const helpers = all.length - rows.length;
  const more = helpers > 0 && el("a", { href: href("threads") }, `and ${counted(helpers, "helper")}`);
  const chart = el("div", "chart", el("div", "lane-labels", labels, more), plot(run, lanes));
  return panel({ ...heading, aside: legend(run) }, chart);
}

/** @param {Run} run */
function legend(run) {
  const { series, rows } = run.page.timeline;
  const items = series
    .filter((_, at) => rows.some((row) => row.shares[at]?.length))
    .map((one) => {
      const code = run.codeOf(one);
      const label = code ? el("a", { href: codeHref(code) }, one.label) : one.label;
      return el("li", { title: one.label }, swatch(run.seriesColour(one)), label);
    });
  return el("ul", "legend", items, el("li", {}, swatch("track"), OFF_CPU));
}

/**
 * @param {Run} run
 * @param {Lane[]} lanes
 */
function plot(run, lanes) {
  const { bins } = run.page.timeline;
  const height = heightOf(lanes) + AXIS;
  const canvas = el("canvas", { "aria-hidden": "true" });
  const cursor = el("div", { class: "cursor", hidden: "" });
  const spoken = el("div", { class: "unseen", role: "status" });
  const label = "Timeline. The arrow keys move through time and threads.";
  const element = el("div", { class: "plot", tabindex: 0, role: "application", "aria-label": label });
  element.append(canvas, cursor, spoken);
  canvas.style.height = `${height}px`;

  function draw() {
    const width = element.clientWidth;
    const context = canvas.getContext("2d");
    if (!context || width === 0) return;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    paint(context, run, lanes, width);
  }
  new ResizeObserver(draw).observe(element);
  canvas.addEventListener("themechange", draw);

  let [laneAt, binAt] = [0, 0];
  /** @type {(lane: number, bin: number) => void} */
  function point(toLane, toBin) {
    [laneAt, binAt] = [clamp(toLane, 0, lanes.length - 1), clamp(toBin, 0, bins - 1)];
    const lane = lanes[laneAt];
    if (!lane) return;
    cursor.hidden = false;
    Object.assign(cursor.style, {
      left: `${(100 * binAt) / bins}%`,
      width: `${100 / bins}%`,
      top: `${lane.top}px`,
      height: `${lane.height}px`,
    });
    const content = readOut(run, lane, binAt);
    if (document.activeElement === element) spoken.textContent = content.map((line) => line.textContent).join(". ");
    showTooltip(cursor.getBoundingClientRect(), content);
  }
  function leave() {
    cursor.hidden = true;
    hideTooltip();
  }

  element.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { left, top, width } = element.getBoundingClientRect();
    point(lanes.findLastIndex((lane) => lane.top <= clientY - top), Math.floor((bins * (clientX - left)) / width));
  });
  element.addEventListener("focus", () => point(laneAt, binAt));
  element.addEventListener("pointerleave", leave);
  element.addEventListener("blur", leave);
  const leap = Math.ceil(bins / 10);
  onKeys(element, {
    ArrowLeft: () => point(laneAt, binAt - 1),
    ArrowRight: () => point(laneAt, binAt + 1),
    ArrowUp: () => point(laneAt - 1, binAt),
    ArrowDown: () => point(laneAt + 1, binAt),
    PageUp: () => point(laneAt, binAt - leap),
    PageDown: () => point(laneAt, binAt + leap),
    Home: () => point(laneAt, 0),
    End: () => point(laneAt, bins),
  });
  return element;
}

/**
 * @param {Run} run
 * @param {Lane} lane
 * @param {number} bin
 */
function readOut(run, lane, bin) {
  const { series, bin_s } = run.page.timeline;
  const parts = series.map((one, at) => ({
    label: one.label,
    colour: run.seriesColour(one),
    pct: lane.shares[at]?.[bin] ?? 0,
  }));
  const off = { label: OFF_CPU, colour: "track", pct: 100 - sum(parts, (part) => part.pct) };
  const lines = [...parts.sort((a, b) => b.pct - a.pct), off]
    .filter(({ pct }) => pct > 0.05)
    .map(({ label, colour, pct }) =>
      el("div", "reading", swatch(colour), el("span", {}, `${label} `), el("span", {}, format(pct, "percent"))),
    );
  return [el("strong", {}, `${lane.label}, ${seconds(bin * bin_s)} to ${seconds((bin + 1) * bin_s)}`), ...lines];
}
