// A flame graph, with callers above their callees. Choosing a box gives it the whole width.

import { el, fill, indexAt } from "#dom";
import { counted, seconds, share } from "#format";
import { largest } from "#lists";
import { brief } from "#names";
import { recall, remember } from "#state";
import { symbol } from "#symbol";
import { hideTooltip, showTooltip } from "#tooltip";

/** @import { CallLabel, Calls, FlameBox } from "../../data.js" */

/** @typedef {Pick<Calls, "cpu_s" | "labels"> & {measure?: string}} Whole `measure` is for other than CPU time. */
/** @typedef {Omit<CallLabel, "kind"> & {kind: CallLabel["kind"] | "all"}} BoxLabel */

/**
 * @typedef {object} Box
 * @property {number} index
 * @property {BoxLabel} label
 * @property {number} total
 * @property {number} exclusive
 * @property {number} stacks
 * @property {Box | null} parent
 * @property {Box[]} children Largest first.
 */

/** @typedef {{box: Box, row: number, button: HTMLElement}} Drawn */

const ROW_PX = 20;
/** The rows above the chosen box. One of them stands for all the callers that have no room. */
const MOST_ABOVE = 6;
/** Of the width. A narrower box shows once its caller is chosen. */
const LEAST_DRAWN = 0.001;
/** The same below so many rows, where slivers would only push the rest of the page down. */
const [SHALLOW_ROWS, LEAST_DRAWN_DEEP] = [12, 0.02];
/** @type {BoxLabel} */
const EVERYTHING = { name: "All threads", kind: "all", func: null, loop: null };

/**
 * @param {Whole} calls
 * @param {FlameBox[]} stored
 */
function link(calls, stored) {
  /** @type {Box} */
  const root = { index: 0, label: EVERYTHING, total: calls.cpu_s, exclusive: 0, stacks: 0, parent: null, children: [] };
  const boxes = [root];
  for (const [above, label, total, exclusive, stacks] of stored) {
    const parent = boxes[(above ?? -1) + 1] ?? root;
    /** @type {Box} */
    const box = { ...root, index: boxes.length, label: calls.labels[label] ?? EVERYTHING, parent, children: [] };
    parent.children.push(Object.assign(box, { total, exclusive, stacks }));
    boxes.push(box);
  }
  for (const box of boxes) box.children.sort((a, b) => b.total - a.total);
  return { root, boxes };
}

/**
 * @param {Whole} calls
 * @param {FlameBox[]} stored
 * @param {(box: Box) => HTMLElement} nameOf Names the chosen box, in a line that stays in sight.
 */
export function flame(calls, stored, nameOf) {
  const { root, boxes } = link(calls, stored);
  const [caption, element] = [el("div", "flame-chosen code-line"), el("div", "flame")];
  /** @type {Drawn[]} */
  let drawn = [];

  /** @param {Box} chosen */
  function choose(chosen) {
    drawn = [];
    /** @type {Box[]} */
    const callers = [];
    for (let box = chosen.parent; box; box = box.parent) callers.unshift(box);
    const skipped = callers.length > MOST_ABOVE ? callers.length - MOST_ABOVE + 1 : 0;
    const above = skipped > 0 ? [root, ...callers.slice(skipped)] : callers;
    /** @type {(box: Box, row: number, left: number, width: number) => void} */
    const draw = (box, row, left, width) => {
      const isRest = skipped > 0 && row === 1;
      const name = isRest ? counted(skipped, "more caller") : box.label.name;
      const label = isRest ? name : `${name}, ${share(box.total, calls.cpu_s)}`;
      const attributes = { type: "button", class: box.label.kind, "data-index": box.index, "aria-label": label };
      const button = el("button", { ...attributes, tabindex: box === chosen ? 0 : -1 }, width > 0.02 && symbol(name));
      Object.assign(button.style, { top: `${row * ROW_PX}px`, left: `${100 * left}%`, width: `${100 * width}%` });
      button.ariaCurrent = box === chosen ? "true" : null;
      drawn.push({ box, row, button });
    };
    /** @type {(box: Box, row: number, left: number) => void} */
    const descend = (box, row, left) => {
      draw(box, row, left, box.total / chosen.total);
      let next = left;
      const least = row - above.length < SHALLOW_ROWS ? LEAST_DRAWN : LEAST_DRAWN_DEEP;
      for (const child of box.children.filter(({ total }) => total >= least * chosen.total)) {
        descend(child, row + 1, next);
        next += child.total / chosen.total;
      }
    };
    above.forEach((box, row) => draw(box, row, 0, 1));
    descend(chosen, above.length, 0);
    fill(element, drawn.map(({ button }) => button));
    element.style.height = `${(Number(largest(drawn, ({ row }) => row)?.row) + 1) * ROW_PX}px`;
    fill(caption, el("span", "name-line", nameOf(chosen)), el("span", "muted detail", describe(chosen, calls)));
    remember("box", chosen.index || null);
    return drawn[above.length]?.button;
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    const from = drawn.find(({ button }) => button === event.target);
    if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") choose(root)?.focus();
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const to = neighbour(drawn, from, event.key)?.button;
    if (!to) return;
    [from.button.tabIndex, to.tabIndex] = [-1, 0];
    to.focus();
  }

  /** @param {Event} event */
  function explain(event) {
    const box = boxes[indexAt(event) ?? -1];
    if (!box?.parent || !(event.target instanceof Element)) return hideTooltip();
    const { left, top, bottom } = event.target.getBoundingClientRect();
    const anchor = { left: event instanceof PointerEvent ? event.clientX : left, top, bottom };
    showTooltip(anchor, el("strong", {}, brief(box.label.name)), el("p", {}, describe(box, calls)));
  }

  element.addEventListener("click", (event) => {
    const box = boxes[indexAt(event) ?? -1];
    if (box) choose(box)?.focus();
  });
  element.addEventListener("keydown", move);
  element.addEventListener("pointerover", explain);
  element.addEventListener("focusin", explain);
  element.addEventListener("pointerleave", hideTooltip);
  element.addEventListener("focusout", hideTooltip);
  choose(boxes[Number(recall("box"))] ?? root);
  return el("div", {}, caption, element);
}

/**
 * Its caller, its largest callee, or the box beside it.
 * @param {Drawn[]} drawn Each before its callees, and a row from left to right.
 * @param {Drawn} from
 * @param {string} key
 */
function neighbour(drawn, from, key) {
  const [before, after] = [drawn.slice(0, drawn.indexOf(from)), drawn.slice(drawn.indexOf(from) + 1)];
  if (key === "ArrowUp") return before.findLast(({ row }) => row < from.row);
  if (key === "ArrowDown") return after.slice(0, 1).find(({ row }) => row > from.row);
  return (key === "ArrowLeft" ? before.reverse() : after).find(({ row }) => row === from.row);
}

/**
 * @param {Box} box
 * @param {Whole} calls
 */
function describe({ total, exclusive, stacks, parent }, calls) {
  if (!parent) return `${seconds(total)} of ${calls.measure ?? "CPU time"}`;
  const time = `${seconds(total)} with callees (${share(total, calls.cpu_s)}), ${seconds(exclusive)} its own`;
  return stacks > 0 ? `${time}, from ${counted(stacks, "stack")}` : time;
}
