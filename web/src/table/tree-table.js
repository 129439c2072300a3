// A sortable tree with columns. Only the rows in sight are in the document, so its size does not matter.
//
// It keeps its own state in the URL, so a view has at most one: `sort`, the cursor's `row`, and its folds. A link with
// `row` opens the way to that row. Its columns give way as `space.js` says. A view shows `element` and `controls`.

import { clamp, el, fill, freshId, indexAt } from "#dom";
import { listKeys, onKeys } from "#keys";
import { sum } from "#lists";
import { moreColumns, saysNothing } from "#space";
import { recall, remember } from "#state";
import { Folds } from "#table/folds";
import { ordering, pathTo, visibleRows } from "#table/rows";
import { explained } from "#tooltip";

/** @import { TableColumn } from "#table/columns" */
/** @import { Row } from "#table/rows" */

const ROW_HEIGHT = 24;
const SPARE_ROWS = 12;
/** What the first column shrinks to, in pixels, before the table scrolls sideways. */
const NARROWEST = 160;

/** @template N */
export class TreeTable {
  /** @type {TableColumn<N>[]} */
  #columns = [];
  /** Those that have room. @type {TableColumn<N>[]} */
  #shown = [];
  /** @type {{roots: N[], children: (node: N) => N[], open: Set<N>}} */
  #tree = { roots: [], children: () => [], open: new Set() };
  /** A column's key, after a "-" for the largest first. */
  #usualSort = "";
  #folds = new Folds();
  #more = moreColumns();
  #idOf;
  /** @type {Row<N>[]} */
  #rows = [];
  /** @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  #cursor = 0;
  #head = el("div", { class: "head", role: "row", "aria-rowindex": 1 });
  #body = el("div", { class: "rows", role: "rowgroup" });

  /**
   * Enter follows the first link in the cursor's row. Links in cells should have a tabindex of -1.
   * @param {string} label
   * @param {(node: N) => string} idOf For the URL: short, without a dot, and the same whatever is filtered out.
   */
  constructor(label, idOf) {
    this.#idOf = idOf;
    this.element = el("div", { class: "tree-table", role: "treegrid", tabindex: 0, "aria-label": label });
    this.element.style.setProperty("--row", `${ROW_HEIGHT}px`);
    this.element.append(this.#head, this.#body);
    new ResizeObserver(() => this.#draw()).observe(this.element);
    this.element.addEventListener("scroll", () => this.#draw());
    this.element.addEventListener("fit", () => this.#fit());
    this.element.addEventListener("fit", () => this.#reveal(), { once: true });
    this.foldButtons = el("span", "fold-buttons", this.#allButton("open"), this.#allButton("shut"));
    this.controls = el("span", "table-controls", this.foldButtons, this.#more.element);
    this.#body.addEventListener("click", (event) => {
      this.#point(indexAt(event) ?? this.#cursor);
      if (event.target instanceof Element && event.target.matches(".twisty")) this.#toggle();
    });
    this.#body.addEventListener("dblclick", (event) => {
      if (event.target instanceof Element && !event.target.matches(".twisty")) this.#follow();
    });
    onKeys(this.element, {
      ...listKeys((rows) => this.#point(this.#cursor + rows)),
      ArrowRight: () => this.#inwards(),
      ArrowLeft: () => this.#outwards(),
      " ": () => this.#toggle(),
      "+": () => this.#foldAll("open"),
      "-": () => this.#foldAll("shut"),
      Enter: () => this.#follow(),
    });
  }

  /** @param {TableColumn<N>[]} columns The first holds the tree. */
  setColumns(columns) {
    this.#columns = columns;
    this.#fit();
    this.#rebuild();
  }

  /**
   * The cursor stays on its node, if that is still there.
   * @param {N[]} roots
   * @param {(node: N) => N[]} children
   * @param {Set<N>} open What is open until the reader shuts it.
   */
  setTree(roots, children, open) {
    this.#tree = { roots, children, open };
    this.#fit();
    this.#rebuild();
    this.#keepInSight();
  }

  /**
   * The order while the reader has chosen none among the columns.
   * @param {string} key Of a column. Any other leaves the rows in their own order.
   * @param {boolean} descending
   */
  sortBy(key, descending) {
    this.#usualSort = descending ? `-${key}` : key;
    this.#reorder();
  }

  /** For a new search, whose matches must not hide in rows that the reader has shut. */
  forgetFolds() {
    this.#folds.setAll(null);
  }

  get #sort() {
    const sorts = [recall("sort") ?? "", this.#usualSort].flatMap((text) => {
      const column = this.#columns.find(({ key }) => key === text.replace(/^-/, ""));
      return column ? [{ column, descending: text.startsWith("-") }] : [];
    });
    return sorts[0];
  }

  #reorder() {
    this.#fit();
    this.#rebuild();
    if (this.element.isConnected) this.#point(0);
    else this.#cursor = 0;
  }

  /** @param {"open" | "shut"} all */
  #allButton(all) {
    const [label, key] = all === "open" ? ["Expand all", "+"] : ["Collapse all", "-"];
    const button = el("button", { type: "button", class: "link", "aria-keyshortcuts": key }, label);
    button.addEventListener("click", () => this.#foldAll(all));
    return el("span", {}, button, " ", el("kbd", {}, key));
  }

  /** @param {"open" | "shut"} all */
  #foldAll(all) {
    let row = this.#rows[this.#cursor];
    while (all === "shut" && row?.parent) row = row.parent;
    if (row) this.#cursor = this.#rows.indexOf(row);
    this.#folds.setAll(all);
    this.#rebuild();
    this.#point(this.#cursor);
  }

  /** Puts the cursor on the row that the URL names. */
  #reveal() {
    const [{ roots, children }, id] = [this.#tree, recall("row")];
    const path = id === null ? [] : pathTo(roots, children, (node) => this.#idOf(node) === id);
    for (const node of path.slice(0, -1)) if (!this.#isOpen(node)) this.#folds.set(this.#idOf(node), true);
    this.#rebuild();
    this.#cursor = Math.max(0, this.#rows.findIndex((row) => row.node === path.at(-1)));
    this.#keepInSight();
  }

  /** @param {N} node */
  #isOpen(node) {
    return this.#folds.isOpen(this.#idOf(node), this.#tree.open.has(node));
  }

  #fit() {
    const room = this.element.clientWidth;
    if (room === 0) return;
    const { roots, children } = this.#tree;
    const nodes = visibleRows(roots, { children, isOpen: () => true, compare: null }).map(({ node }) => node);
    const sorted = this.#sort?.column;
    const claims = this.#columns.map((column, at) => ({
      width: column.width,
      isName: at === 0,
      keep: column.keep || column === sorted,
      // Only asked for where room is short.
      get silent() {
        return saysNothing(nodes.map(column.value));
      },
    }));
    const gone = this.#more.decide(claims, room);
    const shown = this.#columns.filter((_, at) => !gone.has(at));
    const [names, ...others] = shown.map(({ width }) => width);
    const rest = sum(others, (width) => width);
    // Where the table scrolls anyway, the names stay in place, and end so that the edge cuts no figure.
    const least = room - rest >= NARROWEST ? NARROWEST : Math.max(NARROWEST, 0.4 * room);
    const inSight = others.reduce((used, width) => (used + width <= room - least ? used + width : used), 0);
    const first = Math.min(names ?? 0, Math.max(least, room - inSight));
    const widths = [`minmax(${first}px, 1fr)`, ...others.map((width) => `${width}px`)];
    this.element.style.setProperty("--columns", widths.join(" "));
    this.element.style.setProperty("--first", `${first}px`);
    this.element.style.setProperty("--width", `${first + rest}px`);
    this.foldButtons.hidden = nodes.length === roots.length;
    if (shown.length === this.#shown.length && shown.every((column, at) => column === this.#shown[at])) return;
    this.#shown = shown;
    fill(this.#head, shown.map((column) => this.#heading(column)));
    this.#rebuild();
  }

  /** @param {TableColumn<N>} column */
  #heading(column) {
    const button = explained(el("button", { type: "button" }, column.label), column);
    button.addEventListener("click", () => {
      const descending = this.#sort?.column === column ? !this.#sort.descending : column.numeric;
      remember("sort", descending ? `-${column.key}` : column.key);
      this.#rebuild();
      this.#point(0);
    });
    return el("div", { role: "columnheader", class: column.numeric ? "number" : null }, button);
  }

  #rebuild() {
    const current = this.#rows[this.#cursor]?.node;
    const [{ roots, children }, sort] = [this.#tree, this.#sort];
    const compare = sort ? ordering(sort.column.value, sort.descending) : null;
    this.#rows = visibleRows(roots, { children, isOpen: (node) => this.#isOpen(node), compare });
    this.#cursor = Math.max(0, this.#rows.findIndex((row) => row.node === current));
    [...this.#head.children].forEach((heading, at) => {
      heading.ariaSort = sort && this.#shown[at] === sort.column ? `${sort.descending ? "de" : "a"}scending` : null;
    });
    this.element.ariaRowCount = String(this.#rows.length + 1);
    this.#body.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#body.replaceChildren();
    this.#drawn.clear();
    this.#draw();
  }

  /** A row that stays in sight keeps its element, or a click on its link would end on another one. */
  #draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS;
    const count = Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const wanted = new Set([this.#cursor, ...Array.from({ length: count }, (_, at) => first + at)]);
    for (const [index, element] of this.#drawn) {
      if (wanted.has(index)) continue;
      element.remove();
      this.#drawn.delete(index);
    }
    for (const index of wanted) {
      const row = this.#rows[index];
      if (!row) continue;
      const element = this.#drawn.get(index) ?? this.#insert(row, index);
      element.ariaSelected = String(index === this.#cursor);
    }
    this.element.setAttribute("aria-activedescendant", this.#drawn.get(this.#cursor)?.id ?? "");
  }

  /**
   * @param {Row<N>} row
   * @param {number} index
   */
  #insert({ node, depth, open, position, siblings }, index) {
    const cells = this.#shown.map(({ numeric, cell }, at) =>
      el("div", { role: "gridcell", class: numeric ? "number" : null }, at === 0 && el("span", "twisty"), cell(node)),
    );
    const attributes = {
      role: "row",
      id: freshId(),
      "data-index": index,
      "aria-rowindex": index + 2,
      "aria-level": depth + 1,
      "aria-posinset": position,
      "aria-setsize": siblings,
      "aria-expanded": open === null ? null : String(open),
    };
    const element = el("div", attributes, cells);
    element.style.top = `${index * ROW_HEIGHT}px`;
    element.style.setProperty("--depth", String(depth));
    const next = Math.min(...[...this.#drawn.keys()].filter((other) => other > index));
    this.#body.insertBefore(element, this.#drawn.get(next) ?? null);
    this.#drawn.set(index, element);
    return element;
  }

  /** @param {number} index */
  #point(index) {
    this.#cursor = clamp(index, 0, this.#rows.length - 1);
    const row = this.#rows[this.#cursor];
    remember("row", row && this.#cursor > 0 ? this.#idOf(row.node) : null);
    this.#keepInSight();
  }

  #keepInSight() {
    const top = this.#cursor * ROW_HEIGHT;
    const room = this.element.clientHeight - this.#head.offsetHeight;
    if (room > 0) this.element.scrollTop = clamp(this.element.scrollTop, top + ROW_HEIGHT - room, top);
    this.#draw();
  }

  #toggle() {
    const row = this.#rows[this.#cursor];
    if (!row || row.open === null) return;
    this.#folds.set(this.#idOf(row.node), !row.open);
    this.#rebuild();
  }

  #inwards() {
    if (this.#rows[this.#cursor]?.open) this.#point(this.#cursor + 1);
    else this.#toggle();
  }

  #outwards() {
    const row = this.#rows[this.#cursor];
    if (row?.open) this.#toggle();
    else if (row?.parent) this.#point(this.#rows.indexOf(row.parent));
  }

  #follow() {
    this.#drawn.get(this.#cursor)?.querySelector("a")?.click();
  }
}
