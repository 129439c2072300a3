// What each thread did over time, with a legend and a read-out for the pointer and the arrow keys.

import { clamp, el } from "#dom";
import { counted, format, seconds } from "#format";
import { onKeys } from "#keys";
import { sum } from "#lists";
import { brief } from "#names";
import { codeLabel } from "#run/code-line";
import { codeHref } from "#run/model";
import { AXIS, captions, heightOf, layOut, paint } from "#run/tracks";
import { href } from "#shell";
import { choosing } from "#state";
import { hideTooltip, showTooltip } from "#tooltip";
import { note, panel, swatch } from "#widgets";

/** @import { RunPage, TimelineRow } from "../../data.js" */
/** @import { Track } from "#run/tracks" */
/** @import { Run } from "#run/model" */

const WITH_HELPERS = choosing(href("threads"), { helpers: "1", all: "open" });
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
 * @param {number} room The most height that the tracks may take.
 */
export function timeline(run, rows, room) {
  const { bins, rows: all } = run.page.timeline;
  const heading = { title: "Timeline", kind: "timeline" };
  if (rows.length === 0 || bins === 0) return panel(heading, note("No thread ran long enough to be drawn."));

  const tracks = layOut(run, rows, room);
  const labels = captions(tracks).map(({ label, top, height }) => {
    const element = el("span", { title: label }, label);
    Object.assign(element.style, { top: `${top}px`, lineHeight: `${height / label.split("\n").length}px` });
    return element;
  });
  const helpers = all.length - rows.length;
  const more = helpers > 0 && el("a", { href: WITH_HELPERS }, `and ${counted(helpers, "helper")}`);
  const chart = el("div", "chart", el("div", "track-labels", labels, more), plot(run, tracks));
  return panel({ ...heading, aside: legend(run) }, chart);
}

/** @param {Run} run */
function legend(run) {
  const { series, rows } = run.page.timeline;
  const items = series
    .filter((_, at) => rows.some((row) => row.shares[at]?.length))
    .map((one) => {
      const code = run.codeOf(one);
      const label = code ? el("a", { href: codeHref(code) }, codeLabel(code)) : one.label;
      return el("li", "name-line", swatch(run.seriesColour(one)), label);
    });
  return el("ul", "legend", items, el("li", {}, swatch("unfilled"), OFF_CPU));
}

/**
 * @param {Run} run
 * @param {Track[]} tracks
 */
function plot(run, tracks) {
  const { bins } = run.page.timeline;
  const height = heightOf(tracks) + AXIS;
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
    paint(context, run, tracks, width);
  }
  new ResizeObserver(draw).observe(element);
  canvas.addEventListener("themechange", draw);

  let [trackAt, binAt] = [0, 0];
  /** @type {(track: number, bin: number) => void} */
  function point(toTrack, toBin) {
    [trackAt, binAt] = [clamp(toTrack, 0, tracks.length - 1), clamp(toBin, 0, bins - 1)];
    const track = tracks[trackAt];
    if (!track) return;
    cursor.hidden = false;
    Object.assign(cursor.style, {
      left: `${(100 * binAt) / bins}%`,
      width: `${100 / bins}%`,
      top: `${track.top}px`,
      height: `${track.height}px`,
    });
    const content = readOut(run, track, binAt);
    if (document.activeElement === element) spoken.textContent = content.map((line) => line.textContent).join(". ");
    showTooltip(cursor.getBoundingClientRect(), content);
  }
  function leave() {
    cursor.hidden = true;
    hideTooltip();
  }

  element.addEventListener("pointermove", ({ clientX, clientY }) => {
    const { left, top, width } = element.getBoundingClientRect();
    point(tracks.findLastIndex((track) => track.top <= clientY - top), Math.floor((bins * (clientX - left)) / width));
  });
  element.addEventListener("focus", () => point(trackAt, binAt));
  element.addEventListener("pointerleave", leave);
  element.addEventListener("blur", leave);
  const leap = Math.ceil(bins / 10);
  onKeys(element, {
    ArrowLeft: () => point(trackAt, binAt - 1),
    ArrowRight: () => point(trackAt, binAt + 1),
    ArrowUp: () => point(trackAt - 1, binAt),
    ArrowDown: () => point(trackAt + 1, binAt),
    PageUp: () => point(trackAt, binAt - leap),
    PageDown: () => point(trackAt, binAt + leap),
    Home: () => point(trackAt, 0),
    End: () => point(trackAt, bins),
  });
  return element;
}

/**
 * @param {Run} run
 * @param {Track} track
 * @param {number} bin
 */
function readOut(run, track, bin) {
  const { series, bin_s, start_s } = run.page.timeline;
  const parts = series.map((one, at) => ({
    label: brief(one.label),
    colour: run.seriesColour(one),
    pct: track.shares[at]?.[bin] ?? 0,
  }));
  const off = { label: OFF_CPU, colour: "unfilled", pct: 100 - sum(parts, (part) => part.pct) };
  const lines = [...parts.sort((a, b) => b.pct - a.pct), off]
    .filter(({ pct }) => pct > 0.05)
    .map(({ label, colour, pct }) =>
      el("div", "reading", swatch(colour), el("span", {}, `${label} `), el("span", {}, format(pct, "percent"))),
    );
  const [from, to] = [bin, bin + 1].map((edge) => seconds(start_s + edge * bin_s));
  return [el("strong", {}, `${track.label}, ${from} to ${to}`), ...lines];
}
