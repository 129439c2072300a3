// Why a loop takes its time: its cause, the split of its cycles, its arrays and its dependences.

import { el } from "#dom";
import { bytes, format } from "#format";
import { explained } from "#tooltip";
import { note, panel, plainTable, swatch } from "#widgets";

/** @import { Account, Trace } from "../../data.js" */
/** @import { Child } from "#dom" */
/** @import { Code, Run } from "#run/model" */

const AT_LIMIT = "It runs about as fast as this allows, so only less of it makes the loop faster.";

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
function causeOf(run, name) {
  return run.page.causes.find((cause) => cause.name === name) ?? { name, label: name, definition: "" };
}

/**
 * @param {Account} account
 * @param {number} cycles
 */
function percent(account, cycles) {
  return `${format((100 * cycles) / account.cycles, "count", "~")}\u202f%`;
}

/**
 * The loop's cycles as one bar.
 * @param {Run} run
 * @param {Account} account
 */
function split(run, account) {
  const names = account.parts.map(([name, cycles]) => `${causeOf(run, name).label} ${percent(account, cycles)}`);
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
  return el("div", "cause", split(run, account), explained(el("span", {}, account.verdict), causeOf(run, account.cause)));
}

/**
 * For a loop's own page.
 * @param {Run} run
 * @param {Code} code
 */
export function explanation(run, { loop }) {
  const panels = [loop?.account && cycles(run, loop.account), loop?.trace && memory(loop.trace)].filter(Boolean);
  return panels.length > 0 && el("div", "explanation", panels);
}

/**
 * @param {Run} run
 * @param {Account} account
 */
function cycles(run, account) {
  const rows = account.parts.map(([name, part]) => {
    const { label, definition } = causeOf(run, name);
    const words = el("span", {}, el("strong", {}, label), " ", el("span", "muted", definition));
    return el("li", {}, swatch(`cause-${name}`), el("span", "part", percent(account, part)), words);
  });
  return panel(
    { title: "Cycles", kind: "cycles", aside: `${format(account.cycles, "number", "~")} an iteration of its own` },
    el("p", "verdict", el("strong", {}, account.verdict), account.at_limit && el("span", "muted", ` ${AT_LIMIT}`)),
    split(run, account),
    el("ul", {}, rows),
    account.cause === "unknown" && run.page.explain_hint && note(run.page.explain_hint),
  );
}

/** @param {Trace} trace */
function memory({ arrays, dependences }) {
  const rows = arrays.map((array) => [
    [
      /\s/.test(array.name) ? array.name : el("code", {}, array.name),
      el("span", "muted", ` ${[array.place ?? [], array.access].flat().join(" · ")}`),
    ],
    array.stride_bytes === null ? "irregular" : `${format(array.stride_bytes, "count")}\u202fB`,
    `~${bytes(array.footprint_bytes)}`,
    format(array.line_use_pct, "percent", "~"),
    ...[array.l1_misses, array.l2_misses].map((misses) => `~${misses.toFixed(2)}`),
  ]);
  /** @type {[Child, string][]} */
  const figures = ARRAY_FIGURES.map(([label, definition]) => [
    explained(el("span", {}, label), { label, definition }),
    "number",
  ]);
  const table = el("div", { class: "array-table", tabindex: 0 }, plainTable([["Array", "wraps"], ...figures], rows));
  const clauses = el("ul", {}, dependences.map((text) => el("li", {}, text)));
  return panel(
    { title: "Arrays", kind: "arrays", aside: "Misses in an iteration · ~ marks an estimate" },
    rows.length > 0 ? table : note("The trace saw its own instructions go through no array."),
    dependences.length > 0 && el("div", "dependences", el("h3", {}, "Dependences"), clauses),
  );
}
