// The repeats of one program: the report of their median, with the spread above it and in a view of its own.

import { itemName, rangeText, timeCell } from "#comparison/cells";
import { repeatText } from "#comparison/reports";
import { settingsList } from "#comparison/setup-view";
import { cutTable } from "#cut";
import { el } from "#dom";
import { seconds, share } from "#format";
import { peak, sum } from "#lists";
import { runSite } from "#run/site";
import { href } from "#shell";
import { note, panel, tag, warnings } from "#widgets";

/** @import { Side } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { Site, View } from "#shell" */

const MOST_ROWS = 10;

/**
 * @param {Comparison} comparison Of one side.
 * @param {Side} side
 * @param {string} json Its report.
 * @returns {Site}
 */
export function repeatsSite(comparison, side, json) {
  const site = runSite(JSON.parse(json));
  return {
    ...site,
    tabs: [...site.tabs, { route: "repeats", label: "Repeats" }],
    view: (parts) => (parts[0] === "repeats" ? repeatsView(comparison, side) : site.view(parts)),
    banner: (parts) => parts[0] !== "repeats" && banner(comparison, parts),
  };
}

/**
 * @param {Comparison} comparison
 * @param {string[]} parts
 */
function banner(comparison, parts) {
  const { page } = comparison;
  const [text, cell] = [repeatText(page, 0), comparison.itemInReport(0, parts)?.row.cells[0]];
  if (text === null && page.warnings.length === 0) return null;
  return el(
    "nav",
    { class: "set-bar", "aria-label": "Repeats" },
    text && el("span", {}, text, cell && ` This ${parts[0]} takes ${rangeText(cell.spreads[0])}.`),
    text && el("a", { href: href("repeats") }, "The spread of each loop"),
    page.warnings.map((warning) => el("strong", "alert", warning)),
  );
}

/**
 * @param {Comparison} comparison
 * @param {Side} side
 * @returns {View}
 */
function repeatsView(comparison, { repeats, typical, wall_s, spread: [low, high] }) {
  const { page } = comparison;
  const table = cutTable([["Repeat", "wide"], ["Wall time", "number share"]], [...repeats.entries()], {
    most: 2 * MOST_ROWS,
    noun: "repeat",
    row: ([at, time]) => [[String(at + 1), at === typical && tag("in this report")], timeCell(time, high)],
  });
  const aside = `The median is ${seconds(wall_s)}, and the range ${share(high - low, wall_s)} of it`;
  const build = page.settings.filter(({ name }) => name === "Build command");
  const element = el(
    "div",
    "view comparison",
    el("h1", "unseen", "Repeats"),
    warnings(page.warnings),
    panel({ title: "The whole run", aside }, table, build.length > 0 && settingsList(page, build)),
    spreads(comparison, "loop", comparison.loops.filter(({ row }) => row.loop)),
    spreads(comparison, "function", comparison.functions),
  );
  return { title: "Repeats", tab: "repeats", element };
}

/**
 * @param {Comparison} comparison
 * @param {"loop" | "function"} noun
 * @param {Item[]} items
 */
function spreads(comparison, noun, items) {
  const exclusive = noun === "loop";
  const median = (/** @type {Item} */ { row }) => comparison.time(row, 0, exclusive);
  const longest = peak(items, median);
  /** @param {Item} item */
  function cells(item) {
    const [low = 0, high = 0] = item.row.cells[0]?.spreads[Number(exclusive)] ?? [];
    const route = comparison.routeInReport(item.row, 0);
    const name = el("div", "name-line", itemName(item, { alone: true, href: route[0] ? href(...route) : null }));
    return [name, timeCell(median(item), longest), rangeText([low, high]), share(high - low, median(item) ?? 0)];
  }
  /** @type {[string, string][]} */
  const columns = [
    [exclusive ? "Loop, without the loops inside it" : "Function", "wide"],
    ["Median", "number share"],
    ["Lowest to highest", "number"],
    ["Range", "number keep"],
  ];
  const most = Math.min(MOST_ROWS, items.filter(({ row }) => !row.faint).length) + 1;
  const sums = (/** @type {Item[]} */ rest) => [timeCell(sum(rest, median), longest)];
  const how = { most, noun, row: cells, sums };
  return panel(
    { title: exclusive ? "Loops" : "Functions" },
    items.length > 0 ? cutTable(columns, items, how) : note(`No ${noun}s were sampled.`),
  );
}
