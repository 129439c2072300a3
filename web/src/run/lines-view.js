// The "Regions", "Waits" and "Python" views: phases or lines of the user's, each with its wall time.

import { cutTable } from "#cut";
import { el } from "#dom";
import { seconds, share } from "#format";
import { sum } from "#lists";
import { flame } from "#run/flame";
import { symbol } from "#symbol";
import { bar, note, panel } from "#widgets";

/** @import { RunPage, TimedLine } from "../../data.js" */
/** @import { View } from "#shell" */

const MOST_LINES = 30;
const ABOUT = {
  regions: {
    title: "Regions",
    text: "The time in which any thread was in each. To see one alone: loopscope report DIR --region NAME -o FILE",
  },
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
 * @param {keyof typeof ABOUT} tab
 * @returns {View}
 */
export function linesView(page, tab) {
  const { title, text } = ABOUT[tab];
  const { lines, omitted } = page[tab];
  const times = (/** @type {number} */ wall) => [bar(share(wall, page.wall_s), wall, page.wall_s), seconds(wall)];
  const row = (/** @type {TimedLine} */ { place, detail, wall_s, blocked_s }) => [
    [el("div", {}, place), el("div", "muted", detail)],
    ...times(wall_s),
    ...(tab === "waits" ? [seconds(blocked_s)] : []),
  ];
  /** @type {[string, string][]} */
  const columns = [
    [tab === "regions" ? "Region" : "Line", "wraps timed-line"],
    ["Of the run", "number share"],
    ["Wall time", "number"],
    ["Blocked", "number"],
  ];
  const table = cutTable(tab === "waits" ? columns : columns.slice(0, -1), lines, {
    most: MOST_LINES,
    noun: tab === "regions" ? "region" : "line",
    omitted: omitted.count,
    row,
    // Regions overlap, so their times have no sum.
    sums: (rest) => (tab === "regions" ? [] : times(sum(rest, (line) => line.wall_s) + omitted.wall_s)),
  });
  const parts = [panel({ title }, note(text), table), tab === "waits" && waitStacks(page)];
  return { title, tab, element: el("div", "view", el("h1", "unseen", title), parts) };
}

/** @param {RunPage} page */
function waitStacks({ wait_stacks: { labels, boxes }, idle_s }) {
  if (boxes.length === 0) return null;
  const whole = { cpu_s: idle_s, labels, measure: "idle time" };
  const graph = flame(whole, boxes, (box) => el("strong", {}, symbol(box.label.name)));
  const heading = { title: "Flame graph of the waits", kind: "flame-panel" };
  return panel(heading, graph, note("Width is wall time in which no thread ran."));
}
