// What each run was built with, and where and how it ran. Runs that agree share a line.

import { unbrokenWords } from "#comparison/cells";
import { letter, reportHref } from "#comparison/model";
import { el } from "#dom";
import { groupBy, peak } from "#lists";
import { panel } from "#widgets";

/** @import { ComparisonPage, Setting } from "../../comparison.js" */
/** @import { View } from "#shell" */

/** In characters. */
const LONG = 200;

/**
 * Those that differ come first, and long ones last: a variable with two flags says more at a glance than the hundred
 * that the compiler made of them.
 * @param {Setting[]} settings
 */
export function ordered(settings) {
  const isLong = (/** @type {Setting} */ { values }) => Number(peak(values, (value) => value?.length ?? 0) > LONG);
  return settings.toSorted((a, b) => isLong(a) - isLong(b) || Number(differs(b)) - Number(differs(a)));
}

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
    const link = (/** @type {number} */ side) =>
      el("a", { class: "letter", href: reportHref(side), title: page.sides[side]?.name }, letter(side));
    return [...groupBy([...setting.values.keys()], (side) => setting.values[side])].map(([value, sides]) =>
      el(
        "div",
        "setting",
        differs(setting) && el("span", {}, sides.map(link)),
        el("span", { class: value === null ? "muted" : null, title: value }, unbrokenWords(value ?? "none")),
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
  const names = { group: "Runs", name: "Name", values: page.sides.map(({ name }) => name) };
  const folders = { group: "Stored runs", name: "Folder", values: page.reports.map(({ folder }) => folder) };
  const groups = [...groupBy([names, ...page.settings, folders], ({ group }) => group)].map(([title, settings]) =>
    panel({ title }, settingsList(page, ordered(settings))),
  );
  const title = "Builds and machines";
  return { title, tab: "setup", element: el("div", "view comparison", el("h1", "unseen", title), groups) };
}
