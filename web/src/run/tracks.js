// The timeline's tracks: which there are, where each lies, and how it is painted.

import { clamp } from "#dom";
import { counted, format } from "#format";
import { groupBy, peak, sum } from "#lists";
import { themeValue } from "#theme";

/** @import { TimelineRow } from "../../data.js" */
/** @import { Run } from "#run/model" */

/**
 * @typedef {object} Track
 * @property {string} label
 * @property {number[][]} shares For each series, the percentage of each bin.
 * @property {number} full The sum of shares that fills the track's height.
 * @property {number} top
 * @property {number} height
 */

/** @typedef {{label: string, shares: number[][], threads: number}} Band */

const LABELLED = 13;
const TALLEST = 44;
const SUMMARY = 30;
const GAP = 2;
export const AXIS = 18;

/**
 * Where threads are too many to label, the mean of all comes first. The first thread then keeps a tall track,
 * since serial code is one thread in 128 and would vanish in both the mean and a track one pixel high.
 * @param {Run} run
 * @param {TimelineRow[]} rows
 * @param {number} room The height to stay within.
 * @returns {Track[]}
 */
export function layOut(run, rows, room) {
  const { bins, rows: allRows } = run.page.timeline;
  const pooled = run.threadCount - allRows.filter((row) => row.thread !== null).length;
  const bands = rows.map(({ thread, shares }) => {
    const listed = run.page.threads[thread ?? -1];
    return { label: listed ? run.threadLabel(listed) : `mean of ${pooled} more`, shares, threads: listed ? 1 : pooled };
  });

  let top = 0;
  /** @type {(band: Band, height: number, full?: number) => Track} */
  const place = ({ label, shares }, height, full = 100) => {
    const track = { label, shares, full, top, height };
    top += height + (height >= LABELLED ? GAP : 0);
    return track;
  };
  const even = Math.floor(room / bands.length) - GAP;
  if (even >= LABELLED) return bands.map((band) => place(band, Math.min(even, TALLEST)));

  const all = mean(run, bands);
  const full = peak([...Array(bins).keys()], (bin) => sum(all.shares, (row) => row[bin] ?? 0));
  const rest = room - SUMMARY - LABELLED - 2 * GAP;
  // A track under one pixel would not be drawn at all, so neighbours share one.
  const sharing = Math.ceil((bands.length - 1) / rest);
  const thin = [...groupBy([...bands.slice(1).entries()], ([at]) => Math.floor(at / sharing)).values()];
  const height = Math.min(Math.floor(rest / thin.length), LABELLED - 1);
  return [
    place({ ...all, label: `all ${counted(all.threads, "thread")}` }, SUMMARY, full),
    ...bands.slice(0, 1).map((band) => place(band, LABELLED)),
    ...thin.map((group) => place(mean(run, group.map(([, band]) => band)), height)),
  ];
}

/**
 * @param {Run} run
 * @param {Band[]} bands
 * @returns {Band}
 */
function mean(run, bands) {
  const [first] = bands;
  if (first && bands.length === 1) return first;
  const { series, bins } = run.page.timeline;
  const threads = sum(bands, (band) => band.threads);
  const shares = series.map((_, at) =>
    [...Array(bins).keys()].map((bin) => sum(bands, (band) => band.threads * (band.shares[at]?.[bin] ?? 0)) / threads),
  );
  return { label: `mean of ${first?.label} and ${threads - 1} more`, shares, threads };
}

/**
 * @param {CanvasRenderingContext2D} context In CSS pixels.
 * @param {Run} run
 * @param {Track[]} tracks
 * @param {number} width
 */
export function paint(context, run, tracks, width) {
  const { series, bins, bin_s, start_s } = run.page.timeline;
  const colours = series.map((one) => themeValue(run.seriesColour(one)));
  const unfilled = themeValue("unfilled");
  // Edges fall on device pixels, or seams would show between neighbouring bins.
  const snap = (/** @type {number} */ at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
  /** @type {(colour: string | undefined, x0: number, x1: number, y0: number, y1: number) => void} */
  const box = (colour, x0, x1, y0, y1) => {
    context.fillStyle = colour ?? unfilled;
    context.fillRect(snap(x0), snap(y0), snap(x1) - snap(x0), snap(y1) - snap(y0));
  };

  for (const { shares, full, top, height } of tracks) {
    const bottom = top + height - (height >= 4 && height < LABELLED ? 1 : 0);
    box(unfilled, 0, width, top, bottom);
    for (let bin = 0; bin < bins; bin++) {
      const [left, right] = [(width * bin) / bins, (width * (bin + 1)) / bins];
      const parts = shares.map((row) => row[bin] ?? 0);
      const busy = sum(parts, (part) => part);
      if (busy === 0) continue;
      if (height < LABELLED) {
        // Too thin to stack: the largest series, paler the less the thread ran.
        context.globalAlpha = clamp(0.45 + (0.55 * busy) / full, 0, 1);
        box(colours[parts.indexOf(Math.max(...parts))], left, right, top, bottom);
        context.globalAlpha = 1;
        continue;
      }
      let floor = bottom;
      parts.forEach((part, at) => {
        const ceiling = floor - (height * part) / Math.max(full, busy);
        if (part > 0) box(colours[at], left, right, ceiling, floor);
        floor = ceiling;
      });
    }
  }
  paintAxis(context, start_s, bins * bin_s, width, heightOf(tracks));
}

/** @param {Track[]} tracks */
export function heightOf(tracks) {
  return Math.ceil(peak(tracks, (track) => track.top + track.height));
}

/**
 * The label of each tall track, with its scale where a full track is not 100 %, and one for all the thin ones.
 * @param {Track[]} tracks
 * @returns {{label: string, top: number, height: number}[]}
 */
export function captions(tracks) {
  const thin = tracks.filter((track) => track.height < LABELLED);
  const tall = tracks
    .filter((track) => track.height >= LABELLED)
    .map((track) => {
      const scale = track.full > 99 ? "" : `\n0 to ${format(track.full, "percent")}`;
      return { ...track, label: track.label + scale };
    });
  const [first] = thin;
  if (!first) return tall;
  return [...tall, { label: "the other threads", top: first.top, height: first.height * thin.length }];
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {number} start
 * @param {number} duration
 * @param {number} width
 * @param {number} top
 */
function paintAxis(context, start, duration, width, top) {
  if (duration <= 0) return;
  const wanted = (duration * 90) / width;
  const power = 10 ** Math.floor(Math.log10(wanted));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= wanted) ?? 10);
  context.fillStyle = themeValue("muted");
  context.font = `11px ${themeValue("sans")}`;
  for (let tick = Math.ceil(start / step - 1e-6); tick * step < start + duration; tick++) {
    const x = Math.round((width * (tick * step - start)) / duration);
    const text = `${Number((tick * step).toPrecision(6))} s`;
    context.fillRect(x, top, 1, 5);
    if (x + 4 + context.measureText(text).width < width) context.fillText(text, x + 4, top + 14);
  }
}
