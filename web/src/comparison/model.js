// A comparison's rows as a tree, and the figures of each.

import { labels } from "#comparison/labels";
import { learnNames } from "#names";
import { href } from "#shell";

/** @import { ComparisonPage, PageRow, Rows } from "../../comparison.js" */

/**
 * A source function, a source loop, a symbol, or the idle time.
 * @typedef {object} Item
 * @property {PageRow} row
 * @property {string} id
 * @property {string} href
 * @property {Item | null} parent
 * @property {Item[]} children
 */

/** @typedef {{exclusive: boolean, loss: boolean}} ChangeKind */

export class Comparison {
  #columns;

  /** @param {ComparisonPage} page */
  constructor(page) {
    this.page = page;
    this.#columns = new Map(page.metrics.map(({ key }, at) => [key, at]));
    /** The indices of the sides. */
    this.sides = [...page.sides.keys()];
    this.labels = labels(page.sides.map(({ name }) => name));
    this.items = itemsOf(page.source, "row");
    this.symbols = itemsOf(page.symbols, "symbol");
    this.functions = this.items.filter(({ row }) => !row.loop);
    this.loops = this.items.filter(({ row }) => row.idle || (row.loop && !row.waiting));
    learnNames([...this.functions, ...this.symbols].map(({ row }) => row.name));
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

  /**
   * The route of a row's hottest machine code in a run's own report. None where that has no page for it.
   * @param {PageRow} row
   * @param {number} side
   */
  routeInReport(row, side) {
    const [func, loop = null] = row.cells[side]?.parts[0] ?? [];
    if (func === undefined || func >= (this.page.reports[side]?.functions ?? 0)) return [];
    return loop === null ? ["function", func] : ["loop", loop];
  }

  /**
   * The row that holds what a route of a run's own report shows.
   * @param {number} side
   * @param {string[]} parts
   */
  itemInReport(side, [route, id]) {
    const holds = (/** @type {Item} */ { row }) =>
      row.loop === (route === "loop") &&
      row.cells[side]?.parts.some(([func, loop]) => String(row.loop ? loop : loop === null && func) === id);
    return route === "loop" || route === "function" ? this.items.find(holds) : undefined;
  }
}

/**
 * Against the reference, or with `loss` against ideal scaling. Code that a side lacks has gained all its time.
 * @param {PageRow} row
 * @param {number} side
 * @param {ChangeKind} kind
 */
export function changeOf(row, side, { exclusive, loss }) {
  const changes = loss ? row.cells[side]?.losses : row.changes[side];
  return (side > 0 && changes?.[exclusive && !row.idle ? 1 : 0]) || null;
}

/**
 * @param {Rows} rows
 * @param {string} route
 */
function itemsOf({ rows }, route) {
  /** @type {Item[]} */
  const items = rows.map((row, at) => ({ row, id: String(at), href: href(route, at), parent: null, children: [] }));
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

/**
 * A view of a run's own report, from anywhere in the page.
 * @param {number} side
 * @param {(string | number)[]} parts
 */
export function reportHref(side, ...parts) {
  return `#/${letter(side)}/${parts.join("/")}`;
}

/** @param {PageRow} row */
export function title(row) {
  return row.loop ? row.place : row.name;
}

/** @param {PageRow} row */
export function traits(row) {
  const having = row.cells.flatMap((cell, side) => (cell ? letter(side) : []));
  const alone = row.cells.length > 1 && having.length === 1 && `only in ${having[0]}`;
  return [row.group && "group", row.waiting && "waiting", alone].filter((word) => word !== false);
}
