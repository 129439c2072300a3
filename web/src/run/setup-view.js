// The "Run" view: what was run, and how it was built.

import { el } from "#dom";
import { format } from "#format";
import { bar, factList, figureTable, note, panel, plainTable, tag } from "#widgets";

/** @import { RunPage } from "../../data.js" */
/** @import { View } from "#shell" */

/**
 * @param {RunPage} page
 * @returns {View}
 */
export function setupView(page) {
  const command = el("pre", "command", page.command);
  const warnings = page.warnings.map((text) => el("p", "warnings", text));
  const element = el(
    "div",
    "view setup",
    el("h1", "unseen", "Run"),
    el(
      "div",
      "stack",
      panel({ title: "Command" }, command, factList([...page.facts, ["Shown by", `loopscope ${page.version}`]])),
      warnings.length > 0 && panel({ title: "Warnings" }, warnings),
      panel({ title: "Categories" }, categories(page)),
      panel({ title: "Compilers" }, compilers(page)),
    ),
    el(
      "div",
      "stack",
      panel({ title: "Figures of the whole run" }, figureTable(page.globals)),
      panel({ title: "Modules" }, modules(page)),
    ),
  );
  return { title: "Run", tab: "run", element };
}

/** @param {number} pct */
function coverage(pct) {
  return bar(format(pct, "percent"), pct, 100);
}

/** @param {RunPage} page */
function categories(page) {
  return plainTable(
    [["Category", "wraps"], ["CPU time", "number share"]],
    page.categories.map(({ name, pct, waiting }) => [[name, waiting && tag("waiting")], coverage(pct)]),
  );
}

/** @param {RunPage} page */
function compilers(page) {
  if (page.compilers.length === 0) {
    return note("The sampled code does not record its compiler's options. Build it with debug information.");
  }
  return plainTable(
    [["Compiler and options", "wraps"], ["CPU time", "number share"]],
    page.compilers.map((one) => [
      [el("code", {}, one.options), el("div", "muted", one.modules.join(", "))],
      coverage(one.coverage_pct),
    ]),
  );
}

/** @param {RunPage} page */
function modules(page) {
  return plainTable(
    [["Module", "wraps"], ["CPU time", "number share"]],
    page.modules.map(({ name, path, coverage_pct }) => [
      [name, path !== name && el("span", "muted detail", path)],
      coverage(coverage_pct),
    ]),
  );
}
