// Why a loop takes its time: its cause, the split of its cycles, its arrays and its dependences.

import { el } from "#dom";
import { bytes, DASH, format } from "#format";
import { explained } from "#tooltip";
import { note, panel, plainTable, swatch } from "#widgets";

/** @import { Account, Trace } from "../../data.js" */
/** @import { Child } from "#dom" */
/** @import { Code, Run } from "#run/model" */

const AT_LIMIT = "This alone needs nearly all of its time.";

/** @type {[label: string, definition: string][]} */
const ARRAY_FIGURES = [
  ["Stride", "The step of its address from one iteration of the source loop to the next."],
  ["Footprint", "The part of it that the loop touches in the whole run."],
  ["Line use", "Of the cache lines that it brought into the first cache, the bytes that were used before they left."],
  ["L1 misses", "In an iteration of the machine loop. A line that a prefetcher brings counts as a miss."],
  ["L2 misses", "Those of its L1 misses that the second cache lacked too."],
];

/**
 * @param {Run} run
 * @param {string} name
 */
export function causeOf(run, name) {
  return run.page.causes.find((cause) => cause.name === name) ?? { name, label: name, definition: "" };
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  return `${format((100 * part) / whole, "count", "~")}\u202f%`;
}

/**
 * The loop's cycles as one bar.
 * @param {Run} run
 * @param {Account} account
 */
export function split(run, account) {
  const names = account.parts.map(([name, cycles]) => `${causeOf(run, name).label} ${percent(cycles, account.cycles)}`);
  const parts = account.parts.map(([name, cycles], at) => {
    const part = el("span", { title: names[at] });
    part.style.cssText = `flex: ${cycles / account.cycles} 0 0; background: var(--cause-${name})`;
    return part;
  });
  return el("span", { class: "split", role: "img", "aria-label": names.join(", ") }, parts);
}

/**
 * For a list of loops.
 * @param {Run} run
 * @param {Code} code
 */
export function causeLabel(run, { loop }) {
  const account = loop?.account;
  if (!account) return null;
  const words = explained(el("span", {}, account.verdict), causeOf(run, account.cause));
  return el("div", "cause", split(run, account), words);
}

/**
 * For a loop's own page.
 * @param {Run} run
 * @param {Code} code
 */
export function explanation(run, { loop }) {
  const panels = [loop?.account && cyclesPanel(run, loop.account), loop?.trace && arraysPanel(loop.trace)];
  return panels.some(Boolean) && el("div", "explanation", panels);
}

/**
 * @param {Run} run
 * @param {Account} account
 */
function cyclesPanel(run, account) {
  const rows = account.parts.map(([name, part]) => {
    const { label, definition } = causeOf(run, name);
    const words = el("span", {}, el("strong", {}, label), " ", el("span", "muted", definition));
    return el("li", {}, swatch(`cause-${name}`), el("span", "part", percent(part, account.cycles)), words);
  });
  return panel(
    { title: "Cycles", kind: "cycles", aside: `~${account.cycles.toFixed(1)} an iteration, without inner loops` },
    el("p", "verdict", el("strong", {}, account.verdict), account.at_limit && el("span", "muted", ` ${AT_LIMIT}`)),
    split(run, account),
    el("ul", {}, rows),
    account.cause === "unknown" && run.page.explain_hint && note(run.page.explain_hint),
  );
}

/** @param {Trace} trace */
function arraysPanel({ arrays, dependences }) {
  const rows = arrays.map((array) => [
    [
      /\s/.test(array.name) ? array.name : el("code", {}, array.name),
      el("span", "muted", ` ${[array.place ?? [], array.access].flat().join(" · ")}`),
    ],
    array.stride_bytes === null ? "irregular" : `${format(array.stride_bytes, "count")}\u202fB`,
    array.footprint_bytes === null ? DASH : `~${bytes(array.footprint_bytes)}`,
    array.line_use_pct === null ? DASH : percent(array.line_use_pct, 100),
    ...[array.l1_misses, array.l2_misses].map((misses) => `~${misses.toFixed(2)}`),
  ]);
  /** @type {[Child, string][]} */
  const figures = ARRAY_FIGURES.map(([label, definition]) => [
    explained(el("span", {}, label), { label, definition }),
    "number",
  ]);
  const table = el("div", { class: "array-table scrolls", tabindex: 0 });
  table.append(plainTable([["Array", "wraps"], ...figures], rows));
  const clauses = el("ul", {}, dependences.map((text) => el("li", {}, text)));
  return panel(
    { title: "Arrays", kind: "arrays", aside: "Misses in an iteration · ~ marks an estimate" },
    rows.length > 0 ? table : note("The trace saw its own instructions go through no array."),
    dependences.length > 0 && el("div", "dependences", el("h3", {}, "Dependences"), clauses),
  );
}
