// The findings of all runs: one entry for a rule at a place, with the gain in each run that has it.

import { sideLink } from "#comparison/cells";
import { letter } from "#comparison/model";
import { cut, restLabel } from "#cut";
import { el } from "#dom";
import { format } from "#format";
import { href } from "#shell";
import { symbol } from "#symbol";
import { note, panel, tag, withCode } from "#widgets";

/** @import { SharedFinding } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { View } from "#shell" */

const ON_OVERVIEW = 4;
const GAINS = "With each run's gain, where there is an estimate (~)";

/** @param {Comparison} comparison */
export function topFindings(comparison) {
  const how = { most: ON_OVERVIEW, noun: "finding", href: href("findings") };
  const [shown, rest] = cut(comparison.page.findings, how);
  if (shown.length === 0) return null;
  const more = rest.length > 0 && note(restLabel(rest.length, how));
  return panel({ title: "Top findings", aside: GAINS }, list(comparison, shown), more);
}

/**
 * @param {Comparison} comparison
 * @returns {View}
 */
export function findingsView(comparison) {
  const { findings } = comparison.page;
  const content = findings.length > 0 ? list(comparison, findings) : note("No rule found anything to change.");
  const all = panel({ title: "Findings, each run's first at the top", aside: GAINS }, content);
  const element = el("div", "view comparison", el("h1", "unseen", "Findings"), all);
  return { title: "Findings", tab: "findings", element };
}

/**
 * Those of a row, and of the loops in it.
 * @param {Comparison} comparison
 * @param {Item} item
 */
export function findingsOf(comparison, item) {
  /** @type {(inner: Item | null | undefined) => boolean} */
  const isInside = (inner) => !!inner && (inner === item || isInside(inner.parent));
  const own = comparison.page.findings.filter(({ row }) => isInside(comparison.items[row ?? -1]));
  return own.length > 0 && panel({ title: "Findings", aside: GAINS }, list(comparison, own));
}

/**
 * @param {Comparison} comparison
 * @param {SharedFinding[]} findings
 */
function list(comparison, findings) {
  /** @param {SharedFinding} finding */
  function entry({ rule, place, row, speaker, found }) {
    const item = comparison.items[row ?? -1];
    const gains = found.map((own, side) => {
      if (!own) return null;
      const inReport = item ? comparison.routeInReport(item.row, side) : [];
      const label = own.gain_s === null ? "found" : format(own.gain_s, "seconds", "~");
      const link = sideLink(comparison.page, side, { label, route: inReport[0] === "loop" ? inReport : ["findings"] });
      link.title = `${comparison.page.sides[side]?.name}: ${own.message} ${own.change}`;
      return el("li", {}, link);
    });
    const { message = "", change = "" } = found[speaker] ?? {};
    const varies = found.some((own) => own && (own.message !== message || own.change !== change));
    return el(
      "li",
      "shared-finding",
      el("div", "name-line", el(item ? "a" : "strong", { href: item?.href }, symbol(place)), tag(rule)),
      el("ul", "gains", gains),
      el("p", {}, varies && el("span", "muted", `In ${letter(speaker)}: `), withCode(message)),
      el("p", "remedy", withCode(change)),
    );
  }
  return el("ol", "findings", findings.map(entry));
}
