// A sortable tree with columns. Only the rows in sight are in the document, so its size does not matter.

import { clamp, el, fill, freshId, indexAt } from "#dom";
import { listKeys, onKeys } from "#keys";
import { sum } from "#lists";
import { ordering, visibleRows } from "#table/rows";
import { explained } from "#tooltip";

/** @import { TableColumn } from "#table/columns" */
/** @import { Row } from "#table/rows" */

const ROW_HEIGHT = 24;
const SPARE_ROWS = 12;

/** @template N */
export class TreeTable {
  /** @type {TableColumn<N>[]} */
  #columns = [];
  /** @type {{roots: N[], children: (node: N) => N[], open: Set<N>}} */
  #tree = { roots: [], children: () => [], open: new Set() };
  /** @type {{column: TableColumn<N>, descending: boolean} | null} */
  #sort = null;
  /** @type {Row<N>[]} */
  #rows = [];
  /** @type {Map<number, HTMLElement>} */
  #drawn = new Map();
  #cursor = 0;
  #scroll = { left: 0, top: 0 };
  #head = el("div", { class: "head", role: "row", "aria-rowindex": 1 });
  #body = el("div", { class: "rows", role: "rowgroup" });

  /**
   * Enter follows the first link in the cursor's row. Links in cells should have a tabindex of -1.
   * @param {string} label
   */
  constructor(label) {
    this.element = el("div", { class: "tree-table", role: "treegrid", tabindex: 0, "aria-label": label });
    this.element.style.setProperty("--row", `${ROW_HEIGHT}px`);
    this.element.append(this.#head, this.#body);
    new ResizeObserver(() => this.#draw()).observe(this.element);
    this.element.addEventListener("scroll", () => {
      this.#scroll = { left: this.element.scrollLeft, top: this.element.scrollTop };
      this.#draw();
    });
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
      Enter: () => this.#follow(),
    });
  }

  /** @param {TableColumn<N>[]} columns The first holds the tree. */
  setColumns(columns) {
    this.#columns = columns;
    const widths = columns.map(({ width }, at) => (at === 0 ? `minmax(${width}px, 1fr)` : `${width}px`));
    this.element.style.setProperty("--columns", widths.join(" "));
    this.element.style.setProperty("--first", `${columns[0]?.width}px`);
    this.element.style.setProperty("--width", `${sum(columns, (column) => column.width)}px`);
    fill(this.#head, columns.map((column) => this.#heading(column)));
    this.#rebuild();
  }

  /**
   * The cursor stays on its node, if that is still there.
   * @param {N[]} roots
   * @param {(node: N) => N[]} children
   * @param {Set<N>} open The table adds to it and takes from it.
   */
  setTree(roots, children, open) {
    this.#tree = { roots, children, open };
    this.#rebuild();
    this.#point(this.#cursor);
  }

  /**
   * @param {string} key Of a column.
   * @param {boolean} descending
   */
  sortBy(key, descending) {
    const column = this.#columns.find((candidate) => candidate.key === key);
    this.#sort = column ? { column, descending } : null;
    this.#rebuild();
    this.#point(0);
  }

  /** @param {N} node Its ancestors must be open. */
  select(node) {
    this.#point(this.#rows.findIndex((row) => row.node === node));
  }

  /** An element forgets how far it was scrolled when it leaves the document. */
  restoreScroll() {
    this.element.scrollTo(this.#scroll);
    this.#draw();
  }

  /** @param {TableColumn<N>} column */
  #heading(column) {
    const button = explained(el("button", { type: "button" }, column.label), column);
    button.addEventListener("click", () => {
      const again = this.#sort?.column.key === column.key;
      this.sortBy(column.key, again ? !this.#sort?.descending : column.numeric);
    });
    return el("div", { role: "columnheader", class: column.numeric ? "number" : null }, button);
  }

  #rebuild() {
    const current = this.#rows[this.#cursor]?.node;
    const { roots, children, open } = this.#tree;
    const compare = this.#sort && ordering(this.#sort.column.value, this.#sort.descending);
    this.#rows = visibleRows(roots, { children, isOpen: (node) => open.has(node), compare });
    this.#cursor = Math.max(0, this.#rows.findIndex((row) => row.node === current));
    const direction = this.#sort?.descending ? "descending" : "ascending";
    [...this.#head.children].forEach((heading, at) => {
      heading.ariaSort = this.#columns[at]?.key === this.#sort?.column.key ? direction : null;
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
    const cells = this.#columns.map(({ numeric, cell }, at) =>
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
    const top = this.#cursor * ROW_HEIGHT;
    const room = this.element.clientHeight - this.#head.offsetHeight;
    if (room > 0) this.element.scrollTop = clamp(this.element.scrollTop, top + ROW_HEIGHT - room, top);
    this.#draw();
  }

  #toggle() {
    const row = this.#rows[this.#cursor];
    if (!row || row.open === null) return;
    if (!this.#tree.open.delete(row.node)) this.#tree.open.add(row.node);
    this.#rebuild();
  }

  #inwards() {
    if (this.#rows[this.#cursor]?.open) this.#point(this.#cursor + 1);
    else this.#toggle();
  }

  #outwards() {
    const row = this.#rows[this.#cursor];
    if (row?.open) this.#toggle();
    else if (row?.parent) this.select(row.parent.node);
  }

  #follow() {
    this.#drawn.get(this.#cursor)?.querySelector("a")?.click();
  }
}
