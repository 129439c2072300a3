// The "Functions and loops" view.

import { el } from "#dom";
import { counted, format, seconds } from "#format";
import { onKeys } from "#keys";
import { codeId, isSampled } from "#run/model";
import { defaultPreset, nameColumn, oneViewPreset } from "#run/tree-columns";
import { matcher } from "#run/tree-search";
import { bound, recallList, remember } from "#state";
import { columnChooser } from "#table/column-chooser";
import { search } from "#table/rows";
import { TreeTable } from "#table/tree-table";
import { note, segments } from "#widgets";

/** @import { Code, Run } from "#run/model" */
/** @import { View } from "#shell" */

/** Code with this part of the run's wall time, or of its CPU time, is on a hot path. */
const HOT = 0.02;
const TITLE = "Functions and loops";
const KEYS = "↑ ↓ move · ← → fold and unfold · Enter opens";
const NOTHING = "Nothing matches. Clear the search, choose all modules, or show the loops that were never sampled.";

/**
 * @param {Run} run
 * @returns {View}
 */
export function treeView(run) {
  const isHot = (/** @type {Code} */ code) =>
    (run.value(code, "wall_s") ?? 0) > HOT * run.page.wall_s || (run.value(code, "coverage_pct") ?? 0) > 100 * HOT;
  const hotPaths = [...run.functions, ...run.loops.values()].filter((code) => code.children.some(isHot));
  const table = new TreeTable(TITLE, codeId);
  const [status, nothing] = [el("span", { role: "status" }), note(NOTHING)];

  const box = el("input", { type: "search", placeholder: "Function, loop or file:line", "aria-label": "Search" });
  const query = bound("q", box, () => {
    table.forgetFolds();
    showRows();
  });
  const modules = run.page.modules.map(({ name }, value) => el("option", { value }, name));
  const menu = el("select", { "aria-label": "Module" }, el("option", { value: "" }, "All modules"), modules);
  const module = bound("module", menu, showRows);
  const unsampled = bound("unsampled", el("input", { type: "checkbox" }), showRows);
  const shape = segments("Rows", ["Tree", "Loops only"], showAll);
  const isFlat = () => shape.chosen() === "Loops only";

  const presets = { "Default columns": defaultPreset(run), "ONE View columns": oneViewPreset(run) };
  const presetChoice = segments("Preset", ["Default columns", "ONE View columns"], () => {
    remember("columns", null);
    showAll();
  });
  const preset = () => presets[presetChoice.chosen()];
  /** The URL has the columns in which the reader's choice differs from the preset. */
  const toggled = () => new Set(recallList("columns"));
  const shown = () => preset().columns.filter(({ key }) => preset().shown.has(key) !== toggled().has(key));
  const chooser = columnChooser(
    () => ({ terms: preset().columns, shown: new Set(shown().map(({ key }) => key)) }),
    (key) => {
      const keys = toggled();
      if (!keys.delete(key)) keys.add(key);
      remember("columns", [...keys]);
      showColumns();
    },
  );

  function showColumns() {
    const columns = shown().map((column) => (toggled().has(column.key) ? { ...column, keep: true } : column));
    // A flat list ranks by own time, which must then be the figure that a narrow window keeps.
    const isRanking = (/** @type {{key: string}} */ { key }) => Number(isFlat() && key === preset().ranking.flat);
    table.setColumns([nameColumn(run, isFlat()), ...columns.sort((a, b) => isRanking(b) - isRanking(a))]);
  }

  function showRows() {
    const flat = isFlat();
    const passes = (/** @type {Code} */ code) =>
      (module.value === "" || code.func.module === Number(module.value)) && (unsampled.checked || isSampled(code));
    const roots = (flat ? [...run.loops.values()] : run.functions).filter(passes);
    const children = (/** @type {Code} */ code) => (flat ? [] : code.children.filter(passes));

    const found = query.value.trim() ? search(roots, children, matcher(run, query.value, flat)) : null;
    const kept = (/** @type {Code[]} */ codes) => (found ? codes.filter((code) => found.kept.has(code)) : codes);
    const listed = kept(roots);
    table.setTree(listed, (code) => kept(children(code)), new Set([...hotPaths, ...(found?.leading ?? [])]));
    nothing.hidden = listed.length > 0;
    status.textContent = summary(run, listed.length, flat);
  }

  function showAll() {
    showColumns();
    showRows();
    table.sortBy(preset().ranking[isFlat() ? "flat" : "nested"], true);
  }

  const enterTable = () => table.element.focus();
  onKeys(query, { ArrowDown: enterTable, Enter: enterTable });
  showAll();
  const filters = [query, module, shape.element, el("label", {}, unsampled, "Never-sampled loops")];
  const element = el(
    "div",
    "view fills",
    el("h1", "unseen", TITLE),
    el("div", "toolbar", filters, presetChoice.element, chooser),
    el("div", "table-frame", table.element, nothing),
    el("div", "table-foot", status, table.controls, el("span", "keys", KEYS)),
  );
  return { title: TITLE, tab: "tree", element, shown: enterTable };
}

/**
 * @param {Run} run
 * @param {number} listed
 * @param {boolean} flat
 */
function summary({ functions, loops, page }, listed, flat) {
  const all = flat ? counted(loops.size, "loop") : counted(functions.length, "function");
  const { count, wall_s } = page.omitted_functions;
  const omitted = count > 0 ? ` The page leaves out ${counted(count, "colder function")} (${seconds(wall_s)}).` : "";
  return `${format(listed, "count")} of ${all}.${omitted}`;
}
