// The one way to cut a list: its first items, and then a row for the rest, with their number and their sums.
//
// `cutTable` does all of it for a plain table. For another kind of list, `cut` divides it and `restLabel` names the
// rest. That label leads to the view that has them all, or else unfolds them in place, which the URL remembers.

import { el } from "#dom";
import { counted } from "#format";
import { fitTables } from "#space";
import { recall, remember } from "#state";
import { plainTable } from "#widgets";

/** @import { Child } from "#dom" */

/** @typedef {(Child | Child[])[]} Cells */

/**
 * @typedef {object} Cut
 * @property {number} most The rows to show, with the one for the rest.
 * @property {string} noun Of one item, and in the view only of this list: it is its key in the URL.
 * @property {string} [href] Of the view that has them all.
 */

/**
 * The rest is never a single item, since that would take the same room.
 * @template T
 * @param {readonly T[]} items
 * @param {Cut} how
 * @returns {[shown: T[], rest: T[]]}
 */
export function cut(items, { most, noun, href }) {
  const count = items.length <= most || (!href && recall(keyOf(noun))) ? items.length : most - 1;
  return [items.slice(0, count), items.slice(count)];
}

/**
 * As "9 more callers".
 * @param {number} count
 * @param {Omit<Cut, "most">} how
 * @param {() => void} [onUnfold] Shows the list again, for which `cut` now gives all of it.
 */
export function restLabel(count, { noun, href }, onUnfold) {
  const text = counted(count, `more ${noun}`);
  if (href) return el("a", { href }, text);
  const button = el("button", { type: "button", class: "link" }, text);
  button.addEventListener("click", () => {
    remember(keyOf(noun), 1);
    onUnfold?.();
  });
  return button;
}

/**
 * @template T
 * @param {Parameters<typeof plainTable>[0]} columns
 * @param {readonly T[]} items
 * @param {Cut & {row: (item: T) => Cells, sums?: (rest: T[]) => Cells, omitted?: number}} how `sums` gives the cells
 *   after the first. `omitted` counts items that the page does not hold, which belong to the rest.
 * @returns {HTMLTableElement}
 */
export function cutTable(columns, items, how) {
  const [shown, rest] = cut(items, how);
  const count = rest.length + (how.omitted ?? 0);
  if (count === 0) return plainTable(columns, shown.map(how.row));
  const unfold = () => {
    const [whole, holder] = [cutTable(columns, items, how), table.parentElement];
    table.replaceWith(whole);
    fitTables(holder ?? document);
    whole.tBodies[0]?.rows[shown.length]?.querySelector("a")?.focus();
  };
  const label = rest.length > 0 ? restLabel(count, how, unfold) : counted(count, `more ${how.noun}`);
  const sums = how.sums?.(rest) ?? [];
  const table = plainTable(columns, [...shown.map(how.row), columns.map((_, at) => (at ? sums[at - 1] : label))]);
  table.tBodies[0]?.lastElementChild?.classList.add("rest");
  return table;
}

/** @param {string} noun */
function keyOf(noun) {
  return `every-${noun.toLowerCase().replaceAll(" ", "-")}`;
}
