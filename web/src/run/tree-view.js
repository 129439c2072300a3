// The "Functions and loops" view. It is made once, so that Back finds it as it was left.

import { el } from "#dom";
import { counted, format, seconds } from "#format";
import { onKeys } from "#keys";
import { isSampled } from "#run/model";
import { defaultPreset, nameColumn, oneViewPreset } from "#run/tree-columns";
import { href } from "#shell";
import { columnChooser } from "#table/column-chooser";
import { search } from "#table/rows";
import { TreeTable } from "#table/tree-table";
import { note, segments } from "#widgets";

/** @import { Code, Run } from "#run/model" */
/** @import { View } from "#shell" */

/** Code with this part of the run's wall time, or of its CPU time, is on a hot path. */
const HOT = 0.02;
const KEYS = "↑ ↓ move · ← → fold and unfold · Enter opens";

export class TreeView {
  #run;
  #preset;
  #flat = false;
  /** @type {Set<Code>} */
  #open;
  /** @type {TreeTable<Code>} */
  #table = new TreeTable("Functions and loops");
  #query = el("input", { type: "search", placeholder: "Function, file or loop", "aria-label": "Search" });
  #module = el("select", { "aria-label": "Module" }, el("option", { value: "" }, "All modules"));
  #unsampled = el("input", { type: "checkbox" });
  #status = el("span", { role: "status" });
  #nothing = note("Nothing matches. Clear the search, choose all modules, or show the loops that were never sampled.");
  #shape = segments("Rows", ["Tree", "Loops only"], (choice) => this.#setFlat(choice === "Loops only"));
  #element;

  /** @param {Run} run */
  constructor(run) {
    this.#run = run;
    const isHot = (/** @type {Code} */ code) =>
      (run.value(code, "wall_s") ?? 0) > HOT * run.page.wall_s || (run.value(code, "coverage_pct") ?? 0) > 100 * HOT;
    this.#open = new Set([...run.functions, ...run.loops.values()].filter((code) => code.children.some(isHot)));

    const presets = { "Default columns": defaultPreset(run), "ONE View columns": oneViewPreset(run) };
    this.#preset = presets["Default columns"];
    const presetChoice = segments("Column presets", ["Default columns", "ONE View columns"], (choice) => {
      this.#preset = presets[choice];
      this.#showColumns();
      this.#rank();
    });
    const chooser = columnChooser(
      () => ({ terms: this.#preset.columns, shown: this.#preset.shown }),
      () => this.#showColumns(),
    );

    this.#module.append(...run.page.modules.map(({ name }, value) => el("option", { value }, name)));
    const filters = [this.#query, this.#module, this.#unsampled];
    for (const filter of filters) filter.addEventListener("input", () => this.#showRows());
    const enterTable = () => this.#table.element.focus();
    onKeys(this.#query, { ArrowDown: enterTable, Enter: enterTable });

    this.#element = el(
      "div",
      "view fills",
      el("h1", "unseen", "Functions and loops"),
      el(
        "div",
        "toolbar",
        [this.#query, this.#module, this.#shape.element, el("label", {}, this.#unsampled, "Never-sampled loops")],
        [presetChoice.element, ...chooser],
      ),
      el("div", "table-frame", this.#table.element, this.#nothing),
      el("div", "table-foot", this.#status, el("span", {}, KEYS)),
    );
    this.#setFlat(false);
  }

  /**
   * @param {Code | "loops" | undefined} wanted Code to put the cursor on, or the flat list of loops.
   * @returns {View}
   */
  view(wanted) {
    const shown = () => {
      this.#table.restoreScroll();
      if (wanted === "loops" && !this.#flat) this.#setFlat(true);
      if (typeof wanted === "object") this.#reveal(wanted);
      // Back must find the tree as it was left, not obey the same request again.
      history.replaceState(null, "", href("tree"));
      this.#table.element.focus();
    };
    return { title: "Functions and loops", tab: "tree", element: this.#element, shown };
  }

  /** @param {Code} code */
  #reveal(code) {
    for (let above = code.parent; above; above = above.parent) this.#open.add(above);
    this.#query.value = this.#module.value = "";
    this.#unsampled.checked ||= !isSampled(code);
    this.#setFlat(false);
    this.#table.select(code);
  }

  /** @param {boolean} flat */
  #setFlat(flat) {
    this.#flat = flat;
    this.#shape.press(flat ? "Loops only" : "Tree");
    this.#showColumns();
    this.#showRows();
    this.#rank();
  }

  #rank() {
    this.#table.sortBy(this.#preset.ranking[this.#flat ? "flat" : "nested"], true);
  }

  #showColumns() {
    const { columns, shown } = this.#preset;
    this.#table.setColumns([nameColumn(this.#run, this.#flat), ...columns.filter((column) => shown.has(column.key))]);
  }

  #showRows() {
    const module = this.#module.value === "" ? null : Number(this.#module.value);
    const unsampled = this.#unsampled.checked;
    const passes = (/** @type {Code} */ code) =>
      (module === null || code.func.module === module) && (unsampled || isSampled(code));
    const roots = (this.#flat ? [...this.#run.loops.values()] : this.#run.functions).filter(passes);
    const children = (/** @type {Code} */ code) => (this.#flat ? [] : code.children.filter(passes));

    const query = this.#query.value.trim().toLowerCase();
    const found = query ? search(roots, children, (code) => this.#searchText(code).includes(query)) : null;
    const kept = (/** @type {Code[]} */ codes) => (found ? codes.filter((code) => found.kept.has(code)) : codes);
    const open = found ? new Set([...this.#open, ...found.leading]) : this.#open;
    const listed = kept(roots);
    this.#table.setTree(listed, (code) => kept(children(code)), open);
    this.#nothing.hidden = listed.length > 0;
    this.#status.textContent = this.#summary(listed.length);
  }

  /** @param {Code} code */
  #searchText({ func, loop }) {
    const place = loop ? `loop ${loop.id} - ${loop.place}\n${loop.owner ?? ""}` : this.#run.declaration(func);
    return `${place ?? ""}\n${loop && !this.#flat ? "" : `${func.short_name}\n${func.name}`}`.toLowerCase();
  }

  /** @param {number} listed */
  #summary(listed) {
    const { functions, loops, page } = this.#run;
    const all = this.#flat ? counted(loops.size, "loop") : counted(functions.length, "function");
    const { count, wall_s } = page.omitted_functions;
    const omitted = count > 0 ? ` The page leaves out ${counted(count, "colder function")} (${seconds(wall_s)}).` : "";
    return `${format(listed, "count")} of ${all}.${omitted}`;
  }
}
