// A scrolling list of source lines or instructions, with a cursor and marks that the other pane sets.

import { clamp, el, freshId, indexAt } from "#dom";
import { seconds, share } from "#format";
import { listKeys, onKeys } from "#keys";
import { groupBy } from "#lists";
import { bar } from "#widgets";

/** @import { Child } from "#dom" */

/**
 * A row that the cursor can stand on.
 * @typedef {object} Entry
 * @property {HTMLElement} element
 * @property {string | null} key Its source line.
 * @property {number} time
 * @property {() => Child[]} describe
 */

/**
 * @param {Record<string, boolean>} classes
 * @param {Child[]} cells
 */
export function paneRow(classes, ...cells) {
  const names = Object.keys(classes).filter((name) => classes[name]);
  return el("div", { role: "row", class: names.join(" ") }, el("div", { role: "gridcell" }, ...cells));
}

/**
 * A row's share of the time. The bar is full for the pane's hottest row, so that a flat loop shows its shape too.
 * @param {number} time
 * @param {{total: number, hottest: number}} scale
 */
export function heat(time, { total, hottest }) {
  return time > 0 ? bar(share(time, total), time, hottest, "heat") : el("span", "heat");
}

/**
 * @param {number} time
 * @param {{total: number}} scale
 */
export function timeText(time, { total }) {
  return `${seconds(time)} of CPU time (${share(time, total)})`;
}

export class Pane {
  #byKey;
  /** @type {Entry | undefined} */
  #cursor;
  /** @type {Record<string, Entry[]>} */
  #marked = {};

  /**
   * @param {string} label
   * @param {(Entry | HTMLElement)[]} rows
   * @param {object} listeners
   * @param {(entry: Entry) => void} listeners.choose
   * @param {(entry: Entry | undefined) => void} listeners.hover
   */
  constructor(label, rows, { choose, hover }) {
    const entries = rows.flatMap((row) => (row instanceof HTMLElement ? [] : [row]));
    this.entries = entries;
    this.#byKey = groupBy(entries, (entry) => entry.key);
    entries.forEach(({ element }, index) => (element.dataset.index = String(index)));
    const body = el("div", { role: "rowgroup" }, rows.map((row) => (row instanceof HTMLElement ? row : row.element)));
    this.element = el("div", { class: "pane", role: "grid", tabindex: 0, "aria-label": label }, body);

    const go = (/** @type {Entry | undefined} */ entry) => {
      if (!entry) return;
      choose(entry);
      this.#keepInSight(entry);
    };
    const at = () => (this.#cursor ? entries.indexOf(this.#cursor) : -1);
    this.element.addEventListener("click", (event) => go(entries[indexAt(event) ?? -1]));
    this.element.addEventListener("pointermove", (event) => hover(entries[indexAt(event) ?? -1]));
    this.element.addEventListener("pointerleave", () => hover(undefined));
    onKeys(this.element, {
      ...listKeys((step) => go(entries[clamp(at() + step, 0, entries.length - 1)])),
      n: () => go(entries.slice(at() + 1).find((entry) => entry.time > 0)),
      p: () => go(entries.slice(0, Math.max(0, at())).findLast((entry) => entry.time > 0)),
    });
  }

  /** @param {string | null | undefined} key */
  withKey(key) {
    return (key && this.#byKey.get(key)) || [];
  }

  /** @param {Entry | undefined} entry */
  setCursor(entry) {
    this.#cursor?.element.removeAttribute("aria-selected");
    this.#cursor = entry;
    entry?.element.setAttribute("aria-selected", "true");
    if (entry) entry.element.id ||= freshId();
    this.element.setAttribute("aria-activedescendant", entry?.element.id ?? "");
  }

  /**
   * Gives a class to the rows of one source line, and takes it from the others.
   * @param {string} name
   * @param {string | null | undefined} key
   */
  mark(name, key) {
    for (const { element } of this.#marked[name] ?? []) element.classList.remove(name);
    this.#marked[name] = this.withKey(key);
    for (const { element } of this.withKey(key)) element.classList.add(name);
  }

  /** Centres the cursor if it is out of sight or at the edge. */
  revealCursor() {
    if (!this.#cursor) return;
    const { offsetTop, offsetHeight } = this.#cursor.element;
    const { scrollTop, clientHeight } = this.element;
    const margin = 3 * offsetHeight;
    if (offsetTop > scrollTop + margin && offsetTop + offsetHeight < scrollTop + clientHeight - margin) return;
    this.element.scrollTop = offsetTop - (clientHeight - offsetHeight) / 2;
  }

  /** @param {Entry} entry */
  #keepInSight({ element: { offsetTop, offsetHeight } }) {
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = clamp(scrollTop, offsetTop + offsetHeight - clientHeight, offsetTop);
  }
}
