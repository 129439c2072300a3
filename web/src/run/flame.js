// A flame graph, with callers above their callees. Choosing a box gives it the whole width.

import { el, fill, indexAt } from "#dom";
import { counted, seconds, share } from "#format";
import { hideTooltip, showTooltip } from "#tooltip";

/** @import { CallLabel, Calls, FlameBox } from "../../data.js" */

/** @typedef {Pick<Calls, "cpu_s" | "labels">} Whole */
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

const ROW_PX = 20;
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
 * @param {(box: Box) => void} onChoose Also called for the root, at once.
 */
export function flame(calls, stored, onChoose) {
  const { root, boxes } = link(calls, stored);
  const element = el("div", "flame");

  /** @param {Box} chosen */
  function choose(chosen) {
    /** @type {HTMLElement[]} */
    const drawn = [];
    /** @type {Box[]} */
    const above = [];
    let rows = 0;
    /** @type {(box: Box, row: number, left: number, width: number) => void} */
    const draw = (box, row, left, width) => {
      const name = `${box.label.name}, ${share(box.total, calls.cpu_s)}`;
      const attributes = { type: "button", class: box.label.kind, "data-index": box.index, "aria-label": name };
      const button = el("button", attributes, width > 0.02 && box.label.name);
      Object.assign(button.style, { top: `${row * ROW_PX}px`, left: `${100 * left}%`, width: `${100 * width}%` });
      button.ariaCurrent = box === chosen ? "true" : null;
      drawn.push(button);
      rows = Math.max(rows, row + 1);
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
    for (let box = chosen.parent; box; box = box.parent) above.unshift(box);
    above.forEach((box, row) => draw(box, row, 0, 1));
    descend(chosen, above.length, 0);
    fill(element, drawn);
    element.style.height = `${rows * ROW_PX}px`;
    onChoose(chosen);
    return drawn[above.length];
  }

  /** @param {Event} event */
  function explain(event) {
    const box = boxes[indexAt(event) ?? -1];
    if (!box?.parent || !(event.target instanceof Element)) return hideTooltip();
    const { left, top, bottom } = event.target.getBoundingClientRect();
    const anchor = { left: event instanceof PointerEvent ? event.clientX : left, top, bottom };
    showTooltip(anchor, el("strong", {}, box.label.name), el("p", {}, describe(box, calls)));
  }

  element.addEventListener("click", (event) => {
    const box = boxes[indexAt(event) ?? -1];
    if (box) choose(box)?.focus();
  });
  element.addEventListener("keydown", (event) => event.key === "Escape" && choose(root)?.focus());
  element.addEventListener("pointerover", explain);
  element.addEventListener("focusin", explain);
  element.addEventListener("pointerleave", hideTooltip);
  element.addEventListener("focusout", hideTooltip);
  choose(root);
  return element;
}

/**
 * @param {Box} box
 * @param {Whole} calls
 */
export function describe({ total, exclusive, stacks, parent }, calls) {
  if (!parent) return `${seconds(total)} of CPU time`;
  const time = `${seconds(total)} with callees (${share(total, calls.cpu_s)}), ${seconds(exclusive)} its own`;
  return stacks > 0 ? `${time}, from ${counted(stacks, "stack")}` : time;
}
