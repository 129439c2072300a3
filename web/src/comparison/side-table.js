// A table with columns for each run. None gives way: where they do not fit, each row's figures go under its name.

import { sideLink } from "#comparison/cells";
import { letter } from "#comparison/model";
import { cutTable } from "#cut";
import { el } from "#dom";

/** @import { Comparison } from "#comparison/model" */
/** @import { Cells, Cut } from "#cut" */
/** @import { Child } from "#dom" */

/**
 * @template T
 * @typedef {object} SideColumn
 * @property {Child} heading
 * @property {string} label The run's letter, for when the headings have gone. Empty for a run's further columns.
 * @property {(item: T) => Child | Child[]} cell
 * @property {(rest: T[]) => Child} [sum]
 */

/** In pixels. */
const [FOR_NAMES, FOR_COLUMN] = [210, 80];

/**
 * @template T
 * @param {Comparison} comparison
 * @param {number} side
 * @param {Pick<SideColumn<T>, "cell" | "sum">} content
 * @returns {SideColumn<T>}
 */
export function sideColumn({ page, labels }, side, content) {
  return { heading: sideLink(page, side, { label: labels[side] }), label: letter(side), ...content };
}

/**
 * @template T
 * @param {{heading: string, cell: (item: T) => Child | Child[], under?: (item: T) => Child}} names `under` is a line
 *   of the table's whole width.
 * @param {SideColumn<T>[]} columns
 * @param {readonly T[]} items
 * @param {Cut & {omitted?: number}} cut With `under`, it must have an `href`.
 */
export function sideTable(names, columns, items, cut) {
  /** @type {(name: Cells, figure: (column: SideColumn<T>) => Child | Child[]) => Cells} */
  const cells = (name, figure) => [
    ...name,
    ...columns.map((column) => el("div", { "data-label": column.label }, el("div", {}, figure(column)))),
  ];
  const headings = columns.map(({ heading }) => /** @type {[Child, string]} */ ([heading, "number run keep"]));
  const table = cutTable([[names.heading, "wide"], ...headings], items, {
    ...cut,
    row: (item) => cells([names.cell(item)], ({ cell }) => cell(item)),
    sums: (rest) => cells([], ({ sum }) => sum?.(rest)),
  });
  [...table.querySelectorAll("tbody tr:not(.rest)")].forEach((row, at) => {
    const under = items[at] !== undefined && names.under?.(items[at]);
    if (under) row.after(el("tr", "under", el("td", { colspan: columns.length + 1 }, under)));
  });
  const element = el("div", columns.length > 6 ? "by-side many" : "by-side", table);
  element.style.setProperty("--columns", String(columns.length));
  const fit = () => element.classList.toggle("lined", element.clientWidth < FOR_NAMES + FOR_COLUMN * columns.length);
  element.addEventListener("fit", fit, true);
  return element;
}
