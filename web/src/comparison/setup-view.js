// What each run was built with, and where and how it ran. Runs that agree share a line.

import { letter } from "#comparison/model";
import { el } from "#dom";
import { groupBy } from "#lists";
import { panel } from "#widgets";

/** @import { ComparisonPage, Setting } from "../../comparison.js" */
/** @import { View } from "#shell" */

/** @param {Setting} setting */
export function differs({ values }) {
  return values.some((value) => value !== values[0]);
}

/**
 * @param {ComparisonPage} page
 * @param {Setting[]} settings
 */
export function settingsList(page, settings) {
  /** @param {Setting} setting */
  function lines(setting) {
    const letters = (/** @type {number[]} */ sides) =>
      sides.map((side) => el("strong", { class: "letter", title: page.sides[side]?.name }, letter(side)));
    return [...groupBy([...setting.values.keys()], (side) => setting.values[side])].map(([value, sides]) =>
      el(
        "div",
        "setting",
        differs(setting) && el("span", {}, letters(sides)),
        el("span", { class: value === null ? "muted" : null, title: value }, value ?? "none"),
      ),
    );
  }
  return el("dl", "facts", settings.flatMap((setting) => [el("dt", {}, setting.name), el("dd", {}, lines(setting))]));
}

/**
 * @param {ComparisonPage} page
 * @returns {View}
 */
export function setupView(page) {
  const runs = { group: "Runs", name: "Name", values: page.sides.map((side) => side.name) };
  const groups = [...groupBy([runs, ...page.settings], (setting) => setting.group)].map(([title, settings]) => {
    const differentFirst = settings.toSorted((a, b) => Number(differs(b)) - Number(differs(a)));
    return panel({ title }, settingsList(page, differentFirst));
  });
  const title = "Builds and machines";
  return { title, tab: "setup", element: el("div", "view comparison", el("h1", "unseen", title), groups) };
}
