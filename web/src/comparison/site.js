// The views of a comparison, by route. A run's own report is under its letter, as in `#/B/loop/7`.

import { findingsView } from "#comparison/findings";
import { Comparison, letter } from "#comparison/model";
import { overview } from "#comparison/overview";
import { repeatsSite } from "#comparison/repeats";
import { reportSite, unpack } from "#comparison/reports";
import { rowView } from "#comparison/row-view";
import { setupView } from "#comparison/setup-view";
import { tableView } from "#comparison/table-view";

/** @import { ComparisonPage } from "../../comparison.js" */
/** @import { Site } from "#shell" */

const TABS = [
  { route: "", label: "Overview" },
  { route: "findings", label: "Findings" },
  { route: "table", label: "Functions and loops" },
  { route: "setup", label: "Builds and machines" },
];

/**
 * @param {ComparisonPage} page
 * @returns {Promise<Site>}
 */
export async function comparisonSite(page) {
  const [comparison, reports] = [new Comparison(page), await unpack(page)];
  const [first, second] = page.sides;
  if (first && !second && reports[0]) return repeatsSite(comparison, first, reports[0]);

  /** @param {string[]} parts */
  function view([route, index]) {
    switch (route) {
      case "":
        return overview(comparison);
      case "findings":
        return findingsView(comparison);
      case "table":
        return tableView(comparison);
      case "setup":
        return setupView(page);
      default: {
        const item = comparison.find(route, index);
        return item && rowView(comparison, item);
      }
    }
  }

  /** @type {Site[]} */
  const sites = [];
  /** @param {string} route */
  function inner(route) {
    const side = comparison.sides.find((candidate) => letter(candidate) === route);
    return side === undefined ? undefined : (sites[side] ??= reportSite(comparison, side, reports[side] ?? null));
  }
  return { name: page.name, tabs: TABS, searchRoute: "table", view, inner };
}
