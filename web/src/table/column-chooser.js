// A button that opens a list of columns to show or hide, each with its definition.

import { el, fill, freshId } from "#dom";

/** @import { Term } from "#table/columns" */

/**
 * @param {() => {terms: Term[], shown: Set<string>}} current Asked at each opening.
 * @param {(key: string) => void} onToggle
 */
export function columnChooser(current, onToggle) {
  const id = freshId();
  const button = el("button", { type: "button", popovertarget: id }, "Choose columns");
  const list = el("div", { id, class: "chooser", popover: "auto", role: "group", "aria-label": "Columns" });

  list.addEventListener("beforetoggle", ({ newState }) => {
    if (newState === "closed") {
      if (list.contains(document.activeElement)) button.focus();
      return;
    }
    const { terms, shown } = current();
    const choices = terms.map(({ key, label, definition }) => {
      const box = el("input", { type: "checkbox" });
      box.checked = shown.has(key);
      box.addEventListener("change", () => onToggle(key));
      return el("label", {}, box, el("strong", {}, label), el("span", "muted", definition));
    });
    fill(list, choices);
    list.style.setProperty("--top", `${button.getBoundingClientRect().bottom + 4}px`);
  });
  return [button, list];
}
