// The kinds of column that a tree table can have.

import { el } from "#dom";
import { DASH, format } from "#format";
import { bar } from "#widgets";

/** @import { Mark, Unit } from "../../data.js" */
/** @import { Child } from "#dom" */

/**
 * @template N
 * @typedef {object} TableColumn
 * @property {string} key
 * @property {string} label
 * @property {string} definition
 * @property {number} width In pixels. The first column also takes all that is spare.
 * @property {boolean} [keep] Whether it stays where room is short: see `space.js`.
 * @property {boolean} numeric Aligned right, and sorted largest first.
 * @property {(node: N) => number | string | null} value What it sorts by.
 * @property {(node: N) => Child | Child[]} cell
 */

/** @typedef {{key: string, label: string, definition: string}} Term */

/**
 * @template N
 * @param {Term & {unit: Unit}} term
 * @param {(node: N) => number | null} value
 * @param {number} [whole] The value of a full bar. Without it there are no bars.
 * @param {(node: N) => Mark | undefined} [mark]
 * @returns {TableColumn<N>}
 */
export function numberColumn({ key, label, definition, unit }, value, whole, mark) {
  /** @param {N} node */
  function cell(node) {
    const number = value(node);
    const text = format(number, unit, mark?.(node));
    return whole && number ? bar(text, number, whole) : el("span", number ? "bare" : "bare muted", text);
  }
  // A heading may take three lines.
  const longestWord = Math.max(...label.split(" ").map((word) => word.length));
  const width = Math.max(whole ? 104 : 88, 30 + 7 * longestWord, 32 + 2.7 * label.length);
  return { key, label, definition, width, numeric: true, value, cell };
}

/**
 * @template N
 * @param {Term & {width: number}} term
 * @param {(node: N) => string | null} value
 * @returns {TableColumn<N>}
 */
export function textColumn(term, value) {
  const cell = (/** @type {N} */ node) => el("span", { class: "muted", title: value(node) }, value(node) ?? DASH);
  return { ...term, numeric: false, value, cell };
}
