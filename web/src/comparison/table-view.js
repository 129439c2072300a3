// The table of all functions, loops or symbols.

import { MARKS } from "#comparison/cells";
import { figureColumns, lineId, machineLines, nameColumn } from "#comparison/table-columns";
import { el } from "#dom";
import { counted, format } from "#format";
import { onKeys } from "#keys";
import { bound } from "#state";
import { search } from "#table/rows";
import { TreeTable } from "#table/tree-table";
import { note, segments } from "#widgets";

/** @import { ComparisonPage } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { Line } from "#comparison/table-columns" */
/** @import { View } from "#shell" */

const TITLE = "Functions and loops";
const WORK_MARKS = "~ an estimate · ? a count that may be partial · – none";

/**
 * @param {Comparison} comparison
 * @returns {View}
 */
export function tableView(comparison) {
  const { page, loops, functions, symbols } = comparison;
  const table = new TreeTable(TITLE, lineId);
  const [status, marks, nothing] = [el("span", { role: "status" }), el("span"), note("Nothing matches.")];
  const meaning = el("p", "meaning muted");

  const box = el("input", { type: "search", placeholder: "Function, file or module", "aria-label": "Search" });
  const query = bound("q", box, () => {
    table.forgetFolds();
    showRows();
  });
  const usual = page.by_symbol ? "Symbols" : loops.some(({ row }) => row.loop) ? "Loops" : "Functions";
  const shape = segments("Rows", ["Loops", "Functions", "Symbols"], showAll, usual);
  const menu = bound("show", figureMenu(page), showColumns);

  function showColumns() {
    const flat = shape.chosen() === "Loops";
    const metric = page.metrics.find(({ key }) => key === menu.value.replace(/^oneview-/, ""));
    const loss = menu.value === "loss";
    table.setColumns([nameColumn(flat), ...figureColumns(comparison, metric ?? (loss ? "loss" : "change"), flat)]);
    const against = loss ? "what it loses against ideal scaling" : "its change against A";
    const time = `Wall time ${flat ? "without" : "with"} the loops inside it, and ${against}.`;
    meaning.textContent = metric ? `${metric.label}: ${metric.definition}` : time;
    marks.textContent = metric ? (metric.of_work ? WORK_MARKS : "– none") : MARKS;
  }

  /** The table knows a row by its identity. @type {Map<Item, Line[]>} */
  const machine = new Map();

  function showRows() {
    const [chosen, text] = [shape.chosen(), query.value.trim().toLowerCase()];
    const roots = { Loops: loops, Functions: functions, Symbols: symbols }[chosen];
    const nested = (/** @type {Item} */ item) => (chosen === "Functions" ? item.children : []);
    const has = (/** @type {Item} */ { row }) =>
      [row.name, row.full_name, row.place, row.module].join("\n").toLowerCase().includes(text);
    // A loop has its function's name too, and would unfold every function that is found.
    const matches = (/** @type {Item} */ item) =>
      has(item) && !(chosen === "Functions" && item.parent && has(item.parent));
    const found = text ? search(roots, nested, matches) : null;
    const kept = (/** @type {Item[]} */ items) => (found ? items.filter((item) => found.kept.has(item)) : items);

    /** @param {Line} line */
    function children(line) {
      if (!("row" in line) || chosen === "Symbols") return [];
      if (!machine.has(line)) machine.set(line, machineLines(line));
      return [...kept(nested(line)), ...(found?.leading.has(line) ? [] : (machine.get(line) ?? []))];
    }
    const listed = kept(roots);
    table.setTree(listed, children, new Set(found?.leading));
    nothing.hidden = listed.length > 0;

    const count = (/** @type {Item[]} */ items) => items.filter(({ row }) => !row.idle).length;
    const { omitted } = chosen === "Symbols" ? page.symbols : page.source;
    const all = counted(count(roots), chosen.toLowerCase().slice(0, -1));
    const left = omitted > 0 ? ` The page leaves out ${counted(omitted, "colder row")}.` : "";
    status.textContent = `${format(count(listed), "count")} of ${all}.${left}`;
  }

  function showAll() {
    showColumns();
    showRows();
  }

  const enterTable = () => table.element.focus();
  onKeys(query, { ArrowDown: enterTable, Enter: enterTable });
  showAll();
  const element = el(
    "div",
    "view fills comparison",
    el("h1", "unseen", TITLE),
    el("div", "toolbar", query, shape.element, el("label", {}, "Show", menu)),
    meaning,
    el("div", "table-frame", table.element, nothing),
    el("div", "table-foot", status, table.controls, marks),
  );
  return { title: TITLE, tab: "table", element, shown: enterTable };
}

/**
 * ONE View has some of our names for other figures, so its headings say whose they are.
 * @param {ComparisonPage} page
 */
function figureMenu({ by_loss, metrics }) {
  const option = (/** @type {string} */ value, /** @type {string} */ label) => el("option", { value }, label);
  const theirs = metrics.flatMap(({ key, oneview }) =>
    oneview ? option(`oneview-${key}`, `ONE View: ${oneview}`) : [],
  );
  return el(
    "select",
    "figure",
    by_loss && option("loss", "Time lost to scaling"),
    option("change", "Change in time"),
    el("optgroup", { label: "Each run's" }, metrics.map(({ key, label }) => option(key, label))),
    el("optgroup", { label: "By ONE View's heading" }, theirs),
  );
}
