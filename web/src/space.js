// The one rule for a table's width. `plainTable` and `TreeTable` follow it by themselves.
//
// 1. The names come first. Columns that say nothing, as 1 thread in every row, give way until the names fit whole.
// 2. Other columns give way, from the right, until the names have a third of the room and at least 250 pixels.
//    So list the important ones first.
// 3. The first figure never gives way, nor does a column that is marked `keep`. If these do not fit, the table scrolls.
// 4. A button says how many columns gave way, and brings them back.

import { el } from "#dom";
import { counted, DASH } from "#format";
import { sum } from "#lists";
import { recall, remember } from "#state";

/** In pixels. */
const LEAST_FOR_NAMES = 250;
const SHARE_FOR_NAMES = 0.35;

/**
 * @typedef {object} Claim
 * @property {number} width What it needs to show whole.
 * @property {boolean} isName
 * @property {boolean} keep
 * @property {boolean} silent
 */

/**
 * The columns that give way.
 * @param {Claim[]} claims
 * @param {number} room
 */
export function givingWay(claims, room) {
  /** @type {Set<number>} */
  const gone = new Set();
  const firstFigure = claims.findIndex(({ isName }) => !isName);
  const candidates = [...claims.entries()].filter(([at, { isName, keep }]) => !isName && !keep && at !== firstFigure);
  /** @param {number} forNames */
  const needed = (forNames) =>
    sum([...claims.entries()], ([at, { width, isName }]) =>
      gone.has(at) ? 0 : isName ? Math.min(width, forNames) : width,
    );
  candidates.reverse();
  for (const [at, { silent }] of candidates) if (silent && needed(Infinity) > room) gone.add(at);
  for (const [at] of candidates) if (needed(Math.max(LEAST_FOR_NAMES, SHARE_FOR_NAMES * room)) > room) gone.add(at);
  return gone;
}

/**
 * Whether a column has only blanks and zeros, or beside them one value that most rows share.
 * @param {(number | string | null)[]} values
 */
export function saysNothing(values) {
  const told = values.filter(Boolean);
  const isUsual = told[0] === 1 || told.length > Math.max(2, values.length / 2);
  return told.length === 0 || (isUsual && told.every((value) => value === told[0]));
}

/**
 * Fits the tables in `root` to their room. The frame does that for each view, and when the window changes.
 * @param {ParentNode} root
 */
export function fitTables(root) {
  for (const table of root.querySelectorAll(".plain, .tree-table")) table.dispatchEvent(new Event("fit"));
}

/** The button of one table. Its choice holds for the whole view. */
export function moreColumns() {
  const element = el("button", { type: "button", class: "link more-columns", hidden: "" });
  element.addEventListener("click", () => {
    remember("wide", recall("wide") ? null : 1);
    fitTables(document);
  });
  /**
   * Gives the columns to hide.
   * @param {Claim[]} claims
   * @param {number} room
   */
  function decide(claims, room) {
    const [gone, wide] = [givingWay(claims, room), recall("wide") !== null];
    element.hidden = gone.size === 0;
    element.textContent = wide ? "Fit the columns" : `Show ${counted(gone.size, "more column")}`;
    return wide ? new Set() : gone;
  }
  return { element, decide };
}

/**
 * Makes a plain table follow the rule. Its names are in the columns whose heading has the class `wide` or `wraps`.
 * @param {HTMLTableElement} table
 */
export function fitted(table) {
  const more = moreColumns();
  table.createCaption().append(more.element);
  table.addEventListener("fit", () => {
    const [head, ...body] = [...table.rows].filter((row) => row.cells.length === table.rows[0]?.cells.length);
    const holder = table.parentElement;
    if (!head || !holder?.clientWidth) return;
    /** @param {Set<number>} gone */
    const hide = (gone) => {
      for (const row of [head, ...body]) [...row.cells].forEach((cell, at) => (cell.hidden = gone.has(at)));
      for (const cell of table.querySelectorAll("td[colspan]")) {
        cell.setAttribute("colspan", String(head.cells.length - gone.size));
      }
    };
    const { paddingLeft, paddingRight } = getComputedStyle(holder);
    const room = holder.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight);
    hide(new Set());
    table.classList.add("measured");
    const claims = [...head.cells].map((cell, at) => ({
      width: cell.getBoundingClientRect().width,
      isName: cell.matches(".wide, .wraps") || at === 0,
      keep: cell.matches(".keep"),
      silent: saysNothing(body.filter((row) => !row.matches(".rest")).map((row) => valueOf(row.cells[at]))),
    }));
    table.classList.remove("measured");
    const gone = more.decide(claims, room);
    hide(gone);
    const forNames = gone.size === 0 && !more.element.hidden ? Math.min(LEAST_FOR_NAMES, room / 2) : 0;
    table.style.setProperty("--names", `${forNames}px`);
  });
  return table;
}

/** @param {Element | undefined} cell */
function valueOf(cell) {
  const text = cell?.textContent ?? "";
  return text === DASH ? null : /^[01](\.0+)?(×|\s[s%])?$/.test(text) ? parseFloat(text) : text;
}
