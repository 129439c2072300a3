// The table of all functions, loops or symbols.

import { MARKS } from "#comparison/cells";
import { figureColumns, machineLines, nameColumn } from "#comparison/table-columns";
import { el } from "#dom";
import { counted, format } from "#format";
import { onKeys } from "#keys";
import { bound } from "#state";
import { search } from "#table/rows";
import { TreeTable } from "#table/tree-table";
import { note, segments } from "#widgets";

/** @import { Comparison } from "#comparison/model" */
/** @import { Line } from "#comparison/table-columns" */
/** @import { View } from "#shell" */

/** @typedef {"Loops" | "Functions" | "Symbols"} Shape */

/** @type {Shape[]} */
const SHAPES = ["Loops", "Functions", "Symbols"];

export class TableView {
  #comparison;
  /** @type {Shape} */
  #shape = "Loops";
  /** @type {Set<Line>} */
  #open = new Set();
  /** @type {Map<Line, Line[]>} */
  #machineLines = new Map();
  /** @type {TreeTable<Line>} */
  #table = new TreeTable("Functions and loops", (line) =>
    ("row" in line ? line.href : `${line.item.href}-${line.side}-${line.label}`).replace(/\W+/g, ""),
  );
  #query = el("input", { type: "search", placeholder: "Function, file or module", "aria-label": "Search" });
  #figure = el("select", { class: "figure" });
  #status = el("span", { role: "status" });
  #nothing = note("Nothing matches.");
  #element;

  /** @param {Comparison} comparison */
  constructor(comparison) {
    this.#comparison = comparison;
    const { page } = comparison;
    const option = (/** @type {string} */ value, /** @type {string} */ label) => el("option", { value }, label);
    const published = page.metrics.flatMap(({ key, oneview }) => (oneview ? [option(key, oneview)] : []));
    this.#figure.append(
      ...(page.by_loss ? [option("loss", "Time lost to scaling")] : []),
      option("change", page.sides.length > 1 ? "Change in time" : "Time"),
      el("optgroup", { label: "Each run's" }, page.metrics.map(({ key, label }) => option(key, label))),
      el("optgroup", { label: "By ONE View's heading" }, published),
    );
    bound("show", this.#figure, () => this.#showColumns());
    bound("q", this.#query, () => this.#showRows());
    const usual = page.by_symbol ? "Symbols" : comparison.loops.length > 0 ? "Loops" : "Functions";
    const shapes = segments("Rows", SHAPES, (shape) => this.#setShape(shape), usual);
    const enterTable = () => this.#table.element.focus();
    onKeys(this.#query, { ArrowDown: enterTable, Enter: enterTable });
    this.#element = el(
      "div",
      "view fills comparison",
      el("h1", "unseen", "Functions and loops"),
      el("div", "toolbar", this.#query, shapes.element, el("label", {}, "Show", this.#figure)),
      el("div", "table-frame", this.#table.element, this.#nothing),
      el("div", "table-foot", this.#status, this.#table.controls, page.sides.length > 1 && el("span", {}, MARKS)),
    );
    this.#setShape(shapes.chosen());
  }

  /** @returns {View} */
  view() {
    const shown = () => this.#table.element.focus();
    return { title: "Functions and loops", tab: "table", element: this.#element, shown };
  }

  /** @param {Shape} shape */
  #setShape(shape) {
    this.#shape = shape;
    this.#showColumns();
    this.#showRows();
  }

  /** Rows go back to the order of what is at stake, which is no one column's. */
  #showColumns() {
    const [key, flat] = [this.#figure.value, this.#shape === "Loops"];
    const metric = this.#comparison.page.metrics.find((candidate) => candidate.key === key);
    const figure = metric ?? (key === "loss" ? key : "change");
    this.#table.setColumns([nameColumn(flat), ...figureColumns(this.#comparison, figure, flat)]);
    this.#table.sortBy("", true);
  }

  #showRows() {
    const { loops, functions, symbols, page } = this.#comparison;
    const roots = { Loops: loops, Functions: functions, Symbols: symbols }[this.#shape];
    const query = this.#query.value.trim().toLowerCase();
    const nested = (/** @type {typeof roots[0]} */ item) => (this.#shape === "Functions" ? item.children : []);
    const matches = (/** @type {typeof roots[0]} */ { row }) =>
      [row.name, row.full_name, row.place, row.module].join("\n").toLowerCase().includes(query);
    const found = query ? search(roots, nested, matches) : null;
    const kept = (/** @type {typeof roots} */ items) => (found ? items.filter((item) => found.kept.has(item)) : items);

    /** @param {Line} line */
    const children = (line) => {
      if (!("row" in line) || this.#shape === "Symbols") return [];
      if (!this.#machineLines.has(line)) this.#machineLines.set(line, machineLines(line));
      return [...kept(nested(line)), ...(this.#machineLines.get(line) ?? [])];
    };
    const listed = kept(roots);
    this.#table.setTree(listed, children, found ? new Set([...this.#open, ...found.leading]) : this.#open);
    this.#nothing.hidden = listed.length > 0;

    const { omitted } = this.#shape === "Symbols" ? page.symbols : page.source;
    const all = counted(roots.length, this.#shape.toLowerCase().slice(0, -1));
    const scope = this.#shape === "Loops" ? ", each without the loops inside it" : "";
    const left = omitted > 0 ? ` The page leaves out ${counted(omitted, "colder row")}.` : "";
    this.#status.textContent = `${format(listed.length, "count")} of ${all}${scope}.${left}`;
  }
}
