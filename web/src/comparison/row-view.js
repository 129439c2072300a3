// The page of one source function, source loop or symbol, in every run.

import { assemblies } from "#comparison/assembly";
import { changeCell, itemName, sideName, timeCell, verdictText } from "#comparison/cells";
import { changeOf, title, traits } from "#comparison/model";
import { settingsList } from "#comparison/setup-view";
import { relative, relativeText } from "#comparison/table-columns";
import { el } from "#dom";
import { counted, format, seconds } from "#format";
import { peak } from "#lists";
import { explained } from "#tooltip";
import { note, panel, plainTable, tag } from "#widgets";

/** @import { PageRow } from "../../comparison.js" */
/** @import { Comparison, Item } from "#comparison/model" */
/** @import { Child } from "#dom" */
/** @import { View } from "#shell" */

/**
 * @param {Comparison} comparison
 * @param {Item} item
 * @returns {View}
 */
export function rowView(comparison, item) {
  const { row } = item;
  const listing = assemblies(comparison.page, row);
  const crumbs = ancestors(item).map((above) => el("li", {}, el("a", { href: above.href }, title(above.row))));
  const inner = item.children.map((child) => el("li", "name-line", itemName(child, { alone: false })));
  const element = el(
    "div",
    "view comparison",
    el(
      "div",
      {},
      el("nav", { "aria-label": "Nest" }, el("ol", "crumbs", el("li", "muted", row.module), crumbs)),
      el(
        "div",
        "headline",
        el("h1", { title: row.full_name }, row.loop ? `Loop at ${row.place}` : row.full_name),
        el("span", "muted owner", row.loop ? `in ${row.name}` : row.place),
        el("span", {}, traits(row).map(tag)),
      ),
    ),
    row.group && note("Some build fused these loops, or unrolled one into the other, so they are compared together."),
    runs(comparison, row),
    listing?.element ??
      panel({ title: "Assembly" }, note("The page holds assembly only for the code that is hottest or changed most.")),
    inner.length > 0 && panel({ title: "Loops in it" }, el("ul", {}, inner)),
    metrics(comparison, row),
    machineCode(comparison, row),
  );
  return { title: title(row), tab: "table", element, shown: listing?.shown };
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
 * @param {PageRow} row
 */
function runs(comparison, row) {
  const { page } = comparison;
  const kind = { exclusive: false, loss: page.by_loss };
  const longest = peak([...page.sides.keys()], (side) => comparison.time(row, side, false));
  const lines = page.sides.map(({ repeats }, side) => {
    const [cell, change] = [row.cells[side], changeOf(row, side, kind)];
    const absent = "No sampled code matches: it did not run, or this build inlined, unrolled or replaced it.";
    const verdict = change ? verdictText(change, kind.loss ? "ideal scaling" : undefined) : "";
    const spread = cell && repeats.length > 1 ? ` Its repeats take ${cell.spreads[0].map(seconds).join(" to ")}.` : "";
    return [
      sideName(page, side),
      timeCell(comparison.time(row, side, false), longest),
      side > 0 && changeCell(change, kind),
      side > 0 && changeCell(change, { ...kind, pct: true }),
      [
        el("span", "muted", cell ? verdict + spread : absent),
        cell?.cause_change && el("div", "code-changes", `Its cause: ${cell.cause_change}`),
        cell?.code_changes && el("div", "code-changes", `In the machine code: ${cell.code_changes.join(", ")}`),
      ],
    ];
  });
  /** @type {[Child, string][]} */
  const headings = [["Run", "label"], ["Wall time", "number share"], [kind.loss ? "Lost" : "Change", "number"]];
  return panel({ title: "In each run" }, plainTable([...headings, ["In %", "number"], ["Verdict", "wide"]], lines));
}

/**
 * @param {Comparison} comparison
 * @param {PageRow} row
 */
function metrics(comparison, row) {
  const { page } = comparison;
  const lines = page.metrics.flatMap((metric) => {
    const values = page.sides.map((_, side) => comparison.value(row, side, metric.key));
    const cells = values.map((value, side) => {
      const change = side > 0 && metric.unit !== "flag" ? relative(value, values[0] ?? null) : null;
      const text = format(value, metric.unit, metric.of_work ? row.cells[side]?.mark : "");
      return [text, change !== null && el("span", "relative muted", relativeText(change))];
    });
    return values.some((value) => value !== null) ? [[explained(el("span", {}, metric.label), metric), ...cells]] : [];
  });
  const headings = page.sides.map((_, side) => /** @type {[Child, string]} */ ([sideName(page, side), "number run"]));
  return panel({ title: "All metrics", kind: "metrics" }, plainTable([["Metric", "label"], ...headings], lines));
}

/**
 * @param {Comparison} comparison
 * @param {PageRow} row
 */
function machineCode({ page }, row) {
  const lines = row.cells.flatMap((cell, side) => [
    ...(cell?.parts ?? []).map(([, , label, time]) => [sideName(page, side), seconds(time), label]),
    ...(cell?.omitted_parts ? [[sideName(page, side), "", counted(cell.omitted_parts, "colder one")]] : []),
  ]);
  const values = row.cells.map((cell, side) => page.code[side]?.functions[cell?.parts[0]?.[0] ?? -1]?.options ?? null);
  return panel(
    { title: "Machine functions and loops" },
    plainTable([["Run", "label"], ["Wall time", "number"], ["Code", "wide"]], lines),
    values.some((value) => value) && settingsList(page, [{ group: "", name: "Compiled with", values }]),
  );
}
