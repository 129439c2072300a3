// The small pieces that views are made of.

import { clamp, el, freshId } from "#dom";
import { counted, format } from "#format";
import { explained } from "#tooltip";

/** @import { Figure } from "../data.js" */
/** @import { Child } from "#dom" */

/** @typedef {[label: string, value: string]} Fact */

/**
 * A titled region.
 * @param {{title: string, kind?: string, aside?: Child | Child[]}} heading `kind` is a class.
 * @param {(Child | Child[])[]} content
 */
export function panel({ title, kind = "", aside }, ...content) {
  const id = freshId();
  return el(
    "section",
    { class: `panel ${kind}`, "aria-labelledby": id },
    el("header", {}, el("h2", { id }, title), aside && el("div", "aside", aside)),
    el("div", "panel-body", ...content),
  );
}

/**
 * A row of large numbers, each with its definition at hand.
 * @param {Figure[]} figures
 */
export function figureStrip(figures) {
  const tile = (/** @type {Figure} */ figure) =>
    el(
      "div",
      {},
      el("dt", {}, explained(el("span", {}, figure.label), figure)),
      el("dd", {}, format(figure.value, figure.unit, figure.mark)),
    );
  return el("dl", "figure-strip", figures.map(tile));
}

/**
 * Figures with their definitions written out.
 * @param {Figure[]} figures
 */
export function figureTable(figures) {
  const row = (/** @type {Figure} */ figure) => [
    figure.label,
    format(figure.value, figure.unit, figure.mark),
    el("span", "muted", figure.definition),
  ];
  return plainTable([["Figure", "label"], ["Value", "number"], ["Definition"]], figures.map(row));
}

/** @param {Fact[]} facts */
export function factList(facts) {
  return el("dl", "facts", facts.flatMap(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
}

/**
 * A short table that neither sorts nor folds.
 * @param {[heading: Child, kind?: string][]} columns `kind` is the class of the column's cells.
 * @param {(Child | Child[])[][]} rows
 */
export function plainTable(columns, rows) {
  const headings = columns.map(([heading, kind]) => el("th", { scope: "col", class: kind }, heading));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell, at) => el("td", { class: columns[at]?.[1] }, cell))));
  return el("table", "plain", el("thead", {}, el("tr", {}, headings)), el("tbody", {}, body));
}

/**
 * A number over a bar that is full at `whole`.
 * @param {string} text
 * @param {number | null} part
 * @param {number} whole
 * @param {string} [kind] A class.
 */
export function bar(text, part, whole, kind = "") {
  const element = el("span", `bar ${kind}`, text);
  element.style.setProperty("--fill", `${part && whole ? clamp((100 * part) / whole, 0, 100) : 0}%`);
  return element;
}

/** @param {string | undefined} colour A custom property of `theme.css`. None leaves the space blank. */
export function swatch(colour) {
  const element = el("span", "swatch");
  if (colour) element.style.background = `var(--${colour})`;
  return element;
}

/**
 * A function's name, in a `name-line`. Where room is short a plain name loses its start, since
 * `LAMMPS_NS::PairLJ…` says less than `…PairLJCut::compute`. One with arguments loses those.
 * @param {string} name
 */
export function symbol(name) {
  return el("span", { class: "symbol", dir: /[(<]/.test(name) ? "ltr" : "rtl" }, el("span", { dir: "ltr" }, name));
}

/** @param {string} text */
export function tag(text) {
  return el("span", "tag", text);
}

/**
 * Says why something is absent.
 * @param {(Child | Child[])[]} content
 */
export function note(...content) {
  return el("p", "note", ...content);
}

/**
 * Buttons of which at most one is pressed.
 * @template {string} Choice
 * @param {string} label
 * @param {Choice[]} choices The first is pressed.
 * @param {(choice: Choice) => void} onChoose
 */
export function segments(label, choices, onChoose) {
  const buttons = choices.map((choice) => {
    const button = el("button", { type: "button" }, choice);
    button.addEventListener("click", () => {
      press(choice);
      onChoose(choice);
    });
    return button;
  });

  /** @param {Choice | undefined} choice */
  function press(choice) {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", String(choices[at] === choice)));
  }

  press(choices[0]);
  return { element: el("div", { class: "segments", role: "group", "aria-label": label }, buttons), press };
}

/**
 * One line until it is opened.
 * @param {string[]} texts
 */
export function warnings([first, ...others]) {
  if (first === undefined) return null;
  return el(
    "details",
    "warnings",
    el("summary", {}, el("strong", {}, counted(others.length + 1, "warning")), first),
    others.map((text) => el("p", {}, text)),
  );
}
