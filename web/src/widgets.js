// The small pieces that views are made of.

import { clamp, el, freshId } from "#dom";
import { counted, format } from "#format";
import { fitted } from "#space";
import { recall, remember } from "#state";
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
  return plainTable([["Figure", "term"], ["Value", "number"], ["Definition", "prose"]], figures.map(row));
}

/** @param {Fact[]} facts */
export function factList(facts) {
  return el("dl", "facts", facts.flatMap(([label, value]) => [el("dt", {}, label), el("dd", {}, value)]));
}

/**
 * A short table that neither sorts nor folds. Its columns give way as `space.js` says, unless they are of kind `keep`.
 * @param {[heading: Child, kind?: string][]} columns `kind` is the class of the column's cells.
 * @param {(Child | Child[])[][]} rows
 */
export function plainTable(columns, rows) {
  const headings = columns.map(([heading, kind]) => el("th", { scope: "col", class: kind }, heading));
  const body = rows.map((cells) => el("tr", {}, cells.map((cell, at) => el("td", { class: columns[at]?.[1] }, cell))));
  return fitted(el("table", "plain", el("thead", {}, el("tr", {}, headings)), el("tbody", {}, body)));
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

/** @param {string} text What stands between backticks becomes code, and no line ends inside a flag. */
export function withCode(text) {
  const withFlags = (/** @type {string} */ words) =>
    words.split(/(?<=^|\s)(--?[A-Za-z][\w=-]{0,30})/).map((part, at) => (at % 2 ? el("span", "flag", part) : part));
  return text.split("`").flatMap((part, at) => (at % 2 ? [el("code", {}, part)] : withFlags(part)));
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
 * Buttons of which one is pressed. The URL has it as `rows=loops-only`, for the label "Rows" and "Loops only".
 * @template {string} Choice
 * @param {string} label
 * @param {Choice[]} choices
 * @param {(choice: Choice) => void} onChoose Not called for the one that is pressed at first, which is `chosen()`.
 * @param {Choice} [usual] By default the first.
 */
export function segments(label, choices, onChoose, usual = choices[0]) {
  const word = (/** @type {string} */ text) => text.toLowerCase().replaceAll(" ", "-");
  const chosen = () => /** @type {Choice} */ (choices.find((choice) => word(choice) === recall(word(label))) ?? usual);
  const buttons = choices.map((choice) => {
    const button = el("button", { type: "button" }, choice);
    button.addEventListener("click", () => {
      remember(word(label), choice === usual ? null : word(choice));
      press();
      onChoose(choice);
    });
    return button;
  });

  function press() {
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", String(choices[at] === chosen())));
  }

  press();
  return { element: el("div", { class: "segments", role: "group", "aria-label": label }, buttons), chosen };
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
