// A comparison's rows as a tree, and the figures of each.

import { href } from "#shell";

/** @import { ComparisonPage, PageRow, Rows } from "../../comparison.js" */

/**
 * A source function, a source loop or a symbol.
 * @typedef {object} Item
 * @property {PageRow} row
 * @property {string} href
 * @property {Item | null} parent
 * @property {Item[]} children
 */

export class Comparison {
  #columns;

  /** @param {ComparisonPage} page */
  constructor(page) {
    this.page = page;
    this.#columns = new Map(page.metrics.map(({ key }, at) => [key, at]));
    this.items = itemsOf(page.source, "row");
    this.symbols = itemsOf(page.symbols, "symbol");
    this.functions = this.items.filter(({ row }) => !row.loop);
    this.loops = this.items.filter(({ row }) => row.loop && !row.waiting);
  }

  /**
   * @param {string | undefined} route
   * @param {string | undefined} index
   */
  find(route, index) {
    return (route === "row" ? this.items : route === "symbol" ? this.symbols : [])[Number(index || NaN)];
  }

  /**
   * @param {PageRow} row
   * @param {number} side
   * @param {string} key
   */
  value(row, side, key) {
    return row.cells[side]?.values[this.#columns.get(key) ?? -1] ?? null;
  }

  /**
   * @param {PageRow} row
   * @param {number} side
   * @param {boolean} exclusive Without the loops inside it.
   */
  time(row, side, exclusive) {
    return this.value(row, side, exclusive ? "exclusive_wall_s" : "wall_s");
  }
}

/**
 * Against the reference, or with `loss` against ideal scaling. Null where the side lacks the code.
 * @param {PageRow} row
 * @param {number} side
 * @param {{exclusive: boolean, loss: boolean}} kind
 */
export function changeOf(row, side, { exclusive, loss }) {
  const cell = row.cells[side];
  return (cell && side > 0 && (loss ? cell.losses : row.changes[side])?.[exclusive ? 1 : 0]) || null;
}

/**
 * @param {Rows} rows
 * @param {string} route
 */
function itemsOf({ rows }, route) {
  /** @type {Item[]} */
  const items = rows.map((row, at) => ({ row, href: href(route, at), parent: null, children: [] }));
  for (const item of items) {
    item.parent = items[item.row.parent ?? -1] ?? null;
    item.parent?.children.push(item);
  }
  return items;
}

/** @param {number} side */
export function letter(side) {
  return String.fromCharCode(65 + side);
}

/** @param {PageRow} row */
export function title(row) {
  return row.loop ? row.place : row.name;
}

/** @param {PageRow} row */
export function traits(row) {
  const alone = row.cells.length > 1 && row.cells.filter(Boolean).length < 2;
  return [row.group && "group", row.waiting && "waiting", alone && "unmatched"].filter((word) => word !== false);
}
