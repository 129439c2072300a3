// The "Waits" and "Python" views: lines of the user's, each with its wall time.

import { el } from "#dom";
import { seconds, share } from "#format";
import { flame } from "#run/flame";
import { bar, note, panel, plainTable } from "#widgets";

/** @import { RunPage, TimedLine } from "../../data.js" */
/** @import { View } from "#shell" */

const ABOUT = {
  waits: {
    title: "Waits",
    text: "Wall time is the part of a wait in which no thread ran. Blocked is the time of all threads in it.",
  },
  python: {
    title: "Python",
    text: "Each line of your own files, with the libraries and the native code that it calls, and with its waits.",
  },
};

/**
 * @param {RunPage} page
 * @param {"waits" | "python"} tab
 * @returns {View}
 */
export function linesView(page, tab) {
  const { title, text } = ABOUT[tab];
  const row = (/** @type {TimedLine} */ { place, detail, wall_s, blocked_s }) => [
    [el("div", {}, place), el("div", "muted", detail)],
    seconds(wall_s),
    bar(share(wall_s, page.wall_s), wall_s, page.wall_s),
    ...(tab === "waits" ? [seconds(blocked_s)] : []),
  ];
  /** @type {[string, string][]} */
  const columns = [
    ["Line", "timed-line"],
    ["Wall time", "number"],
    ["Of the run", "number share"],
    ["Blocked", "number"],
  ];
  const table = plainTable(tab === "waits" ? columns : columns.slice(0, -1), page[tab].map(row));
  const parts = [panel({ title }, note(text), table), tab === "waits" && waitStacks(page)];
  return { title, tab, element: el("div", "view", el("h1", "unseen", title), parts) };
}

/** @param {RunPage} page */
function waitStacks({ wait_stacks: { labels, boxes }, idle_s }) {
  if (boxes.length === 0) return null;
  const graph = flame({ cpu_s: idle_s, labels }, boxes, () => {});
  return panel({ title: "Flame graph of the waits" }, graph, note("Width is wall time in which no thread ran."));
}
