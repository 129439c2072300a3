// The views of one run, by route.

import { Run } from "#run/model";
import { overview } from "#run/overview";
import { setupView } from "#run/setup-view";

/** @import { RunPage } from "../../data.js" */
/** @import { Site } from "#shell" */

/**
 * @param {RunPage} page
 * @returns {Site}
 */
export function runSite(page) {
  const run = new Run(page);
  return {
    name: page.name,
    tabs: [
      { route: "", label: "Overview" },
      { route: "run", label: "Run" },
    ],
    searchRoute: "tree",
    view: ([route]) => (route === "run" ? setupView(page) : overview(run)),
  };
}
