// The views of a comparison, by route.

import { Comparison } from "#comparison/model";
import { overview } from "#comparison/overview";
import { rowView } from "#comparison/row-view";
import { setupView } from "#comparison/setup-view";
import { TableView } from "#comparison/table-view";

/** @import { ComparisonPage } from "../../comparison.js" */
/** @import { Site } from "#shell" */

const TABS = [
  { route: "", label: "Overview" },
  { route: "table", label: "Functions and loops" },
  { route: "setup", label: "Builds and machines" },
];

/**
 * @param {ComparisonPage} page
 * @returns {Site}
 */
export function comparisonSite(page) {
  const comparison = new Comparison(page);

  /** @param {string[]} parts */
  function view([route, first]) {
    switch (route) {
      case "":
        return overview(comparison);
      case "table":
        return new TableView(comparison).view();
      case "setup":
        return setupView(page);
      default: {
        const item = comparison.find(route, first);
        return item && rowView(comparison, item);
      }
    }
  }
  return { name: page.name, tabs: TABS, searchRoute: "table", view };
}
