// Speed-up over the number of workers, against the ideal.

import { letter } from "#comparison/model";
import { el, svg } from "#dom";
import { counted, format } from "#format";
import { peak } from "#lists";
import { panel } from "#widgets";

/** @import { ComparisonPage } from "../../comparison.js" */

const [WIDTH, HEIGHT] = [620, 190];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 30, 14, 32];
/** From this ratio of workers on, a linear axis would crowd the small counts into a corner. */
const LOGARITHMIC_FROM = 16;

/**
 * Round values that span `low` to `high`, and where a value lies between the first and the last, from 0 to 1.
 * @param {number} low
 * @param {number} high
 * @param {boolean} logarithmic
 */
function axis(low, high, logarithmic) {
  const warp = logarithmic ? Math.log2 : (/** @type {number} */ value) => value;
  const step = logarithmic ? Math.ceil(Math.log2(high / low) / 7) || 1 : 2 ** Math.ceil(Math.log2(high / 5));
  const [first, last] = [logarithmic ? Math.floor(warp(low) / step) : 0, Math.ceil(warp(high) / step)];
  const steps = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  const at = (/** @type {number} */ value) => (warp(value) / step - first) / (last - first || 1);
  return { ticks: steps.map((value) => (logarithmic ? 2 ** value : value)), at };
}

/** @param {ComparisonPage} page */
export function speedupPlot(page) {
  const points = page.sides
    .flatMap(({ name, workers, speedup, ideal_speedup: ideal, spread }, side) => {
      const range = spread.map((time) => (page.sides[0]?.wall_s ?? 0) / time);
      return speedup && ideal ? [{ name, side, workers, speedup, ideal, range }] : [];
    })
    .sort((a, b) => a.workers - b.workers);
  const counts = [...new Set(points.map((point) => point.workers))];
  const [fewest = 1, most = 1] = [counts[0], counts.at(-1)];
  const logarithmic = most / fewest >= LOGARITHMIC_FROM;
  const heights = points.flatMap(({ ideal, range }) => [ideal, ...range]);
  const vertical = axis(Math.min(...heights), peak(heights, (y) => y), logarithmic && page.scaling === "strong");
  const warp = logarithmic ? Math.log2 : (/** @type {number} */ value) => value;
  const x = (/** @type {number} */ workers) =>
    LEFT + 10 + ((WIDTH - LEFT - RIGHT - 10) * (warp(workers) - warp(fewest))) / (warp(most) - warp(fewest) || 1);
  const y = (/** @type {number} */ speedup) => HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * vertical.at(speedup);
  const line = (/** @type {"speedup" | "ideal"} */ key) =>
    svg("polyline", { class: key, points: points.map((point) => `${x(point.workers)},${y(point[key])}`).join(" ") });

  const grid = vertical.ticks.flatMap((tick) => [
    svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT + 10, y1: y(tick), y2: y(tick) }),
    svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, `${Number(tick.toPrecision(3))}×`),
  ]);
  const below = (/** @type {number} */ at, /** @type {number} */ down, /** @type {string} */ text) =>
    svg("text", { x: at, y: HEIGHT - BOTTOM + down, "text-anchor": "middle" }, text);
  const marks = points.map(({ name, side, workers, speedup, range: [high = speedup, low = speedup] }) =>
    svg(
      "g",
      { class: "point" },
      svg("title", {}, `${name}: ${format(speedup, "ratio")} with ${counted(workers, "worker")}`),
      svg("line", { x1: x(workers), x2: x(workers), y1: y(low), y2: y(high) }),
      svg("circle", { cx: x(workers), cy: y(speedup), r: 3.5 }),
      svg("text", { x: x(workers) + 6, y: y(speedup) + 13 }, letter(side)),
    ),
  );
  const plot = svg(
    "svg",
    { class: "speedup-plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Speed-up by workers" },
    ...grid,
    ...counts.map((workers) => below(x(workers), 15, String(workers))),
    below((WIDTH + LEFT - RIGHT) / 2, 29, "Workers"),
    line("ideal"),
    // Runs with the same workers are different builds, and no one curve.
    ...(counts.length === points.length ? [line("speedup")] : []),
    ...marks,
  );
  const aside = el("span", {}, `Dashed: ideal ${page.scaling} scaling`, logarithmic && " · logarithmic");
  return panel({ title: "Speed-up", aside }, plot);
}
