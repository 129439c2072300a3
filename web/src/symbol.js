// A name that fits itself to its room, by the rule of `names.js`. Put it in a `name-line`, a link or a table's cell.

import { el } from "#dom";
import { brief, learnNames, shorten } from "#names";

/** In characters. The tooltip has the rest. */
const LONGEST = 90;

const ruler = document.createElement("canvas").getContext("2d");

// The element is as wide as the style sheet makes its `data-room`, so a new text never changes its size.
const observer = new ResizeObserver((entries) => {
  const changes = entries.map(({ target, contentRect: { width } }) => {
    if (!target.isConnected) observer.unobserve(target);
    if (!ruler || width === 0) return null;
    const { fontWeight, fontSize, fontFamily } = getComputedStyle(target);
    ruler.font = `${fontWeight} ${fontSize} ${fontFamily}`;
    const fits = (/** @type {string} */ text) => text.length <= LONGEST && ruler.measureText(text).width <= width + 1;
    return { label: target.firstChild, text: shorten(target.getAttribute("title") ?? "", fits) };
  });
  for (const change of changes) {
    if (change?.label && change.label.textContent !== change.text) change.label.textContent = change.text;
  }
});

/**
 * The whole name is its tooltip.
 * @param {string} name
 */
export function symbol(name) {
  learnNames([name]);
  const text = brief(name, LONGEST);
  const element = el("span", { class: "symbol", title: name, "data-room": text }, el("span", {}, text));
  observer.observe(element);
  return element;
}
