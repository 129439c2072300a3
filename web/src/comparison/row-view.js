// The page of one source function, source loop or symbol, in every run.

import { assemblies } from "#comparison/assembly";
import { changeCell, itemName, letterBadge, rangeText, sideLink, timeCell, verdictText } from "#comparison/cells";
import { findingsOf } from "#comparison/findings";
import { changeOf, title, traits } from "#comparison/model";
import { settingsList } from "#comparison/setup-view";
import { sideColumn, sideTable } from "#comparison/side-table";
import { relative, relativeText } from "#comparison/table-columns";
import { el } from "#dom";
import { counted, format, seconds } from "#format";
import { peak } from "#lists";
import { brief } from "#names";
import { symbol } from "#symbol";
import { explained } from "#tooltip";
import { note, panel, plainTable, tag } from "#widgets";

/** @import { Metric, PageRow } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { SideColumn } from "#comparison/side-table" */
/** @import { Child } from "#dom" */
/** @import { View } from "#shell" */

const ABSENT = "No sampled code matches: it did not run, or this build inlined, unrolled or replaced it.";
const IDLE = "All threads slept, waited for input or output, or had no CPU. Each run's report says where.";

/**
 * @param {Comparison} comparison
 * @param {Item} item
 * @returns {View}
 */
export function rowView(comparison, item) {
  const { row } = item;
  const listing = assemblies(comparison, row);
  const crumbs = ancestors(item).map((above) => el("li", {}, el("a", { href: above.href }, brief(title(above.row)))));
  const inner = item.children.map((child) => el("li", "name-line", itemName(child, { alone: false })));
  const ofCode = () => [
    listing?.element ??
      panel({ title: "Assembly" }, note("The page holds assembly only for the code that is hottest or changed most.")),
    findingsOf(comparison, item),
    inner.length > 0 && panel({ title: "Loops in it" }, el("ul", {}, inner)),
    metrics(comparison, row),
    machineCode(comparison, row),
  ];
  const element = el(
    "div",
    "view comparison",
    el(
      "div",
      {},
      el("nav", { "aria-label": "Nest" }, el("ol", "crumbs", row.module && el("li", "muted", row.module), crumbs)),
      el(
        "div",
        "headline",
        el("h1", { title: row.full_name }, row.loop ? `Loop at ${row.place}` : symbol(row.full_name)),
        el("span", "muted", row.loop ? symbol(row.name) : row.place),
        el("span", {}, traits(row).map(tag)),
      ),
    ),
    row.group && note("Some build fused these loops, or unrolled one into the other, so they are compared together."),
    runs(comparison, item),
    row.idle ? note(IDLE) : ofCode(),
  );
  return { title: brief(title(row)), tab: "table", element, shown: listing?.shown };
}

/**
 * Outermost first.
 * @param {Item} item
 * @returns {Item[]}
 */
function ancestors({ parent }) {
  return parent ? [...ancestors(parent), parent] : [];
}

/**
 * @param {Comparison} comparison
 * @param {Item} item
 */
function runs(comparison, { row, children }) {
  const { page, sides, labels } = comparison;
  const kind = { exclusive: false, loss: page.by_loss };
  const longest = peak(sides, (side) => comparison.time(row, side, false));
  /** @param {number} side */
  function verdict(side) {
    const [cell, change] = [row.cells[side], changeOf(row, side, kind)];
    const words = change ? verdictText(change, kind.loss ? "ideal scaling" : undefined) : "";
    const isRepeated = (page.sides[side]?.repeats.length ?? 0) > 1;
    const spread = cell && isRepeated ? ` Its repeats take ${rangeText(cell.spreads[0])}.` : "";
    return [
      el("span", "muted", cell ? words + spread : ABSENT),
      cell?.cause_change && el("span", "code-changes", ` Its cause: ${cell.cause_change}.`),
      cell?.code_changes && el("span", "code-changes", ` In the machine code: ${cell.code_changes.join(", ")}.`),
    ];
  }
  const name = (/** @type {number} */ side) =>
    sideLink(page, side, { label: labels[side], route: comparison.routeInReport(row, side) });
  /** @type {(options: {exclusive?: boolean, pct?: boolean}) => (side: number) => Child} */
  const change = (options) => (side) =>
    side > 0 && changeCell(changeOf(row, side, { ...kind, ...options }), { ...kind, ...options });
  /** @type {(exclusive: boolean) => (side: number) => Child} */
  const time = (exclusive) => (side) => timeCell(comparison.time(row, side, exclusive), longest);
  // The lists of loops go by these two.
  const nests = row.loop && children.length > 0;
  /** @type {[shown: boolean, heading: string, kind: string, cell: (side: number) => Child | Child[]][]} */
  const columns = [
    [true, "Run, and its report", "label", name],
    [true, "Wall time", "number share keep", time(false)],
    [true, kind.loss ? "Lost" : "Change", "number keep", change({})],
    [true, "In %", "number", change({ pct: true })],
    [nests, "Own time", "number share", time(true)],
    [nests, kind.loss ? "Own loss" : "Own change", "number", change({ exclusive: true })],
    [true, "Verdict", "verdict keep", verdict],
  ];
  const shown = columns.filter(([isShown]) => isShown);
  const lines = sides.map((side) => shown.map(([, , , cell]) => cell(side)));
  const aside = nests && "Own time is without the loops inside it";
  const table = plainTable(shown.map(([, heading, classes]) => [heading, classes]), lines);
  return panel({ title: "In each run", kind: "verdicts", aside }, table);
}

/**
 * @param {Comparison} comparison
 * @param {PageRow} row
 */
function metrics(comparison, row) {
  const { page, sides } = comparison;
  const known = page.metrics.filter(({ key }) => sides.some((side) => comparison.value(row, side, key) !== null));
  /** @type {SideColumn<Metric>[]} */
  const columns = sides.map((side) =>
    sideColumn(comparison, side, {
      cell({ key, unit, of_work }) {
        const value = comparison.value(row, side, key);
        const change = side > 0 && unit !== "flag" ? relative(value, comparison.value(row, 0, key)) : null;
        const text = format(value, unit, of_work ? row.cells[side]?.mark : "");
        return [text, change !== null && el("span", "relative muted", relativeText(change))];
      },
    }),
  );
  const name = (/** @type {Metric} */ metric) =>
    el("div", "long-name", explained(el("span", {}, metric.label), metric));
  const table = sideTable({ heading: "Metric", cell: name }, columns, known, { most: Infinity, noun: "metric" });
  return panel({ title: "All metrics", kind: "metrics" }, table);
}

/**
 * @param {Comparison} comparison
 * @param {PageRow} row
 */
function machineCode({ page }, row) {
  const lines = row.cells.flatMap((cell, side) => [
    ...(cell?.parts ?? []).map(([, , label, time]) => [[letterBadge(side), label], seconds(time)]),
    ...(cell?.omitted_parts ? [[[letterBadge(side), counted(cell.omitted_parts, "colder one")], ""]] : []),
  ]);
  const values = row.cells.map((cell, side) => page.code[side]?.functions[cell?.parts[0]?.[0] ?? -1]?.options ?? null);
  return panel(
    { title: "Machine functions and loops" },
    plainTable([["Run and code", "wraps"], ["Wall time", "number"]], lines),
    values.some((value) => value) && settingsList(page, [{ group: "", name: "Compiled with", values }]),
  );
}
