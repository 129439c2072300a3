// The views of one run, by route.

import { learnNames } from "#names";
import { callsView } from "#run/calls-view";
import { codeView } from "#run/code-view";
import { findingsView } from "#run/findings";
import { linesView } from "#run/lines-view";
import { machineView } from "#run/machine-view";
import { ownerName, Run } from "#run/model";
import { overview } from "#run/overview";
import { rooflineView } from "#run/roofline-view";
import { setupView } from "#run/setup-view";
import { threadsView } from "#run/threads-view";
import { treeView } from "#run/tree-view";

/** @import { RunPage } from "../../data.js" */
/** @import { Site } from "#shell" */

const TABS = [
  { route: "", label: "Overview" },
  { route: "findings", label: "Findings" },
  { route: "tree", label: "Functions and loops" },
  { route: "calls", label: "Calls" },
  { route: "regions", label: "Regions" },
  { route: "python", label: "Python" },
  { route: "waits", label: "Waits" },
  { route: "roofline", label: "Roofline" },
  { route: "threads", label: "Threads" },
  { route: "machine", label: "Machine" },
  { route: "run", label: "Run" },
];

/**
 * @param {RunPage} page
 * @returns {Site}
 */
export function runSite(page) {
  const run = new Run(page);
  learnNames([...run.functions, ...run.loops.values()].map(ownerName));

  /** @param {string[]} parts */
  function view([route, first]) {
    switch (route) {
      case "":
        return overview(run);
      case "findings":
        return findingsView(run);
      case "tree":
        return treeView(run);
      case "threads":
        return threadsView(run);
      case "calls":
        return page.calls ? callsView(run, page.calls) : undefined;
      case "roofline":
        return page.roofline ? rooflineView(run, page.roofline) : undefined;
      case "regions":
      case "python":
      case "waits":
        return page[route].lines.length > 0 ? linesView(page, route) : undefined;
      case "machine":
        return machineView(run);
      case "run":
        return setupView(page);
      default: {
        const code = run.find(route, first);
        return code && codeView(run, code);
      }
    }
  }
  /** @type {Record<string, unknown>} */
  const optional = {
    roofline: page.roofline,
    calls: page.calls,
    regions: page.regions.lines[0],
    python: page.python.lines[0],
    waits: page.waits.lines[0],
  };
  const tabs = TABS.filter(({ route }) => !(route in optional) || optional[route]);
  return { name: page.name, tabs, searchRoute: "tree", view };
}
