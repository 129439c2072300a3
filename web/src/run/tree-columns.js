// The columns of the tree of functions and loops, and the presets that choose among them.

import { el } from "#dom";
import { codeLabel } from "#run/code-line";
import { codeHref, codeName, isSampled, ownerName, traits } from "#run/model";
import { symbol } from "#symbol";
import { numberColumn, textColumn } from "#table/columns";
import { tag } from "#widgets";

/** @import { Column } from "../../data.js" */
/** @import { Code, Run } from "#run/model" */
/** @import { TableColumn } from "#table/columns" */

/**
 * @typedef {object} Preset
 * @property {TableColumn<Code>[]} columns All that can be chosen.
 * @property {Set<string>} shown Until the reader chooses others.
 * @property {{nested: string, flat: string}} ranking A flat list ranks by own time, or each nest would fill its top.
 */

/**
 * @param {Run} run
 * @returns {Preset}
 */
export function defaultPreset(run) {
  const { columns } = run.page;
  const shown = columns.filter((column) => column.by_default || column.in_tree);
  return {
    columns: [...columns.map((column) => metric(run, column)), ...descriptions(run)],
    shown: new Set([...shown.map((column) => column.key), "module"]),
    ranking: { nested: "wall_s", flat: "exclusive_wall_s" },
  };
}

/**
 * @param {Run} run
 * @returns {Preset}
 */
export function oneViewPreset(run) {
  const { columns } = run.page;
  const headed = columns.map((column) => metric(run, { ...column, label: column.oneview ?? column.label }));
  return {
    columns: [...headed, ...descriptions(run)].map((column) => ({ ...column, keep: true })),
    shown: new Set([...columns.filter((column) => column.oneview).map((column) => column.key), "module", "options"]),
    ranking: { nested: "coverage_pct", flat: "exclusive_coverage_pct" },
  };
}

/**
 * @param {Run} run
 * @param {boolean} flat Whether loops stand without their function above them.
 * @returns {TableColumn<Code>}
 */
export function nameColumn(run, flat) {
  /** @param {Code} code */
  function cell(code) {
    const attributes = { href: codeHref(code), tabindex: -1, class: code.loop ? null : "function" };
    const link = el("a", attributes, codeLabel(code));
    // A clone or an OpenMP region has its source function's name before its label.
    const isElsewhere = flat || !`${code.parent && ownerName(code.parent)} [`.startsWith(`${ownerName(code)} [`);
    const detail = code.loop ? isElsewhere && ["in\u00a0", symbol(ownerName(code))] : run.declaration(code.func);
    const words = isSampled(code) ? traits(code) : [...traits(code), "never sampled"];
    const kind = code.loop ? "muted detail name-line" : "muted detail";
    return [link, ...words.map(tag), detail && el("span", kind, detail)];
  }
  const definition = "A function or loop of the machine code. Its time leaves out callees, unless a column says so.";
  return { key: "name", label: "Name", definition, width: 380, numeric: false, value: codeName, cell };
}

/**
 * @param {Run} run
 * @param {Column} column
 */
function metric(run, column) {
  const wholes = { wall_time: run.page.wall_s, cpu_time: run.page.cpu_s, hundred: 100 };
  const value = (/** @type {Code} */ code) => run.value(code, column.key);
  const mark = (/** @type {Code} */ code) => run.mark(code, column.key);
  return numberColumn(column, value, column.part_of ? wholes[column.part_of] : undefined, mark);
}

/**
 * @param {Run} run
 * @returns {TableColumn<Code>[]}
 */
function descriptions(run) {
  /** @type {[key: string, label: string, width: number, definition: string, (code: Code) => string | null][]} */
  const texts = [
    ["module", "Module", 140, "The executable or library that holds the code.", (code) => run.moduleName(code)],
    ["category", "Category", 110, "The category with most of the function's time.", (code) => code.func.category],
    ["level", "Level", 110, "The loop's place in its nest.", (code) => code.loop?.level ?? null],
    ["address", "Address", 110, "The address of the loop's header in its module.", (code) => code.loop?.header ?? null],
    ["options", "Compilation Options", 520, "As the compiler recorded them.", (code) => run.compilerOptions(code)],
  ];
  if ([...run.loops.values()].some(({ loop }) => loop?.account)) {
    const definition = "What has the largest part of a hot loop's own cycles.";
    texts.unshift(["cause", "Cause", 220, definition, (code) => code.loop?.account?.verdict ?? null]);
  }
  return texts.map(([key, label, width, definition, value]) => textColumn({ key, label, width, definition }, value));
}
