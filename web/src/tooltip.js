// The page's one tooltip, for definitions and for the read-outs of charts.

import { clamp, el, fill } from "#dom";

/** @import { Child } from "#dom" */

const MARGIN = 8;
const tip = el("div", { class: "tooltip", role: "tooltip", id: "tooltip", hidden: "" });
document.body.append(tip);
addEventListener("hashchange", hideTooltip);
addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());

/**
 * Shows `content` below `anchor`, or above it where there is no room.
 * @param {{left: number, top: number, bottom: number}} anchor In the viewport.
 * @param {(Child | Child[])[]} content
 */
export function showTooltip(anchor, ...content) {
  fill(tip, ...content);
  tip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const below = anchor.bottom + MARGIN;
  const top = below + tip.offsetHeight < clientHeight ? below : anchor.top - MARGIN - tip.offsetHeight;
  tip.style.left = `${clamp(anchor.left, MARGIN, clientWidth - tip.offsetWidth - MARGIN)}px`;
  tip.style.top = `${Math.max(MARGIN, top)}px`;
}

export function hideTooltip() {
  tip.hidden = true;
}

/**
 * Makes `element` show a definition under the pointer and under the keyboard's focus.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {{label: string, definition: string}} term
 */
export function explained(element, { label, definition }) {
  const show = () => showTooltip(element.getBoundingClientRect(), el("strong", {}, label), el("p", {}, definition));
  element.tabIndex = 0;
  element.classList.add("explained");
  element.setAttribute("aria-description", definition);
  element.addEventListener("pointerenter", show);
  element.addEventListener("focus", show);
  element.addEventListener("pointerleave", hideTooltip);
  element.addEventListener("blur", hideTooltip);
  return element;
}
