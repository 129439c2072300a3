// A trace's cache misses and mispredictions, as columns beside source lines and instructions.

import { el } from "#dom";
import { format } from "#format";
import { sum } from "#lists";
import { explained } from "#tooltip";
import { bar } from "#widgets";

/** @import { Step } from "#listing/lines" */

/** @typedef {{heading: () => HTMLElement, cells: (steps: Step[]) => HTMLElement}} MissColumns */

/** In the order of a step's `misses`. */
const KINDS = [
  { short: "L1 miss", label: "L1 misses" },
  { short: "L2 miss", label: "L2 misses" },
  { short: "Mispred.", label: "mispredictions" },
];
const MEANING = "In the whole run, estimated from a trace. A blank means none, or code that was not traced.";
const BRIEF = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });

/**
 * @param {Step[]} steps
 * @param {number} kind
 */
function total(steps, kind) {
  return sum(steps, (step) => step.misses[kind] ?? 0);
}

/**
 * As "~1.2 M".
 * @param {number} count
 */
function brief(count) {
  const power = Math.min(4, Math.floor(Math.log10(Number(count.toPrecision(2))) / 3));
  return `~${BRIEF.format(count / 1000 ** power)}${power > 0 ? `\u202f${"kMGT"[power - 1]}` : ""}`;
}

/**
 * One column for each kind that the code has any of. A bar shows the share of its column.
 * @param {Step[]} shown
 * @returns {MissColumns | undefined}
 */
export function missColumns(shown) {
  const kinds = KINDS.map((words, kind) => ({ ...words, kind, all: total(shown, kind) })).filter(({ all }) => all > 0);
  if (kinds.length === 0) return undefined;
  return {
    heading() {
      const terms = kinds.map(({ short, label }) => explained(el("span", {}, short), { label, definition: MEANING }));
      return el("div", "pane-heading", el("span", {}, "Time"), el("span", "misses", terms));
    },
    cells(steps) {
      const cells = kinds.map(({ kind, all, short }) => {
        const count = total(steps, kind);
        const cell = count > 0 ? bar(brief(count), count, all) : el("span");
        cell.dataset.kind = short;
        return cell;
      });
      return el("span", "misses", cells);
    },
  };
}

/**
 * As ", ~2.00 M L1 misses", to follow the time of `steps`.
 * @param {Step[]} steps
 */
export function missText(steps) {
  const counts = KINDS.map(({ label }, kind) => ({ label, count: total(steps, kind) }));
  return counts.map(({ label, count }) => (count > 0 ? `, ${format(count, "amount", "~")} ${label}` : "")).join("");
}
