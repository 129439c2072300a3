// The time that each run lost against ideal scaling, as stacked bars: by its cause, and by the code that lost it.

import { sideLink, signed } from "#comparison/cells";
import { changeOf, title } from "#comparison/model";
import { el } from "#dom";
import { peak, sum } from "#lists";
import { brief } from "#names";
import { explained, hideTooltip, showTooltip } from "#tooltip";
import { panel, swatch } from "#widgets";

/** @import { ComparisonPage } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */

/** @typedef {{name: string, label: HTMLElement, colour: string, time: (side: number) => number}} Series */

const MOST_SERIES = 5;
/** Of the largest loss. */
const LEAST_SHARE = 0.02;

/**
 * The sides that scale from another.
 * @param {ComparisonPage} page
 */
export function scaledSides({ sides }) {
  return sides.flatMap(({ baseline }, side) => (baseline === null || baseline === side ? [] : side));
}

/** @param {Comparison} comparison */
export function lossByCause(comparison) {
  const { page } = comparison;
  const colours = ["series-5", "series-1", "series-3", "series-0", "other"];
  const series = page.causes.map((cause, at) => ({
    name: cause.label,
    label: explained(el("span", {}, cause.label), cause),
    colour: colours[at] ?? "other",
    time: (/** @type {number} */ side) => page.sides[side]?.loss?.[at] ?? 0,
  }));
  return stacks(comparison, "Lost time by cause", series);
}

/** @param {Comparison} comparison */
export function lossByLoop(comparison) {
  const { page, items } = comparison;
  const lost = (/** @type {Item} */ { row }, /** @type {number} */ side) =>
    changeOf(row, side, { exclusive: true, loss: true })?.[0] ?? 0;
  const least = LEAST_SHARE * peak(page.sides, (side) => side.lost_s);
  const worst = items
    .filter(({ row }) => !row.waiting)
    .map((item) => ({ item, most: peak(scaledSides(page), (side) => lost(item, side)) }))
    .filter(({ most }) => most > least)
    .sort((a, b) => b.most - a.most);
  /** @type {Series[]} */
  const series = worst.slice(0, MOST_SERIES).map(({ item, item: { href, row } }, at) => ({
    name: title(row),
    label: el("a", { href, title: row.full_name }, brief(title(row)), row.loop && ` ${brief(row.name)}`),
    colour: `series-${at}`,
    time: (side) => lost(item, side),
  }));
  /** @param {number} side */
  const rest = (side) => (page.sides[side]?.lost_s ?? 0) - sum(series, ({ time }) => time(side));
  const name = "All the rest";
  const others = { name, label: el("span", {}, name), colour: "other", time: rest };
  return stacks(comparison, "Lost time by loop", [...series, others]);
}

/**
 * What beats the ideal goes to the left of zero.
 * @param {Comparison} comparison
 * @param {string} heading
 * @param {Series[]} series
 */
function stacks({ page, labels }, heading, series) {
  const sides = scaledSides(page);
  const reach = (/** @type {number} */ sign) =>
    peak(sides, (side) => sum(series, ({ time }) => Math.max(0, sign * time(side))));
  const [gained, span] = [reach(-1), reach(-1) + reach(1) || 1];

  /** @param {number} side */
  function stack(side) {
    const ends = { left: gained, right: gained };
    const pieces = series.map(({ colour, time }) => {
      const length = time(side);
      const start = length < 0 ? (ends.left += length) : (ends.right += length) - length;
      const [left, width] = [start, Math.abs(length)].map((part) => (100 * part) / span);
      return el("span", { style: `left: ${left}%; width: ${width}%; background: var(--${colour})` });
    });
    const figures = series.map(({ name, colour, time }) => ({ name, colour, text: signed(time(side), "seconds") }));
    const label = figures.map(({ name, text }) => `${name} ${text}`).join(", ");
    const style = `--zero: ${(100 * gained) / span}%`;
    const element = el("div", { class: "stacked", role: "img", tabindex: 0, "aria-label": label, style }, pieces);
    const readings = figures.map(({ name, colour, text }) =>
      el("div", "reading", swatch(colour), el("span", {}, name), el("span", {}, text)),
    );
    for (const event of ["pointerenter", "focus"]) {
      element.addEventListener(event, () => showTooltip(element.getBoundingClientRect(), readings));
    }
    for (const event of ["pointerleave", "blur"]) element.addEventListener(event, hideTooltip);
    return element;
  }
  const total = (/** @type {number} */ side) => signed(page.sides[side]?.lost_s ?? null, "seconds");
  const name = (/** @type {number} */ side) => sideLink(page, side, { label: labels[side] });
  return panel(
    { title: heading, aside: "Against ideal scaling" },
    el("div", "stacks", sides.flatMap((side) => [name(side), stack(side), el("span", {}, total(side))])),
    el("ul", "legend", series.map(({ label, colour }) => el("li", {}, swatch(colour), label))),
  );
}
