// Speed-up over the number of workers, against the ideal.

import { letter } from "#comparison/model";
import { el, svg } from "#dom";
import { counted, format } from "#format";
import { groupBy, peak } from "#lists";
import { panel } from "#widgets";

/** @import { Comparison } from "#comparison/model" */

const [WIDEST, HEIGHT] = [620, 190];
/** What the frame takes of the window, and from which width on the plot has only a share of it, beside the runs. */
const [MARGINS, BESIDE_FROM, SHARE] = [50, 1000, 3 / 7];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, 30, 14, 32];
/** From this ratio of workers on, a linear axis would crowd the small counts into a corner. */
const LOGARITHMIC_FROM = 16;
const COLOURS = 6;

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

/** @param {Comparison} comparison */
export function speedupPlot({ page }) {
  // A picture that is scaled down has text that nobody can read.
  const width = Math.min(WIDEST, innerWidth * (innerWidth < BESIDE_FROM ? 1 : SHARE) - MARGINS);
  const points = page.sides
    .flatMap(({ name, workers, speedup, baseline, ideal_speedup, spread }, side) => {
      const range = spread.map((time) => (page.sides[0]?.wall_s ?? 0) / time);
      const ideal = (ideal_speedup ?? 0) * (page.sides[baseline ?? -1]?.speedup ?? 0);
      return speedup && ideal ? [{ name, side, workers, speedup, baseline, ideal, range }] : [];
    })
    .sort((a, b) => a.workers - b.workers);
  const counts = [...new Set(points.map((point) => point.workers))];
  const [fewest = 1, most = 1] = [counts[0], counts.at(-1)];
  const logarithmic = most / fewest >= LOGARITHMIC_FROM;
  const heights = points.flatMap(({ ideal, range }) => [ideal, ...range]);
  const vertical = axis(Math.min(...heights), peak(heights, (y) => y), logarithmic && page.scaling === "strong");
  const warp = logarithmic ? Math.log2 : (/** @type {number} */ value) => value;
  const x = (/** @type {number} */ workers) =>
    LEFT + 10 + ((width - LEFT - RIGHT - 10) * (warp(workers) - warp(fewest))) / (warp(most) - warp(fewest) || 1);
  const y = (/** @type {number} */ speedup) => HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * vertical.at(speedup);
  const builds = [...groupBy(points, ({ baseline }) => baseline)];
  const colour = (/** @type {number | null} */ baseline) =>
    `--colour: var(--series-${builds.findIndex(([first]) => first === baseline) % COLOURS})`;
  const lines = builds.flatMap(([baseline, own]) => {
    const line = (/** @type {"speedup" | "ideal"} */ key) => {
      const corners = own.map((point) => `${x(point.workers)},${y(point[key])}`).join(" ");
      return svg("polyline", { class: key, points: corners, style: colour(baseline) });
    };
    // Runs with the same workers divide them differently among ranks and threads, and are no one curve.
    const isCurve = new Set(own.map(({ workers }) => workers)).size === own.length;
    return isCurve ? [line("ideal"), line("speedup")] : [line("ideal")];
  });

  const grid = vertical.ticks.flatMap((tick) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT + 10, y1: y(tick), y2: y(tick) }),
    svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, `${Number(tick.toPrecision(3))}×`),
  ]);
  const below = (/** @type {number} */ at, /** @type {number} */ down, /** @type {string} */ text) =>
    svg("text", { x: at, y: HEIGHT - BOTTOM + down, "text-anchor": "middle" }, text);
  const marks = points.map(({ name, side, workers, speedup, baseline, range: [high = speedup, low = speedup] }) =>
    svg(
      "g",
      { class: "point", style: colour(baseline) },
      svg("title", {}, `${name}: ${format(speedup, "ratio")} with ${counted(workers, "worker")}`),
      svg("line", { x1: x(workers), x2: x(workers), y1: y(low), y2: y(high) }),
      svg("circle", { cx: x(workers), cy: y(speedup), r: 3.5 }),
      svg("text", { x: x(workers) + 6, y: y(speedup) + 13 }, letter(side)),
    ),
  );
  const plot = svg(
    "svg",
    { class: "speedup-plot", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": "Speed-up by workers" },
    ...grid,
    ...counts.map((workers) => below(x(workers), 15, String(workers))),
    below((width + LEFT - RIGHT) / 2, 29, "Workers"),
    ...lines,
    ...marks,
  );
  const aside = el("span", {}, `Dashed: ideal ${page.scaling} scaling`, logarithmic && " · logarithmic");
  return panel({ title: "Speed-up", aside }, plot);
}
