// The roofline's chart: the loops as points, under the roofs of the chosen one. Both axes are logarithmic.

import { svg } from "#dom";
import { counted, format } from "#format";

/** @import { Roofs } from "../../data.js" */

/**
 * @typedef {object} Point
 * @property {number} index Of its row in the list.
 * @property {string} label
 * @property {string} href
 * @property {string | undefined} colour
 * @property {number} intensity
 * @property {number} gflops
 * @property {number} share Of the run's wall time.
 * @property {Roofs} roofs
 */

/** The chart is scaled to its room, so a phone gets a smaller one, whose letters stay legible. */
const [WIDTH, HEIGHT] = innerWidth < 600 ? [380, 380] : [760, 500];
const [LEFT, RIGHT, TOP, BOTTOM] = [56, 16, 14, 40];
const [LABEL_HEIGHT, LETTER_WIDTH] = [17, 7.5];
/** A level with so many times the FLOPs per byte of the last ridge has next to no traffic, and is not drawn. */
const FAR_RIGHT = 8;

/**
 * The values with some room at both ends. Ticks are at 1, 2 and 5 in each decade, or only at 1 if there are many.
 * @param {number[]} values
 * @param {number} from In pixels.
 * @param {number} to
 */
function axis(values, from, to) {
  const [low, high] = [Math.min(...values) / 3, Math.max(...values) * 1.6];
  const [first, span] = [Math.floor(Math.log10(low)), Math.log10(high / low)];
  const decades = Array.from({ length: Math.ceil(span) + 1 }, (_, at) => first + at);
  const ticks = decades.flatMap((power) => (span > 4 ? [1] : [1, 2, 5]).map((digit) => Number(`${digit}e${power}`)));
  const at = (/** @type {number} */ value) => from + ((to - from) * Math.log10(value / low)) / span;
  return { ticks: ticks.filter((tick) => low <= tick && tick <= high), at, low };
}

/**
 * The axes are those of all the points, so that they stay still when another is chosen.
 * @param {Point[]} points
 * @param {Point} chosen
 */
export function rooflinePlot(points, chosen) {
  const ridges = points.flatMap(({ roofs }) => roofs.bandwidths.map(([, gbs]) => roofs.peak_gflops / gbs));
  const farthest = FAR_RIGHT * Math.max(...ridges);
  const levels = points.flatMap(({ roofs }) => roofs.traffic.flatMap(({ intensity }) => intensity ?? []));
  const intensities = [...points.map((point) => point.intensity), ...levels.filter((value) => value <= farthest)];
  const x = axis([...intensities, ...ridges], LEFT, WIDTH - RIGHT);
  const floors = points.flatMap(({ intensity, roofs }) => roofs.bandwidths.map(([, gbs]) => gbs * intensity));
  const rates = points.flatMap(({ gflops, roofs }) => [gflops, roofs.peak_gflops]);
  const y = axis([...rates, Math.min(...floors, ...rates)], HEIGHT - BOTTOM, TOP);
  const { cores, peak_gflops: peak, bandwidths, nearest, traffic } = chosen.roofs;

  const across = traffic.length > 0 ? "FLOPs per byte" : "FLOPs per byte loaded or stored";
  const grid = [
    ...x.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: x.at(tick), x2: x.at(tick), y1: TOP, y2: HEIGHT - BOTTOM }),
      svg("text", { x: x.at(tick), y: HEIGHT - BOTTOM + 15, "text-anchor": "middle" }, String(tick)),
    ]),
    ...y.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: LEFT, x2: WIDTH - RIGHT, y1: y.at(tick), y2: y.at(tick) }),
      svg("text", { x: LEFT - 6, y: y.at(tick) + 4, "text-anchor": "end" }, String(tick)),
    ]),
    svg("text", { x: (WIDTH + LEFT) / 2, y: HEIGHT - 6, "text-anchor": "middle" }, across),
    svg("text", { transform: `translate(12 ${HEIGHT / 2}) rotate(-90)`, "text-anchor": "middle" }, "GFLOP/s"),
  ];

  /** @type {(isNearest: boolean, ...parts: Node[]) => Node} */
  const roof = (isNearest, ...parts) => svg("g", { class: isNearest ? "roof nearest" : "roof" }, ...parts);
  const slopes = bandwidths.map(([name, gbs], level) => {
    const start = Math.max(x.low, y.low / gbs);
    const [x1, y1, x2, y2] = [x.at(start), y.at(start * gbs), x.at(peak / gbs), y.at(peak)];
    const angle = (Math.atan2(y2 - y1, x2 - x1) * 180) / Math.PI;
    const roomAbove = y.at(gbs) - y.at(bandwidths[level - 1]?.[1] ?? Infinity);
    const isCramped = roomAbove * Math.cos((angle * Math.PI) / 180) < LABEL_HEIGHT;
    const place = { transform: `translate(${x1} ${y1}) rotate(${angle})`, x: 14, y: isCramped ? 13 : -4 };
    // Two cramped roofs in a row must not have their labels side by side.
    if (isCramped && level % 2) place.x += 84;
    const label = svg("text", place, `${name} ${format(gbs, "count")} GB/s`);
    return roof(level === nearest, svg("line", { x1, y1, x2, y2 }), label);
  });
  const fastest = Math.max(0, ...bandwidths.map(([, gbs]) => gbs));
  const top = roof(
    nearest === null,
    svg("line", { x1: x.at(fastest ? peak / fastest : x.low), x2: WIDTH - RIGHT, y1: y.at(peak), y2: y.at(peak) }),
    svg(
      "text",
      { x: WIDTH - RIGHT - 4, y: y.at(peak) - 6, "text-anchor": "end" },
      `${format(peak, "count")} GFLOP/s on ${counted(cores, "core")}`,
    ),
  );

  const height = y.at(chosen.gflops);
  const marks = bandwidths.flatMap(([name, gbs], level) => {
    const intensity = traffic[level]?.intensity ?? Infinity;
    if (intensity > farthest) return [];
    return [{ name, level, at: x.at(intensity), up: y.at(Math.min(peak, gbs * intensity)) }];
  });
  const own = marks.map(({ name, level, at, up }, index) => {
    // The names of levels with about the same traffic are stacked.
    const near = marks.slice(0, index).filter((other) => Math.abs(other.at - at) < 4 * LETTER_WIDTH).length;
    return svg(
      "g",
      { class: level === nearest ? "traffic nearest" : "traffic" },
      svg("line", { x1: x.at(chosen.intensity), x2: at, y1: height, y2: height }),
      svg("line", { x1: at, x2: at, y1: height, y2: up }),
      svg("path", { d: `M${at} ${height - 5}l5 5l-5 5l-5 -5z` }),
      svg("text", { x: at + 5, y: height - 9 - 12 * near }, name),
    );
  });

  /** @param {Point} point */
  function dot(point) {
    const [cx, cy, r] = [x.at(point.intensity), y.at(point.gflops), 4 + 7 * Math.sqrt(point.share)];
    const kinds = ["point", point === chosen && "chosen", point.roofs.cores !== cores && "elsewhere"];
    const attributes = { class: kinds.filter(Boolean).join(" "), href: point.href, tabindex: -1 };
    const link = svg(
      "a",
      { ...attributes, "data-index": point.index, "aria-label": point.label },
      svg("circle", { cx, cy, r }),
    );
    link.style.color = `var(--${point.colour ?? "other"})`;
    // The roofs are above and to the left.
    const left = cx + r + LETTER_WIDTH * point.label.length > WIDTH - RIGHT;
    const place = { x: cx + (left ? -r : r), y: cy + r + 10, "text-anchor": left ? "end" : "start" };
    if (point === chosen) link.append(svg("text", place, point.label));
    return link;
  }
  const label = `Roofline for ${counted(cores, "core")}`;
  return svg(
    "svg",
    { class: "roofline-plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": label },
    ...grid,
    ...slopes,
    top,
    ...points.filter((point) => point !== chosen).map(dot),
    ...own,
    dot(chosen),
  );
}
