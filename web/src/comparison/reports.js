// Each run's own report, which the page holds packed, and the bar that ties it to the other runs.

import { letterBadge, rangeText } from "#comparison/cells";
import { reportHref } from "#comparison/model";
import { el } from "#dom";
import { runSite } from "#run/site";
import { note } from "#widgets";

/** @import { ComparisonPage } from "../../comparison.js" */
/** @import { Comparison } from "#comparison/model" */
/** @import { Site } from "#shell" */

/**
 * The JSON of each report that the page has room for. It is parsed only when that report is opened.
 * @param {ComparisonPage} page
 */
export function unpack({ reports }) {
  /** @param {string} packed */
  function text(packed) {
    const raw = atob(packed);
    const bytes = new Uint8Array(raw.length).map((_, at) => raw.charCodeAt(at));
    return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("gzip"))).text();
  }
  return Promise.all(reports.map(({ packed }) => (packed === null ? null : text(packed))));
}

/**
 * @param {Comparison} comparison
 * @param {number} side
 * @param {string | null} json
 * @returns {Site}
 */
export function reportSite(comparison, side, json) {
  const { page } = comparison;
  const site = json === null ? absentSite(page, side) : runSite(JSON.parse(json));
  return {
    ...site,
    name: page.name,
    // The bar keeps the view, which another run may not have.
    view: (parts) => site.view(parts) ?? site.view([""]),
    banner: (parts) => banner(comparison, side, parts),
  };
}

/**
 * As "Repeat 2 of 3, the median. They take 1.070–1.290 s." Null for a single run.
 * @param {ComparisonPage} page
 * @param {number} side
 */
export function repeatText(page, side) {
  const { repeats = [], typical = 0, spread = [0, 0] } = page.sides[side] ?? {};
  if (repeats.length < 2) return null;
  return `Repeat ${typical + 1} of ${repeats.length}, the median. The repeats take ${rangeText(spread)}.`;
}

/**
 * @param {Comparison} comparison
 * @param {number} side
 * @param {string[]} parts
 */
function banner(comparison, side, parts) {
  const { page } = comparison;
  const item = comparison.itemInReport(side, parts);
  const others = comparison.sides.map((other) => {
    // Each run numbers its code in its own way.
    const route = item ? comparison.routeInReport(item.row, other) : parts.length > 1 ? [] : parts;
    const href = reportHref(other, ...(other === side ? parts : route));
    const name = page.sides[other]?.name;
    const attributes = { href, title: name, "aria-label": name, "aria-current": other === side ? "true" : null };
    return el("a", attributes, letterBadge(other));
  });
  return el(
    "nav",
    { class: "set-bar", "aria-label": "Runs" },
    el("a", { href: "#/" }, "← Comparison"),
    el("span", "letters", others),
    el("strong", {}, page.sides[side]?.name),
    el("span", "muted", repeatText(page, side)),
    item && el("a", { href: item.href }, `This ${parts[0]} in all runs`),
  );
}

/**
 * @param {ComparisonPage} page
 * @param {number} side
 * @returns {Site}
 */
function absentSite(page, side) {
  const folder = `'${page.reports[side]?.folder.replaceAll("'", String.raw`'\''`)}'`;
  const command = el("code", {}, `loopscope report ${folder} -o run.html`);
  const text = note("This page has no room for the report of this run. To write it: ", command);
  const view = () => ({ title: "Report", tab: "", element: el("div", "view", el("h1", "unseen", "Report"), text) });
  return { name: page.name, tabs: [{ route: "", label: "Overview" }], searchRoute: "", view };
}
